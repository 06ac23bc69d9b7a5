"""Reports on runs: predictions, measured traces and comparisons."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wavecast.advice import Advice, advise
from wavecast.comparison import Comparison
from wavecast.formatting import cell, duration
from wavecast.prediction import Prediction
from wavecast.reports.figure import PALETTE, Figure, Spec, label, layer, number, text
from wavecast.reports.lanes import VIEWS
from wavecast.reports.page import Page, Section, Table, Tile
from wavecast.reports.panels import Panel
from wavecast.reports.timeline import timeline, utilisation
from wavecast.traces.base.contents import rereadable
from wavecast.traces.base.errors import InputError
from wavecast.traces.reading import read_trace
from wavecast.traces.table.spans import Span

MOST_ROWS_ADVISED = 20_000
MOST_PROGRAMS_DRAWN = 4
MOST_BARS = 40


@dataclass(frozen=True)
class Runs:
    """What one report shows."""

    title: str
    panels: Sequence[Panel]
    errors: dict[str, Any] = field(default_factory=dict)
    """A comparison's `to_dict`."""
    advice: Advice | None = None
    notes: Sequence[str] = ()

    @property
    def predicted(self) -> list[tuple[str, Prediction]]:
        return [(panel.title, panel.prediction) for panel in self.panels if panel.prediction]

    def figure(self, by: str = "queue") -> Figure:
        return timeline(self.panels, by)

    def summary(self) -> Page:
        """Return the short form, for a notebook."""
        sections = [self._advice()] if self.advice is not None else []
        return Page(self.title, [*self._tiles()], [*sections, self._notes()], self._warnings())

    def page(self) -> Page:
        how = "Hover for waits and their causes. Ctrl and the wheel zoom; drag to pan; "
        views = {f"by {by}": self.figure(by) for by in VIEWS}
        busy = "The share of each interval in which anything runs on the resource."
        assumed = [line for _, each in self.predicted for line in each.assumptions]
        sections = [
            Section("Timeline", f"{how}double-click to see it all.", views),
            self._advice(),
            self._critical_path(),
            *self._errors(),
            Section("Utilisation", busy, {"": utilisation(self.panels)}),
            self._waits(),
            Section("Assumptions", items=list(dict.fromkeys(assumed))),
            self._notes(),
        ]
        return Page(self.title, [*self._tiles()], sections, self._warnings())

    def _warnings(self) -> list[str]:
        failed = [f"{title}: {p.status}: {p.reason}" for title, p in self.predicted if p.reason]
        problems = self.errors.get("problems", [])
        # Unpaired rows have a section of their own.
        return [*failed, *(line for line in problems if not line.startswith("unpaired rows"))]

    def _tiles(self) -> Iterator[Tile]:
        for panel in self.panels:
            value, _, spread = panel.headline.partition(" (")
            found, details = panel.prediction, [spread.removesuffix(")")]
            if found and found.status == "ok" and len(self.panels) > 1:
                details.append(f"bottleneck: {found.bottleneck}")
            yield Tile(panel.title, value, "; ".join(filter(None, details)))
        if (error := self.errors.get("makespan_error")) is not None:
            many = "programs" in self.errors
            name, value = ("mean error", f"{error:.1%}") if many else ("error", f"{error:+.1%}")
            yield Tile(
                name, value, f"of the makespan; ends {cell('error', self.errors['end_error'])}"
            )
        elif len(self.panels) == 1 and (only := self.panels[0].prediction) and only.status == "ok":
            yield Tile("bottleneck", only.bottleneck)
            yield Tile("overlap", f"{only.overlap:.0%}", "of kernels with transfers")
            best = only.bounds.iloc[-1]
            yield Tile(
                "with perfect overlap", duration(best["makespan_ns"]), f"limit: {best['limit']}"
            )

    def _advice(self) -> Section:
        found = self.advice
        if found is None:
            if not self.predicted:
                return Section("Advice")
            first = self.predicted[0][1]
            if len(first.program) > MOST_ROWS_ADVISED:
                why = f"Left out above {MOST_ROWS_ADVISED:,} rows; run wavecast advise."
                return Section("Advice", items=[why])
            found = advise(first.program, first.machine, recorded_on=first.source)
        title, cards = f"Advice for {found.baseline.device}", []
        for item in found:
            gain = f"saves {duration(item.saving_ns)} ({item.saving_share or 0:.0%})"
            lines = [*(step.text for step in item.steps), *item.assumptions]
            if item.flips_with:
                lines.append(f"Uncertain: the saving is lost with {' or '.join(item.flips_with)}.")
            then = f"then it takes {duration(item.makespan_ns)}"
            name = item.title[:1].upper() + item.title[1:]
            cards.append((Tile(name, "fix" if item.saving_ns is None else gain, then), lines))
        if not cards:
            return Section(title, items=[found.summary])
        apart = " These are alternatives: their savings do not add up." * (len(cards) > 1)
        return Section(title, found.summary + apart, cards=cards)

    def _critical_path(self) -> Section:
        rows = []
        for title, found in self.predicted:
            if found.makespan_ns:
                short = found.explanation.to_dict()
                parts = {f"{cause}_ns": ns for cause, ns in short["critical_path_ns"].items()}
                bounds = {f"with_{n}_ns": b["makespan_ns"] for n, b in short["bounds"].items()}
                rows.append({"run": title, **parts, **bounds})
        table = pd.DataFrame(rows)
        table = table[sorted(table.columns, key=lambda name: name.startswith("with_"))]
        lead = "The chain of work that sets the makespan, by cause, and how short the run could be."
        return Section("Critical path", lead, table=Table.of(table))

    def _waits(self) -> Section:
        if not self.predicted:
            return Section("Waits")
        title, found = self.predicted[0]
        worst = found.waits[found.waits["wait_ns"] > 0].nlargest(8, "wait_ns")
        unused = [name for name in worst.columns if name.endswith("_ns") and not worst[name].any()]
        lead = f"From the enqueue until the command runs, by cause: {title}."
        return Section("Longest waits", lead, table=Table.of(worst.drop(columns=unused)))

    def _errors(self) -> Iterator[Section]:
        programs = pd.DataFrame(self.errors.get("programs", [])).iloc[:, :6]
        if len(programs):
            sizes = programs["makespan_error"].astype(float).abs()
            programs = programs.loc[sizes.sort_values(ascending=False).index]
            views = {"": _error_bars(programs.dropna(subset="makespan_error").head(MOST_BARS))}
            yield Section("Programs, the largest error first", "", views, Table.of(programs))
        parts = self.errors.get("divergence")
        lead = f"First divergence at {parts['command']}: {parts['reason']}." if parts else ""
        for title, key in (("op", "by_op"), ("kernel", "by_name")):
            table = Table.of(pd.DataFrame(self.errors.get(key, [])))
            yield Section(f"Error by {title}", lead * (key == "by_op"), table=table)
        yield Section(
            "Unpaired rows", table=Table.of(pd.DataFrame(self.errors.get("unpaired", [])))
        )

    def _notes(self) -> Section:
        notes = [*self.notes]
        for panel in self.panels:
            found = panel.prediction
            notes += found.notes if found else panel.trace.metadata.notes
            if found and found.makespan_ns and not panel.span.has_calls:
                notes.append(
                    "The measured run has no call times, so both timelines span the commands alone."
                    " The critical path and the advice cover the host's calls too."
                )
            if found and found.to_narrow:
                notes.append(f"To narrow the range: {found.to_narrow}")
        return Section("Notes", items=list(dict.fromkeys(notes)))


def _error_bars(programs: pd.DataFrame) -> Figure:
    rows: list[Spec] = [
        {"name": label(name), "error": error, "tip": f"{label(name)}\n{error:+.2%}"}
        for name, error in zip(programs["program"], programs["makespan_error"], strict=True)
    ]
    x = number("error", title="makespan, predicted against measured", axis={"format": "+%"})
    y, bar = text("name", sort=None, title=None), {"type": "bar", "color": PALETTE[0]}
    return Figure(
        {**layer(rows, bar, x=x, y=y, tooltip=text("tip")), "width": 700, "height": 22 * len(rows)}
    )


def compared(comparison: Comparison) -> Runs:
    errors = comparison.to_dict()
    names, notes = _worst(errors)
    panels = []
    for name in names:
        part = comparison.parts[name]
        for title, side in (("predicted", part.predicted), ("measured", part.measured)):
            if side.problem:
                continue
            trace = side.typical
            length_ns = int(side.makespans_ns[side.runs.index(side.typical)])
            panels.append(
                Panel(f"{name} {title}".strip(), trace, Span(0, length_ns, side.has_calls))
            )
    return Runs("Predicted against measured", panels, errors, notes=notes)


def saved_comparison(path: Path) -> Runs | None:
    """Return the runs in a table that `compare --out` wrote, or None for any other file."""
    with rereadable(path) as source:
        try:
            stored = (pq.read_schema(source).metadata or {}).get(b"wavecast.comparison")
        except (OSError, pa.ArrowException):
            return None
    if stored is None:
        return None
    try:
        errors, table = json.loads(stored), pd.read_parquet(source)
        names, notes = _worst(errors)
        table = table[table["paired"]]
        panels = [
            _saved_side(table, errors, n, s) for n in names for s in ("predicted", "measured")
        ]
    except (KeyError, ValueError, OSError):
        raise InputError(f"{path}: is not a table of predicted against measured runs") from None
    return Runs(path.name, panels, errors, notes=notes)


def _saved_side(table: pd.DataFrame, errors: dict[str, Any], name: str, side: str) -> Panel:
    rows = table[table["program"] == name] if name else table
    figures = next(row for row in errors["programs"] if row["program"] == name) if name else errors
    times = {f"{edge}_ns": rows[f"{side}_{edge}_ns"] for edge in ("start", "end")}
    trace = read_trace(rows[["id", "op", "queue", "name"]].assign(**times))
    length_ns = figures[f"{side}_makespan_ns"] or 0
    return Panel(f"{name} {side}".strip(), trace, Span(0, length_ns, False))


def _worst(errors: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the programs whose timelines are drawn, and a note if others are not."""
    programs = errors.get("programs", [{"program": "", "makespan_error": 0}])
    ordered = sorted(programs, key=lambda row: -abs(row["makespan_error"] or 0))
    note = f"Timelines are drawn for the {MOST_PROGRAMS_DRAWN} programs with the largest errors."
    names = [row["program"] for row in ordered[:MOST_PROGRAMS_DRAWN]]
    return names, [note] * (len(names) < len(programs))
