"""Tuning a program into a folder, or resuming there."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import pyarrow as pa

from wavecast.describing import CHIPS
from wavecast.models.hardware.machine import Machine, load_machine
from wavecast.models.options import TraceOptions
from wavecast.recording import Session
from wavecast.sweeps.columns import FAILED, METADATA, UNDESCRIBED
from wavecast.sweeps.fingerprints import plain, release
from wavecast.sweeps.folder import NOTES, TUNING, UNFINISHED, DesignRange, Folder
from wavecast.sweeps.inputs import stored_form
from wavecast.sweeps.locks import locked
from wavecast.sweeps.recordings import keep_recording
from wavecast.sweeps.study import Study
from wavecast.traces.base.checksums import sealed_parquet
from wavecast.traces.base.documents import Place
from wavecast.traces.base.errors import InputError, quote, suggest
from wavecast.traces.base.files import PathLike
from wavecast.traces.recorder.disguise import disguise_note
from wavecast.traces.recorder.process import is_for_python
from wavecast.tuning.ranking import Tuning
from wavecast.tuning.rows import LEADING_FIELDS, OUTCOME_FIELDS, outcome_of, unranked
from wavecast.tuning.running import Run, RunOptions, run_variant
from wavecast.tuning.sharing import Sharing
from wavecast.tuning.sources import Sources
from wavecast.tuning.variants import (
    Variant,
    checked_command,
    checked_parameters,
    column_of,
    variants_of,
)

FIGURES = {"makespan": ("makespan_ns", "kernel_ns"), "kernels": ("kernel_ns", "makespan_ns")}
"""For each choice of `by`, the column that ranks and the one that breaks ties."""
MOST_NOTES = 100

DeviceLike = Machine | PathLike


def tune(
    command: Sequence[PathLike],
    parameters: Mapping[str, Iterable[object]],
    devices: Sequence[DeviceLike] | DeviceLike | None = None,
    *,
    out: PathLike,
    by: str = "makespan",
    overrides: Mapping[str, Any] | None = None,
    window: str | None = None,
    host_time: float = 0,
    as_device: DeviceLike | None = None,
    skip_kernels: bool = False,
    only_device: str | None = None,
    timeout_s: float = 600,
    progress: Callable[[str], object] | None = None,
) -> Tuning:
    """Record and describe each variant of a program, and rank the variants on each device.

    *command* is a list of words, in which `{NAME}` stands for each of `parameters[NAME]` in turn.
    *devices* are by default the four chips.
    *by* is `makespan` or `kernels`. *overrides*, *window* and *host_time* are as in `predict`.
    With *as_device*, each variant is recorded only once, as that device. *progress* is called with
    a line of text before each run. The same call resumes in *out*, and tries failed variants again.
    """
    if by not in FIGURES:
        raise InputError(f"cannot rank by {quote(by)}; {suggest(by, FIGURES)}")
    if not 0 < timeout_s < math.inf:
        raise InputError(f"the time-out must be a number of seconds above 0, not {timeout_s}")
    plan = Plan(
        checked_command(command),
        checked_parameters(parameters),
        _chips(CHIPS if devices is None else devices, overrides or {}),
        None if as_device is None else load_machine(as_device),
        FIGURES[by],
        Place("options").check(TraceOptions, {"window": window, "host_time": host_time}),
        RunOptions(skip_kernels, only_device, timeout_s),
    )
    _check_that_it_can_run(plan)
    folder = Folder(out)
    folder.refuse_foreign_files()
    with locked(folder):
        folder.open_for(plan.manifest())
        folder.tidy()
        _fill(folder, plan, progress or (lambda _: None))
    return Tuning(folder)


@dataclass(frozen=True)
class Plan:
    command: list[str]
    parameters: dict[str, list[str]]
    chips: list[Machine]
    as_device: Machine | None
    figures: tuple[str, str]
    predicting: TraceOptions
    running: RunOptions

    @cached_property
    def variants(self) -> list[Variant]:
        return variants_of(self.command, self.parameters)

    @cached_property
    def columns(self) -> dict[str, pa.Array]:
        return {name: column_of(values) for name, values in self.parameters.items()}

    def manifest(self) -> dict[str, Any]:
        """Return a sweep's manifest, in which a design is a variant and a trace is a chip."""
        study = dict(Study()) | dict(self.predicting)
        study["parameters"] = list(self.parameters.items())
        study["objectives"] = dict.fromkeys(self.figures, "min")
        described = {
            TUNING: {
                "command": self.command,
                "by": self.figures[0],
                "as_device": stored_form(self.as_device),
                "skip_kernels": self.running.skip_kernels,
                "only_device": self.running.only_device,
            },
            "model": release(),
            "study": study,
            "designs": len(self.variants),
            "traces": [
                {"name": chip.name, "measured": None, "device": stored_form(chip)}
                for chip in self.chips
            ],
        }
        return dict(json.loads(json.dumps(described, default=plain)))

    def table(self, variant: Variant, rows: list[dict[str, Any]]) -> pa.Table:
        """Return a variant's part of the dataset, from its *rows* without the parameters."""
        kinds = {name: column.type for name, column in self.columns.items()}
        values = {
            name: self.columns[name][self.parameters[name].index(text)].as_py()
            for name, text in variant.values.items()
        }
        schema = pa.schema(LEADING_FIELDS | kinds | OUTCOME_FIELDS, metadata=METADATA)
        return pa.Table.from_pylist([row | values for row in rows], schema)


def _chips(
    devices: Sequence[DeviceLike] | DeviceLike, overrides: Mapping[str, Any]
) -> list[Machine]:
    given = [devices] if isinstance(devices, str) or not isinstance(devices, Sequence) else devices
    chips: dict[str, Machine] = {}
    for device in given:
        chip = load_machine(device).overridden(overrides)
        if stored_form(chips.setdefault(chip.name, chip)) != stored_form(chip):
            raise InputError(f"two different devices are called {chip.name}; rename one")
    if not chips:
        raise InputError("there is no device to rank the variants for")
    return list(chips.values())


def _check_that_it_can_run(plan: Plan) -> None:
    """Refuse what would make every variant fail, before the folder is touched."""
    # If the program itself is a parameter, a missing one fails only its own variants.
    if len({variant.command[0] for variant in plan.variants}) == 1:
        is_for_python(plan.variants[0].command)
    Session(True, None, False).close()


def _fill(folder: Folder, plan: Plan, progress: Callable[[str], object]) -> None:
    failed = _failed_parts(folder)
    done = {part.start for part in folder.parts() if part not in failed}
    sources = Sources(folder, plan.variants, resumes=bool(done))
    for name in chain.from_iterable(failed.values()):
        folder.mark_unfinished()
        folder.remove(name)
    notes = set(folder.notes() if done and NOTES in folder.names() else ())
    folder.keep_notes(notes)
    if done:
        progress(f"{len(done):,} of {len(plan.variants):,} variants are kept from an earlier run")

    def run(variant: Variant, chip: Machine, twin: Run | None) -> Run:
        count = f"{variant.number + 1:,} of {len(plan.variants):,}"
        progress(f"variant {count}, {variant.label}, as {chip.name}")
        try:
            return run_variant(variant, chip, plan.running, twin)
        finally:
            sources.forget_outputs()

    sharing = Sharing(plan.chips, plan.as_device)
    for variant in (each for each in plan.variants if each.number not in done):
        folder.mark_unfinished()
        rows, new_notes = _rows(folder, plan, variant, sharing.runs(partial(run, variant)))
        new_notes |= sharing.notes
        if not new_notes <= notes and len(notes) < MOST_NOTES:
            notes |= new_notes
            folder.keep_notes(notes)
        name = DesignRange(variant.number, variant.number + 1).file_in("points")
        folder.write(sealed_parquet(plan.table(variant, rows), name), name)
    folder.remove(UNFINISHED)


def _failed_parts(folder: Folder) -> dict[DesignRange, list[str]]:
    """Return the variants to try again, with their files. A cause such as a time-out may pass."""
    folder.verify(part.file_in("points") for part in folder.parts())
    failed = {}
    for part in folder.parts():
        rows = folder.read("points", part, ["status", "recording", "log"]).to_pylist()
        if any(row["status"] in (FAILED, UNDESCRIBED) for row in rows):
            failed[part] = [part.file_in("points"), *{r["recording"] or r["log"] for r in rows}]
    return failed


def _rows(
    folder: Folder, plan: Plan, variant: Variant, runs: list[Run]
) -> tuple[list[dict[str, Any]], set[str]]:
    """Return a variant's row for each chip, and notes. *runs* has the run that serves each."""
    files: dict[str, dict[str, str]] = {}
    rows, notes = [], set()
    first_point = variant.number * len(plan.chips)
    for point, (chip, run) in enumerate(zip(plan.chips, runs, strict=True), first_point):
        if run.chip.name not in files:
            files[run.chip.name] = _keep(folder, run, point)
        if run.trace is None:
            outcome = unranked(FAILED, run.failure)
        else:
            outcome = outcome_of(run.trace, chip, plan.predicting)
        leading = {"point": point, "trace": chip.name, "device": chip.name}
        rows.append(leading | outcome.columns | files[run.chip.name])
        notes |= set(outcome.notes) - {disguise_note(run.chip)}
    return rows, notes


def _keep(folder: Folder, run: Run, point: int) -> dict[str, str]:
    """Write a run's trace, or the output of one that failed. Return the column that names it."""
    if run.trace is None:
        folder.write(run.output, name := f"logs/point-{point}.txt")
        return {"log": name}
    keep_recording(folder, run.trace, name := f"traces/point-{point}.parquet")
    return {"recording": name}
