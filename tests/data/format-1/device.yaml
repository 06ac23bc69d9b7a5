# Written for format 1. Every later release must open it as it stands.
format: 1
extends: hawaii
name: lab-card
summary: a cut-down Hawaii
aliases: [Lab card]
compute_units: 40
clock_mhz: {value: 0.947 GHz, origin: "documented: the box"}
memory_bytes: {value: 8 GiB, origin: "assumed: a guess"}
runtime:
  extends: eager
  launch_ns: {value: 12 us, origin: "fitted: empty kernels"}
