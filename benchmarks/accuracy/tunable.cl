// Kernels with parameters to tune, written and measured after the kernel model was fixed.
// tunable.py defines the name of one, in capitals, and its parameters.

#ifdef PRODUCT
// A group is 16 x HEIGHT, and each item holds WORK x WORK results in registers.
#define DEPTH 16
kernel void product(global const float *a, global const float *b, global float *c, int n) {
    local float left[HEIGHT * WORK][DEPTH], right[DEPTH][16 * WORK];
    int u = get_local_id(0), v = get_local_id(1);
    int column = get_group_id(0) * 16 * WORK + u, row = get_group_id(1) * HEIGHT * WORK + v;
    float sum[WORK][WORK] = {{0}};
    for (int tile = 0; tile < n; tile += DEPTH) {
        for (int i = 0; i < WORK; i++) {
            left[v + i * HEIGHT][u] = a[(row + i * HEIGHT) * n + tile + u];
            for (int k = 0; k < DEPTH; k += HEIGHT)
                right[k + v][u + i * 16] = b[(tile + k + v) * n + column + i * 16];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int i = 0; i < WORK; i++)
#pragma unroll
                for (int j = 0; j < WORK; j++)
                    sum[i][j] += left[v + i * HEIGHT][k] * right[k][u + j * 16];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int i = 0; i < WORK; i++)
#pragma unroll
        for (int j = 0; j < WORK; j++) c[(row + i * HEIGHT) * n + column + j * 16] = sum[i][j];
}
#endif

#ifdef REDUCTION
// Each of a group's GROUP items loads LOADS vectors of VECTOR floats, and sums their squares.
#if VECTOR == 4
typedef float4 Loaded;
#else
typedef float Loaded;
#endif
kernel void reduction(global const Loaded *in, global float *out) {
    local float sums[GROUP];
    int item = get_local_id(0), start = get_group_id(0) * GROUP * LOADS + item;
    float sum = 0;
    for (int i = 0; i < LOADS; i++) sum += dot(in[start + i * GROUP], in[start + i * GROUP]);
    sums[item] = sum;
    for (int step = GROUP / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < step) sums[item] += sums[item + step];
    }
    if (item == 0) out[get_group_id(0)] = sums[0];
}
#endif

#ifdef CONVOLUTION
// A filter of 7 x 7 over a padded picture. A group is WIDTH x HEIGHT, and each item makes ROWS
// pixels of a column. With STAGED, the group first copies what it needs to local memory.
#define SIDE 7
kernel void convolution(global const float *in, constant float *filter, global float *out) {
    int u = get_local_id(0), v = get_local_id(1), n = get_global_size(0), pitch = n + SIDE - 1;
    global const float *corner =
        in + get_group_id(1) * HEIGHT * ROWS * pitch + get_group_id(0) * WIDTH;
#if STAGED
    local float tile[HEIGHT * ROWS + SIDE - 1][WIDTH + SIDE - 1];
    for (int y = v; y < HEIGHT * ROWS + SIDE - 1; y += HEIGHT)
        for (int x = u; x < WIDTH + SIDE - 1; x += WIDTH) tile[y][x] = corner[y * pitch + x];
    barrier(CLK_LOCAL_MEM_FENCE);
#define PIXEL(y, x) tile[y][x]
#else
#define PIXEL(y, x) corner[(y) * pitch + (x)]
#endif
    float sum[ROWS] = {0};
#pragma unroll
    for (int j = 0; j < SIDE; j++)
#pragma unroll
        for (int i = 0; i < SIDE; i++)
#pragma unroll
            for (int row = 0; row < ROWS; row++)
                sum[row] += filter[j * SIDE + i] * PIXEL(v * ROWS + row + j, u + i);
    for (int row = 0; row < ROWS; row++)
        out[(get_global_id(1) * ROWS + row) * n + get_global_id(0)] = sum[row];
}
#endif
