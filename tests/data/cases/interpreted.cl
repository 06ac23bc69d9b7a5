// Kernels whose results are the same on every device. Each work-item reads from 16 random words
// at `in` and writes up to 32 at `out`.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

#define KERNEL(name) kernel void name(global const uint *restrict all_in, global uint *all_out)
#define BEGIN \
    int id = get_global_id(0), lid = get_local_id(0); \
    global const uint *in = all_in + 16 * id; \
    global uint *out = all_out + 32 * id; \
    uint a = in[0], b = in[1], c = in[2] >> (in[3] & 31) | 1;
#define PUT(x) *out++ = (x);
#define PUT_LONG(x) { ulong wide = (x); PUT(wide) PUT(wide >> 32) }

KERNEL(integers) {
    BEGIN
    int x = a, y = b;
    PUT(a * b - c) PUT(a / c) PUT(a % c) PUT(x / (int)(c >> 1 | 1)) PUT(x % (int)(c >> 1 | 1))
    PUT(x >> b) PUT(rotate(a, b)) PUT(clz(c)) PUT(popcount(a)) PUT(mul_hi(a, b)) PUT(mul_hi(x, y))
    PUT(add_sat(x, y)) PUT(sub_sat(x, y)) PUT(add_sat(a, b)) PUT(sub_sat(a, b)) PUT(abs(x))
    PUT(abs_diff(x, y)) PUT(mad24(x >> 8, y >> 8, 5)) PUT(min(x, y) ^ max(a, b)) PUT(hadd(x, y))
    PUT((short)a * (char)b) PUT((uchar)a / (uchar)c) PUT(add_sat((char)a, (char)b))
    PUT(as_uint(as_uchar4(a).wzyx)) PUT((a & 0xFFFF) * (b & 0xFFF)) PUT(x < y | (a <= b) << 1)
    PUT(a != 0 && a * c / a != c)
}

KERNEL(longs) {
    BEGIN
    long x = upsample((int)a, b), y = upsample((int)in[4], in[5]) >> (in[6] & 63) | 1;
    PUT_LONG(x * y) PUT_LONG(x / y) PUT_LONG(x % y) PUT_LONG((ulong)x / y) PUT_LONG((ulong)x % y)
    PUT_LONG(mul_hi(x, y)) PUT_LONG(rotate(x, y)) PUT_LONG(add_sat(x, y)) PUT(clz(y))
    PUT(as_uint((float)x)) PUT(as_uint((float)(ulong)y)) PUT_LONG(as_long((double)(ulong)x))
    PUT_LONG((long)((double)y * 0.3)) PUT_LONG((ulong)(a & 0xFFFFFF) * (b & 0xFFFFFF))
    ulong sum = 0;
    for (ulong k = 0; k < (c & 63); k++) sum += k * k;
    PUT_LONG(sum)
}

KERNEL(floats) {
    BEGIN
    float x = (int)a * 0x1p-24f, y = (int)b * 0x1p-28f;
    double d = (int)a * 0x1p-20, e = c;
    PUT(as_uint(x + y)) PUT(as_uint(x * y)) PUT(as_uint(floor(x))) PUT(as_uint(ceil(x)))
    PUT(as_uint(round(y))) PUT(as_uint(rint(x))) PUT(as_uint(copysign(x, y))) PUT((int)x)
    PUT(as_uint(fmin(x, y))) PUT(isnan(as_float(a | 0x7F000000))) PUT(isnormal(as_float(c)))
    PUT(convert_uchar_sat_rte(x)) PUT(as_uint(ldexp(x, (int)b >> 28))) PUT(x < y | (x != y) << 1)
    PUT_LONG(as_long(d / e)) PUT_LONG(as_long(fma(d, d, e))) PUT(as_uint((float)(d * e)))
    PUT(as_uint(vload_half(0, (global const half *)in) > 0 ? vload_half(0, (global half *)in) : 0))
    vstore_half(x, 0, (global half *)out);
    vstore_half(y * 0x1p-16f, 1, (global half *)out);
}

KERNEL(vectors) {
    BEGIN
    uint8 v = vload8(0, in);
    int4 w = convert_int4(as_char4(a)) * as_int4(v.hi);
    vstore4(select(v.even, v.odd, w < 0), 0, out);
    vstore3(shuffle(v, v.lo).xyz, 2, out);
    vstore16(as_uchar16(v.lo) + as_uchar16(v.hi).sfedcba9876543210, 3, (global uchar *)out);
    out[20] = any(w < -5) + 2 * all(v > 99999);
    out[21] = as_uint(convert_short2(as_long2(v.lo) >> 20));
}

KERNEL(branches) {
    BEGIN
    uint sum = 0;
    for (uint i = 0; i < a % 9; i++) {
        if (in[i] % 5 == 0) continue;
        for (uint j = i; j < 16; j++) {
            if (in[j] % 23 == 0) goto done;
            if (in[j] % 7 == 0) break;
            uint swapped = a;
            a = b, b = swapped, sum += a;
        }
        switch (in[i] % 6) {
        case 1: sum ^= in[9];
        case 2: sum *= 3; break;
        case 4: out[5] = i; return;
        default: sum += i;
        }
    }
    out[3] = b;
done:
    PUT(sum) PUT(a)
}

typedef struct { char tag; short pair[2]; ulong wide; uint rest[7]; } record;
constant record RECORDS[2] = {{1, {2, -3}, 4, {5, 6}}, {-7, {8, 9}, 1UL << 40}};
constant char TEXT[] = "a \"text\"; !, align 4\\";
constant float4 CORNERS[2] = {(float4)(1.5f, 2, 3, 4), (float4)(0.1f)};

__attribute__((noinline)) uint total(record r, uint at) {
    return r.tag + r.pair[at & 1] + (r.wide >> 20) + r.rest[at % 7];
}

KERNEL(memories) {
    BEGIN
    uint big[100] = {0}, small[4] = {a, b, c, 7};
    for (int i = 0; i < 16; i++) big[in[i] % 100] += i;
    small[a % 4] = 1;
    record copy = *(global const record *)in;
    copy.rest[b % 7] = 5;
    PUT(big[a % 100] + big[in[7] % 100]) PUT(small[b % 4]) PUT(total(copy, c))
    PUT(total(RECORDS[a & 1], b)) PUT(TEXT[a % sizeof TEXT]) PUT(as_uint(CORNERS[b & 1].x))
}

KERNEL(barriers) {
    BEGIN
    local uint sums[128];
    local uchar bytes[128];
    sums[lid] = a, bytes[lid] = b;
    for (int distance = 1; distance < 128; distance *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint other = lid >= distance ? sums[lid - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lid] += other;
    }
    PUT(sums[lid]) PUT(bytes[127 - lid])
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t copied = async_work_group_copy(sums, all_in + get_group_id(0), 128, 0);
    wait_group_events(1, &copied);
    PUT(sums[a % 128])
}

KERNEL(atomics) {
    BEGIN
    local uint counts[8];
    if (lid < 8) counts[lid] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(counts + a % 8);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[20] = counts[b % 8];
    atomic_add(all_out + a % 4, b), atomic_xor(all_out + 4, a), atomic_max(all_out + 5, a);
    atomic_min((global int *)all_out + 6, (int)a), atom_add((global ulong *)all_out + 4, a);
    for (uint old = 0, seen; (seen = atomic_cmpxchg(all_out + 7, old, old + c)) != old;) old = seen;
    out[21] = atomic_xchg(out + 22, a) + 1;
}

kernel void sizes(global ulong *out, char c, record r, int3 v, local int *room, short s) {
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    size_t z = get_global_id(2) - get_global_offset(2);
    out += 32 * ((z * get_global_size(1) + y) * get_global_size(0) + x);
    for (uint d = 0; d < get_work_dim(); d++) {
        PUT(get_global_id(d)) PUT(get_local_id(d)) PUT(get_group_id(d)) PUT(get_global_size(d))
        PUT(get_local_size(d)) PUT(get_num_groups(d))
    }
    if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0) room[3] = s;
    barrier(CLK_LOCAL_MEM_FENCE);
    PUT(c) PUT(total(r, x)) PUT(v.z) PUT(room[3])
}

kernel void functions(global const float *in, global float *out) {
    float x = in[get_global_id(0)], other;
    out += 16 * get_global_id(0);
    PUT(sin(x * 1000)) PUT(exp(x)) PUT(log(x)) PUT(pow(x, x)) PUT(sqrt(x)) PUT(1 / x) PUT(atan(x))
    PUT(native_cos(x)) PUT(rsqrt(x)) PUT(fract(x, &other)) PUT(other) PUT(tanh((double)x))
    PUT(sqrt((double)x)) PUT(length((float3)(x, 1, 2)))
}
