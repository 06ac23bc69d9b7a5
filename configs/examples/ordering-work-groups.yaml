# A study: six ways to keep 2,000 steps of work-groups in order, and which of them deadlock.
workload:
  pattern: ordered
  steps: 2000
parameters:
  device: [tahiti, pitcairn, hawaii, kaveri]
  # 64 work-groups, which every chip holds at once, or 512, which none does.
  workload.work_items: [16384, 131072]
  workload.flops: [2e6, 1.6e7]
  workload.way: [launches, round_trip, children, persistent, svm, gds]
  # What a work-group pays to reach a barrier: the presets' 4 cycles, or a tenth in GDS. Both are assumed.
  device.atomic_cycles: [4, 4, 4, 4, 4, 0.4]
together:
  - [workload.work_items, workload.flops]
  - [workload.way, device.atomic_cycles]
