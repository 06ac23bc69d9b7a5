// Microbenchmarks, each bound by one part of a GPU. probes.py says what they are launched with.
// A kernel that only reads stores its sum under a condition that never holds, to keep its loads.

#define PRAGMA(text) _Pragma(#text)
#define UNROLLED(k, count) PRAGMA(unroll) for (int k = 0; k < count; k++)
#define EACH_PASS PRAGMA(unroll 1) for (int pass = 0; pass < passes; pass++)

// Maps the numbers up to mask, which is a power of two less one, onto each other.
uint shuffle_bits(uint x, uint mask) {
    x = x * 0x9E3779B1u & mask;
    x = (x ^ x >> 11) * 0x85EBCA6Bu & mask;
    return x ^ x >> 9;
}

kernel void empty(global int *out) {}

// Latency

kernel void chase(global const uint *next, global uint *out, int passes) {
    uint at = 0;
    EACH_PASS UNROLLED(k, 16) at = next[at];
    out[0] = at;
}

kernel void chase_local(global uint *out, int step, int passes) {
    local uint next[1024];
    for (int i = 0; i < 1024; i++) next[i] = (i + step) & 1023;
    uint at = 0;
    EACH_PASS UNROLLED(k, 16) at = next[at];
    out[0] = at;
}

kernel void barriers(int passes) {
    EACH_PASS UNROLLED(k, 16) barrier(CLK_LOCAL_MEM_FENCE);
}

// Arithmetic: CHAINS values, each replaced `steps` times a pass. x is the value itself and y
// another chain's, which keeps the compiler from folding integer steps into one.

#define ARITHMETIC(name, type, steps, expression)                                    \
    kernel void name(global type *out, float first, float second, int passes) {      \
        type a = first, b = second, chain[CHAINS], sum = 0;                          \
        UNROLLED(c, CHAINS) chain[c] = a + (get_local_id(0) + c) % 4 + c * b;        \
        EACH_PASS UNROLLED(k, steps) UNROLLED(c, CHAINS) {                           \
            type x = chain[c], y = chain[(c + 1) % CHAINS];                          \
            chain[c] = expression;                                                   \
        }                                                                            \
        UNROLLED(c, CHAINS) sum += chain[c];                                         \
        out[get_global_id(0)] = sum;                                                 \
    }

ARITHMETIC(int_add, uint, 32, x + y)
ARITHMETIC(int_shift, uint, 32, x >> y)
ARITHMETIC(int_multiply, uint, 32, x * y)
ARITHMETIC(long_multiply, ulong, 32, x * y)
ARITHMETIC(int_divide, int, 4, x / (y | 1) + a)
ARITHMETIC(int_divide_invariant, int, 4, x / a + y)
ARITHMETIC(long_divide, ulong, 4, (x | 1ul << 60) / (y >> 20 | 1))
ARITHMETIC(float_fma, float, 32, fma(x, b, a))
ARITHMETIC(float_divide, float, 4, a / x + b)
ARITHMETIC(float_sqrt, float, 4, sqrt(x))
ARITHMETIC(float_rsqrt, float, 4, rsqrt(x))
ARITHMETIC(float_exp, float, 4, exp(-x))
ARITHMETIC(float_log, float, 4, log(x + a))
ARITHMETIC(float_sin, float, 4, sin(x + a))
ARITHMETIC(float_pow, float, 4, pow(x + a, b))
ARITHMETIC(float_erf, float, 4, erf(x))
ARITHMETIC(double_fma, double, 32, fma(x, b, a))
ARITHMETIC(double_divide, double, 4, a / x + b)

// L1 and local memory: a warp's lanes are `stride` elements apart.

#define L1_LOADS(type)                                                                          \
    kernel void l1_##type(global const type *in, global type *out, int stride, int passes) {    \
        type sum = 0;                                                                           \
        EACH_PASS {                                                                             \
            global const type *mine = in + get_local_id(0) % 32 * stride + (pass & 7) * 32;     \
            UNROLLED(k, 16) sum += mine[k * 32];                                                \
        }                                                                                       \
        out[get_global_id(0)] = sum;                                                            \
    }

L1_LOADS(float)
L1_LOADS(float4)

#define LOCAL_LOADS(type)                                                                  \
    kernel void local_##type(global type *out, int stride, int passes) {                   \
        local type table[2048];                                                            \
        for (int i = get_local_id(0); i < 2048; i += get_local_size(0)) table[i] = i;      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                      \
        type sum = 0;                                                                      \
        EACH_PASS {                                                                        \
            local type *mine = table + get_local_id(0) % 32 * stride + (pass & 7) * 32;    \
            UNROLLED(k, 16) sum += mine[k * 32];                                           \
        }                                                                                  \
        out[get_global_id(0)] = sum;                                                       \
    }

LOCAL_LOADS(float)
LOCAL_LOADS(float4)

// L2 and DRAM. Neighbouring lanes form runs of 2^run_bits floats, which start 2^spacing_bits floats
// apart. The footprint has 16 parts of mask + 1 runs, taken in order or shuffled. An item touches
// the same place in each part, so that working out the place does not limit the rate.

uint place(int part, int run_bits, int spacing_bits, uint mask, int shuffled) {
    uint i = get_global_id(0), run = i >> run_bits;
    run = shuffled ? shuffle_bits(run, mask) : run & mask;
    return (run << spacing_bits) + i % (1 << run_bits) + part * ((mask + 1) << spacing_bits);
}

kernel void read_runs(global float *data, int run_bits, int spacing_bits, int mask, int shuffled) {
    float sum = 0;
    UNROLLED(k, 16) sum += data[place(k, run_bits, spacing_bits, mask, shuffled)];
    if (sum == -1) data[0] = sum;
}

kernel void write_runs(global float *data, int run_bits, int spacing_bits, int mask, int shuffled) {
    UNROLLED(k, 16) data[place(k, run_bits, spacing_bits, mask, shuffled)] = k;
}

// Streaming, with `depth` accesses of each item in flight.

#define EACH_BATCH(depth) \
    PRAGMA(unroll 1) for (int i = get_global_id(0), g = get_global_size(0); i < n; i += depth * g)

#define STREAMS(type, depth)                                                                 \
    kernel void read_##type##_##depth(global const type *in, global type *out, int n) {      \
        type sum = 0;                                                                        \
        EACH_BATCH(depth) UNROLLED(k, depth) sum += in[i + k * g];                           \
        if (dot(sum, sum) == 12345) out[0] = sum;                                            \
    }                                                                                        \
    kernel void write_##type##_##depth(global const type *in, global type *out, int n) {     \
        EACH_BATCH(depth) UNROLLED(k, depth) out[i + k * g] = i;                             \
    }                                                                                        \
    kernel void copy_##type##_##depth(global const type *in, global type *out, int n) {      \
        EACH_BATCH(depth) {                                                                  \
            type held[depth];                                                                \
            UNROLLED(k, depth) held[k] = in[i + k * g];                                      \
            UNROLLED(k, depth) out[i + k * g] = held[k];                                     \
        }                                                                                    \
    }

STREAMS(float, 1)
STREAMS(float, 4)
STREAMS(float4, 1)
STREAMS(float4, 4)

// Lanes go down a column of a matrix whose rows are `pitch` floats apart.

kernel void read_columns(global float *data, int pitch) {
    if (data[get_global_id(0) * pitch + get_global_id(1)] == -1) data[0] = 0;
}

kernel void write_columns(global float *data, int pitch) {
    data[get_global_id(0) * pitch + get_global_id(1)] = 1;
}

// Atomics. The mask is an argument, so the compiler cannot merge a warp's updates.

#define SOME_BIN (shuffle_bits(get_global_id(0) + pass * get_global_size(0), ~0u) >> 4 & mask)

kernel void atomic_random(global uint *bins, int mask, int passes) {
    EACH_PASS atomic_add(&bins[SOME_BIN], pass);
}

kernel void atomic_returning(global uint *bins, int mask, int passes) {
    uint last = 1;
    EACH_PASS last = atomic_add(&bins[SOME_BIN], last | 1);
}

kernel void atomic_in_order(global uint *bins, int mask, int passes) {
    EACH_PASS atomic_add(&bins[(get_global_id(0) + pass * get_global_size(0)) & mask], pass);
}

kernel void atomic_uniform(global uint *bins, int mask, int passes) {
    EACH_PASS atomic_add(bins, 1);
}

// A negative stride stands for random bins out of 256.
#define LOCAL_ATOMICS(name, update)                                                        \
    kernel void name(global uint *out, int stride, int passes) {                           \
        local uint bins[2048];                                                             \
        uint me = get_local_id(0), random = shuffle_bits(get_global_id(0), ~0u) >> 24;     \
        for (int i = me; i < 2048; i += get_local_size(0)) bins[i] = 0;                    \
        barrier(CLK_LOCAL_MEM_FENCE);                                                      \
        local uint *mine = bins + (stride < 0 ? random : me % 32 * stride);                \
        EACH_PASS UNROLLED(k, 16) update;                                                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                                      \
        out[get_global_id(0)] = bins[me];                                                  \
    }

LOCAL_ATOMICS(local_add, atomic_add(mine + k * 32, me))
LOCAL_ATOMICS(local_inc, atomic_inc(mine + k * 32))

// A private array with computed indices. With `spread` 0, a warp's lanes use the same index.

#define SCRATCH(size)                                                               \
    kernel void scratch_##size(global float *out, int spread, int passes) {         \
        float mine[size];                                                           \
        for (int i = 0; i < size; i++) mine[i] = i;                                 \
        uint at = get_local_id(0) * spread;                                         \
        EACH_PASS UNROLLED(k, 16) mine[(at += 7 + 2 * spread) % size] += 1;         \
        out[get_global_id(0)] = mine[at % size];                                    \
    }

SCRATCH(16)
SCRATCH(64)
SCRATCH(256)
