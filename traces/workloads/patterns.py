"""The parameterised workloads."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from wavecast.traces.base.documents import Settings
from wavecast.traces.base.units import Count, Duration, Fraction, Positive, Size, Work
from wavecast.traces.table.checks import MOST_WHOLE
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import MOST_QUEUES
from wavecast.traces.table.trace import Trace, where_known
from wavecast.traces.workloads.layout import FINISH, FLUSH, Call, check_rows, lay_out

MIB = 2**20

Queues = Annotated[Positive, Field(le=MOST_QUEUES)]


class Pattern(Settings):
    """What every pattern has: a kernel, and the host memory that its transfers use."""

    DEFAULT_KERNEL: ClassVar[dict[str, float]] = {"flops": 2e10, "dram_bytes": 128 * MIB}
    """The kernel's work if neither work nor a duration is given."""

    work_items: Positive = 4 * MIB
    group_size: Positive = 256
    flops: Work | None = None
    dram_bytes: Size | None = None
    kernel_ns: Duration | None = None
    """The kernel's time alone, in place of its work or as well."""
    vgprs: Count | None = None
    lds_bytes: Size | None = None
    host_memory: Literal["pageable", "pinned", "zero_copy"] = "pinned"
    recorded_on: str | None = None
    """The device on which the durations hold."""

    @field_validator("*")
    @classmethod
    def _fit_the_table(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, int) and value > MOST_WHOLE and info.field_name != "seed":
            raise ValueError(f"{value} is too large")
        return value

    def generate(self) -> Trace:
        trace = self.lay_out()
        return trace.with_metadata(recorded_on=self.recorded_on)

    @abstractmethod
    def lay_out(self) -> Trace: ...

    def kernel(self, name: str, share: float = 1, **more: Any) -> Call:
        """Return a launch that does a *share* of the kernel's work."""
        work = {"flops": self.flops, "dram_bytes": self.dram_bytes}
        if self.kernel_ns is None and self.flops is None and self.dram_bytes is None:
            work = {**self.DEFAULT_KERNEL}
        return {
            "op": "kernel",
            "name": name,
            "work_items": max(1, round(self.work_items * share)),
            "group_size": self.group_size,
            "vgprs": self.vgprs,
            "lds_bytes": self.lds_bytes,
            "solo_ns": None if self.kernel_ns is None else round(self.kernel_ns * share),
            **{key: amount * share for key, amount in work.items() if amount is not None},
            **more,
        }

    def transfer(self, op: str, size: float, buffer: str | None = None, **more: Any) -> Call:
        use: dict[str, list[str]] = {}
        if buffer is not None:
            use = {"reads": [], "writes": [], "writes" if op == "write" else "reads": [buffer]}
        return {"op": op, "bytes": round(size), "host_memory": self.host_memory, **use, **more}


class ChunkPattern(Pattern):
    """Upload, kernel and download, cut into equal chunks. Sizes and work are the totals."""

    chunks: Positive = 8
    upload_bytes: Size = 64 * MIB
    download_bytes: Size = 64 * MIB

    def stages(self) -> list[Call]:
        return [
            self.transfer("write", self.upload_bytes / self.chunks, "in"),
            self.kernel("process", 1 / self.chunks, reads=["in"], writes=["out"]),
            self.transfer("read", self.download_bytes / self.chunks, "out"),
        ]


class Chunked(ChunkPattern):
    """Each chunk stays on one queue, and chunks are dealt over the queues in turn."""

    queues: Queues = 2
    order: Literal["depth", "breadth"] = "depth"
    """Enqueue chunk by chunk, or stage by stage."""
    queue_stride: Queues = 1
    """The step between the queues' numbers. With 2 all are even, and share GCN's DMA engine."""
    out_of_order: bool = False
    """Make the queues out of order, with events between the stages of a chunk."""

    def lay_out(self) -> Trace:
        if (self.queues - 1) * self.queue_stride >= MOST_QUEUES:
            raise ValueError(f"queues and queue_stride pass the limit of {MOST_QUEUES:,} queues")
        check_rows(3 * self.chunks + 2 * self.queues * self.queue_stride)
        rows = np.arange(3 * self.chunks)
        if self.order == "depth":
            chunk, stage = np.divmod(rows, 3)
        else:
            stage, chunk = np.divmod(rows, self.chunks)
        calls, awaited = self.stages(), None
        if self.out_of_order:
            calls = [{**call, "out_of_order": True} for call in calls]
            awaited = np.where(stage > 0, rows - (1 if self.order == "depth" else self.chunks), -1)
        queues = chunk % self.queues * self.queue_stride
        return lay_out(calls, stage, queues, copies=chunk, awaited=awaited)


class Staged(ChunkPattern):
    """A queue for each stage, chained by events."""

    upload_queue: Annotated[Count, Field(lt=MOST_QUEUES)] = 0
    kernel_queue: Annotated[Count, Field(lt=MOST_QUEUES)] = 2
    download_queue: Annotated[Count, Field(lt=MOST_QUEUES)] = 1
    """By default odd where the upload queue is even, so that GCN gives each a DMA engine."""
    flush: bool = True
    """Flush after each command, as the standard asks before a wait from another queue."""

    def lay_out(self) -> Trace:
        stride = 2 if self.flush else 1
        queues = np.array([self.upload_queue, self.kernel_queue, self.download_queue])
        check_rows(3 * stride * self.chunks + 2 * (int(queues.max()) + 1))
        rows = np.arange(3 * stride * self.chunks)
        chunk, stage = np.divmod(rows // stride, 3)
        is_flush = rows % stride == 1
        return lay_out(
            [*self.stages(), FLUSH],
            np.where(is_flush, 3, stage),
            queues[stage],
            copies=chunk,
            awaited=np.where(is_flush | (stage == 0), -1, rows - stride),
        )


class Concurrent(Pattern):
    """Equal kernels dealt over the queues. The work is each kernel's."""

    DEFAULT_KERNEL: ClassVar[dict[str, float]] = {"flops": 1e8}

    work_items: Positive = 512
    kernels: Positive = 64
    queues: Queues = 4
    independent: bool = False
    """Each kernel has its own output; otherwise those of one queue share one and keep order."""
    children: bool = False
    """The host launches the first kernel of each queue, which launches the others."""

    def lay_out(self) -> Trace:
        check_rows(self.kernels + 2 * self.queues)
        rows = np.arange(self.kernels)
        queues = rows % self.queues
        kernel = self.kernel("work", reads=[], writes=["out"])
        calls = [kernel, {**kernel, "from_device": self.children or None}]
        kinds = (rows >= self.queues).astype(int)
        return lay_out(calls, kinds, queues, copies=rows if self.independent else queues)


class Solver(Pattern):
    """An upload, then iterations whose residual the host reads back. The work is each kernel's."""

    DEFAULT_KERNEL: ClassVar[dict[str, float]] = {"flops": 4e7, "dram_bytes": 32 * MIB}

    iterations: Positive = 100
    kernels: Positive = 2
    """Kernels in an iteration."""
    check_every: Positive = 1
    """Iterations between blocking reads of the residual."""
    data_bytes: Size = 16 * MIB
    residual_bytes: Size = 4
    host_ns: Duration = 5000
    """The host's work after each read-back."""

    def lay_out(self) -> Trace:
        checks, unchecked = divmod(self.iterations, self.check_every)
        check_rows(self.iterations * self.kernels + 2 * checks + 4)
        calls = [
            self.transfer("write", self.data_bytes, "x"),
            self.kernel("step", reads=["x"], writes=["x", "residual"]),
            self.transfer("read", self.residual_bytes, "residual", blocking=True),
            {"op": "host", "name": "check", "solo_ns": self.host_ns},
            self.transfer("read", self.data_bytes, "x", blocking=True),
        ]
        period = np.repeat([1, 2, 3], [self.check_every * self.kernels if checks else 0, 1, 1])
        rest = np.ones(unchecked * self.kernels, int)
        kinds = np.concatenate([[0], np.tile(period, checks), rest, [4]])
        return lay_out(calls, kinds, kinds * 0, finish=False)


class CpuGpu(Pattern):
    """A kernel, and host work that is meant to run beside it."""

    host_ns: Duration = 0
    host_dram_bytes: Size | None = None
    cpu_share: Fraction = 0
    """The share of the kernel's flops and bytes that the host takes over, as more work."""
    sync: Literal["none", "flush", "finish", "read"] = "flush"
    """The call between the kernel and the host work. With `none`, nothing ever waits."""

    def lay_out(self) -> Trace:
        if self.cpu_share and self.kernel_ns is not None and not (self.flops or self.dram_bytes):
            raise ValueError("cpu_share needs the kernel's flops or dram_bytes")
        taken = self.kernel("", self.cpu_share)
        own = {"solo_ns": self.host_ns, "dram_bytes": self.host_dram_bytes}
        if self.host_dram_bytes and not self.host_ns:
            del own["solo_ns"]
        shared = {key: taken.get(key) for key in ("flops", "dram_bytes")}
        between = {
            "flush": FLUSH,
            "finish": FINISH,
            "read": self.transfer("read", 4, blocking=True),
        }
        wanted = [
            (self.cpu_share < 1, self.kernel("gpu", 1 - self.cpu_share)),
            (self.sync != "none", between.get(self.sync, {})),
            (any(own.values()), {"op": "host", "name": "cpu", **own}),
            (self.cpu_share > 0, {"op": "host", "name": "cpu share", **shared}),
            (self.sync != "none", FINISH),
        ]
        calls = [call for included, call in wanted if included]
        kinds = np.arange(len(calls))
        return lay_out(calls, kinds, kinds * 0, finish=False)


class Ordered(Pattern):
    """Steps whose work-groups each need the step before. The work is each step's."""

    DEFAULT_KERNEL: ClassVar[dict[str, float]] = {"flops": 2e6}

    work_items: Positive = 16384
    steps: Positive = 2000
    way: Literal["launches", "round_trip", "children", "persistent", "svm", "gds"] = "launches"
    """What keeps the steps in order."""

    def lay_out(self) -> Trace:
        check_rows(2 * self.steps + 2)
        step = self.kernel("step", reads=["grid"], writes=["grid"])
        kinds = np.zeros(self.steps, int)
        if self.way == "launches":
            calls = [step]
        elif self.way == "round_trip":
            calls = [step, self.transfer("read", 4, "grid", blocking=True)]
            kinds = np.tile([0, 1], self.steps)
        elif self.way == "children":
            calls, kinds[1:] = [step, {**step, "from_device": True}], 1
        else:
            calls, kinds = [self._spinning()], kinds[:1]
        return lay_out(calls, kinds, kinds * 0)

    def _spinning(self) -> Call:
        """Return one launch for all the steps, with a global barrier after each."""
        arrivals = self.steps * -(-self.work_items // self.group_size)
        counter = {} if self.way == "persistent" else {f"{self.way}_atomics": arrivals}
        launch = {"work_items": self.work_items, "group_wait": "all", "group_barriers": self.steps}
        return self.kernel("steps", self.steps, **launch, **counter)


class RandomGraph(Pattern):
    """Kernels and transfers of random size on random queues, some waiting for earlier ones."""

    DEFAULT_KERNEL: ClassVar[dict[str, float]] = {"flops": 2e9, "dram_bytes": 64 * MIB}

    commands: Positive = 100
    queues: Queues = 4
    seed: Count = 0
    transfer_bytes: Size = 16 * MIB
    transfer_share: Fraction = 0.4
    wait_share: Fraction = 0.3
    window: Positive = 8
    """How far back a wait may reach, in commands."""
    spread: Annotated[Work, Field(ge=1)] = 100
    """Each size, launch and amount of work is its setting over a random factor up to this."""

    def lay_out(self) -> Trace:
        check_rows(self.commands + 2 * self.queues)
        random, count = np.random.default_rng(self.seed), self.commands
        transfers = [self.transfer(op, self.transfer_bytes) for op in ("write", "read")]
        is_transfer = random.random(count) < self.transfer_share
        awaited = np.arange(count) - random.integers(1, self.window + 1, count)
        trace = lay_out(
            [self.kernel("random"), *transfers],
            is_transfer * random.integers(1, 3, count),
            random.integers(self.queues, size=count),
            awaited=np.where(random.random(count) < self.wait_share, awaited, -1),
        )
        shrunk = {}
        for name in ("bytes", "work_items", "flops", "dram_bytes", "solo_ns"):
            values = trace.values(name)
            scaled = np.ceil(values / self.spread ** random.random(len(trace)))
            if name == "work_items":
                scaled += -scaled % self.group_size * (trace.ops == Op.KERNEL)
            shrunk[name] = where_known(scaled.astype(values.dtype), trace.known(name))
        return trace.with_columns(**shrunk)


PATTERNS: dict[str, type[Pattern]] = {
    "chunked": Chunked,
    "staged": Staged,
    "concurrent": Concurrent,
    "solver": Solver,
    "cpu_gpu": CpuGpu,
    "ordered": Ordered,
    "random": RandomGraph,
}
