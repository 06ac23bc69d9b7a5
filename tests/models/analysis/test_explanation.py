"""Explanations worked out by hand, and their sums on random programs."""

import json

import pandas as pd
import pytest

import wavecast as wc
from wavecast.cli.why import show_why

from helpers import kernel, predict_rows, row, transfer
from random_cases import random_case

FINISH = row("finish")


def explain(rows, runtime="eager", **settings):
    return predict_rows(rows, runtime, **settings).explanation


def host(solo_ns, **columns):
    return row("host", solo_ns=solo_ns, **columns)


def arithmetic(time_ns, groups, queue=0, **columns):
    return row("kernel", flops=1000 * time_ns, work_items=256 * groups, queue=queue, **columns)


def causes(table, number):
    """Return a row's causes that are not zero."""
    times = table.set_index("id").filter(like="_ns").loc[number]
    sums = ("wait_ns", "solo_ns", "running_ns", "slowdown_ns")
    return {name[:-3]: time for name, time in times.items() if time and name not in sums}


def path(explanation):
    segments = explanation.critical_path[["id", "cause", "duration_ns"]]
    return list(segments.itertuples(index=False, name=None))


@pytest.mark.parametrize("runtime", ["eager", "catalyst"])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([kernel(100), kernel(10)], {"queue_order": 100}),
        ([transfer("write", 100), kernel(10)], {"queue_order": 100}),
        ([kernel(100, 1), kernel(10, wait_for=[0])], {"event": 100}),
        ([kernel(100, 2), kernel(10)], {"ring": 100}),
        ([transfer("write", 100, 2), transfer("read", 10)], {"dma_engine": 100}),
        ([arithmetic(1000, 40, 1), kernel(10)], {"slots": 1000}),
    ],
)
def test_each_cause_of_waiting(rows, expected, runtime):
    flushes = [row("flush", queue=queue) for queue in (2, 1, 0)]
    assert causes(explain(rows + flushes, runtime, compute_rings=2).waits, 1) == expected


def test_a_wait_has_its_causes_one_after_another():
    rows = [kernel(300), kernel(10), host(100), FINISH]
    waits = explain(rows, "catalyst", record_ns=5, launch_ns=20, kernel_gap_ns=3).waits
    assert causes(waits, 1) == {"not_flushed": 90, "driver": 10 + 20 + 3, "queue_order": 300}


def test_a_blocked_worker_holds_up_the_commands_behind_it():
    rows = [kernel(100, 1), kernel(10, wait_for=[0]), host(30), kernel(10), host(200), FINISH]
    assert causes(explain(rows, "catalyst").waits, 3) == {
        "event": 70,
        "not_flushed": 130,
        "queue_order": 10,
    }


def test_a_profiled_transfer_waits_for_its_ring_and_then_its_engine():
    rows = [kernel(40, 1), transfer("write", 100, 2), transfer("read", 10, profiled=True)]
    waits = explain(rows, compute_rings=1, profiling_blocks_dma=True).waits
    assert causes(waits, 2) == {"ring": 40, "dma_engine": 60}


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (arithmetic(1000, 4), {"alu": 1000}),
        (row("kernel", dram_bytes=100_000, work_items=1024), {"dram": 1000}),
        (row("kernel", atomics=64_000, work_items=1024), {"atomics": 512}),
        (transfer("write", 100), {"link": 100}),
    ],
)
def test_each_resource_that_slows(work, expected):
    assert causes(explain([work, work | {"queue": 1}]).slowdowns, 0) == expected
    assert causes(explain([work]).slowdowns, 0) == {}


def test_a_partition_slows_by_slots():
    rows = [arithmetic(1000, 40, partition=0, partition_share=0.5)]
    assert causes(explain(rows).slowdowns, 0) == {"slots": 1000}


def test_the_path_runs_through_the_host_the_driver_and_the_commands():
    rows = [
        host(500, setup=True),
        transfer("write", 100, lead_ns=30),
        kernel(5, 1),
        kernel(1000),
        FINISH,
        host(70),
    ]
    why = explain(rows, transfer_call_ns=4, record_ns=2, launch_ns=20, event_ns=7, wake_ns=9)
    assert path(why) == [
        (0, "setup", 500),
        (1, "host", 30),
        (1, "calls", 4),
        (1, "driver", 2),
        (1, "driver", 20),
        (1, "transfer", 100),
        (1, "driver", 7),
        (3, "kernel", 1000),
        (3, "driver", 9),
        (5, "host", 70),
    ]
    totals = {"kernel": 1000, "setup": 500, "transfer": 100, "host": 100, "driver": 38, "calls": 4}
    assert dict(why.critical_totals[["cause", "duration_ns"]].values) == totals


@pytest.mark.parametrize(
    ("rows", "held", "cause"),
    [
        ([kernel(1000, 2), kernel(10)], "ring", "kernel"),
        ([transfer("write", 1000, 2), transfer("read", 10)], "dma_engine", "transfer"),
        ([arithmetic(1000, 40, 1), kernel(10)], "slots", "kernel"),
    ],
)
def test_the_path_runs_through_whoever_held_a_resource(rows, held, cause):
    why = explain(rows, compute_rings=2)
    assert path(why) == [(0, cause, 1000), (1, cause, 10)]
    assert why.critical_path.held.fillna("").tolist() == [held, ""]


def test_the_path_follows_a_user_event_to_another_thread():
    rows = [
        row("marker", user_event=True),
        kernel(50, wait_for=[0]),
        host(300, signals=0, thread=1),
    ]
    assert path(explain(rows)) == [(2, "host", 300), (1, "kernel", 50)]


def test_the_bounds():
    bounds = explain([transfer("write", 700), arithmetic(500, 4), transfer("read", 200)]).bounds
    assert bounds.fillna("").values.tolist() == [
        ["free_transfers", 500, 900, ""],
        ["perfect_overlap", 700, 700, "upload"],
    ]


@pytest.mark.parametrize("seed", range(60))
def test_the_parts_add_up(seed):
    _, prediction = random_case(seed)
    why, times = prediction.explanation, prediction.timeline.set_index("id")
    segments, waits, slow = why.critical_path, why.waits.set_index("id"), why.slowdowns
    assert segments.duration_ns.sum() == why.critical_totals.duration_ns.sum()
    assert segments.duration_ns.sum() == prediction.makespan_ns
    assert (segments.duration_ns > 0).all()
    # A gap in the replay would show as a latency longer than any that the driver has.
    runtime = prediction.machine.runtime.values
    latencies = (runtime.record_ns + runtime.profiling_ns, runtime.launch_ns, runtime.wake_ns)
    longest_ns = max(*latencies, runtime.event_ns, runtime.kernel_gap_ns, runtime.marker_ns)
    if runtime.serial_pinning:  # The worker then also stages or pins.
        rate = min(runtime.pin_gb_s, prediction.machine.get("device.host_memory_gb_s") / 2)
        longest_ns += times.bytes.fillna(0).max() / rate
    assert (segments.duration_ns[segments.cause == "driver"] <= longest_ns + 1).all()
    first_slot_ns = (times.end_ns - slow.set_index("id").running_ns).fillna(times.start_ns)
    assert waits.wait_ns.tolist() == (first_slot_ns - times.queued_ns)[waits.index].tolist()
    assert (waits.filter(like="_ns") >= 0).all(axis=None)
    assert slow.loc[:, "slots_ns":"link_ns"].sum(axis=1).equals(slow.running_ns - slow.solo_ns)
    assert (why.bounds.saving_ns >= 0).all()


def on_queues(*queues, **columns):
    return [kernel(10**6, queue, **columns) for queue in queues]


@pytest.mark.parametrize(
    ("rows", "device", "expected"),
    [
        ([*on_queues(0, 1), transfer("write", 100)], "hawaii", []),
        (on_queues(0, 1, 2), "hawaii", ["device.compute_rings"]),
        ([kernel(10**6, 0, blocking=True), *on_queues(1, 2)], "hawaii", []),
        (on_queues(0, 1, 2), "tahiti", ["take turns"]),
        (on_queues(0, atomics=10), "hawaii", ["device.atomics_per_cycle"]),
        (on_queues(0, atomics=10, atomic_addresses=1), "hawaii", ["device.atomic_cycles"]),
        (on_queues(0, gds_atomics=10), "hawaii", ["device.gds_atomics_per_cycle"]),
        (on_queues(0, svm_atomics=10), "kaveri", ["device.svm_atomics", "device.svm_atomic_ns"]),
        (on_queues(0, svm_atomics=10), "hawaii", ["lacks SVM atomics"]),
        ([kernel(9), kernel(9, from_device=True)], "hawaii", ["device.child_launch_ns"]),
        (on_queues(0, partition=0), "hawaii", ["hypothetical"]),
        (on_queues(0, group_wait="-1"), "hawaii", ["group_handoff_ns", "any launch is safe"]),
        (
            on_queues(0, 1, group_wait="all"),
            "hawaii",
            ["atomic_cycles", "group_handoff_ns", "oldest first", "largest safe launch"],
        ),
        ([transfer("write", 100)], "kaveri", ["device.link_gb_s"]),
        (on_queues(0, host_read_bytes=100), "kaveri", ["device.host_read_gb_s"]),
        (on_queues(0, host_read_bytes=100, uncached=True), "kaveri", []),
    ],
)
def test_a_result_names_its_assumptions_and_no_others(rows, device, expected):
    frame = pd.DataFrame([*rows, *(row("flush", queue=queue) for queue in range(3))])
    sentences = wc.predict(frame, device).explanation.assumptions
    assert len(sentences) == len(expected), sentences
    assert all(words in sentence for words, sentence in zip(expected, sentences, strict=True))


def test_a_number_that_the_user_sets_is_no_assumption():
    assert explain([kernel(100, atomics=10)], atomics_per_cycle=8).assumptions == []


def test_a_safe_spinner_has_its_cost_and_its_limit():
    why = explain([arithmetic(1000, 40, group_wait="all")], atomic_cycles=25, group_handoff_ns=88)
    assert why.assumptions == [
        "The group_wait of kernel (id 0) is safe and costs 600 ns: it has 40 work-groups and 40 "
        "can be resident (limited by wave slots); the largest safe launch is 40 work-groups, or "
        "10,240 work-items; the kernel's use of registers and local memory is unknown, and that "
        "figure holds only up to 24 VGPRs, 46 SGPRs and 6,144 bytes of local memory."
    ]


@pytest.mark.parametrize("work", [arithmetic(9, 41, group_wait="all"), kernel(9, group_size=512)])
def test_a_program_that_does_not_end_has_empty_tables(work):
    why, ends = explain([work]), explain([kernel(9)])
    for name in ("waits", "slowdowns", "critical_path", "critical_totals", "bounds"):
        assert getattr(why, name).empty
        assert list(getattr(why, name)) == list(getattr(ends, name))
    show_why(why, full=True)


def test_commands_that_never_run_are_left_out():
    why = explain([kernel(100), row("flush"), kernel(50), host(30)], "catalyst")
    assert (why.waits.id.tolist(), path(why)) == ([0], [(0, "kernel", 100)])


def test_the_short_and_the_full_form(capsys):
    why = explain([transfer("write", 250), kernel(750, name="\x1b[2Jscan")])
    assert json.loads(json.dumps(why.to_dict()))["critical_path_ns"] == {
        "kernel": 750,
        "transfer": 250,
    }
    show_why(why, full=False)
    assert capsys.readouterr().out.splitlines() == [
        "critical     kernel 750 ns (75%), transfer 250 ns (25%)",
        "at best      750 ns with free transfers; 750 ns with perfect overlap (longest command)",
    ]
    show_why(why, full=True)
    text = capsys.readouterr().out
    assert "queue order" in text
    assert "\\x1b[2Jscan" in text
