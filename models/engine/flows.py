"""Transfers and host work in flight, and how they share the host link and DRAM with kernels."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.engine.compute import set_dram_slowdown
from wavecast.models.engine.state import INFINITY, State


@compiled
def add_flow(state: State, actor: int, kind: int, engine: int) -> None:
    loop = state.loop[0]
    flow = state.flows[loop.flows]
    flow.actor, flow.kind, flow.engine = actor, kind, engine
    flow.started_ns, flow.due_ns = loop.now_ns, loop.now_ns + state.costs[kind].solo_ns
    flow.slowdown = 1.0
    loop.flows += 1
    loop.transfers += engine != NONE
    loop.flows_changed = True


@compiled
def share_bandwidth(state: State) -> None:
    """Set the pace of the kernels that use DRAM, and each flow's end if its pace has changed."""
    loop, chip = state.loop[0], state.chip[0]
    if loop.flows_changed:
        _share_link(state)
    kernel_load = min(1.0, chip.dram_load)
    dram_slowdown = max(1.0, kernel_load + loop.flow_dram_load)
    set_dram_slowdown(chip, dram_slowdown)
    drag = state.numbers[0].dram_drag * (kernel_load * kernel_load)
    if loop.flows_changed or dram_slowdown != loop.dram_slowdown or drag != loop.dram_drag:
        loop.flows_changed, loop.dram_slowdown, loop.dram_drag = False, dram_slowdown, drag
        _retime_flows(state)


@compiled
def _share_link(state: State) -> None:
    """Set how much the link slows each flow, and the load that the flows then put on DRAM."""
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
        if load > capacity:
            flow.link_slowdown = load / capacity
            dram_load += cost.dram_share * capacity / load
        else:
            flow.link_slowdown = 1.0
            dram_load += cost.dram_share
    loop.flow_dram_load = dram_load


@compiled
def _retime_flows(state: State) -> None:
    loop = state.loop[0]
    first_due_ns = INFINITY
    for index in range(loop.flows):
        flow = state.flows[index]
        slowdown = flow.link_slowdown
        cost = state.costs[flow.kind]
        if cost.dram_share > 0:
            # A read of DRAM waits behind the kernels' requests. Nothing waits for a write.
            slowdown *= loop.dram_slowdown + loop.dram_drag * cost.download_share
        if slowdown != flow.slowdown:
            flow.due_ns = loop.now_ns + (flow.due_ns - loop.now_ns) * (slowdown / flow.slowdown)
            flow.slowdown = slowdown
        first_due_ns = min(first_due_ns, flow.due_ns)
    loop.flow_due_ns = first_due_ns
