"""Running compiled code for several points at once, each in a lane of the vector registers.

In a wide table each float has a value for each lane, and code that is given one is compiled for
vectors. Integers and branches are common to all lanes. At a comparison they go the way of the
first lane, and a lane that would go the other way drops out: what it holds from then on is
meaningless. The lanes that stay get exactly the results that they would get alone.

A set of lanes is an integer with a bit for each. Only compiled code can call these functions.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

LANES = 8
ALL_LANES = 2**LANES - 1
WIDE = np.dtype([("lanes", np.float64, LANES)], align=True)


@cache
def widened(dtype: np.dtype[Any], flags: bool = False) -> np.dtype[Any]:
    """Return the wide form of a dtype. With *flags*, its booleans are wide too."""
    if not dtype.names:
        return WIDE if dtype.kind == "f" or (flags and dtype == np.bool_) else dtype
    fields: Any = {
        "names": dtype.names,
        "formats": [widened(dtype[name], flags) for name in dtype.names],
    }
    size = np.dtype(fields, align=True).itemsize
    padded: np.dtype[Any] = np.dtype(
        fields | {"itemsize": size + -size % WIDE.itemsize}, align=True
    )
    return padded


def wide_table(size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return zeros of a wide dtype, placed so that no vector straddles two cache lines."""
    memory = np.zeros(size * dtype.itemsize + WIDE.itemsize, np.uint8)
    return np.ndarray(size, dtype, memory, -memory.ctypes.data % WIDE.itemsize)


def follow(lanes: int) -> None:
    """Go on with these lanes."""
    raise NotImplementedError


def followers() -> int:
    """Return the lanes that have not dropped out since `follow`."""
    raise NotImplementedError


def copy_lanes(target: Any, source: Any, lanes: int) -> None:
    """Copy some lanes of a wide record to another."""
    raise NotImplementedError


def copy_lane(target: Any, source: Any, lane: int) -> None:
    """Copy the lane with this number from a wide record to a plain one."""
    raise NotImplementedError
