"""What wavecast writes, in any format, predicts as what it was written from."""

import random

import pandas as pd
import pyarrow as pa
import pytest

import wavecast as wc

NAMES = ["scan", "a b", "=1+1", "größe", 'say "hi"', "a,b;c", "-", "two\nlines"]


def random_trace(chance):
    rows = []
    for number in range(chance.randint(1, 25)):
        row = {"id": 3 * number + 1, "queue": chance.randrange(3), "name": chance.choice(NAMES)}
        row |= {"op": chance.choice(["kernel", "kernel", "read", "write", "copy"])}
        row |= {key: chance.sample(NAMES, chance.randrange(3)) for key in ("reads", "writes")}
        row |= {"wait_for": [each["id"] for each in rows if chance.random() < 0.1] or None}
        if row["op"] == "kernel":
            row |= {"work_items": 64 * chance.randint(1, 9999), "vgprs": chance.randint(4, 99)}
            work = chance.choice(["flops", "dram_bytes", "solo_ns"])
            row[work] = chance.randint(10**4, 10**7) * (1 if work == "solo_ns" else chance.random())
        else:
            row |= {"bytes": chance.randint(1, 10**7), "blocking": chance.random() < 0.2}
        rows.append(row)
    rows += [{"id": -1 - queue, "op": "finish", "queue": queue} for queue in range(3)]
    return wc.read_trace(pd.DataFrame(rows)).with_metadata(
        recorded_on=chance.choice(["tahiti", "Spectre"]),
        buffers={name: chance.randint(1, 10**7) for name in NAMES},
        notes=tuple(chance.sample(NAMES, 2)),
    )


def saved(trace, path):
    trace.save(path)
    return path


def forms(trace, folder):
    for name in ("t.parquet", "t", "t.csv", "t.csv.gz", "t.CSV.BZ2", "t.csv.xz", "t.csv.zst"):
        yield saved(trace, folder / name)
    yield from (trace.to_pandas(), trace.to_arrow(), pd.read_csv(folder / "t.csv.gz"))
    yield pa.Table.from_pandas(trace.to_pandas())
    trace.to_pandas().to_parquet(folder / "pandas.parquet")
    yield folder / "pandas.parquet"
    for how in ({}, {"sep": "\t", "encoding": "utf-16"}, {"sep": ";", "encoding": "cp1252"}):
        pd.read_csv(folder / "t.csv", dtype=str).to_csv(folder / "again.csv", **how)
        yield folder / "again.csv"


@pytest.mark.parametrize("seed", range(6))
def test_every_form_predicts_as_its_source(seed, tmp_path):
    chance = random.Random(seed)
    trace = random_trace(chance)
    if seed % 3:
        trace = wc.predict(trace, "kaveri", {"device.clock_mhz": 400 + seed}).to_trace()
    expected = wc.predict(trace, "hawaii")
    for form in forms(trace, tmp_path):
        assert wc.read_trace(form).metadata == trace.metadata
        found = wc.predict(form, "hawaii")
        assert (found.makespan_ns, found.notes) == (expected.makespan_ns, expected.notes)


@pytest.fixture
def frame(tmp_path):
    wc.predict("example:pipeline", "kaveri").save(tmp_path / "k.csv")
    return pd.read_csv(tmp_path / "k.csv")


def test_pandas_may_read_and_save_it(frame, tmp_path):
    frame.to_csv(tmp_path / "again.csv", index=False)
    expected = wc.predict(wc.predict("example:pipeline", "kaveri"), "hawaii")
    assert wc.predict(tmp_path / "again.csv", "hawaii").makespan_ns == expected.makespan_ns


def test_the_device_outlasts_the_first_row(frame):
    trace = wc.read_trace(frame[1:].drop(columns="wait_for"))
    assert trace.recorded_on == "kaveri"
    assert "held the metadata is gone" in trace.metadata.notes[0]


def test_rows_from_two_devices_are_refused(frame):
    frame.loc[3, "recorded_on"] = "tahiti"
    with pytest.raises(wc.InputError, match="both 'kaveri' and 'tahiti'"):
        wc.read_trace(frame)


def test_long_metadata_fits_a_spreadsheets_cells_in_any_order(tmp_path):
    trace = wc.read_trace(pd.DataFrame({"op": ["flush"] * 20}))
    trace = trace.with_metadata(buffers={f'buffer "{n}" ': n for n in range(4000)})
    frame = pd.read_csv(saved(trace, tmp_path / "t.csv"))
    assert frame["wavecast"].str.len().max() <= 32_767
    assert wc.read_trace(frame[::-1]).metadata == trace.metadata
    with pytest.raises(wc.InputError, match="metadata in full"):
        wc.read_trace(frame[1:])
