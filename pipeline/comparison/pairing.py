"""Matching the rows of one trace with those of another."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from wavecast.traces.table.trace import Array, Trace


class Pairs(NamedTuple):
    """Row `left[i]` of one trace is row `right[i]` of the other. `left` ascends."""

    left: Array
    right: Array
    method: str


def pair_rows(left: Trace, right: Trace) -> Pairs:
    """Pair by id if equal ids have equal ops and names; otherwise by queue, order and name."""
    left_kinds, right_kinds = _kinds(left, right)
    by_id = _found(right.rows_of(pa.array(left.ids)), "id")
    agree = np.array_equal(left_kinds[by_id.left], right_kinds[by_id.right])
    if agree and len(by_id.left) == len(left) == len(right):
        return by_id
    left_queues, right_queues = left.values("queue"), right.values("queue")
    kinds = 1 + max(left_kinds.max(), right_kinds.max())
    by_order = _by_order(left_queues * kinds + left_kinds, right_queues * kinds + right_kinds)

    def merit(pairs: Pairs) -> tuple[int, int]:
        return len(pairs.left), int((left_queues[pairs.left] == right_queues[pairs.right]).sum())

    # In a program that repeats one call, ids that are offset can still match by chance.
    return by_id if agree and merit(by_id) >= merit(by_order) else by_order


def _kinds(left: Trace, right: Trace) -> list[Array]:
    """Return a number for each row's op and name. A trace without names matches any."""
    kinds = np.concatenate([left.ops, right.ops]).astype(np.int64)
    if left.has("name") and right.has("name"):
        names = pa.concat_arrays([left.column("name"), right.column("name")]).fill_null("")
        kinds += np.asarray(names.dictionary_encode().indices, np.int64) * (kinds.max() + 1)
    return np.split(kinds, [len(left)])


def _by_order(left_keys: Array, right_keys: Array) -> Pairs:
    """Pair the n-th row that has a key with the other side's n-th row that has it."""
    codes, keys = pd.factorize(np.concatenate([left_keys, right_keys]))
    left, right = np.split(codes, [len(left_keys)])
    counts = np.bincount(right, minlength=len(keys))
    nth = pd.Series(left).groupby(left, sort=False).cumcount().to_numpy()
    places = np.minimum((np.cumsum(counts) - counts)[left] + nth, len(right) - 1)
    rows = np.where(nth < counts[left], np.argsort(right, kind="stable")[places], -1)
    return _found(rows, "queue, order and name")


def _found(rows: Array, method: str) -> Pairs:
    return Pairs(np.flatnonzero(rows >= 0), rows[rows >= 0], method)
