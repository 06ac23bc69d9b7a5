/* For wrappers that pass all their arguments on. Given the types `int, char *`,
 * PARAMETERS makes `int a2, char *a1`, and ARGUMENTS makes `a2, a1`. */
#pragma once

#define PARAMETERS(...) EACH_OF(PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) EACH_OF(ARGUMENT, __VA_ARGS__)
#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name

#define EACH_OF(form, ...)                                                                         \
    FIFTEENTH(__VA_ARGS__, OF14, OF13, OF12, OF11, OF10, OF9, OF8, OF7, OF6, OF5, OF4, OF3, OF2,   \
              OF1, )(form, __VA_ARGS__)
#define FIFTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, chosen, ...) chosen
#define OF1(form, type) form(type, a1)
#define OF2(form, type, ...) form(type, a2), OF1(form, __VA_ARGS__)
#define OF3(form, type, ...) form(type, a3), OF2(form, __VA_ARGS__)
#define OF4(form, type, ...) form(type, a4), OF3(form, __VA_ARGS__)
#define OF5(form, type, ...) form(type, a5), OF4(form, __VA_ARGS__)
#define OF6(form, type, ...) form(type, a6), OF5(form, __VA_ARGS__)
#define OF7(form, type, ...) form(type, a7), OF6(form, __VA_ARGS__)
#define OF8(form, type, ...) form(type, a8), OF7(form, __VA_ARGS__)
#define OF9(form, type, ...) form(type, a9), OF8(form, __VA_ARGS__)
#define OF10(form, type, ...) form(type, a10), OF9(form, __VA_ARGS__)
#define OF11(form, type, ...) form(type, a11), OF10(form, __VA_ARGS__)
#define OF12(form, type, ...) form(type, a12), OF11(form, __VA_ARGS__)
#define OF13(form, type, ...) form(type, a13), OF12(form, __VA_ARGS__)
#define OF14(form, type, ...) form(type, a14), OF13(form, __VA_ARGS__)
