"""Rings and DMA engines: the places where commands of different queues take turns."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.actors import mark_start
from wavecast.models.engine.flows import add_flow
from wavecast.models.engine.slots import add_kernel
from wavecast.models.engine.state import Port, State
from wavecast.models.lowering.program import Program
from wavecast.traces.table.ops import LAST_LAUNCH, Op


@compiled
def begin(program: Program, state: State, actor: int) -> None:
    """Hand a row that has become ready to the first resource that it needs."""
    row = program.rows[state.actors[actor].row]
    kind, cost = program.kinds[row.kind], state.costs[row.kind]
    if kind.op <= LAST_LAUNCH or (kind.holds_ring and cost.uses_dma):
        ring = ring_of(program, state, state.actors[actor].row)
        _join_line(state, ring, actor)
        serve_ring(program, state, ring)
    elif cost.uses_dma:
        _wait_for_engine(program, state, actor)
    else:
        mark_start(state, state.actors[actor].row, state.loop[0].now_ns)
        add_flow(state, actor, row.kind, NONE)


@compiled
def ring_of(program: Program, state: State, row: int) -> Port:
    return state.rings[state.workers[program.rows[row].queue].ring]


@compiled
def serve_ring(program: Program, state: State, ring: Port) -> None:
    """Admit the next in line, if the ring is idle or runs only placed kernels of its queue."""
    if ring.first == NONE or ring.dispatching:
        return
    lane = ring.first
    index = state.actors[lane].row
    row = program.rows[index]
    if ring.running > 0 and ring.owner != row.queue:
        return
    ring.first = state.actors[lane].next
    ring.owner, ring.dispatching = row.queue, True
    ring.running += 1
    if program.kinds[row.kind].op > LAST_LAUNCH:
        _wait_for_engine(program, state, lane)
        return
    mark_start(state, index, state.loop[0].now_ns)
    add_kernel(state, index, row.kind, lane, program.kinds[row.kind].partition)


@compiled
def _wait_for_engine(program: Program, state: State, lane: int) -> None:
    hw, row = state.numbers[0], program.rows[state.actors[lane].row]
    number = state.workers[row.queue].engine
    if hw.dma_by_direction:
        op = program.kinds[row.kind].op
        number = 1 if (op == Op.READ or op == Op.MAP) and hw.dma_engines > 1 else 0
    engine = state.engines[number]
    if hw.dma_keeps_queue and engine.owner == lane and engine.first != NONE:
        state.actors[lane].next = engine.first
        engine.first = lane
    else:
        _join_line(state, engine, lane)
    state.loop[0].engines_waiting |= engine.running == 0


@compiled
def serve_engines(program: Program, state: State) -> None:
    state.loop[0].engines_waiting = False
    for number in range(len(state.engines)):
        engine = state.engines[number]
        if engine.running == 0 and engine.first != NONE:
            lane = engine.first
            row = state.actors[lane].row
            engine.first = state.actors[lane].next
            engine.owner, engine.running = lane, 1
            mark_start(state, row, state.loop[0].now_ns)
            add_flow(state, lane, program.rows[row].kind, number)


@compiled
def _join_line(state: State, port: Port, lane: int) -> None:
    state.actors[lane].next = NONE
    if port.first == NONE:
        port.first = lane
    else:
        state.actors[port.last].next = lane
    port.last = lane
