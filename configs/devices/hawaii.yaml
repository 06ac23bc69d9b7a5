format: 1
extends: _sea-islands.yaml
summary: Radeon R9 290X
aliases: [R9 290X]
compute_units: {value: 44, origin: "documented: AMD device_info table"}
clock_mhz: {value: 1000, origin: "documented: from the 5.6 TFLOPS in the press"}
f64_rate: {value: 0.125, origin: "documented: AMD OpenCL optimization guide"}
memory_gb_s: {value: 320, origin: "documented: AMD's slides on GCN"}
memory_bytes: {value: 4 GiB, origin: "documented: press"}
llvm_target: {value: hawaii, origin: "defined: LLVM's name for the chip"}
l2_bytes: {value: 1 MiB, origin: "documented: AMD PAL source"}
memory_channels: {value: 16, origin: "documented: AMD PAL source"}
scattered_efficiency: {value: 0.55, origin: "fitted: OpenDwarfs on an HD 7970 and an R9 295X2"}
l1_latency_cycles: {value: 183, origin: "fitted: OpenDwarfs on an HD 7970 and an R9 295X2"}
l2_latency_cycles: {value: 448, origin: "fitted: OpenDwarfs on an HD 7970 and an R9 295X2"}
