"""A program's commands as functions that enqueue them, and timing each in isolation."""

from collections import defaultdict
from statistics import median_low
from typing import Any

import numpy as np

from wavecast.live.fitting import Fitted
from wavecast.live.memory import Allocations, Key, Row
from wavecast.live.rig import Enqueue, Rig, duration_ns

_USED = ("op", "queue", "bytes", "host_memory", "reads", "writes")


class MappedBuffer:
    """A map and its unmap. Each moves data only if its row has bytes."""

    def __init__(self, rig: Rig, buffer: Any) -> None:
        self.rig, self.buffer = rig, buffer
        self.map_row: int | None = None
        self.download_bytes = self.upload_bytes = 0
        self.array: Any = None

    def map(self, queue: Any, waits: Any) -> Any:
        cl, size = self.rig.cl, max(self.download_bytes, self.upload_bytes, 1)
        flags = cl.map_flags.READ | cl.map_flags.WRITE * bool(self.upload_bytes)
        flags = flags if self.download_bytes else cl.map_flags.WRITE_INVALIDATE_REGION
        self.array, event = cl.enqueue_map_buffer(
            queue, self.buffer, flags, 0, size, np.uint8, wait_for=waits, is_blocking=False
        )
        return event

    def unmap(self, queue: Any, waits: Any) -> Any:
        array, self.array = self.array, None
        return array.base.release(queue, waits)

    def alone_ns(self, op: str, repeats: int) -> int:
        queue = self.rig.queue()
        times = [
            (duration_ns(self.map(queue, None)), duration_ns(self.unmap(queue, None)))
            for _ in range(repeats)
        ]
        return median_low(pair[op == "unmap"] for pair in times)


class Commands:
    def __init__(self, rig: Rig, fitted: Fitted) -> None:
        self.rig, self.launches = rig, fitted.launches
        program = fitted.program.with_columns(queue=fitted.program.values("queue"))
        columns = (program.column(name).to_pylist() for name in _USED)
        self.rows = [dict(zip(_USED, cells, strict=True)) for cells in zip(*columns, strict=True)]
        self.memory = Allocations(rig, self.rows, self.launches)
        self.mappings = self._paired_mappings()
        self._kernels: dict[object, Enqueue] = {}
        self.enqueues = {
            index: self._enqueue(index, self.rows[index])
            for index in np.flatnonzero(program.is_command).tolist()
        }

    def alone_ns(self, repeats: int) -> dict[int, int]:
        """Return each kernel's and transfer's time on an idle device. Equal ones are timed once."""
        times: dict[object, int] = {}
        found = {}
        for index, enqueue in self.enqueues.items():
            row, mapping = self.rows[index], self.mappings.get(index)
            if row["op"] in ("marker", "barrier"):
                continue
            key = row["op"], row["bytes"], row["host_memory"], self.launches.get(index)
            if key not in times and mapping:
                times[key] = mapping.alone_ns(row["op"], repeats)
            elif key not in times:
                times[key] = self.rig.alone_ns(enqueue, repeats)
            found[index] = times[key]
        return found

    def map_ahead(self) -> None:
        """Map the buffers that the program unmaps without having mapped them."""
        for mapping in self.mappings.values():
            if mapping.map_row is None:
                mapping.map(self.rig.queue(), None).wait()

    def unmap_rest(self) -> None:
        for mapping in self.mappings.values():
            if mapping.array is not None:
                mapping.unmap(self.rig.queue(), None).wait()

    def _paired_mappings(self) -> dict[int, MappedBuffer]:
        mappings = {}
        mapped: dict[Key, list[MappedBuffer]] = defaultdict(list)
        for index, row in enumerate(self.rows):
            if row["op"] in ("map", "unmap"):
                key = self.memory.keys(row)[0][0]
                mapping = MappedBuffer(self.rig, self.memory.buffers[key])
                if row["op"] == "map":
                    mapping.map_row, mapping.download_bytes = index, row["bytes"] or 0
                    mapped[key].append(mapping)
                else:
                    mapping = mapped[key].pop() if mapped[key] else mapping
                    mapping.upload_bytes = row["bytes"] or 0
                mappings[index] = mapping
        return mappings

    def _enqueue(self, index: int, row: Row) -> Enqueue:
        cl, op = self.rig.cl, row["op"]
        if op in ("marker", "barrier"):
            order = cl.enqueue_marker if op == "marker" else cl.enqueue_barrier
            return lambda queue, waits: order(queue, wait_for=waits)
        if op in ("map", "unmap"):
            return self.mappings[index].map if op == "map" else self.mappings[index].unmap
        reads, writes = self.memory.of(row)
        if op == "kernel":
            launch = self.launches[index]
            key = launch, *map(tuple, self.memory.keys(row))
            if key not in self._kernels:
                walked_bytes = self.memory.walked_bytes
                self._kernels[key] = self.rig.kernel(launch, reads, writes, walked_bytes)
            return self._kernels[key]
        source, target, size = reads[0], writes[0], row["bytes"] or 1
        if op == "fill":
            zero, size = bytes(4), -(-size // 4) * 4
            return lambda queue, waits: cl.enqueue_fill_buffer(queue, target, zero, 0, size, waits)
        options = {"byte_count": size} if op == "copy" else {"is_blocking": False}
        source = self.memory.host_array(row) if op == "write" else source
        target = self.memory.host_array(row) if op == "read" else target
        return lambda queue, waits: cl.enqueue_copy(
            queue, target, source, wait_for=waits, **options
        )
