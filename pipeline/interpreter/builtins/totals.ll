; Local memory for groups.cl, with a value for each wave of the largest work-group.
; OpenCL C can declare it only inside a kernel.

@wavecast.totals = internal addrspace(3) global [32 x i64] undef, align 8

define ptr addrspace(3) @__wave_totals() alwaysinline {
  ret ptr addrspace(3) @wavecast.totals
}
