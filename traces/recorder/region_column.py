"""From the beginnings and ends of regions in a journal to the region of each call."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from wavecast.traces.base.errors import quote
from wavecast.traces.recorder.declared import KINDS
from wavecast.traces.recorder.history import NONE, History, latest
from wavecast.traces.table.regions import SEPARATOR
from wavecast.traces.table.schema import TEXT
from wavecast.traces.table.trace import Array, Trace

_MOST_NOTES = 5
_DEEPEST = 32
"""A loop that begins a region and never ends it would otherwise give ever longer paths."""


def region_column(history: History, numbers: Array) -> pa.Array:
    """Return the path of the regions that were open at the calls with these record numbers."""
    marks, rows = history.rows("REGION_"), history.at_numbers(numbers)
    found = latest(history.threads[marks], marks, history.threads[rows], rows)
    return pa.array(_paths_after(history, marks), TEXT).take(pa.array(found, mask=found == NONE))


def empty_region_notes(history: History, trace: Trace) -> list[str]:
    begun = history.numbers[history.rows("REGION_BEGIN")]
    names = history.records.texts("NAME", begun).drop_null().unique()
    paths = trace.column("region").unique().drop_null().to_pylist()
    seen = {name for path in paths for name in path.split(SEPARATOR)}
    unseen = (name for name in names.to_pylist() if not seen.issuperset(name.split(SEPARATOR)))
    return [
        f"The region {quote(name)} holds no calls. A region covers only the thread that opened it."
        for name, _ in zip(unseen, range(_MOST_NOTES), strict=False)
    ]


def _paths_after(history: History, marks: Array) -> list[str | None]:
    """Return the path that each mark leaves open on its thread."""
    names = history.records.texts("NAME", history.numbers[marks]).fill_null("").to_pylist()
    beginnings = np.asarray(history.kinds[marks] == KINDS["REGION_BEGIN"]).tolist()
    stacks: dict[int, list[str]] = defaultdict(list)
    paths = []
    for thread, name, begins in zip(
        history.threads[marks].tolist(), names, beginnings, strict=True
    ):
        opened = stacks[thread]
        if begins:
            opened.append(name)
        else:
            _end(opened, name)
        paths.append(SEPARATOR.join(filter(None, opened[-_DEEPEST:])) or None)
    return paths


def _end(opened: list[str], name: str) -> None:
    """End the innermost region, or the innermost of a name: coroutines end theirs in any order."""
    for place in reversed(range(len(opened))):
        if name in ("", opened[place]):
            del opened[place]
            return
