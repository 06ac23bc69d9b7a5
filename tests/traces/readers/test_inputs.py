"""Files in the encodings, compressions and pipes in which they arrive, with users' own columns."""

import gzip
import lzma
import os
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import wavecast as wc

from helpers import ROOT, run_cli

CSV = "op,name,flops,blocking\nkernel,größe – 5 €,1e9,true\n"  # noqa: RUF001
WORKLOAD = "# größe\npattern: concurrent\nkernels: 2\n"
DEVICE = "extends: hawaii\nname: größe\nclock_mhz: 500\n"

FORMS = {
    "utf-16": ("", lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")),
    "windows-1252": ("", lambda text: text.encode("cp1252")),
    "gzip": (".gz", lambda text: gzip.compress(text.encode())),
    "gzip by content": ("", lambda text: gzip.compress(text.encode())),
    "xz of utf-16": (".xz", lambda text: lzma.compress(text.encode("utf-16"))),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def piped():
    ends = []

    def piped(data):
        read_end, write_end = os.pipe()
        os.write(write_end, data)
        os.close(write_end)
        ends.append(read_end)
        return f"/dev/fd/{read_end}"

    yield piped
    for end in ends:
        os.close(end)


def written(name, data):
    Path(name).write_bytes(data)
    return name


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same(form):
    ending, encoded = FORMS[form]
    for suffix, text in ((".csv", CSV), (".yaml", WORKLOAD)):
        clean = wc.read_trace(written(f"clean{suffix}", text.encode()))
        other = wc.read_trace(written(f"other{suffix}{ending}", encoded(text)))
        assert other.to_arrow().equals(clean.to_arrow())
    machine = wc.load_machine(written(f"d.yaml{ending}", encoded(DEVICE)))
    assert (machine.name, machine.get("device.clock_mhz")) == ("größe", 500)


def test_the_last_row_may_be_the_first_to_show_the_encoding():
    trace = wc.read_trace(written("t.csv", b"op,name\n" + b"read,a\n" * 20_000 + b"read,\xe9\n"))
    assert trace.column("name")[-1].as_py() == "é"


def test_a_buffer_is_the_same_however_its_accents_are_typed():
    trace = wc.read_trace(written("t.csv", "op,writes\nfill,\xe9\nfill,e\u0301\n".encode()))
    assert trace.column("writes").to_pylist() == [["é"], ["é"]]


def test_the_format_may_be_in_quotes():
    assert wc.load_machine(written("d.yaml", b"format: '1'\nextends: hawaii\n")).name == "d"


def test_pipes_are_read(piped):
    wc.read_trace(written("t.csv", CSV.encode())).save("t.parquet")
    written("w.yaml", WORKLOAD.encode()), written("d.yaml", DEVICE.encode())
    for name in ("t.csv", "t.parquet", "w.yaml"):
        expected = run_cli("predict", name, "-d", "d.yaml", "--json").stdout
        pipes = piped(Path(name).read_bytes()), piped(gzip.compress(DEVICE.encode()))
        assert run_cli("predict", pipes[0], "-d", pipes[1], "--json").stdout == expected != ""
        assert wc.report(piped(Path(name).read_bytes()), "r.json", device="hawaii").is_file()


def test_a_profile_may_be_compressed_or_piped(piped):
    cases = ROOT / "tests" / "data" / "cases"
    expected = wc.read_trace(cases / "mixed-separators.atp")
    for suffix in (".atp", ".occupancy"):
        data = (cases / f"mixed-separators{suffix}").read_bytes()
        written(f"run{suffix}.gz", gzip.compress(data))
    assert wc.read_trace("run.atp.gz").to_arrow().equals(expected.to_arrow())
    pipes = [piped(path.read_bytes()) for path in sorted(Path().glob("run.*"))]
    assert run_cli("import", *pipes, "--out", "t.csv").code == 0
    assert wc.read_trace("t.csv").to_arrow().equals(expected.to_arrow())


def test_a_file_that_is_no_text_is_named_for_what_it_is():
    with closing(sqlite3.connect("runs.db")) as database:
        database.execute("create table trace (op, bytes)")
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", CSV)
    for name, kind in (("runs.db", "sqlite"), ("t.zip", "zip")):
        for command in (f"predict {name}", f"import {name} --out o.csv", f"devices ./{name}"):
            assert f"{name}: this is a binary file ({kind})" in run_cli(*command.split()).stderr


def test_a_compressed_file_that_is_cut_short_is_refused():
    with pytest.raises(wc.InputError, match=r"t\.csv\.gz: damaged or cut short"):
        wc.read_trace(written("t.csv.gz", gzip.compress(CSV.encode())[:-9]))


@pytest.mark.parametrize("heading", ["Remarks", "notes", "Ticket ID", "Unnamed: 0", "Owner name"])
def test_a_users_own_column_is_ignored_with_a_note(heading):
    frame = pd.DataFrame({"op": ["read", "read"], heading: ["slow?", "x"], "bytes": [1, 2]})
    frame.to_csv("t.csv", index=False), frame.to_parquet("t.parquet")
    mixed = frame.assign(**{heading: ["slow?", 3]})
    for source in ("t.csv", "t.parquet", frame, mixed, pa.Table.from_pandas(frame)):
        trace = wc.read_trace(source)
        assert list(trace.columns) == ["op", "bytes"]
        assert trace.metadata.notes == (
            f"Columns that wavecast does not know are ignored: {heading!r}.",
        )


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        *(("btyes", "bytes"), ("Bytes (MB)", "bytes"), ("Queue ID", "queue"), ("naem", "name")),
        *(("end", "end_ns"), ("end_us", "end_ns"), ("solo ms", "solo_ns"), ("waitfor", "wait_for")),
        *(("work_itmes", "work_items"), ("WorkItems", "work_items"), ("blocling", "blocking")),
        *(("flop", "flops"), ("queues", "queue"), ("threadd", "thread")),
    ],
)
def test_a_near_miss_is_refused(heading, meant):
    with pytest.raises(wc.InputError, match=f"did you mean '{meant}'"):
        wc.read_trace(written("t.csv", f"op,{heading}\nread,1\n".encode()))


@pytest.mark.parametrize(
    "headings",
    [
        *("pid", "tid", "top", "ready", "content", "Writer", "Queued_by"),
        *("bytes,btyes", "queue,Queue ID", "id,pid"),
    ],
)
def test_another_word_or_a_near_miss_of_a_present_column_is_ignored(headings):
    *known, extra = headings.split(",")
    text = f"op,{headings}\nread{',0' * len(known)},411\n"
    assert wc.read_trace(written("t.csv", text.encode())).metadata.notes == (
        f"Columns that wavecast does not know are ignored: {extra!r}.",
    )


def test_metadata_may_be_a_dict():
    frame = pd.DataFrame({"op": ["read"], "bytes": [1]})
    frame.attrs["wavecast"] = {"recorded_on": "kaveri"}
    frame.to_parquet("t.parquet")
    assert wc.read_trace(frame).recorded_on == wc.read_trace("t.parquet").recorded_on == "kaveri"
    frame.attrs["wavecast"] = 3
    with pytest.raises(wc.InputError, match="DataFrame, metadata: 3 should be a mapping"):
        wc.read_trace(frame)


@pytest.mark.parametrize("origin", ["Assumed", "ASSUMED: a guess", " assumed"])
def test_an_origin_is_assumed_in_any_case(origin):
    def assumptions(origin):
        text = f"extends: hawaii\nlink_gb_s:\n  value: 5\n  origin: {origin!r}\n"
        rows = pd.DataFrame([{"op": "read", "bytes": 10**8, "blocking": True}])
        return wc.predict(rows, written("d.yaml", text.encode())).assumptions

    assert any("link_gb_s" in each for each in assumptions(origin))
    assert not any("link_gb_s" in each for each in assumptions("Measured"))
