"""The buffers and host arrays behind a program's commands."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wavecast.live.rig import Rig
from wavecast.live.stand_ins import BUFFERS, StandIn
from wavecast.traces.base.errors import InputError

Row = dict[str, Any]

MOST_WALKED_BYTES = 2**28
"""Several times the largest cache. A kernel with more traffic wraps around its buffers."""
MOST_WALKED_BYTES_ON_CPU = 2**26
SIZED_OPS = ("copy", "fill", "write", "read", "map", "unmap")


class Key(NamedTuple):
    name: object
    on_host: bool = False


class Allocations:
    """A buffer for each name in the trace, so that the driver sees the same hazards."""

    def __init__(self, rig: Rig, rows: list[Row], launches: Mapping[int, StandIn]) -> None:
        self.rig, self.by_name = rig, True
        most = MOST_WALKED_BYTES_ON_CPU if rig.is_cpu else MOST_WALKED_BYTES
        self.walked_bytes = min(most, 1 << rig.device.global_mem_size.bit_length() - 6)
        room = rig.device.global_mem_size * 3 // 4
        sizes = self._sizes(rows, launches)
        if sum(sizes.values()) > room:
            self.by_name = False
            sizes = self._sizes(rows, launches)
        if (needed := sum(sizes.values())) > room:
            raise InputError(f"the buffers need {needed:,} bytes; {rig.name} can spare {room:,}")
        self.buffers = {key: rig.buffer(size, key.on_host) for key, size in sizes.items()}
        host_bytes: dict[tuple[str, bool], int] = {}
        for row in rows:
            if row["op"] in ("write", "read"):
                side = _side(row)
                host_bytes[side] = max(host_bytes.get(side, 1), row["bytes"] or 0)
        self._arrays = {side: self._array(size, side[1]) for side, size in host_bytes.items()}

    def keys(self, row: Row) -> tuple[list[Key], list[Key]]:
        """Return the buffers that a row reads and writes. A transfer's buffer is in both lists."""
        reads, writes = ((row[side] or []) if self.by_name else [] for side in ("reads", "writes"))
        source, target = ("in", row["queue"]), ("out", row["queue"])
        if row["op"] == "kernel":
            sides = (reads or [source])[:BUFFERS], (writes or [target])[:BUFFERS]
            return [*map(Key, sides[0])], [*map(Key, sides[1])]
        if row["op"] == "copy":
            target = (writes or [target])[0]
            return [Key(next((name for name in reads if name != target), source))], [Key(target)]
        keys = [Key([*writes, *reads, target][0], row["host_memory"] == "zero_copy")]
        return keys, keys

    def of(self, row: Row) -> tuple[list[Any], ...]:
        return tuple([self.buffers[key] for key in side] for side in self.keys(row))

    def host_array(self, row: Row) -> Any:
        return self._arrays[_side(row)][: row["bytes"] or 1]

    def _sizes(self, rows: list[Row], launches: Mapping[int, StandIn]) -> dict[Key, int]:
        sizes: dict[Key, int] = {}
        for index, row in enumerate(rows):
            if row["op"] == "kernel" or row["op"] in SIZED_OPS:
                launch = launches.get(index)
                size = launch.span_bytes(self.walked_bytes) if launch else row["bytes"] or 0
                for side in self.keys(row):
                    for place, key in enumerate(side):
                        sizes[key] = max(sizes.get(key, 16), 0 if place else size)
        return sizes

    def _array(self, size: int, pinned: bool) -> Any:
        if not pinned:
            # `np.zeros` would leave the pages unmapped until the first transfer.
            return np.full(size, 0, np.uint8)
        cl, buffer = self.rig.cl, self.rig.buffer(size, on_host=True)
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(self.rig.queue(), buffer, flags, 0, size, np.uint8)[0]


def _side(row: Row) -> tuple[str, bool]:
    return row["op"], row["host_memory"] == "pinned"
