format: 1
extends: hawaii
summary: Radeon R9 290X with the 2 rings that the Linux driver offers
compute_rings: {value: 2, origin: "documented: AMD's runtime commits of 2014, and a clinfo listing of an R9 390X"}
