"""`wavecast record`, and the journal that it leaves."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest
from opencl import needs_opencl, opencl_environment

import wavecast as wc
from wavecast.traces.recorder import journal, process, writer

from helpers import run_cli

START = """
import os, sys
assert "numpy" not in sys.modules and "pyopencl" not in sys.modules
import pyopencl as cl
context = cl.create_some_context(False)
queue, flag = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
cl.enqueue_copy(queue, flag, bytes(4))
"""
HANG = """
source = "kernel void quick() {} kernel void spin(volatile global int *f) { while (!*f); }"
program = cl.Program(context, source).build()
program.quick(queue, (1,), None)
program.spin(queue, (1,), None, flag)
queue.finish()
"""
SHOW = """
import json, __main__
print(json.dumps([sys.argv, __name__, sys.path, __main__.__file__, sorted(globals())]))
"""
TIMEOUT_S = 60


@contextmanager
def recording(folder, *command):
    arguments = [sys.executable, "-m", "wavecast", "record", "--out", "t.parquet", "--", *command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        arguments, cwd=folder, env=opencl_environment(), start_new_session=True, **pipes
    ) as parent:
        try:
            yield parent
        finally:
            with suppress(ProcessLookupError):
                os.killpg(parent.pid, signal.SIGKILL)


@contextmanager
def hanging(folder):
    """Yield a recording whose program is inside `finish`, after one kernel that ended."""
    (folder / "app.py").write_text(START + HANG)
    with recording(folder, "app.py") as parent:
        deadline, text = time.monotonic() + TIMEOUT_S, b""
        while b"clFinish" not in text or text.count(b'"ran"') < 2:
            assert time.monotonic() < deadline
            time.sleep(0.05)
            text = b"".join(path.read_bytes() for path in folder.glob("*.journal"))
        yield parent


def calls(trace):
    frame = trace.to_pandas()
    return frame[frame.op != "host"]


def assert_shows_the_hang(trace):
    frame = calls(trace)
    assert list(frame.name)[1:] == ["quick", "spin", "clFinish"]
    assert list(frame.end_ns.notna()) == [True, True, False, False]
    assert list(frame.call_end_ns.notna()) == [True, True, True, False]
    assert "ended inside clFinish" in trace.metadata.notes[0]


@needs_opencl
@pytest.mark.parametrize("command", [["sub/app.py"], ["-m", "sub.app"]])
def test_the_program_runs_as_under_python(tmp_path, command):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/app.py").write_text(START + SHOW + "sys.exit(7)")
    command = [*command, "--out", "a b", "--", "--help"]
    with recording(tmp_path, *command) as parent:
        shown, _ = parent.communicate(timeout=TIMEOUT_S)
    plain = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, env=opencl_environment(), capture_output=True
    )
    assert json.loads(shown) == json.loads(plain.stdout)
    assert parent.returncode == 7
    trace = wc.read_trace(tmp_path / "t.parquet")
    assert list(calls(trace).op) == ["write"]
    assert tmp_path.name not in trace.metadata.model_dump_json() + trace.to_pandas().to_csv()
    assert not list(tmp_path.glob("*.journal"))


@needs_opencl
@pytest.mark.parametrize(
    ("ending", "code"), [("1 / 0", 1), ("os._exit(3)", 3), ("os.kill(os.getpid(), 9)", 137)]
)
def test_a_sudden_end_leaves_a_trace(tmp_path, ending, code):
    (tmp_path / "app.py").write_text(START + ending)
    with recording(tmp_path, "app.py") as parent:
        _, said = parent.communicate(timeout=TIMEOUT_S)
    assert parent.returncode == code
    assert "child.py" not in said
    assert list(calls(wc.read_trace(tmp_path / "t.parquet")).end_ns.notna()) == [True]


@needs_opencl
@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_a_hung_kernel_is_in_the_trace(tmp_path, send, number):
    with hanging(tmp_path) as parent:
        send(parent.pid, number)
        parent.communicate(timeout=process.KILL_AFTER_S + TIMEOUT_S)
    assert parent.returncode == 128 + number
    assert_shows_the_hang(wc.read_trace(tmp_path / "t.parquet"))


@needs_opencl
def test_the_journal_outlives_both_processes(tmp_path):
    with hanging(tmp_path):
        pass
    (path,) = tmp_path.glob("*.journal")
    assert journal.recognises(path.read_bytes()[:64])
    assert_shows_the_hang(journal.read([path]))


@needs_opencl
def test_a_program_without_commands_keeps_the_old_trace(tmp_path):
    (tmp_path / "app.py").write_text("")
    (tmp_path / "t.parquet").write_text("old")
    outcome = run_cli("record", "--out", tmp_path / "t.parquet", "--", tmp_path / "app.py")
    assert (outcome.code, (tmp_path / "t.parquet").read_text()) == (2, "old")
    assert "no OpenCL commands" in outcome.stderr
    assert not list(tmp_path.glob("*.journal"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["t.parquet", "--", "missing.py"], "missing.py: cannot be read"),
        (["t.parquet", "--", "python3", "app.py"], "without the interpreter"),
        (["t.parquet", "--", "-m"], "give a Python script"),
        (["app.py", "--", "app.py"], "would replace the input"),
        (["t.parquet", "--", "app.py"], "pip install pyopencl"),
    ],
)
def test_refusals_come_before_the_run(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    (tmp_path / "app.py").write_text("open('ran', 'w')")
    outcome = run_cli("record", "--out", *arguments)
    assert outcome.code == 2
    assert cause in outcome.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["app.py"]


def marker(number):
    times = {"call_start_ns": number, "call_end_ns": number, "returned": number}
    return writer.line(call=number, function="clEnqueueMarker", queue=1, **times)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.journal").touch()
    return tmp_path / "t.journal"


def test_a_journal_of_several_segments_cut_inside_a_line(path):
    file = writer.JournalFile(path)
    for number in range(20_000):
        file.write(marker(number))
    file.write(marker(20_000)[:30])
    assert path.stat().st_size > 2 * writer.SEGMENT_BYTES
    assert len(journal.read([path])) == 20_000


def test_a_full_disk_ends_the_journal_and_not_the_program(path, monkeypatch):
    def fail(*_):
        raise OSError

    file = writer.JournalFile(path)
    monkeypatch.setattr(file, "_next_segment", fail)
    for number in range(20_000):
        file.write(marker(number))
    assert "the rest of the program is missing" in journal.read([path]).metadata.notes[0]


@pytest.mark.parametrize("damage", [b"rubbish\n", b'{"call": "x"}\n', b'{"name": "\xff"}\n'])
def test_damage_is_reported_with_its_line(path, damage):
    path.write_bytes(writer.HEADER + marker(1) + marker(2) + damage + marker(3))
    with pytest.raises(wc.InputError, match=r"t\.journal, line 4: the journal is damaged"):
        journal.read([path])
