"""Writing the machine's operations, each with a register of its own for its result."""

import struct
from collections.abc import Callable, Sequence
from enum import IntFlag
from itertools import accumulate
from typing import NamedTuple

from wavecast.interpreter.machine.tables import FIXED_REGISTERS, UNDEFINED, Op

Registers = list[int]
"""A value: one register for each of its type's parts."""
NO_RESULT = -1

_FOLDS: dict[Op, Callable[..., int]] = {
    Op.ADD: lambda a, b: a + b,
    Op.SUB: lambda a, b: a - b,
    Op.MAD: lambda a, b, c: a * b + c,
    Op.AND: lambda a, b: a & b,
    Op.OR: lambda a, b: a | b,
    Op.SHL: lambda a, b: a << (b & 63),
    Op.LSHR: lambda a, b: a >> (b & 63),
    Op.EQ: lambda a, b: a == b,
    Op.SELECT: lambda a, b, c: b if a else c,
}


class Storage(IntFlag):
    """Kinds of memory. What is stored in one cannot be loaded from another."""

    READ_ONLY = 0
    GLOBAL = 1
    LOCAL = 2
    PRIVATE = 4
    IMAGE = 8


class Operation(NamedTuple):
    code: Op
    bits: int
    result: int
    operands: tuple[int, ...]
    detail: int = 0
    storage: int = 0
    """The kinds of memory that it may read or write."""


def ones(bits: int) -> int:
    return (1 << bits) - 1


class Builder:
    def __init__(self) -> None:
        self.operations: list[Operation] = []
        """Those of the block that is being written."""
        self.constants: dict[int, int] = {}
        """The value of each register that holds a constant."""
        self.arguments: dict[tuple[int, int], int] = {}
        """The register that holds each offset and size in the region of the arguments."""
        self._holding: dict[int, int] = {}
        self._registers = FIXED_REGISTERS

    def register(self) -> int:
        self._registers += 1
        return self._registers - 1

    def constant(self, value: int, bits: int = 64) -> int:
        value &= (1 << bits) - 1
        if value not in self._holding:
            self._holding[value] = self.register()
            self.constants[self._holding[value]] = value
        return self._holding[value]

    def real(self, value: float, bits: int) -> int:
        packed = struct.pack({16: "<e", 32: "<f", 64: "<d"}[bits], value)
        return self.constant(int.from_bytes(packed, "little"))

    def argument(self, offset: int, size: int) -> int:
        return self.arguments.setdefault((offset, size), self.register())

    def compute(self, code: Op, bits: int, *operands: int) -> int:
        """Return a register with the result of an operation on registers."""
        if operands[0] in self.constants and code in _FOLDS:
            values = [self.constants.get(operand) for operand in operands]
            if None not in values:
                return self.constant(_FOLDS[code](*values), bits)
        result = self.register()
        self.operations.append(Operation(code, bits, result, operands))
        return result

    def with_constant(self, code: Op, bits: int, operand: int, value: int) -> int:
        if not value and code in (Op.ADD, Op.SHL, Op.LSHR):
            return operand
        return self.compute(code, bits, operand, self.constant(value, bits))

    def on_floats(self, code: Op, bits: int, *operands: int) -> int:
        """Like `compute`. The machine has no arithmetic on halves, so they become doubles."""
        if bits != 16:
            return self.compute(code, bits, *operands)
        floats = {Op.FCMP: 2, Op.LDEXP: 1}.get(code, len(operands))
        doubles = [self.convert(operand, 16, 64) for operand in operands[:floats]]
        result = self.compute(code, 64, *doubles, *operands[floats:])
        return result if code == Op.FCMP else self.convert(result, 64, 16)

    def convert(self, operand: int, bits: int, to_bits: int) -> int:
        """Return a float in another precision."""
        if bits == 16 != to_bits:
            operand, bits = self.compute(Op.FROM_HALF, 16, operand), 64
        if bits == to_bits:
            return operand
        code = Op.TO_HALF if to_bits == 16 else Op.FLOAT_TO_FLOAT
        return self.compute(code, bits, operand, self.constant(to_bits))

    def resize(self, operand: int, bits: int, to_bits: int, is_signed: bool = False) -> int:
        """Return an integer in another width."""
        if to_bits < bits:
            return self.with_constant(Op.AND, 64, operand, ones(to_bits))
        if to_bits == bits or not is_signed:
            return operand
        if (value := self.constants.get(operand)) is not None:
            return self.constant(value - (value >> (bits - 1) << bits), to_bits)
        return self.compute(Op.SEXT, bits, operand, self.constant(ones(to_bits)))

    def repack(
        self, value: Registers, widths: Sequence[int], to_widths: Sequence[int], shift: int = 0
    ) -> Registers:
        """Cut the bits of *value*, from bit *shift* on, into other widths. Zeros lie around it."""
        if widths == to_widths and not shift:
            return value
        sources = list(zip(value, accumulate(widths, initial=0), widths, strict=False))
        made = []
        for start, width in zip(accumulate(to_widths, initial=shift), to_widths, strict=False):
            whole = None
            for register, at, bits in sources:
                if at < start + width and start < at + bits and register != UNDEFINED:
                    piece = self.with_constant(Op.LSHR, 64, register, max(start - at, 0))
                    piece = self.with_constant(Op.SHL, 64, piece, max(at - start, 0))
                    piece = self.resize(piece, at + bits - start, width)
                    whole = piece if whole is None else self.compute(Op.OR, 64, whole, piece)
            made.append(self.constant(0) if whole is None else whole)
        return made

    def fetch(self, code: Op, bits: int, *operands: int, detail: int = 0, storage: int = 0) -> int:
        """Return a register with the result of an operation on memory."""
        result = self.register()
        self.operations.append(Operation(code, bits, result, operands, detail, storage))
        return result

    def do(
        self, code: Op, *operands: int, bits: int = 0, detail: int = 0, storage: int = 0
    ) -> None:
        """Add an operation that has no result."""
        self.operations.append(Operation(code, bits, NO_RESULT, operands, detail, storage))
