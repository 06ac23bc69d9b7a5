import json
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise

import pandas as pd
import pytest

import wavecast as wc

from helpers import kernel, predict_rows, row, transfer


@pytest.fixture
def export(tmp_path):
    def events(subject, **options):
        text = wc.report(subject, tmp_path / "trace.json", **options).read_text()
        by_phase = defaultdict(list)
        for event in json.loads(text, parse_float=Decimal)["traceEvents"]:
            by_phase[event["ph"]].append(event)
        return by_phase

    return events


def times_ns(event):
    return event["ts"] * 1000, (event["ts"] + event["dur"]) * 1000


def test_spans_arrows_and_counters_of_a_small_program(export):
    rows = [
        transfer("write", 1001),
        kernel(2003, 1, name="scan", wait_for=[0]),
        row("finish", queue=1),
    ]
    events = export(predict_rows(rows))
    work = {e["name"]: e for e in events["X"] if e["cat"] != "critical path"}
    assert {name: times_ns(event) for name, event in work.items()} == {
        "write": (0, 1001),
        "scan": (1001, 3004),
        "finish": (0, 3004),
    }
    assert work["scan"]["args"] == {"id": 1, "waited_ns": {"event": 1001}, "critical": True}
    arrow = [(e["tid"], e["ts"] * 1000) for e in events["s"] + events["f"]]
    assert arrow == [(work["write"]["tid"], 1000), (work["scan"]["tid"], 1001)]
    counts = [(e["ts"] * 1000, e["args"]["running"]) for e in events["C"] if e["name"] == "compute"]
    assert counts == [(1001, 1), (3004, 0)]


def test_times_are_exact_on_any_clock_and_overlaps_get_lanes(export):
    starts = [2**60, 2**60 + 1, 2**60 + 2**55 + 1]
    ends = [2**60 + 7, 2**60 + 9, 2**60 + 2**55 + 2]
    events = export(pd.DataFrame({"op": "kernel", "start_ns": starts, "end_ns": ends}))
    assert [times_ns(e) for e in events["X"]] == [(0, 7), (1, 9), (2**55 + 1, 2**55 + 2)]
    names = {e["tid"]: e["args"]["name"] for e in events["M"] if e["name"] == "thread_name"}
    assert [names[e["tid"]] for e in events["X"]] == ["queue 0", "queue 0 (2)", "queue 0"]


def test_a_real_program_keeps_the_rules_of_the_format(export):
    events = export("example:h100-graph", device=["tahiti", "hawaii"])
    tracks = defaultdict(list)
    for event in events["X"]:
        tracks[event["pid"], event["tid"]].append(times_ns(event))
    assert {pid for pid, _ in tracks} == {1, 2, 3}
    assert set(tracks) == {(e["pid"], e["tid"]) for e in events["M"] if e["name"] == "thread_name"}
    for spans in tracks.values():
        assert all(0 <= one[0] <= one[1] <= other[0] for one, other in pairwise(sorted(spans)))
    assert len({event["id"] for event in events["s"]}) == len(events["s"]) > 0
    for first, last in zip(events["s"], events["f"], strict=True):
        assert (first["id"], last["bp"]) == (last["id"], "e")
        assert first["ts"] <= last["ts"]
        for event in (first, last):
            spans = tracks[event["pid"], event["tid"]]
            assert any(start <= event["ts"] * 1000 < end for start, end in spans)
