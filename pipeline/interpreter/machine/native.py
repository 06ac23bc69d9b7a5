"""CPU instructions that Python has no word for. They can be called only from compiled code."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import float64, int64, types
from numba.extending import intrinsic

_WORD, _SINGLE, _DOUBLE = ir.IntType(64), ir.FloatType(), ir.DoubleType()


def _native(signature: Any, build: Callable[..., Any]) -> Any:
    """Return a function of *signature*, whose code *build* makes from a builder and operands."""

    def generate(context: Any, builder: Any, _: Any, operands: Any) -> Any:
        result = build(builder, *operands)
        return context.get_dummy_value() if signature.return_type == types.void else result

    typings = (
        lambda _, a: (signature, generate),
        lambda _, a, b: (signature, generate),
        lambda _, a, b, c: (signature, generate),
    )
    return intrinsic(cast(Any, typings[len(signature.args) - 1]))


def _llvm(name: str, count: int = 1) -> Any:
    def build(builder: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(_DOUBLE, [_DOUBLE] * count)
        function = builder.module.declare_intrinsic(f"llvm.{name}", [_DOUBLE], kind)
        return builder.call(function, operands)

    return _native(float64(*[float64] * count), build)


def _peek(bits: int) -> Any:
    def build(builder: Any, address: Any) -> Any:
        pointer = builder.inttoptr(address, ir.IntType(bits).as_pointer())
        return builder.zext(builder.load(pointer, align=1), _WORD)

    return _native(int64(int64), build)


def _poke(bits: int) -> Any:
    def build(builder: Any, address: Any, value: Any) -> None:
        pointer = builder.inttoptr(address, ir.IntType(bits).as_pointer())
        builder.store(builder.trunc(value, ir.IntType(bits)), pointer, align=1)

    return _native(types.void(int64, int64), build)


def _high_product(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.trunc(builder.lshr(product, wide(64)), _WORD)


def _from_single(builder: Any, bits: Any) -> Any:
    return builder.fpext(builder.bitcast(builder.trunc(bits, ir.IntType(32)), _SINGLE), _DOUBLE)


def _to_single(builder: Any, value: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fptrunc(value, _SINGLE), ir.IntType(32)), _WORD)


_UNARY, _BINARY = int64(int64), int64(int64, int64)
_FALSE = ir.IntType(1)(0)

# Numba's own + and - promise LLVM that they do not overflow.
add = _native(_BINARY, ir.IRBuilder.add)
subtract = _native(_BINARY, ir.IRBuilder.sub)
multiply = _native(_BINARY, ir.IRBuilder.mul)
shift_right = _native(_BINARY, ir.IRBuilder.lshr)
unsigned_divide = _native(_BINARY, ir.IRBuilder.udiv)
high_product = _native(_BINARY, _high_product)
is_below = _native(types.boolean(int64, int64), lambda ir, a, b: ir.icmp_unsigned("<", a, b))
count_ones = _native(_UNARY, ir.IRBuilder.ctpop)
leading_zeros = _native(_UNARY, lambda builder, a: builder.ctlz(a, _FALSE))
trailing_zeros = _native(_UNARY, lambda builder, a: builder.cttz(a, _FALSE))

from_single = _native(float64(int64), _from_single)
to_single = _native(int64(float64), _to_single)
from_double = _native(float64(int64), lambda builder, a: builder.bitcast(a, _DOUBLE))
to_double = _native(int64(float64), lambda builder, a: builder.bitcast(a, _WORD))
from_unsigned = _native(float64(int64), lambda builder, a: builder.uitofp(a, _DOUBLE))
to_unsigned = _native(int64(float64), lambda builder, a: builder.fptoui(a, _WORD))

fma, minimum, maximum = _llvm("fma", 3), _llvm("minnum", 2), _llvm("maxnum", 2)
sqrt, exp2, log2, sin, cos = map(_llvm, ("sqrt", "exp2", "log2", "sin", "cos"))
floor, trunc, rint = map(_llvm, ("floor", "trunc", "rint"))

peek8, peek16, peek32, peek64 = map(_peek, (8, 16, 32, 64))
poke8, poke16, poke32, poke64 = map(_poke, (8, 16, 32, 64))
