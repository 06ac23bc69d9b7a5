"""Advice: the changes to a program that are predicted to save time, or to make it end."""

from collections.abc import Mapping
from typing import Any

from wavecast.advice.doubts import flips
from wavecast.advice.fixes import fix
from wavecast.advice.items import Advice, Suggestion, suggestion
from wavecast.advice.kernels import kernel_changes
from wavecast.advice.search import Search
from wavecast.advice.wording import steps_of
from wavecast.models.hardware.machine import Machine
from wavecast.models.options import lists_options
from wavecast.prediction import predict
from wavecast.traces.base.files import PathLike
from wavecast.traces.reading import TraceLike

__all__ = ["Advice", "Suggestion", "advise"]


@lists_options
def advise(
    trace: TraceLike,
    device: Machine | PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> Advice:
    """Return the changes that make *trace* faster on *device*, the largest saving first.

    The arguments are those of `predict`. A program that does not end gets its fix first, and one
    that leaves a flush to the driver gets that last. Every other suggestion includes them.
    """
    baseline = predict(trace, device, overrides, **options)
    fixed, fix_steps = fix(baseline)
    if fixed.status != "ok":
        return Advice(baseline, ())
    ends = baseline.status == "ok"
    before, search, items = baseline if ends else fixed, Search(fixed), []
    changes = [(edits, steps_of(search, edits)) for edits in search.best()]
    changes += kernel_changes(search)
    for edits, own_steps in sorted(changes, key=lambda change: search.time_ns(change[0])):
        after, steps = search.predict(edits), [*fix_steps, *own_steps]
        flips_with = flips(fixed, after) if search.is_worthwhile(edits) else ()
        items.append(suggestion(baseline, before, after, edits, steps, flips_with))
    if fix_steps:
        items.insert(
            len(items) if ends else 0, suggestion(baseline, baseline, fixed, {}, fix_steps)
        )
    return Advice(baseline, tuple(items))
