"""Printing. Text always passes through `printable`, and is never read as markup."""

import json
from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from wavecast.formatting import printable

PIPED_WIDTH = 160


def console() -> Console:
    screen = Console(markup=False, highlight=False, emoji=False)
    if not screen.is_terminal:
        screen.width = PIPED_WIDTH
    return screen


def say(text: str = "", style: str = "") -> None:
    console().print(Text(printable(text), style=style), soft_wrap=True)


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()
) -> None:
    """Print a table whose columns named in *right* are aligned as numbers."""
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        justify = "right" if heading in right else "left"
        table.add_column(Text(printable(heading)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console().print(table)


def show_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))
