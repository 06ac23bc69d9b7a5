"""The built-in functions that libclc lacks: images, and those of OpenCL C 2.0 and of AMD."""

import numpy as np
import pytest
from opencl import needs_opencl

from wavecast.interpreter import FIRST_BUFFER_REGION, REGION_BITS, Access
from wavecast.traces.capture.launches import Image, Sampler

from interpreting import Picture, interpret, late_code, on_device

SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ID get_global_id(0)
kernel void groups(global int *in, global long *out) {
    int x = in[ID];
    out += 8 * get_global_linear_id();
    out[0] = work_group_reduce_add((long)x << 32), out[1] = work_group_scan_inclusive_max(x);
    out[2] = work_group_scan_exclusive_add(x), out[3] = work_group_broadcast(x, 3);
    out[4] = work_group_any(x == in[0]), out[5] = work_group_reduce_min((float)x);
}
kernel void others(global uint *in, global atomic_uint *count, global float *out) {
    atomic_fetch_add_explicit(count, in[ID], memory_order_relaxed);
    uint expected = 0;
    if (atomic_compare_exchange_strong(count + 1, &expected, 5)) atomic_fetch_add(count + 2, 1);
    out[ID] = sqrt((half)in[ID]) + amd_bfe(in[ID], 1u, 2u) + amd_bitalign(1u, in[ID], 31u);
    printf("%f", out[0]);
}
"""
IMAGES = """
#define XY (int2)(get_global_id(0), get_global_id(1))
kernel void sample(read_only image2d_t image, sampler_t s, global float2 *at, global float4 *out) {
    out[get_global_id(0)] = read_imagef(image, s, at[get_global_id(0)]);
}
kernel void volume(read_only image3d_t image, global float4 *at, global float4 *out) {
    const sampler_t s = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    out[get_global_id(0)] = read_imagef(image, s, at[get_global_id(0)]).y + get_image_depth(image);
}
kernel void copy(read_only image2d_t from, write_only image2d_t to) {
    write_imagef(to, XY, read_imagef(from, XY) * 1.25f);
}
kernel void copy_integers(read_only image2d_t from, write_only image2d_t to) {
    write_imagei(to, XY, read_imagei(from, XY).wzyx * 2 + get_image_width(to));
}
"""
FLAT, VOLUME, R, RGBA, BGRA = 0x10F1, 0x10F2, 0x10B0, 0x10B5, 0x10B6
SNORM16, UNORM8, INT8, INT32, HALF, FLOAT = 0x10D1, 0x10D2, 0x10D7, 0x10D9, 0x10DD, 0x10DE
CLAMP_TO_EDGE, CLAMP, REPEAT, MIRRORED_REPEAT = range(0x1131, 0x1135)
NEAREST, LINEAR = 0x1140, 0x1141
STORED = {SNORM16: "i2", UNORM8: "u1", INT8: "i1", INT32: "i4", HALF: "f2", FLOAT: "f4"}


def picture(order, channel, width=16, height=16, depth=0):
    count = width * height * max(depth, 1) * (1 if order == R else 4)
    texels = np.random.default_rng(2).integers(0, 120, count).astype(STORED[channel])
    layout = Image(VOLUME if depth else FLAT, order, channel, width, height, depth, 0)
    return Picture(layout, texels)


def assert_like_the_device(dtype, *launch, **tolerance):
    _, run = interpret(late_code(IMAGES), *launch, computes_all=True)
    index, expected = on_device(IMAGES, *launch).popitem()
    np.testing.assert_allclose(run.buffers[index].view(dtype), expected.view(dtype), **tolerance)


@needs_opencl
@pytest.mark.parametrize("filter_", [NEAREST, LINEAR])
@pytest.mark.parametrize("addressing", [CLAMP_TO_EDGE, CLAMP, REPEAT, MIRRORED_REPEAT])
def test_samplers(addressing, filter_):
    at, out = np.random.default_rng(3).uniform(-1.5, 2.5, 512).astype("f"), np.zeros(1024, "f")
    image, sampler = picture(RGBA, FLOAT, 5, 7), Sampler(1, addressing, filter_)
    assert_like_the_device("f", "sample", (256,), (64,), image, sampler, at, out, atol=1e-3)


@needs_opencl
def test_a_volume_through_a_sampler_in_the_source():
    at, out = np.random.default_rng(3).uniform(0, 1, 256).astype("f"), np.zeros(256, "f")
    image = picture(RGBA, UNORM8, 5, 7, 3)
    assert_like_the_device("f", "volume", (64,), (64,), image, at, out, atol=1e-5)


@needs_opencl
@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        ("copy", (BGRA, UNORM8), (RGBA, FLOAT)),
        ("copy", (R, FLOAT), (RGBA, HALF)),
        ("copy", (RGBA, HALF), (RGBA, SNORM16)),
        ("copy", (RGBA, SNORM16), (R, FLOAT)),
        ("copy_integers", (RGBA, INT32), (RGBA, INT8)),
    ],
)
def test_image_formats(name, source, target):
    images = picture(*source), picture(*target)
    assert_like_the_device(STORED[target[1]], name, (16, 16), (8, 8), *images, rtol=1e-6)


def test_a_square_of_texels_lies_together():
    images = picture(RGBA, UNORM8), picture(RGBA, FLOAT)
    kernel, run = interpret(late_code(IMAGES), "copy", (16, 16), (8, 8), *images, groups=[1])
    regions, offsets = np.divmod(run.lines, 1 << REGION_BITS)
    assert offsets[regions == FIRST_BUFFER_REGION].tolist() == [*range(256, 512, 64)]
    assert offsets[regions == FIRST_BUFFER_REGION + 1].tolist() == [*range(1024, 2048, 64)]
    assert kernel.sites.access[~kernel.sites.is_constant].tolist() == [Access.LOAD, Access.STORE]


@pytest.mark.parametrize("wave_size", [32, 64])
def test_functions_across_a_work_group(wave_size):
    x = np.random.default_rng(4).permutation(300).astype(np.int32) - 99
    launch = ("groups", (300,), (100,), x, np.zeros(8 * 300, np.int64))
    code = late_code(SOURCE, "-cl-std=CL2.0", "tahiti")
    _, run = interpret(code, *launch, wave_size=wave_size, computes_all=True)
    out, x = run.buffers[1].view(np.int64).reshape(3, 100, 8), x.reshape(3, 100).astype(np.int64)
    assert (out[..., 0] == x.sum(1, keepdims=True) << 32).all()
    assert (out[..., 1] == np.maximum.accumulate(x, 1)).all()
    assert (out[..., 2] == x.cumsum(1) - x).all()
    assert (out[..., 3] == x[:, 3:4]).all()
    assert (out[..., 4] == [[1], [0], [0]]).all()
    assert (out[..., 5] == x.min(1, keepdims=True)).all()


def test_atomics_halves_and_media_operations():
    x = np.arange(32, dtype=np.uint32) ** 2
    launch = ("others", (32,), (32,), x, np.zeros(3, np.uint32), np.zeros(32, "f"))
    _, run = interpret(late_code(SOURCE, "-cl-std=CL2.0", "tahiti"), *launch, computes_all=True)
    assert run.buffers[1].view(np.uint32).tolist() == [x.sum(), 5, 1]
    assert (run.buffers[2].view("f") == np.sqrt(x) + (x >> 1 & 3) + 2).all()
