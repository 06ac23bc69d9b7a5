"""A row's time alone on the round machine, and how a duration carries to another device."""

import pandas as pd
import pytest

import wavecast as wc

from helpers import round_machine, row

FULL = {"work_items": 40 * 256, "group_size": 256}
"""Exactly one round of work-groups."""


def launch(**columns):
    return row("kernel", **(FULL | columns))


def pinned(op, size, **columns):
    return row(op, bytes=size, host_memory="pinned", **columns)


def time_alone(call, source=None, **settings):
    source = round_machine(**source or {})
    prediction = wc.predict(pd.DataFrame([call]), round_machine(**settings), recorded_on=source)
    timed = prediction.timeline.iloc[0]
    assert timed["end_ns"] - timed["start_ns"] == timed["solo_ns"]
    return timed["solo_ns"]


@pytest.mark.parametrize(
    ("call", "settings", "expected_ns"),
    [
        (launch(flops=1e6), {}, 1000),
        (launch(flops=1e6), {"kernel_overhead_ns": 70}, 1070),
        (launch(flops=1e6), {"alu_efficiency": 0.5}, 2000),
        (launch(flops_f64=1e6), {"f64_rate": 0.25}, 4000),
        (launch(alu_ops=1e6), {}, 2000),
        (launch(dram_bytes=1e6), {}, 10_000),
        (launch(dram_bytes=1e6), {"memory_efficiency": 0.8}, 12_500),
        (launch(flops=1e6, dram_bytes=1e6), {}, 10_000),
        (launch(flops=2e7, dram_bytes=1e6), {}, 20_000),
        (launch(cache_bytes=1e6), {}, 2000),
        (launch(local_bytes=1e6), {}, 1000),
        (launch(flops=1e3), {"group_dispatch_ns": 10}, 400),
        # The 41st group runs alone, on one CU.
        (launch(flops=41e5, work_items=41 * 256), {}, 4400),
        # One wave has one of the 16 SIMDs, however few of its lanes work.
        (launch(flops=1e6, work_items=64, group_size=64), {}, 16_000),
        (launch(flops=1e6, work_items=32, group_size=32), {}, 32_000),
        # One wave cannot hide DRAM's latency.
        (launch(dram_bytes=1e6, work_items=64, group_size=64), {}, 40_000),
        (
            launch(flops=1e6, dram_bytes=1e6, work_items=64, group_size=64),
            {"stall_exposure": 0.5},
            48_000,
        ),
    ],
)
def test_kernel_time_from_work(call, settings, expected_ns):
    assert time_alone(call, **settings) == expected_ns


@pytest.mark.parametrize(
    ("call", "settings", "expected_ns"),
    [
        (pinned("write", 10**6), {}, 100_000),
        (pinned("read", 10**6), {"transfer_setup_ns": 500}, 100_500),
        (pinned("map", 10**6), {}, 100_000),
        (pinned("unmap", 10**6), {}, 100_000),
        # Both ends of an APU's transfer are in its DRAM.
        (pinned("write", 10**6), {"shares_host_memory": True, "link_gb_s": 80}, 20_000),
        # Staged: the slower of the link and the host's copy.
        (row("write", bytes=10**5), {}, 10_000),
        (row("write", bytes=10**5), {"host_memory_gb_s": 10}, 20_000),
        # Pinned on the fly: pinning, then the last piece over the link.
        (row("write", bytes=10**6), {}, 300_000),
        (row("write", bytes=10**6), {"pin_piece_bytes": 250_000}, 225_000),
        (row("map", bytes=10**6, host_memory="zero_copy"), {"transfer_setup_ns": 500}, 0),
        (row("read", bytes=10**6, host_memory="zero_copy"), {}, 20_000),
        (row("copy", bytes=4096 * 400), {}, 32_768),
        (row("fill", bytes=4096 * 400), {}, 16_384),
        (row("host", flops=1e6), {}, 10_000),
        (row("host", flops=1e6, dram_bytes=3e6), {}, 30_000),
    ],
)
def test_time_of_transfers_copies_and_host_work(call, settings, expected_ns):
    assert time_alone(call, **settings) == expected_ns


@pytest.mark.parametrize("solo_ns", [0, 1, 777, 10**12])
@pytest.mark.parametrize("call", [row("kernel"), launch(flops=1e6), pinned("read", 10**4)])
def test_a_duration_holds_on_its_own_device(call, solo_ns):
    overheads = {"kernel_overhead_ns": 30, "transfer_setup_ns": 50}
    assert time_alone(call | {"solo_ns": solo_ns}, overheads, **overheads) == solo_ns


@pytest.mark.parametrize(
    ("call", "settings", "expected_ns"),
    [
        (launch(solo_ns=1000, flops=1e6), {"compute_units": 8}, 500),
        (launch(solo_ns=1000, flops=1e6), {"memory_gb_s": 400}, 1000),
        (launch(solo_ns=1000, dram_bytes=1e5), {"memory_gb_s": 50}, 2000),
        (launch(solo_ns=1000, dram_bytes=1e5), {"compute_units": 8}, 1000),
        (launch(solo_ns=1000, flops=25e4, work_items=256), {"compute_units": 8}, 1000),
        # Time of unknown make-up takes the geometric mean of the two ratios.
        (row("kernel", solo_ns=1000), {"compute_units": 16}, 500),
        (row("kernel", solo_ns=1000), {"compute_units": 16, "memory_gb_s": 400}, 250),
        (launch(solo_ns=3000, flops=1e6), {"clock_mhz": 4 * 1953.125}, 250 + 1000),
        # Of a transfer, only what the link explains is rescaled.
        (pinned("read", 10**4, solo_ns=5000), {"link_gb_s": 20}, 500 + 4000),
        (row("host", solo_ns=1000), {"compute_units": 8, "host_gflops": 1}, 1000),
        # Of host work and host copies, what the CPU's rates explain is rescaled.
        (row("host", solo_ns=1500, flops=1e5), {"host_gflops": 200}, 500 + 500),
        (
            row("read", solo_ns=300, bytes=10**4, host_memory="zero_copy"),
            {"host_memory_gb_s": 50},
            400 + 100,
        ),
    ],
)
def test_rescaling(call, settings, expected_ns):
    assert time_alone(call, **settings) == expected_ns


def test_the_fixed_overhead_is_replaced_and_not_scaled():
    call, source = launch(solo_ns=1100, flops=1e6), {"kernel_overhead_ns": 100}
    assert time_alone(call, source, kernel_overhead_ns=30, compute_units=8) == 530


def test_without_a_source_durations_hold_on_the_base_device_and_overrides_rescale_them():
    trace = pd.DataFrame([launch(solo_ns=1000, flops=1e6)])
    prediction = wc.predict(trace, round_machine(), {"device.compute_units": 8})
    assert prediction.makespan_ns == 500
    assert "taken to hold on hawaii" in prediction.notes[0]


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("kernel", "neither a duration nor any work"),
        ("write", "neither a duration nor a size"),
        ("host", "no duration"),
    ],
)
def test_an_unknown_cost_is_an_error_and_never_zero(op, cause):
    with pytest.raises(wc.InputError, match=cause):
        time_alone(row(op))
