"""How tables are passed between compiled functions on a CPU.

Numba passes an array as seven values, and a tuple of twenty arrays as all of theirs. Writing and
optimising that code took most of the time to compile. Here a table is an address and a length,
and a named tuple of tables is one address.
"""

import operator
from typing import Any

from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
)

from wavecast.models.compiled.vectors import with_vectors


class _Table(types.Array):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        dtype = with_vectors(dtype)
        super().__init__(dtype, 1, "C", name=f"table({dtype})")


@register_model(_Table)
class _TableModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, table: _Table) -> None:
        members = [("data", types.CPointer(table.dtype)), ("length", types.intp)]
        super().__init__(manager, table, members)


@lower_builtin(len, _Table)  # type: ignore[untyped-decorator]
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(arguments[0], 1))
    return builder.gep(builder.extract_value(arguments[0], 0), [index], inbounds=True)


@lower_builtin(operator.getitem, _Table, types.Integer)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = _row(context, builder, signature, arguments)
    return context.unpack_value(builder, signature.args[0].dtype, row)


@lower_builtin(operator.setitem, _Table, types.Integer, types.Any)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    item, row = signature.args[0].dtype, _row(context, builder, signature, arguments)
    value = context.cast(builder, arguments[2], signature.args[2], item)
    item_bytes = context.get_abi_sizeof(context.get_data_type(item))
    if isinstance(item, types.Record):
        cgutils.raw_memcpy(builder, row, value, context.get_constant(types.intp, 1), item.size)
    else:
        context.pack_value(builder, item, value, row, align=min(8, item_bytes))


class _Tables(types.Type):  # type: ignore[misc]
    """The address of a named tuple of tables, which the entry point holds."""

    def __init__(self, named: Any) -> None:
        self.fields = named.fields
        self.members = types.Tuple([_Table(each.dtype) for each in named])
        super().__init__(f"{named.instance_class.__name__}{self.members}")

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return "Tables", (self._code,)


@register_model(_Tables)
class _TablesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tables: _Tables) -> None:
        members = manager.lookup(tables.members).get_value_type()
        super().__init__(manager, tables, members.as_pointer())


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = _Tables

    def generic_resolve(self, tables: _Tables, name: str) -> Any:
        return tables.members[tables.fields.index(name)] if name in tables.fields else None


@lower_getattr_generic(_Tables)  # type: ignore[untyped-decorator]
def _member(context: Any, builder: Any, tables: _Tables, address: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, tables.fields.index(name)))


def _is_table(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C"


def _lean_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple) and all(map(_is_table, kind)):
        return _Tables(kind)
    return _Table(kind.dtype) if _is_table(kind) else kind


def _lean_value(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if _is_table(kind):
        array = context.make_array(kind)(context, builder, value)
        data = builder.bitcast(array.data, context.get_value_type(_lean_type(kind)).elements[0])
        return cgutils.make_anonymous_struct(builder, [data, array.nitems])
    if not isinstance(_lean_type(kind), _Tables):
        return value
    members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
    tables = [_lean_value(context, builder, *each) for each in members]
    return cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, tables))


@intrinsic  # type: ignore[untyped-decorator]
def lean(_: Any, given: Any) -> Any:
    """Return a tuple of arguments with its tables, and its named tuples of them, in this form."""
    result = types.Tuple([_lean_type(kind) for kind in given])

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        members = zip(given, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        values = [_lean_value(context, builder, *each) for each in members]
        return context.make_tuple(builder, result, values)

    return result(given), build
