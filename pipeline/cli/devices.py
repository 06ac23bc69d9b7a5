"""`wavecast devices` and `wavecast examples`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavecast.cli.options import JsonOption
from wavecast.cli.terminal import say, show_json, show_table
from wavecast.formatting import TextTable, setting
from wavecast.traces.base import files

if TYPE_CHECKING:
    from wavecast.models.hardware.machine import Spec
    from wavecast.models.hardware.origins import SettingOrigin

_HEADLINES = ("compute_units", "clock_mhz", "memory_gb_s", "compute_rings")


def devices(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME|FILE]", help="A device or runtime to show.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the devices and runtimes, or show one with the origin of each number."""
    from wavecast.models.hardware.machine import load_machine, load_runtime, preset_names

    if name is None:
        _list_presets(as_json)
        return
    specs: dict[str, Spec[Any]]
    if name.lower() in preset_names("runtimes"):
        specs = {"runtime": load_runtime(name)}
    else:
        machine = load_machine(name)
        specs = {"device": machine.device, "runtime": machine.runtime}
    if as_json:
        show_json({part: _as_dict(spec) for part, spec in specs.items()})
        return
    for part, spec in specs.items():
        say(f"{spec.name}: {spec.summary}" if spec.summary else spec.name, "bold")
        rows = [
            (
                f"{part}.{key}",
                setting(value),
                _spread(value, spec.origins[key]),
                spec.origins[key].text,
            )
            for key, value in spec.values
        ]
        show_table(TextTable(["key", "value", "spread", "origin"], rows, ["value"]))
        say()


def _spread(value: object, origin: SettingOrigin) -> str:
    below, above = origin.spread
    is_number = type(value) in (int, float) and value != 0
    return f"/{below:g} x{above:g}" if is_number and (below, above) != (1, 1) else ""


def examples() -> None:
    """List the shipped examples. Any command takes one as example:NAME."""
    rows = []
    for name, path in files.examples().items():
        first_line = path.read_text("utf-8").partition("\n")[0] if path.suffix == ".yaml" else ""
        rows.append(
            (f"{files.EXAMPLE_PREFIX}{name}", first_line.lstrip("# ") or "A measured trace.")
        )
    show_table(TextTable(["name", "what it is"], rows))
    say(f"The files are in {files.CONFIGS / 'examples'}", "dim")


def _as_dict(spec: Spec[Any]) -> dict[str, Any]:
    values = {key: {"value": value, "origin": spec.origins[key].text} for key, value in spec.values}
    return {"name": spec.name, "summary": spec.summary, **values}


def _list_presets(as_json: bool) -> None:
    from wavecast.models.hardware.machine import load_machine, load_runtime, preset_names

    machines = [load_machine(name) for name in preset_names("devices")]
    runtimes = [load_runtime(name) for name in preset_names("runtimes")]
    if as_json:
        listed = [{**_as_dict(each.device), "runtime": each.runtime.name} for each in machines]
        show_json({"devices": listed, "runtimes": [_as_dict(each) for each in runtimes]})
        return
    numbers = ["CUs", "MHz", "GB/s", "rings"]
    rows = [
        (
            each.name,
            *(setting(each.get(f"device.{key}")) for key in _HEADLINES),
            each.runtime.name,
            each.device.summary,
        )
        for each in machines
    ]
    show_table(TextTable(["device", *numbers, "runtime", "board"], rows, numbers))
    say()
    show_table(TextTable(["runtime", "driver"], [(each.name, each.summary) for each in runtimes]))
