"""Operations on registers, across the lanes of a wave."""

from typing import NamedTuple

from wavecast.interpreter.machine.arithmetic import common, rare
from wavecast.interpreter.machine.tables import MOST_LANES, Array, Op, Record
from wavecast.models.compiled.compiler import compiled


class Lanes(NamedTuple):
    """The lanes that run an operation."""

    active: int
    """A mask."""
    first: int
    end: int
    """No lane outside `range(first, end)` is active."""
    base: int
    """Where the wave's registers begin."""


@compiled
def compute(registers: Array, op: Record, lanes: Lanes) -> None:  # noqa: C901
    """Run an arithmetic operation, in idle lanes too: they get the value that they have already.

    A call with a constant code compiles to a loop of that operation alone.
    """
    code = op.code
    if code == Op.ADD:
        _each(Op.ADD.value, registers, op, lanes)
    elif code == Op.SUB:
        _each(Op.SUB.value, registers, op, lanes)
    elif code == Op.MUL:
        _each(Op.MUL.value, registers, op, lanes)
    elif code == Op.MAD:
        _each(Op.MAD.value, registers, op, lanes)
    elif code == Op.AND:
        _each(Op.AND.value, registers, op, lanes)
    elif code == Op.OR:
        _each(Op.OR.value, registers, op, lanes)
    elif code == Op.XOR:
        _each(Op.XOR.value, registers, op, lanes)
    elif code == Op.SHL:
        _each(Op.SHL.value, registers, op, lanes)
    elif code == Op.LSHR:
        _each(Op.LSHR.value, registers, op, lanes)
    elif code == Op.ASHR:
        _each(Op.ASHR.value, registers, op, lanes)
    elif code == Op.SEXT:
        _each(Op.SEXT.value, registers, op, lanes)
    elif code == Op.EQ:
        _each(Op.EQ.value, registers, op, lanes)
    elif code == Op.NE:
        _each(Op.NE.value, registers, op, lanes)
    elif code == Op.ULT:
        _each(Op.ULT.value, registers, op, lanes)
    elif code == Op.SLT:
        _each(Op.SLT.value, registers, op, lanes)
    elif code == Op.SELECT:
        _each(Op.SELECT.value, registers, op, lanes)
    elif code == Op.FADD:
        _each(Op.FADD.value, registers, op, lanes)
    elif code == Op.FSUB:
        _each(Op.FSUB.value, registers, op, lanes)
    elif code == Op.FMUL:
        _each(Op.FMUL.value, registers, op, lanes)
    elif code == Op.FMA:
        _each(Op.FMA.value, registers, op, lanes)
    elif code == Op.FCMP:
        _each(Op.FCMP.value, registers, op, lanes)
    elif code < Op.FCMP:
        _each(code + 0, registers, op, lanes)
    else:
        for at in range(lanes.base + lanes.first, lanes.base + lanes.end):
            a, b = registers[op.a + at], registers[op.b + at]
            registers[op.result + at] = rare(code + 0, op.bits + 0, a, b)


@compiled
def _each(code: int, registers: Array, op: Record, lanes: Lanes) -> None:
    result, a, b, c, bits = op.result, op.a, op.b, op.c, op.bits + 0
    for at in range(lanes.base + lanes.first, lanes.base + lanes.end):
        x, y, z = registers[a + at], registers[b + at], registers[c + at]
        registers[result + at] = common(code, bits, x, y, z)


@compiled
def move(registers: Array, op: Record, lanes: Lanes) -> None:
    result, source = lanes.base + op.result, lanes.base + op.a
    for lane in range(lanes.first, lanes.end):
        new, old = registers[source + lane], registers[result + lane]
        registers[result + lane] = new if lanes.active >> lane & 1 else old


@compiled
def true_lanes(registers: Array, op: Record, lanes: Lanes) -> int:
    mask, condition = 0, lanes.base + op.a
    for lane in range(lanes.first, lanes.end):
        mask |= registers[condition + lane] << lane
    return mask & lanes.active


@compiled
def exchange(registers: Array, op: Record, lanes: Lanes) -> None:
    """Run an operation that reads other lanes."""
    ballot = true_lanes(registers, op, lanes)
    for lane in range(lanes.first, lanes.end):
        if lanes.active >> lane & 1:
            other = registers[lanes.base + op.b + lane] & MOST_LANES - 1
            value = ballot if op.code == Op.BALLOT else registers[lanes.base + op.a + other]
            registers[lanes.base + op.result + lane] = value
