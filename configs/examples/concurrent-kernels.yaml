# A study: 64 small or large kernels over 1 to 64 queues, launched by the host or as children.
workload:
  pattern: concurrent
  kernels: 64
parameters:
  device: [tahiti, pitcairn, hawaii, hawaii-linux, kaveri]
  workload.queues: [1, 2, 4, 8, 16, 32, 64]
  # Two work-groups, or enough to fill any of the chips many times.
  workload.work_items: [512, 1048576]
  workload.flops: [1e8, 2e9]
  workload.independent: [false, true]
  workload.children: [false, true]
together:
  - [workload.work_items, workload.flops]
