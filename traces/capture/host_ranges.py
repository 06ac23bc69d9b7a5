"""Finding the mapping or SVM allocation that a host pointer lies in."""

from typing import NamedTuple

import numpy as np

from wavecast.traces.capture.calls import Calls
from wavecast.traces.table.trace import Array

ALLOCATORS = ("clSVMAlloc", "clDeviceMemAlloc", "clHostMemAlloc", "clSharedMemAlloc")
FREES = ("clSVMFree", "clMemFree", "clMemBlockingFree")


class Ranges:
    """Address ranges, each valid from a map or allocation in *openers* to one of *closers*."""

    def __init__(self, calls: Calls, openers: Array, sizes: Array, closers: Array) -> None:
        starts = calls.numbers("pointer", openers)
        usable = (starts != 0) & (sizes > 0)
        self.calls, self.openers, self.starts = calls, openers[usable], starts[usable]
        self.ends = self.starts + sizes[usable].astype(np.uint64)
        opened = calls.latest(self.openers, self.starts, closers, calls.numbers("pointer", closers))
        self.closed_at = np.full(len(self.openers), len(calls))
        self.closed_at[np.searchsorted(self.openers, opened[opened >= 0])] = closers[opened >= 0]

    def containing(self, users: Array, pointers: Array) -> Array:
        """Return the call that opened the range in which each pointer lies when used, or -1."""
        found = np.full(len(users), -1)
        if not len(self.openers):
            return found
        starts, codes = np.unique(self.starts, return_inverse=True)
        reach = np.zeros(len(starts), np.uint64)
        np.maximum.at(reach, codes, self.ends)
        reach = np.maximum.accumulate(reach)
        # Addresses are reused, so the nearest start may be that of a range that is long gone.
        left, places = np.arange(len(users)), np.searchsorted(starts, pointers, "right") - 1
        while len(left := left[(places[left] >= 0) & (reach[places[left]] > pointers[left])]):
            rows = self.calls.latest(self.openers, self.starts, users[left], starts[places[left]])
            each = np.searchsorted(self.openers, rows)
            is_open = (rows >= 0) & (users[left] <= self.closed_at[each])
            inside = is_open & (pointers[left] < self.ends[each])
            found[left[inside]] = rows[inside]
            # Open ranges do not overlap, so one that ends before the pointer ends the search.
            left = left[~is_open]
            places[left] -= 1
        return found


class Places(NamedTuple):
    """Where the memory behind each pointer is."""

    allocations: Array
    """The call that allocated it, or -1 for the program's ordinary memory."""
    on_device: Array
    on_host: Array
    """In shared memory that the GPU reaches over the link."""


class SharedMemory:
    """Shared virtual memory: on the device if it is coarse-grained, and otherwise on the host."""

    def __init__(self, calls: Calls) -> None:
        made = calls.rows(*ALLOCATORS)
        self.calls = calls
        self.ranges = Ranges(calls, made, calls.numbers("bytes", made), calls.rows(*FREES))
        users = calls.rows("clSetKernelArgSVMPointer", "clEnqueueSVMMap", "clEnqueueSVMMemFill")
        pointers = calls.numbers("pointer", users)
        self.unseen = pointers[(pointers != 0) & (self.ranges.containing(users, pointers) < 0)]
        """Addresses that are used as shared memory, but were not seen to be allocated."""

    def places(self, users: Array, pointers: Array) -> Places:
        made = self.ranges.containing(users, pointers)
        on_host = self.calls.flagged(made, "FINE_GRAIN")
        on_host |= np.isin(made, self.calls.rows("clHostMemAlloc"))
        is_shared = (made >= 0) | np.isin(pointers, self.unseen)
        return Places(made, is_shared & ~on_host, on_host)
