"""A kernel that has been translated for the machine."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from wavecast.interpreter.machine.tables import Array
from wavecast.interpreter.slicing import Code, Program, assemble

SITE = np.dtype(
    [("block", "i4"), ("space", "i1"), ("access", "i1"), ("bytes", "i4"), ("is_constant", "?")]
)

# Offsets in the region of the arguments.
DISPATCH_PACKET, IMPLICIT_ARGUMENTS, KERNEL_ARGUMENTS = 0, 64, 512


class Slot(NamedTuple):
    """Where an argument lies in the region of the arguments."""

    offset: int
    size: int


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    blocks: tuple[str, ...]
    """The names of the blocks, by number. The entry is first, and each loop's are together."""
    sites: np.recarray[Any, Any]
    """A row for each memory instruction: `block`, `space`, `access`, `bytes` and `is_constant`.

    The space of a generic pointer is given as global. An image's `bytes` are those in registers.
    """
    flops: Array
    """By block, the floating-point operations of one work-item, in any precision."""
    flops_f64: Array
    """Those of them that are in double precision."""
    slots: tuple[Slot, ...]
    local_bytes: int
    """Without the memory that is passed to `local` arguments."""
    private_bytes: int
    table_bytes: int
    tables: tuple[tuple[int, bytes], ...]
    """The offsets and first contents of the variables at program scope."""
    code: Code
    _programs: dict[bool, Program] = field(default_factory=dict)

    def program(self, computes_all: bool) -> Program:
        if computes_all not in self._programs:
            self._programs[computes_all] = assemble(self.code, computes_all)
        return self._programs[computes_all]
