"""The variants in order, for each chip."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from wavecast.sweeps.results import Results

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]


class Tuning(Results):
    """The results of `tune`: a sweep's dataset with a point for each variant and chip."""

    @property
    def devices(self) -> list[str]:
        """The chips' names."""
        return [chip["name"] for chip in self.manifest["traces"]]

    @property
    def ranking(self) -> pd.DataFrame:
        """Each chip's points, best first, with `rank` and `near_best`. Only `ok` ones have a rank.

        `near_best` says that a variant could beat the first within their kernels' ranges.
        """
        import pandas as pd

        frame = pd.DataFrame(self.ranked_rows(), columns=[*self.columns, "rank", "near_best"])
        return frame.astype({"rank": "Int64"})

    def ranked_rows(self) -> list[Row]:
        """Return the rows of `ranking`."""
        rows = [row for table in self.tables() for row in table.to_pylist()]
        groups = ([row for row in rows if row["device"] == name] for name in self.devices)
        return [row for group in groups for row in _ranked(group, list(self.objectives))]

    def to_dict(self, count: int = 5) -> dict[str, Any]:
        """Return a sweep's summary, and the whole `ranking`, as `--json` prints them."""
        return super().to_dict(count) | {"ranking": self.ranked_rows()}


def _ranked(rows: list[Row], figures: list[str]) -> Iterator[Row]:
    """Rank one chip's rows by the first of the *figures*. Equal variants share a rank."""

    def times_ns(row: Row) -> list[int]:
        return [row[name] for name in figures]

    ordered = sorted((row for row in rows if row["status"] == "ok"), key=times_ns)
    ranks: dict[tuple[int, ...], int] = {}
    for place, row in enumerate(ordered, 1):
        rank = ranks.setdefault(tuple(times_ns(row)), place)
        is_near = range_ns(row, figures[0])[0] <= range_ns(ordered[0], figures[0])[1]
        yield row | {"rank": rank, "near_best": is_near}
    yield from (row | {"rank": None, "near_best": False} for row in rows if row["status"] != "ok")


def range_ns(row: Row, figure: str) -> tuple[int, int]:
    """Return the range of the kernels' time, moved to lie around *figure*.

    What else is unsure in a makespan is much the same in every variant, so it decides nothing.
    """
    # Folders of earlier releases hold only the makespan's range.
    name = "kernel" if "kernel_low_ns" in row else "makespan"
    shift_ns = row[figure] - row[f"{name}_ns"]
    return max(row[f"{name}_low_ns"] + shift_ns, 0), row[f"{name}_high_ns"] + shift_ns
