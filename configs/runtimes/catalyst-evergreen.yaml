format: 1
extends: catalyst
summary: the same driver on the chips before GCN
overlap_kernels: {value: false, origin: "documented: AMD's runtime source of July 2014"}
launch_ns: {value: 200 us, origin: "documented: AMD OpenCL optimization guide, 225 us in all on an HD 5670", spread: 2}
