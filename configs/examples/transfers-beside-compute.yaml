# A study: which queues let transfers run beside kernels, with and without profiling.
workload:
  pattern: chunked
  chunks: 8
  upload_bytes: 256 MiB
  download_bytes: 256 MiB
  flops: 80 GFLOP
parameters:
  device: [tahiti, pitcairn, hawaii, kaveri]
  runtime.profiling: [false, true]
  workload.order: [depth, breadth]
  # One queue, in order and not; then two and three, all even or odd and even.
  workload.queues: [1, 1, 2, 2, 3, 3]
  workload.out_of_order: [false, true, false, false, false, false]
  workload.queue_stride: [1, 1, 2, 1, 2, 1]
together:
  - [workload.queues, workload.out_of_order, workload.queue_stride]
