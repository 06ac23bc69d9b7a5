"""The machine's operations, its address space, and the tables that hold its state.

A register has 64 bits for each lane. It holds the bits of one integer, pointer or float, with
zeros above them, so most casts need no operation.
"""

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any

MOST_LANES = 64
REGISTER_STRIDE = MOST_LANES + 8
"""Padded, or the first lanes of all registers would share a few sets of the CPU's cache."""
MOST_ACCESS_BYTES = 128
MOST_LINE_BYTES = 512
MOST_PIECES = 4096
"""More than the words, texels or lines that one request can have."""
SEEN_SLOTS = 1 << 14

REGION_BITS = 40
"""An address is `region << REGION_BITS | offset`."""
REGIONS = 1 << 12
OFFSET_MASK = (1 << REGION_BITS) - 1
ADDRESS_MASK = (REGIONS << REGION_BITS) - 1
# Region 0 is empty, for null pointers. Argument i's buffer is region FIRST_BUFFER_REGION + i.
LOCAL_REGION, PRIVATE_REGION, ARGUMENTS_REGION, TABLES_REGION, FIRST_BUFFER_REGION = range(1, 6)

# Registers with a fixed meaning. Each id takes three, for x, y and z.
UNDEFINED, LANE, ITEM_ID, GROUP_ID, FIXED_REGISTERS = 0, 1, 2, 5, 8


class Space(IntEnum):
    GLOBAL = 0
    LOCAL = 1
    PRIVATE = 2


class Access(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2


class Op(IntEnum):
    """What an operation does with its operands a to e, which are `bits` wide."""

    # Common integer arithmetic.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    MAD = auto()  # a * b + c
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()
    LSHR = auto()
    ASHR = auto()
    SEXT = auto()  # b masks the result
    EQ = auto()
    NE = auto()
    ULT = auto()
    ULE = auto()
    SLT = auto()
    SLE = auto()
    SELECT = auto()  # b if a else c
    SMIN = auto()
    SMAX = auto()
    UMIN = auto()
    UMAX = auto()
    # Common arithmetic on floats of 32 or 64 bits.
    FADD = auto()
    FSUB = auto()
    FMUL = auto()
    FMA = auto()
    FDIV = auto()
    FMIN = auto()
    FMAX = auto()
    FCMP = auto()  # c has a bit for each outcome that counts: equal, greater, less, unordered
    # Rare integer arithmetic.
    UDIV = auto()
    UREM = auto()
    SDIV = auto()
    SREM = auto()
    MULHI = auto()  # of unsigned 64-bit numbers
    CTLZ = auto()
    CTTZ = auto()
    CTPOP = auto()
    # Conversions, to a width of b bits.
    FLOAT_TO_FLOAT = auto()
    SIGNED_TO_FLOAT = auto()
    UNSIGNED_TO_FLOAT = auto()
    FLOAT_TO_SIGNED = auto()
    FLOAT_TO_UNSIGNED = auto()
    FROM_HALF = auto()  # to a double
    TO_HALF = auto()
    # Rare arithmetic on floats.
    SQRT = auto()
    EXP2 = auto()
    LOG2 = auto()
    SIN = auto()
    COS = auto()
    FLOOR = auto()
    TRUNC = auto()
    RINT = auto()
    LDEXP = auto()
    # All of the above depend only on their own lane's operands, and may run in idle lanes too.
    MOVE = auto()  # a, in the active lanes
    BALLOT = auto()  # the mask of the active lanes in which a is true
    READ_LANE = auto()  # a in lane b
    # Memory, at address a + b.
    LOAD = auto()
    STORE = auto()  # c
    ATOMIC = auto()  # applies operation `detail` with c; SELECT stores c if it finds d
    # Image a, through sampler b, at the coordinates c, d and e, which are doubles.
    READ_CHANNEL = auto()  # number `detail`
    WRITE_CHANNEL = auto()  # b is the value
    # These count and log the access of site `detail`. The operations above move its data.
    REQUEST = auto()
    IMAGE_REQUEST = auto()
    # Control.
    SPLIT = auto()  # Only lanes in which a is true run on to the GOTO. The rest go to `detail`.
    GOTO = auto()  # block `detail`
    RETURN = auto()
    BARRIER = auto()


class Status(IntEnum):
    RUNNING = 0
    AT_BARRIER = 1
    ENDED = 2
    NEW = 3


class Channel(IntEnum):
    """How an image stores a number."""

    UNORM = 0
    SNORM = 1
    UNSIGNED = 2
    SIGNED = 3
    FLOAT = 4


def _record(names: str, kind: type = np.int64, **arrays: int) -> np.dtype[Any]:
    fields: list[Any] = [(name, kind) for name in names.split()]
    return np.dtype(fields + [(name, kind, (length,)) for name, length in arrays.items()])


OPERATION = _record("code bits detail result a b c d e", np.int32)
BLOCK = _record("start length lanes")
SITE_COUNTS = _record("access bytes starts_step cycles uniform fingerprint")
REQUEST = _record("site group wave step lines", np.int32)
REGION = _record("start size lane_stride was_read")
"""`start` is an address of this process. Only private memory has a `lane_stride`."""
IMAGE = _record("dimensions channel channel_bytes texel_bytes", extent=3, positions=4)
"""Axes beyond `dimensions` choose a layer. `positions` places R, G, B and A, or is -1."""
WAVE = _record("number status step alive active next_operation lowest_block registers private")
"""`alive` and `active` are masks of lanes. `registers` and `private` say where its own begin."""
STATE = _record(
    # Settings.
    "wave_size line_shift request_shift logged_steps stops most_instructions full_log_lines "
    # Progress.
    "group is_in_group instructions group_began_at pause_at stopped logged_requests logged_lines "
    "global_accesses outside_accesses "
    # The request at hand: `pieces` addresses of `piece_bytes` each, and a set of lines or words.
    "pieces piece_bytes stamp distinct",
    local_size=3,
    global_size=3,
    grid=3,
    lane_addresses=MOST_LANES,
    addresses=MOST_PIECES,
    bank_depths=32,
    seen_stamps=SEEN_SLOTS,
    seen_keys=SEEN_SLOTS,
    seen_numbers=SEEN_SLOTS,
    covered=MOST_PIECES * MOST_LINE_BYTES // 64,
)


class Log(NamedTuple):
    requests: Array
    lines: Array
    line_filled: Array


class Machine(NamedTuple):
    state: Array
    """One record."""
    operations: Array
    blocks: Array
    sites: Array
    regions: Array
    images: Array
    """By region."""
    groups: Array
    waves: Array
    registers: Array
    waiting: Array
    """By wave and block: the mask of the lanes that will run that block next."""
    block_runs: Array
    log: Log
