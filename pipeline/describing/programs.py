"""Putting the work and the registers of described launches into a trace."""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import asdict, replace
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.describing.compiling import Resources, compile_program, options_of
from wavecast.describing.sampling import Work, sample
from wavecast.describing.workers import Workers
from wavecast.models.hardware.chips import chip_of, required_chip
from wavecast.models.hardware.machine import Machine, load_machine
from wavecast.models.kernels.traffic import Array
from wavecast.models.replay.retarget import undescribed_note
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Launch, Unit
from wavecast.traces.recorder.copies import Copies
from wavecast.traces.table import masks
from wavecast.traces.table.schema import COLUMNS, WORK_COLUMNS
from wavecast.traces.table.trace import Trace

DEFAULT_CHIP = "hawaii"
SAME_WORK = 0.05
"""Work is independent of buffers' contents if zeros and random data agree within this share."""
MOST_THREADS = 8
_BINARY = "its program was made from a binary, whose source the recording did not see"
_REGISTERS = ("vgprs", "sgprs", "code_bytes")
_NOISE_WORDS = 1 << 18


def describe_recording(trace: Trace, copies: Path, machine: Machine | None = None) -> Trace:
    """Describe a recording. Its `work_from` numbers the launches that were saved in *copies*."""
    labels = trace.column("work_from")
    numbers = np.asarray(pc.utf8_ltrim(labels, "~").cast(pa.int64()).fill_null(-1))
    similar = np.asarray(pc.starts_with(labels, "~").fill_null(False))
    launches, reader, ended = {}, Copies(copies), trace.known("end_ns")
    firsts = np.sort(np.unique(numbers, return_index=True)[1])
    for row in firsts[numbers[firsts] >= 0].tolist():
        try:
            launches[int(numbers[row])] = reader.launch(numbers[row], ended[row])
        except InputError as error:
            trace = trace.with_notes(undescribed_note(trace.column("name")[row].as_py(), error))
    return describe(trace.with_columns(work_from=None), launches, numbers, similar, machine)


def describe(
    trace: Trace,
    launches: Mapping[int, Launch],
    numbers: Array,
    similar: Array,
    machine: Machine | None = None,
) -> Trace:
    """Fill in each row's work and registers from `launches[numbers[row]]`, keeping known values.

    A *similar* row was not sampled itself, so that launch's work is scaled to its work-items.
    """
    machine = machine or load_machine(DEFAULT_CHIP)
    has_work = masks.has_work(trace)
    with _threads() as submit, Workers() as workers:
        programs = dict.fromkeys(launch.units for launch in launches.values())
        compiled = {units: submit(_compiled, units, machine) for units in programs}
        jobs = {
            number: submit(
                _facts,
                launch,
                machine,
                compiled[launch.units],
                None if has_work[numbers == number].all() else workers,
            )
            for number, launch in launches.items()
        }
        results = {number: job.result() for number, job in jobs.items()}
    found = {number: facts for number, (facts, _) in results.items()}
    notes = [_target_note(machine), *(note for _, own in results.values() for note in own)]
    notes += [
        f"Guessed: {name} has too many different launches, so some take the work of others."
        for name in trace.column("name").filter(similar & ~has_work).unique().to_pylist()
    ]
    return _with_facts(trace, found, numbers, has_work).with_notes(*notes)


@contextmanager
def _threads() -> Iterator[Callable[..., Future[Any]]]:
    """Yield a function that starts a job. The jobs mostly wait for clang or Oclgrind."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))

    def submit(job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        # The context holds the guard that keeps outputs from replacing the headers that are read.
        context = copy_context()
        return pool.submit(lambda: context.run(job, *arguments))

    try:
        yield submit
    finally:
        pool.shutdown(cancel_futures=True)


def _facts(
    launch: Launch,
    machine: Machine,
    compiled: Future[dict[str, Resources]],
    workers: Workers | None,
) -> tuple[dict[str, Any], list[str]]:
    """Return a launch's columns, and notes on those left out. Without *workers* it has no work."""
    facts: dict[str, Any] = {"work_items": prod(launch.global_size)}
    resources, notes = None, []
    try:
        if resources := compiled.result().get(launch.name):
            given = sum(each.size or 0 for each in launch.arguments if each.kind == "local")
            facts["own_lds_bytes"] = resources.lds_bytes
            facts["lds_bytes"] = resources.lds_bytes + given
            facts |= _registers(resources) if chip_of(machine) else {}
    except InputError as error:
        notes.append(f"{launch.name} has no register counts: {first_error(error)}")
    if workers:
        try:
            facts |= asdict(_work(launch, machine, resources, workers)) | {"work_from": "source"}
        except InputError as error:
            notes.append(undescribed_note(launch.name, error))
    return facts, notes


def _target_note(machine: Machine) -> str:
    """Return the note that says for which chip a description holds."""
    presets = [name for name in machine.presets if not name.startswith("_")]
    traffic = f"Described traffic is for the caches of {presets[-1] if presets else 'GCN'}"
    try:
        return f"{traffic}, and registers are for {required_chip(machine)}."
    except InputError as error:
        return f"{traffic}. Registers are unknown: {error}."


def first_error(error: InputError) -> str:
    lines = str(error).splitlines()
    return next((line for line in lines if "error:" in line), lines[0])


def _compiled(units: tuple[Unit, ...], machine: Machine) -> dict[str, Resources]:
    if not units:
        return {}
    chip = chip_of(machine) or DEFAULT_CHIP
    return compile_program(units[0].source, options_of(units[0]), chip, linked=units[1:]).kernels


def _registers(resources: Resources) -> dict[str, int]:
    if resources.missing_functions:
        raise InputError(f"libclc lacks {', '.join(resources.missing_functions)}")
    return {name: getattr(resources, name) for name in _REGISTERS}


def _work(launch: Launch, machine: Machine, resources: Resources | None, workers: Workers) -> Work:
    """Sample the launch. Buffers of unknown contents are tried with zeros and with random data."""
    if not launch.units:
        raise InputError(_BINARY)
    work, read = sample(launch, machine, workers)
    if not (unknown := [index for index in read if not launch.arguments[index].data]):
        return work
    with TemporaryDirectory(prefix="wavecast-") as folder:
        types = {i: resources.arguments[i].base_type if resources else "int" for i in unknown}
        noise = {index: _noise(Path(folder, str(index)), name) for index, name in types.items()}
        other = sample(_filled(launch, noise), machine, workers).work
    first, second = ([getattr(w, n, 0) for n in WORK_COLUMNS] for w in (work, other))
    if work.atomic_addresses != other.atomic_addresses or not np.allclose(first, second, SAME_WORK):
        raise InputError("it depends on what its buffers hold, which is not known; annotate it")
    return work


def _noise(path: Path, type_name: str) -> str:
    """Write values that are harmless as numbers of this type, and as indices."""
    values = np.random.default_rng(0).uniform(0, 1000, _NOISE_WORDS)
    kind = "f8" if "double" in type_name else "f4" if "float" in type_name else "i4"
    (values if kind == "i4" else values / 250 - 2).astype(kind).tofile(path)
    return str(path)


def _filled(launch: Launch, files: Mapping[int, str]) -> Launch:
    """Return the launch with each of these buffer arguments' contents taken from a file."""
    arguments = (
        replace(value, data=files.get(index, value.data)) if value.is_memory else value
        for index, value in enumerate(launch.arguments)
    )
    return replace(launch, arguments=tuple(arguments))


def _with_facts(
    trace: Trace, found: Mapping[int, dict[str, Any]], numbers: Array, has_work: Array
) -> Trace:
    places = pc.index_in(pa.array(numbers), pa.array(list(found), pa.int64()))

    def spread(name: str) -> pa.Array:
        return pa.array([facts.get(name) for facts in found.values()], COLUMNS[name]).take(places)

    scale = pc.divide(trace.values("work_items").astype(float), spread("work_items").cast("double"))
    columns = {}
    for name in {name for facts in found.values() for name in facts} & set(COLUMNS):
        values = pc.multiply(spread(name), scale) if name in WORK_COLUMNS else spread(name)
        if name not in (*_REGISTERS, "lds_bytes"):
            values = pc.if_else(has_work, None, values)
        columns[name] = pc.coalesce(trace.column(name), values)
    if "lds_bytes" in columns and trace.has("local_argument_bytes"):
        # An imported trace knows the `local` arguments, and not the kernel's own arrays.
        given = trace.column("local_argument_bytes")
        own = pa.array([facts.get("own_lds_bytes") for facts in found.values()], pa.int64())
        total = pc.if_else(
            pc.equal(trace.column("lds_bytes"), given), pc.add(own.take(places), given), None
        )
        columns["lds_bytes"] = pc.coalesce(total, columns["lds_bytes"])
    return trace.with_columns(**dict(sorted(columns.items())))
