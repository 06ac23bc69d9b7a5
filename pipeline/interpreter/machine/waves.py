"""Running work-groups: their waves in turn up to each barrier, and each wave's blocks in order."""

from wavecast.interpreter.machine import native
from wavecast.interpreter.machine.arithmetic import ones
from wavecast.interpreter.machine.images import access_image
from wavecast.interpreter.machine.lanes import Lanes, compute, exchange, move, true_lanes
from wavecast.interpreter.machine.memory import atomic, load, store
from wavecast.interpreter.machine.requests import count_lines, gather, log_request
from wavecast.interpreter.machine.tables import (
    GROUP_ID,
    ITEM_ID,
    PRIVATE_REGION,
    REGISTER_STRIDE,
    Array,
    Machine,
    Op,
    Record,
    Status,
)
from wavecast.models.compiled.compiler import EntryPoint, compiled


@compiled
def _advance(machine: Machine) -> bool:
    """Run until `pause_at` instructions are done. Return whether the whole run is over."""
    state, waves = machine.state[0], machine.waves
    while True:
        if not state.is_in_group:
            is_log_full = state.stops and state.logged_lines >= state.full_log_lines
            is_spent = state.instructions >= state.most_instructions
            if state.group == len(machine.groups) or (state.group and (is_spent or is_log_full)):
                return True
            _begin_group(state, waves, machine.waiting)
        for number in range(len(waves)):
            wave = waves[number]
            if wave.status == Status.NEW:
                _start(state, wave, machine.groups[state.group], machine.registers)
                machine.waiting[number * len(machine.blocks)] = wave.alive
            machine.regions[PRIVATE_REGION].start = wave.private
            while wave.status == Status.RUNNING:
                if state.instructions >= state.pause_at:
                    return False
                if not wave.active:
                    _enter_block(state, wave, machine.blocks, machine.waiting, machine.block_runs)
                _run_block(machine, state, wave)
        if not _pass_barrier(state, waves):
            state.is_in_group = 0
            state.group += 1


@compiled
def _begin_group(state: Record, waves: Array, waiting: Array) -> None:
    state.is_in_group, state.group_began_at = 1, state.instructions
    for number in range(len(waves)):
        waves[number].status, waves[number].step = Status.NEW.value, 0
    # A wave that was cut short may have left lanes waiting.
    for index in range(len(waiting) if state.stopped else 0):
        waiting[index] = 0


@compiled
def _start(state: Record, wave: Record, group: int, registers: Array) -> None:
    """Give a wave its lanes and their ids. The last group along an axis may be partial."""
    first, items = wave.number * state.wave_size, 1
    for axis in range(3):
        place, whole = group % state.grid[axis], state.local_size[axis]
        size = min(whole, state.global_size[axis] - place * whole)
        # The id rises by one after each `items` lanes.
        item, within = first // items % size, first % items
        for lane in range(state.wave_size):
            registers[wave.registers + (GROUP_ID + axis) * REGISTER_STRIDE + lane] = place
            registers[wave.registers + (ITEM_ID + axis) * REGISTER_STRIDE + lane] = item
            within += 1
            if within == items:
                item, within = item + 1 if item + 1 < size else 0, 0
        group, items = group // state.grid[axis], items * size
    wave.alive = ones(min(items - first, state.wave_size)) if items > first else 0
    wave.active = wave.lowest_block = 0
    wave.status = Status.RUNNING.value if wave.alive else Status.ENDED.value


@compiled
def _pass_barrier(state: Record, waves: Array) -> bool:
    """Release the waves that wait, with their clocks alike. Return whether any runs on."""
    step, runs_on = 0, False
    for number in range(len(waves)):
        step = max(step, waves[number].step)
    if state.stops and step > state.logged_steps:
        return False
    for number in range(len(waves)):
        if waves[number].status == Status.AT_BARRIER:
            waves[number].status, waves[number].step = Status.RUNNING.value, step
            runs_on = True
    return runs_on


@compiled
def _enter_block(state: Record, wave: Record, blocks: Array, waiting: Array, runs: Array) -> None:
    """Choose the lowest block that lanes wait for, so that those ahead are caught up with."""
    number, row = wave.lowest_block, wave.number * len(blocks)
    while not waiting[row + number]:
        number += 1
    block = blocks[number]
    wave.active, waiting[row + number] = waiting[row + number], 0
    wave.next_operation, wave.lowest_block = block.start, number + 1
    runs[state.group * len(waiting) + row + number] += 1
    block.lanes += native.count_ones(wave.active)
    state.instructions += block.length


@compiled
def _run_block(machine: Machine, state: Record, wave: Record) -> None:  # noqa: C901
    """Run to the end of the block, or until the wave must wait or stop."""
    registers, at, active, others = machine.registers, wave.next_operation, wave.active, 0
    first, end = native.trailing_zeros(active), 64 - native.leading_zeros(active)
    base = wave.registers
    while active:
        op, lanes = machine.operations[at], Lanes(active, first, end, base)
        at += 1
        if op.code < Op.MOVE:
            compute(registers, op, lanes)
        elif op.code == Op.MOVE:
            move(registers, op, lanes)
        elif op.code == Op.SPLIT:
            taken = true_lanes(registers, op, lanes)
            if taken:
                active, others = taken, active ^ taken
            else:
                at = op.detail
        elif op.code == Op.GOTO:
            machine.waiting[wave.number * len(machine.blocks) + op.detail] |= active
            wave.lowest_block = min(wave.lowest_block, op.detail)
            active, others = others, 0
        elif op.code == Op.RETURN:
            wave.alive &= ~active
            wave.status = Status.RUNNING.value if wave.alive else Status.ENDED.value
            active = 0
        elif op.code == Op.BARRIER:
            wave.status = Status.AT_BARRIER.value
            break
        elif op.code <= Op.READ_LANE:
            exchange(registers, op, lanes)
        elif op.code == Op.LOAD:
            load(registers, machine.regions, op, lanes)
        elif op.code == Op.STORE:
            store(registers, machine.regions, op, lanes)
        elif op.code == Op.ATOMIC:
            atomic(registers, machine.regions, op, lanes)
        else:
            is_request = op.code >= Op.REQUEST
            if is_request and not _tick(state, wave, machine.sites[op.detail]):
                break
            if op.code == Op.REQUEST:
                gather(state, registers, machine.regions, op, machine.sites[op.detail], lanes)
            else:
                access_image(state, registers, machine.regions, machine.images, op, lanes)
            if is_request and state.pieces:
                site = machine.sites[op.detail]
                site.cycles += count_lines(state)
                if wave.step <= state.logged_steps:
                    log_request(state, machine.log, op.detail + 0, site, wave)
    wave.next_operation, wave.active = at, active


@compiled
def _tick(state: Record, wave: Record, site: Record) -> bool:
    """Advance the wave's clock for a request. Return whether the wave runs on."""
    wave.step += site.starts_step
    if state.stops and wave.step > state.logged_steps:
        wave.status, state.stopped = Status.ENDED.value, 1
        return False
    return True


advance = EntryPoint(_advance, vectorises=True)
