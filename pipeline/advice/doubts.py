"""Whether a saving survives when the assumed numbers and rules behind it are varied."""

from collections.abc import Iterator

from wavecast.advice.search import LEAST_CONTRIBUTION
from wavecast.formatting import setting
from wavecast.models.analysis.submission import CODE_KEY
from wavecast.prediction import Prediction
from wavecast.traces.table.ops import LAST_LAUNCH, HostMemory, Op
from wavecast.traces.table.schema import MOST_QUEUES

FACTOR = 4
"""An assumed number is multiplied and divided by this."""

# The settings that matter only to programs with one of these columns.
BY_COLUMN = {
    "atomics": ("atomics_per_cycle", "atomic_cycles"),
    "gds_atomics": ("gds_atomics_per_cycle",),
    "svm_atomics": ("svm_atomic_ns",),
    "group_wait": ("group_handoff_ns", "atomic_cycles"),
    "from_device": ("child_launch_ns",),
}


def flips(before: Prediction, after: Prediction) -> list[str]:
    """Return the settings, as `KEY=VALUE`, under which *after* is no longer the faster."""
    found = []
    for key, value in (*_variations(after), *_code_sizes(before, after)):
        old, new = (
            Prediction.of(each.scenario.with_overrides({key: value})) for each in (before, after)
        )
        old_ns, new_ns = old.makespan_ns or 0, new.makespan_ns or 0
        if new.status != "ok" or (
            old.status == "ok" and new_ns > old_ns * (1 - LEAST_CONTRIBUTION)
        ):
            found.append(f"{key}={setting(value)}")
    return found


def _code_sizes(*predictions: Prediction) -> list[tuple[str, float]]:
    sizes = {other.code_bytes for each in predictions for other in each.explanation.other_outcomes}
    return [(CODE_KEY, size) for size in sorted(sizes)]


def _variations(after: Prediction) -> Iterator[tuple[str, float]]:
    program, machine = after.program, after.machine
    names = [name for column, each in BY_COLUMN.items() if program.has(column) for name in each]
    if (program.host_memories == HostMemory.ZERO_COPY).any():
        names += ["host_read_gb_s", "host_write_gb_s"]
    if ((program.ops == Op.HOST) & (program.known("flops") | program.known("dram_bytes"))).any():
        names += ["host_gflops", "host_memory_gb_s"]
    for key in (f"device.{name}" for name in dict.fromkeys(names)):
        if machine.is_assumed(key):
            yield key, max(machine.get(key) / FACTOR, 1e-6)
            yield key, min(machine.get(key) * FACTOR, 1e12)
    key, last_queue = (
        "device.compute_rings",
        program.values("queue")[program.ops <= LAST_LAUNCH].max(initial=0),
    )
    if last_queue and machine.is_assumed(key):
        yield key, max(machine.get(key) // FACTOR, 1)
    # That queues on one ring take turns is assumed. With a ring each, they do not.
    if last_queue >= machine.get(key):
        yield key, MOST_QUEUES
