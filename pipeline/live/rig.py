"""An open device: its context, its queues and the stand-in kernel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median_low
from typing import Any

from wavecast.live import stand_ins
from wavecast.live.description import describe
from wavecast.live.devices import build, choose_device, context_of
from wavecast.live.stand_ins import StandIn
from wavecast.models.hardware.machine import Machine
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.opencl import is_cpu, opencl

Enqueue = Callable[[Any, Any], Any]
"""Takes a queue and a wait list, and returns the command's event without waiting for it."""

TUNING_STEPS = 8
TUNED_WITHIN = 0.01


class Rig:
    def __init__(self, choice: str | None = None, base: Machine | None = None) -> None:
        self.cl = opencl()
        self.device = choose_device(choice)[1]
        self.name: str = self.device.name.strip()
        self.is_cpu = is_cpu(self.device)
        self.machine = describe(self.device, base)
        self.context = context_of(self.device)
        self._queues: dict[tuple[int, int], Any] = {}
        self._programs: dict[bool, Any] = {}
        self._flops_per_ns: dict[StandIn, float] = {}

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn what the driver refuses into an InputError."""
        try:
            yield
        except (self.cl.Error, MemoryError) as error:
            raise InputError(f"{self.name} cannot run this: {error}") from None

    @property
    def has_out_of_order(self) -> bool:
        mode = self.cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        return bool(self.device.queue_properties & mode)

    def queue(self, number: int = 0, out_of_order: bool = False, profiled: bool = True) -> Any:
        flags = self.cl.command_queue_properties
        mode = flags.PROFILING_ENABLE * profiled
        mode |= flags.OUT_OF_ORDER_EXEC_MODE_ENABLE * (out_of_order and self.has_out_of_order)
        if (number, mode) not in self._queues:
            self._queues[number, mode] = self.cl.CommandQueue(self.context, properties=mode)
        return self._queues[number, mode]

    def buffer(self, size: int, on_host: bool = False) -> Any:
        """Return a buffer of zeros. Drivers allocate on first use, which must not be timed."""
        flags, size = self.cl.mem_flags, -(-size // 4) * 4
        buffer = self.cl.Buffer(
            self.context, flags.READ_WRITE | flags.ALLOC_HOST_PTR * on_host, size
        )
        self.cl.enqueue_fill_buffer(self.queue(), buffer, bytes(4), 0, size).wait()
        return buffer

    def kernel(
        self, launch: StandIn, reads: Sequence[Any], writes: Sequence[Any], most_bytes: int
    ) -> Enqueue:
        """Return a stand-in that touches at most *most_bytes* of the first buffer of each list."""
        kernel = self.cl.Kernel(self._program(launch.flops_f64 > 0), "stand_in")
        padding = [None] * stand_ins.BUFFERS
        buffers = [each for side in (reads, writes) for each in [*side, *padding][: len(padding)]]
        scratch = self.cl.LocalMemory(max(launch.lds_bytes, 4))
        for index, value in enumerate([*buffers, scratch, *launch.scalars(most_bytes)]):
            kernel.set_arg(index, value)
        enqueue = self.cl.enqueue_nd_range_kernel
        sizes = (launch.work_items,), (launch.group_size,)
        # A kernel does not keep its arguments alive, so the function does.
        return lambda queue, waits, _=buffers: enqueue(queue, kernel, *sizes, None, waits)  # type: ignore[misc]

    def alone_ns(self, enqueue: Enqueue, repeats: int = 3) -> int:
        """Return a command's median time with nothing else running."""
        return median_low(duration_ns(enqueue(self.queue(), None)) for _ in range(repeats))

    def tuned(self, shape: StandIn, target_ns: float) -> StandIn:
        """Return *shape* with its flops tuned so that it runs for about *target_ns*."""
        buffers, least = [self.buffer(16)], 2.0 * shape.work_items
        flops = self._flops_per_ns.get(shape, 0) * target_ns or least
        misses = {}
        for _ in range(TUNING_STEPS):
            flops = min(max(round(flops / least), 1), stand_ins.MOST_COUNT) * least
            if flops in misses:
                break
            took_ns = self.alone_ns(self.kernel(shape._replace(flops=flops), buffers, buffers, 16))
            ratio = max(target_ns, 1) / max(took_ns, 1)
            misses[flops] = abs(1 / ratio - 1)
            if misses[flops] <= TUNED_WITHIN:
                break
            flops *= ratio
        best = min(misses, key=misses.__getitem__)
        self._flops_per_ns[shape] = best / max(target_ns, 1)
        return shape._replace(flops=best)

    def _program(self, doubles: bool) -> Any:
        if doubles not in self._programs:
            options = ["-w", "-DDOUBLES"] if doubles else ["-w"]
            self._programs[doubles] = build(self.context, stand_ins.SOURCE, options)
        return self._programs[doubles]


def duration_ns(event: Any) -> int:
    event.wait()
    return max(int(event.profile.end - event.profile.start), 0)
