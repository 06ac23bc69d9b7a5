// Kernels that note where and when each work-group ran. They need NVIDIA's inline assembly.

ulong now_ns(void) {
    ulong time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

void note(global ulong *log, ulong start_ns) {
    uint cu;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(cu));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) vstore3((ulong3)(cu, start_ns, now_ns()), get_group_id(0), log);
}

kernel void arithmetic(global const float *a, global float *c, int n, int mask, global ulong *log) {
    ulong start_ns = now_ns();
    float4 x = vload4(get_local_id(0), a);
#if LOCAL_BYTES
    local volatile char held[LOCAL_BYTES];
    held[get_local_id(0) % LOCAL_BYTES] = n;
    x.x += held[n % LOCAL_BYTES];
#endif
    for (int k = 0; k < n; k++) x = x * x + 0.1f;
    c[get_global_id(0)] = x.x + x.y + x.z + x.w;
    note(log, start_ns);
}

// Goes round and round the first mask + 1 floats, past the first-level cache.
kernel void reading(global const float *a, global float *c, int n, int mask, global ulong *log) {
    ulong start_ns = now_ns();
    float sum = 0, value;
    uint p = get_global_id(0);
#pragma unroll 1
    for (int k = 0; k < n; k++, p += get_global_size(0)) {
        asm volatile("ld.global.cg.f32 %0, [%1];" : "=f"(value) : "l"(a + (p & mask)));
        sum += value;
    }
    c[get_global_id(0)] = sum;
    note(log, start_ns);
}

kernel void copying(global const float *a, global float *c, int n, int mask, global ulong *log) {
    ulong start_ns = now_ns();
    uint p = get_global_id(0);
    for (int k = 0; k < n; k++, p += get_global_size(0))
        ((global float4 *)c)[p & mask / 4] = ((global const float4 *)a)[p & mask / 4];
    note(log, start_ns);
}
