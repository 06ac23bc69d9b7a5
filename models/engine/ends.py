"""Ending the transfers and kernels whose time is up, and counting what they used."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.causes import note_kernel_end
from wavecast.models.engine.compute import catch_up, take_ended
from wavecast.models.engine.ports import ring_of, serve_ring
from wavecast.models.engine.stamps import end_command, reach, resume_now
from wavecast.models.engine.state import Cost, Flow, State, Summary
from wavecast.models.lowering.program import Kind, Milestone, Program
from wavecast.traces.table.ops import Op

SLIVER_NS = 1e-4
"""A flow with less than this left has ended, so that equal transfers end together."""


@compiled
def end_flows(program: Program, state: State) -> None:
    loop = state.loop[0]
    loop.flows_changed = True
    index = 0
    while index < loop.flows:
        if state.flows[index].due_ns > loop.now_ns + SLIVER_NS:
            index += 1
            continue
        _end_flow(program, state, state.flows[index])
        loop.flows -= 1
        if index < loop.flows:
            state.flows[index] = state.flows[loop.flows]


@compiled
def _end_flow(program: Program, state: State, flow: Flow) -> None:
    loop, summary = state.loop[0], state.summary[0]
    row = state.actors[flow.actor].row
    count_flow(summary, state.costs[flow.kind])
    resume_now(state, flow.actor)
    if program.rows[row].op == Op.HOST:
        reach(state, row, Milestone.ENDED, loop.now_ns)
        return
    end_command(program, state, row, loop.now_ns)
    if flow.engine == NONE:
        return
    engine = state.engines[flow.engine]
    engine.running = 0
    engine.busy_ns += loop.now_ns - flow.started_ns
    loop.transfers -= 1
    loop.engines_waiting |= engine.first != NONE
    if program.rows[row].holds_ring:
        ring = ring_of(program, state, row)
        ring.running, ring.dispatching = ring.running - 1, False
        serve_ring(program, state, ring, row)


@compiled
def end_kernels(program: Program, state: State) -> None:
    summary = state.summary[0]
    catch_up(state)
    state.chip[0].changed = True
    while state.chip[0].first_ended != NONE:
        kernel = take_ended(state)
        row, cost = kernel.row, state.costs[kernel.kind]
        count_kernel(summary, cost, program.kinds[kernel.kind])
        end_command(program, state, row, state.loop[0].now_ns)
        if len(state.causes):
            note_kernel_end(state, kernel)
        ring = ring_of(program, state, row)
        ring.running -= 1
        serve_ring(program, state, ring, row)


@compiled
def count_flow(summary: Summary, cost: Cost) -> None:
    summary.dram_ns += cost.dram_ns
    summary.upload_ns += cost.upload_share * cost.solo_ns
    summary.download_ns += cost.download_share * cost.solo_ns


@compiled
def count_kernel(summary: Summary, cost: Cost, kind: Kind) -> None:
    summary.alu_ns += cost.groups * cost.alu_ns
    summary.dram_ns += cost.groups * cost.dram_ns
    summary.atomics_ns += cost.groups * max(cost.atomic_ns, cost.gds_ns)
    if cost.is_blit and kind.host_read_bytes > 0:
        summary.upload_ns += cost.groups * cost.bus_ns
    elif cost.is_blit:
        summary.download_ns += cost.groups * cost.bus_ns
