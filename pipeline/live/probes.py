"""Micro-benchmarks. Each is a small program, and yields the settings that it determines."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from time import perf_counter_ns
from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.live.measurement import measure_on
from wavecast.live.rig import Rig
from wavecast.live.stand_ins import StandIn
from wavecast.traces.reading import read_trace
from wavecast.traces.table.ops import HOST_MEMORY_NAMES
from wavecast.traces.table.trace import Array, Trace

Finding = tuple[str, float | bool, str]
"""A setting, its value, and what was measured."""

EMPTY = {"op": "kernel", "work_items": 1, "flops": 2.0}
SMALL_WRITE = {"op": "write", "bytes": 4, "host_memory": "pinned"}
FLUSH, FINISH = {"op": "flush"}, {"op": "finish"}
MOST_IN_FLIGHT = 32
CHAIN = 12


@dataclass
class Probes:
    rig: Rig
    runs: int
    large_bytes: int
    long_ns: int
    """A kernel of this length makes overheads negligible."""
    transfers: list[dict[str, Any]] = field(default_factory=list)

    def all(self) -> Iterator[Finding]:
        # Arithmetic comes first, since it raises the clocks.
        for probe in (self.arithmetic, self.dram, self.launches, self.gaps, self.link, self.queues):
            yield from probe()

    def arithmetic(self) -> Iterator[Finding]:
        launch = self.rig.tuned(self._full_launch, self.long_ns)
        gflops = launch.flops / self._alone_ns(launch)
        units = ("compute_units", "simds_per_cu", "simd_lanes", "clock_mhz")
        share = gflops / (2e-3 * np.prod([self._get(f"device.{key}") for key in units]))
        how = f"multiply-adds at {gflops:,.1f} GFLOP/s"
        if share > 1:
            lanes = self._get("device.simd_lanes")
            needed = int(np.ceil(lanes * share))
            share *= lanes / needed
            yield "device.simd_lanes", needed, how
        yield "device.alu_efficiency", max(share, 1e-3), how
        if self.rig.device.double_fp_config:
            doubles = launch._replace(
                flops=0, flops_f64=max(launch.flops / 2, 8 * launch.work_items)
            )
            rate = doubles.flops_f64 / self._alone_ns(doubles) / gflops
            yield "device.f64_rate", min(rate, 1), "multiply-adds in both precisions"

    def dram(self) -> Iterator[Finding]:
        launch = self._full_launch._replace(dram_bytes=16 * self.large_bytes)
        gb_s = launch.dram_bytes / self._alone_ns(launch)
        how, peak = f"a streaming kernel at {gb_s:,.1f} GB/s", self._get("device.memory_gb_s")
        if gb_s > peak or self.rig.machine.is_assumed("device.memory_gb_s"):
            peak = gb_s / self._get("device.memory_efficiency")
            yield "device.memory_gb_s", peak, f"{how}, over memory_efficiency"
        else:
            yield "device.memory_efficiency", max(gb_s / peak, 1e-3), how

    def launches(self) -> Iterator[Finding]:
        run = self._run([EMPTY, FLUSH, FINISH, SMALL_WRITE, FINISH] * CHAIN)
        called, returned, submitted, start, end = (
            run.values(f"{name}_ns").reshape(CHAIN, -1).T
            for name in ("call_start", "call_end", "submit", "start", "end")
        )
        # In the model, the driver starts on a command only after its call has returned.
        submitted = np.maximum(submitted, returned)
        worker_ns = _typical(submitted[0] - returned[0])
        # Any further cost of profiling is already counted in the other overheads.
        profiling_ns = min(self._profiling_ns(), worker_ns)
        how = "launching an empty kernel and waiting for it"
        yield "device.kernel_overhead_ns", _typical(end[0] - start[0]), how
        yield "runtime.profiling_ns", profiling_ns, f"{how}, with and without profiling"
        yield "runtime.record_ns", worker_ns - profiling_ns, how
        yield "runtime.launch_ns", _typical(start[0] - submitted[0]), how
        yield "runtime.wake_ns", _typical(returned[2] - end[0]), how
        for key, index in (("kernel", 0), ("other", 1), ("transfer", 3)):
            inside_ns = _typical(returned[index] - called[index])
            yield f"runtime.{key}_call_ns", inside_ns, "calls from pyopencl"

    def gaps(self) -> Iterator[Finding]:
        kernel = self._one_group(self.long_ns / 20)
        crossing = [
            {**(kernel, SMALL_WRITE)[row % 2], "queue": row % 2, "wait_for": [row - 1][:row]}
            for row in range(CHAIN)
        ]
        for key, rows, how in (
            ("kernel_gap_ns", [kernel] * CHAIN, "a chain of kernels in one queue"),
            ("event_ns", crossing, "a chain of kernels and transfers across two queues"),
        ):
            run = self._run([*rows, *_drain(2)])
            gaps_ns = run.values("start_ns")[1:CHAIN] - run.values("end_ns")[: CHAIN - 1]
            yield f"runtime.{key}", _typical(gaps_ns), how

    def link(self) -> Iterator[Finding]:
        sizes = [4, *(self.large_bytes >> shift for shift in (12, 8, 4, 0))]
        rows = [
            {"op": op, "host_memory": memory, "bytes": size}
            for memory in HOST_MEMORY_NAMES
            for op in ("write", "read")
            for size in sizes
        ]
        took_ns = self._run([*rows, FINISH]).values("solo_ns")[:-1].clip(1)
        self.transfers = [{**r, "solo_ns": int(ns)} for r, ns in zip(rows, took_ns, strict=True)]
        pageable, pinned, zero_copy = took_ns.reshape(-1, 2, len(sizes)).mean(axis=1)
        how = f"of {self.large_bytes >> 20} MiB, both ways"
        yield "device.transfer_setup_ns", pinned[0], "pinned transfers of 4 bytes"
        yield "device.link_gb_s", self._gb_s(pinned), f"pinned transfers {how}"
        if self._get("runtime.pin_piece_bytes"):
            yield "runtime.pin_gb_s", self._gb_s(pageable), f"pageable transfers {how}"
            yield "device.host_memory_gb_s", 2 * self._gb_s(zero_copy), f"zero-copy transfers {how}"
        else:
            yield "device.host_memory_gb_s", 2 * self._gb_s(pageable), f"pageable transfers {how}"
        large = {"bytes": self.large_bytes, "host_memory": "pinned"}
        both = [{"op": "write", "queue": 0, **large}, {"op": "read", "queue": 1, **large}] * 2
        run = self._run([*both, *_drain(2)])
        span_ns = run.values("end_ns")[:4].max() - run.values("start_ns")[:4].min()
        share = run.values("solo_ns")[:4].sum() / 2 / span_ns
        yield "device.duplex_share", np.clip(share, 0.5, 1), "uploads beside downloads"

    def queues(self) -> Iterator[Finding]:
        kernel = self._one_group(self.long_ns)
        count = min(MOST_IN_FLIGHT, self.rig.device.max_compute_units)
        run = self._run([*({**kernel, "queue": each} for each in range(count)), *_drain(count)])
        start, end = (run.values(name)[:count] for name in ("start_ns", "end_ns"))
        # A driver may stamp one start just before the end that made room for it.
        instants = start[:, None] + (end - start).min() // 4
        at_once = ((start <= instants) & (instants < end)).sum(axis=1).max()
        yield "device.compute_rings", max(int(at_once), 1), f"kernels in flight, of {count} queued"
        run = self._run([EMPTY, {"op": "host", "solo_ns": 20_000_000}, FINISH])
        waited = run.values("start_ns")[0] >= run.values("call_start_ns")[2]
        yield "runtime.lazy", bool(waited), "a kernel left for 20 ms without a flush"

    @property
    def _full_launch(self) -> StandIn:
        size = min(256, self.rig.device.max_work_group_size)
        return StandIn(size * self.rig.device.max_compute_units * 160, size)

    def _get(self, key: str) -> Any:
        return self.rig.machine.get(key)

    def _run(self, rows: list[Any]) -> Trace:
        names = dict.fromkeys(name for row in rows for name in row)
        table = pa.table({name: [row.get(name) for row in rows] for name in names})
        return measure_on(self.rig, read_trace(table), self.runs).trace

    def _alone_ns(self, launch: StandIn) -> int:
        return max(int(self._run([_row(launch), FINISH]).values("solo_ns")[0]), 1)

    def _one_group(self, length_ns: float) -> dict[str, Any]:
        size = min(self._get("device.wave_size"), self.rig.device.max_work_group_size)
        return _row(self.rig.tuned(StandIn(size, size), length_ns))

    def _gb_s(self, took_ns: Array) -> float:
        """Return the largest transfer's rate, taking the smallest one's time as the fixed cost."""
        return float(self.large_bytes / max(took_ns[-1] - took_ns[0], took_ns[-1] / 2))

    def _profiling_ns(self) -> float:
        buffers = [self.rig.buffer(16)]
        enqueue = self.rig.kernel(StandIn(1, 1), buffers, buffers, 16)

        def round_trip_ns(profiled: bool) -> int:
            queue, start_ns = self.rig.queue(profiled=profiled), perf_counter_ns()
            enqueue(queue, None).wait()
            return perf_counter_ns() - start_ns

        # The program's queues are numbered by creation, so they must come before the extra one.
        for number in range(MOST_IN_FLIGHT):
            self.rig.queue(number)
        pairs = range(CHAIN * self.runs)
        return _typical(np.array([round_trip_ns(True) - round_trip_ns(False) for _ in pairs]))


def _row(launch: StandIn) -> dict[str, Any]:
    return {"op": "kernel", **launch._asdict()}


def _drain(queues: int) -> list[dict[str, Any]]:
    return [{"op": op, "queue": queue} for op in ("flush", "finish") for queue in range(queues)]


def _typical(times_ns: Array) -> float:
    return max(float(np.median(times_ns)), 0.0)
