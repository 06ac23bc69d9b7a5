// Functions of halves, worked out in single precision.

#define CAST(x, T) (T)(x)
#define CAST2 __builtin_convertvector
#define CAST3 __builtin_convertvector
#define CAST4 __builtin_convertvector
#define CAST8 __builtin_convertvector
#define CAST16 __builtin_convertvector
#define WIDE(N, x) CAST##N(x, float##N)

#define OF_ONE(N, name) \
    BUILTIN half##N name(half##N x) { return CAST##N(name(WIDE(N, x)), half##N); }
#define OF_TWO(N, name) \
    BUILTIN half##N name(half##N x, half##N y) { \
        return CAST##N(name(WIDE(N, x), WIDE(N, y)), half##N); \
    }
#define OF_THREE(N, name) \
    BUILTIN half##N name(half##N x, half##N y, half##N z) { \
        return CAST##N(name(WIDE(N, x), WIDE(N, y), WIDE(N, z)), half##N); \
    }
#define WITH_SCALAR(N, name) \
    BUILTIN half##N name(half##N x, half y) { return name(x, (half##N)y); }
#define CLAMP(N, name) \
    BUILTIN half##N name(half##N x, half y, half z) { return name(x, (half##N)y, (half##N)z); }
#define DOT(N) BUILTIN half dot(half##N x, half##N y) { return dot(WIDE(N, x), WIDE(N, y)); }

WIDTHS(OF_ONE, fabs) WIDTHS(OF_ONE, floor) WIDTHS(OF_ONE, ceil) WIDTHS(OF_ONE, trunc)
WIDTHS(OF_ONE, rint) WIDTHS(OF_ONE, round) WIDTHS(OF_ONE, sign) WIDTHS(OF_ONE, sqrt)
WIDTHS(OF_ONE, rsqrt) WIDTHS(OF_ONE, exp) WIDTHS(OF_ONE, exp2) WIDTHS(OF_ONE, expm1)
WIDTHS(OF_ONE, log) WIDTHS(OF_ONE, log2) WIDTHS(OF_ONE, log10) WIDTHS(OF_ONE, log1p)
WIDTHS(OF_ONE, sin) WIDTHS(OF_ONE, cos) WIDTHS(OF_ONE, tan) WIDTHS(OF_ONE, atan)
WIDTHS(OF_ONE, tanh) WIDTHS(OF_ONE, erf)
WIDTHS(OF_TWO, fmin) WIDTHS(OF_TWO, fmax) WIDTHS(OF_TWO, min) WIDTHS(OF_TWO, max)
WIDTHS(OF_TWO, pow) WIDTHS(OF_TWO, powr) WIDTHS(OF_TWO, fmod) WIDTHS(OF_TWO, atan2)
WIDTHS(OF_TWO, hypot) WIDTHS(OF_TWO, step) WIDTHS(OF_TWO, copysign)
WIDTHS(OF_THREE, mad) WIDTHS(OF_THREE, fma) WIDTHS(OF_THREE, mix) WIDTHS(OF_THREE, clamp)
VECTORS(WITH_SCALAR, fmin) VECTORS(WITH_SCALAR, fmax)
VECTORS(WITH_SCALAR, min) VECTORS(WITH_SCALAR, max)
VECTORS(CLAMP, clamp)
DOT() DOT(2) DOT(3) DOT(4)

#define CONVERSIONS(N, T) \
    BUILTIN half##N convert_half##N(T##N x) { return CAST##N(x, half##N); } \
    BUILTIN T##N convert_##T##N(half##N x) { return CAST##N(x, T##N); }

WIDTHS(CONVERSIONS, float) WIDTHS(CONVERSIONS, int) WIDTHS(CONVERSIONS, uint)
WIDTHS(CONVERSIONS, short) WIDTHS(CONVERSIONS, ushort)
WIDTHS(CONVERSIONS, char) WIDTHS(CONVERSIONS, uchar)
