"""Searching the edits and their combinations."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from wavecast.advice.launches import has_own_loop
from wavecast.models.edits import Declined, Edits
from wavecast.models.edits.rotation import can_rotate
from wavecast.models.engine.result import Detail
from wavecast.models.engine.state import Verdict
from wavecast.prediction import Prediction
from wavecast.traces.table import masks
from wavecast.traces.table.trace import Trace

Choice = Mapping[str, Any]
Sequenced = tuple[tuple[str, Any], ...]

LEAST_SAVING = 0.02
LEAST_CONTRIBUTION = 0.01
"""What each edit of a combination must save, as a share of the program's time."""
LARGE_ROWS = 20_000
"""A longer trace is tried with fewer values, and is not split into chunks."""
MOST_KEPT_ROWS = 1_000_000
"""Of the edited programs that are kept for later choices."""

ORDER = ("profiling", *Edits.model_fields)
REWRITES = ("chunks", "launch_loop", "cpu_share")
"""Edits for which kernels have to change, and not just calls."""


class Search:
    """Predictions of one program under edits, each worked out once."""

    def __init__(self, baseline: Prediction) -> None:
        self.baseline, self.options = baseline, _options(baseline)
        self._times_ns: dict[frozenset[tuple[str, Any]], float] = {}
        self._base_ns = baseline.makespan_ns or 0
        self._kept: dict[Sequenced, Trace] = {}

    def edited(self, edits: Choice) -> Trace:
        return self._edited(_in_order(edits))

    def _edited(self, edits: Sequenced) -> Trace:
        """Most choices begin with the same edits, so the programs used last are kept."""
        program = self._kept.pop(edits) if edits in self._kept else self._edit_last(edits)
        self._kept[edits] = program
        while sum(map(len, self._kept.values())) > max(MOST_KEPT_ROWS, 4 * len(program)):
            del self._kept[next(iter(self._kept))]
        return program

    def _effective(self, edits: Choice) -> Choice:
        """Leave out the edits that change nothing, so that each program is predicted once."""
        made: Sequenced = ()
        program = self.baseline.program
        for edit in _in_order(edits):
            if (after := self._edited((*made, edit))).columns is not program.columns:
                made, program = (*made, edit), after
        return dict(made)

    def _edit_last(self, edits: Sequenced) -> Trace:
        if not edits:
            return self.baseline.program
        program, (key, value) = self._edited(edits[:-1]), edits[-1]
        if key == "profiling":
            note = "Assumes that the program does not need its events' profiling times."
            return program.with_columns(profiled=None).with_notes(note)
        return self.baseline.scenario.with_program(program).with_edits({key: value}).program

    def predict(self, edits: Choice) -> Prediction:
        program = self.edited(edits)
        if program.columns is self.baseline.program.columns:
            return self.baseline
        return Prediction.of(self.baseline.scenario.with_program(program))

    def time_ns(self, edits: Choice) -> float:
        """Return the makespan, or infinity unless the edits can be made and the result is `ok`."""
        key = frozenset(edits.items())
        if key not in self._times_ns:
            try:
                self._times_ns[key] = self._new_time_ns(edits)
            except Declined:
                self._times_ns[key] = math.inf
        return self._times_ns[key]

    def _new_time_ns(self, edits: Choice) -> float:
        if len(effective := self._effective(edits)) < len(edits):
            return self.time_ns(effective)
        scenario = self.baseline.scenario.with_program(self.edited(edits))
        after = scenario.simulation().run(detail=Detail.SUMMARY)
        return (after.makespan_ns or 0) if after.status == "ok" else math.inf

    def best(self) -> list[Choice]:
        """Return each edit that helps alone, and the best combinations with and without REWRITES.

        Where one of these, or the program as it is, relies on a guessed code size, it is flushed.
        """
        singles: list[Choice] = []
        for key, values in self.options.items():
            each = [{key: value} for value in values]
            # Each named value is a change of its own. Of an edit's numbers, only the best is kept.
            singles += each if isinstance(values[0], str) else [self._pick(each)]
        calls_only = [key for key in self.options if key not in REWRITES]
        found = [*singles, *(self._combined(keys, singles) for keys in (calls_only, self.options))]
        secured = [self._secured(edits) for edits in (*filter(self.is_worthwhile, found), {})]
        distinct = {frozenset(edits.items()): edits for edits in secured if edits}.values()
        return sorted(distinct, key=lambda edits: (self.time_ns(edits), len(edits)))

    def is_worthwhile(self, edits: Choice) -> bool:
        return self.time_ns(edits) < self._base_ns * (1 - LEAST_SAVING)

    def _secured(self, edits: Choice) -> Choice:
        """Add flushes if another code size would be worse without them, and they cost little."""
        worst_ns, flushed = self._worst_ns(edits), _with(edits, flush=True)
        if not self._is_gain(self.time_ns(edits), worst_ns):
            return edits
        is_affordable = worst_ns == math.inf or not self._saves(edits, flushed)
        return (
            flushed if is_affordable and self._is_gain(self._worst_ns(flushed), worst_ns) else edits
        )

    def _worst_ns(self, edits: Choice) -> float:
        """As `time_ns`, with the code size that is worst for it."""
        others = [each.summaries[0] for each in self.predict(edits).explanation.other_outcomes]
        times_ns = [
            end["makespan_ns"] if end["verdict"] == Verdict.OK else math.inf for end in others
        ]
        return float(max([self.time_ns(edits), *times_ns]))

    def _combined(self, keys: Iterable[str], singles: list[Choice]) -> Choice:
        """Start from the best pipeline, then change one edit at a time while that helps."""
        options = {key: self.options[key] for key in keys}
        # Overlap needs all of these together: one alone may save nothing.
        free: Choice = {
            key: options[key][0]
            for key in ("drop_waits", "nonblocking", "profiling")
            if key in options
        }
        memories = (None, "pinned")
        layouts: list[Choice] = [{}, *({"queues": count} for count in options["queues"][:2])]
        layouts += [{"stages": True}] * ("stages" in options)
        rotating = layouts[1:] * ("buffers" in options)
        if rotating and len(self.baseline.program) > LARGE_ROWS:
            # More sets only add overlap, and are pruned if they save nothing.
            layouts = layouts[:1]
        pipelines = (
            _with(free, host_memory=memory, chunks=chunks, **layout)
            for memory, chunks, layout in product(
                memories, (None, *options.get("chunks", ())[:3:2]), layouts
            )
        )
        rotations = (
            _with(free, host_memory=memory, buffers=3, drop_waits=None, nonblocking=None, **layout)
            for memory, layout in product(memories, rotating)
        )
        alone = (each for each in singles if each.keys() <= options.keys())
        best = self._pick([*alone, *rotations, *pipelines])
        while True:
            start = best
            for key, values in options.items():
                trial = self._pick([_with(best, **{key: value}) for value in values])
                best = trial if self._saves(trial, best) else best
            if best is start:
                return self._pruned(best)

    def _pruned(self, edits: Choice) -> Choice:
        while edits:
            fewer = min((_with(edits, **{key: None}) for key in edits), key=self.time_ns)
            if self._saves(edits, fewer):
                break
            edits = fewer
        return {key: edits[key] for key in ORDER if key in edits}

    def _pick(self, choices: Iterable[Choice]) -> Choice:
        """Return the first choice that no other clearly beats. Simpler choices come first."""
        choices = list(choices)
        fastest = min(choices, key=self.time_ns)
        return next(each for each in choices if not self._saves(fastest, each))

    def _saves(self, edits: Choice, over: Choice) -> bool:
        return self._is_gain(self.time_ns(edits), self.time_ns(over))

    def _is_gain(self, time_ns: float, over_ns: float) -> bool:
        return time_ns + LEAST_CONTRIBUTION * self._base_ns < over_ns


def unjudged_overlap(program: Trace) -> str | None:
    """Return what a profile lacks for advice on overlapping its commands, if anything."""
    if program.metadata.waits_unknown:
        return "the profiler did not record which events the streams wait for"
    if program.metadata.api != "opencl" and not program.has("reads"):
        return "the profile does not say which buffers each command uses"
    return None


def _in_order(edits: Choice) -> Sequenced:
    return tuple((key, edits[key]) for key in ORDER if key in edits)


def _with(edits: Choice, **changed: Any) -> Choice:
    return {key: value for key, value in {**edits, **changed}.items() if value is not None}


def _options(baseline: Prediction) -> dict[str, tuple[Any, ...]]:
    """Return the values to try. Partitions and scaled kernels are left out as hypothetical."""
    program, device = baseline.program, baseline.machine.device.values
    is_small = len(program) <= LARGE_ROWS
    launches_children = device.device_enqueue and program.metadata.api == "opencl"
    loops = ("device",) * launches_children + ("persistent",)
    options = {
        "profiling": (False,) * bool(program.values("profiled").any()),
        "host_memory": ("pinned", "zero_copy") if device.shares_host_memory else ("pinned",),
        "drop_waits": (True,),
        "nonblocking": (True,) * bool(program.values("blocking").any()),
        "buffers": ((2, 3, 4) if is_small else (3,)) * can_rotate(program),
        "chunks": (2, 4, 8, 16) * is_small,
        "launch_loop": tuple(how for how in loops if has_own_loop(program, how)),
        "cpu_share": (0.05, 0.1, 0.2, 0.3, 0.5) * device.shares_host_memory,
        "queues": (2, 3, 4, 8, 1) if is_small else (2, 3),
        "stages": (True,) * bool(masks.is_transfer(program).any()),
        "flush": (True,) * baseline.machine.runtime.values.lazy,
    }
    return {key: values for key, values in options.items() if values}
