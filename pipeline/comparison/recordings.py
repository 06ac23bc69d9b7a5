"""Making recordings comparable, although their hosts' times and set-up differ from run to run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from wavecast.comparison.requests import Request
from wavecast.models.hardware.machine import find_preset
from wavecast.traces.table import masks
from wavecast.traces.table.ops import Op
from wavecast.traces.table.trace import Trace

DEFAULT_CHIP = "hawaii"
"""Where described recordings are predicted, if neither they nor the user name a preset."""


def is_recording(run: Trace) -> bool:
    return run.metadata.from_recorder and not run.metadata.predicted


def steady_request(request: Request, runs: Sequence[Trace]) -> tuple[Request, str]:
    """Return how to predict recordings so that the host's noise drops out, and a note on that."""
    if request.options.host_time is None:
        request = replace(request, options=request.options.changed(host_time=0))
    note = "These are recordings, so they are predicted"
    if request.options.host_time == 0:
        note += " without the host's own time,"
    if request.device is not None:
        return request, f"{note} on the device given."
    if not all(map(is_described_on_a_cpu, runs)):
        return request, f"{note} from their measured durations, which have the device's noise."
    chip = runs[0].metadata.as_device
    chip = chip if chip and find_preset(chip) else DEFAULT_CHIP
    return replace(request, device=chip), f"{note} on {chip}; --device chooses another."


def is_described_on_a_cpu(run: Trace) -> bool:
    described = masks.has_work(run)[run.ops == Op.KERNEL].all()
    return bool(described) and run.metadata.device_type == "cpu"


def kernel_times_ns(old: Trace, new: Trace) -> dict[str, tuple[float, float]]:
    """Return the old and the new total time alone of each kernel that both sides launch.

    Further launches are added calls, not more work in the kernel, so they do not count.
    """
    before, after = (
        pd.Series(run.values("solo_ns")[run.ops == Op.KERNEL])
        .groupby(run.column("name").filter(pa.array(run.ops == Op.KERNEL)).to_pandas())
        .agg(["sum", "size"])
        for run in (old, new)
    )
    both = before.add_suffix("_old").join(after.add_suffix("_new"), how="inner")
    new_ns = both["sum_new"] * np.minimum(1, both["size_old"] / both["size_new"])
    return dict(zip(both.index, zip(both["sum_old"], new_ns, strict=True), strict=True))
