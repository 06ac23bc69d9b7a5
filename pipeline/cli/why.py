"""Printing an explanation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from wavecast.cli.terminal import say, show_table
from wavecast.formatting import TextTable, duration

if TYPE_CHECKING:
    import pandas as pd

    from wavecast.models.analysis.explanation import Explanation

MOST_ROWS_SHOWN = 10
MOST_ASSUMPTIONS_SHOWN = 8


def show_why(explanation: Explanation, full: bool) -> None:
    short = explanation.to_dict()
    if explanation.makespan_ns:
        _show_short(short, explanation.makespan_ns)
    sentences = short["assumptions"]
    shown = sentences if full else sentences[:MOST_ASSUMPTIONS_SHOWN]
    for sentence in shown:
        say(f"rests on     {sentence}")
    if len(shown) < len(sentences):
        say(f"             and {len(sentences) - len(shown):,} more")
    if full and explanation.makespan_ns:
        _show_path(explanation.critical_path)
        _show_worst("Waiting", explanation.waits, "wait_ns")
        slowdowns = explanation.slowdowns.drop(columns=["solo_ns", "running_ns"])
        _show_worst("Slow-down", slowdowns, "slowdown_ns")


def _show_short(short: dict[str, Any], makespan_ns: int) -> None:
    parts = (
        f"{cause} {duration(time_ns)} ({time_ns / makespan_ns:.0%})"
        for cause, time_ns in short["critical_path_ns"].items()
    )
    free, ideal = short["bounds"]["free_transfers"], short["bounds"]["perfect_overlap"]
    say(f"critical     {', '.join(parts)}")
    say(
        f"at best      {duration(free['makespan_ns'])} with free transfers; "
        f"{duration(ideal['makespan_ns'])} with perfect overlap ({ideal['limit']})"
    )


def _show_path(path: pd.DataFrame) -> None:
    keys = ["op", "name", "cause", "held"]
    groups = path.fillna({"name": "", "held": ""}).groupby(keys).duration_ns.agg(["sum", "size"])
    longest = groups.nlargest(MOST_ROWS_SHOWN, "sum").reset_index()
    rows = [(*labels, duration(ns), f"{count:,}") for *labels, ns, count in longest.values]
    numeric = ("time", "segments")
    show_table(TextTable([*keys, *numeric], rows, numeric), "Critical path, longest parts first")


def _show_worst(title: str, table: pd.DataFrame, total: str) -> None:
    """Print the rows with the largest *total*, then the sum of all rows, by cause."""
    worst = table[table[total] > 0].nlargest(MOST_ROWS_SHOWN, total).fillna({"name": ""})
    say()
    say(f"{title}, {'worst first' if len(worst) else 'none'}", "bold")
    if not len(worst):
        return
    times = [name for name in table.columns if name.endswith("_ns") and table[name].any()]
    shown = TextTable.of(worst[["id", "op", "name", *times]].astype({"id": str}))
    sums = ["all", "", "", *map(duration, table[times].astype(float).sum())]
    show_table(shown._replace(rows=[*shown.rows, sums]))
