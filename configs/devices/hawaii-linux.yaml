format: 1
extends: hawaii
summary: Radeon R9 290X with the 2 rings that the Linux driver offers
compute_rings: {value: 2, origin: "documented: AMD's runtime commits of 2014, and a clinfo listing of an R9 390X"}
device_enqueue: {value: false, origin: "documented: a clinfo listing of 2019 gives OpenCL 1.2"}
gds_counters: {value: false, origin: "documented: missing from that listing"}
