"""Running a kernel on the interpreter and on a real OpenCL device, with the same arguments."""

import os
from functools import cache
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest

from wavecast.describing.compiling import compile_program
from wavecast.describing.tools import find_compiler
from wavecast.interpreter import run_groups, translate
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Image, Launch, Sampler, Value


class Local(NamedTuple):
    size: int


class Picture(NamedTuple):
    layout: Image
    texels: np.ndarray


@cache
def late_code(source, options="", chip="hawaii"):
    with TemporaryDirectory() as folder, patch.dict(os.environ, XDG_CACHE_HOME=folder):
        try:
            find_compiler()
        except InputError as error:
            pytest.skip(str(error))
        return compile_program(source, options.split(), chip).late_code


def interpret(code, name, whole, local, *arguments, offset=(), groups=None, **settings):
    """Return the kernel and its run. An array is a buffer, and a `Value` is passed as it is."""
    kernel = translate(code, name)
    with TemporaryDirectory() as folder:
        values = tuple(_value(each, f"{folder}/{n}") for n, each in enumerate(arguments))
        launch = Launch(name, (), whole, local, values, offset)
        defaults = {
            "wave_size": 64,
            "line_bytes": 64,
            "request_bytes": 64,
            "starts_step": np.ones(len(kernel.sites), bool),
            "logged_steps": 1000,
            "stops": False,
            "most_instructions": 10**9,
        }
        groups = np.arange(np.prod(launch.grid)) if groups is None else groups
        return kernel, run_groups(kernel, launch, groups, **defaults | settings)


def _value(argument, path):
    match argument:
        case Value():
            return argument
        case Local(size):
            return Value("local", size)
        case Sampler():
            return Value("sampler", sampler=argument)
        case Picture(layout, texels):
            texels.tofile(path)
            return Value("image", texels.nbytes, path, image=layout)
        case np.ndarray():
            argument.tofile(path)
            return Value("buffer", argument.nbytes, path)
    return Value("scalar", data=bytes(memoryview(argument)).hex())


@cache
def _queue():
    import pyopencl as cl
    from opencl import DEVICE

    return cl.CommandQueue(cl.Context([DEVICE]))


@cache
def _program(source, options):
    import pyopencl as cl

    return cl.Program(_queue().context, source).build(f"{options} -w")


def on_device(source, name, whole, local, *arguments, offset=None, options=""):
    """Return the bytes of each buffer and image afterwards, by argument."""
    import pyopencl as cl

    queue, given, results = _queue(), [_on_device(each) for each in arguments], {}
    kernel = cl.Kernel(_program(source, options), name)
    kernel.set_args(*given)
    cl.enqueue_nd_range_kernel(queue, kernel, whole, local, offset)
    for index, (argument, memory) in enumerate(zip(arguments, given, strict=True)):
        if isinstance(argument, Picture):
            results[index] = np.zeros(argument.texels.nbytes, np.uint8)
            cl.enqueue_copy(queue, results[index], memory, origin=(0, 0), region=memory.shape)
        elif isinstance(argument, np.ndarray):
            results[index] = np.zeros(argument.nbytes, np.uint8)
            cl.enqueue_copy(queue, results[index], memory)
    return results


def _on_device(argument):
    import pyopencl as cl

    context, flags = _queue().context, cl.mem_flags.COPY_HOST_PTR | cl.mem_flags.READ_WRITE
    match argument:
        case Local(size):
            return cl.LocalMemory(size)
        case Sampler(normalized, addressing, filter_):
            return cl.Sampler(context, bool(normalized), addressing, filter_)
        case Picture(layout, texels):
            form = cl.ImageFormat(layout.channel_order, layout.channel_type)
            shape = tuple(filter(None, (layout.width, layout.height, layout.depth)))
            return cl.create_image(context, flags, form, shape, hostbuf=texels)
        case np.ndarray():
            return cl.Buffer(context, flags, hostbuf=argument)
    return argument
