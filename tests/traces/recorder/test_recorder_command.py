"""`wavecast record`, and the journal that it leaves."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest
from opencl import DEVICE, PLACE, needs_opencl, opencl_environment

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
ON_SECOND_DEVICE = """
others = [each for each in queue.device.platform.get_devices() if each != queue.device]
second = cl.Context(others[:1] or sys.exit(77))
queue2 = cl.CommandQueue(second)
cl.enqueue_copy(queue2, cl.Buffer(second, cl.mem_flags.READ_WRITE, 4), bytes(2))
"""
TIMEOUT_S = 60


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Return a function that runs the command in this process, for programs that end."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOPENCL_CTX", PLACE)
    return lambda *command: run_cli("record", "--out", "t.parquet", "--", *command)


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
@pytest.mark.parametrize("command", [["my_tools/app.py"], ["-m", "my_tools.app"]])
def test_the_program_runs_as_under_python(tmp_path, record, capfd, command):
    (tmp_path / "my_tools").mkdir()
    (tmp_path / "my_tools/app.py").write_text(START + SHOW + "sys.exit(7)")
    command = [*command, "--out", "a b", "--", "--help"]
    assert record(*command).code == 7
    shown = capfd.readouterr().out
    plain = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, env=opencl_environment(), capture_output=True
    )
    assert json.loads(shown) == json.loads(plain.stdout)
    trace = wc.read_trace(tmp_path / "t.parquet")
    assert list(calls(trace).op) == ["write"]
    assert tmp_path.name not in trace.metadata.model_dump_json() + trace.to_pandas().to_csv()
    assert not list(tmp_path.glob("*.journal"))


@needs_opencl
@pytest.mark.parametrize(
    ("ending", "code"), [("1 / 0", 1), ("os._exit(3)", 3), ("os.kill(os.getpid(), 9)", 137)]
)
def test_a_sudden_end_leaves_a_trace(tmp_path, record, capfd, ending, code):
    (tmp_path / "app.py").write_text(START + ending)
    assert record("app.py").code == code
    assert "child.py" not in capfd.readouterr().err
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
def test_a_forked_process_stays_out_of_the_journal(tmp_path, record):
    fork = "if not os.fork():\n    [queue.flush() for _ in range(9)]\n    os._exit(0)\nos.wait()"
    (tmp_path / "app.py").write_text(START + fork)
    assert record("app.py").code == 0
    assert list(calls(wc.read_trace("t.parquet")).op) == ["write"]


@needs_opencl
def test_the_journal_outlives_both_processes(tmp_path):
    with hanging(tmp_path):
        pass
    (path,) = tmp_path.glob("*.journal")
    assert journal.recognises(path.read_bytes()[:64])
    assert_shows_the_hang(journal.read([path]))


@needs_opencl
def test_two_equal_devices_are_not_merged(tmp_path, record, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", f"{DEVICE.name.partition('-')[0]} " * 2)
    (tmp_path / "app.py").write_text(START + ON_SECOND_DEVICE)
    code, _, said = record("app.py")
    if code == 77:
        pytest.skip("needs two devices, which PoCL can provide")
    (path,) = tmp_path.glob("*.journal")
    assert code == 2
    assert "several devices" in said
    assert path.name in said
    assert list(calls(journal.read([path], f"{DEVICE.name.strip()} #2")).bytes) == [2]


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
        (["app.py", "--", "app.py"], "a trace is written as"),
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
