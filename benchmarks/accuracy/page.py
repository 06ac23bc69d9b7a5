"""What the sections of the accuracy page share: their data, tables and plots."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wavecast.formatting import TextTable
from wavecast.traces.base.errors import InputError

ROOT = Path(__file__).resolve().parents[2]


def data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, metavar="DATA_DIR", help="holds gcn/ and h100/")
    return parser


def required(data: Path, name: str) -> Path:
    """Return a file or folder of measurements. Nothing is ever left out for want of one."""
    if not (data / name).exists():
        raise InputError(f"{data / name} is missing; DATA_DIR must hold the measurements")
    return data / name


@dataclass(frozen=True)
class Page:
    """Where the measurements are, and the plots so far, which are written only at the end."""

    data: Path
    charts: dict[str, alt.LayerChart] = field(default_factory=dict)

    def plot(self, name: str, cases: pd.DataFrame, colour: str, title: str) -> str:
        """Return the Markdown for a plot of `predicted_ns` against `measured_ns`."""
        self.charts[f"images/accuracy-{name}.svg"] = scatter(cases, colour, title)
        return f"![{title}](images/accuracy-{name}.svg)"


def errors(predicted: ArrayLike, measured: ArrayLike) -> np.ndarray:
    """Return signed errors as shares of the measurement."""
    return np.asarray(predicted, float) / np.asarray(measured, float) - 1


def table(rows: list[dict[str, object]]) -> str:
    return TextTable(list(rows[0]), [list(row.values()) for row in rows]).to_markdown()


def error_table(errors_by_label: Mapping[str, ArrayLike], heading: str = "Model") -> str:
    """Return a row of statistics for each set of errors."""
    sizes = {label: np.abs(each) for label, each in errors_by_label.items()}
    return table(
        [
            {
                heading: label,
                "Cases": len(size),
                "Mean error": f"{size.mean():.1%}",
                "Median": f"{np.median(size):.1%}",
                "90th percentile": f"{np.quantile(size, 0.9):.1%}",
                "Worst": f"{size.max():.1%}",
            }
            for label, size in sizes.items()
        ]
    )


def worst_cases(cases: pd.DataFrame, count: int = 3) -> str:
    """Name the worst of a table with `case`, `predicted_ns` and `measured_ns`."""
    error = errors(cases["predicted_ns"], cases["measured_ns"])
    worst = np.argsort(-np.abs(error))[:count]
    return f"Worst cases: {'; '.join(f'{cases.case.iloc[i]} {error[i]:+.0%}' for i in worst)}."


def is_held(cases: pd.DataFrame) -> pd.Series:
    return cases.measured_ns.between(cases.low_ns, cases.high_ns)


def range_words(cases: pd.DataFrame) -> str:
    held, width = is_held(cases), (cases.high_ns / cases.low_ns).median()
    return f"{held.sum()} of {len(held)} ({held.mean():.0%}, its ends a median {width:.1f}x apart)"


def scatter(cases: pd.DataFrame, colour: str, title: str) -> alt.LayerChart:
    """Plot on log axes, with a bar from `low_ns` to `high_ns` if the cases have them."""
    times = cases.filter(["measured_ns", "predicted_ns", "low_ns", "high_ns"]) / 1e3
    ends = [times.min().min() / 1.3, times.max().max() * 1.3]
    scale = alt.Scale(type="log", domain=ends, nice=False)
    ticks = [step * 10.0**power for power in range(-1, 9) for step in (1, 3)]
    axis = alt.Axis(values=[tick for tick in ticks if ends[0] <= tick <= ends[1]], format=",.0f")
    x = alt.X("measured_ns:Q", scale=scale, axis=axis, title="measured (us)")
    y = alt.Y("predicted_ns:Q", scale=scale, axis=axis, title="predicted (us)")
    diagonal = alt.Chart(pd.DataFrame({"measured_ns": ends, "predicted_ns": ends}))
    palette = alt.Scale(scheme="tableau10" if cases[colour].nunique() <= 10 else "tableau20")
    marks = alt.Chart(times.assign(group=cases[colour])).encode(
        x, color=alt.Color("group:N", title=colour, scale=palette)
    )
    layers = [diagonal.mark_line(color="gray", strokeWidth=1).encode(x, y)]
    if "low_ns" in times:
        layers.append(marks.mark_rule().encode(alt.Y("low_ns:Q", scale=scale), y2="high_ns"))
    layers.append(marks.mark_circle(size=40, opacity=0.8).encode(y))
    return alt.LayerChart(layer=layers, title=title, width=360, height=360)
