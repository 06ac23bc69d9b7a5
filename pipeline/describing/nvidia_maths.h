/* Stand-ins of about the length of NVIDIA's functions, which lean on the hardware's approximations
 * where libclc's use tables and branches. They are good to about five digits. */
#define BUILT_IN __attribute__((overloadable, always_inline)) float

BUILT_IN rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }

BUILT_IN exp(float x) {
    float whole = __builtin_rintf(x * 1.442695f);
    float rest = (x - whole * 0.693359375f + whole * 2.1219444e-4f) * 1.442695f;
    return __builtin_amdgcn_ldexpf(__builtin_exp2f(rest), (int)whole);
}

BUILT_IN log(float x) {
    int power = __builtin_amdgcn_frexp_expf(x * 1.4142135f) - 1;
    float f = __builtin_amdgcn_ldexpf(x, -power) - 1, sum = 0;
    _Pragma("unroll") for (int term = 14; term > 0; term--) sum = 1.0f / term - f * sum;
    return x > 0 ? f * sum + power * 0.6931472f : x == 0 ? -__builtin_inff() : __builtin_nanf("");
}

/* Formula 7.1.26 of Abramowitz and Stegun. */
BUILT_IN erf(float x) {
    float t = __builtin_amdgcn_rcpf(1 + 0.3275911f * __builtin_fabsf(x));
    float sum = 1.4214137f + t * (-1.453152f + t * 1.0614054f);
    sum = t * (0.2548296f + t * (-0.28449674f + t * sum));
    return __builtin_copysignf(1 - sum * exp(-x * x), x);
}

BUILT_IN __sine_turned(float x, int more_quarters) {
    float quarters = __builtin_rintf(x * 0.63661977f);
    float r = x - quarters * 1.5703125f - quarters * 4.837513e-4f - quarters * 7.54979e-8f;
    int turn = (int)quarters + more_quarters;
    float s = r * r, sine = r + r * s * (-1.0f / 6 + s * (1.0f / 120 - s * (1.0f / 5040)));
    float cosine = 1 + s * (-0.5f + s * (1.0f / 24 + s * (-1.0f / 720 + s * (1.0f / 40320))));
    float value = turn & 1 ? cosine : sine;
    return turn & 2 ? -value : value;
}

BUILT_IN sin(float x) { return __sine_turned(x, 0); }
BUILT_IN cos(float x) { return __sine_turned(x, 1); }

#undef BUILT_IN
