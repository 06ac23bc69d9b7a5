"""Advice: the changes to a program that are predicted to save time, or to make it end."""

from collections.abc import Mapping
from typing import Any

from wavecast.advice.doubts import flips
from wavecast.advice.fixes import fix
from wavecast.advice.items import Advice, Suggestion, suggestion
from wavecast.advice.search import Search
from wavecast.advice.wording import steps_of
from wavecast.models.machine import Machine
from wavecast.prediction import predict
from wavecast.traces.files import PathLike
from wavecast.traces.reading import TraceLike

__all__ = ["Advice", "Suggestion", "advise"]


def advise(
    trace: TraceLike,
    device: Machine | PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> Advice:
    """Return the changes that make *trace* faster on *device*, the largest saving first.

    The arguments are those of `predict`. For a program that does not end, the advice is its fix.
    """
    baseline = predict(trace, device, overrides, **options)
    if baseline.status != "ok":
        return Advice(baseline, tuple(fix(baseline)))
    search, items = Search(baseline), []
    for edits in search.best():
        after = search.predict(edits)
        items.append(
            suggestion(baseline, after, edits, steps_of(search, edits), flips(baseline, after))
        )
    return Advice(baseline, tuple(items))
