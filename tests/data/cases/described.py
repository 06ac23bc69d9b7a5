"""One launch for each kind of argument and of program. Each work-item does as many multiply-adds
as its arguments say, so a kernel's flops show what the description saw."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue, flags, ITEMS = cl.CommandQueue(context), cl.mem_flags, 256
out = cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=np.zeros(ITEMS, "f"))
SPEND = """
#define SPEND(passes) { int left = passes; float x = out[get_global_id(0)]; \\
    for (int k = 0; k < left; k++) x = x * x + 0.1f; out[get_global_id(0)] = x; }
"""


def spending(name, parameters, passes):
    return f"{SPEND} kernel void {name}(global float *out {parameters}) {{ SPEND({passes}) }}\n"


def launch(kernel, *arguments):
    kernel(queue, (ITEMS,), (64,), out, *arguments)


def holding(contents, extra=0):
    return cl.Buffer(context, flags.COPY_HOST_PTR | extra, hostbuf=contents)


KERNELS = {
    "by_value": (", pair p, int3 v, uchar c, long wide", "p.count + v.z + c + wide"),
    "sampled": (", read_only image2d_t image, sampler_t s", "read_imagei(image, s, (int2)9).y"),
    "indirect": (", global int *n", "n[0]"),
    "aliased": (", global int *a, global int *b, global int *none", "a == b && !none ? 4 : 0"),
    "cloned": (", local int *room, int passes", "(room[0] = passes, room[0])"),
    "rotated": (", uint a, int b", "((a << 3 | a >> 29) & 255) + (b < 0 ? -b : b)"),
    "counted": (", global long *total", "(atom_add(total + 1, 1L << 40), total[0] >> 40)"),
    "halves": (", global ushort *h", "vload_half(0, (global half *)h)"),
    "followed": (", global ulong *at", "*(global int *)at[0]"),
}
source = "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
source += "typedef struct { char tag; int count; } pair;\n"
source += "".join(spending(name, *rest) for name, rest in KERNELS.items())
program = cl.Program(context, source).build("-Werror -cl-denorms-are-zero")
made = {kernel.function_name: kernel for kernel in program.all_kernels()}

launch(
    made["by_value"], np.array([0, 1], "i"), np.array([0, 0, 2, 0], "i"), np.uint8(3), np.int64(4)
)
layout = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.SIGNED_INT32)
pixels = np.arange(64, dtype="i")
image = cl.create_image(context, flags.COPY_HOST_PTR, layout, (4, 4), hostbuf=pixels)
edge = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
launch(made["sampled"], image, edge)
whole = holding(np.repeat(np.array([1, 7], "i"), 1024))
part, hidden = whole[4096:], holding(np.array([8], "i"), flags.HOST_NO_ACCESS)
launch(made["indirect"], part)
launch(made["indirect"], hidden)
launch(made["aliased"], whole, whole, None)
made["cloned"].set_args(out, cl.LocalMemory(1024), np.int32(6))
cl.enqueue_nd_range_kernel(queue, made["cloned"].clone(), (ITEMS,), (64,))
launch(made["rotated"], np.uint32(1), np.int32(-3))
total = holding(np.array([2 << 40, 0]))
launch(made["counted"], total)
half = holding(np.array([3], "f2"))
launch(made["halves"], half)
shared = cl.csvm_empty(context, 4, np.uint64)
with cl.SVM(shared).map_rw(queue):
    shared[:] = [0, shared.ctypes.data + 24, 0, 9]
launch(made["followed"], cl.SVM(shared[1:]))

folder = Path("headers/deep")
folder.mkdir(parents=True)
(folder / "outer.h").write_text('#pragma once\n#include "inner.h"\n#include "outer.h"\n')
(folder / "inner.h").write_text("#define INNER 10 // no line end")
Path("here.h").write_text('/*\n#include "here.h"\n*/\n#define HERE 2\n')
includes = '#include "here.h"\n#include <deep/outer.h>\n'
text = includes + spending("included", "", "INNER + HERE + d")
included = cl.Program(context, text).build(["-I", "headers", "-D", "d=1"])
for path in (*folder.iterdir(), Path("here.h")):
    path.write_text("#error changed afterwards")
launch(included.included)

embedded = [("given.h", cl.Program(context, "int passes(void);\n#define MORE 1"))]
caller = '#include "given.h"\n' + spending("linked", "", "passes() + MORE")
parts = [
    cl.Program(context, "int passes(void) { return N; }").compile("-DN=13"),
    cl.Program(context, caller).compile(headers=embedded),
]
launch(cl.link_program(context, parts).linked)

binary = cl.Program(context, spending("reloaded", "", 15)).build().binaries[0]
launch(cl.Program(context, context.devices, [binary]).build().reloaded)
foreign = Path(sys.argv[1]).read_bytes()
launch(cl.Program(context, context.devices, [foreign]).build().foreign)
queue.finish()
