"""A lowered trace: what the engine reads, the same for every point of a batch.

Host threads, the driver's workers and the dispatchers of each queue are actors. An actor follows a
script of steps; a step waits for one milestone of one row and then does one action.
"""

from enum import IntEnum
from typing import NamedTuple

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import (
    NONE,
    NUMBER_NAMES,
    Curve,
    Record,
    Single,
    Small,
    Table,
    Vector,
)

FEW_ROWS, FEW_KINDS = 100, 64
"""Plain Python does a small task for so many in some tens of milliseconds."""


class Milestone(IntEnum):
    CALLED = 0
    SUBMITTED = 1
    ENDED = 2
    RETIRED = 3
    """The command and all before it in its queue have ended."""


MILESTONES = len(Milestone)


@compiled
def stamp_index(row: int, milestone: Milestone) -> int:
    return row * MILESTONES + milestone.value


@compiled
def flush_stamp(rows: int, row: int) -> int:
    """Return where it is stamped that a wait has reached the batch that ends with *row*.

    These stamps follow the milestones and the stamp for "at once". Most programs need none.
    """
    return rows * MILESTONES + 1 + row


class Action(IntEnum):
    NOTHING = 0
    # Host threads:
    CALL = 1
    RETURN = 2
    WORK = 3
    SIGNAL = 4
    # Workers:
    RECORD = 5
    RECORD_AND_HOLD = 6
    """The step after this one waits for the command, and is skipped if the path needs no wait."""
    KICK = 7
    DRAINED = 8
    # Dispatchers:
    START = 9
    # Threads and workers, while they wait:
    FLUSH = 10
    # Threads that do their worker's job:
    CALL_AND_HOLD = 11
    """The step after this one is skipped as for RECORD_AND_HOLD."""


# What passes between a milestone and the actor that waits for it, as an index into Numbers.
AT_ONCE = NONE
LAUNCH = NUMBER_NAMES.index("launch_ns")
KERNEL_GAP = NUMBER_NAMES.index("kernel_gap_ns")
EVENT = NUMBER_NAMES.index("event_ns")
MARKER = NUMBER_NAMES.index("marker_ns")
WAKE = NUMBER_NAMES.index("wake_ns")


class Step(Record):
    stamp: int
    row: int
    next: int
    delay: Small
    action: Small


WATCHED = -1
"""A lap whose time is only compared with the next one's."""


class Row(Record):
    lead_ns: float
    call_ns: float
    """Negative where the runtime's figure applies."""
    kind: int
    next_in_queue: int
    queue: int
    dispatcher: int
    """The actor that starts a command; NONE for any other row."""
    first_step: int
    """Steps are written row by row, so this row's end where the next row's begin."""
    skipped_laps: int
    """On the first row of a lap of a folded loop: WATCHED, or at last how many are left out."""
    # As in its kind, which is too large to stay in the CPU's cache:
    op: Small
    partition: Small
    holds_ring: bool


class Kind(Record):
    """What the cost of a row depends on. Equal rows share one; unknown numbers are negative.

    All that a transfer needs comes first, so that it lies in one or two lines of the CPU's cache.
    """

    like: int
    """How many kinds before it comes a launch that differs only in its duration; else 0."""
    op: Small
    host_memory: Small
    partition: Small
    has_profile: bool
    is_described: bool
    """Its profile comes from its source, and is not assumed for a profiler's counters."""
    has_older_description: bool
    waits_for_all: bool
    uncached: bool
    bus_unmeasured: bool
    """Its `solo_ns` was measured without its traffic to host memory."""
    svm: bool
    from_device: bool
    profiled: bool
    holds_ring: bool
    """A transfer that runs in turn with the kernels of its ring."""
    is_blit: bool
    """A transfer that runs as a kernel. Its `op` is COPY, and its host traffic its direction."""
    solo_ns: float
    bytes: float
    # The row's modelled times on the device where its duration was measured:
    source_ns: float
    source_overhead_ns: float
    source_alu_bound_ns: float
    source_dram_bound_ns: float
    # Its shape and work:
    work_items: float
    group_size: float
    vgprs: float
    sgprs: float
    lds_bytes: float
    code_bytes: float
    flops: float
    flops_f64: float
    alu_ops: float
    dram_bytes: float
    dram_low_share: float
    dram_high_share: float
    cache_bytes: float
    local_bytes: float
    host_read_bytes: float
    host_write_bytes: float
    atomics: float
    atomic_addresses: float
    gds_atomics: float
    svm_atomics: float
    group_barriers: float
    chain_ops: float
    load_waits: float
    l2_waits: float
    dram_waits: float
    local_waits: float
    barriers: float
    l2_traffic_bytes: float
    wait_stride: float
    """The largest offset in `group_wait`, without its sign."""
    wait_depth: float
    """How many work-groups the smaller offsets chain together within that stride."""
    wait_ahead: float
    """The smallest offset, if work-groups wait for later ones."""
    # From the row's Profile, if it `has_profile`:
    l2_by_l1: Curve
    dram_by_l2: Curve
    resident_groups: Single
    crowded_share: Single
    scattered_share: Single
    l2_hot_share: Single
    dram_hot_share: Single
    fma_share: Single
    paired_share: Single
    alu_cost: Single
    f64_cost: Single
    atomic_turns: Single
    addresses_per_channel: Single
    run_code_bytes: Single
    longest_group: Single


def are_quick_to_cost(kinds: Table[Kind]) -> bool:
    """Return whether plain Python may cost these. It would round a profile's singles otherwise."""
    return len(kinds) <= FEW_KINDS and not kinds["has_profile"].any()


class Outline(Record):
    """The program's sizes. Actors are numbered: workers by queue, then threads, then the rest."""

    footprint_bytes: float
    replay_error: float
    """As in the trace's metadata. Only ranges use it."""
    queues: int
    threads: int
    kernels_at_once: int
    stamps: int
    rings: int
    """How many lowering has dealt out; else 0."""
    own_queues: int
    """Without the driver's queue for implicit transfers."""
    has_side_work: bool
    """Some kernel states its cache traffic, uses atomics, GDS or host memory, or spins."""


class Script(Record):
    first_step: int
    first_command: int
    """For a worker: the first row of its queue."""
    queue: int
    """NONE for a host thread."""
    ring: int
    """For a worker, if lowering has dealt out the rings."""
    copying_order: int
    """For a worker: how many other queues use a DMA engine before this one does."""


class Program(NamedTuple):
    outline: Table[Outline]
    scripts: Table[Script]
    steps: Table[Step]
    rows: Table[Row]
    kinds: Table[Kind]
    partitions: Vector[float]
    """The share of the CUs that lies in each partition and those before it."""
