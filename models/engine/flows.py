"""Transfers and host work in flight, and how they share the host link and DRAM with kernels."""

from wavecast.models.engine.compiler import compiled
from wavecast.models.engine.records import NONE
from wavecast.models.engine.state import INFINITY, State


@compiled
def add_flow(state: State, actor: int, kind: int, engine: int) -> None:
    loop = state.loop[0]
    flow = state.flows[loop.flows]
    flow.actor, flow.kind, flow.engine = actor, kind, engine
    flow.left_ns, flow.started_ns = state.costs[kind].solo_ns, loop.now_ns
    loop.flows += 1
    loop.transfers += engine != NONE
    loop.flows_changed = True


@compiled
def share_bandwidth(state: State) -> None:
    """Set each flow's rate, the pace of the kernels that use DRAM, and when the next flow ends."""
    loop, chip = state.loop[0], state.chip[0]
    dram_load = min(1.0, chip.dram_load) + _share_link(state)
    pace = 1 / dram_load if dram_load > 1 else 1.0
    chip.dram_pace = pace / chip.dram_load if chip.dram_load > 1 else pace
    loop.flow_due_ns = INFINITY
    loop.flows_changed = False
    for index in range(loop.flows):
        flow = state.flows[index]
        if state.costs[flow.kind].dram_share > 0:
            flow.rate *= pace
        loop.flow_due_ns = min(loop.flow_due_ns, flow.left_ns / flow.rate)


@compiled
def _share_link(state: State) -> float:
    """Set each flow's rate as the link allows, and return the load that this puts on DRAM."""
    loop = state.loop[0]
    uploads = downloads = dram_load = 0.0
    for index in range(loop.flows):
        cost = state.costs[state.flows[index].kind]
        uploads += cost.upload_share
        downloads += cost.download_share
    capacity = state.numbers[0].duplex_share if uploads > 0 and downloads > 0 else 1.0
    for index in range(loop.flows):
        flow = state.flows[index]
        cost = state.costs[flow.kind]
        load = uploads if cost.upload_share > 0 else downloads if cost.download_share > 0 else 0.0
        flow.rate = capacity / load if load > capacity else 1.0
        dram_load += flow.rate * cost.dram_share
    return dram_load
