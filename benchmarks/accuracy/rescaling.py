"""A bare duration carried from one GCN chip to another, and the range around it."""

# ruff: noqa: E501 (a row of a Markdown table cannot be wrapped)

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import wavecast as wc
from benchmarks.accuracy import gcn_data
from benchmarks.accuracy.page import Page, error_table, errors, range_words, worst_cases
from wavecast.models.analysis import samples

SOURCE, TARGET = "HD 7970", "R9 295X2"
HELD_IN_FIT = 0.9
"""The width holds this share of the cases it is fitted to, so as to hold 80% of others."""


class Blend(NamedTuple):
    arithmetic_weight: float
    spread: float


def _predict(solo_ns: float, board: str) -> wc.Prediction:
    trace = pd.DataFrame([{"op": "kernel", "solo_ns": round(solo_ns)}, {"op": "finish"}])
    return wc.predict(trace, gcn_data.machine_of(board), recorded_on=gcn_data.machine_of(SOURCE))


def carried(data: Path) -> pd.DataFrame:
    """Return the cases with their prediction, and the times if all arithmetic or all traffic."""
    cases, rows = gcn_data.opendwarfs(data), []
    launch_ns = _predict(1e6, SOURCE).makespan_ns - 1e6
    for source_ns in cases.source_ns:
        each = _predict(source_ns - launch_ns, TARGET)
        # From Tahiti to Hawaii arithmetic gains more than traffic, so it is the low end.
        bounds = each.simulation.run_points({"bias": [-1, 1]}, 2)["makespan_ns"]
        rows.append((each.makespan_ns, each.makespan_low_ns, each.makespan_high_ns, *bounds))
    columns = ["predicted_ns", "low_ns", "high_ns", "alu_ns", "dram_ns"]
    return cases.join(pd.DataFrame(rows, columns=columns))


def fit_blend(cases: pd.DataFrame) -> Blend:
    """Fit the weight by least squares on logarithms, and the spread as a quantile."""
    span, actual = np.log(cases.alu_ns / cases.dram_ns), np.log(cases.measured_ns / cases.dram_ns)
    outside = np.maximum(cases.measured_ns / cases.dram_ns, cases.alu_ns / cases.measured_ns)
    weight = np.clip(span @ actual / (span @ span), 0, 1)
    return Blend(float(weight), float(np.quantile(outside, HELD_IN_FIT)) - 1)


def held_out(cases: pd.DataFrame) -> pd.DataFrame:
    """Predict each application with the blend fitted to the others."""
    parts = []
    for application, own in cases.groupby("application"):
        weight, spread = fit_blend(cases[cases.application != application])
        estimate_ns = own.alu_ns**weight * own.dram_ns ** (1 - weight)
        low_ns, high_ns = own.alu_ns / (1 + spread), own.dram_ns * (1 + spread)
        parts.append(own.assign(predicted_ns=estimate_ns, low_ns=low_ns, high_ns=high_ns))
    return pd.concat(parts)


def section(page: Page) -> str:
    rows = carried(page.data)
    cases = rows[rows.is_kernel]
    unseen, blend = held_out(cases), fit_blend(cases)
    models = {
        "wavecast, application held out": (unseen, "predicted_ns"),
        "wavecast as shipped": (cases, "predicted_ns"),
        "The same, with the rows that are not kernels": (rows, "predicted_ns"),
        "Time unchanged": (cases, "source_ns"),
        "Scaled by peak flops": (cases, "alu_ns"),
        "Scaled by bandwidth": (cases, "dram_ns"),
    }
    by_model = {name: errors(of[column], of.measured_ns) for name, (of, column) in models.items()}
    ratios = cases.measured_ns / cases.source_ns
    return f"""
## A duration carried to another chip, and its range

Every OpenDwarfs kernel over 500 us on an HD 7970 is predicted on an R9 295X2 in the same host,
from its median time alone. The rows that are not kernels are `invert_mapping`, which times buffer
set-up, and repeats of one fft measurement.

{error_table(by_model)}

{worst_cases(unseen)}

The measured ratios run from {ratios.min():.2f} to {ratios.max():.2f}, and a bare duration does not
say which applies, so **read the range, not the estimate.**

| Range | Holds |
|---|---|
| Application held out | {range_words(unseen)} |
| As shipped | {range_words(cases)} |
| The same, with the rows that are not kernels | {range_words(rows)} |
| From all arithmetic to all traffic | {range_words(cases.assign(low_ns=cases.alu_ns, high_ns=cases.dram_ns))} |

{page.plot("rescaling", cases, "application", "HD 7970 to R9 295X2, with the shipped range")}

Time that flops and bytes do not explain scales by the geometric mean of the arithmetic and
traffic ratios; fitting arithmetic's weight gives {blend.arithmetic_weight:.2f}.
The ends of a kernel's range take the better and the worse ratio, and widen them by {samples.SPREAD:.0%};
the width that holds {HELD_IN_FIT:.0%} of these cases is {blend.spread:.0%}. The rest is assumed: explained time gets a quarter
of that widening, and it shrinks to nothing as the device's rates near the source's.

Data: [Extended OpenDwarfs](https://github.com/BeauJoh/opencl-predictions-with-aiwc).
"""
