"""The calls that a trace can hold and the kinds of host memory, with their codes in arrays."""

from enum import IntEnum


class Op(IntEnum):
    # The order matters: each of the groups below is a range.
    KERNEL = 0
    COPY = 1
    FILL = 2
    WRITE = 3
    READ = 4
    MAP = 5
    UNMAP = 6
    MARKER = 7
    BARRIER = 8
    FLUSH = 9
    FINISH = 10
    WAIT = 11
    HOST = 12


class HostMemory(IntEnum):
    PAGEABLE = 0
    PINNED = 1
    ZERO_COPY = 2


LAST_LAUNCH = Op.FILL
"""Ops up to this one run on the compute units."""
LAST_TRANSFER = Op.UNMAP
"""Ops after the launches and up to this one move data between host and device."""
LAST_COMMAND = Op.BARRIER
"""Ops up to this one go into a queue; the rest happen on the host alone."""

OP_NAMES = tuple(op.name.lower() for op in Op)
HOST_MEMORY_NAMES = tuple(memory.name.lower() for memory in HostMemory)
