"""From a kernel's operations to a program: those that matter, on as few registers as will do."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from wavecast.interpreter.builder import NO_RESULT, Operation
from wavecast.interpreter.machine.tables import (
    BLOCK,
    FIXED_REGISTERS,
    OPERATION,
    REGISTER_STRIDE,
    Array,
    Op,
)

_WRITES = (Op.STORE, Op.ATOMIC, Op.WRITE_CHANNEL)
_READS = (Op.LOAD, Op.ATOMIC, Op.READ_CHANNEL)
_PADDING = [(0,) * (5 - count) for count in range(6)]


class Code(NamedTuple):
    blocks: list[list[Operation]]
    constants: dict[int, int]
    """Values, by register."""
    arguments: dict[tuple[int, int], int]
    """Registers, by the offset and size of what they hold in the region of the arguments."""


class Program(NamedTuple):
    operations: Array
    blocks: Array
    registers: int
    constants: dict[int, int]
    arguments: dict[tuple[int, int], int]


def assemble(code: Code, computes_all: bool) -> Program:
    """Return the program that finds a kernel's addresses and branches, or else all its results."""
    blocks = _slice(code.blocks, computes_all)
    numbers = _allocate(blocks)
    places = {register: number * REGISTER_STRIDE for register, number in numbers.items()}
    places[NO_RESULT] = 0
    rows: list[list[int]] = []
    table = np.zeros(len(blocks), BLOCK)
    table["length"] = [len(block) for block in blocks]
    table["start"] = np.cumsum(table["length"]) - table["length"]
    split: list[int] = []
    for block in blocks:
        for op in block:
            operands = [places[each] for each in op.operands]
            rows.append([op.code, op.bits, op.detail, places[op.result], *operands])
            rows[-1] += _PADDING[len(operands)]
            if op.code == Op.SPLIT:
                split = rows[-1]
            elif op.code == Op.GOTO and split:
                split[2], split = len(rows), []
    return Program(
        np.array(rows, np.int32).view(OPERATION).ravel(),
        table,
        max(numbers.values()) + 1,
        {numbers[old]: value for old, value in code.constants.items() if old in numbers},
        {place: numbers[old] for place, old in code.arguments.items() if old in numbers},
    )


def _slice(blocks: list[list[Operation]], computes_all: bool) -> list[list[Operation]]:
    """Keep what requests and branches depend on. A load depends on all stores to its memory."""
    sources, writes, found = defaultdict(list), [], []
    for block in blocks:
        for op in block:
            sources[op.result].append(op)
            if op.code in _WRITES:
                writes.append(op)
            elif op.code >= Op.REQUEST:
                found.append(op)
    found += writes if computes_all else []
    kept, storage = set(), 0
    while found:
        kept.add(id(op := found.pop()))
        for operand in op.operands:
            found += sources.pop(operand, ())
        if op.storage & ~storage and op.code in _READS:
            found += [write for write in writes if write.storage & op.storage]
            storage |= op.storage
    return [[op for op in block if id(op) in kept] for block in blocks]


def _allocate(blocks: list[list[Operation]]) -> dict[int, int]:
    """Return new numbers for the registers, so that most of a wave's stay in the CPU's cache.

    Only results of arithmetic that are used in their own block alone share a register. The rest
    keep theirs, from which an idle lane computes again exactly what it had before.
    """
    homes = {op.result: n for n, block in enumerate(blocks) for op in block if op.code < Op.MOVE}
    lasting = dict.fromkeys(range(FIXED_REGISTERS))
    for number, block in enumerate(blocks):
        for op in block:
            for register in (*op.operands, op.result):
                if homes.get(register) != number and register != NO_RESULT:
                    lasting[register] = None
    numbers = {register: number for number, register in enumerate(lasting)}
    count = len(numbers)
    free: list[int] = []
    for block in blocks:
        # Backwards, a register is taken at its last use and is free again where it is written.
        for op in reversed(block):
            for register in op.operands:
                if register not in numbers:
                    numbers[register] = free.pop() if free else count
                    count = max(count, numbers[register] + 1)
            # Only now, since the CPU's vector loops need a result apart from the operands.
            if op.result in homes and op.result not in lasting:
                free.append(numbers[op.result])
    return numbers
