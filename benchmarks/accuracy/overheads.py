"""Launches and transfers on GCN."""

import numpy as np

import wavecast as wc
from benchmarks.accuracy import fit, gcn_data
from benchmarks.accuracy.kernels import predicted
from benchmarks.accuracy.page import Page, error_table, errors, table, worst_cases
from wavecast.formatting import duration


def _row(label: str, measured_ns: float, predicted_ns: float) -> dict[str, object]:
    return {"Launch": label, "Measured": duration(measured_ns), "Predicted": duration(predicted_ns)}


def section(page: Page) -> str:
    adds = gcn_data.vector_add(page.data)
    floor = predicted([case for case in adds if case.row["work_items"] <= fit.FLOOR_ITEMS])
    slope_ns = fit.queued_launch_ns(page.data)
    launches = [
        _row("One more in a queue, W9100 (cltorch)", slope_ns, fit.predicted_queued_launch_ns()),
        _row(
            "With a finish, HD 7970 (ViennaCL)",
            floor.measured_ns.median(),
            floor.predicted_ns.median(),
        ),
        *(
            _row(
                f"Queued to start, profiled, {case.board} (clpeak)",
                case.measured_ns,
                case.predicted_ns(),
            )
            for case in gcn_data.clpeak_latency(page.data)
        ),
    ]
    cases = gcn_data.transfers(page.data)
    times = predicted(cases)
    link_ns = np.array([case.row["bytes"] for case in cases]) / wc.load_machine("w9100").get(
        "device.link_gb_s"
    )
    transfer_errors = {
        "wavecast": errors(times.predicted_ns, times.measured_ns),
        "Bytes over the link's rate": errors(link_ns, times.measured_ns),
    }
    return f"""
## Launches and transfers, on GCN

The presets are fitted to all of these, so they show the fit and are no independent check.
The data fix only sums of overheads; the split between them is assumed. Latency belongs to the
host and its driver more than to the chip: `wavecast calibrate` fits it to yours.

{table(launches)}

Transfers of 10 B to 10 MB on a W9100 are the only curve found. Its source states neither
direction nor pinning; they are taken to be the durations of pageable writes.

{error_table(transfer_errors)}

{worst_cases(times, 2)}

Data: as above, and [cltorch-benchmarking](https://github.com/hughperkins/cltorch-benchmarking).
"""
