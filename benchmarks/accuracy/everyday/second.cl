// Fourteen more kernels, in the form of first.cl. The input holds random floats from 0 to 1.

#define EACH(p) for (int p = get_global_id(0), g = get_global_size(0); p < g * n; p += g)

kernel void gemv_rows(global const float *a, global float *c, int n) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * a[k];
    c[row] = sum;
}

// A group makes a tile of 64 x 64, and each item holds 4 x 4 of it in registers.
kernel void gemm(global const float *a, global float *c, int n) {
    local float left[16][65], right[16][64];
    int u = get_local_id(0) % 16, v = get_local_id(0) / 16, depth = 16 * n;
    int column = get_group_id(0) % 64 * 64, row = get_group_id(0) / 64 * 64;
    global const float *b = a + (1 << 27);
    float sum[4][4] = {{0}};
    for (int tile = 0; tile < depth; tile += 16) {
        for (int i = 0; i < 64; i += 16) {
            left[u][v + i] = a[(row + v + i) * depth + tile + u];
            right[v][u + i] = b[(tile + v) * 4096 + column + u + i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sum[i][j] += left[k][v + 16 * i] * right[k][u + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(row + v + 16 * i) * 4096 + column + u + 16 * j] = sum[i][j];
}

// Each group turns n tiles of 32 x 32.
kernel void transpose_tile(global const float *a, global float *c, int n) {
    local float tile[32][33];
    int u = get_local_id(0) % 32, tiles = get_num_groups(0) * n, height = (tiles + 63) / 64 * 32;
    for (int t = get_group_id(0); t < tiles; t += get_num_groups(0)) {
        int x = t % 64 * 32, y = t / 64 * 32;
        for (int v = get_local_id(0) / 32; v < 32; v += 8) tile[v][u] = a[(y + v) * 2048 + x + u];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int v = get_local_id(0) / 32; v < 32; v += 8) c[(x + v) * height + y + u] = tile[u][v];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Each item walks along z, and keeps the planes below and above in registers.
kernel void stencil_3d(global const float *a, global float *c, int n) {
    int i = get_global_id(0) + 512, plane = get_global_size(0);
    float below = 0, here = a[i];
    for (int z = 0; z < n; z++, i += plane) {
        float above = a[i + plane], around = a[i - 1] + a[i + 1] + a[i - 512] + a[i + 512];
        c[i] = 0.4f * here + 0.1f * (below + above + around);
        below = here, here = above;
    }
}

kernel void jacobi(global const float *a, global float *c, int n) {
    global const double *u = (global const double *)a + 2048;
    global double *next = (global double *)c;
    EACH(p) next[p] = (u[p - 1] + u[p + 1] + u[p - 2048] + u[p + 2048]) / (4 + u[p + g * n]);
}

// The median of 3 x 3 pixels, by an insertion sort in a private array.
kernel void median_filter(global const float *a, global float *c, int n) {
    EACH(p) {
        float sorted[9];
        for (int k = 0; k < 9; k++) {
            float value = a[p + k / 3 * 4096 + k % 3];
            int at = k;
            for (; at > 0 && sorted[at - 1] > value; at--) sorted[at] = sorted[at - 1];
            sorted[at] = value;
        }
        c[p] = sorted[4];
    }
}

kernel void scan(global const float *a, global float *c, int n) {
    local float sums[512];
    int me = get_local_id(0);
    EACH(p) {
        sums[me] = a[p];
        for (int step = 1; step < 512; step *= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            float before = me >= step ? sums[me - step] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            sums[me] += before;
        }
        c[p] = sums[me];
    }
}

// One radix-2 pass of Stockham's transform.
kernel void fft_pass(global const float *a, global float *c, int n) {
    EACH(p) {
        int k = p & 255;
        float2 x = vload2(p, a), y = vload2(p + g * n, a);
        float angle = -M_PI_F * k / 256, re = cos(angle), im = sin(angle);
        y = (float2)(y.x * re - y.y * im, y.x * im + y.y * re);
        vstore2(x + y, 2 * p - k, c);
        vstore2(x - y, 2 * p - k + 256, c);
    }
}

float across_group(float mine, local float *part, bool greatest) {
    int me = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    part[me] = mine;
    for (int step = 128; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step)
            part[me] = greatest ? fmax(part[me], part[me + step]) : part[me] + part[me + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return part[0];
}

// A group for each row, which it reads three times.
kernel void softmax(global const float *a, global float *c, int n) {
    local float part[256];
    int start = get_group_id(0) * 256 * n, first = start + get_local_id(0), end = start + 256 * n;
    float most = -INFINITY, sum = 0;
    for (int i = first; i < end; i += 256) most = fmax(most, a[i]);
    most = across_group(most, part, true);
    for (int i = first; i < end; i += 256) sum += exp(a[i] - most);
    sum = across_group(sum, part, false);
    for (int i = first; i < end; i += 256) c[i] = exp(a[i] - most) / sum;
}

// From a table of 64 MiB.
kernel void gather(global const float *a, global float *c, int n) {
    EACH(p) c[p] = a[(int)(a[p] * 0x1p24f)];
}

kernel void count_keys(global const float *a, global float *c, int n) {
    EACH(p) atomic_inc((global int *)c + (int)(a[p] * 65536));
}

// Most points of this part of the plane never escape.
kernel void mandelbrot(global const float *a, global float *c, int n) {
    int i = get_global_id(0), count = 0;
    float re = i % 512 / 400.0f - 1, im = 0.6f * i / get_global_size(0), x = 0, y = 0;
    for (; count < n && x * x + y * y < 4; count++) {
        float next = x * x - y * y + re;
        y = 2 * x * y + im, x = next;
    }
    c[i] = count;
}

float uniform(uint *state) {
    *state ^= *state << 13, *state ^= *state >> 17, *state ^= *state << 5;
    return ((*state >> 8) + 1) * 0x1p-24f;
}

// The mean price along a random path, with normal steps by Box and Muller's method.
kernel void monte_carlo(global const float *a, global float *c, int n) {
    uint state = as_uint(a[get_global_id(0)]) | 1;
    float price = 1, sum = 0;
    for (int k = 0; k < n; k++) {
        float radius = sqrt(-2 * log(uniform(&state)));
        price *= exp(0.01f * radius * cos(2 * M_PI_F * uniform(&state)));
        sum += price;
    }
    c[get_global_id(0)] = sum / n;
}

// Twenty steps down a table of 4 MiB.
kernel void binary_search(global const float *a, global float *c, int n) {
    EACH(p) {
        float key = a[p];
        int low = 0, high = 1 << 20;
        while (low < high) {
            int middle = (low + high) / 2;
            if ((middle + a[middle]) * 0x1p-20f < key) low = middle + 1;
            else high = middle;
        }
        c[p] = low;
    }
}
