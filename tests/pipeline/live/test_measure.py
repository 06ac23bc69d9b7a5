import json
import sys

import numpy as np
import pandas as pd
import pytest
from opencl import DEVICE, PLACE, needs_opencl

import wavecast as wc
from wavecast.live import player
from wavecast.live.devices import choose_device
from wavecast.live.rig import Rig
from wavecast.live.stand_ins import CHAINS, MOVE_BYTES, StandIn
from wavecast.traces.table.schema import DEVICE_TIMES

from described_rows import WAITING, described
from helpers import row, run_cli

SMALL = {"work_items": 256, "group_size": 64, "flops": 1e6}
MS = 1_000_000


def measure_rows(rows, **options):
    return wc.measure(pd.DataFrame(rows), 1, **options)


def timeline(rows):
    return measure_rows(rows).to_trace().to_pandas().set_index("id")


@pytest.mark.parametrize(
    "launch",
    [
        StandIn(4096, 64, flops=1e9),
        StandIn(4096, 256, flops=3e7, dram_bytes=1e7),
        StandIn(2**20, 256, flops=2**21, dram_bytes=8 * 2**20),
    ],
)
def test_a_stand_in_does_the_work_asked_for(launch):
    steps, extra, per_step, trips, singles, _ = launch.counts()
    moves = steps * launch.work_items + extra * launch.work_items // launch.group_size
    flops = 2 * launch.work_items * (CHAINS * (steps * per_step + trips) + singles)
    assert (flops, moves * MOVE_BYTES) == pytest.approx((launch.flops, launch.dram_bytes), rel=1e-3)


@needs_opencl
def test_a_stand_in_writes_half_of_its_traffic():
    rig, launch = Rig(), StandIn(256, 64, dram_bytes=1000 * MOVE_BYTES)
    source, target, written = rig.buffer(2**14), rig.buffer(2**14), np.empty((1024, 4), np.float32)
    rig.kernel(launch, [source], [target], 2**14)(rig.queue(), None)
    rig.cl.enqueue_copy(rig.queue(), written, target)
    assert written.any(axis=1).tolist() == [True] * 1000 + [False] * 24


@needs_opencl
def test_every_op_runs_on_one_clock_with_its_id():
    transfers = [
        row(op, bytes=4096, host_memory=memory)
        for memory in ("pageable", "pinned", "zero_copy")
        for op in ("write", "read", "map", "unmap")
    ]
    commands = [
        row("unmap", bytes=64),
        *transfers,
        row("kernel", **SMALL, dram_bytes=1e5, lds_bytes=1024, reads="a b", writes="c"),
        row("copy", bytes=4096, reads="c", writes="c"),
        row("fill", bytes=1001),
        row("map"),
    ]
    rows = [*commands, row("marker"), row("barrier"), row("flush"), row("finish")]
    run = timeline([{"id": 100 - index, **each} for index, each in enumerate(rows)])
    assert list(run.index) == list(range(100, 100 - len(rows), -1))
    assert list(run.op) == [each["op"] for each in rows]
    timed = run.iloc[: len(commands)]
    assert timed.solo_ns.notna().all()
    assert (np.diff(timed[list(DEVICE_TIMES)].to_numpy(np.int64)) >= 0).all()
    assert run.call_start_ns.iloc[0] == 0
    assert (timed.queued_ns > timed.call_start_ns - MS).all()
    assert (timed.end_ns < run.call_end_ns.iloc[-1] + MS).all()


@needs_opencl
def test_wait_lists_user_events_and_threads_give_order():
    run = timeline(
        [
            row("marker", user_event=True),
            row("kernel", **SMALL, wait_for="0"),
            row("kernel", **SMALL, wait_for="1", queue=1, out_of_order=True),
            row("host", solo_ns=5 * MS, signals=0, thread=1),
            row("host", solo_ns=10 * MS, thread=2),
            row("read", bytes=64, wait_for="2 4", queue=2, thread=1, blocking=True),
            row("wait", wait_for="5"),
        ]
    )
    assert run.start_ns[1] > 4 * MS
    assert run.start_ns[2] >= run.end_ns[1]
    assert run.start_ns[5] >= max(run.end_ns[2], 9 * MS)
    assert min(run.call_end_ns[5], run.call_end_ns[6]) > run.end_ns[5] - MS


@needs_opencl
def test_the_hosts_time_between_calls_is_kept_and_its_waits_are_not():
    second = 10**9
    run = timeline(
        [
            row("kernel", **SMALL, call_start_ns=0, call_end_ns=10),
            row("finish", call_start_ns=3 * MS + 10, call_end_ns=1000 * second),
        ]
    )
    assert run.call_start_ns[1] - run.call_end_ns[0] >= 3 * MS
    assert run.call_end_ns[1] < 1000 * second


@needs_opencl
def test_guesses_are_noted():
    rows = [row("kernel", solo_ns=MS, work_items=64, vgprs=32), row("write", solo_ns=1000)]
    result = measure_rows([*rows, row("finish")])
    for words in ("tuned to last as long", "got the size", "do not reproduce vgprs"):
        assert words in " ".join(result.notes)
    assert result.trace.values("flops")[0] > 0
    assert result.trace.values("bytes")[1] > 0


@needs_opencl
@needs_opencl
def test_a_described_kernel_is_measured_and_recorded_as_its_stand_in():
    run = measure_rows([described(WAITING, work_items=1024), row("finish")]).to_trace()
    assert not run.has("profile")
    assert not run.has("load_waits")
    assert any("not its waits" in note for note in run.metadata.notes)
    assert wc.predict(run).status == "ok"


def test_tuning_finds_the_work_for_a_duration(monkeypatch):
    rig = Rig()
    monkeypatch.setattr(rig, "kernel", lambda launch, *_: launch)
    monkeypatch.setattr(rig, "alone_ns", lambda launch: 5000 + launch.flops / 10)
    assert rig.tuned(StandIn(64, 64), MS).flops == pytest.approx(10 * (MS - 5000), rel=0.011)


STUCK = [row("marker", user_event=True), row("kernel", **SMALL, wait_for="0")]


@needs_opencl
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*STUCK, row("finish"), row("host", signals=0)], "would deadlock"),
        (STUCK, "user event that nothing sets"),
        ([row("write", bytes=10**14, blocking=True)], "more than the global memory"),
        ([row("read", bytes=10**14, host_memory="zero_copy", blocking=True)], "largest buffer"),
        ([row("kernel", flops=1, group_size=2**20)], "max_group_size"),
        ([row("kernel", flops=1, lds_bytes=2**30)], "local memory"),
        ([row("kernel", flops=1e13, work_items=1)], "than a stand-in can count"),
    ],
)
def test_what_cannot_run_is_refused_before_it_starts(rows, message, monkeypatch):
    monkeypatch.setattr(player.Player, "run", lambda _: pytest.fail("it was started"))
    with pytest.raises(wc.InputError, match=message):
        measure_rows(rows)


@needs_opencl
def test_the_command_writes_the_median_run(tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out.parquet"
    source.write_text("op,flops,work_items\nkernel,1e6,256\nfinish\n")
    outcome = run_cli("measure", source, "--out", out, "--runs", 3, "--json", "--opencl", PLACE)
    result = json.loads(outcome.stdout)
    low, median, high = sorted(result["makespans_ns"])
    assert result["makespan_ns"] == median
    assert result["noise"] == pytest.approx((high - low) / median)
    assert wc.compare(wc.predict(out), out).to_dict()
    assert wc.predict(out).machine.get("device.compute_units") == DEVICE.max_compute_units
    assert "median of 3 runs" in run_cli("measure", source, "--runs", 3).stdout
    assert "would replace the input" in run_cli("measure", source, "--out", source).stderr


@needs_opencl
def test_a_device_is_chosen_by_number_or_name(monkeypatch):
    assert choose_device(PLACE)[1] == DEVICE
    assert choose_device(f":{DEVICE.name.upper()}")[1].name == DEVICE.name
    monkeypatch.setenv("PYOPENCL_CTX", "no such platform")
    with pytest.raises(wc.InputError, match=f"matches 'no such platform'; there are .*{PLACE}"):
        choose_device()


@pytest.mark.parametrize("command", [["measure", "example:calls"], ["calibrate", "--live"]])
def test_without_opencl_the_message_says_how_to_get_it(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    name = "out.parquet" if command[0] == "measure" else "out.yaml"
    outcome = run_cli(*command, "--out", tmp_path / name)
    assert outcome.code == 2
    assert "pip install pyopencl" in outcome.stderr


@needs_opencl
def test_without_a_device_the_message_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr("pyopencl.get_platforms", list)
    with pytest.raises(wc.InputError, match=r"no OpenCL device; install .*PoCL"):
        choose_device()
