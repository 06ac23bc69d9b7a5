"""What kernels do to each other, by the mechanisms that were measured on an H100."""

import pandas as pd
import pytest

import wavecast as wc

from helpers import DATA, round_machine, row, spans

MS = 1_000_000


def kernel(queue, groups, solo_ns=MS, group_size=256, **more):
    shape = {"work_items": groups * group_size, "group_size": group_size}
    return row("kernel", queue=queue, solo_ns=solo_ns, **shape, **more)


def times(rows, machine="h100", **settings):
    """Return each command's start and end, by row."""
    overrides = {f"device.{key}": value for key, value in settings.items()}
    return spans(wc.predict(pd.DataFrame(rows), machine, overrides))


def arithmetic(queue, groups, **more):
    """Four waves in a work-group, each of which keeps its vector unit busy for 1,000 ns."""
    return row("kernel", queue=queue, work_items=groups * 256, flops=groups * 250_000, **more)


def test_a_kernel_that_waited_for_slots_is_crowded_on_few_cus():
    rows = [arithmetic(0, 40), arithmetic(1, 4)]
    assert times(rows, round_machine())[1][1] == 10_000 + 1000
    # An even share of one, and 4 / sqrt(4 waves) more.
    assert times(rows, round_machine(), crowding_groups=4)[1][1] == 10_000 + 3000


def test_a_kernel_that_finds_room_is_not_crowded():
    rows = [arithmetic(0, 4), arithmetic(1, 4)]
    assert times(rows, round_machine(), crowding_groups=4) == times(rows, round_machine())


def test_a_kernel_is_not_crowded_by_its_own_earlier_rounds():
    assert times([arithmetic(0, 44)], round_machine(), crowding_groups=4)[0] == (0, 11_000)


def test_a_kernel_that_needs_more_local_memory_waits_and_then_fills_the_first_empty_cu():
    rows = [arithmetic(0, 4), arithmetic(1, 4, lds_bytes=4096)]
    assert times(rows, round_machine())[1][1] == 2000
    split = times(rows, round_machine(), lds_step_bytes=16384)
    assert [end_ns for _, end_ns in split] == [1000, 1000 + 4000]


def test_who_waits_for_local_memory_is_as_probed():
    probes = pd.read_parquet(DATA / "h100-contention-probes.parquet")
    probes = probes[probes.experiment == "local memory"].iloc[::5]

    def waits(probe):
        older = kernel(0, 132, MS, probe.older_group_size, lds_bytes=probe.older_lds_bytes)
        newcomer = kernel(1, 32, MS // 100, probe.group_size, lds_bytes=probe.lds_bytes)
        return times([older, newcomer])[1][1] > MS

    agrees = [waits(probe) == (probe.waited > 0.5) for probe in probes.itertuples()]
    assert sum(agrees) > 0.9 * len(agrees) > 100


def test_nvidias_one_byte_of_local_memory_is_none():
    rows = [kernel(0, 132), kernel(1, 32, MS // 100, 64, lds_bytes=1)]
    assert times(rows)[1][1] < MS / 10


def test_a_kernel_of_unknown_work_is_slowed_by_one_that_streams():
    rows = [kernel(0, 32), kernel(1, 20_000, 10 * MS, dram_bytes=29e9)]
    assert times(rows)[0][1] > 3 * MS
    assert times(rows, typical_stall_share=0)[0][1] < 1.05 * MS


def test_kernels_of_unknown_work_share_memory_without_sharing_a_cu():
    rows = [kernel(queue, 66, group_size=1024) for queue in range(2)]
    assert times(rows)[0][1] > 1.2 * MS
    assert times(rows, typical_dram_load=0)[0][1] < 1.05 * MS


@pytest.mark.parametrize(("dram_bytes", "slowdown"), [(8e6, 2), (80e6, 1)])
def test_data_that_stay_in_the_cache_alone_are_lost_beside_another_kernel(dram_bytes, slowdown):
    small = kernel(0, 8, round(dram_bytes / 40), dram_bytes=dram_bytes)
    start_ns, end_ns = times([small, kernel(1, 8, 10 * MS, dram_bytes=100e6)])[0]
    assert (end_ns - start_ns) / small["solo_ns"] == pytest.approx(slowdown, rel=0.1)
    start_ns, end_ns = times([small])[0]
    assert end_ns - start_ns == pytest.approx(small["solo_ns"], abs=1)


@pytest.mark.parametrize(("op", "slowdown"), [("read", 1.5), ("write", 1)])
def test_only_downloads_are_dragged_by_a_full_dram(op, slowdown):
    moving = row(op, queue=1, bytes=5e7, host_memory="pinned", solo_ns=MS)
    rows = [kernel(0, 20_000, 10 * MS, dram_bytes=29e9), moving]
    start_ns, end_ns = times(rows, dram_drag=0.5)[1]
    assert (end_ns - start_ns) / MS == pytest.approx(slowdown, abs=0.04)


def wait_behind_a_long_upload(awaited, queue=2, runtime="nvidia"):
    """Return when a command starts that waits for *awaited*, which follows an unrelated upload."""
    upload = row("write", queue=0, bytes=5e8, host_memory="pinned", solo_ns=10 * MS)
    rows = [upload, awaited, kernel(queue, 8, wait_for=[1])]
    return spans(wc.predict(pd.DataFrame(rows), "h100", {"runtime": runtime}))[2][0]


def test_under_nvidia_a_wait_for_a_kernel_is_one_for_all_earlier_commands():
    assert wait_behind_a_long_upload(kernel(1, 8)) > 10 * MS


def test_no_other_wait_is():
    download = row("read", queue=1, bytes=5e7, host_memory="pinned", solo_ns=MS)
    assert wait_behind_a_long_upload(download) < 2 * MS
    assert wait_behind_a_long_upload(kernel(1, 8), queue=1) < 2 * MS
    assert wait_behind_a_long_upload(kernel(1, 8), runtime="eager") < 2 * MS


def test_an_earlier_command_that_a_user_event_holds_back_causes_no_deadlock():
    rows = [
        row("marker", user_event=True),
        kernel(0, 8, wait_for=[0]),
        kernel(1, 8),
        kernel(2, 8, wait_for=[2], blocking=True),
        row("host", solo_ns=1, signals=0),
    ]
    assert wc.predict(pd.DataFrame(rows), "h100").status == "ok"
