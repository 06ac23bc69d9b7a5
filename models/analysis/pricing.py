"""What cures save. All of them are timed together, as the launches of one small trace."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from wavecast.models.analysis.cures import CURES, Counts, Cure, Flaw
from wavecast.models.engine.cpu import Simulation
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels.profiles import Profile
from wavecast.models.lowering.program import Kind
from wavecast.traces.table.schema import COLUMNS, TOTALS, WHOLE, rows_to_columns
from wavecast.traces.table.trace import Array, Trace

WORTHWHILE_SHARE = 0.15
"""A cure that saves less of a launch's time is within the model's error, and is not offered."""

TIMED_BY = (
    *("work_items", "group_size", "vgprs", "sgprs", "lds_bytes", "atomic_addresses"),
    *("dram_low_share", "dram_high_share", *TOTALS),
)
"""The numbers of a launch on which the model's time depends."""


class Launch(NamedTuple):
    kind: Counts
    profile: Profile
    """Blank, unless the launch has one."""

    def columns(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Return the columns that get new values from a cure's *changes*."""
        columns = {
            name: round(value) if COLUMNS[name] == WHOLE else value
            for name, value in changes.items()
            if name in COLUMNS
        }
        if self.kind.has_profile:
            fields = {name: changes[name] for name in changes.keys() - columns.keys()}
            columns["profile"] = self.profile.model_copy(update=fields).to_text()
        return columns


class Priced(NamedTuple):
    """A cure for one launch."""

    row: int
    launch: Launch
    flaw: Flaw
    cure: Cure
    saved_share: float
    """Of the launch's time alone."""


def is_unexplained(kinds: Array) -> Array:
    """Return which launches were measured to take over twice what their work explains."""
    return np.asarray(2 * (kinds["source_ns"] + kinds["source_overhead_ns"]) < kinds["solo_ns"])


def priced_cures(
    program: Trace, simulation: Simulation, rows: Array, flaws: Iterable[Flaw] = CURES
) -> list[Priced]:
    """Return the worthwhile cures of the kernels in *rows*."""
    machine, lowered = simulation.machine, simulation.program
    kinds, device = lowered.kinds[lowered.rows["kind"][rows]], machine.device.values
    # Where the model misses most of the time, it cannot say what a change would save.
    is_known = kinds["is_described"] | ~(is_unexplained(kinds) | kinds["has_older_description"])
    rows, kinds = rows[is_known], kinds[is_known]
    found = [
        Priced(row, launch, flaw, cure, 0.0)
        for row, launch in zip(rows.tolist(), _launches(program, rows, kinds), strict=True)
        for flaw in flaws
        if (cure := CURES[flaw](*launch, device))
    ]
    before_ns, after_ns = times_ns(found, machine)
    shares = (before_ns - after_ns) / np.maximum(before_ns + device.kernel_overhead_ns, 1)
    return [
        each._replace(saved_share=share)
        for each, share in zip(found, shares.tolist(), strict=True)
        if share >= WORTHWHILE_SHARE
    ]


def times_ns(cures: Sequence[Priced], machine: Machine) -> tuple[Array, Array]:
    """Return the model's time for each launch without its cure and with it, less the overhead."""
    if not cures:
        return np.zeros(0), np.zeros(0)
    rows = [_row(each.launch, changes) for each in cures for changes in ({}, each.cure.changes)]
    lowered = Simulation.of(Trace(rows_to_columns(rows)), machine, machine).program
    model_ns = lowered.kinds["source_ns"][lowered.rows["kind"]]
    return model_ns[::2], model_ns[1::2]


def _row(launch: Launch, changes: dict[str, Any]) -> dict[str, Any]:
    known = {name: value for name in TIMED_BY if (value := getattr(launch.kind, name)) >= 0}
    # Lowering works out the model's time for any row that has a duration.
    fixed = {"op": "kernel", "solo_ns": 1, "uncached": launch.kind.uncached}
    return fixed | launch.columns(known | changes)


def _launches(program: Trace, rows: Array, kinds: Array) -> Iterable[Launch]:
    texts = program.column("profile").take(pa.array(rows)).to_pylist()
    profiles = {text: Profile.model_validate_json(text or "{}") for text in {None, *texts}}
    asked_bytes = program.values("global_bytes")[rows].tolist()
    for values, text, asked in zip(kinds.tolist(), texts, asked_bytes, strict=True):
        fields = dict(zip(Kind.dtype.names or (), values, strict=True))
        kind = cast(Counts, SimpleNamespace(**fields, global_bytes=asked))
        yield Launch(kind, profiles[text if kind.has_profile else None])
