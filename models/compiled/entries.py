"""Compiling an entry point: a function that takes its arguments from packed words."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from wavecast.models.compiled.arguments import Form
from wavecast.models.compiled.linking import object_file
from wavecast.models.compiled.loading import MachineCode
from wavecast.models.compiled.tables import lean
from wavecast.models.compiled.translating import translated_entry

_WORD = ir.IntType(64)
_NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}


def machine_code(function: Callable[..., Any], form: Form, vectorises: bool) -> MachineCode:
    kind = _type_of(form)

    @intrinsic  # type: ignore[untyped-decorator]
    def unpacked(_: Any, address: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _value(context, builder, kind, _words_at(builder, arguments[0]))

        return kind(address), build

    def with_arrays(words: Any) -> Any:
        return function(*unpacked(words))

    def with_tables(words: Any) -> Any:
        return function(*lean(unpacked(words)))

    with global_compiler_lock:
        entry = with_arrays if vectorises else with_tables
        description, unit = translated_entry(entry, (types.intp,))
        result = "none" if description.restype == types.none else as_dtype(description.restype).name
        return MachineCode(result, object_file(unit, vectorises))


def _type_of(form: Form) -> Any:
    kind, *details = form
    if kind is np.ndarray:
        dtype, dimensions, is_contiguous = details
        return types.Array(from_dtype(dtype), dimensions, "C" if is_contiguous else "A")
    if issubclass(kind, tuple):
        return types.BaseTuple.from_types(list(map(_type_of, details)), kind)
    return _NUMBERS[kind]


def _value(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = [_value(context, builder, each, words) for each in kind]
        return context.make_tuple(builder, kind, members)
    if isinstance(kind, types.Array):
        return _array(context, builder, kind, next(words))
    if kind == types.float64:
        return builder.bitcast(next(words), ir.DoubleType())
    return context.cast(builder, next(words), types.int64, kind)


def _array(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    """Read NumPy's C struct, as asking for an array's address in Python takes over a microsecond.

    After the object's header come its data, its number of dimensions, its shape and its strides.
    """
    fields = builder.add(address, _WORD(object.__basicsize__))
    data, _, *lists = islice(_words_at(builder, fields), 4)
    shape, strides = (list(islice(_words_at(builder, each), kind.ndim)) for each in lists)
    array = context.make_array(kind)(context, builder)
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    populate_array(array, builder.inttoptr(data, array.data.type), shape, strides, size, None)
    return array._getvalue()


def _words_at(builder: Any, address: Any) -> Iterator[Any]:
    first = builder.inttoptr(address, _WORD.as_pointer())
    return (builder.load(builder.gep(first, [_WORD(at)])) for at in count())
