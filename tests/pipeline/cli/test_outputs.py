"""What commands write: never over an input, in the format that is named, and with nothing lost."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer

import wavecast as wc
from wavecast import prediction
from wavecast.cli import app
from wavecast.traces.base.files import guarding, reading, replacing

from helpers import run_cli

TRACE = "op,name,flops,blocking\nkernel,scan,1e9,true\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TRACE)


def refusal(*arguments):
    outcome = run_cli(*arguments)
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    return outcome.stderr


def test_whatever_is_read_cannot_be_replaced_until_the_guard_ends():
    def write():
        with replacing("./t.csv") as scratch:
            scratch.write_text("new")

    with guarding():
        with guarding(), reading("t.csv"):
            pass
        with pytest.raises(wc.InputError, match="would replace the input"):
            write()
    assert Path("t.csv").read_text() == TRACE
    write()
    assert Path("t.csv").read_text() == "new"


def test_a_program_may_save_over_what_it_read_earlier():
    wc.predict("t.csv", "hawaii").save("t.csv")
    assert wc.read_trace("t.csv").metadata.predicted


@pytest.mark.parametrize("command", ["predict", "advise", "report"])
@pytest.mark.parametrize("victim", ["t.csv", "base.yaml", "driver.yaml", "notes.yaml"])
def test_no_input_is_replaced_under_another_name(command, victim):
    Path("base.yaml").write_text("extends: hawaii\nruntime: driver.yaml\n")
    Path("driver.yaml").write_text("extends: catalyst\n")
    Path("mine.yaml").write_text("extends: base.yaml\n")
    Path("notes.yaml").write_text("kernels: {scan: {vgprs: 32}}\n")
    out, before = "out.json" if command == "report" else "out.csv", Path(victim).read_text()
    Path(out).symlink_to(victim)
    options = ("-d", "mine.yaml", "--annotations", "notes.yaml", "--out", out)
    assert "would replace the input" in refusal(command, "t.csv", *options)
    assert Path(victim).read_text() == before


def test_the_other_file_of_a_recording_is_not_replaced():
    log, chrome = Path("X.clintercept_log.txt"), Path("X.clintercept_trace.json")
    log.write_text("CLIntercept (64-bit) is loading...\n")
    chrome.write_text("[\n")
    Path("link.parquet").symlink_to(chrome)
    for command, out in (("report", chrome), *((c, "link.parquet") for c in ("predict", "import"))):
        assert "would replace the input" in refusal(command, log, "--out", out)
    with pytest.raises(wc.InputError, match="would replace the input"):
        wc.report(log, chrome)
    assert chrome.read_text() == "[\n"


@pytest.mark.parametrize("out", ["t.csv", "o.json"])
def test_a_refusal_comes_before_the_work(out, monkeypatch):
    monkeypatch.delattr(prediction, "predict")
    assert out in refusal("predict", "t.csv", "-d", "hawaii", "--out", out)


@pytest.mark.parametrize("out", ["o.json", "o.xlsx", "o.parquet.gz", "o.gz", "o.csv.zip"])
@pytest.mark.parametrize(
    "command",
    [
        "predict t.csv -d hawaii",
        "advise t.csv -d hawaii",
        "annotate t.csv notes.yaml",
        "import t.csv",
        "measure t.csv",
        "record t.csv",
        "compare --baseline t.csv t.csv -d hawaii",
        "calibrate t.csv --base hawaii",
    ],
)
def test_a_name_that_promises_another_format_is_refused(command, out):
    assert refusal(*command.split(), "--out", out).startswith(f"wavecast: {out}: ")
    assert not Path(out).exists()


def test_a_recording_does_not_replace_a_file_that_the_program_is_given():
    Path("app.py").write_text("")
    assert "would replace the input" in refusal("record", "--out", "t.csv", "--", "app.py", "t.csv")


def test_a_sweeps_own_files_are_not_replaced():
    wc.sweep({"workload": {"pattern": "chunked"}, "parameters": {"device": ["hawaii"]}}, "s")
    for path in Path("s").rglob("*.json"):
        assert "sweep" in refusal("report", "s", "--out", path)
    assert len(wc.load_results("s")) == 1


def test_a_compressed_csv_is_one():
    assert run_cli("predict", "t.csv", "-d", "hawaii", "--out", "o.csv.gz").code == 0
    assert gzip.decompress(Path("o.csv.gz").read_bytes()).startswith(b'"id","op"')
    assert pd.read_csv("o.csv.gz")["name"][0] == "scan"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["examples", "devices hawaii --json", "--version"])
def test_a_full_disk_is_one_line(arguments):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "wavecast", *arguments.split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr == "wavecast: standard output cannot be written: No space left on device\n"


@pytest.mark.parametrize("arguments", ["examples", "devices hawaii --json"])
def test_a_reader_that_stops_early_gets_no_message(arguments):
    command = [sys.executable, "-m", "wavecast", *arguments.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_every_device_is_predicted_and_saved():
    devices = ("hawaii", "tahiti")
    command = ("predict", "t.csv", "-d", "hawaii", "-d", "tahiti")
    alone = [json.loads(run_cli("predict", "t.csv", "-d", d, "--json").stdout) for d in devices]
    assert json.loads(run_cli(*command, "--json").stdout) == {"predictions": alone}
    lines = run_cli(*command, "--out", "on-{device}.csv").stdout.splitlines()
    assert tuple(line.split()[0] for line in lines[1:3]) == devices
    assert tuple(wc.read_trace(f"on-{device}.csv").recorded_on for device in devices) == devices
    assert "{device}" in refusal(*command, "--out", "both.csv")


def test_durations_cannot_hold_on_each_of_several_devices():
    Path("t.csv").write_text("op,solo_ns\nkernel,1000\n")
    assert "give recorded_on" in refusal("predict", "t.csv", "-d", "hawaii", "-d", "tahiti")


def test_no_option_keeps_only_its_last_value():
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                twice = (option.opts[0], "1", option.opts[-1], "2")
                assert f"{option.opts[0]} is given 2 times" in refusal(name, *twice)


@pytest.mark.parametrize(
    "name", ["a\nFORGED", "a\x1b[2J\rFORGED", "x" * 100_000, "x y " * 25_000], ids=len
)
def test_no_name_reaches_the_terminal_as_it_is(name):
    columns = {"name": name, "region": name, "reads": [[name]] * 2, "writes": [[name]] * 2}
    frame = pd.DataFrame({"op": ["kernel"] * 2, "flops": 1e9, "blocking": True, **columns})
    wc.read_trace(frame).with_metadata(notes=(name,)).save("t.parquet")
    Path("d.yaml").write_text(f"extends: hawaii\nname: {json.dumps(name)}\n")
    for command in (
        "predict t.parquet -d d.yaml --why --out p.parquet",
        "predict t.parquet -d d.yaml -d tahiti",
        "predict t.parquet -d d.yaml --window nowhere",
        "advise t.parquet -d d.yaml",
        "compare p.parquet p.parquet",
        "compare --baseline p.parquet p.parquet",
        "devices d.yaml",
    ):
        outcome = run_cli(*command.split())
        assert outcome.code in ((2,) if "nowhere" in command else (0,)), outcome.stderr
        shown = outcome.stdout + outcome.stderr
        assert len(shown) < 30_000
        assert not any(part in shown for part in ("\x1b", "\r", "\nFORGED"))
