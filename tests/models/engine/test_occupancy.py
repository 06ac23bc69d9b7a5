"""Work-groups on a compute unit, against the cases that AMD's calculator gives."""

import pandas as pd
import pytest

import wavecast as wc

from helpers import row


def occupancy(device, **shape):
    trace = pd.DataFrame([row("kernel", flops=1e6, blocking=True, **shape)])
    prediction = wc.predict(trace, device)
    facts, hw = prediction.result.spinner(0), prediction.machine.device.values
    groups = facts.resident / hw.compute_units
    return groups, groups * -(-facts.group_size // hw.wave_size)


@pytest.mark.parametrize("device", ["tahiti", "pitcairn", "hawaii", "kaveri"])
@pytest.mark.parametrize(
    ("size", "vgprs", "sgprs", "lds_bytes", "groups", "waves"),
    [
        (64, 24, 46, 0, 40, 40),
        (128, 24, 46, 0, 16, 32),
        (192, 24, 46, 0, 13, 39),
        (256, 24, 46, 0, 10, 40),
        (256, 25, 46, 0, 9, 36),
        (256, 120, 46, 0, 2, 8),
        (256, 24, 62, 0, 8, 32),
        (256, 24, 46, 32768, 2, 8),
        (64, 24, 46, 4096, 16, 16),
    ],
)
def test_worked_cases(device, size, vgprs, sgprs, lds_bytes, groups, waves):
    shape = {"group_size": size, "vgprs": vgprs, "sgprs": sgprs, "lds_bytes": lds_bytes}
    assert occupancy(device, **shape) == (groups, waves)


def test_an_unknown_group_has_256_items_and_no_register_limit():
    assert occupancy("tahiti") == (10, 40)


def test_a_partly_empty_wave_takes_a_whole_slot():
    assert occupancy("tahiti", group_size=65) == (16, 32)


@pytest.mark.parametrize(("device", "groups"), [("tahiti", 28), ("hawaii", 25)])
def test_local_memory_is_rounded_to_the_granule(device, groups):
    assert occupancy(device, group_size=64, lds_bytes=2049) == (groups, groups)
