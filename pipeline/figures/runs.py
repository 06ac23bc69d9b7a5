"""Figures and pages of runs: predictions, measured traces and comparisons."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from wavecast.figures.figure import PALETTE, Figure, Spec, label, layer, number, text
from wavecast.figures.page import Page, Section, Tile, table_of
from wavecast.figures.panels import Forecast, Panel
from wavecast.figures.timeline import timeline, utilisation
from wavecast.formatting import cell, duration, saving_words
from wavecast.kernel_table import findings, kernel_table
from wavecast.traces.table.trace import Trace

MOST_PROGRAMS_DRAWN = 4
MOST_BARS = 40


@dataclass(frozen=True)
class RunsView:
    """Timelines, with the errors and advice that go with them."""

    title: str
    panels: Sequence[Panel]
    errors: dict[str, Any] = field(default_factory=dict)
    """A comparison's `to_dict`."""
    advice: Callable[[], Section] = lambda: Section("Advice")
    """Called only when advice is shown, since finding it takes many predictions."""
    notes: Sequence[str] = ()

    @property
    def predicted(self) -> list[tuple[str, Forecast]]:
        return [(panel.title, panel.forecast) for panel in self.panels if panel.forecast]

    def figure(self, by: str = "queue") -> Figure:
        return timeline(self.panels, by)

    def notebook_html(self) -> str:
        sections = [self.advice(), self._notes()]
        page = Page(self.title, [*self._tiles()], sections, self._warnings())
        return page.to_fragment(self.figure())

    def page(self) -> Page:
        how = "Hover for waits and their causes. Ctrl and the wheel zoom; drag to pan; "
        views = {f"by {by}": self.figure(by) for by in ("queue", "resource")}
        busy = "The share of each interval in which anything runs on the resource."
        assumed = [line for _, each in self.predicted for line in each.explanation.assumptions]
        sections = [
            Section("Timeline", f"{how}double-click to see it all.", views),
            *self._kernels(),
            self.advice(),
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
            found, details = panel.forecast, [panel.makespan_range]
            if found and found.status == "ok" and len(self.panels) > 1:
                details.append(f"bottleneck: {found.bottleneck}")
            yield Tile(panel.title, panel.outcome, "; ".join(filter(None, details)))
        if (error := self.errors.get("makespan_error")) is not None:
            many = "programs" in self.errors
            name, value = ("mean error", f"{error:.1%}") if many else ("error", f"{error:+.1%}")
            yield Tile(
                name, value, f"of the makespan; ends {cell('error', self.errors['end_error'])}"
            )
        elif len(self.panels) == 1 and (only := self.panels[0].forecast) and only.status == "ok":
            yield Tile("bottleneck", only.bottleneck)
            yield Tile("overlap", f"{only.overlap:.0%}", "of kernels with transfers")
            best = only.explanation.bounds.iloc[-1]
            yield Tile(
                "with perfect overlap", duration(best["makespan_ns"]), f"limit: {best['limit']}"
            )

    def _kernels(self) -> Iterator[Section]:
        lead = "Each kernel as it runs alone, over all its launches. GB/s is traffic to DRAM."
        for title, found in self.predicted:
            if found.makespan_ns:
                reports = found.kernel_reports
                heading = f"Kernels: {title}" if len(self.predicted) > 1 else "Kernels"
                yield Section(heading, lead, table=kernel_table(reports), items=findings(reports))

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
        return Section("Critical path", lead, table=table_of(table))

    def _waits(self) -> Section:
        if not self.predicted:
            return Section("Waits")
        title, found = self.predicted[0]
        waits = found.explanation.waits
        worst = waits[waits["wait_ns"] > 0].nlargest(8, "wait_ns")
        unused = [name for name in worst.columns if name.endswith("_ns") and not worst[name].any()]
        lead = f"From the enqueue until the command runs, by cause: {title}."
        return Section("Longest waits", lead, table=table_of(worst.drop(columns=unused)))

    def _errors(self) -> Iterator[Section]:
        programs = pd.DataFrame(self.errors.get("programs", [])).iloc[:, :6]
        if len(programs):
            sizes = programs["makespan_error"].astype(float).abs()
            programs = programs.loc[sizes.sort_values(ascending=False).index]
            views = {"": _error_bars(programs.dropna(subset="makespan_error").head(MOST_BARS))}
            yield Section("Programs, the largest error first", "", views, table_of(programs))
        parts = self.errors.get("divergence")
        lead = f"First divergence at {parts['command']}: {parts['reason']}." if parts else ""
        for title, key in (("op", "by_op"), ("kernel", "by_name")):
            table = table_of(pd.DataFrame(self.errors.get(key, [])))
            yield Section(f"Error by {title}", lead * (key == "by_op"), table=table)
        yield Section(
            "Unpaired rows", table=table_of(pd.DataFrame(self.errors.get("unpaired", [])))
        )

    def _notes(self) -> Section:
        notes = [*self.notes]
        for panel in self.panels:
            found = panel.forecast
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


def title_of(trace: Trace) -> str:
    return Path(trace.origin.name).name


def advice_section(advice: dict[str, Any]) -> Section:
    """Return a card for each suggestion in an `Advice.to_dict`."""
    title, cards = f"Advice for {advice['device']}", []
    for item in advice["advice"]:
        verb = "saves up to" if "cure" in item["edits"] else "saves"
        gain = f"{verb} {duration(item['saving_ns'])} ({item['saving_share'] or 0:.0%})"
        lines = [*(step["text"] for step in item["steps"]), *item["assumptions"]]
        if item["saving_low_ns"] is not None:
            lines.append(saving_words(item["saving_low_ns"], item["saving_high_ns"]))
        lines += filter(None, [item["uncertain"]])
        then = f"then it takes {duration(item['makespan_ns'])}"
        name = item["title"][:1].upper() + item["title"][1:]
        cards.append((Tile(name, "fix" if item["saving_ns"] is None else gain, then), lines))
    if not cards:
        return Section(title, items=[advice["summary"]])
    apart = " These are alternatives: their savings do not add up." * (len(cards) > 1)
    return Section(title, advice["summary"] + apart, cards=cards)


def worst_programs(errors: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the programs whose timelines are drawn, and a note if others are not."""
    programs = errors.get("programs", [{"program": "", "makespan_error": 0}])
    ordered = sorted(programs, key=lambda row: -abs(row["makespan_error"] or 0))
    note = f"Timelines are drawn for the {MOST_PROGRAMS_DRAWN} programs with the largest errors."
    names = [row["program"] for row in ordered[:MOST_PROGRAMS_DRAWN]]
    return names, [note] * (len(names) < len(programs))
