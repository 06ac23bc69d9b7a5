"""The sections of a page of runs: those about one run, and those that set runs side by side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wavecast.figures import terms
from wavecast.figures.figure import PALETTE, Figure, Spec, label, layer, number, text
from wavecast.figures.page import LONGEST_CELL, Section, Step, Tile, table_of
from wavecast.figures.panels import Forecast, Panel
from wavecast.figures.timeline import bar_key, utilisation
from wavecast.formatting import TextTable, duration, saving_words
from wavecast.kernel_table import MOST_KERNELS_SHOWN, findings, kernel_table
from wavecast.models.analysis.kernels import KernelReport

MOST_BARS = 40


def kernels_section(panel: Panel) -> Section:
    if not (panel.forecast and panel.forecast.makespan_ns):
        return Section("Kernels")
    reports = panel.forecast.kernel_reports
    lead = "Each kernel as it runs alone, over all its launches."
    lines = findings([_cut(panel, each) for each in reports[:MOST_KERNELS_SHOWN]])
    return Section("Kernels", lead, table=kernel_table(reports), items=lines, terms=terms.KERNELS)


def _cut(panel: Panel, report: KernelReport) -> KernelReport:
    """Shorten the name for a sentence. The table has all of it."""
    name = report.name and panel.short_names.get(report.name, report.name)
    return report._replace(name=name and label(name, LONGEST_CELL))


def range_section(panel: Panel) -> Section:
    found = panel.forecast
    if not (found and found.doubts):
        return Section("Range")
    lead = f"Nine times in ten it takes {panel.makespan_range}." * bool(panel.makespan_range)
    items = [
        f"From {doubt.cause}{_about(doubt.effect_ns)}. To narrow it: {doubt.remedy}."
        for doubt in found.doubts
    ]
    return Section("Range", lead, items=items)


def _about(effect_ns: int | None) -> str:
    return f" (about {duration(effect_ns)})" if effect_ns else ""


def waits_section(panels: Sequence[Panel], panel: Panel) -> Section:
    waits = panel.longest_waits
    rows = waits.index.to_numpy(np.int64)
    named = pd.DataFrame({"id": panel.trace.ids[rows], "name": panel.names(rows)}, waits.index)
    return Section(
        "Longest waits",
        "From the enqueue until the command runs, by cause. A row shows it on the timeline.",
        table=table_of(pd.concat([named, waits], axis=1)),
        targets=[bar_key(panels, panel, row) for row in rows.tolist()],
        terms=terms.WAITS,
    )


def advice_section(advice: dict[str, Any]) -> Section:
    """Return a card for each suggestion in an `Advice.to_dict`."""
    cards = [_card(item) for item in advice["advice"]]
    if not cards:
        return Section("Advice", items=[advice["summary"]])
    apart = " These are alternatives: their savings do not add up." * (len(cards) > 1)
    return Section("Advice", advice["summary"] + apart, cards=cards)


def _card(item: dict[str, Any]) -> tuple[Tile, list[Step]]:
    verb = "saves up to" if "cure" in item["edits"] else "saves"
    gain = f"{verb} {duration(item['saving_ns'])} ({item['saving_share'] or 0:.0%})"
    remarks = list(item["assumptions"])
    if item["saving_low_ns"] is not None:
        remarks.append(saving_words(item["saving_low_ns"], item["saving_high_ns"]))
    remarks += filter(None, [item["uncertain"]])
    then = f"then it takes {duration(item['makespan_ns'])}"
    name = item["title"][:1].upper() + item["title"][1:]
    steps = [Step(step["text"], step["code"]) for step in item["steps"]]
    tile = Tile(name, "fix" if item["saving_ns"] is None else gain, then)
    return tile, [*steps, *map(Step, remarks)]


def critical_path_section(forecasts: Mapping[str, Forecast]) -> Section:
    rows = []
    for title, found in forecasts.items():
        short = found.explanation.to_dict()
        parts = {f"{cause}_ns": ns for cause, ns in short["critical_path_ns"].items()}
        bounds = {f"with_{n}_ns": b["makespan_ns"] for n, b in short["bounds"].items()}
        rows.append({"run": title, **parts, **bounds})
    table = pd.DataFrame(rows)
    table = table[sorted(table.columns, key=lambda name: name.startswith("with_"))]
    lead = "The chain of work that sets the makespan, by cause, and how short the run could be."
    return Section("Critical path", lead, table=table_of(table), terms=terms.CRITICAL_PATH)


def utilisation_section(panels: Sequence[Panel], forecasts: Mapping[str, Forecast]) -> Section:
    names = [n for n in terms.RESOURCES if any(f.utilisation[n] for f in forecasts.values())]
    rows = [
        (title, *(f"{found.utilisation[name]:.0%}" for name in names))
        for title, found in forecasts.items()
    ]
    lead = "The share of each interval in which anything runs in a lane."
    lead += " The table has the share of the makespan for which each resource is busy." * bool(rows)
    table = TextTable(("run", *names), rows, names)
    views = {"": utilisation(panels)} if any(len(panel.work) for panel in panels) else {}
    return Section("Utilisation", lead, views, table, terms=terms.RESOURCES)


def error_sections(errors: dict[str, Any]) -> Iterator[Section]:
    """Yield the tables of a comparison's `to_dict`."""
    programs = pd.DataFrame(errors.get("programs", [])).iloc[:, :6]
    if len(programs):
        sizes = programs["makespan_error"].astype(float).abs()
        programs = programs.loc[sizes.sort_values(ascending=False).index]
        views = {"": _error_bars(programs.dropna(subset="makespan_error").head(MOST_BARS))}
        title = "Programs, the largest error first"
        yield Section(title, "", views, table_of(programs), terms=terms.ERRORS)
    for title, key in (("op", "by_op"), ("kernel", "by_name")):
        table = table_of(pd.DataFrame(errors.get(key, [])))
        yield Section(f"Error by {title}", table=table, terms=terms.ERRORS)
    yield Section("Unpaired rows", table=table_of(pd.DataFrame(errors.get("unpaired", []))))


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
