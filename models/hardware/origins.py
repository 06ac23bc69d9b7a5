"""Where the value of a setting comes from."""

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Self

Spread = tuple[float, float]
"""The factors by which a value may be smaller and larger: the ends of a 90% interval."""
ASSUMED_SPREAD = (2, 2)
"""That of an assumed value whose origin states none."""


class OriginKind(Enum):
    """In a device file, an origin opens with its kind. The longest match counts, in any case.

    These openings are part of the file format: stored device files and sweeps have them.
    """

    DOCUMENTED = "documented"
    MEASURED = "measured"
    FITTED = "fitted"
    QUERIED = "queried"
    DEFINED = "defined"
    ASSUMED = "assumed"
    BORROWED = "assumed: as "
    """Taken over from another device."""
    ANY_GPU = "assumed: the device is not a preset"
    """A placeholder for a GPU of which nothing is known."""
    ANY_CPU = "assumed: a cpu"
    """A placeholder for a CPU of which nothing is known."""
    GIVEN = ""
    """The user gave the value, and its origin names no other kind."""


_LONGEST_FIRST = sorted(OriginKind, key=lambda kind: -len(kind.value))
_PLACEHOLDERS = (OriginKind.ANY_GPU, OriginKind.ANY_CPU)


@dataclass(frozen=True)
class SettingOrigin:
    kind: OriginKind
    text: str
    """As it is written and shown."""
    also_seen: int | None = None
    """Another value that the same chip was seen to have, under another driver."""
    stated_spread: Spread | None = None

    @classmethod
    @lru_cache  # Every override has an origin, and a sweep may make one for each point.
    def parse(cls, text: str, also_seen: int | None = None, spread: Spread | None = None) -> Self:
        opening = text.lstrip().lower()
        kind = next(kind for kind in _LONGEST_FIRST if opening.startswith(kind.value))
        return cls(kind, text, also_seen, spread)

    @property
    def spread(self) -> Spread:
        return self.stated_spread or (ASSUMED_SPREAD if self.is_assumed else (1, 1))

    @property
    def is_placeholder(self) -> bool:
        return self.kind in _PLACEHOLDERS

    @property
    def is_assumed(self) -> bool:
        return self.is_placeholder or self.kind in (OriginKind.ASSUMED, OriginKind.BORROWED)
