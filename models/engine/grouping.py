"""Running many points on the CPU, in groups of similar ones where that is faster.

Points that meet their events in the same order run together from start to end. Where commands
overlap, hardly any two do. Their launches are then costed together, and their events run apart.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wavecast.models.compiled.compiler import IS_INTERPRETED, EntryPoint
from wavecast.models.compiled.lanes import LANES, WIDE, wide_table, widened
from wavecast.models.compiled.records import WIDE_NUMBERS_DTYPE
from wavecast.models.engine.alike import alike_together, varied_keys
from wavecast.models.engine.points import Batch, is_original_launch, run_batch
from wavecast.models.engine.state import Cost, State, Summary, Verdict
from wavecast.models.engine.together import cost_together, run_together
from wavecast.models.lowering.program import Program
from wavecast.traces.table.trace import Array

FEWEST_POINTS, FEWEST_ROWS = 256, 100_000
"""With fewer points, or fewer rows in them all, grouping does not repay its trials."""
MOST_TRIED_GROUPS, MOST_TRIED_KEYS = 4, 6
WORTHWHILE_POINTS = 3.0
"""A run in all the lanes takes nearly as long as this many points, so it must finish more."""
FEWEST_LAUNCHES = 16
COSTED_BYTES = 2**21
"""So many costs are made ahead of their runs, and stay in the CPU's cache until then."""

Keys = tuple[str, ...]
Groupings = dict[Keys, Keys | None]
"""For the keys that vary: those in which points must be alike to run together, if any will do."""

run_apart = EntryPoint(run_batch)
_run_together, _cost_together = EntryPoint(run_together), EntryPoint(cost_together)


def is_worth_grouping(program: Program, count: int) -> bool:
    is_large = count >= FEWEST_POINTS and count * len(program.rows) >= FEWEST_ROWS
    return is_large and not IS_INTERPRETED


class Groups:
    """The points of one batch, whose summaries are filled in as they run."""

    def __init__(self, program: Program, state: State, batch: Batch, points: Mapping[str, Any]):
        self._program, self._state, self._batch, self._points = program, state, batch, points
        self._summaries = np.asarray(batch.summaries)
        self._summaries["verdict"] = Verdict.NOT_RUN
        self._values = np.asarray(batch.values).reshape(len(self._summaries), len(batch.swept))
        self._wide = _wide_state(state)
        self._base = np.repeat(np.asarray(batch.base)["by_index"], LANES).view(WIDE_NUMBERS_DTYPE)

    def run(self, groupings: Groupings) -> None:
        """Run every point. *groupings* has what earlier batches of the program have shown."""
        varied = varied_keys(self._points)
        known = groupings.copy()  # Other threads change it.
        keys = groupings[varied] = known[varied] if varied in known else self._best_keys(varied)
        order = self._order(keys or varied)
        if keys is not None and self._run_together(order) < WORTHWHILE_POINTS:
            groupings.pop(varied, None)
        self._run_apart(order[self._summaries["verdict"][order] == Verdict.NOT_RUN])

    def _best_keys(self, varied: Keys) -> Keys | None:
        """Often one setting decides the order of events, and only that one need be alike."""
        best, most = None, WORTHWHILE_POINTS
        tried = min(len(self._summaries) // FEWEST_POINTS, MOST_TRIED_GROUPS)
        for keys in dict.fromkeys([varied, *((key,) for key in varied[:MOST_TRIED_KEYS])]):
            groups = _in_groups(self._order(keys))
            spread = np.linspace(0, len(groups), tried + 2, dtype=int)[1:-1]
            points = self._run_together(groups[spread].ravel())
            if points == LANES:
                return keys
            if points > most:
                best, most = keys, points
        return best

    def _order(self, keys: Keys) -> Array:
        return alike_together(self._points, len(self._summaries), keys, LANES)

    def _run_together(self, order: Array) -> float:
        """Run the points that keep up with another, and return how many a run finished."""
        groups = _in_groups(order)
        batch = self._wide_batch(groups)
        runs = _run_together(self._program, self._wide, batch)
        _put(self._summaries, groups.ravel(), batch.summaries)
        return np.count_nonzero(batch.summaries["verdict"] != Verdict.NOT_RUN) / max(runs, 1)

    def _run_apart(self, order: Array) -> None:
        kinds: Any = np.asarray(self._program.kinds).view(np.recarray)
        launches = int(np.count_nonzero(is_original_launch(kinds)))
        if launches < FEWEST_LAUNCHES or not len(order):
            self._run_each(order, Summary.table(len(order)), Cost.table(0))
            return
        groups = _in_groups(order)
        step = max(1, COSTED_BYTES // (LANES * launches * Cost.dtype.itemsize))
        costs = Cost.table(step * LANES * launches)
        for start in range(0, len(groups), step):
            chosen = groups[start : start + step]
            batch = self._wide_batch(chosen)._replace(launches=costs[: chosen.size * launches])
            _cost_together(self._program, self._wide, batch)
            self._run_each(chosen.ravel(), batch.summaries, batch.launches)

    def _run_each(self, order: Array, summaries: Any, launches: Any) -> None:
        values = self._values[order].reshape(-1)
        batch = self._batch._replace(values=values, summaries=summaries, launches=launches)
        run_apart(self._program, self._state, batch, 0, 1)
        _put(self._summaries, order, summaries)

    def _wide_batch(self, groups: Array) -> Batch:
        values = np.ascontiguousarray(self._values[groups].transpose(0, 2, 1))
        summaries = Summary.table(groups.size)
        summaries["verdict"] = Verdict.NOT_RUN
        return self._batch._replace(
            base=self._base, values=values.reshape(-1).view(WIDE), summaries=summaries
        )


def _in_groups(order: Array) -> Array:
    """Return a row for each group. The last point fills up the last one."""
    return np.pad(order, (0, -len(order) % LANES), "edge").reshape(-1, LANES)


def _put(target: Array, places: Array, records: Any) -> None:
    """As bytes, since NumPy would copy the records field by field."""
    as_bytes = np.dtype((np.void, target.itemsize))
    target.view(as_bytes)[places] = records.view(as_bytes)


def _wide_state(state: Any) -> State:
    shapes = {name: (len(each), widened(each.dtype)) for name, each in state._asdict().items()}
    # One cost is spare, for the lanes that are done while others are costed again.
    shapes["costs"] = len(state.costs) + 1, widened(Cost.dtype, flags=True)
    shapes["numbers"] = 1, WIDE_NUMBERS_DTYPE
    return State(**{name: wide_table(*shape) for name, shape in shapes.items()})
