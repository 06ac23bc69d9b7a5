format: 1
extends: h100
summary: NVIDIA H100 80GB HBM3, calibrated live
compute_units: {value: 132, origin: 'queried: the OpenCL driver'}
clock_mhz: {value: 1980.0, origin: 'queried: the OpenCL driver'}
max_group_size: {value: 1024, origin: 'queried: the OpenCL driver'}
max_lds_bytes: {value: 49152, origin: 'queried: the OpenCL driver'}
f64_rate: {value: 0.5664, origin: 'measured: multiply-adds in both precisions'}
alu_efficiency: {value: 0.8488, origin: 'measured: multiply-adds at 56,789.2 GFLOP/s'}
kernel_overhead_ns: {value: 4688.0, origin: 'measured: launching an empty kernel and waiting for it'}
memory_efficiency: {value: 0.8704, origin: 'measured: a streaming kernel at 2,917.5 GB/s'}
memory_bytes: {value: 85017493504, origin: 'queried: the OpenCL driver'}
compute_rings: {value: 8, origin: 'measured: kernels in flight, of 32 queued'}
link_gb_s: {value: 55.19, origin: 'measured: pinned transfers of 64 MiB, both ways'}
duplex_share: {value: 0.9091, origin: 'measured: uploads beside downloads'}
transfer_setup_ns: {value: 1056.0, origin: 'measured: pinned transfers of 4 bytes'}
shares_host_memory: {value: false, origin: 'queried: the OpenCL driver'}
host_memory_gb_s: {value: 25.06, origin: 'measured: pageable transfers of 64 MiB, both ways'}
runtime:
  lazy: {value: false, origin: 'measured: a kernel left for 20 ms without a flush'}
  kernel_call_ns: {value: 12540.0, origin: 'measured: calls from pyopencl'}
  transfer_call_ns: {value: 9542.0, origin: 'measured: calls from pyopencl'}
  other_call_ns: {value: 1419.0, origin: 'measured: calls from pyopencl'}
  profiling_ns: {value: 0.0, origin: 'measured: launching an empty kernel and waiting for it, with and without profiling'}
  record_ns: {value: 0.0, origin: 'measured: launching an empty kernel and waiting for it'}
  launch_ns: {value: 0.0, origin: 'measured: launching an empty kernel and waiting for it'}
  kernel_gap_ns: {value: 1312.0, origin: 'measured: a chain of kernels in one queue'}
  event_ns: {value: 2048.0, origin: 'measured: a chain of kernels and transfers across two queues'}
  wake_ns: {value: 2314.0, origin: 'measured: launching an empty kernel and waiting for it'}
