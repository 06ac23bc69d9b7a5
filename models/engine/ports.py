"""Rings and DMA engines: the places where commands of different queues take turns."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.actors import mark_start
from wavecast.models.engine.causes import note_turn
from wavecast.models.engine.flows import add_flow
from wavecast.models.engine.slots import add_kernel
from wavecast.models.engine.state import Port, State, Wait
from wavecast.models.lowering.program import Program, Row
from wavecast.traces.table.ops import LAST_LAUNCH, Op


@compiled
def assign_ports(program: Program, state: State, queue: int) -> None:
    """Give a queue its ring, and its DMA engine or else NONE."""
    hw, script, worker = state.numbers[0], program.scripts[queue], state.workers[queue]
    worker.ring = script.ring if program.outline[0].rings else queue % int(hw.compute_rings)
    if hw.engines_by_claim:
        worker.engine = max(_engines(state) - 1 - script.copying_order, NONE)
    else:
        worker.engine = NONE if hw.dma_by_direction else queue % int(hw.dma_engines)


@compiled
def _engines(state: State) -> int:
    return min(int(state.numbers[0].dma_engines), len(state.engines))


@compiled
def begin(program: Program, state: State, actor: int) -> None:
    """Hand a row that has become ready to the first resource that it needs."""
    row = program.rows[state.actors[actor].row]
    cost = state.costs[row.kind]
    if row.op <= LAST_LAUNCH or (row.holds_ring and cost.uses_dma):
        ring = ring_of(program, state, state.actors[actor].row)
        _join_line(state, ring, actor)
        serve_ring(program, state, ring, NONE)
    elif cost.uses_dma:
        _wait_for_engine(program, state, actor)
    else:
        mark_start(state, state.actors[actor].row, state.loop[0].now_ns)
        add_flow(state, actor, row.kind, NONE)


@compiled
def ring_of(program: Program, state: State, row: int) -> Port:
    return state.rings[state.workers[program.rows[row].queue].ring]


@compiled
def serve_ring(program: Program, state: State, ring: Port, freed_by: int) -> None:
    """Admit the next in line, if the ring is idle or runs only placed kernels of its queue.

    *freed_by* is the row that has just ended or got all its slots, if any has.
    """
    if ring.first == NONE or ring.dispatching:
        return
    dispatcher = ring.first
    index = state.actors[dispatcher].row
    row = program.rows[index]
    if ring.running > 0 and ring.owner != row.queue:
        return
    ring.first = state.actors[dispatcher].next
    if len(state.causes) and note_turn(state, dispatcher, Wait.RING, freed_by):
        state.loop[0].queues_took_turns |= ring.owner != row.queue
    ring.owner, ring.dispatching = row.queue, True
    ring.running += 1
    if row.op > LAST_LAUNCH:
        _wait_for_engine(program, state, dispatcher)
        return
    mark_start(state, index, state.loop[0].now_ns)
    add_kernel(state, index, row.kind, dispatcher, row.partition)


@compiled
def _wait_for_engine(program: Program, state: State, dispatcher: int) -> None:
    hw, row = state.numbers[0], program.rows[state.actors[dispatcher].row]
    engine = state.engines[engine_for(state, row)]
    if hw.dma_keeps_queue and engine.owner == dispatcher and engine.first != NONE:
        state.actors[dispatcher].next = engine.first
        engine.first = dispatcher
    else:
        _join_line(state, engine, dispatcher)
    state.loop[0].engines_waiting |= engine.running == 0


@compiled
def engine_for(state: State, row: Row) -> int:
    """Return the queue's own engine, or one that is free, or else that of the row's direction."""
    own, by_claim = state.workers[row.queue].engine, state.numbers[0].engines_by_claim
    if not (by_claim and state.costs[row.kind].is_staged):
        if own != NONE:
            return own
        for number in range(_engines(state) if by_claim else 0):
            if state.engines[number].running == 0 and state.engines[number].first == NONE:
                return number
    return 1 if (row.op == Op.READ or row.op == Op.MAP) and _engines(state) > 1 else 0


@compiled
def serve_engines(program: Program, state: State) -> None:
    state.loop[0].engines_waiting = False
    for number in range(len(state.engines)):
        engine = state.engines[number]
        if engine.running == 0 and engine.first != NONE:
            dispatcher = engine.first
            row = state.actors[dispatcher].row
            engine.first = state.actors[dispatcher].next
            if len(state.causes):
                note_turn(state, dispatcher, Wait.DMA_ENGINE, engine.row)
            engine.owner, engine.row, engine.running = dispatcher, row, 1
            mark_start(state, row, state.loop[0].now_ns)
            add_flow(state, dispatcher, program.rows[row].kind, number)


@compiled
def _join_line(state: State, port: Port, dispatcher: int) -> None:
    state.actors[dispatcher].next = NONE
    if port.first == NONE:
        port.first = dispatcher
    else:
        state.actors[port.last].next = dispatcher
    port.last = dispatcher
