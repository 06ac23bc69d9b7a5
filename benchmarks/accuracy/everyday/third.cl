// Twelve more kernels, in the form of first.cl.

#define EACH(p) for (int p = get_global_id(0), g = get_global_size(0); p < g * n; p += g)

kernel void blend(global const float *a, global float *c, int n) {
    global const float4 *in = (global const float4 *)a;
    EACH(p) ((global float4 *)c)[p] = mix(in[p], in[p + g * n], 0.3f);
}

kernel void sobel(global const float *a, global float *c, int n) {
    EACH(p) {
        global const uchar *q = (global const uchar *)a + p + 4097;
        int across = q[-4095] + 2 * q[1] + q[4097] - q[-4097] - 2 * q[-1] - q[4095];
        int down = q[4095] + 2 * q[4096] + q[4097] - q[-4097] - 2 * q[-4096] - q[-4095];
        ((global uchar *)c)[p] = convert_uchar_sat(sqrt((float)(across * across + down * down)));
    }
}

// A row for each item, with n entries within 32,768 columns of the diagonal.
kernel void sparse_product(global const float *a, global float *c, int n) {
    float sum = 0;
    EACH(p) sum += a[p + g * n] * a[get_global_id(0) + (int)(a[p] * 32768)];
    c[get_global_id(0)] = sum;
}

// The nearest of n centres, in 16 dimensions.
kernel void kmeans_assign(global const float *a, global float *c, int n) {
    int i = get_global_id(0), nearest = 0;
    float point[16], least = INFINITY;
    for (int f = 0; f < 16; f++) point[f] = a[f * get_global_size(0) + i];
    for (int centre = 0; centre < n; centre++) {
        float distance = 0;
        for (int f = 0; f < 16; f++) {
            float d = point[f] - a[centre * 16 + f];
            distance += d * d;
        }
        if (distance < least) least = distance, nearest = centre;
    }
    c[i] = nearest;
}

kernel void hash_keys(global const float *a, global float *c, int n) {
    ulong hash = as_uint(a[get_global_id(0)]);
    for (int k = 0; k < n; k++) hash = (hash ^ hash >> 31) * 0x9E3779B97F4A7C15ul + k;
    c[get_global_id(0)] = hash % 1000003;
}

kernel void bitonic_sort(global const float *a, global float *c, int n) {
    local float keys[256];
    int me = get_local_id(0);
    EACH(p) {
        float mine = a[p];
        for (int block = 2; block <= 256; block *= 2)
            for (int distance = block / 2; distance > 0; distance /= 2) {
                keys[me] = mine;
                barrier(CLK_LOCAL_MEM_FENCE);
                float other = keys[me ^ distance];
                mine = !(me & block) == !(me & distance) ? fmin(mine, other) : fmax(mine, other);
                barrier(CLK_LOCAL_MEM_FENCE);
            }
        c[p] = mine;
    }
}

kernel void fir_filter(global const float *a, global float *c, int n) {
    EACH(p) {
        float sum = 0;
        for (int tap = 0; tap < 31; tap++) sum += a[tap] * a[p + tap];
        c[p] = sum;
    }
}

typedef struct {
    float at[3], speed[3], mass, charge, age;
} particle;

kernel void move_particles(global const float *a, global float *c, int n) {
    EACH(p) {
        particle one = ((global const particle *)a)[p];
        one.speed[2] += 0.01f * one.charge / (one.mass + 1);
        for (int axis = 0; axis < 3; axis++) one.at[axis] += 0.01f * one.speed[axis];
        one.age += 0.01f;
        ((global particle *)c)[p] = one;
    }
}

// Into a table of 16 MiB.
kernel void scatter(global const float *a, global float *c, int n) {
    EACH(p) c[(int)(a[p] * 0x1p22f)] = p;
}

// A pendulum in double precision, by the midpoint rule and a series for the sine.
kernel void pendulum(global const float *a, global float *c, int n) {
    double angle = a[get_global_id(0)], speed = 0;
    for (int k = 0; k < n; k++) {
        double middle = angle + 0.005 * speed, square = middle * middle;
        speed -= 0.01 * middle * (1 - square * (1.0 / 6 - square * (1.0 / 120 - square * 2e-4)));
        angle = middle + 0.005 * speed;
    }
    c[get_global_id(0)] = angle;
}

// The result is 1,024 wide; the inner dimension is n.
kernel void naive_product(global const float *a, global float *c, int n) {
    int column = get_global_id(0) % 1024, row = get_global_id(0) / 1024;
    global const float *b = a + (1 << 27);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * 1024 + column];
    c[get_global_id(0)] = sum;
}

// Each item counts 5-bit digits in its own column of counters.
kernel void radix_count(global const float *a, global float *c, int n) {
    local int counts[32][128];
    int me = get_local_id(0);
    for (int digit = 0; digit < 32; digit++) counts[digit][me] = 0;
    EACH(p) counts[as_uint(a[p]) >> 8 & 31][me]++;
    for (int digit = 0; digit < 32; digit++)
        c[digit * get_global_size(0) + get_global_id(0)] = counts[digit][me];
}
