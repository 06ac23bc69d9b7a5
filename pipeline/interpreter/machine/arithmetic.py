"""What each arithmetic operation gives in one lane. No operands make any of them trap."""

import math

from wavecast.interpreter.machine import native
from wavecast.interpreter.machine.tables import Op
from wavecast.models.compiled.compiler import compiled

_HALF_INFINITY, _HALF_NAN, _HALF_SIGN = 0x7C00, 0x7E00, 0x8000


@compiled
def ones(bits: int) -> int:
    return int(native.shift_right(-1, 64 - bits))


@compiled
def signed(value: int, bits: int) -> int:
    return value << (64 - bits) >> (64 - bits)


@compiled
def as_float(value: int, bits: int) -> float:
    return float(native.from_single(value) if bits == 32 else native.from_double(value))


@compiled
def float_bits(value: float, bits: int) -> int:
    return int(native.to_single(value) if bits == 32 else native.to_double(value))


@compiled
def common(code: int, bits: int, a: int, b: int, c: int) -> int:
    if code <= Op.ASHR:
        return _wrapping(code, bits, a, b, c) & ones(bits)
    if code == Op.SEXT:
        return signed(a, bits) & b
    if code <= Op.SLE:
        return 1 if _holds(code, bits, a, b) else 0
    if code <= Op.UMAX:
        return _choice(code, bits, a, b, c)
    x, y = as_float(a, bits), as_float(b, bits)
    if code == Op.FCMP:
        return c >> (0 if x == y else 1 if x > y else 2 if x < y else 3) & 1
    return float_bits(_floating(code, x, y, as_float(c, bits)), bits)


@compiled
def rare(code: int, bits: int, a: int, b: int) -> int:
    if code <= Op.SREM:
        return _division(code, bits, a, b) & ones(bits)
    if code <= Op.CTPOP:
        return _counting(code, bits, a, b)
    if code <= Op.TO_HALF:
        return _conversion(code, bits, a, b)
    x = as_float(a, bits)
    if code == Op.LDEXP:
        return float_bits(math.ldexp(x, max(-4096, min(signed(b, 32), 4096))), bits)
    return float_bits(_function(code, x), bits)


@compiled
def _wrapping(code: int, bits: int, a: int, b: int, c: int) -> int:
    if code == Op.ADD:
        return int(native.add(a, b))
    if code == Op.SUB:
        return int(native.subtract(a, b))
    if code == Op.MUL:
        return int(native.multiply(a, b))
    if code == Op.MAD:
        return int(native.add(native.multiply(a, b), c))
    if code <= Op.XOR:
        return a & b if code == Op.AND else a | b if code == Op.OR else a ^ b
    if code == Op.SHL:
        return a << (b & 63)
    return int(native.shift_right(a, b & 63)) if code == Op.LSHR else signed(a, bits) >> (b & 63)


@compiled
def _holds(code: int, bits: int, a: int, b: int) -> bool:
    if code <= Op.NE:
        return (a == b) == (code == Op.EQ)
    if code <= Op.ULE:
        return bool(native.is_below(a, b)) if code == Op.ULT else not native.is_below(b, a)
    x, y = a << (64 - bits), b << (64 - bits)
    return x < y if code == Op.SLT else x <= y


@compiled
def _choice(code: int, bits: int, a: int, b: int, c: int) -> int:
    if code == Op.SELECT:
        return b if a else c
    if code <= Op.SMAX:
        return a if (a << (64 - bits) < b << (64 - bits)) == (code == Op.SMIN) else b
    return a if native.is_below(a, b) == (code == Op.UMIN) else b


@compiled
def _floating(code: int, x: float, y: float, z: float) -> float:
    """A double has digits enough that rounding its result gives the single's own result."""
    if code <= Op.FMUL:
        return x + y if code == Op.FADD else x - y if code == Op.FSUB else x * y
    if code == Op.FMA:
        return float(native.fma(x, y, z))
    if code == Op.FDIV:
        return x / y
    return float(native.minimum(x, y) if code == Op.FMIN else native.maximum(x, y))


@compiled
def _division(code: int, bits: int, a: int, b: int) -> int:
    if b == 0:
        return -1
    if code <= Op.UREM:
        quotient = int(native.unsigned_divide(a, b))
    else:
        x, y = signed(a, bits), signed(b, bits)
        size = native.unsigned_divide(_negated(x, x < 0), _negated(y, y < 0))
        quotient = _negated(size, (x < 0) != (y < 0))
    if code == Op.UDIV or code == Op.SDIV:
        return quotient
    return int(native.subtract(a, native.multiply(quotient, b)))


@compiled
def _negated(value: int, is_negated: bool) -> int:
    return int(native.subtract(0, value)) if is_negated else value


@compiled
def _counting(code: int, bits: int, a: int, b: int) -> int:
    if code == Op.MULHI:
        return int(native.high_product(a, b))
    if code == Op.CTLZ:
        return int(native.leading_zeros(a)) - (64 - bits)
    return int(min(native.trailing_zeros(a), bits) if code == Op.CTTZ else native.count_ones(a))


@compiled
def _conversion(code: int, bits: int, a: int, to_bits: int) -> int:
    if code == Op.FROM_HALF:
        return int(native.to_double(from_half(a)))
    if code == Op.SIGNED_TO_FLOAT or code == Op.UNSIGNED_TO_FLOAT:
        is_negative = code == Op.SIGNED_TO_FLOAT and signed(a, bits) < 0
        size = _negated(a, is_negative) & ones(bits)
        if to_bits == 32 and size >> 53:
            # Keep a trace of the digits that a double drops, so as to round only once.
            size = size & ~0x7FF | (0x800 if size & 0x7FF else 0)
        value = native.from_unsigned(size)
        return float_bits(-value if is_negative else value, to_bits)
    x = as_float(a, bits)
    if code == Op.FLOAT_TO_FLOAT:
        return float_bits(x, to_bits)
    if code == Op.TO_HALF:
        return to_half(x)
    # GCN saturates, and takes NaN to 0.
    if code == Op.FLOAT_TO_UNSIGNED:
        return _saturated(x, ones(to_bits))
    most = ones(to_bits) ^ 1 << (to_bits - 1)
    size = _saturated(abs(x), native.add(most, 1 if x < 0 else 0))
    return _negated(size, x < 0) & ones(to_bits)


@compiled
def _saturated(x: float, most: int) -> int:
    return most if x >= native.from_unsigned(most) else native.to_unsigned(x) if x > 0 else 0


@compiled
def from_half(half: int) -> float:
    exponent, fraction = half >> 10 & 31, half & 1023
    if exponent == 31:
        size = math.nan if fraction else math.inf
    else:
        size = float((fraction + 1024) << (exponent - 1) if exponent else fraction) / 2**24
    return -size if half & _HALF_SIGN else size


@compiled
def to_half(x: float) -> int:
    sign = _HALF_SIGN if native.to_double(x) < 0 else 0
    if not abs(x) < 65520.0:
        return sign | (_HALF_NAN if x != x else _HALF_INFINITY)
    exponent = max((int(native.to_double(x)) >> 52 & 2047) - 1023, -14)
    steps = native.rint(abs(x) * native.from_double((1023 + 10 - exponent) << 52))
    return sign | ((exponent + 14) << 10) + int(steps)


@compiled
def _function(code: int, x: float) -> float:
    if code == Op.SQRT:
        return float(native.sqrt(x))
    if code <= Op.LOG2:
        return float(native.exp2(x) if code == Op.EXP2 else native.log2(x))
    if code <= Op.COS:
        return float(native.sin(x) if code == Op.SIN else native.cos(x))
    if code == Op.FLOOR:
        return float(native.floor(x))
    return float(native.trunc(x) if code == Op.TRUNC else native.rint(x))
