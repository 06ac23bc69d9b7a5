"""Charts and pages of a sweep. They draw aggregates, so any number of points fits in memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from math import isqrt
from pathlib import PurePath
from typing import Any, Protocol

import numpy as np
import pandas as pd

from wavecast.figures.figure import PALETTE, Figure, Spec, label, layer, number, text, time_unit
from wavecast.figures.page import Page, Section, Tile, table_of
from wavecast.formatting import TextTable, cell
from wavecast.traces.base.errors import InputError

MOST_TRACES_DRAWN = 4
MOST_LINE_CHARTS = 4
MOST_MAPPED = 3
MOST_FRONT_DRAWN = 500
BINS = 50
WIDTH = 760
MOST_TICKS = 16


class SweepQueries(Protocol):
    """The tables that charts are drawn from. `Results` documents each."""

    def best(self, count: int = ..., dataset: str = ...) -> pd.DataFrame: ...
    def pareto(self) -> pd.DataFrame: ...
    def influence(self) -> pd.DataFrame: ...
    def summary(self, *by: str, bins: int = ...) -> pd.DataFrame: ...


@dataclass(frozen=True)
class SweepView:
    results: SweepQueries
    url: str
    manifest: dict[str, Any]
    parameters: list[str]
    objectives: dict[str, str]
    statuses: dict[str, int]
    finished: bool
    notes: tuple[str, ...]
    factor_suffix: str
    """Ends the name of the column of a parameter that is swept as a factor."""
    _summaries: dict[tuple[str, ...], pd.DataFrame] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"Sweep {PurePath(self.url).name}"

    @property
    def objective(self) -> str:
        return next(iter(self.objectives))

    @cached_property
    def best(self) -> pd.DataFrame:
        return self.results.best() if "ok" in self.statuses else pd.DataFrame({"trace": []})

    @cached_property
    def influence(self) -> pd.DataFrame:
        return self.results.influence()

    @cached_property
    def traces(self) -> list[str]:
        return list(self.best["trace"].unique())

    @cached_property
    def bins(self) -> int:
        """A small sample gets fewer bins, or most would be empty."""
        each = sum(self.statuses.values()) // len(self.manifest["traces"])
        is_grid = self.manifest["study"]["method"] == "grid"
        return BINS if is_grid else min(BINS, max(8, isqrt(each)))

    def figure(self, by: str = "") -> Figure:
        """Return each trace's objective against the parameter that matters most to it."""
        charts = [
            {**self._lines(trace, name).chart, "title": label(trace, 80)}
            for trace in self.traces[:MOST_TRACES_DRAWN]
            for name in sorted(self._varying(trace), key=lambda name: not self._is_number(name))[:1]
        ]
        if not charts:
            raise InputError(f"{self.url}: no parameter varies among its ok points")
        return Figure({"vconcat": charts, "resolve": {"scale": {"color": "independent"}}})

    def notebook_html(self) -> str:
        """Return the best points. The figure is left out, as it reads every point again."""
        best = Section("Best points", table=self._table(self.best, "trace"))
        return Page(self.title, [*self._tiles()], [best], self._warnings()).to_fragment()

    def page(self) -> Page:
        drawn = self.traces[:MOST_TRACES_DRAWN]
        sections = [section for trace in drawn for section in self._sections(trace)]
        notes = list(self.notes)
        if len(drawn) < len(self.traces):
            notes.append(f"Charts are drawn for {len(drawn)} of {len(self.traces):,} traces.")
            each = self._table(self.best.drop_duplicates("trace"), "trace")
            sections.insert(0, Section("The best point of each trace", table=each))
        if self.traces and self.manifest["study"]["aggregate"]:
            table = self._table(self.results.best(dataset="aggregate"))
            sections.insert(0, Section("Best over all traces (geometric mean)", table=table))
        sections.append(Section("Notes", items=notes))
        return Page(self.title, [*self._tiles()], sections, self._warnings())

    def _warnings(self) -> list[str]:
        unfinished = "The sweep is unfinished, so better points may be missing."
        nothing = "No point is ok, so there is nothing to rank or draw."
        return [unfinished] * (not self.finished) + [nothing] * (not self.traces)

    def _tiles(self) -> Iterator[Tile]:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.statuses.items())
        yield Tile("points", f"{sum(self.statuses.values()):,}", counts)
        yield Tile("method", self.manifest["study"]["method"], ", ".join(self.parameters))
        for point in self.best.drop_duplicates("trace").head(MOST_TRACES_DRAWN).to_dict("records"):
            value = cell(self.objective, point[self.objective])
            yield Tile(
                f"best {_plain(self.objective)}", value, f"{point['trace']}, point {point['point']}"
            )

    def _sections(self, trace: str) -> Iterator[Section]:
        of = f": {trace}" if len(self.traces) > 1 else ""
        yield Section(f"Best points{of}", table=self._table(self.best[self.best["trace"] == trace]))
        varying, what = self._varying(trace), _plain(self.objective)
        if not varying:
            return
        lead = "Each parameter's own share of the variance of log makespan."
        yield Section(f"Influence{of}", lead, {"": self._influence(trace)})
        ordered = sorted(varying[:MOST_LINE_CHARTS], key=lambda name: not self._is_number(name))
        lines = {name: self._lines(trace, name) for name in ordered}
        lead = (
            f"Points are aggregated: each mark is the best {what} over the parameters not shown. "
            f"A parameter with more than {self.bins} values is binned."
        )
        yield Section(f"Lines{of}", lead, lines)
        pairs = combinations(varying[:MOST_MAPPED], 2)
        maps = {" and ".join(pair): self._heat_map(trace, *pair) for pair in pairs}
        yield Section(f"Heat maps{of}", lead, maps)
        if len(self.objectives) > 1:
            front = self._front[self._front["trace"] == trace]
            lead = f"The {len(front):,} points that no other beats in every objective."
            if len(front) > MOST_FRONT_DRAWN:
                lead += f" {MOST_FRONT_DRAWN} of them are drawn."
            views, table = {"": self._pareto(front)}, self._table(_spread(front, 10))
            yield Section(f"Pareto front{of}", lead, views, table)

    @cached_property
    def _front(self) -> pd.DataFrame:
        return self.results.pareto()

    def _table(self, points: pd.DataFrame, *more: str) -> TextTable:
        wanted = [
            *(points.columns[0], *more, *self.parameters, *self.objectives),
            *("makespan_ns", "speedup", *self.manifest["study"]["derived"], "bottleneck"),
        ]
        return table_of(points[[name for name in dict.fromkeys(wanted) if name in points]])

    def _varying(self, trace: str) -> list[str]:
        """Return the columns of the parameters that vary, the most influential first."""
        keys = self.influence.loc[self.influence["trace"] == trace, "parameter"]
        return [key + self.factor_suffix * (key + self.factor_suffix in self.best) for key in keys]

    def _is_number(self, name: str) -> bool:
        return self.best[name].dtype.kind in "if"

    def _marks(self, trace: str, *names: str) -> tuple[list[Spec], str]:
        """Return the objective at each level of the named columns, and its title."""
        key = tuple(sorted(names))
        if key not in self._summaries:
            self._summaries[key] = self.results.summary(*key, bins=self.bins)
        found = self._summaries[key]
        found = found[(found["trace"] == trace) & np.isfinite(found["best"])].sort_values(
            list(names)
        )
        title, size = _axis(self.objective, found["best"])
        rows = []
        for row in found.to_dict("records"):
            tip = [f"{_plain(self.objective)} {cell(self.objective, row['best'])}"]
            tip += [f"{name} = {label(cell(name, row[name]))}" for name in names]
            if row["points"] > 1:
                tip.append(f"best of {row['points']:,}; mean {cell(self.objective, row['mean'])}")
            shown = {k: label(cell(n, row[n])) for k, n in zip("ab", names, strict=False)}
            level = None if pd.isna(row[names[0]]) else row[names[0]]
            rows.append(
                {**shown, "level": level, "value": row["best"] / size, "tip": "\n".join(tip)}
            )
        return rows, title

    def _lines(self, trace: str, name: str) -> Figure:
        few = (
            n for n in self._varying(trace) if n != name and self._levels(trace, n) <= len(PALETTE)
        )
        series = next(few, None)
        rows, title = self._marks(trace, name, *filter(None, [series]))
        mark: Spec = {"type": "line", "point": {"size": 45}, "strokeWidth": 2, "color": PALETTE[0]}
        x = text("a", sort=None, title=label(name), axis={"labelAngle": 0, "labelOverlap": True})
        encoding = {"y": number("value", title=title), "tooltip": text("tip")}
        if series:
            encoding["color"] = text("b", sort=None, title=label(series))
        if self._is_number(name) and all(row["level"] is not None for row in rows):
            levels = sorted({row["level"] for row in rows})
            # By default, Vega puts ticks between the whole numbers of a short axis.
            is_count = all(level % 1 == 0 for level in levels) and len(levels) <= MOST_TICKS
            ticks = {"values": levels, "format": ",d"} if is_count else {}
            x = number("level", title=label(name), scale=_scale(levels), axis=ticks)
        else:
            mark = {"type": "bar", "color": PALETTE[0]}
            encoding |= {"xOffset": text("b", sort=None)} if series else {}
        return Figure({**layer(rows, mark, x=x, **encoding), "width": WIDTH, "height": 260})

    def _levels(self, trace: str, name: str) -> int:
        return len(self._marks(trace, name)[0])

    def _heat_map(self, trace: str, *pair: str) -> Figure:
        across, down = sorted(pair, key=lambda name: -self._levels(trace, name))
        rows, title = self._marks(trace, across, down)
        orders = [[row["a"] for row in self._marks(trace, name)[0]] for name in (across, down)]
        # Sort by rank: Vega-Lite would turn a list of users' names into an expression.
        for row in rows:
            row |= {"across": orders[0].index(row["a"]), "down": orders[1].index(row["b"])}
        axis = {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 8}
        x = text("a", sort={"field": "across", "op": "min"}, title=label(across), axis=axis)
        y = text("b", sort={"field": "down", "op": "min"}, title=label(down), axis=axis)
        scale = {"scheme": "viridis", "reverse": self.objectives[self.objective] == "min"}
        colour = number("value", title=title, scale=scale)
        mark = {"type": "rect", "stroke": "white", "strokeWidth": 0.5}
        chart = layer(rows, mark, x=x, y=y, color=colour, tooltip=text("tip"))
        return Figure({**chart, "width": WIDTH, "height": min(380, 36 * len(orders[1]))})

    def _influence(self, trace: str) -> Figure:
        shares = self.influence[self.influence["trace"] == trace]
        rows = [
            {"name": label(name), "share": share, "tip": f"{share:.1%}"}
            for name, share in zip(shares["parameter"], shares["share"], strict=True)
        ]
        x = number(
            "share", title=None, scale={"domain": [0, 1]}, axis={"format": "%", "tickCount": 5}
        )
        y = text("name", sort=None, title=None, axis={"labelLimit": 260})
        words = {"type": "text", "align": "left", "dx": 5, "fontSize": 12}
        layers = [
            layer(rows, {"type": "bar", "color": PALETTE[0], "cornerRadiusEnd": 3}, x=x, y=y),
            layer(rows, words, x=x, y=y, text=text("tip")),
        ]
        return Figure({"layer": layers, "width": WIDTH, "height": 24 * len(rows)})

    def _pareto(self, front: pd.DataFrame) -> Figure:
        first, second = list(self.objectives)[:2]
        (y_title, y_size), (x_title, x_size) = (_axis(n, front[n]) for n in (first, second))
        named = dict.fromkeys(["point", *self.objectives, *self.parameters])
        rows = [
            {
                "x": row[second] / x_size,
                "y": row[first] / y_size,
                "tip": "\n".join(label(f"{_plain(n)} = {cell(n, row[n])}") for n in named),
            }
            for row in _spread(front, MOST_FRONT_DRAWN).to_dict("records")
        ]
        mark = {"type": "circle", "size": 60, "opacity": 0.85, "color": PALETTE[0]}
        x = number("x", title=x_title, scale=_scale([row["x"] for row in rows]))
        y = number("y", title=y_title, scale=_scale([row["y"] for row in rows]))
        chart = layer(rows, mark, x=x, y=y, tooltip=text("tip"))
        return Figure({**chart, "width": WIDTH, "height": 280})


def _plain(column: str) -> str:
    return column.removesuffix("_ns")


def _axis(column: str, values: pd.Series[Any]) -> tuple[str, float]:
    """Return an axis's title, and what to divide the values by."""
    if not column.endswith("_ns"):
        return label(column), 1
    unit, size = time_unit(values.max())
    return f"{label(_plain(column))}, {unit}", size


def _scale(values: list[float]) -> Spec:
    is_wide = bool(values) and 0 < 30 * min(values) <= max(values)
    return {**({"type": "log"} if is_wide else {"zero": False}), "nice": False, "padding": 12}


def _spread(points: pd.DataFrame, most: int) -> pd.DataFrame:
    """Return at most *most* of the points, evenly from the first to the last."""
    return points.iloc[np.linspace(0, len(points) - 1, min(most, len(points))).astype(int)]
