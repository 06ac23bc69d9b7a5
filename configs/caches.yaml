# The caches for which a description works out traffic. A device takes the entry of the nearest
# preset that it extends. GCN's are from AMD's OpenCL optimization guide and its PAL source.
_gcn: {l2_bytes: 786432}
pitcairn: {l2_bytes: 524288}
hawaii: {l2_bytes: 1048576}
kaveri: {l2_bytes: 524288}
# Assumed: as Pitcairn.
bonaire: {l2_bytes: 524288}
# NVIDIA's figures: 50 MiB, in sectors of 32 bytes under lines of 128.
h100: {l2_bytes: 52428800, line_bytes: 32, request_bytes: 128, wave_size: 32, scalar_loads: false}
