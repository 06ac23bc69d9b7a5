format: 1
extends: _sea-islands.yaml
summary: Radeon HD 7790
aliases: [HD 7790]
compute_units: {value: 14, origin: "documented: clpeak and mixbench logs of the R7 260X, the same chip"}
clock_mhz: {value: 1000, origin: "assumed: recalled, not checked", spread: 1.15}
f64_rate: {value: 0.0625, origin: "documented: a clpeak log of the R7 260X"}
memory_gb_s: {value: 96, origin: "assumed: recalled, not checked", spread: 1.1}
memory_bytes: {value: 1 GiB, origin: "assumed: recalled, not checked"}
llvm_target: {value: bonaire, origin: "defined: LLVM's name for the chip"}
l2_bytes: {value: 512 KiB, origin: "assumed: like Kaveri, which has as wide a bus"}
memory_channels: {value: 4, origin: "assumed: like Kaveri, which has as wide a bus"}
fma_rate: {value: 0.25, origin: "assumed: like Kaveri, which has as wide a bus"}
