"""Translating the instructions that touch memory, each of which becomes a site."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecast.interpreter.builder import Builder, Registers, Storage
from wavecast.interpreter.computing import ORIGINS, UnsupportedError
from wavecast.interpreter.layout import CONSTANT, GENERIC, LOCAL, PRIVATE, Type, integer
from wavecast.interpreter.machine.images import CLAMP
from wavecast.interpreter.machine.tables import (
    ARGUMENTS_REGION,
    MOST_ACCESS_BYTES,
    OFFSET_MASK,
    REGION_BITS,
    Access,
    Op,
    Space,
)
from wavecast.interpreter.parsing import Instruction

WIDEST_MOVE_BYTES = 16
"""The back end copies and fills memory in pieces of this size."""

_SPACES = {LOCAL: Space.LOCAL, PRIVATE: Space.PRIVATE}
_STORAGE = {
    LOCAL: Storage.LOCAL,
    PRIVATE: Storage.PRIVATE,
    CONSTANT: Storage.READ_ONLY,
    GENERIC: Storage.GLOBAL | Storage.LOCAL | Storage.PRIVATE,
}
_ATOMICS = {code.name.lower(): code for code in Op if code <= Op.FCMP}
_ATOMICS |= {"min": Op.SMIN, "max": Op.SMAX, "xchg": Op.MOVE}


class Site(NamedTuple):
    block: int
    space: Space
    access: Access
    bytes: int
    is_constant: bool


class Place(NamedTuple):
    """An address: a pointer's register and address space, and an offset from it."""

    pointer: int
    space: int
    offset: int = 0

    @property
    def storage(self) -> int:
        return int(_STORAGE.get(self.space, Storage.GLOBAL))


class Accesses:
    def __init__(self, build: Builder) -> None:
        self.build = build
        self.sites: list[Site] = []
        self.block = 0
        """The number of the block that is being translated."""
        self._into_arguments: set[int] = set()
        """Registers that point at a varying place in the kernel's arguments."""

    def follow(self, base: int, pointers: Registers) -> None:
        """Note that *pointers* were made by indexing *base*."""
        if self._is_in_arguments(base):
            self._into_arguments.update(pointers)

    def _is_in_arguments(self, pointer: int) -> bool:
        region = self.build.constants.get(pointer, 0) >> REGION_BITS
        return region == ARGUMENTS_REGION or pointer in self._into_arguments

    def load(self, place: Place, type_: Type, is_constant: bool = False) -> Registers:
        if not self._is_in_arguments(place.pointer):
            self._request(place, Access.LOAD, type_.stored_bytes, is_constant)
        value = []
        for offset, bits in type_.parts:
            pieces = list(_pieces(offset, bits))
            loaded = [self._load_piece(place, *piece) for piece in pieces]
            value += self.build.repack(loaded, [8 * size for _, size in pieces], [bits])
        return value

    def _load_piece(self, place: Place, offset: int, size: int) -> int:
        address = self.build.constants.get(place.pointer, 0) + place.offset + offset
        if address >> REGION_BITS == ARGUMENTS_REGION:
            return self.build.argument(address & OFFSET_MASK, size)
        operands = self._address(place, offset)
        return self.build.fetch(Op.LOAD, 8 * size, *operands, storage=place.storage)

    def store(self, place: Place, type_: Type, value: Registers) -> None:
        self._request(place, Access.STORE, type_.stored_bytes)
        for (offset, bits), register in zip(type_.parts, value, strict=True):
            for at, size in _pieces(offset, bits):
                piece = self.build.with_constant(Op.LSHR, 64, register, 8 * (at - offset))
                operands = (*self._address(place, at), piece)
                self.build.do(Op.STORE, *operands, bits=8 * size, storage=place.storage)

    def atomic(self, instruction: Instruction, place: Place, *values: Registers) -> Registers:
        type_ = instruction.operands[1].type
        code = Op.SELECT if instruction.opcode == "cmpxchg" else _ATOMICS.get(instruction.words[-1])
        if code is None or type_.widths not in ((32,), (64,)):
            raise UnsupportedError
        self._request(place, Access.ATOMIC, type_.stored_bytes)
        operands = (*self._address(place, 0), *(value[0] for value in reversed(values)))
        old = self.build.fetch(Op.ATOMIC, type_.bits, *operands, detail=code, storage=place.storage)
        if code == Op.SELECT:
            return [old, self.build.compute(Op.EQ, type_.bits, old, values[0][0])]
        return [old]

    def copy(self, target: Place, source: Place, length: int) -> None:
        # All loads come first, since the two may overlap.
        moves = list(_moves(length))
        values = [self.load(source._replace(offset=at), type_) for at, type_ in moves]
        for (at, type_), value in zip(moves, values, strict=True):
            self.store(target._replace(offset=at), type_, value)

    def fill(self, target: Place, byte: int, length: int) -> None:
        word = self.build.repack([byte] * 8, [8] * 8, [64])
        for at, type_ in _moves(length):
            self.store(target._replace(offset=at), type_, word * len(type_.parts))

    def image(self, instruction: Instruction, verb: str, *values: Registers) -> Registers:
        """Translate `llvm.amdgcn.image.VERB`, with descriptors as `memory.py` writes them."""
        build, types = self.build, [operand.type for operand in instruction.operands]
        mask_at = int(verb == "store")
        image_at = next(at for at, type_ in enumerate(types) if type_.count == 8)
        image, mask = values[image_at][0], build.constants[values[mask_at][0]]
        channels = [channel for channel in range(4) if mask >> channel & 1]
        sampler = values[image_at + 1][0] if verb == "sample" else build.constant(CLAMP)
        axes = [self._coordinate(types[at], values[at][0]) for at in range(mask_at + 1, image_at)]
        where = (*axes, build.constant(0), build.constant(0))[:3]
        access = Access.STORE if verb == "store" else Access.LOAD
        build.do(Op.IMAGE_REQUEST, image, sampler, *where, detail=len(self.sites))
        self.sites.append(Site(self.block, Space.GLOBAL, access, 4 * len(channels), False))
        if verb == "store":
            for channel, value in zip(channels, values[0], strict=False):
                operands = (image, build.convert(value, types[0].bits, 32), *where)
                build.do(Op.WRITE_CHANNEL, *operands, detail=channel, storage=Storage.IMAGE)
            return []
        read = [
            build.fetch(
                Op.READ_CHANNEL, 32, image, sampler, *where, detail=c, storage=Storage.IMAGE
            )
            for c in channels
        ]
        return [build.convert(each, 32, instruction.type.bits) for each in read]

    def _coordinate(self, type_: Type, value: int) -> int:
        if type_.kind == "float":
            return self.build.convert(value, type_.bits, 64)
        return self.build.compute(Op.SIGNED_TO_FLOAT, type_.bits, value, self.build.constant(64))

    def _request(self, place: Place, access: Access, size: int, is_constant: bool = False) -> None:
        space = _SPACES.get(place.space, Space.GLOBAL)
        is_constant = is_constant or place.space == CONSTANT
        for at in range(0, size, MOST_ACCESS_BYTES):
            self.build.do(Op.REQUEST, *self._address(place, at), detail=len(self.sites))
            part = min(size - at, MOST_ACCESS_BYTES)
            self.sites.append(Site(self.block, space, access, part, is_constant))

    def _address(self, place: Place, offset: int) -> tuple[int, int]:
        origin = ORIGINS.get(place.space, 0)
        return place.pointer, self.build.constant(origin + place.offset + offset)


def _pieces(offset: int, bits: int) -> Iterator[tuple[int, int]]:
    """Yield the offsets and sizes, each a power of two, that make up a scalar."""
    for size in (8, 4, 2, 1):
        if (bits + 7) // 8 & size:
            yield offset, size
            offset += size


def _moves(length: int) -> Iterator[tuple[int, Type]]:
    for at in range(0, length, WIDEST_MOVE_BYTES):
        yield at, integer(8 * min(length - at, WIDEST_MOVE_BYTES))
