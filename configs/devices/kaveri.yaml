format: 1
extends: _sea-islands.yaml
summary: A10-7850K APU with DDR3-2133
aliases: [Spectre, A10-7850K]
compute_units: {value: 8, origin: "documented: AMD device_info table"}
clock_mhz: {value: 720, origin: "documented: a clpeak log"}
f64_rate: {value: 0.0625, origin: "documented: AMD OpenCL optimization guide"}
memory_gb_s: {value: 34.1, origin: "documented: DDR3-2133 in the press, on a bus recalled to be 128 bits"}
memory_efficiency: {value: 0.848, origin: "fitted: clpeak, if its memory was DDR3-2133; BabelStream reached only 60% of that rate", spread: [1.7, 1.05]}
memory_bytes: {value: 4 GiB, origin: "assumed: the GPU's part of system memory"}
link_gb_s: {value: 10, origin: "assumed: the coherent bus of Trinity, as measured by Chips and Cheese"}
shares_host_memory: {value: true, origin: "documented: an APU"}
host_memory_gb_s: {value: 17, origin: "assumed: twice the host copy rate in a clpeak log"}
host_gflops: {value: 44, origin: "documented: a clpeak log of the CPU"}
svm_atomics: {value: true, origin: "assumed: a forum claim"}
host_read_gb_s: {value: 10, origin: "assumed: the coherent bus of Trinity, as measured by Chips and Cheese"}
host_write_gb_s: {value: 10, origin: "assumed: the coherent bus of Trinity, as measured by Chips and Cheese"}
llvm_target: {value: kaveri, origin: "defined: LLVM's name for the chip"}
l2_bytes: {value: 512 KiB, origin: "documented: AMD PAL source"}
memory_channels: {value: 4, origin: "documented: AMD PAL source"}
fma_rate: {value: 0.25, origin: "documented: AMD's runtime source of July 2014"}
