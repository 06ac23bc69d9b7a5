"""The runs that a report puts above each other."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wavecast.formatting import duration
from wavecast.prediction import Prediction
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


@dataclass(frozen=True, eq=False)
class Panel:
    """One timeline. Only a prediction knows its waits and its critical path."""

    title: str
    trace: Trace
    span: Span
    prediction: Prediction | None = None

    @staticmethod
    def of(title: str, run: Trace | Prediction) -> Panel:
        if isinstance(run, Trace):
            return Panel(title, run, measured_span(run) or Span(0, 0, False))
        # A program that is refused keeps the times that it came with, which are not predicted.
        ran = run.status in ("ok", "incomplete", "deadlock")
        trace = run.to_trace() if ran else run.program.take(np.zeros(0, np.int64))
        return Panel(title, trace, measured_span(trace) or Span(0, 0, False), run)

    @property
    def headline(self) -> str:
        found = self.prediction
        if found and found.status != "ok":
            return found.status
        time = duration(self.span.length_ns)
        if found and found.to_narrow:
            return (
                f"{time} ({duration(found.makespan_low_ns)} to {duration(found.makespan_high_ns)})"
            )
        return time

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
        # The path may pass through only a part of a command.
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
        if self.prediction is None or not self.prediction.makespan_ns:
            names = ("row", "kind", "start", "end", "cause")
            return pd.DataFrame(dict.fromkeys(names, np.zeros(0, int)))
        path = self.prediction.critical_path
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
        if self.prediction is None:
            queued = self.trace.known("queued_ns") & self.trace.known("start_ns")
            wait_ns = self.trace.values("start_ns") - self.trace.values("queued_ns")
            return {"waited": pd.DataFrame({"cause_unknown": wait_ns * queued}, self.trace.ids)}
        others = ["name", "op", "wait_ns", "solo_ns", "running_ns", "slowdown_ns"]
        tables = {"waited": self.prediction.waits, "slowed": self.prediction.slowdowns}
        return {
            verb: table.set_index("id").drop(columns=others, errors="ignore")
            for verb, table in tables.items()
        }

    def _spans(self, wanted: Array, prefix: str, kinds: Array) -> pd.DataFrame:
        first, last = f"{prefix}start_ns", f"{prefix}end_ns"
        rows = np.flatnonzero(wanted & self.trace.known(first) & self.trace.known(last))
        starts, ends = (self.trace.values(n)[rows] - self.span.origin_ns for n in (first, last))
        columns = {"row": rows, "kind": kinds[rows], "start": starts}
        return pd.DataFrame({**columns, "end": np.maximum(starts, ends)})
