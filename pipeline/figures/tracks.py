"""A timeline's tracks: which spans go on which, and how to aggregate too many spans."""

import heapq
from collections.abc import Iterator

import numpy as np
import pandas as pd

from wavecast.figures.panels import DOWNLOAD, HOST, KERNEL, UPLOAD, Panel
from wavecast.traces.table.spans import busy_shares
from wavecast.traces.table.trace import Array

RESOURCES = {HOST: "host", UPLOAD: "to device", KERNEL: "compute", DOWNLOAD: "to host"}


def tracks(panel: Panel, by: str, most: int | None = None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each track's name and spans. Queues or threads after the first *most* share one."""
    work = panel.work
    on_host = work["kind"] >= HOST
    if by == "queue":
        alone = work.loc[on_host, "thread"].nunique() == 1
        for name, spans in _numbered(work[on_host], "thread", most):
            yield "host" if alone else name, spans
        yield from _numbered(work[~on_host], "queue", most)
        return
    for kind, name in RESOURCES.items():
        spans = work[on_host if kind == HOST else work["kind"] == kind]
        if len(spans):
            yield name, spans


def _numbered(
    spans: pd.DataFrame, column: str, most: int | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    numbers = np.unique(spans[column])
    cap = numbers[most] if most and len(numbers) > most + 1 else None
    for _, part in spans.groupby(spans[column].clip(upper=cap)):
        count = part[column].nunique()
        yield f"{column} {part[column].min()}" if count == 1 else f"{count:,} more {column}s", part


def levels(spans: pd.DataFrame) -> Array:
    """Stack overlapping spans within a track: return the lowest free level for each."""
    starts, ends = spans["start"].to_numpy(), spans["end"].to_numpy()
    order, found = np.lexsort((ends, starts)), np.zeros(len(spans), np.int64)
    # Most spans touch no other.
    joins = starts[order[1:]] < np.maximum.accumulate(ends[order])[:-1]
    order = order[(np.append(joins, False) | np.append(False, joins))[: len(order)]]
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for index, start, end in np.column_stack([order, starts[order], ends[order]]).tolist():
        while busy and busy[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        found[index] = level = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (end, level))
    return found


def coverage(spans: pd.DataFrame, edges: Array) -> Array:
    """Return the share of each interval between *edges* in which any of the spans runs."""
    starts, ends = np.sort(spans["start"]), np.sort(spans["end"])
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    return np.asarray(np.clip(busy_shares(starts, ends, edges), 0, 1))


def stretches(spans: pd.DataFrame, edges: Array) -> Iterator[tuple[float, float, float]]:
    """Merge adjacent intervals that are about equally busy. Yield start, end and busy share."""
    shares = coverage(spans, edges)
    steps = np.ceil(shares * 10)
    cuts = [0, *(np.flatnonzero(np.diff(steps)) + 1), len(steps)]
    for first, last in zip(cuts[:-1], cuts[1:], strict=True):  # noqa: RUF007
        if steps[first]:
            yield float(edges[first]), float(edges[last]), float(shares[first:last].mean())
