// Twelve kernels in the form of first.cl, to which nothing was fitted.

#define EACH(p) for (int p = get_global_id(0), g = get_global_size(0); p < g * n; p += g)

kernel void dot_product(global const float *a, global float *c, int n) {
    local float part[128];
    int me = get_local_id(0);
    float sum = 0;
    EACH(p) sum += a[p] * a[p + g * n];
    part[me] = sum;
    for (int step = 64; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) part[me] += part[me + step];
    }
    if (me == 0) c[get_group_id(0)] = part[0];
}

kernel void to_grey(global const float *a, global float *c, int n) {
    EACH(p) c[p] = pow(dot(vload3(p, a), (float3)(0.2126f, 0.7152f, 0.0722f)), 0.4545f);
}

// Rotates an image of 4,096 columns a little, with bilinear weights.
kernel void resample(global const float *a, global float *c, int n) {
    EACH(p) {
        float x = p % 4096 * 0.99f, y = p / 4096 * 0.99f + p % 4096 * 0.01f;
        global const float *q = a + (int)y * 4096 + (int)x;
        float u = x - floor(x), v = y - floor(y);
        c[p] = mix(mix(q[0], q[1], u), mix(q[4096], q[4097], u), v);
    }
}

// Each group loads 256 samples and their halo, and smooths them eight times.
kernel void diffuse(global const float *a, global float *c, int n) {
    local float line[272];
    int me = get_local_id(0);
    EACH(p) {
        line[me] = a[p];
        if (me < 16) line[256 + me] = a[p + 256];
        float value;
        for (int pass = 0; pass < 8; pass++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            value = 0.25f * (line[me] + line[me + 2]) + 0.5f * line[me + 1];
            barrier(CLK_LOCAL_MEM_FENCE);
            line[me] = value;
        }
        c[p] = value;
    }
}

// The cheapest way down n rows of 128 cells, a step to either side at a time.
kernel void cheapest_path(global const float *a, global float *c, int n) {
    local float cost[128];
    int me = get_local_id(0);
    cost[me] = 0;
    EACH(p) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float least = fmin(cost[me], fmin(cost[max(me - 1, 0)], cost[min(me + 1, 127)]));
        barrier(CLK_LOCAL_MEM_FENCE);
        cost[me] = least + a[p];
    }
    c[get_global_id(0)] = cost[me];
}

// The potential at each point of a grid, from n charges.
kernel void coulomb(global const float *a, global float *c, int n) {
    float x = get_global_id(0) % 1024 * 1e-3f, y = get_global_id(0) / 1024 * 1e-3f, sum = 0;
    for (int k = 0; k < n; k++) {
        float4 atom = ((global const float4 *)a)[k];
        float dx = atom.x - x, dy = atom.y - y;
        sum += atom.w * rsqrt(dx * dx + dy * dy + atom.z * atom.z + 1e-3f);
    }
    c[get_global_id(0)] = sum;
}

// Rounds of adding, rotating and exclusive or, as in a stream cipher.
kernel void cipher(global const float *a, global float *c, int n) {
    uint4 s = as_uint4(vload4(get_global_id(0), a));
    for (int k = 0; k < n; k++) {
        s.x += s.y, s.w = rotate(s.w ^ s.x, 16u), s.z += s.w, s.y = rotate(s.y ^ s.z, 12u);
        s.x += s.y, s.w = rotate(s.w ^ s.x, 8u), s.z += s.w, s.y = rotate(s.y ^ s.z, 7u);
    }
    vstore4(as_float4(s), get_global_id(0), c);
}

// A step of a lattice Boltzmann method with five speeds.
kernel void lattice(global const float *a, global float *c, int n) {
    const int from[5] = {1024, 1023, 1025, 0, 2048};
    EACH(p) {
        float f[5], density = 0;
        for (int k = 0; k < 5; k++) density += f[k] = a[k * g * n + p + from[k]];
        float drift = (f[1] - f[2] + f[3] - f[4]) / density;
        for (int k = 0; k < 5; k++)
            c[k * g * n + p] = mix(f[k], density * (0.2f + k * drift), 0.6f);
    }
}

// A walk through a table of 32 MiB, each step of which depends on the one before.
kernel void random_walk(global const float *a, global float *c, int n) {
    uint at = get_global_id(0);
    for (int k = 0; k < n; k++) at = (at * 31 + as_uint(a[at & 0x7FFFFF]) + k) & 0x7FFFFF;
    c[get_global_id(0)] = at;
}

// Keeps one value in 16.
kernel void compact(global const float *a, global float *c, int n) {
    global uint *counts = (global uint *)c;
    EACH(p) {
        int bin = p / 256 % 4096;
        if (a[p] < 0.0625f) c[4096 + bin * 1024 + atomic_inc(&counts[bin]) % 1024] = a[p];
    }
}

kernel void integrate(global const float *a, global float *c, int n) {
    double x = a[get_global_id(0)], sum = 0;
    for (int k = 0; k < n; k++, x += 1e-4) sum += sqrt(x) / (1 + x * x);
    c[get_global_id(0)] = sum;
}

// A layer with 32 outputs and 32 n inputs, whose weights pass through local memory.
kernel void dense_layer(global const float *a, global float *c, int n) {
    local float weights[32][32];
    int i = get_global_id(0), items = get_global_size(0);
    float sum[32] = {0};
    for (int tile = 0; tile < n; tile++) {
        for (int k = get_local_id(0); k < 1024; k += 256)
            weights[k / 32][k % 32] = a[tile * 1024 + k];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 32; k++) {
            float x = a[(tile * 32 + k) * items + i];
            for (int j = 0; j < 32; j++) sum[j] += x * weights[k][j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int j = 0; j < 32; j++) c[j * items + i] = fmax(sum[j], 0);
}
