"""The Intercept Layer's log and Chrome JSON: real samples, a made-up run, and damage."""

import gzip
import json
import random
import re
from decimal import Decimal

import pytest

import wavecast as wc
from wavecast.traces.importers import intercept
from wavecast.traces.importers.intercept import CHROME, LOG

from helpers import SHARED, needs_shared

SAMPLES = SHARED / "traces" / "intercept-layer"
# Past 2**53 ns, where a float loses the last digit.
LATE_US = 10**13


def call(time_us, thread, function, arguments, result=""):
    return (
        f">>>> Time: {LATE_US + time_us} TID = {thread} {function}: {arguments}\n"
        f"<<<< Time: {LATE_US + time_us + 2} TID = {thread} {function.partition('(')[0]}{result}"
        " -> CL_SUCCESS\n"
    )


def queue(time_us, handle, device):
    arguments = f"context = 0xc, device = {device}, properties =  (0)"
    return call(time_us, 7, "clCreateCommandQueue", arguments, f": returned {handle}")


def timeline(label, number, *times):
    stages = zip(times, ("queued", "submit", "start", "end"), strict=True)
    listed = ", ".join(f"{time} ns ({stage})" for time, stage in stages)
    return f"Device Timeline for {label} (enqueue {number}) = {listed}\n"


TAHITI = "Tahiti (CL_DEVICE_TYPE_GPU) (0xd1)"
LAUNCH = "queue = 0x2, kernel = 0xf, global_work_size = < 64 x 8 >, local_work_size = < NULL >"
WAITS = "event_wait_list = ( size = 1 )[ 0xe1 ]"
WRITE = "queue = 0x1, buffer = 0xb, non-blocking, offset = 0, cb = 4096, ptr = 0x99"
END = "CLIntercept is shutting down...\n"


def log_text(second=TAHITI):
    return "".join(
        [
            "CLIntercept (64-bit) is loading...\nCLIntercept file location: /home/secret/x.so\n",
            queue(0, "0x1", TAHITI),
            queue(5, "0x2", second),
            call(10, 7, "clBuildProgram", "program = 0xa, options = -I/home/secret"),
            call(15, 7, "clCreateBuffer", "flags = CL_MEM_READ_WRITE, size = 4096", ": returned b"),
            call(20, 7, "clEnqueueWriteBuffer", WRITE, " created event = 0xe1"),
            call(25, 8, "clSetKernelArg( k )", "kernel = 0xf, index = 0, size = 8, value = 0xb"),
            call(30, 8, "clEnqueueNDRangeKernel( k )", f"{LAUNCH}, {WAITS}"),
            timeline("clEnqueueWriteBuffer", 0, 1000, 1100, 1200, 2201),
            timeline("k", 1, 11_500, 11_600, 11_700, 14_703),
            call(35, 8, "clEnqueueNDRangeKernel( k )", LAUNCH),
            call(40, 8, "clFinish", "queue = 0x2"),
            timeline("k", 2, 16_500, 16_600, 16_700, 19_709),
            END,
        ]
    )


def event(tid, name, time_us, duration_us, number=0):
    times = f'"ts":{LATE_US + Decimal(time_us)},"dur":{duration_us}'
    return f'{{"ph":"X","tid":{tid},"name":"{name}",{times},"args":{{"id":{number}}}}},\n'


def chrome_text(second="Tahiti"):
    track = '{"ph":"M","name":"thread_name","tid":%d.1,"args":{"name":"IOQ 0x%d.0.0 %s (%s)"}},\n'
    return "".join(
        [
            '[\n{"ph":"M","name":"process_name","tid":0,"args":{"name":"secret"}},\n',
            '{"ph":"M","name":"clintercept_start_time","tid":0},\n',
            track % (1, 1, "Tahiti", "CL_DEVICE_TYPE_GPU"),
            track % (2, 2, second, "CL_DEVICE_TYPE_GPU"),
            event(7, "clEnqueueWriteBuffer", "20.101", "1.001"),
            event(8, "clEnqueueNDRangeKernel( k )", "30.101", "1.001", 1),
            event(8, "clEnqueueNDRangeKernel( k )", "35.101", "1.001", 2),
            event(8, "clFinish", "40.101", "1.001"),
            event(1.1, "clEnqueueWriteBuffer", "20.401", "1.001"),
            event(2.1, "k", "30.401", "3.003", 1),
            event(2.1, "k", "35.401", "3.009", 2),
            '{"ph":"M","name":"clintercept_eof","tid":0}\n]\n',
        ]
    )


@pytest.fixture
def read(tmp_path):
    def read(log=None, chrome=None, device=None):
        for name, text in ((CHROME, chrome), (LOG, log)):
            (tmp_path / name).unlink(missing_ok=True)
            if text is not None:
                (tmp_path / name).write_bytes(text.encode())
        return intercept.read([tmp_path / (CHROME if log is None else LOG)], device)

    return read


def column(trace, name):
    return trace.column(name).to_pylist()


def commands(trace):
    return [row for row in trace.to_arrow().to_pylist() if row["end_ns"] is not None]


def test_a_log_gives_threads_queues_waits_and_buffers(read):
    trace = read(log_text())
    assert column(trace, "op") == ["write", "kernel", "kernel", "finish"]
    assert column(trace, "thread") == column(trace, "queue") == [0, 1, 1, 1]
    assert column(trace, "wait_for") == [None, [0], None, None]
    assert column(trace, "writes") == [["buffer0"]] * 3 + [None]
    assert column(trace, "work_items") == [None, 512, 512, None]
    assert [row["end_ns"] - LATE_US * 1000 for row in commands(trace)] == [21_201, 33_703, 38_709]
    assert (trace.recorded_on, trace.metadata.device_type) == ("Tahiti", "gpu")
    windows = "\ufeff" + log_text().replace("\n", "\r\n").replace("0x", "0000")
    assert read(windows).to_arrow().equals(trace.to_arrow())


@pytest.mark.parametrize("log", [None, log_text()], ids=["alone", "with the log"])
def test_the_json_keeps_every_nanosecond(read, log):
    trace = read(log, chrome_text())
    times = [
        [row[key] - LATE_US * 1000 for key in ("call_start_ns", "end_ns")]
        for row in commands(trace)
    ]
    assert times == [[20_101, 21_402], [30_101, 33_404], [35_101, 38_410]]
    assert column(trace, "queue")[:4] == [0, 1, 1, 1]
    assert ("CLI_CallLogging=1" in " ".join(trace.metadata.notes)) == (log is None)
    assert "secret" not in str(trace.to_arrow().to_pylist()) + trace.metadata.model_dump_json()
    assert wc.predict(trace).status == "ok"


def test_a_kill_inside_a_finish_keeps_it_and_stays_predictable(read):
    text = log_text()
    trace = read(text[: text.rindex("<<<<") + 20])
    assert column(trace, "op")[-1] == "finish"
    assert column(trace, "call_end_ns")[-1] is None
    assert column(trace, "solo_ns")[2] == 3003
    assert "cut short at line 22, inside clFinish" in trace.metadata.notes[0]
    assert wc.predict(trace).status == "ok"


def test_either_file_fills_in_for_the_other_when_cut(read):
    for log, chrome in ((log_text()[:1200], chrome_text()), (log_text(), chrome_text()[:-170])):
        trace = read(log, chrome)
        assert [row["end_ns"] - row["start_ns"] for row in commands(trace)] == [1001, 3003, 3009]
        assert [row["queue"] for row in commands(trace)] == [0, 1, 1]
        assert "cut short" in trace.metadata.notes[0]


def test_polling_is_a_wait_and_a_failed_call_is_no_command(read):
    asked = "event = 0xe1, param_name = CL_EVENT_COMMAND_EXECUTION_STATUS (000011D3)"
    polls = "".join(call(time_us, 7, "clGetEventInfo", asked) for time_us in (50, 55, 60))
    failed = call(70, 7, "clEnqueueWriteBuffer", WRITE).replace("SUCCESS", "INVALID_VALUE")
    trace = read(log_text().replace(END, polls + failed + END))
    assert (column(trace, "op")[4:], column(trace, "wait_for")[4:]) == (["wait"], [[0]])
    assert "Calls that failed, and are left out: 1." in trace.metadata.notes


@pytest.mark.parametrize(
    ("files", "name", "kind"),
    [
        ({"log": log_text("Xeon (CL_DEVICE_TYPE_CPU) (0xd2)")}, "Xeon", "cpu"),
        ({"log": log_text("Tahiti (CL_DEVICE_TYPE_GPU) (0xd2)")}, "Tahiti #2", "gpu"),
        ({"chrome": chrome_text("Hawaii")}, "Hawaii", "gpu"),
    ],
)
def test_devices_are_never_merged(read, files, name, kind):
    with pytest.raises(wc.InputError, match=f"several devices: .*'{name}'"):
        read(**files)
    trace = read(**files, device=name)
    assert [row["op"] for row in commands(trace)] == ["kernel", "kernel"]
    assert (trace.recorded_on, trace.metadata.device_type) == (name.split()[0], kind)


@pytest.mark.parametrize(
    ("log", "chrome", "message"),
    [
        (log_text().replace("CLIntercept file", "\0" * 99), None, "line 2: zero bytes"),
        (log_text().replace("cb = 4096", "cb = 4o96"), None, "line 11: '4o96' is not a size"),
        (log_text().replace("( size = 1 )", "( size = 2 )"), None, "line 15: the wait list"),
        (log_text().replace("0xe1 -> CL_SUCCESS", "0xe1 -> CL_SUCC"), None, "line 11: .* yet its"),
        (log_text() * 2, None, "line 25: a second run"),
        (log_text(), chrome_text().replace("3.003", "9.003"), "line 11: does not agree"),
        (None, chrome_text().replace('"k",', '"k"', 1), "line 11: .* not a JSON event"),
        (None, '[\n{"traceEvents": []}\n]', "line 2: .* not an event as the layer writes it"),
        ("op,bytes\nread,4\n", None, "holds no calls"),
    ],
    ids=range(9),
)
def test_damage_is_placed(read, log, chrome, message):
    with pytest.raises(wc.InputError, match=message):
        read(log, chrome)


def test_damage_never_crashes_or_silently_loses_a_command(read):
    rng, outcomes = random.Random(4), set()
    for _ in range(400):
        files = {"log": log_text(), "chrome": chrome_text()}
        victim = rng.choice(list(files))
        text, at = files[victim], rng.randrange(len(files[victim]))
        junk = rng.choice(["", "\0", "\n", "-", "x", '"', "9" * 25, "é", "e999"])
        files[victim] = text[:at] + rng.choice(["", *[junk + text[at + rng.randrange(9) :]] * 4])
        try:
            trace = read(**rng.choice([files, {victim: files[victim]}]))
        except wc.InputError:
            outcomes.add("refused")
            continue
        outcomes.add("read")
        notes = " ".join(trace.metadata.notes)
        assert len(commands(trace)) == 3 or re.search("cut short|without (device )?times", notes)
    assert outcomes == {"read", "refused"}


@needs_shared
@pytest.mark.parametrize(
    "run",
    ["call-log-and-timeline", "chrome-device-only", "chrome-per-kernel", "chrome-stages-flow"],
)
def test_a_sample_keeps_each_command_and_nanosecond(run):
    path = SAMPLES / f"{run}.{CHROME}"
    events = json.loads(path.read_text("utf-8"), parse_float=Decimal)
    ran = [
        (each["args"]["id"], each["ts"] * 1000, (each["ts"] + each["dur"]) * 1000)
        for each in events
        if each["ph"] == "X" and each["tid"] != each["pid"]
        if not each["name"].endswith(("(Queued)", "(Submitted)"))
    ]
    for each in SAMPLES.glob(f"{run}.*"):
        assert intercept.recognises(each.read_bytes()[:4096])
        trace = intercept.read([each])
        times = [(row["start_ns"], row["end_ns"]) for row in commands(trace)]
        assert times == [(start, end) for _, start, end in sorted(ran)]
    assert trace.metadata.device_type == "cpu"
    assert any(note.endswith(("left out: 1.", "times: 1.")) for note in trace.metadata.notes)
    assert trace.is_command.sum() == (
        15 if run in ("chrome-device-only", "chrome-per-kernel") else 16
    )
    assert wc.predict(trace).status == "ok"


@needs_shared
def test_the_sample_log_alone_keeps_the_devices_own_differences(read):
    text = (SAMPLES / f"call-log-and-timeline.{LOG}").read_text("utf-8")
    lines = [line for line in text.splitlines() if line.startswith("Device Timeline")]
    logged = [int(time) for line in lines for time in re.findall(r"(\d+) ns", line)]
    keys = ("queued_ns", "submit_ns", "start_ns", "end_ns")
    times = [row[key] for row in commands(read(text)) for key in keys]
    assert len({ours - theirs for ours, theirs in zip(times, logged, strict=True)}) == 1


def followed_by(tmp_path, *lines):
    """Return the trace of the made-up log with more lines at its end."""
    (tmp_path / LOG).write_text(log_text().replace(END, "".join(lines) + END))
    return wc.read_trace(tmp_path / LOG)


def last(trace, *names):
    return tuple(trace.column(name)[-1].as_py() for name in names)


def test_samplers_and_values_are_no_local_memory(tmp_path):
    arguments = [
        "size = 8, value = CL_SAMPLER_NORMALIZED_COORDS = CL_FALSE\n; EnqueueCounter: 3",
        "size = 49152",
        "size = 2",
        "size = 16, valueX = 0x1, valueY = 0x0, valueZ = 0x0, valueW = 0x0",
    ]
    lines = [
        call(50, 8, "clSetKernelArg( k )", f"kernel = 0xf, index = {index}, {text}")
        for index, text in enumerate(arguments, 1)
    ]
    trace = followed_by(tmp_path, *lines, call(60, 8, "clEnqueueNDRangeKernel( k )", LAUNCH))
    assert last(trace, "lds_bytes", "arguments") == (49152, ["buffer0", *"____"])
    assert any("Call clFinish before the program ends" in note for note in trace.metadata.notes)


def test_predicting_a_kernel_that_was_never_timed_says_why(tmp_path):
    trace = followed_by(tmp_path, call(60, 8, "clEnqueueNDRangeKernel( last )", LAUNCH))
    with pytest.raises(wc.InputError, match="Call clFinish before the program ends"):
        wc.predict(trace)


def test_an_image_has_the_size_of_its_format(tmp_path):
    image = (
        "flags = CL_MEM_READ_ONLY (4), format->channel_order = CL_RG, format->channel_data_type = "
        "CL_UNORM_INT16, desc->type = CL_MEM_OBJECT_IMAGE2D, desc->width = 8, desc->height = 4, "
        "desc->depth = 9, desc->array_size = 9, desc->mem_object = (nil), host_ptr = (nil) "
    )
    trace = followed_by(
        tmp_path,
        call(50, 7, "clCreateImage", image, ": returned 0xb2"),
        call(55, 7, "clEnqueueWriteImage", "queue = 0x1, image = 0xb2, blocking, ptr = 0x99"),
        call(60, 7, "clEnqueueReadImage", "queue = 0x1, image = 0xb2, region = < 2, 2, 1 >"),
    )
    assert list(trace.values("bytes")[-2:]) == [128, 16]


@pytest.mark.parametrize("function", ["clWaitForEvents", "clEnqueueMarkerWithWaitList"])
def test_a_wait_list_too_long_to_log_is_guessed(tmp_path, function):
    trace = followed_by(tmp_path, call(50, 7, function, "too long; EnqueueCounter: 3"))
    assert last(trace, "name", "wait_for") == (function, [0])
    assert any("too long for the layer" in note for note in trace.metadata.notes)


def test_an_old_barrier_has_no_number_in_the_json(tmp_path):
    barrier = '{"ph":"X","tid":7,"name":"clEnqueueBarrier","ts":5.0,"dur":0.5},\n'
    (tmp_path / CHROME).write_text(f"[\n{barrier}]\n")
    assert column(intercept.read([tmp_path / CHROME]), "op") == ["barrier", "flush"]


def test_compressed_files_are_read_together(tmp_path, read):
    plain = read(log_text(), chrome_text())
    for name in (LOG, CHROME):
        (tmp_path / f"run.{name}.gz").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    assert wc.read_trace(tmp_path / f"run.{LOG}.gz").to_arrow() == plain.to_arrow()


def long_read(tag="", label="clEnqueueReadBuffer", duration_ns=1200):
    """Return the made-up log and JSON, with a last read whose arguments were too long to log."""
    times = timeline(label, 3, 31_500, 31_500, 31_500, 31_500 + duration_ns)
    logged = call(50, 7, "clEnqueueReadBuffer", "too long; EnqueueCounter: 3") + times
    events = event(7, f"clEnqueueReadBuffer{tag}", "50.101", "1.801", 3)
    events += event(1.1, label, "50.401", duration_ns / 1000, 3)
    end = '{"ph":"M","name":"clintercept_eof"'
    return log_text().replace(END, logged + END), chrome_text().replace(end, events + end)


@pytest.mark.parametrize("tag", ["( blocking )", ""])
def test_the_json_says_whether_a_read_with_a_long_wait_list_blocked(read, tag):
    assert read(*long_read(tag)).values("blocking")[-1] == bool(tag)


@pytest.mark.parametrize(("duration_ns", "blocked"), [(1200, True), (90_000, False)])
def test_without_the_json_the_length_of_such_a_call_tells(read, duration_ns, blocked):
    trace = read(long_read(duration_ns=duration_ns)[0])
    assert trace.values("blocking")[-1] == blocked
    assert ("guessed to block" in " ".join(trace.metadata.notes)) == blocked


def test_tracking_gives_the_size_of_a_read_with_a_long_wait_list(read):
    assert last(read(*long_read(label="clEnqueueReadBuffer( 64 bytes )")), "bytes") == (64,)


def set_local(handle, size, name="k"):
    return call(50, 8, f"clSetKernelArg( {name} )", f"kernel = {handle}, index = 1, size = {size}")


CLONE = call(50, 8, "clCloneKernel", "", ": returned 0xf2")
RELEASE = call(50, 8, "clReleaseKernel", "[ ref count = 2 ] kernel = 0xf3")


@pytest.mark.parametrize(
    ("lines", "lds_bytes"),
    [
        ([CLONE], 1024),
        ([CLONE, set_local("0xf", 64)], 1024),
        ([CLONE, set_local("0xf2", 64)], 64),
        ([set_local("0xf3", 64, "other"), CLONE], 1024),
        ([set_local("0xf3", 64), CLONE], None),
        ([set_local("0xf3", 64), CLONE, set_local("0xf2", 32)], 32),
        ([set_local("0xf3", 64), RELEASE, CLONE], 1024),
    ],
)
def test_a_clone_inherits_what_the_kernels_of_its_name_agree_on(tmp_path, lines, lds_bytes):
    launch = call(60, 8, "clEnqueueNDRangeKernel( k )", LAUNCH.replace("0xf", "0xf2"))
    trace = followed_by(tmp_path, set_local("0xf", 1024), *lines, launch)
    assert last(trace, "lds_bytes", "writes") == (lds_bytes, lds_bytes and ["buffer0"])
    assert ("local memory are unknown: 1." in " ".join(trace.metadata.notes)) == (not lds_bytes)
