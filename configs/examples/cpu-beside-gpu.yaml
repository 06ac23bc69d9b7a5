# A study: a 0.4 s kernel and 0.3 s of host work on an APU, with each call that can stand between.
workload:
  pattern: cpu_gpu
  kernel_ns: 0.4 s
  host_ns: 0.3 s
  # Too few to reach the work threshold, at which the driver submits by itself.
  work_items: 4096
  recorded_on: llano
parameters:
  workload.sync: [none, finish, read, flush]
