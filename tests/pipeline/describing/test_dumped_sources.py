"""An Intercept Layer log is described from the files that the layer dumps beside it."""

import struct

import pytest

import wavecast as wc
from wavecast.describing.tools import find_compiler

from helpers import needs_clang, run_cli

SOURCE = """
typedef struct { int passes[3]; } plan;
kernel void spend(global float *out, int passes, plan more, global int *most, local float *room) {
    float x = out[get_global_id(0)];
    for (int k = 0; k < passes + more.passes[2] + most[0] + EXTRA; k++) x = x * x + 1;
    out[get_global_id(0)] = x;
}
"""
KERNEL, CONTEXT, QUEUE = "kernel = 0xd00000", "context = 0xc00000", "queue = 0xe00000"
LAUNCH = f"( spend ): {QUEUE}, {KERNEL}, global_work_size = < 256 >, local_work_size = < 64 >"
CALLS = [
    (
        "clCreateCommandQueue",
        f": {CONTEXT}, device = Tahiti (CL_DEVICE_TYPE_GPU), properties = (0)",
        ": returned 0xe00000",
    ),
    ("clCreateProgramWithSource", f": {CONTEXT}", ": returned 0xa00000, program number = 0000"),
    ("clBuildProgram", ": program = 0xa00000, pfn_notify = (nil)", ""),
    ("clCreateKernel", ": program = 0xa00000, kernel_name = spend", ": returned 0xd00000"),
    ("clCreateBuffer", f": {CONTEXT}, size = 1024", ": returned 0xb00000"),
    ("clCreateBuffer", f": {CONTEXT}, size = 4", ": returned 0xb10000"),
    ("clSetKernelArg", f"( spend ): {KERNEL}, index = 0, size = 8, value = 0xb00000", ""),
    ("clSetKernelArg", f"( spend ): {KERNEL}, index = 1, size = 4, value = 0x10", ""),
    ("clSetKernelArg", f"( spend ): {KERNEL}, index = 2, size = 12", ""),
    ("clSetKernelArg", f"( spend ): {KERNEL}, index = 3, size = 8, value = 0xb10000", ""),
    ("clSetKernelArg", f"( spend ): {KERNEL}, index = 4, size = 512", ""),
    ("clEnqueueNDRangeKernel", LAUNCH, ""),
    ("clSetKernelArg", f"( spend ): {KERNEL}, index = 1, size = 4, value = 0x20", ""),
    ("clEnqueueNDRangeKernel", LAUNCH, ""),
    ("clFinish", f": {QUEUE}", ""),
]
STRUCT = "SetKernelArg/SetKernelArg_0000_Kernel_spend_Arg_2.bin"
DUMPED = {
    "CLI_0000_1234ABCD_source.cl": SOURCE.encode(),
    "CLI_0000_1234ABCD_0000_5678ABCD_options.txt": b"-D EXTRA=1 -fno-bin-llvmir -cl-vendors-own",
    STRUCT: struct.pack("3i", 0, 0, 2),
    "memDumpPreEnqueue/Enqueue_0000_Kernel_spend_Arg_3_Buffer_0001.bin": struct.pack("i", 4),
    "memDumpPreEnqueue/Enqueue_0001_Kernel_spend_Arg_3_Buffer_0001.bin": struct.pack("i", 8),
}


@pytest.fixture
def imported(tmp_path):
    """Write a recording, and return a function that imports it."""
    try:
        find_compiler()
    except wc.InputError as error:
        pytest.skip(str(error))
    lines, enqueues = [], 0
    for function, arguments, result in CALLS:
        lines += [f">>>> {function}{arguments}; EnqueueCounter: {enqueues}\n"]
        lines += [f"<<<< {function}{result} -> CL_SUCCESS\n"]
        enqueues += function.startswith("clEnqueue")
    for name, contents in {**DUMPED, "clintercept_log.txt": "".join(lines).encode()}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(contents)

    def run():
        run_cli("import", tmp_path / "clintercept_log.txt", "--out", tmp_path / "t.parquet")
        return wc.read_trace(tmp_path / "t.parquet")

    return run


@needs_clang
def test_sources_options_scalars_structs_and_contents_are_used(imported):
    flops = imported().column("flops").drop_null().to_pylist()
    assert flops == pytest.approx([512 * (16 + 2 + 4 + 1), 512 * (32 + 2 + 8 + 1)])


def test_a_struct_that_was_not_dumped_is_not_taken_for_local_memory(imported, tmp_path):
    (tmp_path / STRUCT).unlink()
    notes = " ".join(imported().metadata.notes)
    assert "spend is not described: give more under" in notes
    assert "set CLI_DumpArgumentsOnSet=1" in notes


def test_a_source_that_does_not_compile_still_imports(imported, tmp_path):
    (tmp_path / "CLI_0000_1234ABCD_source.cl").write_text('#include "lost.h"\n')
    assert "'lost.h' file not found" in " ".join(imported().metadata.notes)
