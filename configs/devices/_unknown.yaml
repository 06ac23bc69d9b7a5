format: 1
extends: _gcn.yaml
summary: stands in for a recorded device that is no preset, and refuses nothing that it ran
runtime: eager

compute_units: {value: 16, origin: "assumed: the device is not a preset"}
clock_mhz: {value: 1000, origin: "assumed: the device is not a preset"}
memory_gb_s: {value: 150, origin: "assumed: the device is not a preset"}
memory_bytes: {value: 512 TiB, origin: "assumed: no limit is known"}
max_group_size: {value: 1024, origin: "assumed: the device is not a preset"}
max_lds_bytes: {value: 64 KiB, origin: "assumed: the device is not a preset"}
vgprs_per_simd: {value: 1024, origin: "assumed: the device is not a preset"}
sgprs_per_simd: {value: 1024, origin: "assumed: the device is not a preset"}
compute_rings: {value: 8, origin: "assumed: the device is not a preset"}
profiling_blocks_dma: {value: false, origin: "assumed: the device is not a preset"}
svm: {value: true, origin: "assumed: the device is not a preset"}
