"""How a result shows itself: `plot`, and display in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from wavecast.traces.base.errors import InputError, quote

if TYPE_CHECKING:
    from wavecast.figures.figure import Figure
    from wavecast.figures.runs import RunsView
    from wavecast.figures.sweeps import SweepView

LANES = ("queue", "resource")


class Shown(ABC):
    @abstractmethod
    def view(self) -> RunsView | SweepView:
        """Return what there is to draw. Import `figures` inside, as it is slow to load."""

    def plot(self, lanes: str = "queue") -> Figure:
        """Return the main figure. A timeline has *lanes* by `queue` or by `resource`."""
        check_lanes(lanes)
        return self.view().figure(lanes)

    def _repr_html_(self) -> str:
        return self.view().notebook_html()


def check_lanes(lanes: str) -> None:
    if lanes not in LANES:
        raise InputError(f"lanes: {quote(lanes)} is neither {' nor '.join(LANES)}")
