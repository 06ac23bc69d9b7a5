"""A blank annotations file for a trace, with what the trace shows of each kernel in comments."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from wavecast.traces.annotations import (
    NO_BUFFER,
    RESOURCES,
    SHAPE,
    ItemWork,
    KernelNotes,
    buffer_uses,
    buffers_by_kernel,
    distinct_by_kernel,
)
from wavecast.traces.base.docstrings import field_docstrings
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import YAML_SUFFIXES, destination, replacing
from wavecast.traces.table import masks
from wavecast.traces.table.kernels import kernels_of
from wavecast.traces.table.ops import Op
from wavecast.traces.table.schema import HOST_TRAFFIC
from wavecast.traces.table.trace import Array, Trace

# The keys that every entry offers, beside those that the trace lacks. The legend has them all.
USUAL_KEYS = ("flops", "flops_f64", "dram_bytes", "vgprs", "lds_bytes", "group_wait")
MOST_LISTED = 6
# YAML allows a key without `?` up to 1,024 characters.
LONGEST_PLAIN_KEY = 1000

Scalars = Mapping[str, Mapping[str, str] | str]
"""For each kernel, its scalar arguments and their types, or why they are not known."""


def template_text(trace: Trace, scalars: Scalars | None = None) -> str:
    """Return YAML with a blank entry for each kernel name, with a key for all that it lacks."""
    names, owners = kernels_of(trace)
    if not names:
        raise InputError(f"{trace.origin.name}: there is no named kernel to annotate")
    launches, scalars = np.bincount(owners + 1)[1:], scalars or {}
    facts = _facts(trace, owners, len(names))
    lacking = {key: set(np.unique(owners[rows]).tolist()) for key, rows in _unknown(trace).items()}
    lines = [*_legend(), *_beyond_annotations(trace, owners), "format: 1", "kernels:"]
    for kernel, name in enumerate(names):
        key = _quoted(name)
        lines += [f"  {key}:"] if len(key) < LONGEST_PLAIN_KEY else [f"  ? {key}", "  :"]
        lines += [f"    # {fact}" for fact in (f"launches: {launches[kernel]:,}", *facts[kernel])]
        missing = {key for key, kernels in lacking.items() if kernel in kernels}
        lines += [f"    {line}" for line in _entry(missing | set(USUAL_KEYS), scalars.get(name))]
    return "\n".join(lines) + "\n"


def _unknown(trace: Trace) -> dict[str, Array]:
    """Return for each key the rows that lack it. A description leaves no work unknown."""
    undescribed = ~trace.known("profile")
    unknown = {key: ~trace.known(key) for key in (*SHAPE, *RESOURCES)}
    unknown |= {key: undescribed & ~trace.known(key) for key in ItemWork.model_fields}
    unknown["atomic_addresses"] &= undescribed
    # The host traffic of a recording or a profile is only a guess.
    unknown |= {key: unknown[key] | trace.known("host_buffers") for key in HOST_TRAFFIC}
    unknown["writes"] = ~(trace.known("arguments") | trace.known("writes"))
    for key in ("scalars", "build_options"):
        unknown[key] = undescribed & (trace.metadata.api == "opencl")
    return unknown


def _entry(keys: set[str], scalars: Mapping[str, str] | str | None) -> Iterator[str]:
    for key in KernelNotes.model_fields:
        if key == "read_only":
            yield "read_only: []"
        elif key == "per_item":
            yield "per_item:"
            yield from (f"  {work}:" for work in ItemWork.model_fields if work in keys)
        elif key == "scalars" and isinstance(scalars, str):
            yield f"scalars:  # {_quoted(scalars)}"
        elif key == "scalars" and isinstance(scalars, Mapping) and scalars:
            yield "scalars:"
            yield from (f"  {_quoted(name)}:  # {kind}" for name, kind in scalars.items())
        elif key in keys:
            yield f"{key}:"


def _beyond_annotations(trace: Trace, owners: Array) -> Iterator[str]:
    lacks = {
        "Launches that have no `name`": (trace.ops == Op.KERNEL) & (owners < 0),
        "Transfers that have no `bytes`": masks.is_transfer(trace) & ~trace.known("bytes"),
    }
    for what, rows in lacks.items():
        if rows.any():
            yield f"# {what}, which only that column of the trace can give: {rows.sum():,}."


def write_template(template: str, path: Path) -> None:
    """Write the template, unless that would replace anything else."""
    if path.suffix.lower() not in (*YAML_SUFFIXES, ""):
        raise InputError(f"{path}: a template is YAML; name it .yaml")
    text = template.encode()
    with replacing(path) as scratch:
        if (old := destination(path)).exists() and old.read_bytes() not in (b"", text):
            raise InputError(f"{path}: exists, and may hold your notes; choose another name")
        scratch.write_bytes(text)


def _legend() -> Iterator[str]:
    yield "# Fill in what you know. A key left blank changes nothing."
    notes, work = field_docstrings(KernelNotes), field_docstrings(ItemWork)
    for key in KernelNotes.model_fields:
        yield f"#   {key:<20}{notes[key]}"
        if key == "per_item":
            yield from (f"#     {name:<18}{work[name]}" for name in ItemWork.model_fields)


def _facts(trace: Trace, owners: Array, kernels: int) -> list[list[str]]:
    facts: list[list[str]] = [[] for _ in range(kernels)]
    for column in (*SHAPE, "vgprs", "sgprs", "lds_bytes"):
        known = trace.known(column)
        found = distinct_by_kernel(owners[known], trace.values(column)[known])
        for kernel, values in found.items():
            facts[kernel].append(f"{column}: {_some([str(value) for value in values])}")
    names, uses = buffer_uses(trace)
    labels = ["not a buffer" if name == NO_BUFFER else _quoted(name) for name in names]
    rows, positions, buffers = uses["arguments"]
    width = int(positions.max(initial=0)) + 1
    # Rows that are no launch have the owner -1, and so a negative slot.
    slots = distinct_by_kernel(owners[rows] * width + positions, buffers)
    for slot, codes in sorted(slots.items()):
        facts[slot // width].append(f"argument {slot % width}: {_some([labels[c] for c in codes])}")
    with_arguments = {slot // width for slot in slots}
    for kernel, codes in buffers_by_kernel(owners, uses).items():
        if kernel not in with_arguments:
            facts[kernel].append(f"buffers: {_some([labels[code] for code in codes])}")
    return facts


def _some(texts: Sequence[str]) -> str:
    rest = f" and {len(texts) - MOST_LISTED:,} more" if len(texts) > MOST_LISTED else ""
    return ", ".join(texts[:MOST_LISTED]) + rest


def _quoted(name: str) -> str:
    """Return a YAML string in printable ASCII, which is also safe in a comment or a terminal."""
    return '"' + name.encode("unicode_escape").decode().replace('"', '\\"') + '"'
