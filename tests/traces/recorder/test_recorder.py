"""A `wavecast.record()` block on a real device: its clocks, its threads, its start and end."""

import ctypes
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from time import sleep

import numpy as np
import pytest
from opencl import DEVICE, needs_opencl, opencl_environment
from recorded_blocks import COMPLETE, ONE, SOURCE, buffers, rows

import wavecast as wc
from wavecast.models.replay.retarget import recorded_machine

cl = pytest.importorskip("pyopencl")
pytestmark = needs_opencl

PROFILING = cl.command_queue_properties.PROFILING_ENABLE


def notes(recording):
    return " ".join(recording.trace.metadata.notes)


def test_a_whole_program(context, host, tmp_path):
    with wc.record() as recording:
        queue = cl.CommandQueue(context)
        a = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
        b, c = buffers(context, 2)
        cl.enqueue_copy(queue, b, host + 2)
        done = cl.Program(context, SOURCE).build().add(queue, (64,), (16,), a, b, c, ONE)
        queue.flush()
        result = np.empty_like(host)
        cl.enqueue_copy(queue, result, c, wait_for=[done])
        queue.finish()
    np.testing.assert_array_equal(result, host + 2)
    assert rows(recording, "op", "bytes", "blocking", "reads", "writes", "wait_for") == [
        ("write", 256, True, [], ["buffer0"], []),
        ("write", 256, True, [], ["buffer1"], []),
        ("kernel", None, None, ["buffer0", "buffer1", "buffer2"], ["buffer2"], []),
        ("flush", None, None, None, None, []),
        ("read", 256, True, ["buffer2"], [], [2]),
        ("finish", None, None, None, None, []),
    ]
    assert rows(recording, "implicit")[:2] == [True, None]
    assert rows(recording, "name", "work_items", "group_size")[2] == ("add", 64, 16)
    assert notes(recording) == ""
    recording.save(tmp_path / "t.parquet")
    assert wc.predict(tmp_path / "t.parquet").status == "ok"


def test_the_device_is_described(context):
    with wc.record() as recording:
        cl.enqueue_marker(cl.CommandQueue(context)).wait()
        largest = (DEVICE.max_work_group_size,)
        nothing = cl.Program(context, "kernel void nothing() {}").build().nothing
        nothing(cl.CommandQueue(context), largest, largest).wait()
    assert wc.predict(recording).status == "ok"
    device = recorded_machine(recording.trace).device.values
    assert recording.trace.recorded_on == DEVICE.name.strip()
    assert device.compute_units == DEVICE.max_compute_units
    assert device.max_group_size == DEVICE.max_work_group_size
    assert device.max_lds_bytes == DEVICE.local_mem_size
    is_cpu = bool(DEVICE.type & cl.device_type.CPU)
    assert recording.trace.metadata.device_type == ("cpu" if is_cpu else "gpu")


def test_device_times_move_by_one_offset(context):
    with wc.record() as recording:
        queue, (a, b) = cl.CommandQueue(context, properties=PROFILING), buffers(context, 2)
        events = [cl.enqueue_copy(queue, a, b) for _ in range(20)]
        queue.finish()
    raw = [(e.profile.queued, e.profile.submit, e.profile.start, e.profile.end) for e in events]
    stored = np.array(rows(recording, "queued_ns", "submit_ns", "start_ns", "end_ns")[:-1])
    assert len(np.unique(stored - np.array(raw))) == 1
    assert (stored[:, 0] - rows(recording, "call_start_ns")[:-1]).min() == 0


def test_profiling_is_on_but_reported_as_the_program_asked(context):
    profiling, real_class = cl.command_queue_properties.PROFILING_ENABLE, cl.CommandQueue
    with wc.record() as recording:

        class Mine(cl.CommandQueue):
            pass

        queues = [
            real_class(context),
            cl.CommandQueue(context, properties=profiling),
            Mine(context),
        ]
        queues.append(cl.CommandQueue(context, None, [cl.queue_properties.PROPERTIES, 0]))
        assert type(queues[0]) is cl.CommandQueue
        assert [queue.properties for queue in queues] == [0, profiling, 0, 0]
        for queue in reversed(queues):
            cl.enqueue_copy(queue, buffers(context, 1)[0], bytes(8))
    assert rows(recording, "queue", "profiled") == [(3, False), (2, False), (1, True), (0, False)]
    assert None not in rows(recording, "end_ns")


def test_threads(context):
    def work():
        queue, (a, b) = cl.CommandQueue(context), buffers(context, 2)
        together.wait()
        for _ in range(200):
            cl.enqueue_copy(queue, a, b).wait()
        queue.finish()

    together = threading.Barrier(3)
    with wc.record() as recording:
        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    table = rows(recording, "op", "thread", "wait_for", "end_ns")
    for thread in range(3):
        own = [position for position, row in enumerate(table) if row[1] == thread][:-1]
        assert [table[wait][2] for wait in own[1::2]] == [[copy] for copy in own[::2]]
        assert sum(table[copy][3] is not None for copy in own[::2]) == 200


@pytest.mark.parametrize("out_of_order", [False, True])
def test_events_are_let_go_without_a_wait(context, out_of_order):
    with wc.record() as recording:
        queue = cl.CommandQueue(context, properties=int(out_of_order))
        (a, b), gate = buffers(context, 2), cl.UserEvent(context)
        if out_of_order:
            cl.enqueue_copy(queue, *buffers(context, 2), wait_for=[gate])
        events = [cl.enqueue_copy(queue, a, b) for _ in range(600)]
        queue.flush()
        is_let_go = any(sleep(0.002) or events[-2].reference_count == 1 for _ in range(5000))
        gate.set_status(COMPLETE)
        queue.finish()
    assert is_let_go
    assert sum(map(bool, rows(recording, "end_ns"))) == 600 + out_of_order


def test_objects_from_before_the_block(context, host):
    queue, (b, c) = cl.CommandQueue(context), buffers(context, 2)
    a = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
    add = cl.Program(context, SOURCE).build().add
    earlier = add(queue, (64,), None, a, b, c, ONE)
    for _ in range(2):
        with wc.record() as recording:
            cl.enqueue_nd_range_kernel(queue, add, (64,), None, wait_for=[earlier])
            add(queue, (64,), None, a, b, c, ONE)
            queue.finish()
        assert rows(recording, "op", "arguments", "end_ns")[:2] == [
            ("kernel", None, None),
            ("kernel", ["buffer0", "buffer1", "buffer2", "_"], None),
        ]
        for missing in ("no profiling", "unknown arguments", "not seen to be made"):
            assert missing in notes(recording)


def test_the_end_of_the_block_does_not_wait(context):
    with wc.record() as recording:
        queue, gate = cl.CommandQueue(context), cl.UserEvent(context)
        cl.enqueue_copy(queue, *buffers(context, 2), wait_for=[gate])
    gate.set_status(COMPLETE)
    queue.finish()
    assert "without device times: 1" in notes(recording)


def test_everything_is_put_back_even_after_an_error(context):
    def state():
        table = ctypes.c_void_p.from_address(context.int_ptr).value
        slots = list((ctypes.c_void_p * 123).from_address(table))
        return slots, dict(vars(cl.characterize)), dict(vars(threading.Thread))

    def fail():
        with wc.record():
            assert state() != before
            raise ZeroDivisionError

    import_module("pyopencl.characterize")
    before = state()
    with pytest.raises(ZeroDivisionError):
        fail()
    assert state() == before
    assert cl.CommandQueue(context).properties == 0


def test_misuse_is_explained():
    with wc.record() as recording:
        with pytest.raises(wc.InputError, match="only one at a time"), wc.record():
            pass
        with pytest.raises(wc.InputError, match="has ended"):
            recording.to_trace()
    with pytest.raises(wc.InputError, match="no OpenCL commands"):
        recording.to_trace()


def test_threads_wait_for_the_commands_of_those_that_they_follow(context, host):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        cl.enqueue_copy(queue, a, host)
        worker = threading.Thread(target=cl.enqueue_copy, args=(queue, host, a))
        worker.start()
        worker.join()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(cl.enqueue_copy, queue, a, host).result()
    assert rows(recording, "thread", "op", "wait_for") == [
        (0, "write", []),
        *[(1, "wait", [0]), (1, "read", []), (0, "wait", [2])],
        *[(2, "wait", [2]), (2, "write", []), (0, "wait", [5])],
    ]
    assert wc.predict(recording.trace).status == "ok"


def test_recordings_leave_no_threads_or_contexts_behind(host):
    before = threading.enumerate(), threading.Thread.join
    for _ in range(3):
        context = cl.Context([DEVICE])
        with wc.record() as recording:
            queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
            cl.enqueue_copy(queue, a, host)
            del queue, a
        assert rows(recording, "op") == ["write"]
        assert (threading.enumerate(), threading.Thread.join) == before
        # The driver's own threads let go of a command a little after it ends.
        assert any(sleep(0.001) or context.reference_count == 1 for _ in range(5000))


def test_a_context_from_before_wavecast_was_imported():
    script = """
import pyopencl as cl
context = cl.create_some_context(False)
import wavecast as wc
with wc.record() as recording:
    cl.enqueue_marker(cl.CommandQueue(context)).wait()
print(*recording.trace.to_pandas().op)
"""
    run = [sys.executable, "-c", script]
    assert b"marker" in subprocess.check_output(run, env=opencl_environment())


def test_a_block_as_another_device(context):
    real_units = DEVICE.max_compute_units
    with wc.record(as_device="hawaii") as recording:
        assert DEVICE.max_compute_units == 44
        cl.enqueue_marker(cl.CommandQueue(context)).wait()
    assert DEVICE.max_compute_units == real_units
    assert recorded_machine(recording.trace).device.values.compute_units == real_units
    assert "told that it ran on" in notes(recording)
