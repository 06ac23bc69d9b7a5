format: 1
extends: _gcn.yaml
summary: A8-3850 APU. Coarse, since it is VLIW5 and not GCN
aliases: [BeaverCreek, A8-3850]
runtime: catalyst-evergreen
compute_units: {value: 5, origin: "documented: AMD's runtime source of July 2014"}
clock_mhz: {value: 600, origin: "documented: press"}
simds_per_cu: {value: 1, origin: "documented: press"}
simd_lanes: {value: 80, origin: "documented: press, 16 lanes of 5 slots"}
waves_per_cu: {value: 48, origin: "assumed: the HD 5670's 248 waves over 5 CUs"}
groups_per_cu: {value: 8, origin: "documented: AMD OpenCL optimization guide"}
single_wave_groups_per_cu: {value: 8, origin: "documented: AMD OpenCL optimization guide"}
vgprs_per_simd: {value: 1024, origin: "assumed: 256 KiB of registers a CU, counted as single floats"}
sgprs_per_simd: {value: 65536, origin: "assumed: there are no scalar registers, so they set no limit"}
lds_per_cu_bytes: {value: 32 KiB, origin: "documented: AMD's runtime source of July 2014"}
f64_rate: {value: 0, origin: "assumed: recalled, not checked"}
alu_efficiency: {value: 0.8, origin: "assumed: four of five slots filled"}
wave_issue_share: {value: 0.5, origin: "assumed: two waves alternate"}
memory_gb_s: {value: 29.8, origin: "documented: DDR3-1866 in the press"}
memory_efficiency: {value: 0.57, origin: "assumed: a recalled read rate of 17 GB/s"}
memory_bytes: {value: 512 MiB, origin: "documented: press"}
compute_rings: {value: 1, origin: "documented: AMD's runtime source of July 2014"}
dma_engines: {value: 1, origin: "documented: AMD's runtime source of July 2014"}
link_gb_s: {value: 5, origin: "assumed: a recalled rate on cacheable host memory"}
shares_host_memory: {value: true, origin: "documented: an APU"}
host_memory_gb_s: {value: 12, origin: "assumed"}
host_gflops: {value: 40, origin: "assumed"}
host_read_gb_s: {value: 5, origin: "assumed: recalled, not checked"}
host_write_gb_s: {value: 5, origin: "assumed: recalled, not checked"}
