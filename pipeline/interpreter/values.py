"""The registers of a function's operands, and the places of its variables."""

import struct

from wavecast.interpreter.builder import Builder, Registers
from wavecast.interpreter.computing import COMPUTATIONS, UnsupportedError
from wavecast.interpreter.layout import LOCAL, Type, aligned
from wavecast.interpreter.machine.tables import REGION_BITS, TABLES_REGION, UNDEFINED
from wavecast.interpreter.parsing import Instruction, Module, Operand, unescaped

_WORDS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0}


class Values:
    def __init__(self, module: Module, build: Builder) -> None:
        self.module, self.build = module, build
        self.named: dict[str, Registers] = {}
        self.local_bytes = self.private_bytes = self.table_bytes = 0
        self.tables: list[tuple[int, bytes]] = []
        """The offsets and first contents of the variables at program scope."""

    def of(self, operand: Operand) -> Registers:
        type_, value = operand
        if isinstance(value, str):
            if value in self.named:
                return self.named[value]
            if value[0] == "@":
                return self._variable(value)
            if value in ("undef", "poison"):
                return [UNDEFINED] * len(type_.parts)
            number = _number(type_, value)
            return [self.build.constant(number >> 8 * at, bits) for at, bits in type_.parts]
        if isinstance(value, list):
            return [register for member in value for register in self.of(member)]
        return self.computed(value)

    def computed(self, instruction: Instruction) -> Registers:
        if instruction.opcode not in COMPUTATIONS:
            raise UnsupportedError
        operands = map(self.of, instruction.operands)
        return COMPUTATIONS[instruction.opcode](self.build, instruction, *operands)

    def allocate_private(self, size: int, alignment: int) -> Registers:
        start = aligned(self.private_bytes, alignment)
        self.private_bytes = start + size
        return [self.build.constant(start)]

    def _variable(self, name: str) -> Registers:
        space, type_, alignment, initial = self.module.variable(name)
        if space == LOCAL:
            start = aligned(self.local_bytes, alignment)
            self.local_bytes = start + type_.size
            self.named[name] = [self.build.constant(start)]
        else:
            start = aligned(self.table_bytes, alignment)
            self.table_bytes = start + type_.size
            self.named[name] = [self.build.constant(TABLES_REGION << REGION_BITS | start)]
            if initial:
                self._initialise(start, initial)
        return self.named[name]

    def _initialise(self, start: int, operand: Operand) -> None:
        type_, value = operand
        if isinstance(value, list):
            for offset, member in zip(type_.offsets, value, strict=True):
                self._initialise(start + offset, member)
        elif value not in ("zeroinitializer", "undef", "poison"):
            if isinstance(value, str) and value.startswith('c"'):
                self.tables.append((start, unescaped(value[2:-1])))
                return
            for (offset, bits), register in zip(type_.parts, self.of(operand), strict=True):
                contents = self.build.constants[register].to_bytes((bits + 7) // 8, "little")
                self.tables.append((start + offset, contents))


def _number(type_: Type, literal: str) -> int:
    """Return the bits of a literal, as an integer."""
    if literal in _WORDS:
        return _WORDS[literal]
    if literal.startswith('c"'):
        return int.from_bytes(unescaped(literal[2:-1]), "little")
    if type_.kind != "float":
        return int(literal)
    if literal.startswith("0xH"):
        return int(literal[3:], 16)
    # LLVM writes a float in hex as the double of the same value.
    double = struct.pack("<Q", int(literal, 16)) if "x" in literal else None
    if double and type_.bits == 64:
        return int(literal, 16)
    value = struct.unpack("<d", double)[0] if double else float(literal)
    return int.from_bytes(struct.pack({16: "<e", 32: "<f", 64: "<d"}[type_.bits], value), "little")
