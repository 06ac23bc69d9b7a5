"""`wavecast record`."""

from __future__ import annotations

import os
import tempfile
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.options import trace_output
from wavecast.cli.terminal import tell, tell_error
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.base.files import note_input, reading

if TYPE_CHECKING:
    from wavecast.models.hardware.machine import Machine
    from wavecast.traces.table.trace import Trace


def record(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="-- SCRIPT|-m MODULE [ARGS]...", help="What `python` would be given."
        ),
    ],
    out: Annotated[Path, trace_output("Write the trace here.")],
    only_device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The device to keep, if the program uses several."),
    ] = None,
    describe: Annotated[
        bool, typer.Option("--describe", help="Also work out each kernel's work and registers.")
    ] = False,
    as_device: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Answer sizing queries as this device would."),
    ] = None,
) -> None:
    """Run a pyopencl program and record its trace. The exit code is the program's."""
    from wavecast.models.hardware.machine import load_machine
    from wavecast.traces.recorder.process import run

    _check_command(command)
    for word in command:  # The program may read any file that it is given.
        if os.access(word, os.F_OK):
            note_input(word)
    if find_spec("pyopencl") is None:
        _explain_missing_device()
    machine = None if as_device is None else load_machine(as_device)
    if describe:
        from wavecast.describing.sampling import find_oclgrind

        find_oclgrind()
    journal = _new_journal(out)
    # Standard output belongs to the recorded program, so messages go to standard error.
    with tempfile.TemporaryDirectory(prefix="wavecast-") if describe else nullcontext() as copies:
        code = run(command, journal, copies, _sizing_answers(machine) if machine else None)
        try:
            trace = _save(journal, out, only_device, copies, machine)
        except InputError as error:
            if not code:
                raise
            tell_error(error)
        else:
            tell(f"wavecast: recorded {len(trace):,} calls on {trace.recorded_on} in {out}")
            for note in trace.metadata.notes:
                tell(f"Note: {note}")
    raise typer.Exit(code)


def _sizing_answers(machine: Machine) -> dict[str, int]:
    keys = ("compute_units", "clock_mhz", "max_group_size", "max_lds_bytes", "memory_bytes")
    return {key: int(machine.get(f"device.{key}")) for key in (*keys, "wave_size")}


def _explain_missing_device() -> None:
    """Say how to get pyopencl or a device, if either is missing."""
    from wavecast.live.devices import choose_device

    choose_device()


def _check_command(command: list[str]) -> None:
    first, usage = command[0], "after `--`, give a Python script or `-m MODULE`"
    if first == "-m" and len(command) > 1:
        return
    if first.startswith("-"):
        raise InputError(f"{quote(first)}: {usage}")
    if Path(first).name.rstrip("0123456789.") == "python" and not Path(first).is_dir():
        raise InputError(f"{first}: {usage}, without the interpreter")
    with reading(first):
        if not Path(first).is_dir():
            with Path(first).open("rb") as script:
                start = script.read(64)
            if b"\0" in start and not start.startswith(b"PK"):
                raise InputError(
                    f"{first}: not a Python script; for other programs, see `wavecast import`"
                )


def _new_journal(out: Path) -> Path:
    """Create an empty journal beside *out*. This finds an unwritable folder before the run."""
    if out.exists() and not out.is_file():
        raise InputError(f"{out}: cannot be written: it is not a regular file")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(".journal", f"{out.stem[:100]}-", out.parent)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}") from None
    os.close(handle)
    return Path(name)


def _save(
    journal: Path, out: Path, device: str | None, copies: str | None, machine: Machine | None
) -> Trace:
    """Convert the journal to *out*. If that fails, a journal with commands in it is kept."""
    from wavecast.traces.recorder.journal import read

    with reading(journal), journal.open("rb") as lines:
        has_commands = any(b'"clEnqueue' in line for line in lines)
    if not has_commands:
        journal.unlink()
        _explain_missing_device()
        raise InputError("the program enqueued no OpenCL commands, so there is no trace")
    try:
        trace = read([journal], device)
        if machine:
            note = f"The program's sizing queries were answered as on {machine.name}."
            trace = trace.with_metadata(notes=(*trace.metadata.notes, note))
        # Save before describing, which is slow, so that a Ctrl-C does not lose the recording.
        (trace.with_columns(work_from=None) if copies else trace).save(out)
    except InputError as error:
        raise InputError(f"{error}; the calls are kept in {journal}") from None
    journal.unlink()
    if copies:
        from wavecast.describing.programs import describe_recording

        tell("wavecast: describing the kernels")
        trace = describe_recording(trace, Path(copies), machine)
        trace.save(out)
    return trace
