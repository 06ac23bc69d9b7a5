"""Whole timelines, worked out by hand on the round machine."""

import pytest

from helpers import kernel, predict_rows, row, spans, transfer

CALLS = ("call_start_ns", "call_end_ns")


def host(solo_ns, **columns):
    return row("host", solo_ns=solo_ns, **columns)


def arithmetic(time_ns, groups, queue=0, **columns):
    """Return a kernel that keeps all ALUs busy for *time_ns*, if it has a group on every CU."""
    shape = {"work_items": 256 * groups, "group_size": 256}
    return row("kernel", flops=1000 * time_ns, queue=queue, **shape, **columns)


def stream(time_ns, queue=0):
    """Return a kernel that keeps DRAM busy for *time_ns*, from a few slots."""
    return row("kernel", dram_bytes=100 * time_ns, queue=queue, work_items=1024, group_size=256)


def using(reads="-", writes="-"):
    return {"reads": reads, "writes": writes}


def timeline(rows, runtime="eager", **settings):
    prediction = predict_rows(rows, runtime, **settings)
    assert prediction.status == "ok", prediction.reason
    return spans(prediction)


def test_a_queue_keeps_order_and_queues_overlap():
    rows = [transfer("write", 100), kernel(200), transfer("read", 50), kernel(120, queue=1)]
    assert timeline(rows) == [(0, 100), (100, 300), (300, 350), (0, 120)]


def test_every_overhead_has_its_place():
    rows = [kernel(1000), kernel(1000), transfer("read", 500), row("finish")]
    prediction = predict_rows(
        rows,
        kernel_call_ns=10,
        transfer_call_ns=20,
        other_call_ns=1,
        record_ns=15,
        launch_ns=100,
        kernel_gap_ns=3,
        event_ns=7,
        wake_ns=40,
        transfer_setup_ns=50,
    )
    assert spans(prediction, (*CALLS, "queued_ns", "submit_ns", "start_ns", "end_ns")) == [
        (0, 10, 10, 25, 125, 1125),
        (10, 20, 20, 40, 1128, 2128),
        (20, 40, 40, 55, 2135, 2685),
        (40, 2725, None, None, None, None),
    ]
    assert prediction.makespan_ns == 2725


def test_a_trace_gives_the_hosts_own_time():
    rows = [kernel(10, lead_ns=30, call_ns=5), kernel(10, lead_ns=100)]
    prediction = predict_rows(rows, kernel_call_ns=20)
    assert spans(prediction, CALLS) == [(30, 35), (135, 155)]
    assert spans(prediction) == [(35, 45), (155, 165)]


def test_a_blocking_call_holds_only_its_thread():
    rows = [
        transfer("write", 100, blocking=True),
        kernel(50, queue=1),
        host(30, thread=1),
        kernel(50, queue=2, thread=1),
    ]
    prediction = predict_rows(rows)
    assert spans(prediction) == [(0, 100), (100, 150), (0, 30), (30, 80)]
    assert spans(prediction, CALLS) == [(0, 100), (100, 100), (0, 30), (30, 30)]


def test_threads_that_share_a_queue_keep_the_order_of_the_rows():
    assert timeline([host(70), kernel(10), kernel(10, thread=1)]) == [(0, 70), (70, 80), (80, 90)]


def test_wait_and_finish_block_for_what_they_name():
    rows = [kernel(100), kernel(200), kernel(900, 1), row("wait", wait_for=[0]), row("finish")]
    prediction = predict_rows(rows)
    assert spans(prediction, CALLS)[3:] == [(0, 100), (100, 300)]
    assert prediction.makespan_ns == 900


@pytest.mark.parametrize("submit", [row("flush"), row("finish"), row("wait", wait_for=[0])])
def test_a_lazy_driver_starts_nothing_until_it_is_asked(submit):
    rows = [kernel(100), host(500), submit]
    assert timeline(rows, "catalyst") == [(500, 600), (0, 500), None]
    assert timeline(rows, "eager") == [(0, 100), (0, 500), None]


def test_a_flush_submits_only_its_own_queue():
    rows = [kernel(100), kernel(100, 1), row("flush"), host(500), row("flush", queue=1)]
    assert timeline(rows, "catalyst") == [(0, 100), (500, 600), None, (0, 500), None]


def test_enough_work_is_submitted_without_a_flush():
    # The driver's estimate of each is 1,024 cycles, or 524 ns.
    rows = [kernel(10), host(100), kernel(10), kernel(10), host(100), row("finish")]
    settings = {"work_threshold_ns": 1000, "max_work_threshold_ns": 9000}
    times = timeline(rows, "catalyst", unknown_code_bytes=1024, **settings)
    assert times == [(100, 110), (0, 100), (110, 120), (200, 210), (100, 200), None]


def test_a_wait_list_joins_queues():
    rows = [kernel(100), kernel(300, 1), kernel(50, 2, wait_for=[0, 1]), kernel(10, 2)]
    assert timeline(rows, event_ns=5) == [(0, 100), (0, 300), (305, 355), (355, 365)]


def test_a_wait_list_flushes_the_producer_and_waits_for_its_whole_batch():
    rows = [kernel(100), kernel(200), kernel(50, 1, wait_for=[0]), row("finish", queue=1)]
    assert timeline(rows, "catalyst") == [(0, 100), (100, 300), (300, 350), None]
    assert timeline(rows, "catalyst", events_by_batch=False)[2] == (100, 150)


def test_a_worker_drains_its_queue_before_it_waits_for_another():
    rows = [
        kernel(100),
        kernel(400, 1, **using()),
        kernel(50, 1, wait_for=[0], **using()),
        row("finish", queue=1),
    ]
    # Only then does it submit the other queue, unless the host has.
    assert timeline(rows, "catalyst") == [(400, 500), (0, 400), (500, 550), None]
    rows.insert(3, row("flush"))
    assert timeline(rows, "catalyst") == [(0, 100), (0, 400), (400, 450), None, None]


@pytest.mark.parametrize(
    ("second", "span"),
    [
        (using("a", "c"), (0, 50)),
        (using("b", "c"), (100, 150)),
        (using("c", "a"), (100, 150)),
        (using("c", "b"), (100, 150)),
        ({}, (100, 150)),
    ],
)
def test_kernels_of_a_queue_overlap_unless_they_may_conflict(second, span):
    rows = [kernel(100, **using("a", "b")), kernel(50, **second), row("finish")]
    assert timeline(rows, "catalyst") == [(0, 100), span, None]


@pytest.mark.parametrize(("buffer", "span"), [("a", (100, 150)), ("b", (0, 50))])
def test_a_kernel_overlaps_a_transfer_of_another_buffer(buffer, span):
    rows = [transfer("write", 100, writes="a"), kernel(50, **using(buffer)), row("finish")]
    assert timeline(rows, "catalyst") == [(0, 100), span, None]


@pytest.mark.parametrize(("op", "span"), [("marker", (0, 30)), ("barrier", (100, 130))])
@pytest.mark.parametrize(("runtime", "loose"), [("eager", True), ("catalyst", False)])
def test_a_marker_looks_back_and_a_barrier_also_holds_what_follows(op, span, runtime, loose):
    rows = [kernel(100, out_of_order=loose, **using()), row(op), kernel(30, **using())]
    assert timeline([*rows, row("finish")], runtime) == [(0, 100), (100, 100), span, None]


def test_an_out_of_order_queue_follows_only_wait_lists():
    rows = [kernel(100, out_of_order=True), kernel(50, wait_for=[0]), kernel(20), row("finish")]
    assert timeline(rows) == [(0, 100), (100, 150), (0, 20), None]
    assert timeline(rows, "catalyst") == [(0, 100), (100, 150), (150, 170), None]


@pytest.mark.parametrize("runtime", ["eager", "catalyst"])
def test_a_user_event_holds_a_queue_until_the_host_sets_it(runtime):
    rows = [
        row("marker", user_event=True),
        kernel(50, wait_for=[0]),
        kernel(20),
        row("finish"),
        host(300, signals=0, thread=1),
    ]
    assert timeline(rows, runtime) == [None, (300, 350), (350, 370), None, (0, 300)]


def test_queues_on_one_ring_take_turns_a_kernel_at_a_time():
    rows = [kernel(100), kernel(100), kernel(30, 1), kernel(50, 2), kernel(50, 2)]
    assert timeline(rows, compute_rings=2) == [
        (0, 100),
        (150, 250),
        (0, 30),
        (100, 150),
        (250, 300),
    ]


def test_the_parity_of_a_queue_chooses_its_dma_engine():
    rows = [transfer("write", 100), transfer("read", 60, 1), transfer("read", 40, 2)]
    assert timeline(rows) == [(0, 100), (0, 60), (100, 140)]
    assert timeline(rows, dma_by_direction=True) == [(0, 100), (0, 60), (60, 100)]
    assert timeline(rows, dma_engines=1) == [(0, 100), (100, 160), (160, 200)]


def test_a_dma_engine_may_stay_with_its_queue():
    rows = [transfer("write", 100), transfer("write", 100), transfer("write", 50, 2)]
    assert timeline(rows) == [(0, 100), (150, 250), (100, 150)]
    assert timeline(rows, dma_keeps_queue=True) == [(0, 100), (100, 200), (200, 250)]


def test_a_profiled_transfer_may_take_a_turn_on_the_ring():
    rows = [transfer("write", 100, profiled=True), kernel(50, 1)]
    assert timeline(rows, compute_rings=1) == [(0, 100), (0, 50)]
    assert timeline(rows, compute_rings=1, profiling_blocks_dma=True) == [(0, 100), (100, 150)]


def test_transfers_in_one_direction_share_the_link():
    assert timeline([transfer("write", 100), transfer("write", 300, 1)]) == [(0, 200), (0, 400)]


def test_the_two_directions_slow_each_other_by_the_duplex_share():
    rows = [transfer("write", 100), transfer("read", 300, 1)]
    assert timeline(rows, duplex_share=0.8) == [(0, 125), (0, 325)]


def test_a_staged_read_holds_the_worker():
    read = transfer("read", 100, host_memory="pageable", reads="a")
    rows = [read, kernel(50, **using("b")), row("finish")]
    assert timeline(rows, "catalyst") == [(0, 100), (100, 150), None]
    assert timeline(rows, "catalyst", transfers_hold_worker=False) == [(0, 100), (0, 50), None]


def test_kernels_share_the_alus():
    assert timeline([arithmetic(1000, 4), arithmetic(3000, 4, 1)]) == [(0, 2000), (0, 4000)]


def test_greedy_alus_serve_the_oldest_kernel():
    rows = [arithmetic(1000, 4), arithmetic(3000, 4, 1)]
    assert timeline(rows, greedy_waves=1) == [(0, 1000), (0, 4000)]
    assert timeline(rows, greedy_waves=2) == [(0, 2000), (0, 4000)]


def test_a_younger_kernel_that_never_stalls_shuts_out_one_that_does():
    rows = [stream(1000), arithmetic(3000, 8, 1)]
    assert timeline(rows, greedy_waves=2, starved_share=0) == [(0, 4000), (0, 3000)]


def test_kernels_on_different_cus_do_not_meet():
    assert timeline([arithmetic(1000, 2), arithmetic(1000, 2, 1)]) == [(0, 2000), (0, 2000)]


def test_kernels_share_dram():
    assert timeline([stream(1000), stream(3000, 1)]) == [(0, 2000), (0, 4000)]


@pytest.mark.parametrize("groups", [4, 36])
def test_arithmetic_and_traffic_overlap(groups):
    assert timeline([arithmetic(1000, groups), stream(1000, 1)]) == [(0, 1000), (0, 1000)]


def test_waves_that_need_less_than_an_even_share_of_the_alus_are_not_slowed():
    # The stream takes a tenth of the ALUs while it runs.
    rows = [arithmetic(2000, 16), stream(1000, 1) | {"flops": 100_000}]
    assert timeline(rows) == [(0, 2100), (0, 1000)]


def test_a_transfer_draws_on_dram():
    # Together they ask for 1.1 times what DRAM gives.
    assert timeline([stream(1000), transfer("write", 2000, 1)]) == [(0, 1100), (0, 2100)]


def test_slots_go_to_the_oldest_kernel_and_are_never_taken_back():
    prediction = predict_rows([arithmetic(3000, 120), stream(500, 1)])
    assert spans(prediction) == [(0, 3000), (0, 3500)]
    assert prediction.concurrent_kernels == 1


def test_a_younger_kernel_gets_the_slots_that_the_last_round_leaves():
    # A full round of 40 groups takes 2,000 and the last 20 take 1,000.
    prediction = predict_rows([arithmetic(3000, 60), stream(500, 1)])
    assert spans(prediction) == [(0, 3000), (0, 2500)]
    assert prediction.concurrent_kernels == 2


@pytest.mark.parametrize(("lds_bytes", "end_ns"), [(0, 500), (1024, 1500)])
def test_local_memory_keeps_out_only_kernels_that_need_it(lds_bytes, end_ns):
    rows = [arithmetic(1000, 8, lds_bytes=32768), stream(500, 1) | {"lds_bytes": lds_bytes}]
    assert timeline(rows) == [(0, 1000), (0, end_ns)]


def test_on_an_apu_host_work_shares_dram_with_kernels():
    rows = [stream(1000), host(2000, dram_bytes=100_000)]
    assert timeline(rows) == [(0, 1000), (0, 2000)]
    assert timeline(rows, shares_host_memory=True) == [(0, 1500), (0, 2500)]


def test_utilisation_and_overlap():
    prediction = predict_rows([arithmetic(800, 4), host(600), transfer("write", 400, 1)])
    assert prediction.makespan_ns == 1000
    busy = {"kernel": 0.8, "alu": 0.8, "slots": 0.08, "host": 0.6, "dram": 0.04, "download": 0}
    busy |= {"transfer": 0.4, "upload": 0.4, "dma": 0.4, "atomics": 0}
    assert prediction.utilisation == pytest.approx(busy, rel=1e-4)
    assert (prediction.overlap, prediction.bottleneck) == (pytest.approx(0.5), "alu")


@pytest.mark.parametrize("chunks", [1, 2, 3, 8])
@pytest.mark.parametrize("totals", [(7200, 2400, 4800), (2400, 7200, 4800), (2400, 4800, 7200)])
def test_the_chunked_pipeline_formula(chunks, totals):
    """van Werkhoven's model of a pipeline with a copy engine for each direction."""
    upload_ns, kernel_ns, download_ns = (total // chunks for total in totals)
    rows = []
    for chunk in range(chunks):
        rows += [
            transfer("write", upload_ns, 0),
            arithmetic(kernel_ns, 40, 2, wait_for=[3 * chunk]),
            transfer("read", download_ns, 1, wait_for=[3 * chunk + 1]),
        ]
    expected_ns = max(total + (sum(totals) - total) / chunks for total in totals)
    assert predict_rows(rows).makespan_ns == expected_ns
