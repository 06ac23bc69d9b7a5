// Ten kernels of different kinds, and the four of STREAM.

kernel void reduce(global const float *in, global float *out, local float *part, int n) {
    float sum = 0;
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += in[i];
    int me = get_local_id(0);
    part[me] = sum;
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) part[me] += part[me + step];
    }
    if (me == 0) out[get_group_id(0)] = part[0];
}

kernel void stencil(global const float *in, global float *out, int n) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

kernel void naive_product(global const float *a, global const float *b, global float *c, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

kernel void tiled_product(global const float *a, global const float *b, global float *c, int n) {
    local float left[16][16], right[16][16];
    int x = get_global_id(0), y = get_global_id(1), i = get_local_id(0), j = get_local_id(1);
    float sum = 0;
    for (int tile = 0; tile < n; tile += 16) {
        left[j][i] = a[y * n + tile + i];
        right[j][i] = b[(tile + j) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) sum += left[j][k] * right[k][i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[y * n + x] = sum;
}

kernel void transpose(global const float *in, global float *out, int n) {
    local float tile[16][17];
    int i = get_local_id(0), j = get_local_id(1);
    int x = get_group_id(0) * 16, y = get_group_id(1) * 16;
    tile[j][i] = in[(y + j) * n + x + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(x + j) * n + y + i] = tile[i][j];
}

kernel void nbody(global const float4 *at, global float4 *force, int sources) {
    float4 me = at[get_global_id(0)];
    float x = 0, y = 0, z = 0;
    for (int k = 0; k < sources; k++) {
        float4 other = at[k];
        float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
        float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
        float pull = other.w * inverse * inverse * inverse;
        x += dx * pull, y += dy * pull, z += dz * pull;
    }
    force[get_global_id(0)] = (float4)(x, y, z, 0);
}

kernel void sparse_product(global const int *starts, global const int *columns,
                           global const float *values, global const float *x, global float *y) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
}

kernel void histogram(global const uint *in, global uint *bins, int n) {
    local uint mine[256];
    mine[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&mine[in[i] & 255]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[get_local_id(0)], mine[get_local_id(0)]);
}

kernel void option_price(global const float *spot, global const float *years, global float *out) {
    int i = get_global_id(0);
    float s = spot[i] + 0.5f, t = years[i] + 0.1f, spread = 0.3f * sqrt(t);
    float d = (log(s) + 0.065f * t) / spread;
    float first = 1 / (1 + exp(-1.702f * d)), second = 1 / (1 + exp(-1.702f * (d - spread)));
    out[i] = s * first - exp(-0.02f * t) * second;
}

kernel void convolve(global const float *in, constant float *weights, global float *out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int j = 0; j < 7; j++)
        for (int i = 0; i < 7; i++) sum += weights[j * 7 + i] * in[(y + j) * (n + 32) + x + i];
    out[y * n + x] = sum;
}

kernel void copy(global const double *a, global double *c) {
    c[get_global_id(0)] = a[get_global_id(0)];
}

kernel void mul(global double *b, global const double *c) {
    b[get_global_id(0)] = 3.0 * c[get_global_id(0)];
}

kernel void add(global const double *a, global const double *b, global double *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + b[i];
}

kernel void triad(global double *a, global const double *b, global const double *c) {
    size_t i = get_global_id(0);
    a[i] = b[i] + 3.0 * c[i];
}
