"""Reading a sweep's dataset a part at a time."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.display import Shown
from wavecast.sweeps.columns import FACTOR_SUFFIX, FAILED, MEETS, UNDESCRIBED
from wavecast.sweeps.folder import TUNING, Folder
from wavecast.sweeps.selection import alike, costs_of, lowest, undominated
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.base.files import PathLike
from wavecast.traces.table.trace import Array

if TYPE_CHECKING:
    import pandas as pd

    from wavecast.figures.figure import Figure
    from wavecast.figures.sweeps import SweepView
    from wavecast.prediction import Prediction
    from wavecast.sweeps.overviews import Shortfall


def load_results(folder: PathLike) -> Results:
    """Open the results of a sweep, finished or not, without loading them."""
    results = Results(Folder(folder))
    _ = results.manifest
    return results


@dataclass(frozen=True, repr=False)
class Results(Shown):
    """A sweep's dataset. Only `ok` points that meet the constraints are ranked, by trace."""

    folder: Folder

    def __repr__(self) -> str:
        return f"<Results in {self.folder.url!r}{'' if self.finished else ', unfinished'}>"

    def __len__(self) -> int:
        return sum(self.statuses.values())

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The resolved study, its devices, and hashes of its traces and of the model."""
        return self.folder.manifest()

    @property
    def finished(self) -> bool:
        """Whether every point has been written."""
        return self.folder.is_finished

    @property
    def notes(self) -> tuple[str, ...]:
        """What was guessed, assumed or left out for some of the points."""
        return tuple(self.folder.notes())

    @cached_property
    def columns(self) -> list[str]:
        """The columns of `points`; none until a part is written."""
        return next((list(table.column_names) for table in self.tables()), [])

    @property
    def parameters(self) -> list[str]:
        """The study's parameters, each of which is a column."""
        return [key for key, _ in self.manifest["study"]["parameters"]]

    @property
    def objectives(self) -> dict[str, str]:
        """The columns that rank the points, each with `min` or `max`."""
        return dict(self.manifest["study"]["objectives"])

    @cached_property
    def statuses(self) -> dict[str, int]:
        """How many points have each status."""
        counts: Counter[str] = Counter()
        for table in self.folder.tables(["status"], coded=["status"]):
            found = pc.value_counts(table["status"]).to_pylist()
            counts.update({each["values"]: each["counts"] for each in found})
        return dict(counts.most_common())

    @cached_property
    def shortfalls(self) -> dict[str, Shortfall]:
        """For each trace of which some `ok` points miss a constraint on results: by how much."""
        if not self._required:
            return {}
        from wavecast.sweeps.overviews import shortfalls

        return shortfalls(self.folder)

    def tables(
        self, columns: Sequence[str] | None = None, dataset: str = "points"
    ) -> Iterator[pa.Table]:
        """Yield the parts of `points`, `aggregate` or `timelines` in order."""
        return self.folder.tables(columns, dataset)

    def to_pandas(
        self, columns: Sequence[str] | None = None, dataset: str = "points"
    ) -> pd.DataFrame:
        """Load a whole dataset, in the order of the points."""
        return self._frame(list(self.tables(columns, dataset)))

    def best(self, count: int = 5, dataset: str = "points") -> pd.DataFrame:
        """Return each trace's best points by the first objective. Later objectives break ties."""
        return self._frame([self._best(count, dataset)])

    def across_traces(self, count: int = 1) -> pd.DataFrame:
        """Return each trace's *count* best points in one table, ranked against each other."""
        return self._frame([self._ranked(self._best(count, "points"))])

    def by_device(self) -> pd.DataFrame:
        """Return each trace's best point on each device, or else one that shows why it has none.

        If the sweep holds every device with its own `device.` settings, only those points count,
        and the column `unchanged` is true.
        """
        from wavecast.sweeps.overviews import best_by_device

        numbers, unchanged = best_by_device(self.folder, self._required)
        return self._frame([self._rows(numbers, "points")]).assign(unchanged=unchanged)

    def sample(self, count: int = 1000) -> pd.DataFrame:
        """Return at most *count* `ok` points of each trace: at random, but always the same."""
        from wavecast.sweeps.overviews import sample

        return self._frame([self._rows(sample(self.folder, count), "points")])

    def pareto(
        self, objectives: Mapping[str, str] | None = None, dataset: str = "points"
    ) -> pd.DataFrame:
        """Return each trace's Pareto front: the points that no other point dominates.

        *objectives* maps columns to `min` or `max`. Of equal points, only the first is returned.
        """
        for name, goal in (objectives or {}).items():
            if goal not in ("min", "max"):
                raise InputError(f"the goal for {name} is `min` or `max`, not {quote(goal)}")
        return self._frame([self._select(undominated, objectives or self.objectives, dataset)])

    def influence(self, objective: str | None = None) -> pd.DataFrame:
        """Return, by trace, the share of an objective's variance that each parameter explains.

        By default it is the first objective. Of a makespan or a speedup, the log is taken.
        """
        from wavecast.sweeps.influence import influence

        name = objective or next(iter(self.objectives))
        return influence(self.folder, name, self.parameters, self.columns, len(self))

    def summary(self, *by: str, objective: str | None = None, bins: int = 40) -> pd.DataFrame:
        """Return the mean and best of an objective for each trace and value of the columns *by*.

        A column with more than *bins* numbers is binned. It shows the middles of the bins, and
        `NAME.from` and `NAME.to` their edges.
        """
        from wavecast.sweeps.summaries import summary

        if bins < 1:
            raise InputError(f"bins must be at least 1, not {bins}")
        names = [name for name in dict.fromkeys(by) if name != "trace"]
        objective = objective or next(iter(self.objectives))
        return summary(self.folder, names, objective, self.goal(objective), bins)

    def goal(self, column: str) -> str:
        """Return `min` or `max`: which values of a column are the better."""
        return self.objectives.get(column, "max" if column in ("speedup", "overlap") else "min")

    def predict(self, point: int) -> Prediction:
        """Run one point again, for its timeline and explanation. Only the folder is read."""
        from wavecast.sweeps.inputs import predict_again
        from wavecast.sweeps.recordings import predict_recording

        rows = self._rows(np.array([point]), "points").to_pylist() if 0 <= point < 2**63 else []
        if not rows:
            raise InputError(f"{self.folder.url}: there is no point {point}")
        status, reason = rows[0]["status"], rows[0]["reason"]
        if status in ("invalid", FAILED, UNDESCRIBED):
            raise InputError(f"{self.folder.url}: point {point} is {status}: {reason}")
        return (predict_recording if TUNING in self.manifest else predict_again)(
            self.folder, rows[0]
        )

    def ties(self, count: int = 5) -> dict[str, list[int]]:
        """For each trace, its best point and then those of its *count* best that may be as fast.

        It is empty unless the study has `ranges`, and minimises the makespan first.
        """
        by_time = next(iter(self.objectives.items())) == ("makespan_ns", "min")
        if not (by_time and self.manifest["study"]["ranges"] and "ok" in self.statuses):
            return {}
        from wavecast.sweeps.ties import tied_with_first

        by_trace = self.best(count).groupby("trace", sort=False)["point"].agg(list)
        return {
            str(trace): [points[0], *tied_with_first(points, self.predict)]
            for trace, points in by_trace.items()
        }

    @property
    def is_measured(self) -> bool:
        """Whether any of the traces has measured times."""
        return any(trace["measured"] for trace in self.manifest["traces"])

    def accuracy(self) -> pd.DataFrame:
        """For measured traces: each design's error, and how well it ranks each family of them."""
        from wavecast.sweeps.ranking import accuracy

        if not self.is_measured:
            raise InputError(f"{self.folder.url}: none of the study's traces has measured times")
        return accuracy(self.folder, self.parameters)

    def to_dict(self, count: int = 5) -> dict[str, Any]:
        """Return the statuses and each trace's *count* best points, as `--json` prints them."""
        best = {}
        for dataset in ("points", "aggregate"):
            wanted = "ok" in self.statuses and dataset in self.folder.datasets
            best[dataset] = self._best(count, dataset).to_pylist() if wanted else []
        return {
            "out": self.folder.url,
            "finished": self.finished,
            "points": len(self),
            "statuses": self.statuses,
            "best": best["points"],
            "best_aggregate": best["aggregate"],
            "shortfalls": {trace: each._asdict() for trace, each in self.shortfalls.items()},
            "ties": self.ties(count),
            "notes": list(self.notes),
        }

    def plot(self, lanes: str = "queue", **chart: Any) -> Figure:
        """Return a figure. With two objectives, it is by default the Pareto front.

        The keywords are `kind`, `x`, `y`, `colour`, `labels`, `title` and `trace`.
        """
        return self.view().choosing(chart).figure()

    def view(self) -> SweepView:
        from wavecast.figures.sweep_data import SweepData
        from wavecast.figures.sweeps import SweepView

        return SweepView(SweepData(self, self.folder.url, FACTOR_SUFFIX, MEETS))

    @cached_property
    def _required(self) -> list[str]:
        """The columns that are true for the points that may be ranked."""
        return [MEETS] if self.manifest.get("result_constraints") else []

    def _ranked(self, best: pa.Table) -> pa.Table:
        best = best.take(lowest(costs_of(best, self.objectives), len(best)))
        return best.add_column(0, "rank", pa.array(np.arange(1, len(best) + 1)))

    def _best(self, count: int, dataset: str) -> pa.Table:
        return self._select(lambda costs: lowest(costs, count), self.objectives, dataset)

    def _select(
        self, choose: Callable[[Array], Array], goals: Mapping[str, str], dataset: str
    ) -> pa.Table:
        """Return the rows that *choose* keeps for each trace. It sees only the goals' columns."""
        key, traces = "point" if dataset == "points" else "design", self._rows_per_design(dataset)
        numbers, costs = np.zeros(0, np.int64), np.zeros((0, len(goals)))
        columns = list(dict.fromkeys([key, "status", *goals, *self._required]))
        for table in self.folder.tables(columns, dataset, coded=["status"]):
            found = costs_of(table, goals)
            usable = np.asarray(pc.equal(table["status"], "ok")) & ~np.isnan(found).any(axis=1)
            for name in self._required:
                usable &= np.asarray(table[name])
            numbers = np.concatenate([numbers, np.asarray(table[key])[usable]])
            costs = np.concatenate([costs, found[usable]])
            kept = np.concatenate([rows[choose(costs[rows])] for rows in alike(numbers % traces)])
            numbers, costs = numbers[kept], costs[kept]
        return self._rows(numbers, dataset)

    def _rows(self, numbers: Array, dataset: str) -> pa.Table:
        """Return those of the numbered points or designs that exist, in the order given."""
        parts = self.folder.readable_parts()
        if not parts:
            raise self._nothing_yet()
        starts = [part.start for part in parts]
        designs = numbers // self._rows_per_design(dataset)
        holders = {parts[bisect_right(starts, design) - 1] for design in designs.tolist()}
        wanted, tables = pa.array(numbers), self.folder.read_each(dataset, [*holders] or parts[:1])
        table = pa.concat_tables([each.filter(pc.is_in(each[0], wanted)) for each in tables])
        return table.take(pc.index_in(wanted, table[0].combine_chunks()).drop_null())

    def _rows_per_design(self, dataset: str) -> int:
        return len(self.manifest["traces"]) if dataset == "points" else 1

    def _nothing_yet(self) -> InputError:
        return InputError(f"{self.folder.url}: the sweep has not finished any point yet")

    def _frame(self, tables: list[pa.Table]) -> pd.DataFrame:
        if not tables:
            raise self._nothing_yet()
        frame: pd.DataFrame = pa.concat_tables(tables).to_pandas()
        return frame
