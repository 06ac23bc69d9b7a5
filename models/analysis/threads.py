"""Spreading runs of the engine over the cores. It holds no lock while it runs."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

MOST_THREADS = 8
FEW_ROWS = 300
"""With fewer, Python's share of the work is too large."""
MOST_ROWS_AT_ONCE = 16_000_000
"""This bounds the memory."""

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def threads_for(rows: int) -> int:
    """Return how many programs of so many rows to run at once."""
    if rows <= FEW_ROWS:
        return 1
    return min(os.cpu_count() or 1, MOST_THREADS, max(MOST_ROWS_AT_ONCE // rows, 1))


def mapped(function: Callable[[Item], Outcome], items: Sequence[Item], rows: int) -> list[Outcome]:
    """Call *function*, which runs a program of so many *rows*, on each item."""
    if (threads := min(threads_for(rows), len(items))) <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        # The context has the guard, which must see every file that is read.
        contexts = [copy_context() for _ in items]
        return list(pool.map(lambda own, item: own.run(function, item), contexts, items))
