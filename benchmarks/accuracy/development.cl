// Kernels of many kinds, against which the kernel model is developed. The work of each depends
// only on what the host uploaded, so it is the same in every launch and when launches are skipped.

// Dense linear algebra

kernel void gemv_rows(global const float *a, global const float *x, global float *y, int columns) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < columns; k++) sum += a[row * columns + k] * x[k];
    y[row] = sum;
}

kernel void gemv_columns(global const float *a, global const float *x, global float *y, int rows) {
    int column = get_global_id(0), columns = get_global_size(0);
    float sum = 0;
    for (int k = 0; k < rows; k++) sum += a[k * columns + column] * x[k];
    y[column] = sum;
}

// A group of 16 x 16 makes a tile of 64 x 64, and each item holds 4 x 4 of it in registers.
kernel void gemm(global const float *a, global const float *b, global float *c, int n) {
    local float left[16][65], right[16][64];
    int u = get_local_id(0), v = get_local_id(1);
    int column = get_group_id(0) * 64, row = get_group_id(1) * 64;
    float sum[4][4] = {{0}};
    for (int tile = 0; tile < n; tile += 16) {
        for (int i = 0; i < 64; i += 16) {
            left[u][v + i] = a[(row + v + i) * n + tile + u];
            right[v][u + i] = b[(tile + v) * n + column + u + i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sum[i][j] += left[k][v + 16 * i] * right[k][u + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(row + v + 16 * i) * n + column + u + 16 * j] = sum[i][j];
}

// A group of 32 x 8 turns a tile of 32 x 32. A pitch of 32 has bank conflicts, and 33 has none.
kernel void transpose_tile(global const float *in, global float *out, int n, int pitch) {
    local float tile[32 * 33];
    int u = get_local_id(0), x = get_group_id(0) * 32, y = get_group_id(1) * 32;
    for (int v = get_local_id(1); v < 32; v += 8) tile[v * pitch + u] = in[(y + v) * n + x + u];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int v = get_local_id(1); v < 32; v += 8) out[(x + v) * n + y + u] = tile[u * pitch + v];
}

// Grids and images

// Each item walks along z, and keeps the planes below and above in registers.
kernel void stencil_3d(global const float *in, global float *out, int depth) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1), plane = width * height;
    if (x == 0 || y == 0 || x == width - 1 || y == height - 1) return;
    int i = y * width + x;
    float below = in[i], here = in[i + plane];
    for (int z = 1; z < depth - 1; z++) {
        i += plane;
        float above = in[i + plane], around = in[i - 1] + in[i + 1] + in[i - width] + in[i + width];
        out[i] = 0.4f * here + 0.1f * (below + above + around);
        below = here, here = above;
    }
}

kernel void jacobi(global const double *u, global const double *source, global double *next) {
    int x = get_global_id(0) + 1, y = get_global_id(1) + 1, pitch = get_global_size(0) + 2;
    int i = y * pitch + x;
    next[i] = (u[i - 1] + u[i + 1] + u[i - pitch] + u[i + pitch]) / (4 + source[i]);
}

kernel void sobel(global const uchar *in, global uchar *out) {
    int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
    if (x == 0 || y == 0 || x == w - 1 || y == h - 1) return;
    global const uchar *p = in + y * w + x;
    int across = p[1 - w] + 2 * p[1] + p[1 + w] - p[-1 - w] - 2 * p[-1] - p[w - 1];
    int down = p[w - 1] + 2 * p[w] + p[w + 1] - p[-1 - w] - 2 * p[-w] - p[1 - w];
    out[y * w + x] = convert_uchar_sat(sqrt((float)(across * across + down * down)));
}

// The median of 5 x 5 pixels, by an insertion sort in a private array.
kernel void median_filter(global const float *in, global float *out) {
    int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
    float sorted[25];
    for (int k = 0; k < 25; k++) {
        float value = in[clamp(y + k / 5 - 2, 0, h - 1) * w + clamp(x + k % 5 - 2, 0, w - 1)];
        int at = k;
        for (; at > 0 && sorted[at - 1] > value; at--) sorted[at] = sorted[at - 1];
        sorted[at] = value;
    }
    out[y * w + x] = sorted[12];
}

// Scans, sorts and transforms

kernel void scan(global const uint *in, global uint *out, local uint *sums) {
    int me = get_local_id(0);
    sums[me] = in[get_global_id(0)];
    for (int step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint before = me >= step ? sums[me - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += before;
    }
    out[get_global_id(0)] = sums[me];
}

kernel void bitonic_step(global const uint *in, global uint *out, int distance, int block) {
    int i = get_global_id(0), low = 2 * i - (i & (distance - 1)), high = low + distance;
    uint least = min(in[low], in[high]), most = max(in[low], in[high]);
    bool rising = (low & block) == 0;
    out[low] = rising ? least : most;
    out[high] = rising ? most : least;
}

// Each item counts the 4-bit digits of its own stretch of keys, in its own column of counters.
kernel void radix_count(global const uint *keys, global uint *out, local uint *counts, int each) {
    int me = get_local_id(0), size = get_local_size(0), i = get_global_id(0);
    for (int digit = 0; digit < 16; digit++) counts[digit * size + me] = 0;
    for (int k = 0; k < each; k++) counts[(keys[i * each + k] >> 8 & 15) * size + me]++;
    for (int digit = 0; digit < 16; digit++)
        out[digit * get_global_size(0) + i] = counts[digit * size + me];
}

// One radix-2 pass of Stockham's transform.
kernel void fft_pass(global const float2 *in, global float2 *out, int span) {
    int i = get_global_id(0), k = i & (span - 1);
    float2 a = in[i], b = in[i + get_global_size(0)];
    float angle = -M_PI_F * k / span, c = cos(angle), s = sin(angle);
    b = (float2)(b.x * c - b.y * s, b.x * s + b.y * c);
    out[2 * i - k] = a + b;
    out[2 * i - k + span] = a - b;
}

float across_group(float mine, local float *part, bool greatest) {
    int me = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    part[me] = mine;
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step)
            part[me] = greatest ? fmax(part[me], part[me + step]) : part[me] + part[me + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return part[0];
}

// A group for each row, which it reads three times.
kernel void softmax(global const float *in, global float *out, local float *part, int width) {
    int start = get_group_id(0) * width, first = start + get_local_id(0), end = start + width;
    int size = get_local_size(0);
    float most = -INFINITY, sum = 0;
    for (int i = first; i < end; i += size) most = fmax(most, in[i]);
    most = across_group(most, part, true);
    for (int i = first; i < end; i += size) sum += exp(in[i] - most);
    sum = across_group(sum, part, false);
    for (int i = first; i < end; i += size) out[i] = exp(in[i] - most) / sum;
}

// Graphs and irregular addresses

// 32 items share a row.
kernel void spmv_vector(global const int *starts, global const int *columns,
                        global const float *values, global const float *x, global float *y) {
    local float part[128];
    int me = get_local_id(0), lane = me % 32, row = get_global_id(0) / 32;
    float sum = 0;
    for (int k = starts[row] + lane; k < starts[row + 1]; k += 32) sum += values[k] * x[columns[k]];
    part[me] = sum;
    for (int step = 16; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step) part[me] += part[me + step];
    }
    if (lane == 0) y[row] = part[me];
}

kernel void bfs_step(global const int *starts, global const int *edges, global const int *levels,
                     global int *reached, int level) {
    int node = get_global_id(0);
    if (levels[node] != level) return;
    for (int k = starts[node]; k < starts[node + 1]; k++)
        if (levels[edges[k]] > level) reached[edges[k]] = level + 1;
}

kernel void floyd_step(global const float *in, global float *out, int via) {
    int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
    out[y * n + x] = fmin(in[y * n + x], in[y * n + via] + in[via * n + x]);
}

kernel void binary_search(global const float *sorted, global const float *keys, global int *out,
                          int n) {
    float key = keys[get_global_id(0)];
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    out[get_global_id(0)] = low;
}

kernel void gather(global const uint *at, global const float *in, global float *out, int mask) {
    out[get_global_id(0)] = in[at[get_global_id(0)] & mask];
}

kernel void scatter(global const uint *at, global const float *in, global float *out, int mask) {
    out[at[get_global_id(0)] & mask] = in[get_global_id(0)];
}

kernel void count_keys(global const uint *keys, global uint *counts, int mask) {
    atomic_inc(&counts[keys[get_global_id(0)] & mask]);
}

typedef struct {
    float at[3], speed[3], mass, charge, age;
} particle;

kernel void move_particles(global const particle *in, global particle *out, float dt) {
    particle p = in[get_global_id(0)];
    p.speed[2] += dt * p.charge / (p.mass + 1);
    for (int axis = 0; axis < 3; axis++) p.at[axis] += dt * p.speed[axis];
    p.age += dt;
    out[get_global_id(0)] = p;
}

// Mostly arithmetic

kernel void kmeans_assign(global const float *points, global const float *centres, global int *out,
                          int clusters, int features) {
    int i = get_global_id(0), n = get_global_size(0), nearest = 0;
    float least = INFINITY;
    for (int c = 0; c < clusters; c++) {
        float distance = 0;
        for (int f = 0; f < features; f++) {
            float d = points[f * n + i] - centres[c * features + f];
            distance += d * d;
        }
        if (distance < least) least = distance, nearest = c;
    }
    out[i] = nearest;
}

kernel void mandelbrot(global int *out, int limit) {
    int i = get_global_id(0), j = get_global_id(1), n = get_global_size(0), count = 0;
    float re = 3.0f * i / n - 2, im = 3.0f * j / n - 1.5f, x = 0, y = 0;
    for (; count < limit && x * x + y * y < 4; count++) {
        float next = x * x - y * y + re;
        y = 2 * x * y + im, x = next;
    }
    out[j * n + i] = count;
}

float uniform(uint *state) {
    *state ^= *state << 13, *state ^= *state >> 17, *state ^= *state << 5;
    return ((*state >> 8) + 1) * 0x1p-24f;
}

// The mean price along a random path, with normal steps by Box and Muller's method.
kernel void monte_carlo(global const uint *seeds, global float *out, int steps) {
    uint state = seeds[get_global_id(0)] | 1;
    float price = 1, sum = 0;
    for (int k = 0; k < steps; k++) {
        float radius = sqrt(-2 * log(uniform(&state)));
        price *= exp(0.01f * radius * cos(2 * M_PI_F * uniform(&state)));
        sum += price;
    }
    out[get_global_id(0)] = sum / steps;
}

// Rounds of 64-bit multiplying and shifting, then a remainder to pick a bucket.
kernel void hash_keys(global const uint *keys, global uint *out, int rounds, int buckets) {
    ulong hash = keys[get_global_id(0)];
    for (int k = 0; k < rounds; k++) hash = (hash ^ hash >> 31) * 0x9E3779B97F4A7C15ul + k;
    out[get_global_id(0)] = hash % buckets;
}
