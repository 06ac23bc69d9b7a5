"""Reading a sweep's dataset a part at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wavecast.sweeps.folder import Folder
from wavecast.traces.errors import InputError
from wavecast.traces.files import PathLike

if TYPE_CHECKING:
    import pandas as pd


def load_results(folder: PathLike) -> Results:
    """Open the results of a sweep, finished or not, without loading them."""
    results = Results(Folder(folder))
    _ = results.manifest
    return results


@dataclass(frozen=True, repr=False)
class Results:
    """A sweep's dataset. Only `ok` points are ranked, and only against those of their trace."""

    folder: Folder
    notes: tuple[str, ...] = ()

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
        return self.folder.is_finished

    @property
    def parameters(self) -> list[str]:
        return [key for key, _ in self.manifest["study"]["parameters"]]

    @property
    def objectives(self) -> dict[str, str]:
        return dict(self.manifest["study"]["objectives"])

    @cached_property
    def statuses(self) -> dict[str, int]:
        """How many points have each status."""
        counts: Counter[str] = Counter()
        for table in self.tables(["status"]):
            found = pc.value_counts(table["status"]).to_pylist()
            counts.update({each["values"]: each["counts"] for each in found})
        return dict(counts.most_common())

    def tables(
        self, columns: Sequence[str] | None = None, dataset: str = "points"
    ) -> Iterator[pa.Table]:
        """Yield the parts of `points`, `aggregate` or `timelines` in order."""
        for part in self.folder.parts():
            path = self.folder.path(dataset, part.file_name)
            try:
                with self.folder.files.open(path) as file:
                    yield pq.ParquetFile(file).read(columns)
            except (OSError, pa.ArrowException) as error:
                raise InputError(f"{path}: cannot be read: {error}") from None

    def to_pandas(
        self, columns: Sequence[str] | None = None, dataset: str = "points"
    ) -> pd.DataFrame:
        """Load a whole dataset, in the order of the points."""
        return self._frame(list(self.tables(columns, dataset)))

    def best(self, count: int = 5, dataset: str = "points") -> pd.DataFrame:
        """Return each trace's best points by the objectives, the first one deciding."""
        kept: list[pa.Table] = []
        for table in self.tables(dataset=dataset):
            kept = [self._best_of(pa.concat_tables([*kept, self.ranked(table)]), count)]
        return self._frame(kept)

    @property
    def is_measured(self) -> bool:
        return any(trace["measured"] for trace in self.manifest["traces"])

    def accuracy(self) -> pd.DataFrame:
        """For measured traces: each design's error, and how well it ranks each family of them."""
        from wavecast.sweeps.ranking import accuracy

        if not self.is_measured:
            raise InputError(f"{self.folder.url}: none of the study's traces has measured times")
        return accuracy(self)

    def ranked(self, table: pa.Table) -> pa.Table:
        """Return the rows that may be ranked."""
        usable = pc.equal(table["status"], "ok")
        for name in self.objectives:
            usable = pc.and_(usable, table[name].is_valid())
        return table if pc.all(usable).as_py() else table.filter(usable)

    def _best_of(self, table: pa.Table, count: int) -> pa.Table:
        order = [
            (name, "ascending" if goal == "min" else "descending")
            for name, goal in self.objectives.items()
        ]
        order.append((table.column_names[0], "ascending"))
        keys = table.select([name for name, _ in order])
        chosen = [np.zeros(0, np.int64)]
        for rows in rows_by_trace(table):
            # An array, not a chunked one, and no field names: Arrow would read dots as nesting.
            ranks = pc.select_k_unstable(
                keys.take(rows).rename_columns([str(n) for n in range(len(order))]),
                count,
                [(str(n), direction) for n, (_, direction) in enumerate(order)],
            )
            chosen.append(rows[np.asarray(ranks)])
        return table.take(np.concatenate(chosen))

    def _frame(self, tables: list[pa.Table]) -> pd.DataFrame:
        if not tables:
            raise InputError(f"{self.folder.url}: the sweep has not finished any point yet")
        frame: pd.DataFrame = pa.concat_tables(tables).to_pandas()
        return frame


def rows_by_trace(table: pa.Table) -> list[np.ndarray[Any, Any]]:
    """Return the rows of each trace, in the order in which the traces first appear."""
    if "trace" not in table.column_names or not len(table):
        return [np.arange(len(table))] if len(table) else []
    codes = np.asarray(table["trace"].combine_chunks().dictionary_encode().indices)
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
