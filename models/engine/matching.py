"""Scaling a kernel's demands so that, run alone in the event loop, it takes its time alone."""

from wavecast.models.compiled.compiler import ceil, compiled, floor
from wavecast.models.compiled.records import NONE, Numbers
from wavecast.models.engine.compute import (
    DONE,
    catch_up,
    let_time_pass,
    set_dram_slowdown,
    share_compute,
    until_compute_event,
)
from wavecast.models.engine.costs import SHORTEST_NS, stretch
from wavecast.models.engine.roofline import dram_latency, group_ns, rounds
from wavecast.models.engine.simds import busiest_groups
from wavecast.models.engine.slots import add_kernel, clear_chip, place
from wavecast.models.engine.state import INFINITY, Cost, State


@compiled
def match_time_alone(state: State, kind: int) -> None:
    cost, hw = state.costs[kind], state.numbers[0]
    issue_slots = hw.greedy_waves * hw.simds_per_cu
    is_greedy = cost.steady and issue_slots > 0
    cost.most_running = ceil(issue_slots / cost.waves) if is_greedy else INFINITY
    if is_greedy or state.chip[0].has_side_work:
        total_ns = _simulated_ns(state, kind)
    else:
        total_ns = _summed_ns(cost, hw)
    if total_ns < INFINITY:
        stretch(cost, max(cost.solo_ns, SHORTEST_NS) / total_ns)


@compiled
def _simulated_ns(state: State, kind: int) -> float:
    """Run the kernel on an empty chip. Fill in `slots_ns`, and return its time."""
    chip, cost = state.chip[0], state.costs[kind]
    clear_chip(state)
    add_kernel(state, NONE, kind, NONE, 0)
    total_ns = cost.slots_ns = 0.0
    while chip.first_ended == NONE:
        if chip.first_waiting != NONE:
            place(state, chip.first_waiting, NONE)
        share_compute(state)
        set_dram_slowdown(chip, 1.0)
        passed_ns = until_compute_event(chip)
        if not passed_ns < INFINITY:
            return INFINITY
        let_time_pass(chip, passed_ns)
        catch_up(state)
        total_ns += passed_ns
        cost.slots_ns += passed_ns * chip.slots_held
    return total_ns


@compiled
def _summed_ns(cost: Cost, hw: Numbers) -> float:
    """Do the same for a kernel that needs only ALUs and DRAM, whose events are known beforehand.

    After the full rounds, some CUs have one work-group more than the others, and may end later.
    """
    resident, full = cost.groups_per_cu * hw.compute_units, rounds(cost, hw) - 1
    last = cost.groups - full * resident
    fewer = floor((last - 1) / hw.compute_units)
    fuller = (last - fewer * hw.compute_units) * (fewer + 1)
    full_ns = full / _rates(cost, cost.groups_per_cu, resident, 0.0, hw)[0] if full > 0 else 0.0
    both_ns, left = 0.0, 1.0
    if fuller < last:
        slower, faster = _rates(cost, fewer + 1, fuller, last - fuller, hw)
        both_ns, left = 1 / faster, 1 - slower / faster
    tail_ns = left / _rates(cost, fewer + 1, fuller, 0.0, hw)[0] if left > DONE else 0.0
    cost.slots_ns = cost.slot_share * (full_ns * resident + both_ns * last + tail_ns * fuller)
    return full_ns + both_ns + tail_ns


@compiled
def _rates(cost: Cost, each: float, groups: float, rest: float, hw: Numbers) -> tuple[float, float]:
    """Return the rates of *groups* at *each* to a CU, and of the *rest* at one fewer."""
    demand = (groups + rest) * cost.idle_rate * cost.dram_ns
    free_ns = group_ns(cost, dram_latency(demand, hw), hw)
    slower = 1 / max(free_ns, busiest_groups(cost, 0.0, each, hw) * cost.alu_ns)
    faster = 1 / max(free_ns, busiest_groups(cost, 0.0, each - 1, hw) * cost.alu_ns)
    pace = 1 / max(1.0, (groups * slower + rest * faster) * cost.dram_ns)
    return slower * pace, faster * pace
