"""Running similar points together, in the lanes of a CPU's vector registers."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.lanes import (
    ALL_LANES,
    LANES,
    copy_lane,
    copy_lanes,
    follow,
    followers,
)
from wavecast.models.engine.points import (
    Batch,
    clear_summary,
    is_original_launch,
    program_refusal,
    run_costed,
    set_kind_cost,
    set_numbers,
)
from wavecast.models.engine.state import State, Verdict
from wavecast.models.lowering.program import Program

MOST_LONE_RUNS = 2
"""A group is given up once this many of its points have found no other that keeps up."""


@compiled
def run_together(program: Program, wide: State, batch: Batch) -> int:
    """Run a batch with wide values. Return how many runs that took.

    A point that its device refuses, or that goes a way of its own, keeps its summary as it is.
    """
    if len(wide.marks) > 0 or len(wide.causes) > 0 or len(wide.delays) > 0:
        return 0  # Knowing this, the compiler leaves the recording out.
    wide.numbers[0], runs = batch.base[0], 0
    for group in range(len(batch.summaries) // LANES):
        set_numbers(wide, batch, group)
        left, lone_runs = _set_costs(program, wide), 0
        while _are_several(left) and lone_runs < MOST_LONE_RUNS:
            done = _run_lanes(program, wide, left)
            for lane in range(LANES):
                if done >> lane & 1:
                    copy_lane(batch.summaries[group * LANES + lane], wide.summary[0], lane)
            left, runs = left & ~done, runs + 1
            lone_runs += not _are_several(done)
    return runs


@compiled
def _are_several(lanes: int) -> bool:
    return lanes & (lanes - 1) != 0


@compiled
def cost_together(program: Program, wide: State, batch: Batch) -> None:
    """Fill in the `launches` of a batch with wide values, and the verdict OK if none is refused."""
    wide.numbers[0], each = batch.base[0], len(batch.launches) // len(batch.summaries)
    for group in range(len(batch.summaries) // LANES):
        set_numbers(wide, batch, group)
        accepting, given = ALL_LANES, group * LANES * each
        for index in range(len(program.kinds)):
            if is_original_launch(program.kinds[index]):
                accepting = _cost_launch(program, wide, index, accepting, batch, given)
                given += 1
        for lane in range(LANES):
            if accepting >> lane & 1:
                batch.summaries[group * LANES + lane].verdict = Verdict.OK.value


@compiled
def _cost_launch(
    program: Program, wide: State, index: int, lanes: int, batch: Batch, given: int
) -> int:
    """Cost a kind in these *lanes*, and return those that accept it. Lane 0 writes to *given*."""
    left, each = lanes, len(batch.launches) // len(batch.summaries)
    while left:
        follow(left)
        if set_kind_cost(program, wide, program.kinds[index], 0) != Verdict.OK:
            lanes &= ~followers()
        for lane in range(LANES):
            if followers() >> lane & 1:
                copy_lane(batch.launches[given + lane * each], wide.costs[0], lane)
        left &= ~followers()
    return lanes


@compiled
def _set_costs(program: Program, wide: State) -> int:
    """Cost every kind in every lane, and return the lanes whose device accepts the program."""
    accepting, spare = 0, wide.costs[len(program.kinds)]
    for lane in range(LANES):
        follow(1 << lane)
        accepting |= (program_refusal(program, wide) == Verdict.OK) << lane
    for index in range(len(program.kinds)):
        left, finished = accepting, 0
        while left:
            follow(left)
            if set_kind_cost(program, wide, program.kinds[index], index) != Verdict.OK:
                accepting &= ~followers()
            if finished:
                copy_lanes(wide.costs[index], spare, finished)
            left, finished = left & ~followers(), finished | followers()
            if left:
                copy_lanes(spare, wide.costs[index], ALL_LANES)
    return accepting


@compiled
def _run_lanes(program: Program, wide: State, lanes: int) -> int:
    """Run the events of the first of the *lanes*, and return those that kept up with it."""
    follow(lanes)
    clear_summary(wide.summary[0])
    wide.summary[0].verdict = run_costed(program, wide).value
    if followers() != lanes:
        # The others have cached rates that mean nothing.
        for index in range(len(program.kinds)):
            wide.costs[index].rate_at_demand = -1.0
    return followers()
