"""Choosing the neighbouring work-groups whose addresses are followed through the caches."""

from math import prod
from typing import NamedTuple

import numpy as np

from wavecast.describing.sampling import Sample
from wavecast.interpreter import Space
from wavecast.models.engine.residency import occupancy_of
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels.traffic import Chip
from wavecast.traces.table.trace import Array

WINDOW_LINES = 300_000
WINDOW_INSTRUCTIONS = 1_500_000
"""About the most that a window may log and run. They bound the time that a description takes."""
MOST_ROUNDS = 3
LEAST_STEPS = 8
"""If the whole chip's waves cannot take this many steps, those of a part of it do."""


class Window(NamedTuple):
    """Neighbouring work-groups, of which each runs so many steps, on a chip or a part of it."""

    groups: Array
    steps: int
    chip: Chip


def chip_for(sample: Sample, machine: Machine) -> Chip:
    device, needs, launch = machine.device.values, sample.prepared.resources, sample.launch
    given = sum(each.size or 0 for each in launch.arguments if each.kind == "local")
    size = prod(launch.local_size or ())
    fit = occupancy_of(device, size, needs.vgprs, needs.sgprs, needs.lds_bytes + given)
    return Chip(
        sample.prepared.family.geometry,
        min(device.compute_units, sample.groups),
        min(device.compute_units * max(fit.groups_per_cu, 1), sample.groups),
        device.memory_channels,
        device.l1_bytes,
        device.l2_bytes,
    )


def logged_share(sample: Sample) -> float:
    """Return the share of the whole work-groups' requests that came early enough to be logged."""
    made = sample.site_runs[sample.sites["space"] != Space.LOCAL].sum()
    return min(len(sample.whole.requests) / float(made), 1)


def choose_window(sample: Sample, chip: Chip) -> Window:
    """Return the largest window within the limits, if work-groups are like the sampled ones."""
    costs = _costs(sample)
    while chip.cus > 1 and chip.resident_groups * costs[:LEAST_STEPS][-1] > 1:
        chip = part_of(chip, 2)
    resident = chip.resident_groups
    steps = max(int(np.searchsorted(costs * resident, 1.0)), LEAST_STEPS)
    count = min(int(np.clip(1 / costs[-1], resident, MOST_ROUNDS * resident)), sample.groups)
    first = (sample.groups - count) // 2 // resident * resident
    # Work-groups may be longer than the sampled ones, and should not be cut short for that.
    is_whole = steps >= len(costs) and logged_share(sample) == 1
    return Window(first + np.arange(count), 2 * len(costs) if is_whole else steps - 1, chip)


def _costs(sample: Sample) -> Array:
    """Return the share of the limits that one work-group has used after each of its steps."""
    whole = sample.whole
    lines = np.bincount(whole.requests["step"], whole.requests["lines"]).cumsum()
    instructions = whole.instructions * logged_share(sample) * np.linspace(0, 1, len(lines) + 1)[1:]
    shares = np.maximum(lines / WINDOW_LINES, instructions / WINDOW_INSTRUCTIONS)
    return np.asarray(shares / whole.groups)


def part_of(chip: Chip, parts: int) -> Chip:
    return chip._replace(
        cus=max(round(chip.cus / parts), 1),
        resident_groups=max(round(chip.resident_groups / parts), 1),
        l2_share=chip.l2_share / parts,
    )
