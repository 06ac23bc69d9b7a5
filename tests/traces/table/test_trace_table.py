"""The trace table: validation, exact round trips, other tools' types and safe writing."""

import json
import pickle
import random
from contextlib import suppress
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wavecast as wc
from wavecast.traces.base.files import protect_inputs, replacing
from wavecast.traces.table import checks
from wavecast.traces.table.schema import COLUMNS

from helpers import DATA

STORED = DATA / "format-1" / "trace.parquet"
T0 = 1_700_000_000_123_456_789
ROWS = [
    {"id": 10, "op": "marker", "user_event": True},
    {"id": 11, "op": "write", "bytes": 4096, "host_memory": "pinned", "reads": [], "writes": ["a"]},
    {
        "id": 12,
        "op": "kernel",
        "thread": 1,
        "queue": 2,
        "name": "scan",
        "blocking": False,
        "wait_for": [10, 11],
        "work_items": 65536,
        "group_size": 128,
        "vgprs": 32,
        "sgprs": 24,
        "lds_bytes": 1024,
        "flops": 1e9 / 3,
        "dram_bytes": 2.5e6,
        "flops_f64": 1e6,
        "alu_ops": 2e6,
        "cache_bytes": 3e6,
        "local_bytes": 4e6,
        "code_bytes": 512,
        "reads": ["a"],
        "writes": ["b", "c"],
        "group_wait": "-1 +64",
        "solo_ns": 250_000,
        "call_start_ns": T0,
        "call_end_ns": T0 + 2,
        "queued_ns": T0 + 1,
        "submit_ns": T0 + 3,
        "start_ns": T0 + 4,
        "end_ns": T0 + 5,
        "lead_ns": 7,
        "call_ns": 2,
        "profiled": True,
        "out_of_order": False,
        "context": 1,
        "region": "solve",
    },
    {"id": 13, "op": "host", "solo_ns": 1000, "signals": 10},
]
METADATA = {
    "format": 1,
    "recorded_on": "tahiti",
    "device": {"clock_mhz": 1000},
    "runtime": {"launch_ns": 9000},
    "notes": ["Written by hand."],
}


def sample():
    names = [name for name in COLUMNS if any(name in row for row in ROWS)]
    columns = {name: pa.array([row.get(name) for row in ROWS], COLUMNS[name]) for name in names}
    return wc.read_trace(pa.table(columns, metadata={"wavecast": json.dumps(METADATA)}))


def assert_same(trace, expected):
    assert trace.to_arrow().to_pylist() == expected.to_arrow().to_pylist()
    assert trace.metadata == expected.metadata


def test_the_stored_format_1_trace_opens_whole():
    trace = wc.read_trace(STORED)
    rows = [{k: v for k, v in row.items() if v is not None} for row in trace.to_arrow().to_pylist()]
    assert rows == [{"thread": 0, "queue": 0, **row} for row in ROWS]
    assert trace.metadata.model_dump(mode="json", include=set(METADATA)) == METADATA


def test_parquet_frames_and_pickles_keep_every_value(tmp_path):
    trace = sample()
    trace.save(tmp_path / "ours.parquet")
    trace.to_pandas().to_parquet(tmp_path / "pandas.parquet")
    for source in (
        tmp_path / "ours.parquet",
        tmp_path / "pandas.parquet",
        trace.to_pandas(),
        trace.to_pandas().set_index("id"),
        trace.to_arrow(),
        pickle.loads(pickle.dumps(trace)),
    ):
        assert_same(wc.read_trace(source), trace)


def test_csv_keeps_every_value_whether_we_or_pandas_write_it(tmp_path):
    trace = sample()
    trace.save(tmp_path / "ours.csv")
    trace.to_pandas().to_csv(tmp_path / "pandas.csv")
    for name in ("ours.csv", "pandas.csv"):
        assert wc.read_trace(tmp_path / name).to_arrow().equals(trace.to_arrow())


def test_editing_a_frame_changes_neither_the_trace_it_came_from_nor_one_made_of_it():
    trace = sample()
    frame = trace.to_pandas()
    again = wc.read_trace(frame)
    frame.loc[2, ["id", "queue", "flops", "name"]] = [99, 5, 1.0, "other"]
    frame.loc[2, "start_ns"] -= 1
    with suppress(ValueError):
        frame.loc[2, "wait_for"][0] = 11
    edited = wc.read_trace(frame).to_arrow().to_pylist()[2]
    assert (edited["queue"], edited["name"], edited["start_ns"]) == (5, "other", T0 + 3)
    assert_same(trace, sample())
    assert_same(again, sample())


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("bytes", pa.array([7, None], pa.uint8()), [7, None]),
        ("bytes", pa.array([7.0, float("nan")], pa.float32()), [7, None]),
        ("bytes", pa.array([Decimal("7.00"), None]), [7, None]),
        ("bytes", pa.array(["7 KiB", ""]), [7168, None]),
        ("end_ns", pa.array([T0, None], pa.uint64()), [T0, None]),
        ("end_ns", pa.array([Decimal(T0), None]), [T0, None]),
        ("solo_ns", pa.array([7, None], pa.duration("us")), [7000, None]),
        ("flops", pa.array([Decimal("1.500"), None]), [1.5, None]),
        ("name", pa.array(["a", None]).dictionary_encode(), ["a", None]),
        ("name", pa.array([1, 2]), ["1", "2"]),
        ("blocking", pa.array([1, 0], pa.int8()), [True, False]),
        ("wait_for", pa.array([None, [0]], pa.large_list(pa.int32())), [None, [0]]),
        ("wait_for", pa.array([None, 0.0]), [None, [0]]),
        ("reads", pa.array([[1, 2], []]), [["1", "2"], []]),
        ("group_wait", pa.array([-1, None]), ["-1", None]),
        ("group_wait", pa.array(["'-1 +64", "ALL"]), ["-1 +64", "all"]),
        ("bytes", pa.nulls(2), [None, None]),
    ],
)
def test_parquet_with_other_types(tmp_path, column, values, expected):
    pq.write_table(pa.table({"op": ["kernel"] * 2, column: values}), tmp_path / "t.parquet")
    assert wc.read_trace(tmp_path / "t.parquet").column(column).to_pylist() == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"op": ["read", "kernal"]}, "'op': unknown value 'kernal'; did you mean 'kernel'"),
        ({"op": ["read", None]}, "'op': is empty"),
        ({"id": [4, 4]}, "'id': duplicate id 4"),
        ({"wait_for": [None, [1]]}, "'wait_for': waits for id 1, which is not earlier"),
        ({"wait_for": [None, [9]]}, "'wait_for': waits for id 9, which no row has"),
        ({"op": ["flush", "wait"], "wait_for": [None, [0]]}, "'wait_for': .* has no event"),
        ({"op": ["read", "wait"]}, "'wait_for': is empty"),
        ({"bytes": [1, -5]}, "'bytes': -5 is negative"),
        ({"bytes": [1, 1.5]}, "'bytes': 1.5 is not a whole number"),
        ({"bytes": [1, "lots"]}, "'bytes': 'lots' is not a number"),
        ({"bytes": [1, 10**30]}, "'bytes': 10+ is too large"),
        ({"flops": [1, float("inf")]}, "'flops': inf is too large"),
        ({"work_items": [1, 0]}, "'work_items': 0 launches nothing"),
        ({"queue": [4095, 4096]}, "'queue': 4096 is past the limit of 4,096 queues"),
        ({"blocking": ["no", "maybe"]}, "'blocking': 'maybe' is neither true nor false"),
        ({"group_wait": ["all", "0"]}, "'group_wait': '0' is neither `all` nor offsets"),
        ({"start_ns": [1, 5], "end_ns": [1, 4]}, "'end_ns': 4 is before its start"),
        ({"end_ns": [None, float(T0)]}, "'end_ns': .* has lost digits as a float"),
        ({"end_ns": pd.array([1, 2e9], "float32")}, "'end_ns': .* has lost digits as a float"),
        ({"end_ns": pd.to_datetime([None, T0])}, "'end_ns': timestamp.* whole nanoseconds"),
        ({"user_event": [False, True]}, "'user_event': only a `marker`"),
        ({"op": ["read", "host"], "signals": [None, 0]}, "'signals': id 0 is not an earlier user"),
    ],
)
def test_a_message_names_row_column_and_value(columns, message):
    with pytest.raises(wc.InputError, match=f"DataFrame, row 1, column {message}"):
        wc.read_trace(pd.DataFrame({"op": ["kernel"] * 2, **columns}))


@pytest.mark.parametrize(
    ("columns", "stored", "message"),
    [
        ({"op": ["read"], "byts": [1]}, {}, "unknown column 'byts'; did you mean 'bytes'"),
        ({"op": ["read"], "OP": ["read"]}, {}, "column 'op' appears twice"),
        ({"bytes": [1]}, {}, "there is no column 'op'"),
        ({"op": []}, {}, "no rows"),
        ({"op": ["read"]}, {"wavecast": '{"format": 99}'}, "version 99 .* upgrade wavecast"),
        ({"op": ["read"]}, {"wavecast": "{"}, "metadata"),
    ],
)
def test_a_fault_in_the_whole_file(tmp_path, columns, stored, message):
    pq.write_table(pa.table(columns, metadata=stored), tmp_path / "t.parquet")
    with pytest.raises(wc.InputError, match=rf"t\.parquet.*{message}"):
        wc.read_trace(tmp_path / "t.parquet")


def test_too_many_rows_are_refused_from_the_footer(monkeypatch):
    monkeypatch.setattr(checks, "MOST_ROWS", 3)
    monkeypatch.delattr(pq.ParquetFile, "read")
    with pytest.raises(wc.InputError, match="4 rows is past the limit of 3 rows"):
        wc.read_trace(STORED)


def test_damaged_parquet_raises_only_input_errors(tmp_path):
    chance, whole, refusals = random.Random(1), STORED.read_bytes(), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        (tmp_path / "t.parquet").write_bytes(damaged[: chance.choice([None] * 9 + [500])])
        try:
            assert len(wc.read_trace(tmp_path / "t.parquet"))
        except wc.InputError:
            refusals += 1
    assert refusals > 10


def test_odd_cells_raise_only_input_errors():
    odd = [None, -1, 0.5, 2**63, 1e300, True, "", "x", b"\xff", [], [None], [[0]], ["x"], [0.5]]
    odd += [{"a": 1}, (0,), pd.NA, pd.Timedelta(1), pd.Timestamp(0), Decimal(1), 1j, "1e999"]
    chance, refusals = random.Random(2), 0
    for _ in range(500):
        cells = pd.Series(
            [chance.choice([None, chance.choice(odd)]), chance.choice(odd)], dtype="O"
        )
        frame = pd.DataFrame({"op": ["kernel"] * 2, chance.choice(list(COLUMNS)): cells})
        try:
            assert len(wc.read_trace(frame).to_arrow()) == 2
        except wc.InputError:
            refusals += 1
    assert 100 < refusals < 500


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def fill_the_disk(path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(28, "full")

    target = tmp_path / "t.parquet"
    target.write_bytes(b"old")
    monkeypatch.setattr(pq, "ParquetWriter", fill_the_disk)
    with pytest.raises(wc.InputError, match=r"t\.parquet: cannot be written: No space left"):
        sample().save(target)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {target: b"old"}


def test_a_folder_is_never_replaced(tmp_path):
    with pytest.raises(wc.InputError, match="not a regular file"), replacing(tmp_path):
        pass


def test_an_input_is_protected_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("op\nfinish\n")
    (tmp_path / "link.csv").symlink_to(source)
    with pytest.raises(wc.InputError, match="would replace the input"):
        protect_inputs(tmp_path / "link.csv", [source])
