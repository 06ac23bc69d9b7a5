"""Replay: recorded runs predicted on their own device."""

from pathlib import Path

import numpy as np
import pandas as pd

import wavecast as wc
from benchmarks.accuracy.page import Page, error_table, errors, required, worst_cases
from wavecast.traces.table.ops import Op


def recordings(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*/*.atp"), *folder.glob("*/*.clintercept_trace.json")])


def kernel_times(trace: wc.Trace) -> tuple[np.ndarray, np.ndarray]:
    kernels = trace.ops == Op.KERNEL
    return trace.values("start_ns")[kernels], trace.values("end_ns")[kernels]


def replay_cases(folder: Path) -> pd.DataFrame:
    """Return, for each file with several kernels, the span from the first to the last of them."""
    cases = []
    for path in recordings(folder):
        run = wc.read_trace(path)
        (starts, ends), replay = kernel_times(run), kernel_times(wc.predict(run).to_trace())
        if len(starts) > 1:
            gaps, replay_gaps = starts[1:] - ends[:-1], replay[0][1:] - replay[1][:-1]
            cases.append(
                {
                    "case": path.name,
                    "source": path.parent.name,
                    "measured_ns": ends.max() - starts.min(),
                    "predicted_ns": replay[1].max() - replay[0].min(),
                    "kernels_ns": (ends - starts).sum(),
                    "gaps_ns": gaps.sum(),
                    "replay_gaps_ns": replay_gaps.sum(),
                    "gap_miss_ns": np.abs(replay_gaps - gaps).mean(),
                }
            )
    return pd.DataFrame(cases)


def section(page: Page) -> str:
    cases = replay_cases(required(page.data.parent, "traces"))
    rows = {
        "wavecast: span": errors(cases["predicted_ns"], cases["measured_ns"]),
        "Sum of the kernels' durations: span": errors(cases["kernels_ns"], cases["measured_ns"]),
        "wavecast: total of the gaps": errors(cases["replay_gaps_ns"], cases["gaps_ns"]),
    }
    return f"""
## Replay on the recorded device

Public profiler files from Tahiti, Barts, Caicos and CPUs, and our own from PoCL, each replayed
with no `--device`. The span runs from the first kernel's start to the last one's end. The replay
takes durations, the host's own time and three median overheads from the file, and no start time.
The way in which the overheads are estimated was chosen on these files.

{error_table(rows)}

{worst_cases(cases)} A single gap between two kernels is off by
{cases["gap_miss_ns"].median() / 1e3:.0f} us on average in the median file.
"""
