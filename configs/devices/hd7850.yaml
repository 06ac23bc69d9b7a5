format: 1
extends: pitcairn
summary: Radeon HD 7850 (Pitcairn)
compute_units: {value: 16, origin: "documented: AMD device_info table"}
clock_mhz: {value: 860, origin: "documented: AMD OpenCL optimization guide"}
