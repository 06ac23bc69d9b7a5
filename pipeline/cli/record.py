"""`wavecast record`."""

from __future__ import annotations

import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavecast.cli.options import OnlyDeviceOption, SkipKernelsOption, trace_output
from wavecast.cli.terminal import tell, tell_error
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import note_input, reading

if TYPE_CHECKING:
    from wavecast.recording import Session
    from wavecast.traces.table.trace import Trace


def record(
    command: Annotated[
        list[str],
        typer.Argument(
            metavar="-- PROGRAM|SCRIPT|-m MODULE [ARGS]...",
            help="Any program, or what `python` would be given.",
        ),
    ],
    out: Annotated[Path, trace_output("Write the trace here.")],
    only_device: OnlyDeviceOption = None,
    describe: Annotated[
        bool, typer.Option("--describe", help="Also work out each kernel's work and registers.")
    ] = False,
    as_device: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Answer device queries as this device would."),
    ] = None,
    skip_kernels: SkipKernelsOption = False,
) -> None:
    """Run an OpenCL program and record its trace. The exit code is the program's."""
    from wavecast.recording import Session
    from wavecast.traces.recorder.process import is_for_python, run

    is_for_python(command)
    for word in command:  # The program may read any file that it is given.
        if os.access(word, os.F_OK):
            note_input(word)
    with closing(Session(describe, as_device, skip_kernels)) as session:
        journal = _new_journal(out)
        try:
            code = run(command, session.files(journal))
        except InputError:
            journal.unlink()
            raise
        # Standard output belongs to the recorded program, so messages go to standard error.
        try:
            trace = _save(session, journal, out, only_device)
        except InputError as error:
            if not code:
                raise
            tell_error(error)
            tell(f"wavecast: the program ended with status {code}")
        else:
            tell(f"wavecast: recorded {len(trace):,} calls on {trace.recorded_on} in {out}")
            for note in trace.metadata.notes:
                tell(f"Note: {note}")
    raise typer.Exit(code)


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


def _save(session: Session, journal: Path, out: Path, device: str | None) -> Trace:
    """Convert the journal to *out*. If that fails, a journal with commands in it is kept."""
    from wavecast.traces.recorder.journal import has_commands
    from wavecast.traces.recorder.process import why_no_commands
    from wavecast.traces.recorder.records import Records

    with reading(journal):
        records = Records(journal.read_bytes(), str(journal))
    if not has_commands(records):
        cause = why_no_commands(records, journal)
        journal.unlink()
        raise InputError(f"there is no trace: {cause}")
    try:
        trace = session.recorded(records, device)
        # Save before describing, which is slow, so that a Ctrl-C does not lose the recording.
        trace.with_columns(work_from=None).save(out)
    except InputError as error:
        raise InputError(f"{error}; the calls are kept in {journal}") from None
    journal.unlink()
    if session.describes:
        tell("wavecast: describing the kernels")
        trace = session.described(trace)
        trace.save(out)
    return trace
