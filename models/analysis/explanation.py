"""Why a prediction comes out as it does. docs/explanations.md defines every column."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from wavecast.models.analysis import bounds, delays
from wavecast.models.analysis.assumptions import assumptions, left_to_driver
from wavecast.models.analysis.spinning import safe_launches, why_it_is_safe
from wavecast.models.analysis.submission import Outcome, other_outcomes
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.critical_path import Activity, Segment
from wavecast.models.engine.residency import Spinner
from wavecast.models.engine.result import SHARED_RESOURCES, Detail, Result, rounded
from wavecast.models.engine.state import Wait
from wavecast.traces.table.trace import Array, Trace

if TYPE_CHECKING:
    import pandas as pd

ACTIVITIES = tuple(activity.name.lower() for activity in Activity)
WAIT_CAUSES = tuple(cause.name.lower() for cause in Wait)


class Explanation:
    """Each view is worked out when it is first read. Without a makespan, the tables are empty."""

    def __init__(self, program: Trace, simulation: Simulation, result: Result) -> None:
        self.program, self.simulation, self.makespan_ns = program, simulation, result.makespan_ns
        has_causes = result.detail >= Detail.CAUSES
        self._result = result if has_causes else simulation.run(detail=Detail.CAUSES)

    @cached_property
    def waits(self) -> pd.DataFrame:
        """Each command's time from its enqueue until it runs, by cause."""
        if self.makespan_ns is None:
            return self._empty(*WAIT_CAUSES, "wait")
        return self._frame(*delays.waits(self.program, self._delayed))

    @cached_property
    def slowdowns(self) -> pd.DataFrame:
        """How much longer than alone each piece of work ran, by resource."""
        if self.makespan_ns is None:
            return self._empty("solo", "running", *SHARED_RESOURCES, "slowdown")
        return self._frame(*delays.slowdowns(self.program, self._delayed))

    @cached_property
    def critical_path(self) -> pd.DataFrame:
        """Segments that follow one another from time 0 to the makespan."""
        segments = Segment.table(0)
        if self.makespan_ns:
            segments = self._result.critical_segments(self.program.values("setup"))
        edges_ns = np.append(rounded(segments["start_ns"]), self.makespan_ns or 0)
        columns = {
            "cause": pa.array(ACTIVITIES).take(np.array(segments["activity"])),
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
        guesses = assumptions(self.program, self.simulation, self._result)
        safe = (why_it_is_safe(kernel, facts) for kernel, _, facts in self._spinners)
        return [*self.left_to_driver, *guesses, *safe]

    @cached_property
    def left_to_driver(self) -> list[str]:
        """Those of `assumptions` that are about work which the program does not submit itself."""
        return list(
            left_to_driver(self.program, self.simulation, self._result, self.other_outcomes)
        )

    @cached_property
    def other_outcomes(self) -> list[Outcome]:
        """What else the program may come to, if a guessed code size decides a submission."""
        return other_outcomes(self.simulation, {}, self._result.summaries)

    @cached_property
    def spinners(self) -> list[dict[str, Any]]:
        """The kernels with `group_wait` that end."""
        return [
            {
                "kernel": kernel,
                "launches": launches,
                **facts._asdict(),
                "waiting_ns": round(facts.waiting_ns),
            }
            for kernel, launches, facts in self._spinners
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the short form, which needs no table with a row for each command."""
        return {
            "critical_path_ns": self._totals_ns,
            "bounds": self._bounds,
            "assumptions": self.assumptions,
            "spinners": self.spinners,
        }

    @cached_property
    def _delayed(self) -> Result:
        return self.simulation.run(detail=Detail.DELAYS)

    @cached_property
    def _spinners(self) -> list[tuple[str, int, Spinner]]:
        launches = safe_launches(self.simulation.program, self._result).items()
        return [(self.program.label(row), n, self._result.spinner(row)) for row, n in launches]

    @cached_property
    def _totals_ns(self) -> dict[str, int]:
        if self.makespan_ns is None:
            return {}
        totals_ns = self._result.critical_totals_ns(self.program.values("setup"))
        longest_first = sorted(totals_ns, key=lambda activity: -totals_ns[activity])
        return {ACTIVITIES[each]: totals_ns[each] for each in longest_first if totals_ns[each]}

    @cached_property
    def _bounds(self) -> dict[str, dict[str, Any]]:
        if self.makespan_ns is None:
            return {}
        least_ns = bounds.least_times_ns(self.program, self._result)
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
