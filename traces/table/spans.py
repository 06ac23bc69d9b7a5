"""How long a timeline lasts, and arithmetic on intervals of integer nanoseconds."""

from typing import NamedTuple

import numpy as np

from wavecast.traces.table.trace import Array, Trace


class Span(NamedTuple):
    """Where a timeline starts on its own clock, and its makespan."""

    origin_ns: int
    length_ns: int
    has_calls: bool
    """Whether this is the span of the host's calls too, or of the commands alone."""


def measured_span(trace: Trace) -> Span | None:
    """Return the span from the first call to the last end, or None if the trace has no times.

    Without call times, that is the command span.
    """
    starts = _known(trace, "call_start_ns")
    ends = np.concatenate([_known(trace, "call_end_ns"), _known(trace, "end_ns")])
    if not len(starts) or not len(ends):
        return command_span(trace)
    return Span(int(starts.min()), int(ends.max()) - int(starts.min()), True)


def command_span(trace: Trace, first: str | None = None) -> Span | None:
    """Return the span from the commands' earliest time in column *first* to their last end."""
    starts = _known(trace, first or first_column(trace), trace.is_command)
    ends = _known(trace, "end_ns", trace.is_command)
    if not len(starts) or not len(ends):
        return None
    return Span(int(starts.min()), int(ends.max()) - int(starts.min()), False)


def first_column(*traces: Trace) -> str:
    """Return where command spans start: `queued_ns` if all traces have it, else `start_ns`."""
    queued = all((trace.known("queued_ns") & trace.is_command).any() for trace in traces)
    return "queued_ns" if queued else "start_ns"


def busy_ns(starts: Array, ends: Array) -> int:
    """Return the time that at least one of the intervals covers."""
    # Sorting starts and ends separately does not change how many intervals cover any instant.
    starts, ends = np.sort(starts), np.sort(ends)
    return int((ends - np.maximum(starts, np.concatenate([starts[:1], ends[:-1]]))).sum())


def overlap_ns(starts: Array, ends: Array, one: Array, other: Array) -> int:
    """Return the time covered both by an interval in the mask *one* and by one in *other*."""
    apart = busy_ns(starts[one], ends[one]) + busy_ns(starts[other], ends[other])
    return apart - busy_ns(starts[one | other], ends[one | other])


def _known(trace: Trace, name: str, rows: Array | bool = True) -> Array:
    return np.asarray(trace.values(name)[trace.known(name) & rows])


def busy_shares(starts: Array, ends: Array, edges: Array) -> Array:
    """Return the mean number of intervals active in each bin. *edges* are even, from 0."""

    def time_since(times: Array) -> Array:
        bins = np.searchsorted(edges, times)
        counts = np.cumsum(np.bincount(bins, minlength=len(edges) + 1))[:-1]
        return np.asarray(counts * edges - np.cumsum(np.bincount(bins, times, len(edges) + 1))[:-1])

    return np.asarray(np.round(np.diff(time_since(starts) - time_since(ends)) / edges[1], 7))
