"""What the layer copies is enough to describe every kind of argument and of program."""

import subprocess
import sys
from pathlib import Path

import pytest
from opencl import DEVICE, needs_opencl, opencl_environment

import wavecast as wc
from wavecast.traces.capture.headers import Header, with_headers

from helpers import needs_clang

PROGRAM = Path(__file__).parents[2] / "data/cases/described.py"


def kernels(trace):
    return trace.to_arrow().to_pandas().query("op == 'kernel'")


@needs_opencl
@needs_clang
def test_every_kind_of_argument_and_program(tmp_path):
    import pyopencl as cl

    if "Portable" not in DEVICE.platform.name:
        pytest.skip("needs PoCL, which has every feature that the program uses")
    foreign = cl.Program(cl.Context([DEVICE]), "kernel void foreign(global float *a) {}").build()
    (tmp_path / "binary").write_bytes(foreign.binaries[0])
    command = [sys.executable, "-m", "wavecast", "record", "--describe", "--out", "t.parquet"]
    command += ["--", PROGRAM, "binary"]
    done = subprocess.run(
        command, cwd=tmp_path, env=opencl_environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    trace = wc.read_trace(tmp_path / "t.parquet")
    launches = kernels(trace)
    passes = (launches.flops // (2 * 256)).fillna(-1)
    assert list(zip(launches.name, passes, strict=True)) == [
        *[("by_value", 10), ("sampled", 61), ("indirect", 7), ("indirect", 8), ("aliased", 4)],
        *[("cloned", 6), ("rotated", 11), ("counted", 2), ("halves", 3), ("followed", 9)],
        *[("included", 13), ("linked", 14), ("reloaded", 15), ("foreign", -1)],
    ], done.stderr
    assert "foreign is not described: its program was made from a binary" in done.stderr
    assert b"SPEND" not in (tmp_path / "t.parquet").read_bytes()


@needs_opencl
@needs_clang
def test_a_block_describes_kernels_and_buffers_from_before_it():
    import numpy as np
    import pyopencl as cl

    queue = cl.CommandQueue(context := cl.Context([DEVICE]))
    source = """kernel void k(global int *n, global float *x) {
        for (int k = 0; k < n[0] + MORE; k++) x[get_global_id(0)] *= 3;
    }"""
    kernel = cl.Program(context, source).build("-DMORE=2").k
    contents = (np.array([5], "i"), np.ones(300, "f"))
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in contents]
    with wc.record(describe=True) as recording:
        kernel(queue, (300,), None, *buffers).wait()
    flops = kernels(recording.trace).flops.tolist()
    assert flops == pytest.approx([7 * 320], rel=0.1), recording.trace.metadata.notes


@needs_opencl
@needs_clang
def test_skipped_kernels_do_not_run_and_predict_as_those_that_do():
    import numpy as np
    import pyopencl as cl

    queue = cl.CommandQueue(context := cl.Context([DEVICE]))
    source = """kernel void k(global int *n, global float *x) {
        for (int k = 0; k < n[0]; k++) x[get_global_id(0)] *= 3;
    }"""
    kernel = cl.Program(context, source).build().k
    count, buffer = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for size in (4, 1024))

    def run(**options):
        values = np.ones(256, "f")
        with wc.record(as_device="hawaii", **options) as recording:
            cl.enqueue_copy(queue, count, np.array([2], "i"))
            cl.enqueue_copy(queue, buffer, values)
            kernel(queue, (256,), (64,), count, buffer).wait()
            cl.enqueue_copy(queue, values, buffer)
        return recording.trace, set(values)

    skipped, untouched = run(skip_kernels=True)
    described, computed = run(describe=True)
    assert (untouched, computed) == ({1}, {9})
    assert not skipped.known("end_ns").any()
    assert any("Guessed" in note for note in skipped.metadata.notes)
    assert kernels(skipped).flops.tolist() == kernels(described).flops.tolist() == [2 * 256]
    predictions = [wc.predict(each, "hawaii", host_time=0) for each in (skipped, described)]
    assert predictions[0].makespan_ns == predictions[1].makespan_ns


@needs_opencl
@needs_clang
def test_repeats_and_unsampled_launches_follow_work_that_grows():
    import numpy as np
    import pyopencl as cl

    queue = cl.CommandQueue(context := cl.Context([DEVICE]))
    source = """kernel void k(global int *n, global float *x, int more) {
        for (int k = 0; k < n[0] + more; k++) x[get_global_id(0)] *= 3;
    }"""
    kernel = cl.Program(context, source).build().k
    count, buffer = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for size in (4, 256))

    def passes(steps):
        with wc.record(describe=True) as recording:
            for held, given in steps:
                cl.enqueue_copy(queue, count, np.array([held], "i"))
                kernel(queue, (64,), (64,), count, buffer, np.int32(given)).wait()
        return (kernels(recording.trace).flops / 64).tolist()

    assert passes([(1, 0), (50, 0), (1, 0), (7, 0)]) == [1, 50, 1, 7]
    growing = range(1, 53)  # The last of these is sampled.
    assert sum(passes((0, each) for each in growing)) == pytest.approx(sum(growing), rel=0.02)


def test_headers_are_put_into_the_source_once():
    texts = {"a.h": '#pragma once\n#include "a.h"\nA', "macro.h": "#include NAME"}
    source = '#include "a.h"\n/*\n#include "a.h"\n*/\n#include <macro.h>\n#include "absent.h"\n'
    whole = with_headers(
        source, lambda _, name: (name in texts and Header(name, texts[name])) or None
    )
    assert whole.count("\nA\n") == whole.count("#ifndef") == 1
    assert whole.endswith(source.removeprefix('#include "a.h"'))
