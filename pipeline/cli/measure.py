"""`wavecast measure`."""

from pathlib import Path
from typing import Annotated

import typer

from wavecast.cli.options import JsonOption, TraceArgument, trace_output
from wavecast.cli.terminal import say, show_json, show_notes
from wavecast.formatting import duration

OpenCLOption = Annotated[
    str | None,
    typer.Option(
        metavar="PLATFORM[:DEVICE]",
        help="The OpenCL device, by numbers or names; by default PYOPENCL_CTX, or else a GPU.",
    ),
]


def measure(
    trace: TraceArgument,
    out: Annotated[Path | None, trace_output("Where to write the median run.", "M.parquet")] = None,
    runs: Annotated[int, typer.Option(min=1, help="How many runs to time.")] = 7,
    opencl: OpenCLOption = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Its description, as from `calibrate --live`."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a trace on a real OpenCL device, with stand-in kernels."""
    from wavecast import live
    from wavecast.models.hardware.machine import load_machine

    machine = None if device is None else load_machine(device)
    result = live.measure(trace, runs, opencl=opencl, device=machine)
    if out is not None:
        result.save(out)
    if as_json:
        show_json(result.to_dict())
        return
    say(f"{duration(result.makespan_ns)} on {result.device}")
    if result.noise is not None:
        ends = f"{duration(min(result.makespans_ns))} to {duration(max(result.makespans_ns))}"
        say(f"The median of {runs} runs, which took {ends}: a spread of {result.noise:.1%}")
    show_notes(result.notes)
    if out is not None:
        say(f"Wrote {out}")
