"""Compiled code does not check its indices, so lowering checks those that it takes and emits."""

from wavecast.models.compiled.compiler import compiled
from wavecast.models.compiled.records import NONE
from wavecast.models.lowering.calls import write_scripts
from wavecast.models.lowering.program import Action
from wavecast.models.lowering.scripts import Draft, Rules


@compiled
def write_checked_scripts(draft: Draft, rules: Rules) -> bool:
    """Write the scripts. Return whether the engine can safely run them."""
    if not _rows_are_in_range(draft):
        return False
    write_scripts(draft, rules)
    return _steps_are_in_range(draft)


@compiled
def _rows_are_in_range(draft: Draft) -> bool:
    for row in range(len(draft.calls)):
        if not 0 <= draft.rows[row].queue < len(draft.queues):
            return False
        if not NONE <= draft.calls[row].signals < row:
            return False
        for index in range(draft.wait_offsets[row], draft.wait_offsets[row + 1]):
            if not 0 <= draft.waits[index] < row:
                return False
    return True


@compiled
def _steps_are_in_range(draft: Draft) -> bool:
    counts, rows = draft.counts[0], len(draft.rows)
    if counts.steps > len(draft.steps) or counts.actors > len(draft.scripts):
        return False
    for index in range(counts.steps):
        step = draft.steps[index]
        # A script only runs forwards, so it ends.
        if not (step.next == NONE or index < step.next < counts.steps):
            return False
        if not 0 <= step.stamp < draft.outline[0].stamps:
            return False
        if step.action != Action.NOTHING and not 0 <= step.row < rows:
            return False
    return True
