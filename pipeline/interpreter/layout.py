"""LLVM's types, as AMDGPU lays them out in memory and as they are spread over registers."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

# LLVM's numbers for AMDGPU's address spaces.
GENERIC, GLOBAL, LOCAL, CONSTANT, PRIVATE = 0, 1, 3, 4, 5


class Part(NamedTuple):
    """What one register holds of a value."""

    offset: int
    bits: int


@dataclass(frozen=True, eq=False)
class Type:
    kind: Literal["void", "integer", "float", "pointer", "vector", "array", "struct"]
    bits: int = 0
    """Of a scalar, or of each element of a vector."""
    space: int = 0
    """Of a pointer, or a vector of them."""
    members: tuple["Type", ...] = ()
    """A struct's fields, or the one type of the elements."""
    count: int = 1
    is_packed: bool = False

    @cached_property
    def alignment(self) -> int:
        if self.kind in ("array", "struct"):
            return 1 if self.is_packed else max((m.alignment for m in self.members), default=1)
        natural = 1 << max(self.stored_bytes - 1, 0).bit_length()
        return natural if self.kind == "vector" else min(natural, 8)

    @cached_property
    def stored_bytes(self) -> int:
        """The bytes that a store writes."""
        if self.kind == "array":
            return self.count * self.members[0].size
        if self.kind == "struct":
            return self.offsets[-1] + self.members[-1].size if self.members else 0
        return -(-self.count * self.bits // 8)

    @cached_property
    def size(self) -> int:
        """The distance between two in an array."""
        return aligned(self.stored_bytes, self.alignment)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Of each field or element."""
        if self.kind != "struct":
            return tuple(index * self.members[0].size for index in range(self.count))
        offsets, end = [], 0
        for member in self.members:
            offsets.append(end if self.is_packed else aligned(end, member.alignment))
            end = offsets[-1] + member.size
        return tuple(offsets)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """One for each scalar, or for each 64 bits of a wider integer."""
        if not self.members:
            return tuple(Part(at // 8, min(self.bits - at, 64)) for at in range(0, self.bits, 64))
        return tuple(
            Part(offset + part.offset, part.bits)
            for index, offset in enumerate(self.offsets)
            for part in self.member(index).parts
        )

    @cached_property
    def widths(self) -> tuple[int, ...]:
        return tuple(part.bits for part in self.parts)

    def member(self, index: int) -> "Type":
        return self.members[index if self.kind == "struct" else 0]

    def span(self, path: list[int]) -> slice:
        """Return which parts belong to the member that the indices *path* lead to."""
        start, inner = 0, self
        for index in path:
            start += sum(len(inner.member(before).parts) for before in range(index))
            inner = inner.member(index)
        return slice(start, start + len(inner.parts))


VOID = Type("void")
FLOATS = {"half": Type("float", 16), "float": Type("float", 32), "double": Type("float", 64)}


def aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


@cache
def integer(bits: int) -> Type:
    return Type("integer", bits)


@cache
def pointer(space: int) -> Type:
    return Type("pointer", 32 if space in (LOCAL, PRIVATE) else 64, space)


@cache
def vector(element: Type, count: int) -> Type:
    return Type("vector", element.bits, element.space, (element,), count)
