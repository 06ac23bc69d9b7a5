"""What advice consists of."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from wavecast.advice.search import LEAST_SAVING
from wavecast.display import Shown
from wavecast.formatting import duration
from wavecast.models.replay.retarget import has_durations, with_source
from wavecast.prediction import Prediction, predict
from wavecast.traces.table.trace import Trace

if TYPE_CHECKING:
    import pandas as pd

    from wavecast.figures.runs import RunsView

TABLE_COLUMNS = (
    *("title", "saving_ns", "saving_share", "makespan_ns"),
    *("edits", "steps", "assumptions", "flips_with"),
)


class Change(NamedTuple):
    """One thing to change in the program's source."""

    title: str
    text: str
    ids: tuple[int, ...]
    """The calls that it concerns."""


@dataclass(frozen=True, eq=False)
class Suggestion:
    """Changes that go together. Its saving does not add to that of another suggestion."""

    title: str
    saving_ns: int | None
    """None for the fix of a program that does not end; its other savings are over that fix."""
    saving_share: float | None
    makespan_ns: int | None
    """With the changes made."""
    edits: Mapping[str, Any]
    steps: tuple[Change, ...] = field(repr=False)
    assumptions: tuple[str, ...] = field(repr=False)
    flips_with: tuple[str, ...]
    """The assumed settings under which the saving is lost."""
    trace: Trace = field(repr=False)
    """The changed program."""

    @property
    def saves_time(self) -> bool:
        """False for a change that only makes the program end, or end whatever the driver does."""
        return (self.saving_share or 0) >= LEAST_SAVING

    def to_trace(self) -> Trace:
        """Return the changed program."""
        return self.trace

    def to_dict(self) -> dict[str, Any]:
        """Return the suggestion, as `--json` prints it."""
        return {
            **{name: getattr(self, name) for name in TABLE_COLUMNS},
            "edits": dict(self.edits),
            "steps": [{**step._asdict(), "ids": list(step.ids)} for step in self.steps],
            "assumptions": list(self.assumptions),
            "flips_with": list(self.flips_with),
        }


def suggestion(
    original: Prediction,
    before: Prediction,
    after: Prediction,
    edits: Mapping[str, Any],
    steps: Sequence[Change],
    flips_with: Sequence[str] = (),
) -> Suggestion:
    """Describe *after*, an edited form of *original*, with its saving over *before*."""
    saving_ns, share, program = None, None, after.program
    if before.status == "ok" and before.makespan_ns and after.makespan_ns is not None:
        saving_ns = before.makespan_ns - after.makespan_ns
        share = saving_ns / before.makespan_ns
    if has_durations(program) and not program.recorded_on:
        program = with_source(program, before.source)
    known = original.program.metadata.notes
    return Suggestion(
        title=", ".join(dict.fromkeys(step.title for step in steps)),
        saving_ns=saving_ns,
        saving_share=share,
        makespan_ns=after.makespan_ns,
        edits=edits,
        steps=tuple(steps),
        assumptions=tuple(note for note in program.metadata.notes if note not in known),
        flips_with=tuple(flips_with),
        trace=program,
    )


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Shown):
    """A program's prediction as it stands, and the suggestions, the best first."""

    baseline: Prediction
    items: tuple[Suggestion, ...]

    def __repr__(self) -> str:
        return f"<Advice on {self.baseline.device!r}: {self.summary}>"

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Suggestion]:
        return iter(self.items)

    def __getitem__(self, index: int) -> Suggestion:
        return self.items[index]

    @property
    def best(self) -> Suggestion | None:
        """The suggestion to follow: the first, or the one after the fix, which it includes."""
        skips_fix = self.baseline.status != "ok" and len(self.items) > 1
        return self.items[skips_fix] if self.items else None

    @property
    def rests_on(self) -> list[str]:
        """Where the program leaves it to the driver to submit work, and what may come of that."""
        return self.baseline.explanation.left_to_driver

    @property
    def summary(self) -> str:
        """The outcome in a sentence or two."""
        if self.baseline.status != "ok":
            found = "Fix that first." if self.items else "No edit fixes that."
            if self.best and self.best.saves_time:
                found += f" After that, the best change {_saving(self.best)}."
            return f"{self.baseline.reason}. {found}"
        setup_ns = self.baseline.setup_ns - self.baseline.program.metadata.left_out_setup_ns
        if not self.items and 2 * setup_ns > (self.baseline.makespan_ns or 0):
            return (
                f"No edit saves {LEAST_SAVING:.0%} of the time, most of which is set-up. "
                "For advice on the rest, give `--window commands`."
            )
        if self.best and self.best.saves_time:
            return f"The best change {_saving(self.best)}."
        if self.rests_on:
            return (
                f"No edit saves {LEAST_SAVING:.0%} of the time, but the program relies on the "
                "driver to submit its work."
            )
        return f"The program is already good: no edit saves {LEAST_SAVING:.0%} of its time."

    def to_dict(self) -> dict[str, Any]:
        """Return the advice, as `--json` prints it."""
        return {
            "status": self.baseline.status,
            "reason": self.baseline.reason,
            "device": self.baseline.device,
            "makespan_ns": self.baseline.makespan_ns,
            "makespan_low_ns": self.baseline.makespan_low_ns,
            "makespan_high_ns": self.baseline.makespan_high_ns,
            "rests_on": self.rests_on,
            "summary": self.summary,
            "advice": [item.to_dict() for item in self.items],
            "notes": list(self.baseline.notes),
        }

    def view(self) -> RunsView:
        from wavecast.figures.runs import RunsView, advice_section, title_of

        before, advice = self.baseline, self.to_dict()
        panels = [before.panel(f"as it is, on {before.device}")]
        for item in self.items[:1]:
            after = predict(item.trace, before.machine, recorded_on=before.source)
            panels.append(after.panel("with the best change"))
        return RunsView(title_of(before.program), panels, advice=lambda: advice_section(advice))

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each suggestion."""
        import pandas as pd

        return pd.DataFrame([item.to_dict() for item in self.items], columns=list(TABLE_COLUMNS))


def _saving(item: Suggestion) -> str:
    return f"saves {duration(item.saving_ns)}, or {item.saving_share:.0%}"
