"""What the engine writes while it runs one point. The caller allocates it, once for a batch."""

from enum import IntEnum
from typing import NamedTuple

from wavecast.models.compiled.records import Numbers, Record, Single, Table, Vector

INFINITY = float("inf")
UNREACHED = -1.0
"""The stamp of an unreached milestone with no waiters. Lower values encode the first waiter."""


class Cost(Record):
    """A kind of row on the point's device. Times of a work-group are for a group on its own."""

    solo_ns: float
    call_ns: float
    record_ns: float
    launch_ns: float
    """What the device itself takes to launch it."""
    threshold_work: float
    dram_ns: float
    """How long a work-group, or the whole of a transfer, would occupy all of DRAM."""
    # Transfers and host work:
    upload_share: float
    download_share: float
    dram_share: float
    uses_dma: bool
    is_staged: bool
    is_blit: bool
    kicks: bool
    holds_worker: bool
    # Launches:
    steady: bool
    """Its waves hardly ever stall."""
    is_typical: bool
    """Only its duration is known, so all its demands are in proportion to that."""
    uneven: bool
    """A work-group's waves do not divide evenly among the vector units of a CU."""
    model_ns: float
    """What the model makes of its work, without the fixed overhead."""
    unexplained_ratio: float
    """The factor on the part of a measured duration that the model does not explain."""
    slots_ns: float
    """The time for which it holds CUs' slots when it runs alone, in whole CUs."""
    groups: float
    filled_share: float
    """The share of those groups' places that hold a work-item: the last may be partly empty."""
    waves: float
    groups_per_cu: float
    most_running: float
    """How many of a CU's work-groups advance at a time."""
    slot_share: float
    """The share of a CU's wave slots and registers that a work-group holds."""
    lds_share: float
    lds_needed_bytes: float
    """The local memory that a busy CU must have set aside for the kernel to join it."""
    lds_set_aside_bytes: float
    """What an idle CU sets aside when it gets this kernel."""
    issue_ns: float
    """The time that one of a work-group's waves takes to issue its instructions."""
    stall_ns: float
    """The time for which a wave stalls on memory, when DRAM is otherwise idle."""
    cold_stalls: float
    """The factor on that time beside other kernels, which push its data out of the cache."""
    least_ns: float
    """A floor on a work-group's time, from other resources."""
    idle_rate: float
    """One over a work-group's time, with nothing else running."""
    rate: float
    rate_at_demand: float
    """The demand on DRAM for which `rate` was computed. It is cached, as it often repeats."""
    alu_ns: float
    """How long a work-group would occupy all the ALUs of its CU."""
    cache_ns: float
    """How long a work-group would occupy the first-level cache of its CU."""
    atomic_ns: float
    gds_ns: float
    bus_ns: float
    spin_slack: float
    """Its resident work-groups only spin while this many others still wait for a slot."""


class Actor(Record):
    clock_ns: float
    logged_ns: float
    """Where its last LogEntry ends."""
    moment: int
    """What last set its clock; see causes.py."""
    step: int
    next: int
    """The next in whichever list the actor is in: waiters, runnable, a ring's or an engine's."""
    row: int
    """The row that a suspended dispatcher or thread is starting."""


class Worker(Record):
    retired_ns: float
    work: float
    threshold_ns: float
    lap_work: float
    """`work` plus `threshold_ns`, when the present lap began."""
    unsubmitted: int
    recorded: int
    unretired: int
    retired_by: int
    """The moment that set `retired_ns`."""
    ring: int
    engine: int


class Timer(Record):
    when_ns: float
    row: int
    actor: int


class Port(Record):
    """A ring or a DMA engine, with the dispatchers that wait for it."""

    busy_ns: float
    lap_busy_ns: float
    first: int
    last: int
    owner: int
    """The queue that a ring serves, or the dispatcher that an engine served last."""
    row: int
    """The command that an engine served last."""
    running: int
    dispatching: bool


class Flow(Record):
    """A transfer, or host work that draws on the GPU's DRAM."""

    due_ns: float
    slowdown: float
    link_slowdown: float
    started_ns: float
    kind: int
    actor: int
    engine: int


class Kernel(Record):
    pending: float
    """Work-groups that have not been given a slot."""
    arrived_ns: float
    wave_load: float
    """The share of a vector unit that each of its waves asks for, when they were last dealt."""
    # Scratch, while slow-downs are put down to resources:
    slots: float
    groups_per_ns: float
    row: int
    kind: int
    dispatcher: int
    partition: int
    cohorts: int
    next: int
    arrival: int
    """How many kernels came before it."""
    first_issuing: int
    """Scratch: the head of a list of its cohorts, while waves are dealt to vector units."""
    ranked: int
    """Not about this kernel: the table's Nth record names the kernel that is dealt Nth."""
    refills: bool
    """Some of its work-groups have ended."""


class Zone(Record):
    """Compute units that hold the same work-groups. A zone with no CUs is spare."""

    cus: float
    free_slots: float
    free_lds: float
    lds_set_aside_bytes: float
    """By the first of the kernels that it holds, or last held."""
    partition: int
    cohorts: int
    resident: int
    """One of its cohorts."""
    # Scratch, while work-groups are placed or ALUs are shared:
    room: float
    added: float
    still_free: float
    steady_waves: float
    alu_load: float
    cache_load: float
    wave_share: float
    limited_waves: float
    dealt_waves: float


class Cohort(Record):
    """Work-groups of one kernel that advance together on every CU of a zone."""

    groups: float
    """On each CU."""
    running: float
    """How many of those advance; the others wait behind them."""
    left: float
    """The share of the running groups' work that remains."""
    issuing: float
    """The share of their waves that the ALUs serve at all."""
    alu_groups: float
    """How many groups load each CU's ALUs, were every vector unit as full as the busiest."""
    rate: float
    kernel: int
    kind: int
    zone: int
    next_issuing: int
    """Scratch, while waves are dealt to vector units."""
    is_limited: bool
    """Scratch: its waves want more of the ALUs than their share."""


class Chip(Record):
    """The compute units as a whole.

    Kernels that use DRAM run on a clock of their own, which slows when DRAM is oversubscribed,
    so that a transfer can come and go without a visit to every cohort.
    """

    alu_elapsed_ns: float
    dram_elapsed_ns: float
    alu_due_ns: float
    dram_due_ns: float
    dram_pace: float
    dram_slowdown: float
    """One over the pace."""
    dram_load: float
    slots_held: float
    partitions: int
    zones: int
    cohorts: int
    kernels: int
    blits: int
    """Those of the kernels that are transfers."""
    spare_kernel: int
    unused_kernel: int
    arrivals: int
    first_waiting: int
    last_waiting: int
    first_ended: int
    changed: bool
    has_side_work: bool


class Loop(Record):
    now_ns: float
    flow_due_ns: float
    flow_dram_load: float
    dram_slowdown: float
    dram_drag: float
    last_ns: float
    lap_began_ns: float
    lap_ns: float
    """How long the last lap of a folded loop took."""
    skipped_ns: float
    """The time of all the laps that were not run."""
    last_moment: int
    """Where the critical path ends."""
    log_entries: int
    laps: int
    """How many laps of the present loop have been seen to end with the device idle."""
    runnable: int
    timers: int
    flows: int
    transfers: int
    engines_waiting: bool
    flows_changed: bool
    queues_took_turns: bool


class Verdict(IntEnum):
    OK = 0
    INCOMPLETE = 1
    DEADLOCK = 2
    GROUP_TOO_LARGE = 3
    TOO_MUCH_LDS = 4
    TOO_MANY_REGISTERS = 5
    TOO_MUCH_MEMORY = 6
    TOO_MANY_QUEUES = 7
    NO_DOUBLES = 8
    OUT_OF_RANGE = 9
    NO_DEVICE_ENQUEUE = 10
    NO_SVM_ATOMICS = 11
    NO_GDS_COUNTERS = 12
    TOO_MANY_PARTITIONS = 13
    NO_SVM = 14
    UNSTEADY = 15
    """A folded loop's laps differ, so the point must be run whole. No caller sees this."""
    NOT_RUN = 16
    """The point must be run on its own. No caller sees this either."""


class Summary(Record):
    """A point's result. Each busy time over the makespan is that resource's utilisation."""

    makespan_ns: float
    span_ns: float
    """From the first command's enqueue to the last one's end."""
    kernel_ns: float
    transfer_ns: float
    overlap_ns: float
    together_ns: float
    """For how long several kernels have started and not ended."""
    host_ns: float
    slots_ns: float
    alu_ns: float
    dram_ns: float
    atomics_ns: float
    dma_ns: float
    upload_ns: float
    download_ns: float
    most_kernels: int
    verdict: int
    culprit: int
    """The kind of row that the device refuses, or a hash of where the program stands still."""


class Mark(Record):
    """The times of a row that only a timeline needs."""

    call_start_ns: float
    call_end_ns: float
    recorded_ns: float
    ready_ns: float
    start_ns: float


class Wait(IntEnum):
    """Why a command has not started yet."""

    NOT_FLUSHED = 0
    QUEUE_ORDER = 1
    EVENT = 2
    DRIVER = 3
    RING = 4
    DMA_ENGINE = 5
    SLOTS = 6


class Cause(Record):
    """The moment that released each stage of a row. Any gap after it is the driver's latency."""

    slotted_ns: float
    """When a kernel's first work-group got a slot."""
    call: int
    record: int
    flush: int
    submit: int
    start: int
    retire: int


class Delay(Record):
    """What held a row up. The last five are weights for the resources that it had to share."""

    launched_ns: float
    """When the driver's launch latency was over."""
    admitted_ns: float
    """When it got its ring."""
    slots_ns: Single
    alu_ns: Single
    dram_ns: Single
    atomics_ns: Single
    link_ns: Single


class LogEntry(Record):
    """A stretch of time for which one Wait held a worker or a dispatcher."""

    start_ns: float
    end_ns: float
    actor: int
    cause: int


RECORDINGS: dict[str, type[Record]] = {
    "marks": Mark,
    "causes": Cause,
    "delays": Delay,
    "log": LogEntry,
}
"""The tables of State that stay empty unless a run is asked for that much detail."""


class State(NamedTuple):
    numbers: Table[Numbers]
    loop: Table[Loop]
    chip: Table[Chip]
    summary: Table[Summary]
    lap_summary: Table[Summary]
    """The summary as it was when the present lap began."""
    actors: Table[Actor]
    workers: Table[Worker]
    timers: Table[Timer]
    rings: Table[Port]
    engines: Table[Port]
    flows: Table[Flow]
    kernels: Table[Kernel]
    zones: Table[Zone]
    cohorts: Table[Cohort]
    costs: Table[Cost]
    stamps: Vector[float]
    marks: Table[Mark]
    causes: Table[Cause]
    delays: Table[Delay]
    log: Table[LogEntry]
