"""The engine compiled for CUDA, with one thread per point. Only its tables' layout differs.

The tables of a warp's 32 threads are interleaved word by word, so that their memory accesses
coalesce. Row N of every warp is stored before row N + 1 of any. No table's length is compiled in,
so one kernel runs every program.
"""

import operator
from typing import Any

import numpy as np
from cuda.bindings import nvjitlink
from llvmlite import ir
from numba import cuda, from_dtype, types
from numba.cuda import cgutils, libdevice
from numba.cuda.compiler import _compile_pyfunc_with_fixup
from numba.cuda.extending import intrinsic, lower_builtin, models, register_model

from wavecast.models.compiled.compiler import ceil, floor
from wavecast.models.engine.cuda_layout import BLOCK, BLOCKS_PER_SM, WARP, WORD_BYTES, Tables
from wavecast.models.engine.points import Batch, run_batch
from wavecast.models.engine.state import RECORDINGS, State
from wavecast.models.lowering.program import Program

_SINGLE = ("numbers", "loop", "chip", "summary", "lap_summary")
"""Tables with a single row. Each is a local variable, so it can be kept in registers."""
_INTERLEAVED = {*State._fields, "launches"} - {*_SINGLE}
"""A batch's launches are always empty here, but must have the type of the costs."""
_INT, _LONG = ir.IntType(32), ir.IntType(64)
_WORDS_IN_FLIGHT = 12
"""A record is copied so many words at a time, so that their loads wait for memory together."""

# NumPy's rounding does not compile for CUDA.
floor.on_gpu = lambda value: libdevice.floor(float(value))  # type: ignore[attr-defined]
ceil.on_gpu = lambda value: libdevice.ceil(float(value))  # type: ignore[attr-defined]


class _Table(types.Array):  # type: ignore[misc]
    """A pointer, a length and a row stride. The words of *lanes* threads are interleaved."""

    def __init__(self, dtype: np.dtype[Any], lanes: int = 1) -> None:
        self.row_bytes, self.lanes = dtype.itemsize, lanes
        item = from_dtype(dtype)
        if dtype.names:
            fields = [
                (name, {"type": each.type, "offset": _spread(each.offset, lanes)})
                for name, each in item.fields.items()
            ]
            item = types.Record(fields, dtype.itemsize * lanes, aligned=True)
        super().__init__(item, 1, "A", name=f"table({item}, {lanes})")

    @property
    def key(self) -> Any:
        return self.dtype, self.lanes


def _spread(offset: int, lanes: int) -> int:
    return offset // WORD_BYTES * WORD_BYTES * lanes + offset % WORD_BYTES


@register_model(_Table)
class _TableModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, table: _Table) -> None:
        super().__init__(
            manager,
            table,
            [("data", types.voidptr), ("length", types.int64), ("step", types.int64)],
        )


@lower_builtin(len, _Table)  # type: ignore[untyped-decorator]
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = signature.args[0]
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    step = builder.extract_value(arguments[0], 2) if table.lanes > 1 else _LONG(table.row_bytes)
    # With factors of 32 bits, an address is one instruction.
    offset = builder.mul(
        *[builder.zext(builder.trunc(each, _INT), _LONG) for each in (index, step)]
    )
    row = builder.gep(builder.extract_value(arguments[0], 0), [offset], inbounds=True)
    return builder.bitcast(row, context.get_data_type(table.dtype).as_pointer())


@lower_builtin(operator.getitem, _Table, types.Integer)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = _row(context, builder, signature, arguments)
    return row if isinstance(signature.args[0].dtype, types.Record) else builder.load(row)


@lower_builtin(operator.setitem, _Table, types.Integer, types.Any)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    table, row = signature.args[0], _row(context, builder, signature, arguments)
    if not isinstance(table.dtype, types.Record):
        builder.store(context.cast(builder, arguments[2], signature.args[2], table.dtype), row)
        return
    source, target = (builder.bitcast(each, _LONG.as_pointer()) for each in (arguments[2], row))
    places = [[_LONG(word * table.lanes)] for word in range(table.row_bytes // WORD_BYTES)]
    for first in range(0, len(places), _WORDS_IN_FLIGHT):
        chosen = places[first : first + _WORDS_IN_FLIGHT]
        words = [builder.load(builder.gep(source, place)) for place in chosen]
        for word, place in zip(words, chosen, strict=True):
            builder.store(word, builder.gep(target, place))


@intrinsic  # type: ignore[untyped-decorator]
def _own_state(_: Any, first_state: Any, warp: Any, lane: Any) -> Any:
    """Return a thread's State, given the first thread's."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tables = []
        for index, (name, table) in enumerate(zip(State._fields, first_state, strict=True)):
            data, length, step = cgutils.unpack_tuple(
                builder, builder.extract_value(arguments[0], index)
            )
            if name in _SINGLE:
                words = ir.ArrayType(_LONG, table.row_bytes // WORD_BYTES)
                row = cgutils.alloca_once(builder, words, zfill=True)
                data, length = builder.bitcast(row, data.type), _LONG(1)
            else:
                for place, size in zip(
                    arguments[1:], (WARP * table.row_bytes, WORD_BYTES), strict=True
                ):
                    data = builder.gep(data, [builder.mul(place, _LONG(size))], inbounds=True)
                length = _LONG(0) if name in RECORDINGS else length
            tables.append(cgutils.make_anonymous_struct(builder, [data, length, step]))
        return context.make_tuple(builder, first_state, tables)

    return first_state(first_state, types.int64, types.int64), build


def _run_points(program: Program, shared: State, batch: Batch, start: int, stop: int) -> None:
    thread = cuda.grid(1)
    if start + thread < stop:
        state = _own_state(shared, thread // WARP, thread % WARP)
        run_batch(program, state, batch, start + thread, len(batch.summaries))


def compile_kernel(tables: Tables, capability: tuple[int, int], output: str = "cubin") -> bytes:
    """Return the kernel as `cubin` or `ptx`. Of the *tables*, only the dtypes matter."""

    def typed(group: Any) -> Any:
        members = [
            _Table(table.dtype, WARP if name in _INTERLEAVED else 1)
            for name, table in group._asdict().items()
        ]
        return types.NamedTuple(members, type(group))

    library, _ = _compile_pyfunc_with_fixup(
        _run_points,
        (*map(typed, tables), types.int64, types.int64),
        device=False,
        abi="numba",
        cc=capability,
        lto=True,
        launch_bounds=(BLOCK, BLOCKS_PER_SM),
    )
    for module in library.modules:
        _keep_loops_rolled(module)
    code = library.get_ltoir(capability)
    # A fused multiply-add rounds once where the CPU rounds twice, and that can flip a tie.
    options = ["-lto", "-fma=0", "-arch=sm_{}{}".format(*capability)]
    return _link(code, options + ["-ptx"] * (output == "ptx"), output)


def _keep_loops_rolled(module: ir.Module) -> None:
    """The engine's loops run a few times, and unrolled they overflow the instruction cache."""
    loop = module.add_metadata([module.add_metadata(["llvm.loop.unroll.disable"])])
    loop.operands = (loop, *loop.operands)
    for function in module.functions:
        for block in function.blocks:
            if block.terminator.opname == "br":
                block.terminator.set_metadata("llvm.loop", loop)


def _link(code: bytes, options: list[str], output: str) -> bytes:
    # Not through cuda.core, which writes `-fma=false`: only the newest linkers accept that.
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, code, len(code), "engine")
        nvjitlink.complete(linker)
        linked = bytearray(getattr(nvjitlink, f"get_linked_{output}_size")(linker))
        getattr(nvjitlink, f"get_linked_{output}")(linker, linked)
    finally:
        nvjitlink.destroy(linker)
    return bytes(linked)
