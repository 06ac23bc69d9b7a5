"""The kernel report as a table of text, for the terminal and the page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wavecast.formatting import TextTable, duration

if TYPE_CHECKING:
    from wavecast.models.analysis.kernels import KernelReport

MOST_KERNELS_SHOWN = 12
NUMERIC = ("launches", "time alone", "range", "GFLOP/s", "GB/s", "occupancy")


def kernel_table(reports: Sequence[KernelReport]) -> TextTable:
    rows = [_cells(each) for each in reports[:MOST_KERNELS_SHOWN]]
    return TextTable(("kernel", *NUMERIC, "limiter"), rows, NUMERIC, len(reports) - len(rows))


def findings(reports: Sequence[KernelReport]) -> list[str]:
    """Return a line for each finding about the table's kernels. Equal findings share one."""
    names: dict[str, list[str]] = {}
    for each in reports[:MOST_KERNELS_SHOWN]:
        if each.finding:
            names.setdefault(each.finding, []).append(each.name or "unnamed")
    return [f"{', '.join(kernels)}: {finding}." for finding, kernels in names.items()]


def _cells(report: KernelReport) -> tuple[str, ...]:
    low_ns, high_ns = report.low_ns, report.high_ns
    return (
        report.name or "unnamed",
        f"{report.launches:,}",
        duration(report.solo_ns),
        "-" if low_ns == high_ns else f"{duration(low_ns)} to {duration(high_ns)}",
        _rate(report.gflops),
        _rate(report.gb_s),
        "-" if report.occupancy is None else f"{_rate(100 * report.occupancy, 2)}%",
        report.limiter or "-",
    )


def _rate(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{round(value, 3):.{digits}g}"
