"""OpenDwarfs' kernels on an HD 7970 and an R9 295X2, predicted from their descriptions.

`python -m benchmarks.accuracy.opendwarfs FOLDER` stores the launches of new recordings, which are
named as in `lud-large.parquet` and made with `record --describe --as-device hawaii`.
"""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

import wavecast as wc
from benchmarks.accuracy import gcn_data
from benchmarks.accuracy.page import ROOT, required

LAUNCHES = ROOT / "tests" / "data" / "opendwarfs-described.parquet"
LEAST_NS = 100_000
"""Shorter cases mostly time the host."""
PAIR = ("HD 7970", "R9 295X2")
"""These two were in one host, and the settings are fitted to them."""
OTHER_BOARDS = {"R9 290X": "hawaii-r9-290x", "S9150": "firepro-s9150"}
FLOORS_NS = {"HD 7970": 28_000, "R9 295X2": 35_000, "R9 290X": 38_000, "S9150": 46_000}
"""The shortest launch and finish that each board's runs hold."""
FITTED = {
    "device.l1_latency_cycles": 120,
    "device.l2_latency_cycles": 300,
    "device.scattered_efficiency": 0.5,
    "device.conflict_bytes_per_cycle": 4,
    "device.code_bytes_per_cycle": 0.25,
}
"""The settings that are fitted, and the guesses from which each fit starts."""
BY_CHIP = (
    ("device.l1_latency_cycles", "device.l2_latency_cycles"),
    ("device.scattered_efficiency",),
)
"""Each of these groups differs by a factor between the chips, whose memory systems differ."""
GUESS_WEIGHT = 0.1
"""A setting that leaves its guess costs as much as this share of an application's error would."""


def store(folder: Path) -> None:
    parts = []
    for path in sorted(folder.glob("*-*.parquet")):
        rows = wc.read_trace(path).to_pandas().query("op in ('kernel', 'copy')")
        kept = rows.filter(["op", "name", "bytes", *gcn_data.DESCRIBED_COLUMNS])
        parts.append(kept.assign(region=path.stem))
    wc.read_trace(pd.concat(parts, ignore_index=True)).save(LAUNCHES)


@dataclass(frozen=True)
class Case:
    application: str
    size: str
    kernel: str
    board: str
    measured_ns: float
    calls: pd.DataFrame
    """The commands that were timed, with their finishes."""

    @cached_property
    def finishes(self) -> int:
        return int((self.calls.op == "finish").sum())

    @cached_property
    def prediction(self) -> wc.Prediction:
        return wc.predict(self.calls, gcn_data.machine_of(self.board))

    def time_ns(self, point: Mapping[str, float]) -> float:
        """Return the time with these settings."""
        summary = self.prediction.simulation.run_points(point, 1)
        return self.with_own_launches_ns(summary["makespan_ns"][0])

    def with_own_launches_ns(self, total_ns: float) -> float:
        """Return the mean time to a finish, with the host's own cost of a launch."""
        return total_ns / self.finishes + FLOORS_NS[self.board] - _preset_floor_ns()


@cache
def _preset_floor_ns() -> float:
    return gcn_data.Case("", "HD 7970", {"work_items": 1, "alu_ops": 1}, 0).predicted_ns()


def cases(data: Path) -> list[Case]:
    launches = wc.read_trace(LAUNCHES).to_pandas().drop(columns="id")
    found = []
    for row in pd.read_csv(required(data, "gcn/opendwarfs/cases.csv")).itertuples():
        own = launches[launches.region == f"{row.application}-{row.size}"]
        calls = _timed_calls(own, row.application, row.kernel)
        found.append(
            Case(row.application, row.size, row.kernel, row.board, row.median_us * 1e3, calls)
        )
    return found


def on_other_boards(data: Path) -> list[Case]:
    """Return the same cases as measured on two more Hawaii boards, in other hosts."""
    runs = pd.read_csv(required(data, "gcn/opendwarfs/times_mit.csv"))
    medians_us = runs.groupby(["device", "kernel", "size"]).kernel_time.median()
    return [
        replace(case, board=board, measured_ns=1e3 * medians_us[key])
        for case in cases(data)[::2]
        for board, device in OTHER_BOARDS.items()
        # fft's total is repeated under each of its kernels' names.
        if (key := (device, case.kernel.partition("+")[0], case.size)) in medians_us
    ]


def _timed_calls(launches: pd.DataFrame, application: str, kernel: str) -> pd.DataFrame:
    """fft is timed as a whole. Other launches each have a finish, which waits for any copy too."""
    finish, calls = {"op": "finish"}, []
    if application == "fft":
        return pd.DataFrame([*launches.to_dict("records"), finish])
    chosen = launches[(launches.name == kernel) | (launches.op == "copy")]
    for row in chosen.to_dict("records")[: -1 if kernel == "lud_diagonal" else None]:
        calls += [row, finish] if row["op"] == "kernel" else [row]
    return pd.DataFrame(calls)


Fit = dict[str, dict[str, float]]
"""The fitted settings of each board."""


def fit(chosen: list[Case]) -> Fit:
    """Minimise the absolute log error, in which applications count equally."""
    counts = Counter(case.application for case in chosen)
    weights = np.array([1 / counts[case.application] for case in chosen])

    def residuals(logs: np.ndarray) -> np.ndarray:
        settings = _settings(logs)
        errors = np.log([case.time_ns(settings[case.board]) / case.measured_ns for case in chosen])
        # The root of a smooth absolute value, so that its square is that value.
        roots = errors / (errors**2 + 0.05**2) ** 0.25
        return np.concatenate([roots * np.sqrt(weights), logs * np.sqrt(GUESS_WEIGHT)])

    start = np.zeros(len(FITTED) + len(BY_CHIP))
    return _settings(least_squares(residuals, start + 0.1, diff_step=0.05, ftol=1e-4).x)


def _settings(logs: np.ndarray) -> Fit:
    shared = dict(zip(FITTED, np.exp(logs[: len(FITTED)]) * list(FITTED.values()), strict=True))
    factors = zip(BY_CHIP, np.exp(logs[len(FITTED) :] / 2), strict=True)
    apart = {key: factor for keys, factor in factors for key in keys}
    return {
        board: {key: value * apart.get(key, 1) ** sign for key, value in shared.items()}
        for board, sign in zip(PAIR, (-1, 1), strict=True)
    }


def held_out_fits(every: list[Case]) -> dict[str, Fit]:
    """Return, for each application, the fit to the others."""
    names = sorted({case.application for case in every})
    return {name: fit([case for case in every if case.application != name]) for name in names}


if __name__ == "__main__":
    store(Path(sys.argv[1]))
