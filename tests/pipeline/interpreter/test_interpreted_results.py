"""The interpreter computes what a real OpenCL device does."""

import numpy as np
import pytest
from opencl import needs_opencl

from helpers import DATA
from interpreting import Local, interpret, late_code, on_device

SOURCE = (DATA / "cases" / "interpreted.cl").read_text()
EXACT = ["integers", "longs", "floats", "vectors", "branches", "memories", "barriers", "atomics"]
BUILDS = [("", "tahiti"), ("-cl-std=CL2.0", "gfx906"), ("-cl-opt-disable", "hawaii")]
ITEMS = 256


def launch_of(name):
    words = np.random.default_rng(1).integers(0, 2**32, 16 * ITEMS, np.uint32)
    return name, (ITEMS,), (128,), words, np.zeros(32 * ITEMS, np.uint32)


@needs_opencl
@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
@pytest.mark.parametrize("name", EXACT)
def test_results_are_the_devices(name, build):
    _, run = interpret(late_code(SOURCE, *build), *launch_of(name), computes_all=True)
    expected = on_device(SOURCE, *launch_of(name))[1].view(np.uint32).reshape(ITEMS, -1)
    np.testing.assert_array_equal(run.buffers[1].view(np.uint32).reshape(ITEMS, -1), expected)
    assert expected.any()
    assert run.outside_share == 0


@needs_opencl
@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_ids_sizes_and_arguments_by_value(build):
    record, vector = bytes(range(48)), np.array([1, 2, -3, 0], np.int32).tobytes()
    out = np.zeros(32 * 10 * 6 * 8, np.uint64)
    launch = ("sizes", (10, 6, 8), (5, 3, 8), out, np.int8(-2), record, vector, Local(64))
    launch += (np.int16(-9),)
    code = late_code(SOURCE, *build)
    _, run = interpret(code, *launch, offset=(7, 0, 2), computes_all=True, wave_size=32)
    np.testing.assert_array_equal(run.buffers[0], on_device(SOURCE, *launch, offset=(7, 0, 2))[0])


@needs_opencl
@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_the_maths_library(build):
    x = np.linspace(0.01, 9, ITEMS, dtype=np.float32)
    launch = ("functions", (ITEMS,), (64,), x, np.zeros(16 * ITEMS, np.float32))
    _, run = interpret(late_code(SOURCE, *build), *launch, computes_all=True)
    expected = on_device(SOURCE, *launch)[1].view(np.float32)
    np.testing.assert_allclose(run.buffers[1].view(np.float32), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
@pytest.mark.parametrize("name", EXACT)
def test_skipping_arithmetic_changes_no_count(name, build):
    code = late_code(SOURCE, *build)
    (_, sliced), (_, whole) = (interpret(code, *launch_of(name), computes_all=c) for c in (0, 1))
    for field in ("block_runs", "block_lanes", "site_cycles", "requests", "lines", "line_filled"):
        np.testing.assert_array_equal(getattr(sliced, field), getattr(whole, field))
    assert sliced.instructions <= whole.instructions
