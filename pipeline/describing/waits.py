"""Which of a wave's memory instructions are in flight together, so that it waits for them once."""

import re
from dataclasses import dataclass, field

MOST_HOISTED = 16
"""How many loads a compiler is taken to have registers for, when it issues them early."""

_REGISTERS = re.compile(r"\b([sv])(?:(\d+)|\[(\d+):(\d+)\])")


@dataclass
class Batch:
    loads: list[int] = field(default_factory=list)
    stores: list[int] = field(default_factory=list)
    """The block of each."""
    closed: int = -1
    """The block that waits."""


class WaitCounter:
    """Follows one of the hardware's counters of instructions in flight, in the order of the text.

    To save registers, LLVM often waits for each load before it issues the next. Vendors' compilers
    issue such loads together, so a load joins the batch before it unless it needs that one's data.
    """

    def __init__(self, name: str) -> None:
        self.batches: list[Batch] = []
        self._pattern = re.compile(rf"{name}\((\d+)\)")
        self._open: Batch | None = None
        self._loaded: set[str] = set()
        """The registers that depend on the loads of the latest batch."""
        self._can_hoist = False

    def load(self, block: int, operands: str) -> None:
        written, read = _written_and_read(operands)
        if not self._open:
            joins = self._can_hoist and not read & self._loaded
            if joins and len(self.batches[-1].loads) < MOST_HOISTED:
                self._open = self.batches.pop()
            else:
                self._open, self._loaded = Batch(), set()
        self._open.loads.append(block)
        self._loaded |= written

    def store(self, block: int) -> None:
        self._open = self._open or Batch()
        self._open.stores.append(block)

    def compute(self, name: str, operands: str) -> None:
        """Follow loaded data through any instruction that is not one of this counter's."""
        if self._loaded:
            written, read = _written_and_read(operands)
            if read & self._loaded:
                self._loaded |= written
            elif "mac_" not in name:
                self._loaded -= written

    def fence(self) -> None:
        """No load moves above this: a store, a barrier or the start of a block."""
        self._can_hoist = False

    def wait(self, block: int, operands: str) -> bool:
        """Close the open batch if the wait is for any of it. The rest arrive just after that."""
        match, batch = self._pattern.search(operands), self._open
        if not batch or (
            operands and (not match or int(match[1]) >= len(batch.loads + batch.stores))
        ):
            return False
        batch.closed, self._open, self._can_hoist = block, None, block in batch.loads
        self.batches.append(batch)
        return True

    def forget_latest(self) -> None:
        self.batches.pop()
        self.fence()

    def jump_back(self, target: int) -> None:
        """What is in flight at the end of a loop's pass joins the first batch of the next."""
        first = next((each for each in self.batches if each.closed >= target), None)
        if first and self._open:
            first.loads += self._open.loads
            first.stores += self._open.stores
            self._open = None


def _written_and_read(operands: str) -> tuple[set[str], set[str]]:
    first, _, rest = operands.partition(",")
    return _registers(first), _registers(rest)


def _registers(text: str) -> set[str]:
    return {
        f"{kind}{number}"
        for kind, only, first, last in _REGISTERS.findall(text)
        for number in range(int(only or first), int(only or last) + 1)
    }
