"""What results share in a notebook. The charting code loads only when one is shown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wavecast.reports import Figure


class Shown:
    def plot(self: Any, lanes: str = "queue") -> Figure:
        """Return the main figure. A timeline has *lanes* by `queue` or by `resource`."""
        from wavecast.reports import plot

        return plot(self, lanes=lanes)

    def _repr_html_(self: Any) -> str:
        from wavecast.reports import notebook_html

        return notebook_html(self)
