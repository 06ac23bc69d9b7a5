import subprocess
import sys

import pytest

import wavecast as wc
from tests.opencl import needs_opencl, opencl_environment

from helpers import needs_clang

pytestmark = needs_opencl

START = """
import numpy as np, pyopencl as cl, pyopencl.array as cla
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
"""
ARRAYS = f"""{START}
(cla.empty(queue, 1 << 24, np.float32) * 2).finish()
"""
DEPENDS_ON_DATA = f'''{START}
program = cl.Program(context, """
kernel void spend(global int *left, global float *out, float by) {{
    int i = get_global_id(0);
    float x = out[i];
    for (int k = 0; k < left[i]; k++) x = x * by + 1;
    out[i] = x, left[i] = 0;
}}
kernel void triad(global double *a, global const double *b, global const double *c) {{
    a[get_global_id(0)] = b[get_global_id(0)] + 3.0 * c[get_global_id(0)];
}}""").build()
left = cla.to_device(queue, np.full(4096, 10, np.int32))
out = cla.to_device(queue, np.zeros(4096, "f"))
gate = cl.UserEvent(context)
spend = program.spend
spend.set_scalar_arg_dtypes([None, None, np.float32])
spend(queue, (4096,), (64,), left.data, out.data, 1, wait_for=[gate])
gate.set_status(cl.command_execution_status.COMPLETE)
print(out.get().sum(), left.get().sum())
a, b, c = (cla.to_device(queue, np.ones(1 << 20)) for _ in range(3))
triad = program.triad
for _ in range(3):
    triad(queue, (1 << 20,), None, a.data, b.data, c.data)
print(a.get().sum())
'''


def record(folder, script, *options, **variables):
    (folder / "app.py").write_text(script)
    command = [sys.executable, "-m", "wavecast", "record", *options, "--out", "t.parquet"]
    environment = opencl_environment() | variables
    return subprocess.run(
        [*command, "--", "app.py"], cwd=folder, env=environment, capture_output=True, text=True
    )


@needs_clang
def test_launches_are_described_with_the_contents_that_they_saw(tmp_path, tmp_path_factory):
    scratch, cache = (tmp_path_factory.mktemp(name) for name in ("scratch", "cache"))
    variables = {"TMPDIR": str(scratch), "XDG_CACHE_HOME": str(cache)}
    result = record(tmp_path, DEPENDS_ON_DATA, "--describe", **variables)
    assert result.stdout.split() == ["40960.0", "0", "4194304.0"], result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.py", "t.parquet"]
    assert not list(scratch.glob("wavecast-*"))

    predicted = wc.predict(tmp_path / "t.parquet", "tahiti")
    kernels = predicted.timeline.query("op == 'kernel'")
    assert kernels.flops.tolist() == pytest.approx([20 * 4096, 0, 0, 0]), result.stderr
    assert kernels.flops_f64.tolist()[1:] == pytest.approx([2 << 20] * 3)
    assert kernels.dram_bytes.tolist()[1:] == pytest.approx([24 << 20] * 3)
    if predicted.source.device.values.is_cpu:
        sources = [
            (k["name"], k["launches"], k["time_from"]) for k in predicted.to_dict()["kernels"]
        ]
        assert sources == [("triad", 3, "described work"), ("spend", 1, "described work")]


def test_as_device_sizes_launches_for_that_chip(tmp_path):
    def launch_and_notes(*options):
        result = record(tmp_path, ARRAYS, *options)
        assert result.returncode == 0, result.stderr
        predicted = wc.predict(tmp_path / "t.parquet", "hawaii", rescale_cpu=True)
        items = predicted.timeline.work_items.max()
        return items, predicted.source.get("device.compute_units"), " ".join(predicted.notes)

    items, units, notes = launch_and_notes()
    assert ("sized for another device" in notes) == (items <= 56_320)
    items, same_units, notes = launch_and_notes("--as-device", "hawaii")
    assert (items, same_units) == (180_224, units)
    assert "sized for another device" not in notes


def test_without_clang_nothing_is_run(tmp_path):
    result = record(tmp_path, "print('ran')", "--describe", PATH=str(tmp_path))
    assert (result.returncode, result.stdout) == (2, "")
    assert "install the package clang-15" in result.stderr
