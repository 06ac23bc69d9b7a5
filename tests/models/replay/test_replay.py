"""Replay takes durations, the host's own time and a few overheads; never the answer."""

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from benchmarks.accuracy.replay import replay_cases
from wavecast.calibration.evidence import Measured
from wavecast.models.replay.program import program_of
from wavecast.models.replay.times_alone import contended
from wavecast.traces.table import masks
from wavecast.traces.table.schema import DEVICE_TIMES
from wavecast.traces.table.trace import where_known

from helpers import SHARED, kernel, needs_shared, predict_rows, round_machine, row, run_cli, spans


def recording(latencies, device="Barts", **metadata):
    """Return a run of a build, then kernels of 1,000 ns, each finished before the next."""
    rows, now = [row("host", name="build", setup=True, call_start_ns=0, call_end_ns=5000)], 5000
    for latency in latencies:
        start = now + 110 + latency
        times = {"call_start_ns": now + 100, "call_end_ns": now + 110}
        rows.append(row("kernel", name="k", start_ns=start, end_ns=start + 1000, **times))
        rows.append(row("finish", call_start_ns=now + 110, call_end_ns=start + 1020))
        now = start + 1020
    trace = wc.read_trace(pd.DataFrame(rows))
    return trace.with_metadata(recorded_on=device, **{"device_type": "gpu", **metadata})


def test_a_steady_run_replays_exactly_on_a_device_that_is_no_preset():
    run = recording([50] * 5)
    replay = wc.predict(run, overrides={"runtime.other_call_ns": 0, "runtime.kernel_gap_ns": 0})
    assert replay.device == "Barts"
    assert replay.timeline["end_ns"][1:].equals(run.to_pandas()["end_ns"][1:])
    assert (replay.setup_ns, replay.device_span_ns) == (5000, 4 * 1180 + 1000)


def test_single_start_times_are_not_read():
    steady, shifted = recording([50] * 5), recording([900, 50, 700, 50, 10])
    assert spans(wc.predict(shifted)) == spans(wc.predict(steady))


def test_durations_measured_under_contention_are_corrected():
    shape = {"work_items": 1024, "group_size": 256}
    rows = [row("kernel", flops=flops, queue=n, **shape) for n, flops in enumerate((1e8, 3e8))]
    run = predict_rows(rows).timeline
    assert list(run["end_ns"]) == [200_000, 400_000]
    replay = wc.predict(run.drop(columns="solo_ns")).timeline
    assert list(replay["solo_ns"]) == pytest.approx([100_000, 300_000], rel=0.02)
    assert list(replay["end_ns"]) == pytest.approx([200_000, 400_000], rel=0.01)


def test_a_cpus_bare_duration_is_not_carried_to_a_gpu():
    run = recording([50] * 2, "Some CPU", device_type="cpu")
    with pytest.raises(wc.InputError, match=r"row 1.*only a duration from a CPU.*--rescale-cpu"):
        wc.predict(run, "hawaii")
    assert "as asked" in wc.predict(run, "hawaii", rescale_cpu=True).notes[-1]
    work = run.with_columns(flops=np.where(run.ops == 0, 5e9, 0))
    alone = wc.predict(pd.DataFrame([row("kernel", flops=5e9)]), "hawaii").timeline["solo_ns"][0]
    assert wc.predict(work, "hawaii").timeline["solo_ns"][1] == alone


@pytest.mark.parametrize("op", ["read", "write", "copy", "fill"])
def test_a_cpus_transfer_of_unknown_size_is_not_carried_to_a_gpu(op):
    run = wc.read_trace(pd.DataFrame([{"op": op, "solo_ns": 10**8}]))
    run = run.with_metadata(recorded_on="Some CPU", device_type="cpu")
    with pytest.raises(wc.InputError, match=r"row 0.*from a CPU.*size is unknown.*--rescale-cpu"):
        wc.predict(run, "hawaii")
    insisted = wc.predict(run, "hawaii", rescale_cpu=True)
    assert "as asked" in insisted.notes[-1]
    assert "not used" not in " ".join(insisted.notes)
    if op in ("read", "write"):
        assert "keep their durations" in insisted.notes[-1]
        assert insisted.timeline["solo_ns"][0] == pytest.approx(10**8, rel=0.001)


def test_rescaling_from_an_unknown_gpu_is_labelled_a_guess(tmp_path):
    run = recording([50] * 2)
    assert wc.predict(run, "hawaii").notes[-1].startswith("Guessed: Barts is not a preset")
    (tmp_path / "mine.yaml").write_text("extends: pitcairn\naliases: [Barts]\n")
    assert not wc.predict(run, "hawaii", recorded_on=tmp_path / "mine.yaml").notes
    assert wc.predict(run, tmp_path / "mine.yaml").timeline["solo_ns"][1] == 1000


@pytest.mark.parametrize(
    ("window", "ids", "makespan_ns"),
    [("commands", [1, 2, 3, 5, 6], 300), ("2:3", [2, 3, 5, 6], 200), ("late", [3, 5, 6], 200)],
)
def test_windows(window, ids, makespan_ns):
    rows = [row("host", solo_ns=9000), kernel(100), row("wait", wait_for=[1])]
    rows += [kernel(200, region="late", wait_for=[1]), row("host", solo_ns=9000)]
    predicted = wc.predict(pd.DataFrame(rows), round_machine("catalyst"), window=window)
    assert (list(predicted.timeline["id"]), predicted.makespan_ns) == (ids, makespan_ns)


def test_an_unknown_window_is_refused():
    outcome = run_cli("predict", "example:pipeline", "--device", "hawaii", "--window", "kernel")
    assert outcome.code == 2
    assert "did you mean 'kernels'" in outcome.stderr


@needs_shared
def test_real_recordings_replay_within_two_percent():
    cases = replay_cases(SHARED / "traces")
    assert len(cases) == 16
    assert (cases["predicted_ns"] / cases["measured_ns"] - 1).abs().mean() < 0.02


@needs_shared
@pytest.mark.parametrize("times", [DEVICE_TIMES[2:], DEVICE_TIMES])
@pytest.mark.parametrize("name", ["Ati_Test3.apt.atp", "ATI_Benchmark_KV1.atp"])
def test_shifting_single_commands_of_real_recordings_changes_nothing(name, times):
    run = wc.read_trace(SHARED / "traces" / "atp-tahiti" / name)
    medians = {key: ns for key, ns in program_of(run).metadata.runtime.items() if key != "lazy"}
    for moved in np.flatnonzero(run.known("start_ns")):
        shift_ns = 2_000_000 * (np.arange(len(run)) == moved)
        columns = {key: where_known(run.values(key) + shift_ns, run.known(key)) for key in times}
        shifted = run.with_columns(**columns).with_metadata(runtime=medians)
        assert spans(wc.predict(shifted)) == spans(wc.predict(run))


def test_a_launch_behind_the_recorders_copying_gives_no_latency():
    run = recording([50, 50, 900_000, 900_000]).to_pandas()
    times = ["call_start_ns", "call_end_ns", "start_ns", "end_ns"]
    for first in (5, 7):
        run[times] = run[times].add(1_000_000 * (run.index >= first), axis=0)
        run.loc[first, "lead_ns"] = 100
    program = program_of(wc.read_trace(run).with_metadata(recorded_on="Tahiti"))
    assert program.metadata.runtime["launch_ns"] == 50


def test_waiting_for_a_user_event_is_no_launch_latency():
    def call(op, at_ns, **more):
        return row(op, call_start_ns=at_ns, call_end_ns=at_ns + 10, **more)

    rows = [
        call("kernel", 0, start_ns=60, end_ns=100),
        call("marker", 200, user_event=True),
        call("kernel", 300, start_ns=90_050, end_ns=91_000, wait_for=[1]),
        call("host", 90_000, signals=1),
    ]
    run = wc.read_trace(pd.DataFrame(rows)).with_metadata(recorded_on="Tahiti")
    assert program_of(run).metadata.runtime["launch_ns"] == 50


def test_the_rows_before_a_kernel_that_never_ended_can_be_replayed():
    rows = [row("kernel", queue=queue, start_ns=0, end_ns=100_000) for queue in (0, 1)]
    run = wc.read_trace(pd.DataFrame([*rows, row("kernel", name="hung")]))
    run = run.with_metadata(recorded_on="Tahiti")
    assert wc.predict(run, window=":1").status == "ok"
    with pytest.raises(wc.InputError, match="neither a duration"):
        wc.predict(run)


def test_a_run_that_lists_only_commands_is_finished_at_the_end():
    run = pd.DataFrame([row("kernel", queued_ns=0, start_ns=100, end_ns=1100)])
    predicted = wc.predict(run, round_machine("catalyst"))
    assert (predicted.status, predicted.makespan_ns) == ("ok", 1000)
    assert list(predicted.timeline["op"]) == ["kernel", "flush", "finish"]
    assert wc.compare(predicted, run).unpaired.query("op == 'kernel'").empty


def test_a_run_without_ids_predicts_as_one_with_them():
    ends_ms = [1.0, 2.1, 3.2]
    run = pd.DataFrame(
        row("kernel", queue=queue, work_items=64, start_ns=round((end - 1) * 1e6), end_ns=end * 1e6)
        for queue, end in zip([0, 0, 1], ends_ms, strict=True)
    )
    bare = wc.predict(run.assign(wait_for=[None, None, [1]]), "hawaii")
    numbered = wc.predict(run.assign(id=[10, 11, 12], wait_for=[None, None, [11]]), "hawaii")
    assert list(bare.timeline["id"]) == list(range(7))
    assert bare.makespan_ns == numbered.makespan_ns == pytest.approx(3.04e6, rel=0.002)


def own_timeline(queues, seed, knows):
    """Return a program of 200 commands, and the model's timeline of it as a measurement."""
    shares = {} if seed % 2 else {"transfer_share": 0, "wait_share": 0}
    program = wc.workload(pattern="random", commands=200, queues=queues, seed=seed, **shares)
    if knows != "exact work":
        solo_ns = wc.predict(program, "hawaii").to_trace().values("solo_ns")
        slower_ns = solo_ns * np.random.default_rng(seed).uniform(1, 3, len(solo_ns))
        program = program.with_columns(solo_ns=where_known(slower_ns.astype(int), program.ops == 0))
        program = program.with_metadata(recorded_on="hawaii")
    if knows == "no work":
        program = program.with_columns(flops=None, dram_bytes=None)
    frame = wc.predict(program, "hawaii").timeline.drop(columns="solo_ns")
    frame.attrs["wavecast"] = '{"format": 1, "recorded_on": "hawaii"}'
    return program, wc.read_trace(frame)


@pytest.mark.parametrize("knows", ["exact work", "some work", "no work"])
@pytest.mark.parametrize("queues", [2, 4, 16, 64])
def test_the_models_own_timeline_replays_to_itself(queues, knows):
    for seed in range(4):
        program, run = own_timeline(queues, seed, knows)
        for device in (None, "hawaii", "kaveri"):
            expected_ns = wc.predict(program, device or "hawaii").makespan_ns
            # On another chip, errors in single times alone no longer cancel.
            share = 0.03 if device == "kaveri" and knows == "some work" else 0.02
            assert wc.predict(run, device).makespan_ns == pytest.approx(expected_ns, rel=share)


def test_what_a_replay_misses_widens_the_range_and_gets_a_note():
    # Each fills the chip, so in the model the second cannot end first.
    shape = {"work_items": 2**20, "group_size": 256, "flops": 1e9}
    times = [(0, 4_000_000), (100_000, 1_000_000), (200_000, 1_500_000)]
    run = pd.DataFrame(
        row("kernel", queue=queue, start_ns=start, end_ns=end, **shape)
        for queue, (start, end) in enumerate(times)
    )
    replay = wc.predict(run, "hawaii")
    assert replay.makespan_low_ns < 4_000_000 < replay.makespan_high_ns
    assert any("measured beside others" in note for note in replay.notes)
    assert "one at a time" in replay.to_narrow


@needs_shared
def test_edges_that_a_profiler_blurs_are_no_contention():
    run = wc.read_trace(SHARED / "traces" / "atp-caicos" / "fft1024_Jun-17-2013_20-15-56.atp")
    measured = Measured.of(run, wc.load_machine("llano"))
    assert not contended(run, wc.load_machine("llano")).any()
    assert np.count_nonzero(measured.alone_ns) == masks.can_be_modelled(run).sum()
