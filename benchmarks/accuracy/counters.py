"""Kernel times from AMD's performance counters alone."""

from pathlib import Path

import numpy as np
import pandas as pd

import wavecast as wc
from benchmarks.accuracy.page import Page, error_table, errors, required, worst_cases

W8100 = {"device.compute_units": 40, "device.clock_mhz": 824, "device.f64_rate": 0.5}
FOLDERS = {"atp-tahiti": ("tahiti", {}), "counters-hawaii": ("hawaii", W8100)}


def family(path: Path, device: str) -> str:
    """Tell the precision as the files' command lines do, since the counters cannot."""
    if device == "tahiti":
        return "Tahiti, stencil"
    single = "config_ocl_float" in path.read_text(encoding="utf-8")
    return f"Hawaii, {'single' if single else 'double'} precision"


def predict_cases(traces: Path) -> pd.DataFrame:
    """Return the median times of each kernel and size in each file."""
    cases = []
    for folder, (device, overrides) in FOLDERS.items():
        for path in sorted(required(traces, folder).glob("*.csv")):
            run = wc.read_trace(path)
            bare = run.with_columns(solo_ns=None).with_metadata(recorded_on=None)
            launches = wc.predict(bare, device, overrides).timeline
            launches["predicted_ns"] = launches["end_ns"] - launches["start_ns"]
            launches["measured_ns"] = run.values("solo_ns")
            times = launches.groupby(["name", "work_items"])[["predicted_ns", "measured_ns"]]
            for (name, _), medians in times.median().astype(float).iterrows():
                case = {"case": f"`{path.stem}` {name}", "family": family(path, device)}
                cases.append(case | medians.to_dict())
    return pd.DataFrame(cases)


def section(page: Page) -> str:
    # The profiles lie beside the measurements, as they may not be redistributed with them.
    cases = predict_cases(required(page.data.resolve().parent, "traces"))
    error = errors(cases["predicted_ns"], cases["measured_ns"])
    families = {name: error[cases["family"] == name] for name in sorted(set(cases["family"]))}
    return f"""
## Kernel times from AMD's counters

Each kernel is predicted from the instruction counts, DRAM traffic, registers and launch shape in
a counter file, without `Time` or any busy share. A case is one kernel at one size in one file,
at the median of its launches. The mix of instructions and the waits, which counters do not show,
are those typical of other kernels. One choice was made on these files: that an access to local
memory moves 8 bytes. The files come from two programs: caps-tum/opencl-dyn-codegen on Tahiti, and
SG++ on a Hawaii taken to be a FirePro W8100 (40 CUs at 824 MHz), the board that their command lines
name.

{error_table({"All": error, **families}, "Kernels")}

{np.mean(error < 0):.0%} of the predictions are too short. {worst_cases(cases)}
The counters do not tell a double-precision or quarter-rate instruction from a full-rate one, or a
wide access from a narrow one.

{page.plot("counters", cases, "family", "Kernel times from counters")}
"""
