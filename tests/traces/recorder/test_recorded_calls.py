"""The rows that each kind of OpenCL call leaves in a recording."""

import sys
import threading
from types import ModuleType

import numpy as np
import pytest
from opencl import DEVICE, needs_opencl
from recorded_blocks import COMPLETE, ONE, SOURCE, buffers, rows

import wavecast as wc

cl = pytest.importorskip("pyopencl")
pytestmark = needs_opencl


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


def test_failed_calls_raise_as_usual_and_leave_no_row(context, host):
    with wc.record() as recording:
        queue, (a,) = cl.CommandQueue(context), buffers(context, 1)
        with pytest.raises(cl.LogicError):
            cl.enqueue_copy(queue, a, host, dst_offset=4096)
        with pytest.raises(TypeError, match="incompatible function arguments"):
            cl.enqueue_copy(queue, a, host, colour=1)
        cl.enqueue_copy(queue, a, host)
    assert rows(recording, "op") == ["write"]
