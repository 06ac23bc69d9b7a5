"""Buffers and images: their names, their sizes and where they live."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from wavecast.traces.capture.calls import Calls
from wavecast.traces.capture.images import pixel_bytes
from wavecast.traces.table.schema import NAMES, TEXT
from wavecast.traces.table.searches import distinct
from wavecast.traces.table.trace import Array, Lists

CREATORS = ("clCreateBuffer", "clCreateSubBuffer", "clCreateImage", "clCreatePipe", "clCreateFrom")
NO_BUFFER, UNKNOWN = -1, -2
HOST_POINTER = "ALLOC_HOST_PTR|USE_HOST_PTR"
MOST_PIXELS = 2**56
"""Times the size of a pixel, this still fits 64 bits."""


class Uses(NamedTuple):
    """Buffers by number, each with the row of the trace that uses it."""

    owners: Array
    buffers: Array

    def where(self, chosen: Array) -> "Uses":
        return Uses(self.owners[chosen], self.buffers[chosen])

    def joined(self, other: "Uses") -> "Uses":
        return Uses(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))

    def distinct(self) -> "Uses":
        keys = distinct((self.owners << 32 | self.buffers)[self.buffers >= 0])
        return Uses(keys >> 32, keys & 0xFFFFFFFF)


class Buffers:
    """Every memory object, numbered in order of creation.

    Arrays by number have two spare entries at the end, so NO_BUFFER and UNKNOWN can index them.
    """

    def __init__(self, calls: Calls, argument_bits: int) -> None:
        self.calls, self.mask = calls, np.uint64(2**argument_bits - 1)
        created = calls.rows(*CREATORS)
        created = created[calls.known("buffer")[created]]
        commands = calls.rows("clEnqueue")
        users = np.tile(commands, 2)
        used = np.concatenate([calls.numbers(name, commands) for name in ("buffer", "source")])
        made = calls.numbers("buffer", created)
        unseen = np.unique(used[(used != 0) & (calls.latest(created, made, users, used) < 0)])
        self.all_seen = len(created) > 0 and not len(unseen)
        # Creations take the first numbers, then the buffers that were only ever used.
        self.created, self.made, self.unseen = created, made, unseen
        count = len(created) + len(unseen)
        self.roots = np.append(np.arange(count), (UNKNOWN, NO_BUFFER))
        """For a sub-buffer, its parent; for any other buffer, itself."""
        parents = self.of(created, "source")
        for child in np.flatnonzero(parents >= 0):
            self.roots[child] = self.roots[parents[child]]
        self.names = pa.array([*(f"buffer{n}" for n in range(count)), "_"], TEXT)

    def find(self, users: Array, used: Array, shortened: bool = False) -> Array:
        """Return the number of the object behind each handle, or NO_BUFFER."""
        made = self.made & self.mask if shortened else self.made
        rows = self.calls.latest(self.created, made, users, used & self.mask if shortened else used)
        numbers = np.where(rows >= 0, np.searchsorted(self.created, rows), NO_BUFFER)
        unseen = (rows < 0) & np.isin(used, self.unseen)
        numbers[unseen] = len(self.created) + np.searchsorted(self.unseen, used[unseen])
        return numbers

    def of(self, rows: Array, field: str = "buffer") -> Array:
        return self.find(rows, self.calls.numbers(field, rows))

    def _by_number(self, of_created: Array) -> Array:
        return np.pad(of_created, (0, len(self.roots) - len(self.created)))

    def flagged(self, pattern: str) -> Array:
        """Return which objects have such a flag, of their own or from their parent."""
        own = self._by_number(self.calls.flagged(self.created, pattern))
        return np.asarray(own | own[self.roots])

    @cached_property
    def is_image(self) -> Array:
        return self._by_number(np.isin(self.created, self.calls.rows("clCreateImage")))

    @cached_property
    def on_host(self) -> Array:
        """Which objects live in host memory. AMD's driver keeps images on the device."""
        on_host = self.flagged(HOST_POINTER) & ~self.is_image[self.roots]
        # AMD's profiler reports whether each map was zero-copy, which overrides the flags.
        maps = self.calls.rows("clEnqueueMap")
        said = self.calls.take("host_memory", maps).fill_null("zero_copy").to_numpy(False)
        on_host[self.roots[self.of(maps[said != "zero_copy"])]] = False
        return np.asarray(on_host[self.roots])

    @cached_property
    def uncached(self) -> Array:
        """Which objects AMD's driver puts in write-combined memory, for the host to write."""
        own = self.calls.flagged(self.created, "READ_ONLY|HOST_WRITE_ONLY|HOST_NO_ACCESS")
        own = self._by_number(own & ~self.calls.flagged(self.created, "HOST_READ_ONLY"))
        return np.asarray(own[self.roots] & self.flagged("ALLOC_HOST_PTR"))

    @cached_property
    def pixel_bytes(self) -> Array:
        formats = self.calls.take("format", self.created).fill_null("").dictionary_encode()
        sizes = np.array([pixel_bytes(text) for text in formats.dictionary.to_pylist()], np.int64)
        return self._by_number(sizes[np.asarray(formats.indices)])

    @cached_property
    def bytes(self) -> Array:
        """Each object's size, or its parent's if only that is known, or 0."""
        stated = self._by_number(self.calls.numbers("bytes", self.created))
        pixels = self._by_number(self.calls.products("extent", self.created, MOST_PIXELS))
        own = np.where(stated > 0, stated, pixels * self.pixel_bytes)
        return np.where(own > 0, own, own[self.roots])

    def sizes(self) -> dict[str, int]:
        sizes = enumerate(self.bytes.tolist())
        return {f"buffer{n}": size for n, size in sizes if size and self.roots[n] == n}

    def to_column(self, uses: Uses, known: Array, repeats: bool = False) -> pa.Array:
        """Return the names of each row's buffers. A sub-buffer stands for its parent."""
        uses = Uses(uses.owners, self.roots[uses.buffers]).where(known[uses.owners])
        lists = Lists.of_pairs(len(known), *(uses if repeats else uses.distinct()))
        names = self.names.take(np.where(lists.items < 0, len(self.names) - 1, lists.items))
        offsets = pa.array(lists.offsets, pa.int32())
        return pa.ListArray.from_arrays(offsets, names, NAMES, mask=pa.array(~known))
