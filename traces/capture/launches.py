"""A captured kernel launch, with all that is needed to run it outside its program."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self


class Image(NamedTuple):
    """An image's layout. The first three fields hold OpenCL's constants."""

    type: int
    channel_order: int
    channel_type: int
    width: int
    height: int
    depth: int
    layers: int


class Sampler(NamedTuple):
    """The arguments of `clCreateSampler`."""

    normalized: int
    addressing: int
    filter: int


@dataclass(frozen=True)
class Value:
    """A kernel's argument. Sub-buffers and shared virtual memory are buffers."""

    kind: Literal["scalar", "buffer", "image", "sampler", "local", "null", "other", "missing"]
    size: int | None = 0
    """In bytes, if known."""
    data: str = ""
    """A scalar's bytes in hex, or the file with the first bytes of a buffer or image.

    For an argument that is missing, its name.
    """
    same_as: int | None = None
    """An earlier argument that has this buffer too."""
    address: int = 0
    """Where shared virtual memory lay, since it may hold pointers to itself or to other such."""
    is_guessed: bool = False
    """The file has only the start of the buffer, or what it held at an earlier launch."""
    image: Image | None = None
    sampler: Sampler | None = None

    @property
    def is_memory(self) -> bool:
        return self.kind in ("buffer", "image")


class Unit(NamedTuple):
    """A source that is compiled on its own."""

    source: str
    options: str
    folder: str = "."
    """Where the program ran, from which relative includes are found."""


@dataclass(frozen=True)
class Launch:
    name: str
    units: tuple[Unit, ...]
    """Several if the program was linked, and none if it was made from a binary."""
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[Value, ...]
    offset: tuple[int, ...] = ()

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of work-groups in each dimension, once the local size is known."""
        pairs = zip(self.global_size, self.local_size or self.global_size, strict=True)
        return tuple(-(-whole // local) for whole, local in pairs)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields: dict[str, Any] = json.loads(text)
        fields["units"] = [Unit(*each) for each in fields["units"]]
        fields["arguments"] = [_value(**each) for each in fields["arguments"]]
        fields |= {key: tuple(each) for key, each in fields.items() if isinstance(each, list)}
        return cls(**fields)


def _value(image: Any, sampler: Any, **fields: Any) -> Value:
    return Value(**fields, image=image and Image(*image), sampler=sampler and Sampler(*sampler))
