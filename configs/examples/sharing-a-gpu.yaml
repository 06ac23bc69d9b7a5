# A study: a long job and a short one in two contexts, interleaved or on partitions of the CUs.
workload:
  parameters: {launches: 4, flops: 200 GFLOP, partition: 0, long_share: 1, short_share: 1}
  calls:
    - op: kernel
      name: long
      context: 0
      repeat: $launches
      work_items: 2097152
      flops: $flops
      partition: 0
      partition_share: $long_share
    - {op: finish, context: 0}
    - {op: host, name: idle, thread: 1, solo_ns: 5 ms}
    - repeat: 4
      calls:
        - op: kernel
          name: short
          context: 1
          thread: 1
          queue: 1
          work_items: 262144
          flops: 1 GFLOP
          partition: $partition
          partition_share: $short_share
        - {op: finish, context: 1, thread: 1, queue: 1}
parameters:
  device: [tahiti, pitcairn, hawaii, kaveri]
  # The long job's 800 Gflop, in few launches or many.
  workload.launches: [4, 64]
  workload.flops: [2e11, 1.25e10]
  # Both on all the CUs; then a quarter and a half of them kept for the short job.
  workload.partition: [0, 1, 1]
  workload.long_share: [1, 0.75, 0.5]
  workload.short_share: [1, 0.25, 0.5]
together:
  - [workload.launches, workload.flops]
  - [workload.partition, workload.long_share, workload.short_share]
derived:
  short_latency_ns: context_1_finish_ns - 5000000
  gflops: 804e9 / makespan_ns
objectives: {short_latency_ns: min, gflops: max}
