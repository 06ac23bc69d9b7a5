"""Work-groups that wait for each other. The round machine holds 40 groups of 256 items."""

import pandas as pd
import pytest

import wavecast as wc

from helpers import predict_rows, row, spans


def spinner(group_wait, groups, queue=0, **columns):
    """Return a kernel in which a work-group takes 100 ns of its CU's ALUs."""
    shape = {"work_items": 256 * groups, "group_size": 256, "flops": 25_000 * groups}
    return row("kernel", group_wait=group_wait, queue=queue, **{**shape, **columns})


def test_a_barrier_costs_a_count_and_a_hand_off_each_time():
    # 40 atomics of 25 cycles take 512 ns.
    settings = {"atomic_cycles": 25, "group_handoff_ns": 88}
    assert predict_rows([spinner("all", 40)], **settings).makespan_ns == 1000 + 600
    assert predict_rows([spinner("all", 40, group_barriers=3)], **settings).makespan_ns == 2800


@pytest.mark.parametrize(
    ("columns", "resident", "limit"),
    [
        ({}, 40, "wave slots"),
        ({"vgprs": 128}, 8, "VGPRs"),
        ({"lds_bytes": 20_000}, 12, "local memory"),
    ],
)
def test_a_barrier_deadlocks_one_work_group_past_what_is_resident(columns, resident, limit):
    assert predict_rows([spinner("all", resident, **columns)]).status == "ok"
    stuck = predict_rows([spinner("all", resident + 1, **columns), row("finish")])
    assert (stuck.status, stuck.makespan_ns) == ("deadlock", None)
    assert f"{resident} of its {resident + 1} work-groups are resident" in stuck.reason
    assert f"limited by {limit}" in stuck.reason
    assert f"safe launch is {resident} work-groups, or {256 * resident} work-items" in stuck.reason


def test_waiting_for_the_work_group_before_is_safe_and_serial():
    assert predict_rows([spinner("-1", 1000)], group_handoff_ns=7).makespan_ns == 100_000 + 999 * 7


def test_a_front_crosses_a_grid():
    # A grid of 128 by 2 has 129 diagonals.
    prediction = predict_rows([spinner("-1 -128", 256)], group_handoff_ns=7)
    assert prediction.makespan_ns == 129 * 100 + 128 * 7


def test_waiting_for_a_later_work_group_is_safe_until_every_resident_one_does():
    assert predict_rows([spinner("+64", 103)]).status == "ok"
    stuck = predict_rows([spinner("+64", 104)])
    assert stuck.status == "deadlock"
    assert "the largest safe launch is 103 work-groups" in stuck.reason


def test_waiting_in_both_directions_is_as_fragile_as_a_barrier():
    statuses = [predict_rows([spinner("-1 +1", groups)]).status for groups in (40, 41)]
    assert statuses == ["ok", "deadlock"]


def test_a_barrier_spins_while_another_kernel_holds_its_slots():
    # The barrier's 40 atomics take 512 ns.
    rows = [spinner(None, 20), spinner("all", 40, 1)]
    assert spans(predict_rows(rows, atomic_cycles=25)) == [(0, 500), (0, 500 + 1512)]


def test_a_deadlocked_kernel_keeps_others_out():
    stuck = predict_rows([spinner("all", 41), spinner(None, 4, 1), row("finish", queue=1)])
    assert "waits for the slots or the ring of kernel (id 0); kernel (id 0) never" in stuck.reason


def test_a_partition_lowers_the_largest_safe_launch():
    stuck = predict_rows([spinner("all", 11, partition=0, partition_share=0.25)])
    assert "the largest safe launch is 10 work-groups" in stuck.reason


@pytest.mark.parametrize(
    ("cus", "size", "lds_bytes", "measured", "predicted"),
    [
        (8, 1, 1, 256, 256),
        (8, 1, 32768, 16, 16),
        (8, 256, 1, 64, 64),
        (8, 256, 32768, 16, 16),
        (28, 1, 1, 896, 896),
        (28, 1, 32768, 48, 56),
        (28, 256, 1, 224, 224),
        (28, 256, 32768, 48, 56),
    ],
)
def test_sorensens_largest_barriers(cus, size, lds_bytes, measured, predicted):
    """Sorensen et al., OOPSLA 2016, table 3. The formula is an upper bound.

    Their register use is unknown; 32 VGPRs are chosen because that explains 32 waves a CU.
    """

    def status(groups, **columns):
        shape = {"work_items": groups * size, "group_size": size, "lds_bytes": lds_bytes}
        rows = [spinner("all", groups, **shape, **columns), row("finish")]
        return wc.predict(pd.DataFrame(rows), "kaveri", {"device.compute_units": cus}).status

    assert status(measured) == "ok"
    assert (status(predicted, vgprs=32), status(predicted + 1, vgprs=32)) == ("ok", "deadlock")
