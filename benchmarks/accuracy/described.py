"""Kernels on the H100, and streams on GCN, predicted from their descriptions alone.

`python -m benchmarks.accuracy.described DATA_DIR [SET...]` describes them anew, on any device.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import wavecast as wc
from benchmarks.accuracy import gcn_data
from benchmarks.accuracy.page import (
    ROOT,
    Page,
    data_parser,
    error_table,
    errors,
    range_words,
    required,
    table,
)
from wavecast.describing.programs import describe
from wavecast.traces.capture.launches import Launch, Unit, Value

DATA = ROOT / "tests" / "data"
H100_SETS = {
    "unseen": ("Unseen kernels", "h100-unseen.csv"),
    "everyday": ("Everyday kernels", "h100-everyday-alone.csv"),
    "varied": ("Ten varied kernels", "h100-varied.csv"),
    "development": ("Development set", "h100-development.csv"),
}


def record(data: Path, name: str) -> None:
    here, everyday = Path(__file__).parent, data / "h100-everyday"
    program = {
        "stream": [here / "varied.py", "stream", str(gcn_data.BABELSTREAM_ITEMS)],
        "varied": [here / "varied.py", "ten", "1"],
        "everyday": [everyday / each for each in ("alone.py", "kernels.cl", "alone.csv")],
    }.get(name, [here / f"{name}.py", "1"])
    options = ["--skip-kernels", "--as-device", "hawaii" if name == "stream" else "h100"]
    options += ["--out", str(DATA / f"described-{name}.parquet")]
    command = [sys.executable, "-m", "wavecast", "record", *options, "--", *program]
    subprocess.run(command, check=True)


def described_launch(
    source: str, whole: tuple[int, ...], local: tuple[int, ...], *arguments: Value, device: str
) -> wc.Trace:
    """Return a program of one launch of the kernel `k`, which is described and never run."""
    launch = Launch("k", (Unit(source, ""),), whole, local, arguments)
    row = {"op": "kernel", "name": "k", "work_items": np.prod(whole), "group_size": np.prod(local)}
    trace = wc.read_trace(pd.DataFrame([row, {"op": "finish"}]))
    numbers, machine = np.array([0, -1]), wc.load_machine(device)
    return describe(trace, {0: launch}, numbers, np.zeros(2, bool), machine)


def h100_cases(name: str) -> pd.DataFrame:
    measured = pd.read_csv(DATA / H100_SETS[name][1]).rename(columns={"solo_ns": "median_ns"})
    prediction = wc.predict(DATA / f"described-{name}.parquet", "h100")
    assert set(prediction.kernels.time_from) == {"described work"}
    rows = (prediction.timeline.op == "kernel").to_numpy()
    ends = {"low_ns": -1, "predicted_ns": 0, "high_ns": 1}
    times = {
        key: prediction.simulation.run({"bias": end}).solo_ns[rows] for key, end in ends.items()
    }
    return pd.DataFrame({"case": measured.name, "measured_ns": measured.median_ns, **times})


def stream_cases(data: Path) -> pd.DataFrame:
    """BabelStream times a launch and a finish on the host, so each case is predicted as that."""
    launches = wc.read_trace(DATA / "described-stream.parquet").to_pandas().set_index("name")
    rows = []
    for case in gcn_data.babelstream(data):
        if case.board in ("HD 7970", "R9 290X"):
            row = launches.loc[case.name].filter(gcn_data.DESCRIBED_COLUMNS)
            described = gcn_data.Case(case.name, case.board, row, 0)
            rows.append((f"{case.name}, {case.board}", case.measured_ns, described.predicted_ns()))
    return pd.DataFrame(rows, columns=["case", "measured_ns", "predicted_ns"])


def strided_cases(data: Path) -> pd.DataFrame:
    """`x[s * i] = y[s * i] + z[s * i]` on floats. Only rates are given, so the size is nominal."""
    rates = pd.read_csv(required(data, "gcn/viennacl-plots/strided_add_w9100.csv"))
    source = """kernel void k(global float *x, global float *y, global float *z, int s) {
        int i = s * get_global_id(0);
        x[i] = y[i] + z[i];
    }"""
    items, rows = 2**22, []
    for stride, gb_s in rates.itertuples(index=False):
        arguments = [Value("buffer", 4 * int(stride) * items)] * 3
        arguments.append(Value("scalar", data=np.int32(stride).tobytes().hex()))
        trace = described_launch(source, (items,), (256,), *arguments, device="w9100")
        predicted_ns = wc.predict(trace, "w9100").kernels.solo_ns[0]
        rows.append((f"stride {stride}", 12 * items / gb_s, predicted_ns))
    return pd.DataFrame(rows, columns=["case", "measured_ns", "predicted_ns"])


def wide_cases(data: Path) -> pd.DataFrame:
    """A stream of clpeak's shape, in which a work-item sums 16 vectors. The size is nominal."""
    size, rows = 2**27, []
    for width in (1, 4, 8, 16):
        kind = f"float{width}".removesuffix("1")
        parts = "+".join(f"sum.s{part:x}" for part in range(width)) if width > 1 else "sum"
        source = f"""kernel void k(global {kind} *in, global float *out) {{
            {kind} sum = 0;
            in += get_group_id(0) * 4096 + get_local_id(0);
            for (int k = 0; k < 16; k++) sum += in[k * 256];
            out[get_global_id(0)] = {parts};
        }}"""
        buffers = [Value("buffer", size)] * 2
        trace = described_launch(source, (size // 64 // width,), (256,), *buffers, device="hawaii")
        rates = gcn_data.clpeak(data, rf"Global memory bandwidth[\s\S]*?{kind}\b")
        for board in ("R9 290X at 1040 MHz", "R9 390", "W8100", "A10-7850K"):
            predicted_ns = wc.predict(trace, gcn_data.machine_of(board)).kernels.solo_ns[0]
            rows.append((f"{kind}, {board}", size / rates[board], predicted_ns))
    return pd.DataFrame(rows, columns=["case", "measured_ns", "predicted_ns"])


def _every_case(cases: pd.DataFrame) -> str:
    return table(
        [
            {
                "Launch": each.case,
                "Measured (us)": f"{each.measured_ns / 1e3:,.0f}",
                "Predicted (us)": f"{each.predicted_ns / 1e3:,.0f}",
                "Error": f"{each.predicted_ns / each.measured_ns - 1:+.0%}",
            }
            for each in cases.itertuples()
        ]
    )


def _errors_of(sets: dict[str, pd.DataFrame]) -> str:
    found = {name: errors(each.predicted_ns, each.measured_ns) for name, each in sets.items()}
    return error_table(found, "Kernels")


def section(page: Page) -> str:
    streams = {"STREAM": stream_cases(page.data), "Strides 1 to 16": strided_cases(page.data)}
    streams["clpeak's reads, `float` to `float16`"] = wide_cases(page.data)
    sets = {title: h100_cases(name) for name, (title, _) in H100_SETS.items()}
    unseen, *others = sets.values()
    every = pd.concat([each.assign(set=title) for title, each in sets.items()])
    return f"""
### Streams

{_errors_of(streams)}

The four STREAM kernels run on 52,428,800 doubles, against BabelStream's logs of an HD 7970 and an
R9 290X. **The presets' memory efficiency was fitted to those logs**, so they check the description
and not the bandwidth. The strided additions are ViennaCL's on a W9100; nothing was fitted to them.
The rule for wide types was chosen on clpeak's logs, of three Hawaii boards and Kaveri.

## Kernels from their source, on an H100

LLVM cannot make NVIDIA's machine code, so GCN's stands in for it, with
[rules for that family](kernel-model.md#the-h100). The preset's latencies and rates are from
`benchmarks/accuracy/probes.py`. Each time is the median of 21 launches, and each prediction is made
from the source alone. **Nothing in the estimate was chosen on the first set;
the rules were chosen on the other three.**
`python -m benchmarks.accuracy.described DATA_DIR` describes them again.

{_errors_of(sets)}

The range's width was chosen with all four in view. It holds {range_words(unseen)} in the first set,
and {range_words(pd.concat(others))} in the rest.

{page.plot("described-h100", every, "set", "Described kernels on the H100, with their ranges")}

<details><summary>Every case</summary>

{_every_case(every)}

</details>
"""


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("sets", nargs="*", default=["stream", *H100_SETS], metavar="SET")
    given = parser.parse_args()
    for recording in given.sets:
        record(given.data, recording)
