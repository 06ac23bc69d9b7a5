"""The public measurements on GCN boards, as cases that the model can predict."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import wavecast as wc
from benchmarks.accuracy.page import required
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels.profiles import REGISTERS
from wavecast.traces.table.schema import TOTALS

# Preset, CUs, MHz and peak GB/s. No log states its memory clock, so each peak is the board's
# nominal one; those of the R9 390, W8100, R9 295X2, S9150 and R7 260X are recalled.
BOARDS = {
    "HD 7970": ("tahiti", 32, 925, 264),
    "Tahiti, clocks unknown": ("tahiti", 32, 925, 264),
    "R9 290X": ("hawaii", 44, 1000, 320),
    "R9 290X at 1040 MHz": ("hawaii", 44, 1040, 320),
    "R9 295X2": ("hawaii", 44, 1018, 320),
    "S9150": ("w9100", 44, 900, 320),
    "R9 390": ("hawaii", 40, 1000, 384),
    "W8100": ("w9100", 40, 824, 320),
    "W9100": ("w9100", 44, 930, 320),
    "A10-7850K": ("kaveri", 8, 720, 34.1),
    "R7 260X": ("bonaire", 14, 1175, 104),
}
CLPEAK_LOGS = {
    "Tahiti, clocks unknown": "Tahiti",
    "R9 290X at 1040 MHz": "R9_290x",
    "R9 390": "R9_390",
    "W8100": "AMD_Hawaii_W8100",
    "A10-7850K": "AMD_A10-7850K_APU",
    "R7 260X": "R7_260X",
}
BABELSTREAM_LOGS = {
    "HD 7970": "radeon-7970",
    "R9 290X": "radeon-r9-290x",
    "A10-7850K": "a10-7850k-radeon-r7",
}
BABELSTREAM_WORK = {"Copy": (16, 0), "Mul": (16, 1), "Add": (24, 1), "Triad": (24, 2)}
BABELSTREAM_ITEMS = 52_428_800
CLTORCH_ITEMS = 104_857_600
DESCRIBED_COLUMNS = (
    *("work_items", "group_size", "lds_bytes", "atomic_addresses", "profile", "work_from"),
    *REGISTERS,
    *TOTALS,
)

Settings = Mapping[str, float]


def machine_of(board: str, settings: Settings | None = None) -> Machine:
    preset, *numbers = BOARDS[board]
    keys = ("device.compute_units", "device.clock_mhz", "device.memory_gb_s")
    return wc.load_machine(preset).overridden(
        {**dict(zip(keys, numbers, strict=True)), **(settings or {})}
    )


@dataclass(frozen=True)
class Case:
    """One command, followed by a finish, and what was timed of it."""

    name: str
    board: str
    row: Mapping[str, Any]
    measured_ns: float
    timed: str = "makespan"
    """`makespan`, `duration` (start to end) or `latency` (queued to start, when profiled)."""

    def predicted_ns(self, settings: Settings | None = None) -> float:
        trace = pd.DataFrame([{"op": "kernel", **self.row}, {"op": "finish"}])
        profiling = {"runtime.profiling": self.timed == "latency"}
        prediction = wc.predict(trace, machine_of(self.board, settings), profiling)
        if self.timed == "makespan":
            return float(prediction.makespan_ns)
        row = prediction.timeline.iloc[0]
        return float(row.solo_ns if self.timed == "duration" else row.start_ns - row.queued_ns)


def _text(data: Path, name: str) -> str:
    return required(data, f"gcn/{name}").read_text(encoding="utf-8")


def clpeak(data: Path, label: str) -> dict[str, float]:
    """Return each board's first figure after *label*; an APU's log lists its GPU first."""
    pattern = re.compile(rf"{label}[^:]*: ([\d.]+)")
    logs = {board: _text(data, f"clpeak/{name}.log") for board, name in CLPEAK_LOGS.items()}
    return {board: float(pattern.findall(log)[0]) for board, log in logs.items()}


def clpeak_reads(data: Path) -> list[Case]:
    """An item reads 16 floats and writes one; the rate counts the reads. The size is nominal."""
    items = 2**23
    row = {"work_items": items, "dram_bytes": 68 * items, "flops": 16 * items}
    rates = clpeak(data, "Global memory bandwidth")
    return [Case("read", board, row, 64 * items / rates[board], "duration") for board in rates]


def clpeak_arithmetic(data: Path) -> list[Case]:
    items = 2**24
    row = {"work_items": items, "dram_bytes": 4 * items, "flops": 4096 * items}
    rates = clpeak(data, "Single-precision compute")
    return [Case("mad", board, row, row["flops"] / rates[board], "duration") for board in rates]


def clpeak_latency(data: Path) -> list[Case]:
    row, times = {"work_items": 256, "flops": 256}, clpeak(data, "Kernel launch latency")
    return [Case("latency", board, row, 1e3 * times[board], "latency") for board in times]


def babelstream(data: Path) -> list[Case]:
    """The best of ten runs, which is the figure that BabelStream reports."""
    cases = []
    for board, name in BABELSTREAM_LOGS.items():
        log = _text(data, f"babelstream/v1.0_amd-{name}.txt")
        for kernel, rate in re.findall(r"^(Copy|Mul|Add|Triad) +([\d.]+)", log, re.MULTILINE):
            size, flops = (BABELSTREAM_ITEMS * each for each in BABELSTREAM_WORK[kernel])
            row = {"work_items": BABELSTREAM_ITEMS, "dram_bytes": size, "flops_f64": flops}
            cases.append(Case(kernel.lower(), board, row, 1e3 * size / float(rate)))
    return cases


def _curve(data: Path, name: str) -> list[tuple[int, float]]:
    points = pd.read_csv(required(data, f"gcn/viennacl-plots/{name}.csv"))
    return list(points.itertuples(index=False, name=None))


def vector_add(data: Path) -> list[Case]:
    """The source does not state the precision; only double gives a plausible rate."""
    return [
        Case(f"add {n:,}", "HD 7970", {"work_items": n, "dram_bytes": 24 * n}, 1e9 * seconds)
        for n, seconds in _curve(data, "vector_add_hd7970")
    ]


def unit_stride_add(data: Path) -> list[Case]:
    """Only a rate is given, so the size is nominal."""
    items, rate = 2**24, dict(_curve(data, "strided_add_w9100"))[1]
    row = {"work_items": items, "dram_bytes": 12 * items, "flops": items}
    return [Case("float add", "W9100", row, 12 * items / rate, "duration")]


def transfers(data: Path) -> list[Case]:
    """Taken to be the durations of pageable writes; the source does not say."""
    return [
        Case(f"{size:,} B", "W9100", {"op": "write", "bytes": size}, 1e9 * seconds, "duration")
        for size, seconds in _curve(data, "transfer_time_w9100")
    ]


def mixbench(data: Path) -> list[Case]:
    """Floats and doubles, from memory-bound to compute-bound."""
    log, cases = _text(data, "mixbench/ro_R7-260X_d1912.5.log"), []
    for line in re.findall(r"^ +\d+,.*", log, re.MULTILINE):
        cells = [float(cell) for cell in line.split(",")]
        for kind, column, first, size in (
            ("float", "flops", 1, 2**27),
            ("double", "flops_f64", 5, 2**28),
        ):
            intensity, gb_s = cells[first], cells[first + 3]
            row = {"work_items": 2**22, "dram_bytes": size, column: intensity * size}
            name = f"{kind} at {intensity:g} flop/B"
            cases.append(Case(name, "R7 260X", row, size / gb_s, "duration"))
    return cases


def cltorch(data: Path) -> pd.DataFrame:
    """Return the W9100's time for the same work, split over more and more launches."""
    log = _text(data, "cltorch/launchtimings.txt").rpartition("Using device: Hawaii")[2]
    runs = re.findall(r"launches (\d+) .*time=([\d.]+)ms", log)
    return pd.DataFrame([(int(n), 1e6 * float(ms)) for n, ms in runs], columns=["launches", "ns"])


def opendwarfs(data: Path) -> pd.DataFrame:
    """Return the median times, on the two boards of one host, of rows over 500 us on the first."""
    runs = pd.read_csv(required(data, "gcn/opendwarfs/times_mit.csv"))
    times = 1e3 * runs.pivot_table(
        "kernel_time", ["application", "kernel", "size"], "device", "median"
    )
    names = {"tahiti-hd7970": "source_ns", "hawaii-r9-295x2": "measured_ns"}
    cases = times[list(names)].rename(columns=names).dropna().reset_index()
    cases = cases[cases.source_ns > 500e3].reset_index(drop=True)
    # invert_mapping is buffer set-up under a kernel's name; fft repeats one time for each radix.
    repeated = (cases.application == "fft") & cases.duplicated(["application", "size"])
    is_kernel = (cases.kernel != "invert_mapping") & ~repeated
    return cases.assign(case=cases.kernel + " " + cases["size"], is_kernel=is_kernel)
