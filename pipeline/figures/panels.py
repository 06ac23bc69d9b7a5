"""A panel is the timeline of one run. A figure stacks several on one time axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from wavecast.formatting import duration
from wavecast.kernel_names import short_names_in
from wavecast.models.analysis.doubts import Doubt
from wavecast.models.analysis.explanation import Explanation
from wavecast.models.analysis.kernels import KernelReport
from wavecast.traces.capture.calls import time_between_calls
from wavecast.traces.table.ops import LAST_TRANSFER, OP_NAMES, Op
from wavecast.traces.table.spans import Span, measured_span
from wavecast.traces.table.trace import Array, Trace

KINDS = (
    *("kernel", "upload", "download"),
    *("host work", "between calls", "calls and driver", "host waits"),
)
KERNEL, UPLOAD, DOWNLOAD, HOST, BETWEEN, OVERHEAD, BLOCKED = range(len(KINDS))
MOST_WAITS_LISTED = 8

_KIND_OF_OP = np.full(len(Op), OVERHEAD)
_KIND_OF_OP[[Op.KERNEL, Op.COPY, Op.FILL]] = KERNEL
_KIND_OF_OP[[Op.WRITE, Op.UNMAP]] = UPLOAD
_KIND_OF_OP[[Op.READ, Op.MAP]] = DOWNLOAD
_KIND_OF_OP[Op.HOST] = HOST


class Forecast(Protocol):
    """What a `Prediction` tells beyond its timeline. Some of it takes many runs of the engine."""

    @property
    def status(self) -> str: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def makespan_ns(self) -> int | None: ...
    @property
    def makespan_low_ns(self) -> int | None: ...
    @property
    def makespan_high_ns(self) -> int | None: ...
    @property
    def to_narrow(self) -> str | None: ...
    @property
    def doubts(self) -> list[Doubt]: ...
    @property
    def bottleneck(self) -> str: ...
    @property
    def overlap(self) -> float: ...
    @property
    def utilisation(self) -> dict[str, float]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def explanation(self) -> Explanation: ...
    @property
    def kernel_reports(self) -> list[KernelReport]: ...


@dataclass(frozen=True, eq=False)
class Panel:
    """One timeline. Only a predicted one has the causes of waits and a critical path."""

    title: str
    trace: Trace
    span: Span
    forecast: Forecast | None = None
    divergence: dict[str, Any] | None = None
    """Where this run first parts from that of the next panel, as in a comparison's `to_dict`."""

    @staticmethod
    def of(title: str, trace: Trace, forecast: Forecast | None = None) -> Panel:
        # A program that cannot run keeps its input's times, which must not be drawn as predicted.
        if forecast and forecast.status not in ("ok", "incomplete", "deadlock"):
            trace = trace.take(np.zeros(0, np.int64))
        return Panel(title, trace, measured_span(trace) or Span(0, 0, False), forecast)

    @property
    def outcome(self) -> str:
        """The makespan, or the status if that is not `ok`."""
        status = self.forecast.status if self.forecast else "ok"
        return duration(self.span.length_ns) if status == "ok" else status

    @property
    def makespan_range(self) -> str:
        found = self.forecast
        if not (found and found.status == "ok" and found.to_narrow):
            return ""
        low, high = duration(found.makespan_low_ns), duration(found.makespan_high_ns)
        return "" if low == high else f"{low} to {high}"

    @property
    def is_predicted_ok(self) -> bool:
        return self.forecast is not None and self.forecast.status == "ok"

    @cached_property
    def work(self) -> pd.DataFrame:
        """The commands that ran, and all of the host's time."""
        trace, ops = self.trace, self.trace.ops
        timed = trace.known("start_ns") & trace.known("end_ns")
        works = timed & ((ops <= LAST_TRANSFER) | (ops == Op.HOST))
        ran = self._spans(works, _KIND_OF_OP[ops], trace.values("start_ns"), trace.values("end_ns"))
        spans = pd.concat([ran, self._calls(timed)], ignore_index=True)
        rows = spans["row"].to_numpy()
        # The critical path may cover only a part of a command.
        running = self.path[self.path["cause"] != "driver"].groupby(["row", "kind"])
        keys = pd.MultiIndex.from_frame(spans[["row", "kind"]])
        first, last = running["start"].min().reindex(keys), running["end"].max().reindex(keys)
        path_start = np.maximum(first.to_numpy(float), spans["start"])
        path_end = np.minimum(last.to_numpy(float), spans["end"])
        return spans.assign(
            queue=trace.values("queue")[rows],
            thread=trace.values("thread")[rows],
            critical=path_start < path_end,
            path_start=path_start,
            path_end=path_end,
        )

    @cached_property
    def path(self) -> pd.DataFrame:
        """The segments of the critical path."""
        if self.forecast is None or not self.forecast.makespan_ns:
            names = ("row", "kind", "start", "end", "cause")
            return pd.DataFrame(dict.fromkeys(names, np.zeros(0, int)))
        path = self.forecast.explanation.critical_path
        rows, cause = pd.Index(self.trace.ids).get_indexer(pd.Index(path["id"])), path["cause"]
        before_call = path["end_ns"] <= self.trace.values("call_start_ns")[rows]
        kinds = np.select(
            [cause.isin(["kernel", "transfer"]), cause.isin(["host", "setup"])],
            [_KIND_OF_OP[self.trace.ops[rows]], np.where(before_call, BETWEEN, HOST)],
            OVERHEAD,
        )
        times = {edge: path[f"{edge}_ns"] - self.span.origin_ns for edge in ("start", "end")}
        return pd.DataFrame({"row": rows, "kind": kinds, **times, "cause": cause})

    def busy(self, resource: int) -> pd.DataFrame:
        """Return the spans of a kind. The host is busy whenever it does not wait."""
        kinds = (HOST, BETWEEN, OVERHEAD) if resource == HOST else (resource,)
        return self.work[self.work["kind"].isin(kinds)]

    @cached_property
    def longest_waits(self) -> pd.DataFrame:
        """The launches and transfers that waited longest, by row, with the time for each cause."""
        rows = self.work.loc[self.work["kind"] < HOST, "row"].to_numpy()
        causes = self._delays["waited"].reindex(self.trace.ids[rows], fill_value=0).set_axis(rows)
        totals_ns = causes.sum(axis=1)
        worst = totals_ns[totals_ns > 0].nlargest(MOST_WAITS_LISTED)
        causes = causes.loc[worst.index]
        return causes.loc[:, causes.any()].assign(wait_ns=worst)

    @cached_property
    def diverging_row(self) -> int | None:
        if not self.divergence:
            return None
        rows = np.flatnonzero(self.trace.ids == self.divergence["id"])
        return int(rows[0]) if len(rows) else None

    @cached_property
    def short_names(self) -> dict[str, str]:
        return short_names_in(self.trace)

    def end_ns(self, row: int) -> int:
        return int(self.trace.values("end_ns")[row]) - self.span.origin_ns

    def names(self, rows: Array) -> list[str]:
        """Return each row's name, or else its op."""
        names = self.trace.column("name").take(rows).to_pylist()
        return [
            name or OP_NAMES[op]
            for name, op in zip(names, self.trace.ops[rows].tolist(), strict=True)
        ]

    def delays(self, rows: Array) -> list[dict[str, dict[str, int]]]:
        """Return, for each row, the nanoseconds that it `waited` and was `slowed`, by cause."""
        found: list[dict[str, dict[str, int]]] = [{} for _ in rows]
        for verb, table in self.delay_tables(rows).items():
            causes, times_ns = list(table.columns), table.to_numpy()
            cells = np.column_stack([*np.nonzero(times_ns > 0), times_ns[times_ns > 0]])
            for index, cause, time_ns in cells.astype(np.int64).tolist():
                found[index].setdefault(verb, {})[causes[cause]] = time_ns
        return found

    def delay_tables(self, rows: Array) -> dict[str, pd.DataFrame]:
        """Return the same as a table for each verb, with a column for each cause."""
        return {
            verb: table.reindex(self.trace.ids[rows], fill_value=0).rename(
                columns=lambda name: name.removesuffix("_ns")
            )
            for verb, table in self._delays.items()
        }

    @cached_property
    def _delays(self) -> dict[str, pd.DataFrame]:
        if self.forecast is None:
            queued = self.trace.known("queued_ns") & self.trace.known("start_ns")
            wait_ns = self.trace.values("start_ns") - self.trace.values("queued_ns")
            return {"waited": pd.DataFrame({"cause_unknown_ns": wait_ns * queued}, self.trace.ids)}
        others = ["name", "op", "wait_ns", "solo_ns", "running_ns", "slowdown_ns"]
        why = self.forecast.explanation
        return {
            verb: table.set_index("id").drop(columns=others, errors="ignore")
            for verb, table in (("waited", why.waits), ("slowed", why.slowdowns))
        }

    def _calls(self, timed: Array) -> pd.DataFrame:
        """Return the host's time before each call, its own time inside, and what follows that."""
        trace, is_host = self.trace, self.trace.ops == Op.HOST
        called = trace.known("call_start_ns") & trace.known("call_end_ns")
        starts, ends = trace.values("call_start_ns"), trace.values("call_end_ns")
        leads = np.where(trace.known("lead_ns"), trace.values("lead_ns"), time_between_calls(trace))
        blocks = np.isin(trace.ops, (Op.FINISH, Op.WAIT)) | trace.values("blocking") | is_host
        own_ends = np.minimum(starts + trace.values("call_ns"), ends)
        own_ends = np.where(trace.known("call_ns") | blocks, own_ends, ends)
        # Host work that has no times of its own fills its call.
        rest = np.where(is_host & ~timed, HOST, BLOCKED)
        rest_ends = np.where(is_host & timed, trace.values("start_ns"), ends)
        parts = [
            self._spans(called, BETWEEN, starts - leads, starts),
            self._spans(called, OVERHEAD, starts, own_ends),
            self._spans(called, rest, own_ends, rest_ends),
        ]
        spans = pd.concat(parts, ignore_index=True)
        spans[["start", "end"]] = spans[["start", "end"]].clip(0, self.span.length_ns)
        # A single nanosecond is what rounding leaves.
        return spans[spans["end"] - spans["start"] > 1]

    def _spans(self, wanted: Array, kinds: Array | int, starts: Array, ends: Array) -> pd.DataFrame:
        rows = np.flatnonzero(wanted)
        starts, ends = starts[rows] - self.span.origin_ns, ends[rows] - self.span.origin_ns
        columns = {"row": rows, "kind": np.broadcast_to(kinds, len(wanted))[rows], "start": starts}
        return pd.DataFrame({**columns, "end": np.maximum(starts, ends)})


def fastest(panels: Sequence[Panel]) -> list[Panel]:
    """Return the predictions with the shortest makespan, unless none is slower."""
    rivals = [panel for panel in panels if panel.is_predicted_ok]
    least_ns = min((panel.span.length_ns for panel in rivals), default=0)
    found = [panel for panel in rivals if panel.span.length_ns == least_ns]
    return found if len(found) < len(rivals) else []
