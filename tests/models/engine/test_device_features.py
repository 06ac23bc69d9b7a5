"""Child launches, atomics and partitions."""

import pandas as pd
import pytest

import wavecast as wc

from helpers import kernel, predict_rows, row, spans

# Each of these keeps its resource busy for 512 ns.
RATES = {"atomics_per_cycle": 8, "gds_atomics_per_cycle": 2, "svm_atomic_ns": 4}
WORK = {"atomics": 8000, "gds_atomics": 2000, "svm_atomics": 128}


def counting(column, queue=0, **columns):
    return row("kernel", work_items=1024, queue=queue, **{column: WORK[column]}, **columns)


def arithmetic(time_ns, queue=0, **columns):
    return row("kernel", flops=1000 * time_ns, work_items=10240, queue=queue, **columns)


def timeline(rows, runtime="eager", **settings):
    prediction = predict_rows(rows, runtime, svm_atomics=True, **RATES, **settings)
    assert prediction.status == "ok", prediction.reason
    return spans(prediction)


def test_children_pay_the_devices_launch_cost_and_not_the_hosts():
    rows = [kernel(100), kernel(50, from_device=True), kernel(50, from_device=True)]
    times = timeline(rows, child_launch_ns=7, kernel_call_ns=1000, launch_ns=500)
    assert times == [(1500, 1600), (1607, 1657), (1664, 1714)]


def test_children_need_no_flush_of_their_own():
    rows = [kernel(100), row("flush"), kernel(50, from_device=True)]
    assert timeline(rows, "catalyst") == [(0, 100), None, (100, 150)]


def test_a_child_needs_a_parent():
    with pytest.raises(wc.InputError, match="no earlier kernel of its queue can launch it"):
        predict_rows([kernel(100, 1), kernel(50, from_device=True)])


@pytest.mark.parametrize("first", WORK)
@pytest.mark.parametrize("second", WORK)
def test_kernels_share_each_kind_of_atomic_and_only_that(first, second):
    end_ns = 1024 if first == second else 512
    assert timeline([counting(first), counting(second, 1)]) == [(0, end_ns)] * 2


@pytest.mark.parametrize(("addresses", "end_ns"), [(1, 16384), (4, 4096), (1000, 512)])
def test_atomics_on_few_addresses_take_turns(addresses, end_ns):
    rows = [counting("atomics", atomic_addresses=addresses)]
    assert timeline(rows, atomic_cycles=4) == [(0, end_ns)]


@pytest.mark.parametrize(
    ("columns", "has", "lacks", "key"),
    [
        ({"from_device": True}, "hawaii", "tahiti", "device.device_enqueue"),
        ({"from_device": True}, "kaveri", "hawaii-linux", "device.device_enqueue"),
        ({"svm_atomics": 10}, "kaveri", "hawaii", "device.svm_atomics"),
        ({"gds_atomics": 10}, "tahiti", "hawaii-linux", "device.gds_counters"),
    ],
)
def test_a_feature_that_the_device_lacks_is_unsupported(columns, has, lacks, key):
    frame = pd.DataFrame([kernel(100), kernel(100, name="needy", **columns), row("finish")])
    assert wc.predict(frame, has).status == "ok"
    refused = wc.predict(frame, lacks)
    assert (refused.status, refused.makespan_ns) == ("unsupported", None)
    assert refused.reason.startswith("kernel 'needy' (id 1)")
    assert key in refused.reason


def test_a_partition_lets_a_short_kernel_pass_a_long_one():
    assert timeline([arithmetic(9000), arithmetic(1000, 1)]) == [(0, 9000), (0, 10_000)]
    rows = [arithmetic(9000, partition=0), arithmetic(1000, 1, partition=1)]
    assert timeline(rows) == [(0, 18_000), (0, 2000)]


def test_partitions_without_a_share_split_the_rest():
    rows = [arithmetic(1000, queue, partition=queue) for queue in range(3)]
    rows[1]["partition_share"] = 0.5
    assert timeline(rows) == [(0, 4000), (0, 2000), (0, 4000)]


def test_partitions_still_share_dram():
    stream = row("kernel", dram_bytes=100_000, work_items=1024)
    rows = [stream | {"queue": number, "partition": number} for number in range(2)]
    assert timeline(rows) == [(0, 2000)] * 2


def test_there_are_no_more_partitions_than_cus():
    refused = predict_rows([kernel(10, partition=number) for number in range(5)])
    assert (refused.status, refused.reason) == (
        "unsupported",
        "5 partitions are more than there are CUs",
    )
