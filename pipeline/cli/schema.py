"""`wavecast schema`."""

from typing import Annotated

import typer

from wavecast.cli.terminal import show_json


def schema(
    kind: Annotated[str, typer.Argument(metavar="study|workload|device|runtime|annotations")],
) -> None:
    """Print the JSON Schema of a kind of file, for an editor's checks and completion."""
    from wavecast import schemas

    show_json(schemas.schema(kind))
