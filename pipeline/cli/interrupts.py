"""Ending a long command that can be resumed."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

INTERRUPTED = 130


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("wavecast: interrupted; the same command resumes", err=True)
        raise typer.Exit(INTERRUPTED) from None
