"""How a result depends on the parameters, accumulated one part at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wavecast.sweeps.columns import FACTOR_SUFFIX
from wavecast.sweeps.folder import Folder

MOST_GRID_LEVELS = 256
MOST_SAMPLED_LEVELS = 32
LOG_RATIO = 100
"""Bins are spaced logarithmically if the largest value is this many times the smallest."""
BATCH_ROWS = 100_000

_TOTALS = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}


@dataclass
class Levels:
    """The levels by which a column is grouped: its distinct values, or else `most` bins."""

    most: int
    seen: set[Any] = field(default_factory=set)
    low: float = math.inf
    high: float = -math.inf

    def add(self, values: pd.Series[Any]) -> None:
        if values.dtype.kind in "if" and values.count():
            self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
            if len(self.seen) <= self.most:
                self.seen.update(values.dropna().unique()[: self.most + 1])

    def of(self, values: pd.Series[Any]) -> Any:
        """Return each value, or the middle of its bin."""
        if len(self.seen) <= self.most:
            return values
        spaced = np.geomspace if 0 < LOG_RATIO * self.low <= self.high else np.linspace
        marks = spaced(self.low, self.high, 2 * self.most + 1)
        bins = np.searchsorted(marks[2:-1:2], values, side="right")
        return np.where(values.isna(), np.nan, marks[1::2][bins])


def summary(folder: Folder, by: Sequence[str], objective: str, bins: int) -> pd.DataFrame:
    totals = None
    for frame, values in _binned(folder, by, objective, bins):
        totals = _added(totals, frame, values, by)
    if totals is None:
        return pd.DataFrame(columns=["trace", *by, "points", "mean", "best"])
    goals = folder.manifest()["study"]["objectives"]
    default = "max" if objective in ("speedup", "overlap") else "min"
    columns = {
        "points": totals["count"],
        "mean": totals["sum"] / totals["count"],
        "best": totals[goals.get(objective, default)],
    }
    return pd.DataFrame(columns).reset_index()


def influence(folder: Folder, keys: list[str], columns: list[str], points: int) -> pd.DataFrame:
    # A parameter given as `0.5x` is grouped by its factor, since its value depends on the device.
    names = {key + FACTOR_SUFFIX if key + FACTOR_SUFFIX in columns else key: key for key in keys}
    manifest = folder.manifest()
    is_grid, each = manifest["study"]["method"] == "grid", points // len(manifest["traces"])
    bins = MOST_GRID_LEVELS if is_grid else min(MOST_SAMPLED_LEVELS, max(2, math.isqrt(each)))
    totals: dict[str, pd.DataFrame] = {}
    squares = None
    for frame, values in _binned(folder, list(names), "makespan_ns", bins):
        logs = pd.Series(np.log(np.maximum(values, 1)))
        squares = _added(squares, frame, logs**2, [])
        totals = {name: _added(totals.get(name), frame, logs, [name]) for name in names}
    rows = [
        (trace, names[name], _share(levels, squares["sum"][str(trace)], is_grid))
        for name, table in totals.items()
        for trace, levels in table.groupby(level="trace")
        if squares is not None and len(levels) > 1
    ]
    shares = pd.DataFrame(rows, columns=["trace", "parameter", "share"])
    return shares.sort_values(["trace", "share"], ascending=[True, False], ignore_index=True)


def _share(levels: pd.DataFrame, squares: float, is_grid: bool) -> float:
    """Return the share of the variance that lies between the levels, as in a one-way ANOVA."""
    count = levels["count"].sum()
    centre = levels["sum"].sum() ** 2 / count
    total, between = squares - centre, (levels["sum"] ** 2 / levels["count"]).sum() - centre
    if total <= 1e-13 * squares:
        return 0.0
    if not is_grid and count > len(levels):
        # In a sample, the levels' means differ by chance too: Kelley's epsilon squared.
        between -= (len(levels) - 1) * (total - between) / (count - len(levels))
    return float(np.clip(between / total, 0, 1))


def _binned(
    folder: Folder, by: Sequence[str], objective: str, bins: int
) -> Iterator[tuple[pd.DataFrame, pd.Series[float]]]:
    """Yield the `ok` points in batches: the columns *by* as levels, and the objective's values."""
    levels = {name: Levels(bins) for name in by}
    for table in _batches(folder, by):
        for name, each in levels.items():
            each.add(table[name].to_pandas())
    for table in _batches(folder, ["trace", "status", objective, *by]):
        frame = table.to_pandas(categories=["trace", "status"])
        frame = frame[(frame["status"] == "ok") & frame[objective].notna()]
        if len(frame):
            binned = {name: each.of(frame[name]) for name, each in levels.items()}
            yield frame.assign(**binned), frame[objective].astype(float)


def _batches(folder: Folder, columns: Sequence[str]) -> Iterator[pa.Table]:
    """Join small parts, since grouping one costs about as much as grouping a large one."""
    held, rows = [], 0
    for table in folder.tables(list(dict.fromkeys(columns))):
        held.append(table)
        rows += len(table)
        if rows >= BATCH_ROWS:
            yield pa.concat_tables(held)
            held, rows = [], 0
    if held:
        yield pa.concat_tables(held)


def _added(
    totals: pd.DataFrame | None, frame: pd.DataFrame, values: pd.Series[float], by: Sequence[str]
) -> pd.DataFrame:
    keys = ["trace", *by]
    groups = values.groupby([frame[key] for key in keys], dropna=False, observed=True)
    found = groups.agg(list(_TOTALS)).reset_index().astype({"trace": str})
    both = found if totals is None else pd.concat([totals.reset_index(), found])
    return both.groupby(keys, dropna=False).agg(_TOTALS)
