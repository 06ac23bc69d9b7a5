"""Why a prediction comes out as it does. docs/explanations.md defines every column."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from wavecast.models.analysis import bounds, delays
from wavecast.models.analysis.assumptions import assumptions, left_to_driver, safe_spinners
from wavecast.models.analysis.critical_path import Part, Segment
from wavecast.models.analysis.history import History, rounded
from wavecast.models.analysis.scripts import Wait
from wavecast.models.analysis.submission import Outcome, other_outcomes
from wavecast.models.engine.cpu import Run, Simulation
from wavecast.models.engine.residency import condition, limits_in_words
from wavecast.models.engine.state import Verdict
from wavecast.traces.table.trace import Array, Trace

if TYPE_CHECKING:
    import pandas as pd

PARTS = tuple(part.name.lower() for part in Part)
WAIT_CAUSES = tuple(cause.name.lower() for cause in Wait)


class Explanation:
    """Each view is worked out when it is first read. Without a makespan, the tables are empty.

    *run* saves a simulation if it was made with `blame=True`.
    """

    def __init__(self, program: Trace, simulation: Simulation, run: Run | None = None) -> None:
        self.program, self.simulation = program, simulation
        self._run = run if run is not None and len(run.state.blames) else None

    @cached_property
    def makespan_ns(self) -> int | None:
        return self._history.makespan_ns

    @cached_property
    def waits(self) -> pd.DataFrame:
        """Each command's time from its enqueue until it runs, by cause."""
        if self.makespan_ns is None:
            return self._empty(*WAIT_CAUSES, "wait")
        return self._frame(*delays.waits(self._history))

    @cached_property
    def slowdowns(self) -> pd.DataFrame:
        """How much longer than alone each piece of work ran, by resource."""
        if self.makespan_ns is None:
            return self._empty("solo", "running", *delays.RESOURCES, "slowdown")
        return self._frame(*delays.slowdowns(self._history))

    @cached_property
    def critical_path(self) -> pd.DataFrame:
        """Segments that follow one another from time 0 to the makespan."""
        segments = Segment.table(0)
        if self.makespan_ns:
            segments = self._history.walk(self._walked[1]).segments[::-1]
        edges_ns = np.append(rounded(segments["start_ns"]), self.makespan_ns or 0)
        columns = {
            "cause": pa.array(PARTS).take(np.array(segments["part"])),
            "start_ns": edges_ns[:-1],
            "end_ns": edges_ns[1:],
            "duration_ns": np.diff(edges_ns),
            "held": pa.array(WAIT_CAUSES).take(
                pa.array(np.array(segments["held"]), mask=segments["held"] < 0)
            ),
        }
        return self._frame(np.array(segments["row"]), columns)

    @cached_property
    def critical_totals(self) -> pd.DataFrame:
        """The critical path by cause, longest first."""
        totals_ns = np.array(list(self._totals_ns.values()), np.int64)
        shares = totals_ns / (self.makespan_ns or 1)
        table = {"cause": list(self._totals_ns), "duration_ns": totals_ns, "share": shares}
        frame: pd.DataFrame = pa.table(table).to_pandas()
        return frame

    @cached_property
    def bounds(self) -> pd.DataFrame:
        """The makespan with free transfers, and with perfect overlap."""
        import pandas as pd

        rows = [{"bound": name, **bound} for name, bound in self._bounds.items()]
        return pd.DataFrame(rows, columns=["bound", "makespan_ns", "saving_ns", "limit"])

    @cached_property
    def assumptions(self) -> list[str]:
        """A sentence for each guess on which this result rests, and for each safe spinner."""
        guesses = assumptions(self._history, self.simulation)
        return [*self.left_to_driver, *guesses, *map(_verdict_on, self.spinners)]

    @cached_property
    def left_to_driver(self) -> list[str]:
        """Those of `assumptions` that are about work which the program does not submit itself."""
        return list(left_to_driver(self._history, self.other_outcomes))

    @cached_property
    def other_outcomes(self) -> list[Outcome]:
        """What else the program may come to, if a guessed code size decides a submission."""
        return other_outcomes(self.simulation, {}, self._history.state.summary)

    @cached_property
    def spinners(self) -> list[dict[str, Any]]:
        """The kernels with `group_wait` that end."""
        ran = self._history.summary["verdict"] <= Verdict.DEADLOCK
        return safe_spinners(self._history) if ran else []

    def to_dict(self) -> dict[str, Any]:
        """Return the short form, which needs no table with a row for each command."""
        # These simulate again, so they go first, before the walk's tables add to peak memory.
        ideal, assumed = self._bounds, self.assumptions
        return {
            "critical_path_ns": self._totals_ns,
            "bounds": ideal,
            "assumptions": assumed,
            "spinners": self.spinners,
        }

    @cached_property
    def _history(self) -> History:
        return History(self.program, self.simulation, self._run or self.simulation.run(blame=True))

    @cached_property
    def _walked(self) -> tuple[list[int], int]:
        walk = self._history.walk()
        return walk.totals.tolist(), int(walk.walker[0]["segments"])

    @cached_property
    def _totals_ns(self) -> dict[str, int]:
        if self.makespan_ns is None:
            return {}
        totals = sorted(zip(PARTS, self._walked[0], strict=True), key=lambda total: -total[1])
        return {part: total_ns for part, total_ns in totals if total_ns}

    @cached_property
    def _bounds(self) -> dict[str, dict[str, Any]]:
        if self.makespan_ns is None:
            return {}
        least_ns = bounds.least_times_ns(self._history)
        limit = max(least_ns, key=lambda name: round(least_ns[name]))
        found = {
            "free_transfers": (bounds.free_transfers_ns(self.simulation, self.makespan_ns), None),
            "perfect_overlap": (int(least_ns[limit] + 0.5), limit),
        }
        return {
            name: {"makespan_ns": time_ns, "saving_ns": self.makespan_ns - time_ns, "limit": by}
            for name, (time_ns, by) in found.items()
        }

    def _empty(self, *names: str) -> pd.DataFrame:
        nothing = np.zeros(0, np.int64)
        return self._frame(nothing, {f"{name}_ns": nothing for name in names})

    def _frame(self, rows: Array, columns: dict[str, Any]) -> pd.DataFrame:
        labels = {name: self.program.column(name).take(rows) for name in ("name", "op")}
        frame: pd.DataFrame = pa.table(
            {"id": self.program.ids[rows], **labels, **columns}
        ).to_pandas()
        return frame


def _verdict_on(spinner: dict[str, Any]) -> str:
    safe = spinner["safe_groups"]
    largest = (
        "any launch is safe if work-groups start in ascending order, which AMD does not promise"
        if safe is None
        else f"the largest safe launch is {safe:,} work-groups, "
        f"or {safe * spinner['group_size']:,} work-items"
    )
    holds = condition(spinner["holds_up_to"])
    if spinner["launch_holds_up_to"] != spinner["holds_up_to"]:
        holds += f", and this launch is safe {limits_in_words(spinner['launch_holds_up_to'])}"
    return (
        f"The group_wait of {spinner['kernel']} is safe and costs {spinner['waiting_ns']:,} ns: "
        f"it has {spinner['groups']:,} work-groups and {spinner['resident']:,} can be resident "
        f"(limited by {spinner['limit']}); {largest}{holds}."
    )
