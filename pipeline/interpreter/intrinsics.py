"""Translating LLVM's intrinsic functions that work on each element of their operands alone."""

import math
from collections.abc import Callable
from functools import partial

from wavecast.interpreter.builder import Builder, ones
from wavecast.interpreter.computing import FLOAT_PREDICATES, UnsupportedError, negated
from wavecast.interpreter.machine.tables import LANE, Op

Intrinsic = Callable[..., int]
"""Takes a builder, the width of the first operand, and a register for each operand."""

_FRACTION_BITS = {16: 10, 32: 23, 64: 52}


def _integer(code: Op, count: int) -> Intrinsic:
    return lambda build, bits, *operands: build.compute(code, bits, *operands[:count])


def _floating(code: Op) -> Intrinsic:
    return lambda build, bits, *operands: build.on_floats(code, bits, *operands)


def _is_negative(build: Builder, bits: int, a: int) -> int:
    return build.with_constant(Op.LSHR, bits, a, bits - 1)


def _abs(build: Builder, bits: int, a: int, *_: int) -> int:
    return build.compute(Op.SMAX, bits, a, build.compute(Op.SUB, bits, build.constant(0), a))


def _overflows(code: Op, is_signed: bool, build: Builder, bits: int, a: int, b: int) -> int:
    result = build.compute(code, bits, a, b)
    if code == Op.MUL:
        quotient = build.compute(Op.SDIV if is_signed else Op.UDIV, bits, result, b)
        is_wrong = build.compute(Op.NE, bits, quotient, a)
        if is_signed:
            # The least number times -1 gives itself, and so does its division by -1.
            signs = build.compute(Op.AND, bits, build.compute(Op.AND, bits, a, b), result)
            is_wrong = build.compute(Op.OR, 1, is_wrong, _is_negative(build, bits, signs))
        return build.compute(Op.AND, 1, is_wrong, build.with_constant(Op.NE, bits, b, 0))
    if not is_signed:
        return build.compute(Op.ULT, bits, result if code == Op.ADD else a, b)
    lower, upper = (result, a) if code == Op.ADD else (a, result)
    fell = build.compute(Op.SLT, bits, lower, upper)
    return build.compute(Op.XOR, 1, fell, _is_negative(build, bits, b))


def _saturating(code: Op, is_signed: bool, build: Builder, bits: int, a: int, b: int) -> int:
    if is_signed:
        limit = build.with_constant(Op.ADD, bits, _is_negative(build, bits, a), ones(bits - 1))
    else:
        limit = build.constant(ones(bits) if code == Op.ADD else 0)
    overflows = _overflows(code, is_signed, build, bits, a, b)
    return build.compute(Op.SELECT, bits, overflows, limit, build.compute(code, bits, a, b))


def _funnel(is_left: bool, build: Builder, bits: int, high: int, low: int, shift: int) -> int:
    if bits & (bits - 1):
        shift = build.with_constant(Op.UREM, bits, shift, bits)
    else:
        shift = build.with_constant(Op.AND, bits, shift, bits - 1)
    # The other half moves in two steps, since a shift by the whole width is undefined.
    rest = build.compute(Op.SUB, bits, build.constant(bits - 1), shift)
    if is_left:
        low, shifts = build.with_constant(Op.LSHR, bits, low, 1), (shift, rest)
    else:
        high, shifts = build.with_constant(Op.SHL, bits, high, 1), (rest, shift)
    high = build.compute(Op.SHL, bits, high, shifts[0])
    return build.compute(Op.OR, bits, high, build.compute(Op.LSHR, bits, low, shifts[1]))


def _reversed(unit: int, build: Builder, bits: int, a: int) -> int:
    units = [unit] * (bits // unit)
    return build.repack(build.repack([a], [bits], units)[::-1], units, [bits])[0]


def _product24(is_signed: bool, shift: int, build: Builder, _: int, a: int, b: int) -> int:
    x, y = (build.resize(build.resize(each, 32, 24), 24, 64, is_signed) for each in (a, b))
    return build.repack([build.compute(Op.MUL, 64, x, y)], [64], [32], shift)[0]


def _lanes_below(first: int, build: Builder, _: int, mask: int, start: int) -> int:
    below = build.compute(Op.SHL, 64, build.constant(1), LANE)
    below = build.with_constant(Op.LSHR, 64, build.with_constant(Op.SUB, 64, below, 1), first)
    count = build.compute(Op.CTPOP, 32, build.compute(Op.AND, 32, below, mask))
    return build.compute(Op.ADD, 32, count, start)


def _first_lane(build: Builder, bits: int, a: int) -> int:
    active = build.compute(Op.BALLOT, 64, build.constant(1))
    return build.compute(Op.READ_LANE, bits, a, build.compute(Op.CTTZ, 64, active))


def _swizzle(build: Builder, bits: int, a: int, pattern: int) -> int:
    """Read the lane whose number, among 32, is this one's after an AND, an OR and an XOR."""
    masks = build.constants[pattern]
    if masks >> 15:
        raise UnsupportedError
    lane = build.with_constant(Op.AND, 32, LANE, 32 | masks & 31)
    lane = build.with_constant(Op.OR, 32, lane, masks >> 5 & 31)
    return build.compute(Op.READ_LANE, bits, a, build.with_constant(Op.XOR, 32, lane, masks >> 10))


def _write_lane(build: Builder, bits: int, new: int, lane: int, old: int) -> int:
    return build.compute(Op.SELECT, bits, build.compute(Op.EQ, 32, LANE, lane), new, old)


def _fabs(build: Builder, bits: int, a: int) -> int:
    return build.with_constant(Op.AND, bits, a, ones(bits - 1))


def _copysign(build: Builder, bits: int, a: int, b: int) -> int:
    sign = build.with_constant(Op.AND, bits, b, 1 << (bits - 1))
    return build.compute(Op.OR, bits, _fabs(build, bits, a), sign)


def _ceil(build: Builder, bits: int, a: int) -> int:
    return negated(build, bits, build.on_floats(Op.FLOOR, bits, negated(build, bits, a)))


def _round(build: Builder, bits: int, a: int) -> int:
    whole = build.on_floats(Op.TRUNC, bits, a)
    rest = _fabs(build, bits, build.on_floats(Op.FSUB, bits, a, whole))
    at_least = build.constant(FLOAT_PREDICATES.index("oge"))
    is_far = build.on_floats(Op.FCMP, bits, rest, build.real(0.5, bits), at_least)
    away = build.on_floats(Op.FADD, bits, whole, _copysign(build, bits, build.real(1, bits), a))
    return build.compute(Op.SELECT, bits, is_far, away, whole)


def _reciprocal(build: Builder, bits: int, a: int) -> int:
    return build.on_floats(Op.FDIV, bits, build.real(1, bits), a)


def _scaled(code: Op, before: float, after: float, build: Builder, bits: int, a: int) -> int:
    """Return `after * code(before * a)`, worked out in double precision."""
    a = build.compute(Op.FMUL, 64, build.convert(a, bits, 64), build.real(before, 64))
    a = build.compute(Op.FMUL, 64, build.compute(code, 64, a), build.real(after, 64))
    return build.convert(a, 64, bits)


def _power(build: Builder, bits: int, a: int, b: int) -> int:
    exponent = build.on_floats(Op.FMUL, bits, build.on_floats(Op.LOG2, bits, a), b)
    return build.on_floats(Op.EXP2, bits, exponent)


def _median(build: Builder, bits: int, a: int, b: int, c: int) -> int:
    low, high = (build.on_floats(code, bits, a, b) for code in (Op.FMIN, Op.FMAX))
    return build.on_floats(Op.FMAX, bits, low, build.on_floats(Op.FMIN, bits, high, c))


def _is_of_class(build: Builder, bits: int, a: int, classes: int) -> int:
    """The bits of *classes*: two kinds of NaN, then -inf, -normal, -subnormal, -0, +0, ... +inf."""
    fraction, size = _FRACTION_BITS[bits], _fabs(build, bits, a)
    infinity = ones(bits - 1) - ones(fraction)

    def reaches(*bounds: int) -> int:
        count = build.constant(0)
        for bound in bounds:
            is_past = build.compute(Op.ULE, bits, build.constant(bound), size)
            count = build.compute(Op.ADD, 32, count, is_past)
        return count

    rank = reaches(1, 1 << fraction, infinity)
    below = build.compute(Op.SUB, 32, build.constant(5), rank)
    above = build.with_constant(Op.ADD, 32, rank, 6)
    number = build.compute(Op.SELECT, 32, _is_negative(build, bits, a), below, above)
    is_quiet = reaches(infinity + (1 << (fraction - 1)))
    number = build.compute(Op.SELECT, 32, reaches(infinity + 1), is_quiet, number)
    return build.resize(build.compute(Op.LSHR, 32, classes, number), 32, 1)


def _exponent(build: Builder, bits: int, a: int) -> int:
    """Return frexp's exponent, which is 0 for zero, infinity and NaN."""
    is_small = _is_of_class(build, bits, a, build.constant(0b0010010000))
    lift = build.compute(Op.SELECT, 32, is_small, build.constant(64), build.constant(0))
    lifted = build.compute(Op.LDEXP, 64, build.convert(_fabs(build, bits, a), bits, 64), lift)
    biased = build.compute(Op.SUB, 32, build.with_constant(Op.LSHR, 64, lifted, 52), lift)
    has_one = _is_of_class(build, bits, a, build.constant(0b0110011000))
    exponent = build.with_constant(Op.SUB, 32, biased, 1022)
    return build.compute(Op.SELECT, 32, has_one, exponent, build.constant(0))


def _mantissa(build: Builder, bits: int, a: int) -> int:
    down = build.compute(Op.SUB, 32, build.constant(0), _exponent(build, bits, a))
    return build.on_floats(Op.LDEXP, bits, a, down)


def _same(_: Builder, __: int, a: int, *___: int) -> int:
    return a


_ARITHMETIC = {"add": Op.ADD, "sub": Op.SUB, "mul": Op.MUL}

_ONE_FLOP: dict[str, Intrinsic] = {
    **dict.fromkeys(("sqrt", "amdgcn.sqrt"), _floating(Op.SQRT)),
    **dict.fromkeys(("exp2", "amdgcn.exp2"), _floating(Op.EXP2)),
    **dict.fromkeys(("log2", "amdgcn.log"), _floating(Op.LOG2)),
    "sin": _floating(Op.SIN),
    "cos": _floating(Op.COS),
    "amdgcn.sin": partial(_scaled, Op.SIN, math.tau, 1),
    "amdgcn.cos": partial(_scaled, Op.COS, math.tau, 1),
    "exp": partial(_scaled, Op.EXP2, math.log2(math.e), 1),
    "exp10": partial(_scaled, Op.EXP2, math.log2(10), 1),
    "log": partial(_scaled, Op.LOG2, 1, math.log(2)),
    "log10": partial(_scaled, Op.LOG2, 1, math.log10(2)),
    "pow": _power,
    "amdgcn.rcp": _reciprocal,
    "amdgcn.rsq": lambda build, bits, a: _reciprocal(
        build, bits, build.on_floats(Op.SQRT, bits, a)
    ),
    "amdgcn.fdiv.fast": _floating(Op.FDIV),
}

# `fmad.ftz` ends a division of small integers, so it takes back that division's two flops.
FLOPS = dict.fromkeys(_ONE_FLOP, 1) | {"fma": 2, "fmuladd": 2, "amdgcn.fmad.ftz": -2}
INTRINSICS: dict[str, Intrinsic] = {
    **_ONE_FLOP,
    **dict.fromkeys(("fma", "fmuladd", "amdgcn.fmad.ftz"), _floating(Op.FMA)),
    **{name: _integer(Op[name.upper()], 2) for name in ("smin", "smax", "umin", "umax")},
    **{name: _integer(Op[name.upper()], 1) for name in ("ctlz", "cttz", "ctpop")},
    **{
        f"{sign}{name}.sat": partial(_saturating, _ARITHMETIC[name], sign == "s")
        for sign in "su"
        for name in ("add", "sub")
    },
    "abs": _abs,
    "fshl": partial(_funnel, True),
    "fshr": partial(_funnel, False),
    "bswap": partial(_reversed, 8),
    "bitreverse": partial(_reversed, 1),
    "ptrmask": _integer(Op.AND, 2),
    "amdgcn.mul.i24": partial(_product24, True, 0),
    "amdgcn.mul.u24": partial(_product24, False, 0),
    "amdgcn.mulhi.i24": partial(_product24, True, 32),
    "amdgcn.mulhi.u24": partial(_product24, False, 32),
    "amdgcn.mbcnt.lo": partial(_lanes_below, 0),
    "amdgcn.mbcnt.hi": partial(_lanes_below, 32),
    "amdgcn.ballot": _integer(Op.BALLOT, 1),
    "amdgcn.readfirstlane": _first_lane,
    "amdgcn.readlane": _integer(Op.READ_LANE, 2),
    "amdgcn.ds.swizzle": _swizzle,
    "amdgcn.writelane": _write_lane,
    **dict.fromkeys(("minnum", "minimum", "minimumnum"), _floating(Op.FMIN)),
    **dict.fromkeys(("maxnum", "maximum", "maximumnum"), _floating(Op.FMAX)),
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), _floating(Op.RINT)),
    **dict.fromkeys(("ldexp", "amdgcn.ldexp"), _floating(Op.LDEXP)),
    **dict.fromkeys(("is.fpclass", "amdgcn.class"), _is_of_class),
    **dict.fromkeys(("canonicalize", "expect", "amdgcn.wwm", "amdgcn.strict.wwm"), _same),
    "floor": _floating(Op.FLOOR),
    "trunc": _floating(Op.TRUNC),
    "ceil": _ceil,
    "round": _round,
    "fabs": _fabs,
    "copysign": _copysign,
    "amdgcn.fmed3": _median,
    "amdgcn.fract": lambda build, bits, a: build.on_floats(
        Op.FSUB, bits, a, build.on_floats(Op.FLOOR, bits, a)
    ),
    "amdgcn.frexp.mant": _mantissa,
    "amdgcn.frexp.exp": _exponent,
}
"""By name, without `llvm.` and the suffixes for types."""

PAIRS: dict[str, tuple[Intrinsic, Intrinsic]] = {
    "frexp": (_mantissa, _exponent),
    **{
        f"{sign}{name}.with.overflow": (_integer(code, 2), partial(_overflows, code, sign == "s"))
        for sign in "su"
        for name, code in _ARITHMETIC.items()
    },
}
"""Those that return a struct of two results."""
