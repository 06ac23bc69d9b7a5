"""The first GPU with a set of kernels built for it, and the rows of a trace table run on it."""

import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from benchmarks.accuracy.everyday.launches import FLOATS, SETS, WORK, Launch
from benchmarks.accuracy.launching import build, context, nvidia_registers

Row = dict[str, Any]
"""A row of a trace table. A command has a `slot` too, which picks its buffers, and a kernel `n`."""

PROFILED = cl.command_queue_properties.PROFILING_ENABLE
SLOTS = 16
PINNED_BYTES = 128 << 20


class Bench:
    def __init__(self, kernel_sets: str) -> None:
        self.launches: dict[str, Launch] = {}
        self.kernels: dict[str, cl.Kernel] = {}
        self.registers: dict[str, str] = {}
        for name in kernel_sets.split("+"):
            self._build(name)
        self.queues = [cl.CommandQueue(context, properties=PROFILED) for _ in range(SLOTS)]
        noise = np.random.default_rng(0).random(FLOATS, np.float32)
        self.inputs, self.outputs = ([self._upload(noise) for _ in range(SLOTS)] for _ in range(2))
        self.sources, self.targets = ([self._pin(noise) for _ in range(SLOTS)] for _ in range(2))

    def _build(self, kernel_set: str) -> None:
        program = build(Path(__file__).with_name(kernel_set))
        self.launches |= SETS[kernel_set]
        self.registers |= nvidia_registers(program)
        for name in SETS[kernel_set]:
            self.kernels[name] = cl.Kernel(program, name)
            self.kernels[name].set_scalar_arg_dtypes([None, None, np.int32])

    def _upload(self, noise: np.ndarray) -> cl.Buffer:
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, noise.nbytes)
        cl.enqueue_copy(self.queues[0], buffer, noise)
        return buffer

    def _pin(self, noise: np.ndarray) -> np.ndarray:
        buffer = cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, PINNED_BYTES)
        mapped, _ = cl.enqueue_map_buffer(
            self.queues[0], buffer, cl.map_flags.WRITE, 0, (PINNED_BYTES,), np.uint8
        )
        mapped[:] = noise.view(np.uint8)[:PINNED_BYTES]
        return mapped

    def enqueue(self, row: Row, after: list[cl.Event] | None = None) -> cl.Event:
        queue, slot = self.queues[row["queue"]], row["slot"]
        if row["op"] == "kernel":
            sizes = (row["work_items"],), (row["group_size"],)
            arguments = self.inputs[slot], self.outputs[slot], row["n"]
            return self.kernels[row["name"]](queue, *sizes, *arguments, wait_for=after)
        if row["op"] == "write":
            ends = self.inputs[slot], self.sources[slot][: row["bytes"]]
        else:
            ends = self.targets[slot][: row["bytes"]], self.outputs[slot]
        return cl.enqueue_copy(queue, *ends, is_blocking=row["blocking"], wait_for=after)

    def solo_ns(self, row: Row) -> float:
        """Return the median of three runs, one straight after the other."""

        def once() -> int:
            event = self.enqueue(row | {"queue": 0})
            event.wait()
            return event.profile.end - event.profile.start

        return statistics.median(once() for _ in range(3))

    def kernel(self, name: str, queue: int, groups: int, wanted_ns: float) -> Row:
        """Return a launch whose `n` makes it last about so long, if its buffers allow."""
        launch = self.launches[name]
        items = groups * launch.group_size
        local_size = cl.kernel_work_group_info.LOCAL_MEM_SIZE
        row: Row = {"op": "kernel", "queue": queue, "slot": queue, "name": name, "n": 1}
        row |= {"work_items": items, "group_size": launch.group_size}
        row["vgprs"] = int(self.registers[name])
        row["lds_bytes"] = self.kernels[name].get_work_group_info(local_size, context.devices[0])
        most = max(1, launch.most(items))
        row["n"] = min(2, most)
        for _ in range(3):
            row["n"] = max(1, min(most, int(row["n"] * wanted_ns / self.solo_ns(row))))
        return row | {key: getattr(launch, key) * row["n"] * items for key in WORK}

    def run(self, rows: list[Row]) -> dict[int, Row]:
        """Run a program, and return each command's profiling times."""
        events: dict[int, cl.Event] = {}
        for index, row in enumerate(rows):
            began_ns = time.perf_counter_ns()
            if row["op"] == "host":
                while time.perf_counter_ns() - began_ns < row["solo_ns"]:
                    pass
            elif row["op"] in ("flush", "finish"):
                getattr(self.queues[row["queue"]], row["op"])()
            else:
                after = [events[each] for each in row.get("wait_for", [])]
                events[index] = self.enqueue(row, after or None)
        zero = min(event.profile.queued for event in events.values())
        stages = ("queued", "submit", "start", "end")
        return {
            index: {f"{stage}_ns": getattr(event.profile, stage) - zero for stage in stages}
            for index, event in events.items()
        }
