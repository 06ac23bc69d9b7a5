"""Contention: whole programs on an H100, predicted from their calls and times alone."""

import numpy as np
import pandas as pd

import wavecast as wc
from benchmarks.accuracy.page import ROOT, Page, error_table, errors, worst_cases
from wavecast.traces.table.schema import TIMES
from wavecast.traces.table.spans import command_span

DATA = ROOT / "tests" / "data"

BASELINES = {
    "Even sharing (`greedy_waves` 0, `dram_drag` 0)": {
        "device.greedy_waves": 0,
        "device.dram_drag": 0,
    },
    "One kernel at a time (`compute_rings` 1)": {"device.compute_rings": 1},
}


def original_runs() -> dict[str, wc.Trace]:
    return {path.stem: wc.read_trace(path) for path in sorted((DATA / "h100").glob("*.csv"))}


def stored_runs(name: str) -> dict[str, wc.Trace]:
    programs = pd.read_parquet(DATA / f"{name}.parquet", dtype_backend="pyarrow").groupby("program")
    return {str(key): wc.read_trace(rows.drop(columns="program")) for key, rows in programs}


def predict_cases(runs: dict[str, wc.Trace], overrides: dict | None = None) -> pd.DataFrame:
    """Return each run's measured and predicted span, and the mean error of its commands' ends."""
    cases = []
    for name, run in runs.items():
        bare = run.with_columns(**dict.fromkeys(TIMES))
        predicted = wc.predict(bare, "h100", overrides).to_trace()
        spans = [command_span(each) for each in (run, predicted)]
        ends = [
            each.values("end_ns")[run.is_command] - span.origin_ns
            for each, span in zip((run, predicted), spans, strict=True)
        ]
        cases.append(
            {
                "case": name,
                "family": name.partition("-")[0],
                "measured_ns": spans[0].length_ns,
                "predicted_ns": spans[1].length_ns,
                "serial_ns": run.values("solo_ns").sum(),
                "end_error": np.abs(ends[1] - ends[0]).mean() / spans[0].length_ns,
            }
        )
    return pd.DataFrame(cases)


def makespan_errors(cases: pd.DataFrame) -> np.ndarray:
    return errors(cases["predicted_ns"], cases["measured_ns"])


def section(page: Page) -> str:
    runs = original_runs()
    cases = predict_cases(runs)
    models = {
        "wavecast": makespan_errors(cases),
        **{name: makespan_errors(predict_cases(runs, each)) for name, each in BASELINES.items()},
        "Sum of the times alone": errors(cases["serial_ns"], cases["measured_ns"]),
    }
    families = {str(name): makespan_errors(rows) for name, rows in cases.groupby("family")}
    resampled, looser = (stored_runs(name) for name in ("h100-resampled", "h100-resampled-looser"))
    others = {
        "Resampled": makespan_errors(predict_cases(resampled)),
        "Resampled, looser kernel": makespan_errors(predict_cases(looser)),
        "The same with `greedy_waves` 0": makespan_errors(
            predict_cases(looser, {"device.greedy_waves": 0})
        ),
    }
    return f"""
## Contention among synthetic kernels, on an H100

{len(runs)} programs of 1 to 16 queues (`tests/data/h100`) were measured on an H100 80GB HBM3 with
driver 580. Each is predicted with `--device h100` from its calls and each command's time alone,
with every timestamp removed. Their three kernels are synthetic. **The model's form and the `h100`
preset were chosen on these programs too**, so this is not a held-out error.

{error_table(models)}

The end of a command is off by {cases["end_error"].mean():.1%} of the makespan on average.
{worst_cases(cases, 5)}

{error_table(families, "Family")}

{page.plot("h100", cases, "family", "Makespans on the H100")}

Two more sets keep the structure of the three hardest families (`concurrent`, `graph` and `host`),
with their kernels drawn anew and written anew. Runs that varied by more than 2% are left out.
Both guided the choice between forms of the model.

{error_table(others, "Programs")}

The two differ only in how the arithmetic kernel's loop compiles. In the first it keeps a vector
unit so busy that other waves get no turn; in the second it leaves gaps. A trace does not show
which of the two a kernel is, and the preset's `starved_share` lies between them.
"""
