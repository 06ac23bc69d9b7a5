"""Each edit on a program whose result can be worked out by hand."""

import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.edits import Declined

from helpers import kernel, round_machine, row, transfer

EAGER = round_machine(dma_by_direction=True)
FINISH = row("finish")


def edited(rows, machine=EAGER, **edits):
    return wc.edit(pd.DataFrame(rows), edits, machine)


def column(trace, name):
    return trace.to_arrow()[name].to_pylist()


def makespan(trace, machine=EAGER):
    return wc.predict(trace, machine).makespan_ns


def stage(name, **columns):
    return [
        transfer("write", 1200, writes=[name], **columns),
        kernel(
            1200, name="scan", work_items=10240 * 12, group_size=256, reads=[name], writes=[name]
        ),
        transfer("read", 1200, reads=[name], **columns),
    ]


def test_neutral_values_change_nothing():
    trace = wc.read_trace(pd.DataFrame([*stage("a"), FINISH]))
    neutral = {"edit.queues": 1, "chunks": 1, "flush": False, "cpu_share": 0, "scale.scan": 1}
    same = wc.edit(trace, {**neutral, "launch_loop": False, "host_memory": None, "partition": 1})
    assert same.to_arrow().equals(trace.to_arrow(), check_metadata=True)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"queus": 2}, "did you mean 'queues'"),
        ({"queues": 0}, "queues: 0 should be greater"),
        ({"queues": True}, "give a number"),
        ({"scale.scam": 2}, "did you mean 'scan'"),
        ({"host_memory": "fast"}, "'pinned'"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(edits, message):
    with pytest.raises(wc.InputError, match=message):
        edited(stage("a"), **edits)


def test_independent_chains_go_to_queues_of_their_own():
    rows = [*stage("a"), *stage("b"), FINISH]
    spread = edited(rows, queues=2).to_pandas().set_index("id")
    assert list(spread.queue[range(6)]) == [0, 0, 0, 1, 1, 1]
    assert sorted(spread.queue[spread.op == "finish"]) == [0, 1]
    assert (makespan(edited(rows)), makespan(edited(rows, queues=2))) == (7200, 4800)


def test_commands_of_unknown_buffers_keep_their_queue():
    same = edited([kernel(10), kernel(10), FINISH], queues=2)
    assert column(same, "queue") == [0, 0, 0]
    assert "Give `reads` and `writes`" in same.metadata.notes[0]


def test_a_flush_lets_the_host_work_beside_a_kernel():
    lazy, rows = round_machine("catalyst"), [kernel(400), row("host", solo_ns=300), FINISH]
    assert [makespan(edited(rows, flush=flush), lazy) for flush in (False, True)] == [700, 400]


def test_a_transfer_blocks_where_the_host_may_touch_its_memory():
    rows = [*stage("a", blocking=True), row("host", solo_ns=5), *stage("b", blocking=True), FINISH]
    blocking = edited(rows, nonblocking=True).to_pandas().query("blocking == True")
    assert list(blocking.id) == [2]


def test_a_download_of_a_flag_still_blocks():
    rows = [kernel(10), row("read", bytes=4, blocking=True), kernel(10), FINISH]
    assert column(edited(rows, nonblocking=True), "blocking")[1]


def test_a_dropped_wait_leaves_its_host_time():
    rows = [kernel(10), row("finish", lead_ns=7), kernel(10, lead_ns=1), FINISH]
    fewer = edited(rows, drop_waits=True)
    assert (column(fewer, "id"), column(fewer, "lead_ns")) == ([0, 2, 3], [None, 8, None])


def test_a_wait_between_queues_becomes_a_wait_list():
    fewer = edited([kernel(10), FINISH, kernel(10, 1), row("finish", queue=1)], drop_waits=True)
    assert column(fewer, "op") == ["kernel", "flush", "kernel", "finish"]
    assert column(fewer, "wait_for")[2] == [0]


def test_pinning_removes_what_the_link_does_not_explain():
    rows = [row("read", bytes=1000, solo_ns=900, blocking=True)]
    assert makespan(edited(rows, host_memory="pinned")) == 100


def test_zero_copy_moves_the_traffic_into_the_kernel():
    slow_bus = round_machine(host_read_gb_s=5, host_write_gb_s=5)
    mapped = edited([*stage("a"), FINISH], slow_bus, host_memory="zero_copy")
    assert column(mapped, "op")[:3] == ["unmap", "kernel", "map"]
    assert makespan(mapped, slow_bus) == 2400


def test_chunks_on_several_queues_overlap():
    split = edited([*stage("a"), FINISH], chunks=3, queues=3)
    assert makespan(split) == 1200 + 2 * 400
    assert split.metadata.notes[0].startswith("Assumes that kernel 'scan' can be split")


def test_a_kernel_too_small_to_fill_the_gpu_gains_nothing_from_splitting():
    rows = [transfer("write", 10), kernel(1000, work_items=256), FINISH]
    split = edited(rows, chunks=2).to_pandas()
    assert list(split.solo_ns[split.op == "kernel"]) == [1000, 1000]


def test_a_later_kernel_uses_every_part_of_a_split_buffer():
    rows = [*stage("a"), kernel(10, reads=["a"], writes=["b"]), FINISH]
    assert column(edited(rows, chunks=2), "reads")[-2] == ["a#0", "a#1"]


def test_a_persistent_kernel_fits_the_device_and_pays_for_its_barriers():
    machine = round_machine(group_handoff_ns=100, atomic_cycles=1e-6)
    rows = [kernel(1000, work_items=102400, group_size=256), FINISH] * 3
    merged = edited(rows, machine, launch_loop="persistent")
    assert column(merged, "work_items") == [40 * 256, None]
    assert makespan(merged, machine) == 3200


def test_the_device_launches_all_but_the_first_kernel():
    moved = edited([kernel(10), FINISH] * 3, launch_loop="device").to_pandas()
    assert list(moved.id[moved.from_device.fillna(False)]) == [2, 4]


def test_the_cpu_works_beside_the_gpu():
    rows = [row("kernel", work_items=102400, group_size=256, flops=1e6), FINISH]
    shared = edited(rows, cpu_share=0.1)
    assert column(shared, "flops") == [9e5, None, 1e5, None]
    assert makespan(shared) == 1000


def test_partitions_and_scaling():
    rows = [kernel(100, name="a.b"), kernel(100, 1), FINISH, row("finish", queue=1)]
    assert column(edited(rows, partition=True), "partition") == [0, 1, None, None]
    assert makespan(edited(rows, **{"scale.a.b": 2.5})) == 250


def test_each_kernel_is_scaled_by_its_own_factor():
    rows = [*(kernel(100, name=name) for name in ("a", "b", "c", "a", None)), FINISH]
    scaled = edited(rows, scale={"b": 3, "a": 0.5, "c": None})
    assert column(scaled, "solo_ns") == [50, 300, 100, 50, 100, None]


@pytest.mark.parametrize(
    "edits", [{"chunks": 2}, {"launch_loop": "device"}, {"cpu_share": 0.5}, {"partition": 2}]
)
def test_an_edit_with_nothing_to_work_on_declines(edits):
    with pytest.raises(Declined, match=f"edit {next(iter(edits))}: "):
        edited([kernel(10), FINISH], **edits)


def test_a_program_of_several_threads_keeps_its_waits():
    rows = [kernel(10), FINISH, kernel(10, thread=1), row("finish", thread=1)]
    same = edited(rows, drop_waits=True)
    assert len(same) == 4
    assert "several threads" in same.metadata.notes[0]


@pytest.mark.parametrize("device", ["tahiti", "hawaii"])
@pytest.mark.parametrize("times_ms", [(10, 10, 10), (10, 30, 10), (20, 5, 5), (5, 5, 20)])
def test_a_queue_for_each_stage_reaches_the_pipeline_formula(device, times_ms):
    up, work, down = (ms * 10**6 // 4 for ms in times_ms)
    rows = []
    for name in "abcd":
        rows += [
            row("write", solo_ns=up, host_memory="pinned", writes=[name]),
            row("kernel", solo_ns=work, reads=[name], writes=[name]),
            row("read", solo_ns=down, host_memory="pinned", reads=[name]),
        ]
    trace = edited([*rows, FINISH], device, stages=True)
    assert list(trace.values("queue")[trace.is_command]) == [0, 2, 1] * 4
    formula_ns = up + work + down + 3 * max(up, work, down)
    assert makespan(trace, device) == pytest.approx(formula_ns, rel=0.05)


def two_threads(first, second):
    rows = [
        {**call, "thread": thread, "queue": thread}
        for pair in zip(first, second, strict=True)
        for thread, names in enumerate(pair)
        for call in (kernel(100, reads=[], writes=[names]), FINISH)
    ]
    return wc.read_trace(pd.DataFrame(rows))


def test_threads_that_share_nothing_are_edited_one_by_one():
    before = two_threads("ab", "cd")
    after = wc.edit(before, {"drop_waits": True, "queues": 2}, EAGER)
    kernels = after.to_pandas().query("op == 'kernel'")
    assert kernels[["id", "thread", "queue"]].to_numpy().tolist() == [
        [0, 0, 0],
        [2, 1, 2],
        [4, 0, 1],
        [6, 1, 3],
    ]
    assert len(set(after.ids)) == len(after)
    assert (makespan(before), makespan(after)) == (200, 100)
    assert any("threads hand each other no data" in note for note in after.metadata.notes)


def test_threads_that_share_a_buffer_are_left_alone():
    before = two_threads("ab", "ca")
    after = wc.edit(before, {"drop_waits": True, "queues": 2}, EAGER)
    assert after.columns is before.columns


def test_an_edit_takes_the_devices_by_the_names_that_predict_does():
    rows, edits = pd.DataFrame([*stage("a"), FINISH]), {"chunks": 2}
    devices = {"device": "hawaii", "recorded_on": "kaveri"}
    direct = wc.predict(rows, edits=edits, **devices)
    assert wc.predict(wc.edit(rows, edits, **devices), **devices).makespan_ns == direct.makespan_ns


def test_chunks_of_unnamed_buffers_wait_for_the_whole_stage_before():
    shape = {"work_items": 10240, "group_size": 256}
    kernels = [kernel(1000, name=name, **shape) for name in ("first", "second")]
    rows = [transfer("write", 4000), *kernels, transfer("read", 4000), FINISH]
    times = wc.predict(edited(rows, chunks=2, queues=2), EAGER).timeline.groupby("name")
    assert times.start_ns.min()["second"] >= times.end_ns.max()["first"]


def test_a_wait_stays_if_the_host_then_uses_a_kernels_buffer():
    rows = [kernel(10, reads=[], writes=["a"]), FINISH, row("host", solo_ns=5, reads=["a"])]
    assert column(edited([*rows, kernel(10), FINISH], drop_waits=True), "op")[1] == "finish"


@pytest.mark.parametrize(
    "on_host",
    [
        {"host_read_bytes": 5000},
        {"host_read_bytes": 5000, "host_buffers": ["b"], "uncached": True},
        {"host_memory": "zero_copy", "bytes": 5000},
    ],
)
def test_zero_copy_adds_to_the_traffic_that_a_kernel_has_already(on_host):
    slow_bus = round_machine(host_read_gb_s=5, host_write_gb_s=5, shares_host_memory=True)
    upload, scan, download = stage("a")
    rows = [upload, scan | {"reads": ["a", "b"], **on_host}, download, FINISH]
    mapped = edited(rows, slow_bus, host_memory="zero_copy")
    assert column(mapped, "host_read_bytes")[1] == 5000 + 12000
    assert makespan(mapped, slow_bus) == 1000 + 2400
    if "host_buffers" in on_host:
        assert column(mapped, "host_buffers")[1] == ["b", "a"]
        assert not mapped.has("uncached")


def test_zero_copy_does_not_count_a_buffer_in_host_memory_twice():
    upload, scan, download = stage("a")
    rows = [upload, scan | {"host_read_bytes": 12000, "host_buffers": ["a"]}, download, FINISH]
    assert column(edited(rows, host_memory="zero_copy"), "host_read_bytes")[1] == 12000


@pytest.mark.parametrize(("read_gb_s", "expected_ns"), [(1, 10_000), (100, 3000)])
def test_a_measured_kernel_on_zero_copy_memory_takes_its_own_time_or_the_buses(
    read_gb_s, expected_ns
):
    rows = [transfer("write", 1000, writes=["a"]), kernel(3000, reads=["a"], writes=[])]
    source, target = round_machine(host_read_gb_s=1), round_machine(host_read_gb_s=read_gb_s)
    edits = {"host_memory": "zero_copy"}
    edited = wc.predict(pd.DataFrame(rows), target, recorded_on=source, edits=edits)
    assert edited.makespan_ns == expected_ns
