"""What advice consists of."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from wavecast.advice.search import LEAST_SAVING
from wavecast.display import Shown
from wavecast.formatting import duration
from wavecast.models.sources import has_durations, with_source
from wavecast.prediction import Prediction
from wavecast.traces.table import Trace

if TYPE_CHECKING:
    import pandas as pd

TABLE_COLUMNS = (
    *("title", "saving_ns", "saving_share", "makespan_ns"),
    *("edits", "steps", "assumptions", "flips_with"),
)


class Step(NamedTuple):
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
    """None for the fix of a program that does not end."""
    saving_share: float | None
    makespan_ns: int | None
    """With the changes made."""
    edits: Mapping[str, Any]
    steps: tuple[Step, ...] = field(repr=False)
    assumptions: tuple[str, ...] = field(repr=False)
    flips_with: tuple[str, ...]
    """The assumed settings under which the saving is lost."""
    trace: Trace = field(repr=False)
    """The changed program."""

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
    before: Prediction,
    after: Prediction,
    edits: Mapping[str, Any],
    steps: Sequence[Step],
    flips_with: Sequence[str] = (),
) -> Suggestion:
    saving_ns, share, program = None, None, after.program
    if before.status == "ok" and before.makespan_ns and after.makespan_ns is not None:
        saving_ns = before.makespan_ns - after.makespan_ns
        share = saving_ns / before.makespan_ns
    if has_durations(program) and not program.recorded_on:
        program = with_source(program, before.source)
    known = before.program.metadata.notes
    notes = [note for note in program.metadata.notes if note not in known]
    return Suggestion(
        title=", ".join(dict.fromkeys(step.title for step in steps)),
        saving_ns=saving_ns,
        saving_share=share,
        makespan_ns=after.makespan_ns,
        edits=edits,
        steps=tuple(steps),
        assumptions=tuple(note for note in notes if note.startswith("Assumes")),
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
    def summary(self) -> str:
        """The outcome in a sentence or two."""
        if self.baseline.status != "ok":
            found = "Fix that first." if self.items else "No edit fixes that."
            return f"{self.baseline.reason}. {found}"
        if not self.items and 2 * self.baseline.setup_ns > (self.baseline.makespan_ns or 0):
            return (
                f"No edit saves {LEAST_SAVING:.0%} of the time, most of which is set-up. "
                "For advice on the rest, give `--window commands`."
            )
        if not self.items:
            return f"The program is already good: no edit saves {LEAST_SAVING:.0%} of its time."
        best = self.items[0]
        return f"The best change saves {duration(best.saving_ns)}, or {best.saving_share:.0%}."

    def to_dict(self) -> dict[str, Any]:
        """Return the advice, as `--json` prints it."""
        return {
            "status": self.baseline.status,
            "reason": self.baseline.reason,
            "device": self.baseline.device,
            "makespan_ns": self.baseline.makespan_ns,
            "summary": self.summary,
            "advice": [item.to_dict() for item in self.items],
            "notes": list(self.baseline.notes),
        }

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each suggestion."""
        import pandas as pd

        return pd.DataFrame([item.to_dict() for item in self.items], columns=list(TABLE_COLUMNS))
