"""Whether a saving survives when the assumed numbers and rules behind it are varied."""

from collections.abc import Iterator

from wavecast.advice.search import LEAST_CONTRIBUTION
from wavecast.formatting import setting
from wavecast.models.analysis.assumptions import settings_that_matter
from wavecast.models.analysis.submission import CODE_KEY
from wavecast.prediction import Prediction
from wavecast.traces.table.ops import LAST_LAUNCH
from wavecast.traces.table.schema import MOST_QUEUES

FACTOR = 4
"""An assumed number is multiplied and divided by this."""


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
    for key in settings_that_matter(after.simulation, after.result):
        if not isinstance(value := machine.get(key), bool):
            yield key, max(value / FACTOR, 1e-6)
            yield key, min(value * FACTOR, 1e12)
    key = "device.compute_rings"
    last_queue = program.values("queue")[program.ops <= LAST_LAUNCH].max(initial=0)
    if last_queue and machine.is_assumed(key):
        yield key, max(machine.get(key) // FACTOR, 1)
    # Queues that share a ring are assumed to take turns, so also try a ring for each.
    if last_queue >= machine.get(key):
        yield key, MOST_QUEUES
