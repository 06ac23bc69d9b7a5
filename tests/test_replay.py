"""Replay takes durations, the host's own time and a few overheads; never the answer."""

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from benchmarks.accuracy.replay import replay_cases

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
