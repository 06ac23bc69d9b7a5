"""What several test files share."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

import wavecast as wc
from wavecast.cli import main
from wavecast.models.hardware.machine import SETTING_KEYS

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the folder `shared` beside the checkout"
)
needs_clang = pytest.mark.skipif(
    not (shutil.which("clang-15") or shutil.which("clang")), reason="needs clang and libclc"
)

# In a nanosecond: 1,000 flops, 100 bytes of DRAM traffic and 10 bytes over the link.
# Each of the 4 CUs holds 10 work-groups of 256 items.
ROUND_NUMBERS = {
    **{key: 0 for key in SETTING_KEYS if key.endswith("_ns")},
    "device.compute_units": 4,
    "device.clock_mhz": 1953.125,
    "device.alu_efficiency": 1,
    "device.wave_issue_share": 1,
    "device.greedy_waves": 0,
    "device.memory_gb_s": 100,
    "device.memory_efficiency": 1,
    "device.wave_bytes_per_cycle": 12.8,
    "device.memory_knee": 0,
    "device.stall_exposure": 0,
    "device.typical_stall_share": 0,
    "device.typical_lds_reuse": 1,
    "device.compute_rings": 8,
    "device.link_gb_s": 10,
    "device.duplex_share": 1,
    "device.host_memory_gb_s": 100,
    "device.host_gflops": 100,
    "runtime.pin_gb_s": 5,
}


class Outcome(NamedTuple):
    code: int
    stdout: str
    stderr: str


def run_cli(*arguments):
    """Run the command line in this process."""
    stdout, stderr, code = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
    return Outcome(code, stdout.getvalue(), stderr.getvalue())


def round_machine(runtime="eager", **settings):
    """Return a GCN chip with ROUND_NUMBERS and no overheads. Settings need no prefix."""
    keys = {key.partition(".")[2]: key for key in SETTING_KEYS}
    changes = {keys[name]: value for name, value in settings.items()}
    return wc.load_machine("hawaii").overridden({"runtime": runtime, **ROUND_NUMBERS, **changes})


def row(op, **columns):
    return {"op": op, **columns}


def kernel(solo_ns, queue=0, **columns):
    """Return a kernel of one small work-group, which others do not slow."""
    shape = {"work_items": 64, "group_size": 64}
    return row("kernel", solo_ns=solo_ns, queue=queue, **{**shape, **columns})


def transfer(op, time_ns, queue=0, **columns):
    """Return a pinned transfer that takes *time_ns* on the round machine."""
    return row(op, bytes=10 * time_ns, queue=queue, **{"host_memory": "pinned", **columns})


def predict_rows(rows, runtime="eager", **settings):
    """Predict a list of rows on the round machine."""
    return wc.predict(pd.DataFrame(rows), round_machine(runtime, **settings))


def spans(prediction, columns=("start_ns", "end_ns")):
    """Return each row's times, or None for a row that has none."""
    times = prediction.timeline[list(columns)].to_numpy(object, na_value=None)
    return [None if all(time is None for time in each) else tuple(each) for each in times]


def run_python(code, folder, **variables):
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done
