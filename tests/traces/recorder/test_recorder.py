"""`wavecast.record()` on a real device."""

import ctypes
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from time import sleep
from types import ModuleType

import numpy as np
import pytest
from opencl import DEVICE, needs_opencl, opencl_environment

import wavecast as wc
from wavecast.models.replay.retarget import recorded_machine

cl = pytest.importorskip("pyopencl")
pytestmark = needs_opencl

SOURCE = """
kernel void add(global const float *a, constant float *b, global float *c, float k) {
    c[get_global_id(0)] = a[get_global_id(0)] + b[0] * k;
}
kernel void tile(global float *a, local float *given) {
    volatile local float own[32];
    own[get_local_id(0)] = given[get_local_id(0)] = a[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(0)] = own[1] + given[2];
}
"""
ONE, COMPLETE = np.float32(1), 0
PROFILING = cl.command_queue_properties.PROFILING_ENABLE


@pytest.fixture(scope="module")
def context():
    return cl.Context([DEVICE])


@pytest.fixture
def host():
    return np.arange(64, dtype=np.float32)


def buffers(context, count, flags=0):
    return [cl.Buffer(context, cl.mem_flags.READ_WRITE | flags, 256) for _ in range(count)]


def rows(recording, *columns):
    """Return columns of every row but those of set-up, with `wait_for` as positions among them."""
    table = recording.trace.to_arrow().to_pylist()
    kept = [row for row in table if not row.get("setup")]
    positions = {row["id"]: position for position, row in enumerate(kept)}
    for row in kept:
        row["wait_for"] = [positions[target] for target in row["wait_for"] or []]
        row["signals"] = positions.get(row.get("signals"))
    found = [tuple(row.get(name) for name in columns) for row in kept]
    return found if len(columns) > 1 else [value for (value,) in found]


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


def test_dropping_a_host_copys_event_is_a_wait(context, host):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        cl.enqueue_copy(queue, a, host)
        cl.enqueue_copy(queue, host, a, is_blocking=False)
    assert rows(recording, "op", "name", "wait_for")[2:] == [("wait", "dropped event", [1])]


def test_an_event_already_waited_for_adds_no_wait(context, host):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        cl.enqueue_copy(queue, a, host, is_blocking=False).wait()
        event = cl.enqueue_copy(queue, a, host, is_blocking=False)
        queue.finish()
        del event
    assert rows(recording, "op") == ["write", "wait", "write", "finish"]


def test_dropping_a_queue_finishes_it(context):
    with wc.record() as recording:
        cl.enqueue_marker(cl.CommandQueue(context)).wait()
    assert rows(recording, "op") == ["marker", "finish", "wait"]


def test_maps_end_by_release_or_by_being_dropped(context):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        array, _ = cl.enqueue_map_buffer(queue, a, cl.map_flags.WRITE, 0, (32,), np.float32)
        del array
        queue.finish()
        assert a.map_count == 0
        array, _ = cl.enqueue_map_buffer(queue, a, cl.map_flags.READ, 0, (64,), np.float32)
        with array.base:
            pass
        del array
    expected = [("map", 128), ("unmap", 128), ("finish", None), ("map", 256), ("unmap", 0)]
    assert rows(recording, "op", "bytes") == expected


def test_a_mapped_host_buffer_is_pinned_memory(context, host):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        (staging,) = buffers(context, 1, cl.mem_flags.ALLOC_HOST_PTR)
        array, _ = cl.enqueue_map_buffer(queue, staging, cl.map_flags.WRITE, 0, (64,), np.float32)
        cl.enqueue_copy(queue, a, array[8:])
        cl.enqueue_copy(queue, a, host)
    assert rows(recording, "host_memory") == ["zero_copy", "pinned", None]


def test_every_way_to_launch(context, monkeypatch):
    program = ModuleType("program")
    program.launch = cl.enqueue_nd_range_kernel
    monkeypatch.setitem(sys.modules, "program", program)
    with wc.record() as recording:
        queue, (a, b, c) = cl.CommandQueue(context), buffers(context, 3)
        add = cl.Program(context, SOURCE).build().add
        add.set_args(a, b, c, ONE)
        cl.enqueue_nd_range_kernel(queue, add, (np.int64(8), 2), None)
        add.set_arg(2, a)
        program.launch(queue, add, global_work_size=[8], local_work_size=[4])
        add.set_scalar_arg_dtypes([None, None, None, np.float32])
        add(queue, (2,), (4,), a, a, b, 1.0, g_times_l=True)
        add(queue, (0,), None, a, a, b, 1.0, allow_empty_ndrange=True)
        queue.finish()
    assert rows(recording, "op", "global_size", "local_size", "writes")[:-1] == [
        ("kernel", [8, 2], None, ["buffer2"]),
        ("kernel", [8], [4], ["buffer0"]),
        ("kernel", [8], [4], ["buffer1"]),
        ("marker", None, None, None),
    ]
    assert program.launch is cl.enqueue_nd_range_kernel


def test_local_memory_follows_the_arguments(context):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        tile = cl.Program(context, SOURCE).build().tile
        own = tile.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, DEVICE)
        for size in (1024, 256):
            tile(queue, (32,), (32,), a, cl.LocalMemory(size)).wait()
    assert own >= 128
    assert rows(recording, "lds_bytes")[::2] == [own + 1024, own + 256]


def test_copies_and_fills_in_all_forms(context, host):
    corner = {"buffer_origin": (0, 0), "host_origin": (0, 0), "region": (16, 2)}
    with wc.record() as recording:
        queue, (a, b) = cl.CommandQueue(context), buffers(context, 2)
        cl.enqueue_fill(queue, a, ONE, 128)
        cl.enqueue_copy(queue, b, a)
        cl.enqueue_copy(queue, b, a, byte_count=64, dst_offset=64)
        cl.enqueue_copy(queue, b, a, src_origin=(0, 0), dst_origin=(0, 0), region=(8, 3))
        cl.enqueue_copy(queue, a, host, **corner)
        cl.enqueue_copy(queue, host, b, **corner)
        cl.enqueue_copy(queue, bytearray(12), a[:64], src_offset=4)
    first, second = ["buffer0"], ["buffer1"]
    assert rows(recording, "op", "bytes", "reads", "writes") == [
        ("fill", 128, [], first),
        ("copy", 256, first, second),
        ("copy", 64, first, second),
        ("copy", 24, first, second),
        ("write", 32, [], first),
        ("read", 32, second, []),
        ("read", 12, first, []),
    ]


def test_images(context, host):
    if not DEVICE.image_support:
        pytest.skip("the device has no images")
    pixels, part = host.reshape(4, 4, 4), {"origin": (0, 0), "region": (2, 2)}
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        one, two = (cl.image_from_array(context, pixels, 4) for _ in range(2))
        cl.enqueue_copy(queue, one, pixels, **part)
        cl.enqueue_copy(queue, two, one, src_origin=(0, 0), dest_origin=(0, 0), region=(2, 2))
        cl.enqueue_copy(queue, a, one, offset=0, **part)
        cl.enqueue_copy(queue, one, a, offset=0, **part)
        cl.enqueue_fill_image(queue, one, host[:4], (0, 0), (2, 2))
        cl.enqueue_copy(queue, pixels, one, **part)
    assert rows(recording, "op") == ["write"] * 3 + ["copy"] * 3 + ["fill", "read"]
    assert rows(recording, "bytes") == [256] * 2 + [64] * 6


def test_shared_virtual_memory(context, host):
    if DEVICE._get_cl_version() < (2, 0) or not DEVICE.svm_capabilities:
        pytest.skip("the device has no shared virtual memory")
    with wc.record() as recording:
        queue, shared = cl.CommandQueue(context), cl.SVM(cl.csvm_empty(context, 64, np.float32))
        cl.enqueue_copy(queue, shared, host)
        cl.enqueue_fill(queue, shared, ONE, 256)
        with shared.map_rw(queue):
            pass
        queue.finish()
    expected = [("write", 256), ("fill", 256), ("map", 256), ("unmap", 256), ("finish", None)]
    assert rows(recording, "op", "bytes") == expected


def test_shared_memory_by_its_grain_and_in_kernels(context, host):
    if DEVICE._get_cl_version() < (2, 0) or not DEVICE.svm_capabilities & 2:
        pytest.skip("the device has no fine-grained shared virtual memory")
    earlier = cl.SVM(cl.csvm_empty(context, 64, np.float32))
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        coarse = cl.SVM(cl.csvm_empty(context, 64, np.float32))
        fine = cl.SVM(cl.fsvm_empty(context, 64, np.float32))
        for target, source in ((host, coarse), (coarse, earlier), (coarse, fine), (fine, host)):
            cl.enqueue_copy(queue, target, source)
        tile = cl.Program(context, SOURCE).build().tile
        for memory in (earlier, fine, a):
            tile(queue, (32,), (32,), memory, cl.LocalMemory(128))
        queue.finish()
    assert rows(recording, "op", "host_memory", "svm", "host_read_bytes")[:-1] == [
        ("read", "pageable", True, None),
        ("copy", None, True, None),
        ("write", "pinned", True, None),
        ("write", "zero_copy", True, None),
        ("kernel", None, True, None),
        ("kernel", None, True, 256),
        ("kernel", None, None, None),
    ]
    assert rows(recording, "local_argument_bytes")[4:7] == [128] * 3


def test_setting_a_callback_flushes(context):
    with wc.record() as recording:
        queue, done = cl.CommandQueue(context), threading.Event()
        cl.enqueue_marker(queue).set_callback(COMPLETE, lambda _: done.set())
        assert done.wait(30)
    assert rows(recording, "op", "wait_for")[:2] == [("marker", []), ("flush", [0])]


def test_markers_barriers_and_user_events(context):
    with wc.record() as recording, cl.CommandQueue(context) as queue:
        gate = cl.UserEvent(context)
        marker = cl.enqueue_marker(queue, wait_for=iter([gate]))
        barrier = cl.enqueue_barrier(queue)
        gate.set_status(COMPLETE)
        cl.wait_for_events([marker, barrier])
    assert rows(recording, "op", "user_event", "wait_for", "signals") == [
        ("marker", True, [], None),
        ("marker", None, [0], None),
        ("barrier", None, [], None),
        ("host", None, [], 0),
        ("wait", None, [1, 2], None),
        ("finish", None, [], None),
    ]


def test_polling_is_one_wait_and_a_few_lines(context):
    with wc.record() as recording:
        queue, gate = cl.CommandQueue(context), cl.UserEvent(context)
        marker = cl.enqueue_marker(queue, wait_for=[gate])
        opener = threading.Timer(0.05, gate.set_status, [COMPLETE])
        opener.start()
        while marker.command_execution_status != COMPLETE:
            pass
        opener.join()
    assert rows(recording, "op", "wait_for").count(("wait", [1])) == 1
    assert len(recording._records.of("clGetEventInfo")) <= 3


def test_arrays_and_reductions(context, host):
    pytest.importorskip("mako", reason="pyopencl's reductions need Mako")
    import pyopencl.array
    import pyopencl.tools

    with wc.record() as recording:
        queue = cl.CommandQueue(context)
        pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
        array = pyopencl.array.to_device(queue, host, allocator=pool)
        total = pyopencl.array.sum(array + array).get()
    assert total == 2 * host.sum()
    commands = [
        row for row in rows(recording, "op", "reads", "writes", "end_ns") if row[1] is not None
    ]
    assert [op for op, *_ in commands] == ["write", "kernel", "kernel", "read"]
    assert commands[0][2][0] in commands[1][1]
    assert commands[3][1][0] in commands[2][2]
    assert all(end_ns for *_, end_ns in commands)


@pytest.mark.parametrize("by_allocator", [False, True])
def test_a_reused_handle_is_a_new_buffer(context, host, by_allocator):
    import pyopencl.tools

    handles = []
    with wc.record() as recording:
        queue = cl.CommandQueue(context)
        allocate = pyopencl.tools.DeferredAllocator(context)
        for _ in range(100):
            buffer = allocate(256) if by_allocator else buffers(context, 1)[0]
            handles.append(buffer.int_ptr)
            cl.enqueue_copy(queue, buffer, host)
            del buffer
    assert rows(recording, "writes") == [[f"buffer{number}"] for number in range(100)]
    if len(set(handles)) == len(handles):
        pytest.skip("this driver reused no handle")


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


def test_failed_calls_raise_as_usual_and_leave_no_row(context, host):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        with pytest.raises(cl.LogicError):
            cl.enqueue_copy(queue, a, host, dst_offset=4096)
        with pytest.raises(TypeError, match="incompatible function arguments"):
            cl.enqueue_copy(queue, a, host, colour=1)
        cl.enqueue_copy(queue, a, host)
    assert rows(recording, "op") == ["write"]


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
