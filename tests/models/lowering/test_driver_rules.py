"""Each rule of the `catalyst` runtime, on and off, with timelines worked out by hand."""

import pandas as pd
import pytest

import wavecast as wc

from helpers import kernel, predict_rows, row, spans, transfer

MIB = 2**20
FINISH = row("finish")


def using(reads="-", writes="-"):
    return {"reads": reads, "writes": writes}


def host(solo_ns):
    return row("host", solo_ns=solo_ns)


def timeline(rows, **settings):
    prediction = predict_rows(rows, "catalyst", **settings)
    assert prediction.status == "ok", prediction.reason
    return [span for span in spans(prediction) if span]


def on_preset(rows, device, **overrides):
    return wc.predict(pd.DataFrame(rows), device, overrides)


RULES = {
    "lazy": ([kernel(50), host(100), FINISH], 0, 100, 0),
    "overlap_kernels": ([kernel(100, **using("a")), kernel(50, **using("a")), FINISH], 1, 0, 100),
    "overlap_copies": (
        [transfer("write", 100, writes="a"), kernel(50, **using("b")), FINISH],
        *(1, 0, 100),
    ),
    # The second kernel is stuck behind the worker, which waits for the first one's hazard.
    "engine_hazards_on_host": (
        [kernel(100, **using("a")), transfer("read", 10, reads="a"), kernel(50, **using()), FINISH],
        *(2, 100, 0),
    ),
    "honours_out_of_order": ([kernel(100, out_of_order=True), kernel(50), FINISH], 1, 0, 100),
    "events_by_batch": (
        [kernel(100), kernel(200), row("wait", wait_for=[0]), host(10)],
        *(2, 300, 100),
    ),
    # The host also holds a later transfer that has nothing to do with the event.
    "cross_queue_on_host": (
        [
            kernel(100, 1),
            kernel(300, **using("a")),
            kernel(10, wait_for=[0], **using("b")),
            host(500),
            FINISH,
        ],
        *(1, 0, 500),
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_can_be_switched(rule):
    rows, watched, on_ns, off_ns = RULES[rule]
    assert timeline(rows, **{rule: True})[watched][0] == on_ns
    assert timeline(rows, **{rule: False})[watched][0] == off_ns


def test_without_the_implied_flush_a_wait_on_another_queue_never_ends():
    rows = [kernel(100, 1), kernel(50, wait_for=[0]), FINISH]
    assert timeline(rows) == [(0, 100), (100, 150)]
    assert predict_rows(rows, "catalyst", waits_flush_producer=False).status == "deadlock"


def test_a_flush_after_an_event_ends_its_batch():
    rows = [kernel(100), row("flush"), kernel(200), row("flush"), row("wait", wait_for=[0])]
    assert timeline([*rows, host(10)])[2] == (100, 110)


def test_a_worker_drains_even_for_an_event_that_is_complete():
    rows = [kernel(10, 1, blocking=True), kernel(300, **using())]
    assert timeline([*rows, kernel(50, **using()), FINISH])[2] == (10, 60)
    assert timeline([*rows, kernel(50, wait_for=[0], **using()), FINISH])[2] == (310, 360)


def test_a_barrier_between_kernels_waits_for_all_earlier_ones():
    rows = [kernel(300, **using()), kernel(100, **using("-", "a")), kernel(50, **using("a"))]
    assert timeline([*rows, FINISH]) == [(0, 300), (0, 100), (300, 350)]


def test_a_full_hazard_list_forces_a_barrier():
    rows = [*(kernel(100, **using(name)) for name in "abc"), FINISH]
    assert timeline(rows, hazard_list_entries=2) == [(0, 100), (0, 100), (100, 200)]
    assert timeline(rows, hazard_list_entries=3) == [(0, 100)] * 3


@pytest.mark.parametrize("profiling", [False, True])
@pytest.mark.parametrize("device", ["tahiti", "pitcairn", "hawaii", "kaveri"])
@pytest.mark.parametrize("queue", [0, 1])
def test_profiling_removes_copy_overlap_in_one_queue_of_the_older_chips(device, profiling, queue):
    rows = [transfer("write", 10**6, writes="a"), kernel(10**6, queue, **using("b"))]
    rows += [row("flush"), row("finish", queue=queue)]
    copy, launch, *_ = spans(on_preset(rows, device, **{"runtime.profiling": profiling}))
    is_lost = profiling and queue == 0 and device in ("tahiti", "pitcairn")
    assert (launch[0] >= copy[1]) == is_lost


@pytest.mark.parametrize(
    ("device", "threshold"),
    [
        ("tahiti", 1.89e8),
        ("pitcairn", 1.28e8),
        ("hd7850", 8.8e7),
        ("hawaii", 2.82e8),
        ("kaveri", 3.7e7),
        ("llano", 4.8e6),
    ],
)
def test_the_first_work_threshold_is_that_of_amds_source(device, threshold):
    """The threshold is in work-items times dwords of code."""
    chip = wc.load_machine(device).device.values
    items = 4 * chip.simds_per_cu * 16 * chip.compute_units
    for share, status in ((0.99, "incomplete"), (1.01, "ok")):
        launch = kernel(1000, work_items=items, code_bytes=4 * int(share * threshold / items))
        assert on_preset([launch], device).status == status


def test_the_threshold_grows_by_half_and_resets_when_the_queue_drains():
    # The driver's estimate of each is 524 ns: two pass 1,000 ns, and then three pass 1,500.
    settings = {"work_threshold_ns": 1000, "max_work_threshold_ns": 9000}
    step = [kernel(10), host(100)]
    times = timeline([*step * 5, FINISH, *step * 2], **settings)
    assert [start for start, _ in times[::2]] == [100, 110, 400, 410, 420, 600, 610]


def test_a_launch_that_is_split_is_submitted():
    rows = [kernel(1000, work_items=2**22 + 64), host(5000), FINISH]
    assert timeline(rows)[0] == (0, 1000)
    assert timeline(rows, split_work_items=0)[0] == (5000, 6000)


@pytest.mark.parametrize(
    ("size", "memory", "span", "next_start_ns"),
    [
        # Staged and pre-pinned uploads wait for a flush, and move at the link's rate.
        (500_000, "pageable", (10**8, 10**8 + 50_000), 10**8),
        (10**7, "pinned", (10**8, 10**8 + 10**6), 10**8),
        # Pinned at 5 bytes a nanosecond, then moved at 10, and submitted at once.
        (10**7, "pageable", (0, 3 * 10**6), 10**8),
        # Four pieces: only the last one's move is not hidden behind pinning.
        (64 * MIB, "pageable", (0, round(64 * MIB / 5 + 16 * MIB / 10)), 10**8),
    ],
)
def test_the_path_of_an_upload(size, memory, span, next_start_ns):
    upload = row("write", bytes=size, host_memory=memory, writes="a")
    times = timeline([upload, kernel(10, **using()), host(10**8), FINISH])
    assert (times[0], times[1][0]) == (span, next_start_ns)


@pytest.mark.parametrize(("size", "holds"), [(16 * MIB, False), (16 * MIB + 1, True)])
def test_a_transfer_in_pieces_holds_the_worker(size, holds):
    upload, launch = timeline([row("write", bytes=size, writes="a"), kernel(9, **using()), FINISH])
    assert launch[0] == (upload[1] if holds else 0)


@pytest.mark.parametrize(("memory", "time_ns"), [("pinned", 100), ("zero_copy", 0)])
def test_mapping_copies_an_ordinary_buffer_and_not_one_on_the_host(memory, time_ns):
    rows = [transfer(op, 100, host_memory=memory) for op in ("map", "unmap")]
    assert timeline([*rows, FINISH]) == [(0, time_ns), (time_ns, 2 * time_ns)]


def test_a_map_goes_down_the_link_and_an_unmap_up():
    def beside_upload(op):
        return timeline(
            [transfer(op, 100), transfer("write", 100, 1), row("flush", queue=1), FINISH]
        )

    assert beside_upload("map") == [(0, 100), (0, 100)]
    assert beside_upload("unmap") == [(0, 200), (0, 200)]


def test_writing_a_buffer_on_the_host_is_a_memcpy_that_needs_no_dma_engine():
    rows = [transfer("write", 100, host_memory="zero_copy"), transfer("write", 100, 2)]
    assert timeline([*rows, row("finish", queue=2)]) == [(0, 20), (0, 100)]


def test_a_kernel_reaches_a_zero_copy_buffer_over_the_link():
    rates = {"host_read_gb_s": 10, "host_write_gb_s": 2.5}
    unmap = transfer("unmap", 1000, host_memory="zero_copy", writes="a")
    launch = row("kernel", flops=1, work_items=1024)
    assert timeline([unmap, launch | using("a"), FINISH], **rates)[1] == (0, 1000)
    assert timeline([unmap, launch | using("-", "a"), FINISH], **rates)[1] == (0, 4000)


@pytest.mark.parametrize(
    ("device", "uncached", "gb_s"),
    [("kaveri", False, 10), ("kaveri", True, 34.1 * 0.848), ("hawaii", True, 9.5)],
)
def test_only_an_apu_has_a_faster_bus_to_uncached_memory(device, uncached, gb_s):
    launch = row("kernel", host_read_bytes=1e9, uncached=uncached, work_items=2**22)
    (start_ns, end_ns), _ = spans(on_preset([launch, FINISH], device))
    assert 1e9 / (end_ns - start_ns) == pytest.approx(gb_s, rel=0.1)


def test_an_implicit_transfer_is_outside_every_queue():
    rows = [kernel(500), transfer("write", 100, implicit=True, blocking=True), host(50), FINISH]
    assert timeline(rows) == [(150, 650), (0, 100), (100, 150)]
    assert timeline(rows, max_queues=1) == timeline(rows)


@pytest.mark.parametrize("waiter", [row("wait"), kernel(0, 3)])
def test_a_wait_submits_each_queue_only_when_it_reaches_its_event(waiter):
    rows = [kernel(100), kernel(20, 1), kernel(50, 2), waiter | {"wait_for": [2, 0, 1]}]
    rows.append(row("finish", queue=3))
    assert timeline(rows)[:3] == [(50, 150), (150, 170), (0, 50)]
    assert timeline(rows, lazy=False)[:3] == [(0, 100), (0, 20), (0, 50)]
    prediction = predict_rows(rows, "catalyst")
    assert list(prediction.waits["not_flushed_ns"][:3]) == [50, 150, 0]
    assert list(prediction.critical_path["id"]) == [2, 0, 1]


def test_a_status_query_submits_all_its_queues_at_once():
    rows = [kernel(100), kernel(20, 1), row("flush", wait_for=[0, 1])]
    assert timeline(rows) == [(0, 100), (0, 20)]


def test_another_thread_can_submit_a_queue_that_a_wait_has_yet_to_reach():
    rows = [row("marker", user_event=True), kernel(100), row("wait", wait_for=[0, 1])]
    stuck = predict_rows(rows, "catalyst")
    assert (stuck.status, spans(stuck)[1]) == ("deadlock", None)
    rows += [row("wait", wait_for=[1], thread=1), row("host", signals=0, thread=1)]
    assert timeline(rows)[0] == (0, 100)


def test_a_queue_behind_an_event_that_is_never_set_is_never_submitted():
    rows = [row("marker", user_event=True), kernel(100), kernel(50, 1, wait_for=[0, 1])]
    reason = predict_rows([*rows, row("flush", queue=1)], "catalyst").reason
    assert reason.startswith("2 commands never run: kernel (id 1) is not submitted until kernel")
    assert reason.endswith("is a user event that nothing sets")


@pytest.mark.parametrize(
    ("source", "waits"),
    [(transfer("write", 1000, writes="a"), []), (kernel(1000, 1, **using()), [0])],
)
def test_a_child_kernel_waits_for_its_own_inputs(source, waits):
    child = kernel(10, from_device=True, wait_for=waits, **using("a"))
    assert timeline([source, kernel(10, **using()), child, FINISH])[2] == (1000, 1010)
