"""The GPU back end. Without a GPU, only its compilation, its cache and its refusal are tested."""

import importlib.util
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from point_cases import random_points, random_simulation, tied_case

import wavecast as wc
from wavecast.models.engine import cuda as gpu
from wavecast.models.engine.state import Verdict
from wavecast.traces.base.errors import InputError

from helpers import ROOT, run_cli, run_python

STUDY = {
    "workload": {"pattern": "chunked", "chunks": 8, "queues": 3, "flops": 1e9, "work_items": 2**20},
    "method": "random",
    "samples": 5000,
    "parameters": {
        "device": ["hawaii", "tahiti"],
        "device.compute_units": {"min": 1, "max": 64},
        "device.clock_mhz": {"min": 500, "max": 1500},
    },
}

# In a process of its own, since importing CUDA support changes Numba's registries.
COMPILE = """
from types import SimpleNamespace
from unittest import mock

from wavecast.models.engine import cuda as gpu
from wavecast.models.engine import cuda_kernel as gpu_kernel
from helpers import kernel, predict_rows

tables = gpu.tables_for(predict_rows([kernel(10)]).simulation, {}, 1)
device = SimpleNamespace(compute_capability=(9, 0))
with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
    print(gpu_kernel.compile_kernel(tables, (9, 0), "ptx").decode())
"""


def has_gpu():
    try:
        gpu.card()
    except InputError:
        return False
    return True


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="needs an NVIDIA GPU and the gpu extra")


def check_equal(simulation, points, count):
    """Require every field to be equal, which is more than the 1e-9 or 1 ns that is promised."""
    expected = simulation.run_points(points, count)
    found = gpu.card().run_points(simulation, points, count)
    for name in expected.dtype.names:
        np.testing.assert_array_equal(found[name], expected[name], err_msg=name)
    return found


@needs_gpu
def test_random_programs_give_the_cpus_results_from_several_threads():
    def verdicts(seed):
        simulation = random_simulation(seed)
        return check_equal(simulation, random_points(simulation.machine, seed, 300), 300)["verdict"]

    with ThreadPoolExecutor(8) as pool:
        seen = np.concatenate(list(pool.map(verdicts, range(200))))
    assert {Verdict.OK, Verdict.DEADLOCK} < set(seen)
    assert np.mean(seen == Verdict.OK) > 0.5


@needs_gpu
@pytest.mark.parametrize("seed", range(20))
def test_ties_fall_as_on_the_cpu(seed):
    assert not check_equal(*tied_case(seed, 2000), 2000)["verdict"].any()


@needs_gpu
def test_points_at_the_ends_of_the_ranges_give_the_cpus_results():
    draw = np.random.default_rng(0)
    simulation, _ = tied_case(0, 1)
    rates = ("clock_mhz", "memory_gb_s", "link_gb_s", "wave_bytes_per_cycle")
    points = {f"device.{name}": draw.choice([1e-6, 1, 1e12], 500) for name in rates}
    check_equal(simulation, points | {"runtime.launch_ns": draw.choice([0, 1e13], 500)}, 500)


@needs_gpu
@pytest.mark.parametrize("count", [1, 33, 5000])
def test_a_small_card_takes_more_points_a_thread(count, monkeypatch):
    monkeypatch.setattr(gpu.card(), "stream_bytes", 8_000_000)
    assert len(check_equal(*tied_case(1, count), count)) == count


@needs_gpu
def test_a_program_that_does_not_fit_the_card_is_refused(monkeypatch):
    monkeypatch.setattr(gpu.card(), "stream_bytes", 100_000)
    with pytest.raises(InputError, match="too large for the GPU's memory"):
        gpu.run_points(*tied_case(0, 1000), 1000)


@needs_gpu
def test_a_sweep_writes_the_same_rows_with_either_backend(tmp_path):
    cpu, on_gpu = (
        wc.sweep(STUDY, tmp_path / name, backend=name, batch_size=2000).to_pandas()
        for name in ("cpu", "gpu")
    )
    pd.testing.assert_frame_equal(cpu, on_gpu, check_exact=True)


@pytest.mark.skipif(has_gpu(), reason="needs a machine without a GPU")
def test_a_sweep_without_a_gpu_says_so(tmp_path):
    outcome = run_cli("sweep", "example:four-chips", "--out", tmp_path / "out", "--backend", "gpu")
    assert outcome.code == 2
    assert "the gpu backend" in outcome.stderr
    assert "--backend cpu" in " ".join(outcome.stderr.split())
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(monkeypatch):
    def missing(name):
        raise gpu.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(gpu.metadata, "version", missing)
    with pytest.raises(InputError, match=r"pip install '\.\[gpu\]'"):
        gpu._card.__wrapped__()


def test_the_kernel_is_compiled_again_after_damage_or_a_change_of_the_engine(tmp_path, monkeypatch):
    versions = iter([b"first", b"second", b"third"])
    compiler = SimpleNamespace(compile_kernel=lambda *_: next(versions))
    monkeypatch.setitem(sys.modules, "wavecast.models.engine.cuda_kernel", compiler)
    monkeypatch.setattr(gpu.compiler, "cache_folder", lambda _: tmp_path)
    monkeypatch.setattr(gpu.metadata, "version", lambda _: "1")
    load = partial(gpu.cubin_for, (), (9, 0))
    assert [load(), load()] == [b"first", b"first"]
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-3])
    assert [load(), load()] == [b"second", b"second"]
    monkeypatch.setattr(gpu.compiler, "source_hash", lambda _: "edited")
    assert load() == b"third"


@pytest.mark.skipif(not importlib.util.find_spec("numba_cuda"), reason="needs the gpu extra")
def test_the_kernel_compiles_without_fused_multiply_adds():
    ptx = run_python(COMPILE, ROOT / "tests").stdout
    assert ".target sm_90" in ptx
    assert ptx.count(".entry") == 1
    # With a rounding mode stated, the assembler may not fuse a product either.
    assert "mul.rn.f64" in ptx
    assert "mul.f64" not in ptx
    assert "fma." not in ptx
