"""Runs made with `wavecast measure` on an H100, to which nothing was fitted. See live_runs.py."""

import pandas as pd

import wavecast as wc
from benchmarks.accuracy.h100 import BASELINES, DATA, makespan_errors, predict_cases, stored_runs
from benchmarks.accuracy.live_runs import PROGRAMS, dealt
from benchmarks.accuracy.page import Page, error_table, errors, worst_cases
from wavecast.traces.table.spans import measured_span


def loop_cases() -> pd.DataFrame:
    """Predict each multi-queue variant from the serial recording and the live calibration."""
    machine = wc.load_machine(DATA / "h100-live.yaml")
    serial, variants = (stored_runs(f"h100-loop-{part}") for part in ("serial", "dealt"))
    return pd.DataFrame(
        {
            "case": program.name,
            "serial_ns": measured_span(serial[program.name]).length_ns,
            "measured_ns": measured_span(variants[program.name]).length_ns,
            "predicted_ns": wc.predict(
                dealt(serial[program.name], program.queues, machine)
            ).makespan_ns,
        }
        for program in PROGRAMS
    )


def section(page: Page) -> str:
    runs = stored_runs("h100-held-out")
    cases, loop = predict_cases(runs), loop_cases()
    models = {
        "wavecast": makespan_errors(cases),
        **{name: makespan_errors(predict_cases(runs, each)) for name, each in BASELINES.items()},
        "Sum of the times alone": errors(cases["serial_ns"], cases["measured_ns"]),
    }
    families = {str(name): makespan_errors(rows) for name, rows in cases.groupby("family")}
    loop_models = {
        "wavecast": makespan_errors(loop),
        "The serial run's time": errors(loop["serial_ns"], loop["measured_ns"]),
    }
    return f"""
## Held-out programs, on an H100

{len(runs)} seeded [workloads](workloads.md) were run with [`wavecast measure`](measuring.md) on an
H100 80GB HBM3. No number of the `h100` preset was fitted to them. Each is the median of 7 runs, and
none is left out, however noisy. Each is predicted from its calls and its commands' times alone,
with every timestamp removed.

{error_table(models)}

{worst_cases(cases, 5)}
Even sharing does about as well here, so these programs are no evidence for `greedy_waves`. One
rule, that unexplained time lengthens the stalls of a kernel that latency limits, was found on
these programs; no number was fitted to them.

{error_table(families, "Pattern")}

{page.plot("held-out", cases, "family", "Held-out makespans on the H100")}

## From a recording to a faster program, on an H100

After `wavecast calibrate --live`, {len(loop)} pyopencl programs were recorded once each. They
upload, compute and download 4 to 32 chunks on one queue. The chunks were dealt over 2 to 8 queues,
and that variant was predicted from the recording and the calibration alone. It was measured with
`wavecast measure`, so with stand-ins for the kernel, as the median of 7 runs.

{error_table(loop_models)}

{worst_cases(loop)}

`python -m benchmarks.accuracy.live_runs held-out DIR`, and the same with `loop`, make the
measurements of these two sections.
"""
