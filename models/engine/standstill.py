"""Who waits for whom when a run can go no further."""

from typing import NamedTuple

import numpy as np

from wavecast.models.compiled.records import NONE
from wavecast.models.engine.state import State
from wavecast.models.lowering.program import MILESTONES, Action, Milestone, Program


class Standstill(NamedTuple):
    """Each mapping gives the row that something waits for."""

    calls: dict[int, int]
    """By the row of each call that never returns."""
    workers: dict[int, int]
    """By the queue of each worker that is blocked."""
    commands: dict[int, int]
    """By the row of each command that is next for its dispatcher."""
    slot_holder: int
    """The first kernel in the line for slots, or NONE."""


def standstill_of(program: Program, state: State) -> Standstill:
    queues, threads = int(program.outline["queues"][0]), int(program.outline["threads"][0])
    first = state.chip["first_waiting"][0]
    found = Standstill({}, {}, {}, NONE if first == NONE else int(state.kernels["row"][first]))
    for actor in np.flatnonzero(state.actors["step"] != NONE).tolist():
        step = int(state.actors["step"][actor])
        if actor < queues:
            found.workers[actor] = _awaited(program, state, step)
        else:
            rows = found.calls if actor < queues + threads else found.commands
            rows[_row_served(program, step)] = _awaited(program, state, step)
    return found


def _awaited(program: Program, state: State, step: int) -> int:
    steps = program.steps
    row, milestone = divmod(int(steps["stamp"][step]), MILESTONES)
    if row >= len(program.rows):
        # The worker is to submit a batch when a wait reaches it.
        flushes = (steps["action"] == Action.FLUSH) & (steps["row"] == steps["row"][step])
        return _row_served(program, int(flushes.argmax()))
    if milestone == Milestone.RETIRED:
        return int(state.workers["unretired"][program.rows["queue"][row]])
    return row


def _row_served(program: Program, step: int) -> int:
    """Return the row on whose behalf a step is taken: that of its script's next action."""
    while program.steps["action"][step] in (Action.NOTHING, Action.FLUSH):
        step = program.steps["next"][step]
    return int(program.steps["row"][step])
