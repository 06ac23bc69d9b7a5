"""The builder: handles, events, queues and buffers from raw calls."""

import pytest

import wavecast as wc
from wavecast.traces.capture.builder import build_trace
from wavecast.traces.capture.calls import FIELDS
from wavecast.traces.table.schema import rows_to_columns

LAUNCH = "clEnqueueNDRangeKernel"


def build(*calls, **options):
    """Build calls that start 10 ns apart and take 5, unless they say otherwise."""
    rows = [
        {"function": function, "call_start_ns": 10 * index, "call_end_ns": 10 * index + 5, **fields}
        for index, (function, fields) in enumerate(calls)
    ]
    return build_trace(rows_to_columns(rows, FIELDS), "app", **options)


def call(function, **fields):
    return function, fields


def table(trace, *names):
    return list(zip(*(trace.column(name).to_pylist() for name in names), strict=True))


def query(event, complete, **fields):
    return call("clGetEventInfo", event=event, complete=complete, **fields)


def test_reused_handles_mean_their_latest_object():
    trace = build(
        call("clCreateBuffer", buffer=7, bytes=10),
        call("clEnqueueWriteBuffer", queue=1, buffer=7, event=9),
        call("clCreateBuffer", buffer=7, bytes=20),
        call("clEnqueueReadBuffer", queue=1, buffer=7, event=9, wait_for=[9]),
        call("clWaitForEvents", wait_for=[9]),
    )
    assert table(trace, "op", "wait_for", "reads", "writes") == [
        ("write", None, [], ["buffer0"]),
        ("read", [0], ["buffer1"], []),
        ("wait", [1], None, None),
    ]
    assert trace.metadata.buffers == {"buffer0": 10, "buffer1": 20}


def test_queues_are_numbered_by_creation_even_if_idle():
    trace = build(
        call("clCreateCommandQueue", queue=30, context=8),
        call("clCreateCommandQueue", queue=20, context=8, flags="CL_QUEUE_PROFILING_ENABLE"),
        call("clCreateCommandQueue", queue=10, context=4, flags="CL_QUEUE_OUT_OF_ORDER_EXEC"),
        call("clEnqueueMarker", queue=10),
        call("clReleaseCommandQueue", queue=20),
    )
    assert table(trace, "op", "queue", "context", "profiled", "out_of_order") == [
        ("marker", 2, 1, False, True),
        ("finish", 1, 0, True, False),
    ]


def test_a_launch_has_the_arguments_set_before_it():
    trace = build(
        call("clCreateBuffer", buffer=0x1_0000_0007, flags="CL_MEM_READ_ONLY"),
        call("clCreateBuffer", buffer=8),
        call("clCreateSubBuffer", buffer=9, source=8),
        call("clCreateKernel", kernel=3, name="scan"),
        call("clSetKernelArg", kernel=3, index=1),
        call(LAUNCH, queue=1, kernel=3),
        call("clSetKernelArg", kernel=3, index=0, buffer=7),
        call(LAUNCH, queue=1, kernel=3),
        call("clSetKernelArg", kernel=3, index=0, buffer=9),
        call(LAUNCH, queue=1, kernel=3),
        call(LAUNCH, queue=1, name="sum", arguments=[8, 0], read_only=[True, False]),
        argument_bits=32,
    )
    assert table(trace, "name", "arguments", "reads", "writes") == [
        ("scan", None, None, None),
        ("scan", ["buffer0", "_"], ["buffer0"], []),
        ("scan", ["buffer1", "_"], ["buffer1"], ["buffer1"]),
        ("sum", ["buffer1", "_"], ["buffer1"], []),
    ]


def test_arguments_are_unknown_if_creations_were_not_recorded():
    trace = build(
        call("clSetKernelArg", kernel=3, index=0, buffer=7), call(LAUNCH, queue=1, kernel=3)
    )
    assert table(trace, "reads", "writes") == [(None, None)]


def test_polling_is_one_wait_and_a_glance_is_a_flush():
    trace = build(
        call("clEnqueueMarker", queue=1, event=5),
        call("clEnqueueMarker", queue=2, event=6),
        query(6, False),
        call("clFlush", queue=1),
        *(query(5, False), query(5, False), query(5, True)),
        *(query(6, False), query(5, True), query(6, True)),
    )
    assert table(trace, "op", "wait_for", "call_start_ns", "call_end_ns")[2:] == [
        ("flush", [1], 20, 25),
        ("flush", None, 30, 35),
        ("wait", [0], 40, 65),
        ("wait", [1], 70, 95),
    ]
    assert trace.values("queue")[2] == 1


def test_work_between_two_queries_is_not_waiting():
    late = query(5, True, call_start_ns=10**7, call_end_ns=10**7 + 5)
    trace = build(call("clEnqueueMarker", queue=1, event=5), query(5, False), late)
    assert table(trace, "op", "call_start_ns")[1:] == [("flush", 10), ("wait", 10**7)]


def test_maps_move_only_what_they_must():
    def mapped(buffer, flags, *inside):
        place = {"queue": 1, "buffer": buffer, "pointer": 1000}
        return (
            call("clEnqueueMapBuffer", bytes=100, flags=flags, **place),
            *inside,
            call("clEnqueueUnmapMemObject", **place),
        )

    upload = call("clEnqueueWriteBuffer", queue=1, buffer=7, pointer=1050, bytes=50)
    trace = build(
        call("clCreateBuffer", buffer=7),
        call("clCreateBuffer", buffer=8, flags="CL_MEM_ALLOC_HOST_PTR"),
        *mapped(7, "CL_MAP_READ"),
        *mapped(7, "CL_MAP_WRITE_INVALIDATE_REGION"),
        *mapped(8, "CL_MAP_WRITE", upload),
        upload,
    )
    assert list(trace.values("bytes")) == [100, 0, 0, 100, 0, 50, 0, 50]
    assert trace.column("host_memory").to_pylist()[4:] == ["zero_copy", "pinned", "zero_copy", None]


def test_hidden_uploads_slow_setup_and_user_events_get_rows():
    trace = build(
        call("clCreateBuffer", buffer=7, bytes=64, flags="CL_MEM_COPY_HOST_PTR"),
        call("clCreateUserEvent", event=4),
        call("clEnqueueBarrierWithWaitList", queue=1, wait_for=[4]),
        call("clSetUserEventStatus", event=4),
        call("clReleaseKernel"),
        call("clBuildProgram", call_end_ns=90_050),
    )
    assert table(trace, "op", "implicit", "blocking", "setup", "signals", "solo_ns") == [
        ("write", True, True, None, None, 5),
        ("marker", None, None, None, None, None),
        ("barrier", None, None, None, None, None),
        ("host", None, None, None, 1, 5),
        ("host", None, None, True, None, 90_000),
    ]


def test_a_device_clock_moves_by_one_exact_offset():
    far = 2**60 + 1
    trace = build(
        call(LAUNCH, queue=1, queued_ns=far, start_ns=far + 7, end_ns=far + 9),
        call(LAUNCH, queue=1, queued_ns=far + 8, start_ns=far + 9, end_ns=far + 20),
        own_clock=True,
    )
    assert table(trace, "queued_ns", "end_ns") == [(2, 11), (10, 22)]


def test_devices_are_never_merged():
    calls = (
        call(LAUNCH, queue=1, device="Tahiti", event=5),
        call(LAUNCH, queue=2, device="Spectre", name="b", wait_for=[5]),
    )
    with pytest.raises(wc.InputError, match="several devices: 'Spectre', 'Tahiti'"):
        build(*calls)
    with pytest.raises(wc.InputError, match="did not use 'Hawaii'"):
        build(*calls, device="Hawaii")
    trace = build(*calls, device="spectre")
    assert trace.recorded_on == "Spectre"
    assert table(trace, "name", "queue", "wait_for") == [("b", 0, None)]
