"""Loads, stores and atomics. An access outside its region reads 0 and writes nothing."""

from wavecast.interpreter.machine import native
from wavecast.interpreter.machine.arithmetic import common
from wavecast.interpreter.machine.lanes import Lanes
from wavecast.interpreter.machine.tables import (
    ADDRESS_MASK,
    OFFSET_MASK,
    REGION_BITS,
    Array,
    Op,
    Record,
)
from wavecast.models.compiled.compiler import compiled


@compiled
def locate(regions: Array, address: int, size: int, lane: int) -> int:
    """Return where this process keeps the *size* bytes at *address*, or 0."""
    region, offset = regions[address >> REGION_BITS], address & OFFSET_MASK
    if offset + size > region.size:
        return 0
    return int(region.start + offset + lane * region.lane_stride)


@compiled
def peek(place: int, size: int) -> int:
    if size >= 4:
        return int(native.peek32(place) if size == 4 else native.peek64(place))
    return int(native.peek8(place) if size == 1 else native.peek16(place))


@compiled
def poke(place: int, size: int, value: int) -> None:
    if size == 4:
        native.poke32(place, value)
    elif size == 8:
        native.poke64(place, value)
    elif size == 1:
        native.poke8(place, value)
    else:
        native.poke16(place, value)


@compiled
def load(registers: Array, regions: Array, op: Record, lanes: Lanes) -> None:
    pointer, result, size = lanes.base + op.a, lanes.base + op.result, op.bits >> 3
    origin = registers[lanes.base + op.b]
    for lane in range(lanes.first, lanes.end):
        if lanes.active >> lane & 1:
            address = native.add(registers[pointer + lane], origin) & ADDRESS_MASK
            place = locate(regions, address, size, lane)
            registers[result + lane] = peek(place, size) if place else 0
            if place and not regions[address >> REGION_BITS].was_read:
                regions[address >> REGION_BITS].was_read = 1


@compiled
def store(registers: Array, regions: Array, op: Record, lanes: Lanes) -> None:
    pointer, value, size = lanes.base + op.a, lanes.base + op.c, op.bits >> 3
    origin = registers[lanes.base + op.b]
    for lane in range(lanes.first, lanes.end):
        if lanes.active >> lane & 1:
            address = native.add(registers[pointer + lane], origin) & ADDRESS_MASK
            place = locate(regions, address, size, lane)
            if place:
                poke(place, size, registers[value + lane])


@compiled
def atomic(registers: Array, regions: Array, op: Record, lanes: Lanes) -> None:
    size = op.bits >> 3
    for lane in range(lanes.first, lanes.end):
        if lanes.active >> lane & 1:
            at = lanes.base + lane
            address = native.add(registers[op.a + at], registers[op.b + at]) & ADDRESS_MASK
            place, old, new = locate(regions, address, size, lane), 0, registers[op.c + at]
            if place:
                old = peek(place, size)
                if op.detail == Op.SELECT:
                    new = new if old == registers[op.d + at] else old
                elif op.detail != Op.MOVE:
                    new = common(op.detail + 0, op.bits + 0, old, new, 0)
                poke(place, size, new)
                regions[address >> REGION_BITS].was_read = 1
            registers[op.result + at] = old
