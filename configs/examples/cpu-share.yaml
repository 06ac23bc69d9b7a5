# A study: the share of a memory-bound job, and of a compute-bound one, that an APU's CPU should take.
workload:
  pattern: cpu_gpu
parameters:
  device: [llano, kaveri]
  workload.dram_bytes: [2e9, 2e7]
  workload.flops: [2.5e8, 5e10]
  workload.cpu_share: {min: 0, max: 0.6, steps: 31}
together:
  - [workload.dram_bytes, workload.flops]
