format: 1
extends: _gcn.yaml
summary: Radeon HD 7870
aliases: [HD 7870]
compute_units: {value: 20, origin: "documented: AMD device_info table"}
clock_mhz: {value: 1000, origin: "documented: AMD OpenCL optimization guide"}
f64_rate: {value: 0.0625, origin: "documented: AMD OpenCL optimization guide"}
memory_gb_s: {value: 154, origin: "documented: AMD OpenCL optimization guide"}
memory_bytes: {value: 2 GiB, origin: "documented: AMD OpenCL optimization guide"}
llvm_target: {value: pitcairn, origin: "defined: LLVM's name for the chip"}
l2_bytes: {value: 512 KiB, origin: "documented: AMD PAL source"}
memory_channels: {value: 8, origin: "documented: AMD PAL source"}
fma_rate: {value: 0.25, origin: "documented: AMD's runtime source of July 2014"}
