"""Limits on the slowdown of a makespan, a kernel or a region."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from wavecast.comparison.tables import parse_share
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.table.ops import Op
from wavecast.traces.table.regions import in_region
from wavecast.traces.table.spans import busy_ns
from wavecast.traces.table.trace import Trace

OPTION = "--max-slowdown"
WHOLE = "makespan"


class Limit(NamedTuple):
    scope: str
    """`makespan`, `kernel:NAME` or `region:NAME`."""
    share: float

    def part_ns(self, trace: Trace, has_calls: bool) -> float:
        """Return the time of the kernel or region in a run, or NaN if it has none."""
        kind, _, name = self.scope.partition(":")
        if kind == "kernel":
            named = np.asarray(pc.equal(trace.column("name"), name).fill_null(False))
        else:
            named = in_region(trace, name)
        on_host = (trace.ops == Op.HOST) & has_calls & ~trace.known("end_ns")
        starts = np.where(on_host, trace.values("call_start_ns"), trace.values("start_ns"))
        ends = np.where(on_host, trace.values("call_end_ns"), trace.values("end_ns"))
        timed = trace.known("start_ns") & trace.known("end_ns") & (trace.is_command | has_calls)
        timed |= on_host & trace.known("call_start_ns") & trace.known("call_end_ns")
        rows = np.flatnonzero(named & timed & ((trace.ops == Op.KERNEL) | (kind == "region")))
        if not len(rows):
            return np.nan
        if kind == "kernel":
            return float((ends[rows] - starts[rows]).sum())
        # Time each visit to the region separately, to leave out the work between visits.
        visits = np.flatnonzero(np.diff(np.cumsum(timed & ~named)[rows], prepend=-1))
        return busy_ns(
            np.minimum.reduceat(starts[rows], visits), np.maximum.reduceat(ends[rows], visits)
        )


def parse_limits(values: str | float | Sequence[str | float]) -> list[Limit]:
    listed = [values] if isinstance(values, str | int | float) else values
    limits: dict[str, Limit] = {}
    for limit in map(_parse, listed):
        if limits.setdefault(limit.scope, limit) is not limit:
            raise InputError(f"{OPTION}: {quote(limit.scope)} has two limits")
    if not limits:
        raise InputError(f"{OPTION}: there is no limit")
    return list(limits.values())


def _parse(value: str | float) -> Limit:
    scope, equals, share = str(value).rpartition("=")
    kind, _, name = (part.strip() for part in scope.partition(":"))
    if (equals or ":" in share) and (kind.lower() not in ("kernel", "region") or not name):
        raise InputError(f"{OPTION} {quote(value)}: expected 5%, kernel:NAME=5% or region:NAME=5%")
    return Limit(f"{kind.lower()}:{name}" if equals else WHOLE, parse_share(share, OPTION))
