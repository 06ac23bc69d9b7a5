"""A panel is the timeline of one run. A figure stacks several on one time axis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from wavecast.formatting import duration
from wavecast.models.analysis.explanation import Explanation
from wavecast.models.analysis.kernels import KernelReport
from wavecast.traces.table.ops import LAST_TRANSFER, OP_NAMES, Op
from wavecast.traces.table.spans import Span, measured_span
from wavecast.traces.table.trace import Array, Trace

KINDS = ("kernel", "upload", "download", "host work", "host waits", "calls and driver")
KERNEL, UPLOAD, DOWNLOAD, HOST, BLOCKED, OVERHEAD = range(len(KINDS))

_RUNNING = ("kernel", "transfer", "host", "setup")
_KIND_OF_OP = np.full(len(Op), OVERHEAD)
_KIND_OF_OP[[Op.KERNEL, Op.COPY, Op.FILL]] = KERNEL
_KIND_OF_OP[[Op.WRITE, Op.UNMAP]] = UPLOAD
_KIND_OF_OP[[Op.READ, Op.MAP]] = DOWNLOAD
_KIND_OF_OP[Op.HOST] = HOST


class Forecast(NamedTuple):
    """What a prediction tells beyond its timeline. The fields are those of `Prediction`."""

    status: str
    reason: str | None
    makespan_ns: int | None
    makespan_low_ns: int | None
    makespan_high_ns: int | None
    to_narrow: str | None
    bottleneck: str
    overlap: float
    notes: tuple[str, ...]
    explanation: Explanation
    kernel_reports: list[KernelReport]


@dataclass(frozen=True, eq=False)
class Panel:
    """One timeline. Only a predicted one has the causes of waits and a critical path."""

    title: str
    trace: Trace
    span: Span
    forecast: Forecast | None = None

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
        return f"{duration(found.makespan_low_ns)} to {duration(found.makespan_high_ns)}"

    @cached_property
    def work(self) -> pd.DataFrame:
        """The commands and host work that ran, and the calls in which the host waited."""
        trace, ops = self.trace, self.trace.ops
        waits = np.isin(ops, (Op.FINISH, Op.WAIT)) | (trace.values("blocking") & trace.is_command)
        works = (ops <= LAST_TRANSFER) | (ops == Op.HOST)
        timed = trace.known("start_ns") & trace.known("end_ns")
        parts = [
            self._spans(works, "", _KIND_OF_OP[ops]),
            self._spans((ops == Op.HOST) & ~timed, "call_", _KIND_OF_OP[ops]),
            self._spans(waits, "call_", np.full(len(trace), BLOCKED)),
        ]
        spans = pd.concat(parts, ignore_index=True)
        rows = spans["row"].to_numpy()
        # The critical path may cover only a part of a command.
        running = self.path[self.path["cause"].isin(_RUNNING)].groupby("row")
        first, last = running["start"].min().reindex(rows), running["end"].max().reindex(rows)
        path_start = np.maximum(first.to_numpy(float), spans["start"])
        path_end = np.minimum(last.to_numpy(float), spans["end"])
        return spans.assign(
            queue=trace.values("queue")[rows],
            thread=trace.values("thread")[rows],
            critical=(path_start < path_end) & (spans["kind"] != BLOCKED),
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
        kinds = np.select(
            [cause.isin(["kernel", "transfer"]), cause.isin(["host", "setup"])],
            [_KIND_OF_OP[self.trace.ops[rows]], HOST],
            OVERHEAD,
        )
        times = {edge: path[f"{edge}_ns"] - self.span.origin_ns for edge in ("start", "end")}
        return pd.DataFrame({"row": rows, "kind": kinds, **times, "cause": cause})

    def names(self, rows: Array) -> list[str]:
        """Return each row's name, or else its op."""
        names = self.trace.column("name").take(rows).to_pylist()
        return [name or OP_NAMES[op] for name, op in zip(names, self.trace.ops[rows], strict=True)]

    def delays(self, rows: Array) -> list[dict[str, dict[str, int]]]:
        """Return, for each row, the nanoseconds that it `waited` and was `slowed`, by cause."""
        found: list[dict[str, dict[str, int]]] = [{} for _ in rows]
        for verb, table in self._delays.items():
            chosen = table.reindex(self.trace.ids[rows], fill_value=0)
            causes = [name.removesuffix("_ns") for name in chosen.columns]
            times_ns = chosen.to_numpy()
            for index, cause in zip(*np.nonzero(times_ns > 0), strict=True):
                found[index].setdefault(verb, {})[causes[cause]] = int(times_ns[index, cause])
        return found

    @cached_property
    def _delays(self) -> dict[str, pd.DataFrame]:
        if self.forecast is None:
            queued = self.trace.known("queued_ns") & self.trace.known("start_ns")
            wait_ns = self.trace.values("start_ns") - self.trace.values("queued_ns")
            return {"waited": pd.DataFrame({"cause_unknown": wait_ns * queued}, self.trace.ids)}
        others = ["name", "op", "wait_ns", "solo_ns", "running_ns", "slowdown_ns"]
        why = self.forecast.explanation
        return {
            verb: table.set_index("id").drop(columns=others, errors="ignore")
            for verb, table in (("waited", why.waits), ("slowed", why.slowdowns))
        }

    def _spans(self, wanted: Array, prefix: str, kinds: Array) -> pd.DataFrame:
        first, last = f"{prefix}start_ns", f"{prefix}end_ns"
        rows = np.flatnonzero(wanted & self.trace.known(first) & self.trace.known(last))
        starts, ends = (self.trace.values(n)[rows] - self.span.origin_ns for n in (first, last))
        columns = {"row": rows, "kind": kinds[rows], "start": starts}
        return pd.DataFrame({**columns, "end": np.maximum(starts, ends)})
