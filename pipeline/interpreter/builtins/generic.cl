// The overloads for generic pointers, which OpenCL C 2.0 calls in place of all the others.

#define MOVES(N, T) \
    BUILTIN T##N vload##N(size_t at, const generic T *p) { \
        T##N value; \
        _Pragma("unroll") for (int i = 0; i < N; i++) value[i] = p[at * N + i]; \
        return value; \
    } \
    BUILTIN void vstore##N(T##N value, size_t at, generic T *p) { \
        _Pragma("unroll") for (int i = 0; i < N; i++) p[at * N + i] = value[i]; \
    }

VECTORS(MOVES, char) VECTORS(MOVES, uchar) VECTORS(MOVES, short) VECTORS(MOVES, ushort)
VECTORS(MOVES, int) VECTORS(MOVES, uint) VECTORS(MOVES, long) VECTORS(MOVES, ulong)
VECTORS(MOVES, half) VECTORS(MOVES, float) VECTORS(MOVES, double)

BUILTIN float vload_half(size_t at, const generic half *p) { return p[at]; }
BUILTIN void vstore_half(float value, size_t at, generic half *p) { p[at] = value; }
BUILTIN void vstore_half_rte(float value, size_t at, generic half *p) { p[at] = value; }

#define HALF_MOVES(N, name) \
    BUILTIN float##N vload##name##N(size_t at, const generic half *p) { \
        return __builtin_convertvector(vload##N(0, p + at * STRIDE##name(N)), float##N); \
    } \
    BUILTIN void vstore##name##N(float##N value, size_t at, generic half *p) { \
        vstore##N(__builtin_convertvector(value, half##N), 0, p + at * STRIDE##name(N)); \
    }
#define STRIDE_half(N) N
#define STRIDEa_half(N) (N == 3 ? 4 : N)

VECTORS(HALF_MOVES, _half)
VECTORS(HALF_MOVES, a_half)

// Functions with a second result call libclc's overload for private memory.
#define SECOND_RESULT(N, T, name, R) \
    BUILTIN T##N name(T##N x, private R##N *second); \
    BUILTIN T##N name(T##N x, generic R##N *second) { \
        R##N result; \
        T##N first = name(x, (private R##N *)&result); \
        *second = result; \
        return first; \
    }
#define REMQUO(N, T) \
    BUILTIN T##N remquo(T##N x, T##N y, private int##N *quotient); \
    BUILTIN T##N remquo(T##N x, T##N y, generic int##N *quotient) { \
        int##N result; \
        T##N rest = remquo(x, y, (private int##N *)&result); \
        *quotient = result; \
        return rest; \
    }
#define SECOND_RESULTS(T) \
    WIDTHS(SECOND_RESULT, T, sincos, T) WIDTHS(SECOND_RESULT, T, fract, T) \
    WIDTHS(SECOND_RESULT, T, modf, T) WIDTHS(SECOND_RESULT, T, frexp, int) \
    WIDTHS(SECOND_RESULT, T, lgamma_r, int) WIDTHS(REMQUO, T)

SECOND_RESULTS(float)
SECOND_RESULTS(double)

BUILTIN void wait_group_events(int count, generic event_t *events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
