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
from wavecast.traces.recorder import journal, process
from wavecast.traces.recorder.records import RECORD, Records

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
        arguments,
        cwd=folder,
        env=opencl_environment(),
        start_new_session=True,
        # A shell starts a background job, and so these tests, with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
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
        deadline = time.monotonic() + TIMEOUT_S
        while not any(map(shows_the_hang, folder.glob("*.journal"))):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield parent


def shows_the_hang(path):
    with suppress(wc.InputError):  # The journal may still be empty.
        records = Records(path.read_bytes(), "")
        return len(records.of("clFinish")) and len(records.of("RAN")) == 2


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
def test_another_python_is_recorded_like_any_program(tmp_path, record):
    assert record(sys.executable, "-c", START + "queue.finish()").code == 0
    assert list(calls(wc.read_trace("t.parquet")).op) == ["write", "finish"]


@needs_opencl
def test_the_journal_outlives_both_processes(tmp_path):
    with hanging(tmp_path):
        pass
    (path,) = tmp_path.glob("*.journal")
    assert journal.recognises(path.read_bytes()[:64])
    assert path.stat().st_mode & 0o777 == 0o600
    assert_shows_the_hang(journal.read([path]))
    content = path.read_bytes()
    finish = int(Records(content, "").of("clFinish")[0])
    start = finish * RECORD.itemsize
    path.write_bytes(content[: start + 30])
    assert list(calls(journal.read([path])).name)[1:] == ["quick", "spin"]
    path.write_bytes(content[:start] + b"rubbish!" * 4 + content[start + 32 :])
    with pytest.raises(wc.InputError, match=f"record {finish}: the journal is damaged"):
        journal.read([path])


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
    (tmp_path / "app.py").write_text("import pyopencl; pyopencl.get_platforms()")
    (tmp_path / "t.parquet").write_text("old")
    outcome = run_cli("record", "--out", tmp_path / "t.parquet", "--", tmp_path / "app.py")
    assert (outcome.code, (tmp_path / "t.parquet").read_text()) == (2, "old")
    assert "no OpenCL commands" in outcome.stderr
    assert not list(tmp_path.glob("*.journal"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["t.parquet", "--", "missing.py"], "missing.py: there is no such file"),
        (["t.parquet", "--", "./missing"], "missing: cannot be read"),
        (["t.parquet", "--", "./app.sh"], "it is not executable"),
        (["t.parquet", "--", "-m"], "give a program, a Python script"),
        (["app.py", "--", "app.py"], "a trace is written as"),
    ],
)
def test_refusals_come_before_the_run(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.sh").write_text("#!/bin/sh\ntouch ran")
    (tmp_path / "app.py").write_text("open('ran', 'w')")
    outcome = run_cli("record", "--out", *arguments)
    assert outcome.code == 2
    assert cause in outcome.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.py", "app.sh"]
