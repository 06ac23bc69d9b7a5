"""What the plain pyopencl programs of this folder share: a queue, buffers and timed launches."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
random = np.random.default_rng(7)


def build(script, *options):
    """Build the .cl file that has the script's name."""
    return cl.Program(context, Path(script).with_suffix(".cl").read_text()).build(list(options))


def nvidia_registers(program):
    """Ask the assembler: the driver's log with -cl-nv-verbose ends after about 14 kernels."""
    ptx = program.binaries[0].decode().rstrip("\0")
    target = re.search(r"\.target (\w+)", ptx)[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "all.ptx").write_text(ptx)
        command = ["ptxas", "-v", f"-arch={target}", "all.ptx"]
        log = subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)
    return dict(re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", log, re.DOTALL))


def upload(array):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def floats(count):
    return upload(random.random(count, np.float32))


def times_ns(program, name, whole, group, *arguments, repeats):
    """Launch a kernel back to back, and return the time of each launch."""
    kernel = cl.Kernel(program, name)
    narrow = {int: np.int32, float: np.float32}
    values = [narrow[type(each)](each) if type(each) in narrow else each for each in arguments]
    events = [kernel(queue, whole, group, *values) for _ in range(repeats)]
    queue.finish()
    return [event.profile.end - event.profile.start for event in events]


def summary(times):
    """The columns median_ns, least_ns and most_ns."""
    return f"{np.median(times):.0f},{min(times)},{max(times)}"
