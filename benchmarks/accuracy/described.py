"""Kernels predicted from their descriptions alone.

`python -m benchmarks.accuracy.described` records and describes varied.py anew, on any device.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import wavecast as wc
from benchmarks.accuracy import gcn_data
from benchmarks.accuracy.page import ROOT, Page, error_table, errors, required, table
from wavecast.models.kernels import traffic
from wavecast.models.kernels.traffic import caches_of

DATA = ROOT / "tests" / "data"
RECORDINGS = {
    "described-stream": ("hawaii", "stream", str(gcn_data.BABELSTREAM_ITEMS)),
    "described-varied": ("h100", "ten", "1"),
}


def record(name: str) -> None:
    device, *arguments = RECORDINGS[name]
    options = ["--describe", "--as-device", device, "--out", str(DATA / f"{name}.parquet")]
    program = [str(Path(__file__).with_name("varied.py")), *arguments]
    subprocess.run(
        [sys.executable, "-m", "wavecast", "record", *options, "--", *program], check=True
    )


def predicted_ns(name: str, device: wc.Machine | str) -> pd.Series:
    kernels = wc.predict(DATA / f"{name}.parquet", device).kernels
    assert set(kernels.time_from) == {"described work"}
    return kernels.set_index("name").solo_ns


def varied_cases() -> pd.DataFrame:
    measured = pd.read_csv(DATA / "h100-varied.csv")
    predicted = measured.name.map(predicted_ns("described-varied", "h100"))
    return pd.DataFrame(
        {"case": measured.name, "measured_ns": measured.median_ns, "predicted_ns": predicted}
    )


def stream_cases(data: Path) -> pd.DataFrame:
    """BabelStream times a launch and a finish on the host, so each case is predicted as that."""
    launches = wc.read_trace(DATA / "described-stream.parquet").to_pandas().set_index("name")
    work = ["work_items", "vgprs", "sgprs", "flops", "flops_f64", "alu_ops"]
    work += ["dram_bytes", "cache_bytes"]
    rows = []
    for case in gcn_data.babelstream(data):
        if case.board in ("HD 7970", "R9 290X"):
            described = gcn_data.Case(case.name, case.board, launches.loc[case.name, work], 0)
            rows.append((f"{case.name}, {case.board}", case.measured_ns, described.predicted_ns()))
    return pd.DataFrame(rows, columns=["case", "measured_ns", "predicted_ns"])


def strided_cases(data: Path) -> pd.DataFrame:
    """`x[s * i] = y[s * i] + z[s * i]` on floats. Only rates are given, so the size is nominal."""
    rates = pd.read_csv(required(data, "gcn/viennacl-plots/strided_add_w9100.csv"))
    groups, items, caches = 2**14, np.arange(256), caches_of(wc.load_machine("w9100"))
    rows = []
    for stride, gb_s in rates.itertuples(index=False):
        accesses = traffic.Accesses(4 * stride * items, 0 * items + 4, items, 0 * items, 0 * items)
        stream = traffic.AccessPattern(
            *traffic.working_set(accesses, caches.line_bytes), [0], np.inf
        )
        row = {
            "work_items": 256 * groups,
            "dram_bytes": traffic.dram_traffic([stream] * 3, [groups], 440, caches.l2_bytes)[1],
            "cache_bytes": 3 * groups * traffic.cache_bytes(accesses, caches),
        }
        case = gcn_data.Case(f"stride {stride}", "W9100", row, 12 * 256 * groups / gb_s, "duration")
        rows.append((case.name, case.measured_ns, case.predicted_ns()))
    return pd.DataFrame(rows, columns=["case", "measured_ns", "predicted_ns"])


def _every_case(cases: pd.DataFrame) -> str:
    return table(
        [
            {
                "Kernel": each.case,
                "Measured (us)": f"{each.measured_ns / 1e3:,.0f}",
                "Predicted (us)": f"{each.predicted_ns / 1e3:,.0f}",
                "Error": f"{each.predicted_ns / each.measured_ns - 1:+.1%}",
            }
            for each in cases.itertuples()
        ]
    )


def section(page: Page) -> str:
    stream, varied = stream_cases(page.data), varied_cases()
    sets = {"STREAM on GCN": stream, "Ten kernels on the H100": varied}
    sets["Strides 1 to 16 on the W9100, by the cache model alone"] = strided_cases(page.data)
    summary = {name: errors(each.predicted_ns, each.measured_ns) for name, each in sets.items()}
    return f"""
## Kernels described from their source

The kernels of `benchmarks/accuracy/varied.cl` were recorded on a CPU with `record --describe`, and
are predicted with no duration and nothing typed in. `python -m benchmarks.accuracy.described`
records them again.

{error_table(summary, "Kernels")}

The four STREAM kernels run on 52,428,800 doubles, against BabelStream's logs. **The presets' memory
efficiency was fitted to those logs**, so this checks the description and not the bandwidth.

{_every_case(stream)}

The ten others were measured on an H100 80GB HBM3, as the median of 21 launches. No number of the
`h100` preset, instruction weight or cache rule was fitted to them. Their times were known when the
rules were written, however, so this is not a blind test. NVIDIA's register counts are not used.

{_every_case(varied)}

Five of them stream 4-byte elements, and all five are predicted too fast. The likely cause is that
their waves have fewer bytes in flight than the one figure that the model has for a device.
"""


if __name__ == "__main__":
    for recording in sys.argv[1:] or RECORDINGS:
        record(recording)
