format: 1
extends: hawaii
summary: FirePro W9100 (Hawaii)
aliases: [FirePro W9100]
clock_mhz: {value: 930, origin: "documented: a clpeak log"}
f64_rate: {value: 0.5, origin: "documented: AMD OpenCL optimization guide"}
memory_bytes: {value: 16 GiB, origin: "assumed: recalled, not checked"}
