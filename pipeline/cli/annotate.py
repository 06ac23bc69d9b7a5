"""`wavecast annotate`."""

from pathlib import Path
from typing import Annotated

import typer

from wavecast.cli.options import TraceArgument, trace_output
from wavecast.cli.terminal import say
from wavecast.traces.base.errors import InputError


def annotate(
    trace: TraceArgument,
    notes: Annotated[
        Path | None,
        typer.Argument(metavar="[NOTES.yaml]", help="Annotations; without them, make a template."),
    ] = None,
    template: Annotated[
        Path | None,
        typer.Option(metavar="NOTES.yaml", help="Write the template here, not to the terminal."),
    ] = None,
    kernels: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Kernel sources, whose scalars the template is to list."),
    ] = None,
    out: Annotated[Path | None, trace_output("The annotated trace to write.")] = None,
) -> None:
    """Say which arguments kernels only read, and how much work they do."""
    from wavecast.traces import annotations
    from wavecast.traces.annotations.template import template_text, write_template
    from wavecast.traces.reading import read_trace

    if (notes is None) != (out is None) or (notes and (template or kernels)):
        raise InputError(
            "give either `--template NOTES.yaml` to make a template, "
            "or `NOTES.yaml --out T.parquet` to apply one"
        )
    if notes and out:
        annotations.annotate(trace, notes).save(out)
        say(f"Wrote {out}")
        return
    given, scalars = read_trace(trace), {}
    if kernels:
        from wavecast.describing.folders import scalars_in
        from wavecast.traces.table.kernels import kernels_of

        scalars = scalars_in(kernels, kernels_of(given)[0])
    if template:
        write_template(template_text(given, scalars), template)
        say(f"Wrote {template}. Fill in what you know, then apply it with `wavecast annotate`.")
    else:
        print(template_text(given, scalars), end="")
