"""Curves of a kernel's traffic against a cache's size, which doubles from point to point."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import CURVE_POINTS, Vector

SMALLEST_L1_BYTES = 2.0**11
SMALLEST_L2_BYTES = 2.0**16


@compiled
def on_curve(curve: Vector[float], size: float) -> float:
    """Return a curve's value for a cache of *size* times that of its first point."""
    point = 0
    while size > 2 and point < CURVE_POINTS - 2:
        size, point = size / 2, point + 1
    lower, upper = float(curve[point]), float(curve[point + 1])
    return lower + (upper - lower) * min(max(size - 1, 0.0), 1.0)
