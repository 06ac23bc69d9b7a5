"""A captured kernel launch, with all that is needed to run it outside its program."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Value:
    """A kernel's argument."""

    kind: Literal["scalar", "buffer", "local", "null", "other", "missing"]
    size: int | None = 0
    """In bytes, if known."""
    data: str = ""
    """A scalar's bytes in hex, or the file with a buffer's first bytes. With none it has zeros.

    For an argument that is missing, its name.
    """
    same_as: int | None = None
    """An earlier argument that has this buffer too."""


@dataclass(frozen=True)
class Launch:
    name: str
    source: str
    options: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[Value, ...]
    offset: tuple[int, ...] = ()
    folder: str = "."
    """Where the program ran, from which relative includes are found."""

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
        fields["arguments"] = [Value(**each) for each in fields["arguments"]]
        fields |= {key: tuple(each) for key, each in fields.items() if isinstance(each, list)}
        return cls(**fields)
