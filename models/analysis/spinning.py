"""What to say of kernels whose work-groups wait for each other."""

import numpy as np

from wavecast.models.engine.residency import Spinner
from wavecast.models.engine.result import Result
from wavecast.models.lowering.program import Program
from wavecast.traces.table.trace import Array

RESOURCE_NAMES = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds_bytes": "bytes of local memory"}


def spins(kinds: Array) -> Array:
    return np.asarray(kinds["waits_for_all"] | (kinds["wait_stride"] > 0))


def families(program: Program) -> Array:
    """Number the rows so that launches which differ only in their durations are alike."""
    kind = program.rows["kind"]
    return np.asarray(kind - program.kinds["like"][kind])


def safe_launches(program: Program, result: Result) -> dict[int, int]:
    """Return the first row of each family of spinning kernel that ends, and how many of it do."""
    kind = families(program)
    rows = np.flatnonzero(spins(np.asarray(program.kinds))[kind] & result.ran)
    _, firsts, counts = np.unique(kind[rows], return_index=True, return_counts=True)
    return dict(sorted(zip(rows[firsts].tolist(), counts.tolist(), strict=True)))


def why_it_hangs(facts: Spinner) -> str:
    if facts.safe_groups is None:
        return "never ends"
    return (
        f"never ends: {facts.resident} of its {facts.groups} work-groups are resident (limited "
        f"by {facts.limit}) and spin on ones that never get a slot; the largest safe launch is "
        f"{facts.safe_groups} work-groups, or {facts.safe_groups * facts.group_size} work-items"
        f"{condition(facts.holds_up_to)}"
    )


def why_it_is_safe(kernel: str, facts: Spinner) -> str:
    largest = (
        "any launch is safe if work-groups start in ascending order, which AMD does not promise"
        if facts.safe_groups is None
        else f"the largest safe launch is {facts.safe_groups:,} work-groups, "
        f"or {facts.safe_groups * facts.group_size:,} work-items"
    )
    holds = condition(facts.holds_up_to)
    if facts.launch_holds_up_to != facts.holds_up_to:
        holds += f", and this launch is safe {limits_in_words(facts.launch_holds_up_to)}"
    return (
        f"The group_wait of {kernel} is safe and costs {round(facts.waiting_ns):,} ns: "
        f"it has {facts.groups:,} work-groups and {facts.resident:,} can be resident "
        f"(limited by {facts.limit}); {largest}{holds}."
    )


def limits_in_words(limits: dict[str, int]) -> str:
    """Return `up to 32 VGPRs and 46 SGPRs`."""
    amounts = [f"{limit:,} {RESOURCE_NAMES[name]}" for name, limit in limits.items()]
    listed = " and ".join(filter(None, [", ".join(amounts[:-1]), *amounts[-1:]]))
    return f"up to {listed}" if limits else "with any"


def unknown_in_words(limits: dict[str, int]) -> str:
    """Return `registers`, `local memory` or both."""
    names = ("local memory" if name == "lds_bytes" else "registers" for name in limits)
    return " and ".join(dict.fromkeys(names))


def condition(limits: dict[str, int]) -> str:
    """Return the clause that must follow a count of resident work-groups, if one must."""
    if not limits:
        return ""
    return (
        f"; the kernel's use of {unknown_in_words(limits)} is unknown, and that figure holds "
        f"only {limits_in_words(limits)}"
    )
