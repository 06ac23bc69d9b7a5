"""Numba's type for a float in every lane, and its operations. `lanes.py` says how they are used."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.utils import OPERATORS_TO_BUILTINS
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from wavecast.models.compiled import lanes
from wavecast.models.compiled.lanes import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_WORD, _BITS = ir.IntType(64), ir.IntType(LANES)
_NUMBERS = (types.Number, types.Boolean)
SETS = types.CPointer(types.int64)
"""Every function's hidden last argument: the lanes that follow, and then the first of them."""


class _Wide(types.Type):  # type: ignore[misc]
    bitwidth = 64 * LANES

    def unify(self, _: Any, other: Any) -> Any:
        return self if isinstance(other, _NUMBERS) else None

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _NUMBERS) else None


_wide = _Wide("wide")


@register_model(_Wide)
class _WideModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Wide) -> None:
        super().__init__(manager, kind, _VECTOR)

    def load_from_data_pointer(self, builder: Any, address: Any, align: Any = None) -> Any:
        return builder.load(address, align=8)


class _WideRecord(types.Record):  # type: ignore[misc]
    @property
    def dtype(self) -> Any:
        """Numba only asks for its size."""
        return np.dtype((np.void, self.size))


register_model(_WideRecord)(models.RecordModel)


def with_vectors(kind: Any) -> Any:
    """Return the type of a table's rows, with a vector wherever its dtype is wide."""
    if kind == from_dtype(lanes.WIDE):
        return _wide
    if isinstance(kind, types.NestedArray):
        return types.NestedArray(with_vectors(kind.dtype), kind.shape)
    if not isinstance(kind, types.Record):
        return kind
    fields = [
        (name, {"type": with_vectors(field.type), "offset": field.offset})
        for name, field in kind.fields.items()
    ]
    is_plain = all(field["type"] == kind.typeof(name) for name, field in fields)
    # NumPy does not align a table for vectors.
    return kind if is_plain else _WideRecord(fields, kind.size, aligned=False)


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _sets(builder: Any) -> tuple[Any, Any]:
    followers = builder.function.args[-1]
    return followers, builder.gep(followers, [_WORD(1)])


def _decided(builder: Any, votes: Any) -> Any:
    """Return the first lane's vote, and drop the lanes that vote otherwise."""
    followers, first = _sets(builder)
    ayes = builder.zext(builder.bitcast(votes, _BITS), _WORD)
    is_taken = builder.icmp_unsigned("!=", builder.and_(ayes, builder.load(first)), _WORD(0))
    agreeing = builder.select(is_taken, ayes, builder.not_(ayes))
    builder.store(builder.and_(builder.load(followers), agreeing), followers)
    return is_taken


def _compare(symbol: str, builder: Any, left: Any, right: Any) -> Any:
    compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
    return _decided(builder, compare(symbol, left, right))


def _truth(builder: Any, value: Any) -> Any:
    return _compare("!=", builder, value, _VECTOR(None))


def _integer(builder: Any, value: Any) -> Any:
    lane = builder.cttz(builder.load(_sets(builder)[1]), cgutils.true_bit)
    first = builder.extract_element(value, lane)
    _decided(builder, builder.fcmp_unordered("==", value, _in_every_lane(builder, first)))
    return builder.fptosi(first, _WORD)


def _extreme(symbol: str, builder: Any, *values: Any) -> Any:
    """As in Python, the earlier of two values wins unless the later is strictly beyond it."""
    return reduce(lambda a, b: builder.select(builder.fcmp_ordered(symbol, b, a), b, a), values)


def _llvm_function(name: str, builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, [value])


def _on_truths(combine: Any, builder: Any, *values: Any) -> Any:
    return combine(builder, *[_truth(builder, value) for value in values])


def _define(result: Any, build: Callable[..., Any], *functions: Any) -> None:
    """Give *functions* a meaning for when some of their arguments are wide."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, _: Any) -> Any:
            return result(*[_wide] * len(kinds)) if _wide in kinds else None

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *arguments)

    for function in functions:
        infer_global(function)(Template)
        lower_builtin(function, _Wide)(lowered)
        lower_builtin(function, _Wide, _Wide, types.VarArg(_Wide))(lowered)


_Builder = ir.IRBuilder
_define(_wide, _Builder.fadd, operator.add, operator.iadd)
_define(_wide, _Builder.fsub, operator.sub, operator.isub)
_define(_wide, _Builder.fmul, operator.mul, operator.imul)
_define(_wide, _Builder.fdiv, operator.truediv, operator.itruediv)
_define(_wide, _Builder.fneg, operator.neg)
_define(_wide, lambda _, value: value, float)
_define(_wide, partial(_extreme, ">"), max)
_define(_wide, partial(_extreme, "<"), min)
_define(_wide, partial(_llvm_function, "fabs"), abs)
for _function in (np.floor, np.ceil, math.sqrt):
    _define(_wide, partial(_llvm_function, _function.__name__), _function)
for _test in (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt):
    _define(types.boolean, partial(_compare, OPERATORS_TO_BUILTINS[_test]), _test)
_define(types.int64, _integer, int)
_define(types.boolean, _truth, bool)
_define(types.boolean, partial(_on_truths, _Builder.not_), operator.not_)
_define(types.boolean, partial(_on_truths, _Builder.or_), operator.or_, operator.ior)


@lower_cast(types.Number, _Wide)  # type: ignore[untyped-decorator]
@lower_cast(types.Boolean, _Wide)  # type: ignore[untyped-decorator]
def _from_number(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return _in_every_lane(builder, context.cast(builder, value, kind, types.float64))


@lower_cast(_Wide, types.Integer)  # type: ignore[untyped-decorator]
def _to_integer(context: Any, builder: Any, _: Any, kind: Any, value: Any) -> Any:
    return context.cast(builder, _integer(builder, value), types.int64, kind)


@lower_cast(_Wide, types.Boolean)  # type: ignore[untyped-decorator]
def _to_boolean(context: Any, builder: Any, _: Any, kind: Any, value: Any) -> Any:
    return _truth(builder, value)


type_callable(lanes.follow)(lambda _: lambda chosen: types.none)
type_callable(lanes.followers)(lambda _: lambda: types.int64)
type_callable(lanes.copy_lanes)(lambda _: lambda target, source, chosen: types.none)
type_callable(lanes.copy_lane)(lambda _: lambda target, source, lane: types.none)


@lower_builtin(lanes.follow, types.int64)  # type: ignore[untyped-decorator]
def _follow(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    (followers, first), (chosen,) = _sets(builder), arguments
    builder.store(chosen, followers)
    builder.store(builder.and_(chosen, builder.neg(chosen)), first)


@lower_builtin(lanes.followers)  # type: ignore[untyped-decorator]
def _followers(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_sets(builder)[0])


def _field(context: Any, builder: Any, record: Any, address: Any, name: str) -> Any:
    kind = context.get_data_type(record.typeof(name))
    return cgutils.get_record_member(builder, address, record.offset(name), kind)


@lower_builtin(lanes.copy_lanes, types.Record, types.Record, types.int64)  # type: ignore[untyped-decorator]
def _copy_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    record = signature.args[0]
    chosen = builder.trunc(arguments[2], _BITS)
    chosen = builder.bitcast(chosen, ir.VectorType(cgutils.bool_t, LANES))
    for name in record.fields:
        target, source = (_field(context, builder, record, each, name) for each in arguments[:2])
        value = builder.select(chosen, builder.load(source, align=8), builder.load(target, align=8))
        builder.store(value, target, align=8)


@lower_builtin(lanes.copy_lane, types.Record, types.Record, types.int64)  # type: ignore[untyped-decorator]
def _copy_lane(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    (plain, wide, _), (target, source, lane) = signature.args, arguments
    for name in plain.fields:
        kind, place = wide.typeof(name), _field(context, builder, wide, source, name)
        if kind == _wide:
            kind = types.float64
            place = builder.gep(builder.bitcast(place, _VECTOR.element.as_pointer()), [lane])
        value = context.cast(builder, builder.load(place), kind, plain.typeof(name))
        place = _field(context, builder, plain, target, name)
        context.pack_value(builder, plain.typeof(name), value, place)
