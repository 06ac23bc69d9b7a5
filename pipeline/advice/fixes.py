"""What makes a program end that is incomplete or deadlocks, here or under another driver."""

import numpy as np

from wavecast.advice.items import Change
from wavecast.advice.phrases import Phrase, phrase
from wavecast.advice.wording import step
from wavecast.models.analysis.flushes import unflushed_producers
from wavecast.models.analysis.order import last_in_queue
from wavecast.models.analysis.spinning import condition, families
from wavecast.models.edits.rows import flushed_after, put
from wavecast.prediction import Prediction
from wavecast.traces.table.masks import in_queue
from wavecast.traces.table.ops import Op
from wavecast.traces.table.searches import marked
from wavecast.traces.table.trace import Trace

MOST_ROUNDS = 8


def fix(baseline: Prediction) -> tuple[Prediction, list[Change]]:
    """Return the program mended as far as it can be, one fault at a time, and the steps."""
    current, steps = baseline, []
    for _ in range(MOST_ROUNDS):
        if (mended := _mended(current)) is None:
            break
        steps += mended[1]
        current = Prediction.of(baseline.scenario.with_program(mended[0]))
    return current, steps


def _mended(current: Prediction) -> tuple[Trace, list[Change]] | None:
    if current.status in ("incomplete", "deadlock"):
        return _smaller_launches(current) or _flushes(current)
    return _producer_flushes(current.program) if current.status == "ok" else None


def _producer_flushes(program: Trace) -> tuple[Trace, list[Change]] | None:
    rows = np.unique(unflushed_producers(program)[1])
    if not len(rows):
        return None
    words, code = phrase(program, "flush")
    text = Phrase(f"{words} The standard wants it, since another queue waits for this.", code)
    flushed = flushed_after(program, marked(len(program), rows))
    return flushed, [step("add a flush", program, rows, text)]


def _flushes(stuck: Prediction) -> tuple[Trace, list[Change]] | None:
    """Flush each queue after the last command that was enqueued but never submitted."""
    program, timeline = stuck.program, stuck.to_trace()
    held = in_queue(program) & timeline.known("call_start_ns") & ~timeline.known("submit_ns")
    rows = np.flatnonzero(held & ~program.values("from_device"))[::-1]
    lasts = np.sort(rows[np.unique(program.values("queue")[rows], return_index=True)[1]])
    submits = np.isin(program.ops, (Op.FLUSH, Op.FINISH)) & timeline.known("call_start_ns")
    # A command that is flushed already is held by something else.
    lasts = lasts[~np.isin(lasts, last_in_queue(program, in_queue(program))[submits])]
    lasts = lasts[~program.values("blocking")[lasts]]
    flushed = flushed_after(program, marked(len(program), lasts))
    if len(flushed) == len(program):
        return None
    return flushed, [step("add a flush", program, lasts, phrase(program, "flush"))]


def _smaller_launches(stuck: Prediction) -> tuple[Trace, list[Change]] | None:
    program, kinds, steps = stuck.program, families(stuck.simulation.program), []
    spins = program.known("group_wait") & program.known("work_items")
    for kind in np.unique(kinds[spins]):
        alike = spins & (kinds == kind)
        facts = stuck.result.spinner(int(alike.argmax()))
        if facts.safe_groups and facts.groups > facts.safe_groups:
            items = facts.safe_groups * facts.group_size
            text = Phrase(
                f"launch at most {facts.safe_groups} work-groups (a global size of {items}; the "
                f"limit is {facts.limit}), and let each loop over its share of the work"
                f"{condition(facts.holds_up_to)}."
            )
            steps.append(step("launch fewer work-groups", program, np.flatnonzero(alike), text))
            program = put(program, alike, work_items=items, global_size=None, local_size=None)
    note = "Assumes that fewer work-groups can do the same work by looping over it."
    return (program.with_notes(note), steps) if steps else None
