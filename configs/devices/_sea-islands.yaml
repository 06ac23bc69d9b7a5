format: 1
extends: _gcn.yaml
summary: what changed in the second GCN generation
lds_granule_bytes: {value: 512, origin: "documented: LLVM AMDGPU guide"}
# AMD's Linux driver offers only 2 of the rings.
compute_rings: {value: 8, origin: "documented: AMD's runtime source of July 2014", also_seen: 2, spread: [4, 1]}
profiling_blocks_dma: {value: false, origin: "documented: AMD's runtime source of July 2014"}
device_enqueue: {value: true, origin: "documented: AMD's runtime source, OpenCL 2.0"}
svm: {value: true, origin: "documented: AMD's runtime source, OpenCL 2.0"}
svm_atomics: {value: false, origin: "assumed: recalled for Hawaii, not checked"}
