"""Fit the GCN presets to the public measurements, and rewrite those lines of their files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar

import wavecast as wc
from benchmarks.accuracy import gcn_data
from benchmarks.accuracy.gcn_data import Case, Settings
from benchmarks.accuracy.page import ROOT, data_parser
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import replacing

GCN, KAVERI, CATALYST = "devices/_gcn.yaml", "devices/kaveri.yaml", "runtimes/catalyst.yaml"
HAWAII_BOARDS = ("R9 290X at 1040 MHz", "R9 390", "W8100")
APU = "A10-7850K"
EFFICIENCY, CALL = "device.memory_efficiency", "runtime.kernel_call_ns"
SHARE, DELAY_NS = (0.5, 1.0), (0.0, 50_000.0)
FLOOR_ITEMS = 2048
"""Up to this size a vector add takes no longer than an empty kernel."""


class Fitted(NamedTuple):
    file: str
    key: str
    value: float
    source: str


def on(cases: Sequence[Case], *boards: str) -> list[Case]:
    return [case for case in cases if case.board in boards]


def best_value(
    key: str, bounds: tuple[float, float], cases: Sequence[Case], given: Settings | None = None
) -> float:
    """Minimise the mean size of the log error, which one odd board or host hardly moves."""

    def loss(value: float) -> float:
        settings = {**(given or {}), key: value}
        ratios = [case.predicted_ns(settings) / case.measured_ns for case in cases]
        # The small square term settles the tie between the two middle cases.
        return float(np.mean(np.abs(np.log(ratios)) + 0.1 * np.log(ratios) ** 2))

    best = minimize_scalar(loss, bounds=bounds, options={"xatol": 2e-4 * bounds[1]})
    return float(f"{best.x:.3g}")


def gddr5_cases(data: Path) -> list[Case]:
    """clpeak only reads, which is faster than what most kernels do, so BabelStream counts too."""
    streams = on(gcn_data.babelstream(data), "HD 7970", "R9 290X")
    return streams + on(gcn_data.clpeak_reads(data), *HAWAII_BOARDS)


def queued_launch_ns(data: Path) -> float:
    runs = gcn_data.cltorch(data)
    return float(f"{np.polyfit(runs.launches, runs.ns, 1)[0]:.3g}")


def predicted_queued_launch_ns(settings: Settings | None = None) -> float:
    """Return the model's slope over cltorch's longest queues, whose kernels do next to nothing."""
    counts, times = (2**15, 2**16, 2**17, 2**18), []
    for count in counts:
        items = gcn_data.CLTORCH_ITEMS // count
        launch = {"op": "kernel", "work_items": items, "group_size": 64, "dram_bytes": 8 * items}
        calls = pd.DataFrame([launch, {"op": "finish"}]).iloc[[0] * count + [1]]
        times.append(wc.predict(calls.reset_index(drop=True), "w9100", settings).makespan_ns)
    return float(np.polyfit(counts, times, 1)[0])


def kernel_call_ns(data: Path) -> float:
    """The slope also holds the batch that is still to run after the last call."""
    slope_ns = queued_launch_ns(data)

    def excess_ns(call_ns: float) -> float:
        return predicted_queued_launch_ns({CALL: call_ns}) - slope_ns

    return round(brentq(excess_ns, 0, slope_ns, xtol=5), -1)


def fit_presets(data: Path) -> list[Fitted]:
    """Fit one number at a time, each given those before it."""
    fitted = [Fitted(CATALYST, CALL, kernel_call_ns(data), "cltorch launch times on a W9100")]

    def fit(
        file: str, key: str, bounds: tuple[float, float], cases: list[Case], source: str
    ) -> None:
        given = {each.key: each.value for each in fitted}
        fitted.append(Fitted(file, key, best_value(key, bounds, cases, given), source))

    floor = [case for case in gcn_data.vector_add(data) if case.row["work_items"] <= FLOOR_ITEMS]
    source = "ViennaCL's launch plus finish on an HD 7970, less the other overheads"
    fit(CATALYST, "runtime.launch_ns", DELAY_NS, floor, source)
    source = "clpeak launch latency on six hosts, less the other overheads"
    fit(CATALYST, "runtime.profiling_ns", DELAY_NS, gcn_data.clpeak_latency(data), source)

    # Tahiti and Bonaire ran below their reported clocks, which an efficiency must not hide.
    arithmetic = on(gcn_data.clpeak_arithmetic(data), *HAWAII_BOARDS, APU)
    fit(GCN, "device.alu_efficiency", SHARE, arithmetic, "clpeak on three Hawaii boards and Kaveri")
    source = "BabelStream on an HD 7970 and an R9 290X, clpeak on three Hawaii boards"
    fit(GCN, EFFICIENCY, SHARE, gddr5_cases(data), source)
    source = "clpeak, if its memory was DDR3-2133; BabelStream reached only 60% of that rate"
    fit(KAVERI, EFFICIENCY, SHARE, on(gcn_data.clpeak_reads(data), APU), source)

    transfers, source = gcn_data.transfers(data), "ViennaCL transfer times on a W9100"
    fit(GCN, "device.transfer_setup_ns", DELAY_NS, transfers[:3], source)
    fit(CATALYST, "runtime.pin_gb_s", (1, 20), transfers[-2:], f"{source}, taken to be pageable")
    return fitted


def rewrite(configs: Path, fitted: Fitted) -> None:
    name, path = fitted.key.partition(".")[2], configs / fitted.file
    value = f"{fitted.value / 1e3:g} us" if name.endswith("_ns") else f"{fitted.value:g}"
    line = f'{name}: {{value: {value}, origin: "fitted: {fitted.source}"}}'
    text, count = re.subn(rf"(?m)^{name}:.*", line, path.read_text(encoding="utf-8"))
    if count != 1:
        raise InputError(f"{path}: expected one line for {name}, found {count}")
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    print(f"{fitted.file}: {line}")


def main() -> None:
    parser = data_parser(__doc__)
    try:
        for fitted in fit_presets(parser.parse_args().data):
            rewrite(ROOT / "configs", fitted)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
