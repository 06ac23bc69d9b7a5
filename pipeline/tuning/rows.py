"""The results of one variant on one chip, as the dataset holds them."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from wavecast.models.hardware.machine import Machine
from wavecast.models.options import TraceOptions
from wavecast.models.replay.retarget import undescribed_note
from wavecast.models.scenario import scenario_of
from wavecast.prediction import Prediction
from wavecast.sweeps.columns import FAILED, RESULT_FIELDS, UNDESCRIBED
from wavecast.sweeps.recordings import untimed_program
from wavecast.traces.base.errors import InputError
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Trace

LEADING_FIELDS = {"point": pa.int64(), "trace": pa.string(), "device": pa.string()}
"""The parameters follow. Readers of sweeps rank each `trace` apart, so it names the chip too."""
OUTCOME_FIELDS = {
    **RESULT_FIELDS,
    "kernel_ns": pa.int64(),
    "kernel_low_ns": pa.int64(),
    "kernel_high_ns": pa.int64(),
    "launches": pa.int64(),
    "recording": pa.string(),
    "log": pa.string(),
}
RESERVED_NAMES = {
    *LEADING_FIELDS,
    *OUTCOME_FIELDS,
    *("rank", "near_best"),  # of `Tuning.ranking`
    *("points", "mean", "best", "count", "sum", "min", "max"),  # of `Results.summary`
}


class Outcome(NamedTuple):
    columns: dict[str, Any]
    """Some of OUTCOME_FIELDS. Only an `ok` outcome has figures."""
    notes: tuple[str, ...] = ()


def unranked(status: str, reason: str | None) -> Outcome:
    return Outcome({"status": status, "reason": reason})


def outcome_of(trace: Trace, chip: Machine, options: TraceOptions) -> Outcome:
    try:
        recorded = untimed_program(trace, options)
        if fault := _fault_in_launches(recorded.program):
            return fault
        predicted = Prediction.of(scenario_of(recorded, chip, options))
    except InputError as error:
        return unranked("invalid", str(error))
    if predicted.status != "ok":
        return unranked(predicted.status, predicted.reason)
    columns = {f"{name}_utilisation": share for name, share in predicted.utilisation.items()}
    columns |= {name: getattr(predicted, name) for name in RESULT_FIELDS if name not in columns}
    kernels = predicted.kernel_reports
    columns["kernel_ns"] = sum(kernel.solo_ns for kernel in kernels)
    columns["kernel_low_ns"] = sum(kernel.low_ns or kernel.solo_ns for kernel in kernels)
    columns["kernel_high_ns"] = sum(kernel.high_ns or kernel.solo_ns for kernel in kernels)
    columns["launches"] = sum(kernel.launches for kernel in kernels)
    return Outcome(columns, predicted.notes)


def _fault_in_launches(program: Trace) -> Outcome | None:
    launches = program.ops == Op.KERNEL
    if not launches.any():
        return unranked(FAILED, "it launched no kernel")
    # With --skip-kernels no driver sees the launch, so none refuses it.
    items, size = program.values("work_items"), program.values("group_size")
    for row in np.flatnonzero(launches & (items % np.maximum(size, 1) != 0))[:1].tolist():
        cause = f"groups of {size[row]:,} do not divide its {items[row]:,} work-items"
        return unranked("unsupported", f"{program.label(row)}: {cause}")
    for row in np.flatnonzero(launches & ~program.known("work_from"))[:1].tolist():
        start = undescribed_note(program.column("name")[row].as_py(), "")
        causes = (note for note in program.metadata.notes if note.startswith(start))
        return unranked(UNDESCRIBED, next(causes, start.rstrip(": ")))
    return None
