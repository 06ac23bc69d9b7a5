"""Regions that a program names, from Python, C and C++."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from opencl import DEVICE, PLACE, needs_opencl

import wavecast as wc

from helpers import run_cli

C_PROGRAM = """
#define CL_TARGET_OPENCL_VERSION 300
#include "wavecast.h"
int main(void) {
    cl_platform_id platform; cl_device_id device; cl_context context; cl_command_queue queue;
    cl_mem buffer; char data[8] = "";
    wavecast_region_end();
    wavecast_region_begin("all");
    clGetPlatformIDs(1, &platform, 0);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
    context = clCreateContext(0, 1, &device, 0, 0, 0);
    queue = clCreateCommandQueueWithProperties(context, device, 0, 0);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 8, 0, 0);
    clEnqueueWriteBuffer(queue, buffer, 1, 0, 1, data, 0, 0, 0);
#ifdef __cplusplus
    { wavecast_region inner("inner"); clEnqueueWriteBuffer(queue, buffer, 1, 0, 2, data, 0, 0, 0); }
#else
    wavecast_region_begin("inner");
    clEnqueueWriteBuffer(queue, buffer, 1, 0, 2, data, 0, 0, 0);
    wavecast_region_end();
#endif
    wavecast_region_end();
    return clEnqueueWriteBuffer(queue, buffer, 1, 0, 3, data, 0, 0, 0);
}
"""
SCRIPT = """
import wavecast as wc
with wc.region("all"):
    import pyopencl as cl
    context = cl.create_some_context(False)
    queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 8)
    cl.enqueue_copy(queue, buffer, bytes(1))
    with wc.region("inner"):
        cl.enqueue_copy(queue, buffer, bytes(2))
cl.enqueue_copy(queue, buffer, bytes(3))
"""
NESTED = {1: "all", 2: "all/inner", 3: None}


def regions_by_size(trace):
    pairs = zip(*(trace.column(name).to_pylist() for name in ("bytes", "region")), strict=True)
    return {size: region for size, region in pairs if size}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOPENCL_CTX", PLACE)

    def record(program):
        run_cli("record", "--out", "t.parquet", "--", program)
        return wc.read_trace("t.parquet")

    return record


@pytest.fixture
def write():
    import pyopencl as cl

    context = cl.Context([DEVICE])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 24)
    return lambda size: cl.enqueue_copy(queue, buffer, bytes(size))


@needs_opencl
@pytest.mark.skipif(not Path("/usr/include/CL/cl.h").exists(), reason="needs Khronos' headers")
@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++"]], ids=["c", "c++"])
def test_the_header_names_regions_and_does_nothing_otherwise(recorded, compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    Path("wavecast.h").write_bytes(
        subprocess.check_output([sys.executable, "-m", "wavecast", "header"])
    )
    Path("app.c").write_text(C_PROGRAM)
    strict = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
    subprocess.run([*compiler, *strict, "app.c", "-o", "app", "-lOpenCL"], check=True)
    assert subprocess.run(["./app"]).returncode == 0
    assert regions_by_size(recorded("./app")) == NESTED


@needs_opencl
def test_a_script_may_open_a_region_before_it_touches_opencl(recorded):
    Path("app.py").write_text(SCRIPT)
    assert regions_by_size(recorded("app.py")) == NESTED


def test_a_region_loads_nothing_heavy_when_nothing_records():
    code = "import sys, wavecast as wc\nwith wc.region('a'): print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyopencl", "ctypes", "pyarrow"} & set(loaded)


@pytest.mark.parametrize("name", ["", None, print])
def test_a_region_needs_a_name(name):
    with pytest.raises(wc.InputError, match="a region needs a name"):
        wc.region(name)


@needs_opencl
def test_regions_belong_to_their_thread_and_may_end_in_any_order(write):
    first, second = wc.region("first"), wc.region("second")
    with wc.region("before"), wc.record() as recording:
        with wc.region("main"):
            for target, size in ((write, 1), (wc.region("wörker")(write), 2)):
                worker = threading.Thread(target=target, args=[size])
                worker.start()
                worker.join()
        first.__enter__()
        second.__enter__()
        first.__exit__()
        write(3)
        second.__exit__()
        with wc.region("idle"):
            pass
        write(4)
    assert regions_by_size(recording.trace) == {1: None, 2: "wörker", 3: "second", 4: None}
    assert "The region 'idle' holds no calls" in " ".join(recording.trace.metadata.notes)


@needs_opencl
def test_a_window_and_a_limit_cover_the_regions_inside_theirs(write):
    def trace(size):
        with wc.record() as recording:
            write(1)
            with wc.region("solve"), wc.region("upload"):
                write(size)
            with wc.region("solver"):
                write(2)
        return recording.trace

    old, new = trace(1 << 20), trace(1 << 24)
    for window in ("solve", "upload", "solve/upload"):
        program = wc.predict(old, "hawaii", window=window).program
        assert regions_by_size(program) == {1 << 20: "solve/upload"}
    with pytest.raises(wc.InputError, match="did you mean 'upload'"):
        wc.predict(old, "hawaii", window="uplaod")
    limits = ["10000%", "region:solve=50%", "region:solver=50%"]
    failures = wc.gate(old, new, limits, device="hawaii").failures
    assert [failure.split()[0] for failure in failures] == ["region:solve"]
