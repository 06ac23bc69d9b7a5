"""CSV as people and spreadsheets save it."""

import json
import random

import pyarrow as pa
import pytest

import wavecast as wc
from wavecast.traces.readers import csv_files
from wavecast.traces.table import checks

from helpers import run_cli

CLEAN = """\
op,name,blocking,wait_for,bytes,flops,reads
write,up,false,,1048576,,-
kernel,scan,false,0,,1500.5,a b
read,down,true,0 1,4096,,
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return wc.read_trace(tmp_path / "t.csv")

    return read


def test_the_clean_file(read):
    assert {name: column.to_pylist() for name, column in read(CLEAN).columns.items()} == {
        "op": ["write", "kernel", "read"],
        "name": ["up", "scan", "down"],
        "blocking": [False, False, True],
        "wait_for": [None, [0], [0, 1]],
        "bytes": [1048576, None, 4096],
        "flops": [None, 1500.5, None],
        "reads": [[], ["a", "b"], None],
    }


FORMS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "headings": CLEAN.replace("op,", "OP,").replace("wait_for", "Wait For"),
    "title": "My trace,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nkernel", "\n\n,,,,,,\nkernel") + "\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "short rows": CLEAN.replace("4096,,", "4096"),
    "capitals": CLEAN.replace("true", "TRUE").replace("kernel", "Kernel"),
    "floats": CLEAN.replace("4096", "4096.0").replace("1500.5", "1.5005e3"),
    "units": CLEAN.replace("1048576", "1 MiB").replace("1500.5", "1.5005 kflop"),
    "thousands": CLEAN.replace("1048576", '"1,048,576"'),
    "brackets": CLEAN.replace("0 1", '"[0, 1]"').replace("a b", "['a' 'b']"),
    "not available": CLEAN.replace("4096,,", "4096,#N/A,NaN"),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_table(read, form):
    assert read(FORMS[form]).to_arrow().equals(read(CLEAN).to_arrow())


ROUNDED = "".join(f"read,17000000001234{digit}0000\n" for digit in "123")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nop,bytes\n\nread,1\nread,-2\n", r"row 1 \(line 5\), column 'bytes': -2 is neg"),
        ('op,name,bytes\nread,"a\nb",1\nread,c,x\n', r"row 1 \(line 4\), column 'bytes': 'x'"),
        ("op,bytes\nread,1.024\n", "'1.024' could have thousands or decimals"),
        ("op;flops\nkernel;1,500\n", "'1,500' could have thousands or decimals"),
        ("op;solo_ns\nkernel;1.500 ms\n", "'1.500 ms' could have thousands or decimals"),
        ("op,bytes\nread,1,024\n", "line 2: 3 cells under 2 headings"),
        ('op,name\nread,"a\nread,b\n', "line 2: a quote is never closed"),
        ('op,name,bytes\nread,"a,1\nread,b,2\n', "line 2: a quote is never closed"),
        ("op,end_ns\nread,1.70000E+18\n", "rounded, probably by a spreadsheet"),
        ("op,end_ns\nread,1.7000000001234568e+18\n", "has been rounded"),
        ("op,end_ns\n" + ROUNDED, "a spreadsheet has rounded them"),
        ("kind,bytes\nread,1\n", "no header line with the column 'op'"),
        ("", "no header line"),
        ("op,bytes\n", "no rows"),
        ("op,bytes", "no rows"),
    ],
)
def test_a_message_names_the_place_and_the_cause(read, text, message):
    with pytest.raises(wc.InputError, match=rf"t\.csv.*{message}"):
        read(text)


def test_too_many_rows_are_refused_before_parsing(read, monkeypatch):
    monkeypatch.setattr(checks, "MOST_ROWS", 2)
    monkeypatch.delattr(csv_files.arrow_csv, "read_csv")
    with pytest.raises(wc.InputError, match="3 rows is past the limit of 2 rows"):
        read(CLEAN)


def test_brackets_in_a_buffer_name_are_part_of_it(read):
    trace = read("op,reads\nkernel,tile[0] tile[1]\n")
    assert trace.column("reads").to_pylist() == [["tile[0]", "tile[1]"]]


def test_awkward_names_come_back_and_are_not_formulas(tmp_path):
    names = ["=1+1", "'=x", "@a", "-", "a,b;c", 'say "hi"', "a\nb", "NA", "é ü", "[0]", "it's"]
    table = pa.table({"op": ["kernel"] * len(names), "name": names, "reads": [[n] for n in names]})
    trace = wc.read_trace(table)
    trace.save(tmp_path / "t.csv")
    assert wc.read_trace(tmp_path / "t.csv").to_arrow().equals(trace.to_arrow())
    assert not any(f',"{start}' in (tmp_path / "t.csv").read_text("utf-8") for start in "=@")


def test_mangled_files_raise_only_input_errors(read):
    chance, refusals = random.Random(3), 0
    pieces = [*"\",;\n\r\t\0'-.e[] é", "", "1e999", "9" * 30, "nan", "op"]
    for _ in range(400):
        text = list(CLEAN)
        for _ in range(chance.randint(1, 4)):
            text[chance.randrange(chance.choice([0, 44, 44]), len(text))] = chance.choice(pieces)
        try:
            assert len(read("".join(text)))
        except wc.InputError:
            refusals += 1
    assert 100 < refusals < 400


def test_durations_with_no_device_say_which_one_is_assumed(tmp_path):
    first = wc.predict(wc.workload(pattern="concurrent", kernels=2), "kaveri")
    path = tmp_path / "t.csv"
    first.timeline.to_csv(path, index=False)
    note = "The trace names no device, so its durations are taken to hold on hawaii."
    assert note in " ".join(run_cli("predict", path, "-d", "hawaii").stdout.split())
    assert note in json.loads(run_cli("predict", path, "-d", "hawaii", "--json").stdout)["notes"]
    told = wc.predict(path, "hawaii", recorded_on="kaveri")
    assert told.makespan_ns == wc.predict(first, "hawaii").makespan_ns
    assert not any("taken to hold" in note for note in told.notes)
    with pytest.raises(wc.InputError, match="names no device"):
        wc.predict(path)


def test_the_output_never_replaces_the_trace(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(CLEAN)
    outcome = run_cli("predict", path, "--device", "hawaii", "--out", path)
    assert outcome.code == 2
    assert "would replace the input" in outcome.stderr
    assert path.read_text() == CLEAN


def test_a_trace_is_not_written_over_yaml(tmp_path, read):
    (tmp_path / "study.yaml").write_text("mine")
    with pytest.raises(wc.InputError, match=r"written as \.parquet or \.csv"):
        read(CLEAN).save(tmp_path / "study.yaml")
    assert (tmp_path / "study.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("flops", ["0.1", "123456789.12345678", "1e+22", "2.5e-3", "007"]),
        ("wait_for", ["0", "0 1", "", "2 00"]),
        ("reads", ["a#1 b@2", "-", "", "x.y", "1.0"]),
        ("reads", ["a", "None", "na b"]),
    ],
)
def test_a_cell_means_the_same_beside_one_that_is_not_plain(read, column, cells):
    def cells_before(last):
        lines = [f"op,{column}", "marker,", *(f"kernel,{cell}" for cell in (*cells, last))]
        return read("\n".join(lines)).column(column).to_pylist()[:-1]

    assert cells_before("0") == cells_before("+0")
