"""An Oclgrind plug-in that counts instructions and logs addresses.

A plug-in is a C++ object. This one is an array that starts with a copy of the base class's
vtable, in which some entries, found by their exported names, point to compiled Python.
"""

import ctypes
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cfunc, types
from numba.extending import intrinsic, register_jitable

from wavecast.models.kernels.traffic import Array
from wavecast.traces.base.errors import InputError

MOST_ITEMS = 1024
MOST_INSTRUCTIONS = 1 << 14
MOST_STEPS = 2048
"""Addresses are logged for this many passes of a work-item over an instruction."""
MOST_ACCESSES = 1 << 22
LOAD, STORE, ATOMIC = range(3)
OFFSET_BITS = 48
"""Oclgrind's addresses have the buffer's number above these."""

# Offsets of the object's fields, in words. A hash table is a count, then (pointer, number) pairs.
_GLOBAL, _LOCAL, _GROUP_SIZE, _LOGGED, _SETTLED, _COPIED = range(2, 8)
_SLOTS, _FIELDS = 2 * MOST_INSTRUCTIONS, 7
_ITEMS = 16
_INSTRUCTIONS = _ITEMS + 1 + 2 * _SLOTS
_COUNTS = _INSTRUCTIONS + 1 + 2 * _SLOTS
_RESULTS = _COUNTS + MOST_INSTRUCTIONS * MOST_ITEMS
_LOG = _RESULTS + MOST_INSTRUCTIONS * MOST_ITEMS
_METHODS = 32
_WORD, _WORDS, _POINTER = types.int64, types.CPointer(types.int64), ctypes.c_void_p
_ACCESS = types.void(_WORDS, _WORD, _WORD, _WORD, _WORD)


class GroupRun(NamedTuple):
    """What one work-group did."""

    counts: Array
    """By instruction and work-item."""
    results: Array
    """Likewise, a checksum of the values computed."""
    log: Array
    """Rows of: is local, kind, address, size, work-item, instruction, step."""


@intrinsic  # type: ignore[untyped-decorator]
def _byte_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(types.CPointer(types.uint8))
        return builder.load(builder.inttoptr(arguments[0], pointer))

    return types.uint8(_WORD), generate


@register_jitable  # type: ignore[untyped-decorator]
def _number(this: Any, index: int, pointer: int, limit: int) -> Any:
    """Return the pointer's number in the hash table at *index*. A new one gets the next number."""
    slot = ((pointer >> 3) * 40503 >> 4) & (_SLOTS - 1)
    while this[index + 1 + 2 * slot] != pointer:
        if this[index + 1 + 2 * slot] == 0:
            if this[index] == limit:
                return limit - 1
            this[index + 1 + 2 * slot], this[index + 2 + 2 * slot] = pointer, this[index]
            this[index] += 1
            break
        slot = (slot + 1) & (_SLOTS - 1)
    return this[index + 2 + 2 * slot]


@register_jitable  # type: ignore[untyped-decorator]
def _note(this: Any, memory: int, kind: int, address: int, size: int) -> None:
    is_local = memory == this[_LOCAL]
    if (is_local or memory == this[_GLOBAL]) and this[_LOGGED] < MOST_ACCESSES:
        at = _LOG + _FIELDS * this[_LOGGED]
        this[at], this[at + 1], this[at + 2], this[at + 3] = int(is_local), kind, address, size
        this[_LOGGED] += 1


@register_jitable  # type: ignore[untyped-decorator]
def _count(this: Any, item: int, pointer: int, result: int) -> None:
    """Count an instruction, and give it the accesses that were noted while it ran."""
    instruction = _number(this, _INSTRUCTIONS, pointer, MOST_INSTRUCTIONS)
    cell = instruction * MOST_ITEMS + item
    step = this[_COUNTS + cell]
    if step >= MOST_STEPS:
        this[_LOGGED] = this[_SETTLED]
    for access in range(this[_SETTLED], this[_LOGGED]):
        at = _LOG + _FIELDS * access
        this[at + 4], this[at + 5], this[at + 6] = item, instruction, step
    this[_SETTLED] = this[_LOGGED]
    this[_COUNTS + cell] += 1
    this[_RESULTS + cell] = this[_RESULTS + cell] * 31 + result


def _executed(this: Any, item: int, instruction: int, value: Any) -> None:
    result = 0
    for byte in range(min(value[0] & 0xFFFFFFFF, 4)):
        result = result << 8 | _byte_at(value[1] + byte)
    _count(this, _number(this, _ITEMS, item, MOST_ITEMS), instruction, result)


def _loaded(this: Any, memory: int, item: int, address: int, size: int) -> None:
    _note(this, memory, LOAD, address, size)


def _stored(this: Any, memory: int, item: int, address: int, size: int, data: int) -> None:
    _note(this, memory, STORE, address, size)


def _updated(this: Any, memory: int, item: int, op: int, address: int, size: int) -> None:
    _note(this, memory, ATOMIC, address, size)


# `async_work_group_copy` belongs to no work-item, so its elements are counted round-robin.
def _group_stored(this: Any, memory: int, group: int, address: int, size: int, data: int) -> None:
    _note(this, memory, STORE, address, size)
    _count(this, this[_COPIED] % this[_GROUP_SIZE], _COPY, 0)
    this[_COPIED] += 1


_COPY = 1
_LONGER = types.void(_WORDS, _WORD, _WORD, _WORD, _WORD, _WORD)
_BY_ITEM, _BY_GROUP = "EPKNS_6MemoryEPKNS_8WorkItemE", "EPKNS_6MemoryEPKNS_9WorkGroupE"
_COMPILED = {
    "19instructionExecutedEPKNS_8WorkItemEPKN4llvm11InstructionERKNS_10TypedValueE": (
        _executed,
        types.void(_WORDS, _WORD, _WORD, _WORDS),
    ),
    f"10memoryLoad{_BY_ITEM}mm": (_loaded, _ACCESS),
    f"11memoryStore{_BY_ITEM}mmPKh": (_stored, _LONGER),
    f"16memoryAtomicLoad{_BY_ITEM}NS_8AtomicOpEmm": (_updated, _LONGER),
    f"10memoryLoad{_BY_GROUP}mm": (_loaded, _ACCESS),
    f"11memoryStore{_BY_GROUP}mmPKh": (_group_stored, _LONGER),
}


@cache
def compiled_methods() -> dict[str, Any]:
    return {
        name: cfunc(signature, cache=True)(function)
        for name, (function, signature) in _COMPILED.items()
    }


class Plugin:
    def __init__(self, library: ctypes.CDLL, context: int, group_size: int) -> None:
        """Register with the `oclgrind::Context` at the address *context*."""
        self.library = library
        self.buffer_bytes: dict[int, int] = {}
        self.latest_buffer = 0
        self.fatal_error = ""
        self.words = np.zeros(_LOG + _FIELDS * MOST_ACCESSES, np.int64)
        self.methods = {name: method.ctypes for name, method in compiled_methods().items()} | {
            "3logENS_11MessageTypeEPKc": _callback(3)(self._logged),
            "14workGroupBeginEPKNS_9WorkGroupE": _callback(2)(self._group_begins),
            "15memoryAllocatedEPKNS_6MemoryEmmmPKh": _callback(6)(self._allocated),
        }
        base = (ctypes.c_int64 * _METHODS).in_dll(library, "_ZTVN8oclgrind6PluginE")
        self.table = np.array(base, np.int64)
        for name, method in self.methods.items():
            inherited = _address(library[f"_ZN8oclgrind6Plugin{name}"])
            self.table[self.table.tolist().index(inherited)] = _address(method)
        # An object's vtable pointer skips the table's first two words.
        self.words[:2] = self.table[2:].ctypes.data, context
        self.words[_GLOBAL] = self._call("_ZNK8oclgrind7Context15getGlobalMemoryEv", context)
        self.words[_GROUP_SIZE] = group_size
        register = "_ZN8oclgrind7Context14registerPluginEPNS_6PluginE"
        self._call(register, context, self.words.ctypes.data)

    def take(self) -> GroupRun:
        """Return what the last work-group did, and be ready for the next."""
        if self.fatal_error:
            raise InputError(f"Oclgrind cannot run it: {self.fatal_error}")
        words, cells = self.words, self.words[_INSTRUCTIONS] * MOST_ITEMS
        tables = [words[at : at + cells].reshape(-1, MOST_ITEMS) for at in (_COUNTS, _RESULTS)]
        log = words[_LOG : _LOG + _FIELDS * words[_SETTLED]].reshape(-1, _FIELDS).copy()
        counts, results = (table[:, : words[_GROUP_SIZE]].copy() for table in tables)
        for part in (*tables, words[_LOGGED:_INSTRUCTIONS]):
            part[:] = 0
        return GroupRun(counts, results, log)

    def instructions(self) -> list[str]:
        """Return the text of each instruction that has run."""
        pairs = self.words[_INSTRUCTIONS + 1 : _COUNTS].reshape(-1, 2)
        pointers = [pointer for pointer, _ in sorted(pairs[pairs[:, 0] > 0], key=lambda p: p[1])]
        return ["copy" if pointer == _COPY else self._text(int(pointer)) for pointer in pointers]

    def _text(self, instruction: int) -> str:
        text = ctypes.string_at(self._call("LLVMPrintValueToString", instruction))
        return text.decode(errors="replace").strip()

    def _call(self, name: str, *pointers: int) -> int:
        function = self.library[name]
        function.restype = _POINTER
        return int(function(*map(_POINTER, pointers)) or 0)

    def _group_begins(self, _: int, group: int) -> None:
        self.words[_LOCAL] = self._call("_ZNK8oclgrind9WorkGroup14getLocalMemoryEv", group)

    def _allocated(self, _: int, memory: int, address: int, size: int, *__: int) -> None:
        if memory == self.words[_GLOBAL]:
            self.latest_buffer = address >> OFFSET_BITS
            self.buffer_bytes[self.latest_buffer] = size

    def _logged(self, _: int, __: int, message: int) -> None:
        """Oclgrind drops a work-group that it cannot run, and says so only in a message."""
        text = ctypes.string_at(message).decode(errors="replace")
        if text.startswith("OCLGRIND FATAL ERROR"):
            self.fatal_error = text.splitlines()[1].strip()


def _callback(arguments: int) -> Any:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arguments)


def _address(function: Any) -> int:
    return ctypes.cast(function, _POINTER).value or 0
