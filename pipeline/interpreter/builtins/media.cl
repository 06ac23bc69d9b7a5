// AMD's extensions cl_amd_media_ops and cl_amd_media_ops2.

#define BYTE(x, n) (((x) >> (8 * (n))) & 255)
#define MEDIA(N, unused) \
    BUILTIN uint##N amd_bitalign(uint##N high, uint##N low, uint##N shift) { \
        return (high << 1) << (~shift & 31) | low >> (shift & 31); \
    } \
    BUILTIN uint##N amd_bytealign(uint##N high, uint##N low, uint##N shift) { \
        return amd_bitalign(high, low, shift * 8); \
    } \
    BUILTIN uint##N amd_bfm(uint##N width, uint##N offset) { \
        return (((uint##N)1 << width) - 1) << offset; \
    } \
    BUILTIN uint##N amd_bfe(uint##N x, uint##N offset, uint##N width) { \
        return x >> offset & amd_bfm(width, (uint##N)0); \
    } \
    BUILTIN int##N amd_bfe(int##N x, uint##N offset, uint##N width) { \
        int##N spare = as_int##N(-width); \
        return (width & 31) == 0 ? 0 : x >> as_int##N(offset) << spare >> spare; \
    } \
    BUILTIN uint##N amd_sad(uint##N a, uint##N b, uint##N sum) { \
        for (int n = 0; n < 4; n++) sum += abs_diff(BYTE(a, n), BYTE(b, n)); \
        return sum; \
    } \
    BUILTIN uint##N amd_sadhi(uint##N a, uint##N b, uint##N sum) { \
        return sum + (amd_sad(a, b, (uint##N)0) << 16); \
    } \
    BUILTIN uint##N amd_lerp(uint##N a, uint##N b, uint##N up) { \
        return (a & b) + ((a ^ b) >> 1 & 0x7F7F7F7F) + ((a ^ b) & up & 0x01010101); \
    } \
    BUILTIN float##N amd_unpack0(uint##N x) { return convert_float##N(BYTE(x, 0)); } \
    BUILTIN float##N amd_unpack1(uint##N x) { return convert_float##N(BYTE(x, 1)); } \
    BUILTIN float##N amd_unpack2(uint##N x) { return convert_float##N(BYTE(x, 2)); } \
    BUILTIN float##N amd_unpack3(uint##N x) { return convert_float##N(BYTE(x, 3)); }
#define ORDER_OF_THREE(N, T) \
    BUILTIN T##N amd_min3(T##N a, T##N b, T##N c) { return min(min(a, b), c); } \
    BUILTIN T##N amd_max3(T##N a, T##N b, T##N c) { return max(max(a, b), c); } \
    BUILTIN T##N amd_median3(T##N a, T##N b, T##N c) { return max(min(a, b), min(max(a, b), c)); }

WIDTHS(MEDIA, 0)
WIDTHS(ORDER_OF_THREE, int) WIDTHS(ORDER_OF_THREE, uint) WIDTHS(ORDER_OF_THREE, float)

BUILTIN uint amd_pack(float4 x) { return as_uint(convert_uchar4_sat_rte(x)); }
BUILTIN uint amd_sad4(uint4 a, uint4 b, uint sum) {
    uint4 sums = amd_sad(a, b, (uint4)0);
    return sum + sums.x + sums.y + sums.z + sums.w;
}
