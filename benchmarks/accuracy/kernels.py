"""Kernels on GCN, from their bytes and flops alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import fit, gcn_data
from benchmarks.accuracy.gcn_data import Case, Settings
from benchmarks.accuracy.page import Page, error_table, errors, table

PEAK = {
    "device.memory_efficiency": 1,
    "device.alu_efficiency": 1,
    **dict.fromkeys(("runtime.launch_ns", "runtime.wake_ns", "runtime.record_ns"), 0),
    **dict.fromkeys(("runtime.kernel_call_ns", "runtime.other_call_ns"), 0),
    "device.kernel_overhead_ns": 0,
}
"""The baseline: a roofline at the data sheet's rates, with no overheads."""


def predicted(cases: Sequence[Case], settings: Settings | None = None) -> pd.DataFrame:
    rows = [(f"{c.name} on {c.board}", c.predicted_ns(settings), c.measured_ns) for c in cases]
    return pd.DataFrame(rows, columns=["case", "predicted_ns", "measured_ns"])


def case_errors(cases: Sequence[Case], settings: Settings | None = None) -> np.ndarray:
    times = predicted(cases, settings)
    return errors(times.predicted_ns, times.measured_ns)


def held_out_errors(cases: Sequence[Case]) -> dict[str, np.ndarray]:
    """Return each board's errors with the memory efficiency fitted to the other boards."""
    by_board = {}
    for board in dict.fromkeys(case.board for case in cases):
        others = [case for case in cases if case.board != board]
        settings = {fit.EFFICIENCY: fit.best_value(fit.EFFICIENCY, fit.SHARE, others)}
        by_board[board] = case_errors(fit.on(cases, board), settings)
    return by_board


def data_sets(data: Path) -> dict[tuple[str, str], list[Case]]:
    """Return the cases under their name and whether the presets were fitted to them."""
    streams, reads = gcn_data.babelstream(data), gcn_data.clpeak_reads(data)
    adds = gcn_data.vector_add(data)
    large = [case for case in adds if case.row["work_items"] >= 2**20]
    between = [case for case in adds if fit.FLOOR_ITEMS < case.row["work_items"] < 2**20]
    return {
        ("BabelStream, Tahiti and Hawaii", "yes"): fit.on(streams, "HD 7970", "R9 290X"),
        ("BabelStream, Kaveri", "no"): fit.on(streams, fit.APU),
        ("ViennaCL add, 2^20 items or more", "no"): large,
        ("ViennaCL add, 2^12 to 2^19 items", "no"): between,
        ("ViennaCL float add, W9100", "no"): gcn_data.unit_stride_add(data),
        ("clpeak reads", "4 of 6"): reads,
        ("clpeak multiply-adds", "4 of 6"): gcn_data.clpeak_arithmetic(data),
        ("mixbench, Bonaire", "no"): gcn_data.mixbench(data),
    }


def _summary(name: str, fitted: str, cases: list[Case]) -> dict[str, object]:
    error = case_errors(cases)
    worst = int(np.abs(error).argmax())
    return {
        "Data": name,
        "Fitted to it": fitted,
        "Cases": len(cases),
        "Mean error": f"{np.abs(error).mean():.1%}",
        "Baseline": f"{np.abs(case_errors(cases, PEAK)).mean():.1%}",
        "Worst case": f"{cases[worst].name} on {cases[worst].board}, {error[worst]:+.0%}",
    }


def section(page: Page) -> str:
    sets = data_sets(page.data)
    times = pd.concat([predicted(cases).assign(data=key[0]) for key, cases in sets.items()])
    held_out = held_out_errors(fit.gddr5_cases(page.data))
    every_board = np.concatenate(list(held_out.values()))
    return f"""
## Kernels from bytes and flops, on GCN

Each case is one launch and a finish. A board that is not a preset is its chip's preset with CUs,
clock and bandwidth overridden. No log states its memory clock, so bandwidths are nominal.
The baseline is a roofline at peak rates with no overheads.

{table([_summary(*key, cases) for key, cases in sets.items()])}

{page.plot("kernels", times, "data", "Kernels from bytes and flops")}

All GDDR5 boards share one memory efficiency. It is fitted to BabelStream as well as clpeak, so
here each board is predicted with the efficiency fitted to the other four:

{error_table({**held_out, "All": every_board}, "Board held out")}

- A trace does not tell reads from writes. Kernels that only read (clpeak) run faster than
  predicted, and copies a little slower.
- Kaveri's two sources disagree: 27 GB/s in clpeak, 16 to 17 in BabelStream, and neither states its
  DDR3 speed. The preset follows clpeak; set `device.memory_gb_s` for your own memory.
- ViennaCL's times between 2^15 and 2^19 items are erratic: some exceed those of larger sizes.
- clpeak's Tahiti reports a clock that it probably did not run at, so it is predicted as an HD 7970.
- mixbench counts only its multiply-adds, and fills the GPU, so it determines neither
  `device.memory_knee` nor `device.stall_exposure`. Both are taken from the H100.

Data: [BabelStream](https://github.com/UoB-HPC/BabelStream) (then GPU-STREAM),
[clpeak](https://github.com/krrishnarraj/clpeak), [mixbench](https://github.com/ekondis/mixbench),
and ViennaCL plots in [Karl Rupp's slides](https://github.com/karlrupp/slides).
"""
