format: 1
extends: eager
summary: NVIDIA's driver 580, called from pyopencl
kernel_events_in_order: {value: true, origin: "measured: the H100 programs"}
pin_piece_bytes: {value: 0, origin: "assumed: pageable memory is always staged"}
kernel_call_ns: {value: 17 us, origin: "measured: the H100 programs", spread: 1.5}
transfer_call_ns: {value: 14 us, origin: "measured: the H100 programs", spread: 1.5}
other_call_ns: {value: 2 us, origin: "measured: the H100 programs", spread: 1.5}
profiling_ns: {value: 0, origin: "measured: the H100 programs, which were all profiled"}
record_ns: {value: 3.5 us, origin: "measured: the H100 programs", spread: 1.5}
launch_ns: {value: 4.5 us, origin: "measured: the H100 programs", spread: 1.5}
kernel_gap_ns: {value: 2 us, origin: "measured: the H100 programs", spread: 1.5}
event_ns: {value: 9 us, origin: "measured: the H100 programs", spread: 1.5}
wake_ns: {value: 10 us, origin: "measured: the H100 programs", spread: 1.5}
