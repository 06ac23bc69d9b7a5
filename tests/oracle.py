"""A slow, plain simulation of every work-group, which shares no code with the engine.

It covers one host thread, in-order queues in strict order, eager or lazy submission, kernels given
by their work and pinned transfers. The empirical terms (`memory_knee`, `greedy_waves`) are absent.
"""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from math import ceil, floor
from types import SimpleNamespace

import simpy

TRANSFERS = ("write", "read")
COMMANDS = ("kernel", *TRANSFERS, "marker", "barrier")
TIE_NS = 1e-4
"""Commands that are ready together start in the order of their rows."""


def simulate(rows, machine):
    """Return the makespan, and the start and end of each command by row."""
    hw = SimpleNamespace(**dict(machine.device.values), **dict(machine.runtime.values))
    program = Program(rows, hw)
    program.env.run()
    return max(program.returned_ns, *(end for _, end in program.spans.values())), program.spans


class Shape:
    """What each work-group of a kernel holds and asks for."""

    def __init__(self, row, hw):
        size, lds = row["group_size"], row.get("lds_bytes", 0)
        self.hw, self.count, self.waves = hw, row["work_items"] // size, size // hw.wave_size
        by_slots = min(
            hw.waves_per_cu // self.waves,
            hw.single_wave_groups_per_cu if self.waves == 1 else hw.groups_per_cu,
            hw.simds_per_cu * (hw.vgprs_per_simd // row.get("vgprs", 4)) // self.waves,
        )
        by_lds = hw.lds_per_cu_bytes // lds if lds else 10**9
        self.slots, self.lds, self.per_cu = 1 / by_slots, 1 / by_lds, min(by_slots, by_lds)
        simd_flops = 2 * hw.simd_lanes * hw.clock_mhz / 1000 * hw.alu_efficiency
        flops, traffic = row["flops"] / self.count, row["dram_bytes"] / self.count
        self.issue_ns = flops / self.waves / simd_flops
        self.stall_ns = traffic / self.waves / (hw.wave_bytes_per_cycle * hw.clock_mhz / 1000)
        self.dram_ns = traffic / (hw.memory_gb_s * hw.memory_efficiency)
        # The fixed overhead is spread over the work-groups, so that a lone run takes the roofline.
        self.stretch = 1
        alone = Chip(simpy.Environment(), hw)
        alone.env.run(alone.launch(self))
        self.stretch = floor(self.roofline_ns() + 0.5) / alone.env.now

    def group_ns(self, latency):
        shorter, longer = sorted([self.issue_ns, self.stall_ns * latency])
        return longer + self.hw.stall_exposure * shorter

    def round_ns(self, groups):
        dram_ns = groups * self.dram_ns
        waves = ceil(ceil(groups / self.hw.compute_units) * self.waves / self.hw.simds_per_cu)
        latency = max(1, dram_ns / self.group_ns(1))
        return max(self.group_ns(latency), waves * self.issue_ns, dram_ns)

    def roofline_ns(self):
        resident = self.per_cu * self.hw.compute_units
        rounds = [min(resident, left) for left in range(self.count, 0, -resident)]
        return self.hw.kernel_overhead_ns + sum(map(self.round_ns, rounds))


@dataclass(eq=False)
class Job:
    """A work-group on a CU, or a transfer in one direction."""

    done: simpy.Event
    shape: Shape | None = None
    cu: int = 0
    direction: str = ""
    solo_ns: float = 0
    size: int = 0
    left: float = 1
    rate: float = 0


class Chip:
    def __init__(self, env, hw):
        self.env, self.hw = env, hw
        self.waiting, self.groups, self.transfers = deque(), [], []
        self.changed = env.event()
        env.process(self.run())

    def launch(self, shape):
        jobs = [Job(self.env.event(), shape) for _ in range(shape.count)]
        self.waiting.extend(jobs)
        self.notify()
        return self.env.all_of([job.done for job in jobs])

    def move(self, direction, size):
        solo_ns = floor(self.hw.transfer_setup_ns + size / self.hw.link_gb_s + 0.5)
        self.transfers.append(Job(self.env.event(), None, 0, direction, solo_ns, size))
        self.notify()
        return self.transfers[-1].done

    def notify(self):
        if not self.changed.triggered:
            self.changed.succeed()

    def run(self):
        while True:
            self.place()
            self.share()
            jobs, since, self.changed = self.groups + self.transfers, self.env.now, self.env.event()
            due = [self.env.timeout(min(job.left / job.rate for job in jobs))] if jobs else []
            yield self.env.any_of([self.changed, *due])
            for job in jobs:
                job.left -= job.rate * (self.env.now - since)
                if job.left < 1e-7:
                    (self.groups if job.shape else self.transfers).remove(job)
                    job.done.succeed()

    def place(self):
        """Start work-groups in order, each on the emptiest CU, until one does not fit."""
        slots, lds = ([1.0] * self.hw.compute_units for _ in range(2))
        for job in self.groups:
            slots[job.cu] -= job.shape.slots
            lds[job.cu] -= job.shape.lds
        while self.waiting:
            shape = self.waiting[0].shape
            cus = range(self.hw.compute_units)
            fits = [cu for cu in cus if min(slots[cu] - shape.slots, lds[cu] - shape.lds) > -1e-7]
            if not fits:
                return
            job = self.waiting.popleft()
            job.cu = max(fits, key=lambda cu: round(slots[cu], 6))
            slots[job.cu] -= shape.slots
            lds[job.cu] -= shape.lds
            self.groups.append(job)

    def share(self):
        """Set every rate. The link and DRAM slow all their users in proportion."""
        kernel_load = self.share_cus()
        load = min(1, kernel_load) + self.share_link()
        for job in self.groups:
            if job.shape.dram_ns:
                job.rate /= max(1, kernel_load) * max(1, load)
        for job in self.transfers:
            job.rate /= max(1, load)

    def share_cus(self):
        latency = max(1, sum(job.shape.dram_ns / job.shape.group_ns(1) for job in self.groups))
        for job in self.groups:
            job.rate = 1 / job.shape.group_ns(latency)
        for cu in range(self.hw.compute_units):
            self.share_busiest_simd([job for job in self.groups if job.cu == cu])
        return sum(job.rate * job.shape.dram_ns * job.shape.stretch for job in self.groups)

    def share_busiest_simd(self, jobs):
        """Deal waves to the vector units, hungriest first. The first unit sets the pace of all."""
        waves = [job.rate * job.shape.issue_ns for job in jobs for _ in range(job.shape.waves)]
        demands = sorted(waves, reverse=True)[:: self.hw.simds_per_cu]
        # From the most modest wave up, each takes at most an even share of what is left.
        left = share = 1
        while demands:
            share = left / len(demands)
            left -= min(share, demands.pop())
        for job in jobs:
            if job.shape.issue_ns:
                job.rate = min(job.rate, share / job.shape.issue_ns)
            job.rate /= job.shape.stretch

    def share_link(self):
        hw, asked = self.hw, Counter()
        for job in self.transfers:
            asked[job.direction] += job.size / job.solo_ns
        capacity = hw.link_gb_s * (hw.duplex_share if len(asked) == 2 else 1)
        for job in self.transfers:
            job.rate = min(1, capacity / asked[job.direction]) / job.solo_ns
        traffic = sum(job.rate * job.size for job in self.transfers)
        return traffic * (1 + hw.shares_host_memory) / (hw.memory_gb_s * hw.memory_efficiency)


class Program:
    def __init__(self, rows, hw):
        self.rows, self.hw, self.env = rows, hw, simpy.Environment()
        self.chip = Chip(self.env, hw)
        self.rings = [simpy.Resource(self.env) for _ in range(hw.compute_rings)]
        self.engines = [simpy.Resource(self.env) for _ in range(hw.dma_engines)]
        self.submitted, self.ended = defaultdict(self.env.event), {}
        self.queues, self.unflushed = defaultdict(list), defaultdict(list)
        self.recorded_ns = Counter()
        self.spans, self.returned_ns = {}, 0
        self.env.process(self.host())

    def after(self, event, delay_ns):
        def wait():
            yield event
            yield self.env.timeout(delay_ns)

        return self.env.process(wait())

    def host(self):
        hw, visible = self.hw, {}
        call_ns = {"kernel": hw.kernel_call_ns, **dict.fromkeys(TRANSFERS, hw.transfer_call_ns)}
        for index, row in enumerate(self.rows):
            op, queue, awaited = row["op"], row.get("queue", 0), row.get("wait_for", [])
            yield self.env.timeout(row.get("solo_ns", call_ns.get(op, hw.other_call_ns)))
            for event in awaited:
                producer = self.rows[event]["queue"]
                if event in self.unflushed[producer] and (op == "wait" or producer != queue):
                    self.flush(producer)
            if op in COMMANDS:
                self.enqueue(index, queue)
                visible[index] = self.after(self.ended[index], hw.wake_ns)
                awaited = [index] if row.get("blocking") else []
            if op in ("flush", "finish") or row.get("blocking"):
                self.flush(queue)
            awaited = self.queues[queue] if op == "finish" else awaited
            yield self.env.all_of([visible[event] for event in awaited])
        self.returned_ns = self.env.now

    def enqueue(self, index, queue):
        self.recorded_ns[queue] = max(self.recorded_ns[queue], self.env.now) + self.hw.record_ns
        self.ended[index] = self.env.process(self.command(index, self.conditions(index, queue)))
        self.queues[queue].append(index)
        self.unflushed[queue].append(index)
        if not self.hw.lazy:
            self.submitted[index].succeed(self.recorded_ns[queue])

    def flush(self, queue):
        for index in self.unflushed.pop(queue, []):
            if self.hw.lazy:
                self.submitted[index].succeed(max(self.recorded_ns[queue], self.env.now))

    def conditions(self, index, queue):
        """Return the rows that a command follows, each with the delay after its end."""
        hw, row = self.hw, self.rows[index]
        follows = [(event, hw.event_ns) for event in row.get("wait_for", [])]
        for earlier in self.queues[queue]:
            kernels = [self.rows[each]["op"] == "kernel" for each in (earlier, index)]
            if {self.rows[earlier]["op"], row["op"]} & {"marker", "barrier"}:
                follows.append((earlier, 0))
            else:
                follows.append((earlier, [0, hw.event_ns, hw.kernel_gap_ns][sum(kernels)]))
        return follows

    def command(self, index, follows):
        hw, env, row = self.hw, self.env, self.rows[index]
        ready_ns = (yield self.submitted[index]) + hw.launch_ns
        for earlier, delay_ns in follows:
            ready_ns = max(ready_ns, (yield self.ended[earlier]) + delay_ns)
        yield env.timeout(max(0, ready_ns - env.now) + index * TIE_NS)
        start_ns = env.now
        if row["op"] not in ("marker", "barrier"):
            ports = self.rings if row["op"] == "kernel" else self.engines
            with ports[row["queue"] % len(ports)].request() as turn:
                yield turn
                start_ns = env.now
                if row["op"] == "kernel":
                    yield self.chip.launch(Shape(row, hw))
                else:
                    yield self.chip.move(row["op"], row["bytes"])
        self.spans[index] = (start_ns, env.now)
        return env.now
