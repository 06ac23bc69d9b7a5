import shutil

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from benchmarks.accuracy import gcn_data
from tests.helpers import SHARED
from wavecast.describing import sampling
from wavecast.describing.instructions import Weight, on_vector_unit, weigh
from wavecast.describing.tools import find_compiler
from wavecast.describing.workers import Workers
from wavecast.traces.capture.launches import Launch, Unit, Value

needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs oclgrind")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def clang():
    try:
        find_compiler()
    except wc.InputError as error:
        pytest.skip(str(error))


def sample(body, whole, local, buffer_bytes=1 << 25):
    source = f"kernel void k(global float *a, global float *b) {{ {body} }}"
    launch = Launch("k", (Unit(source, ""),), whole, local, (Value("buffer", buffer_bytes),) * 2)
    with Workers() as workers:
        return sampling.sample(launch, wc.load_machine("hawaii"), workers).work


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("%1 = fadd float %a, %b", Weight(flops=1, alu_ops=0.5)),
        ("%1 = tail call <4 x float> @llvm.fmuladd.v4f32(<4 x float> %a)", Weight(flops=8)),
        ("%1 = fmul <2 x double> %a, %b", Weight(flops_f64=2)),
        ("%1 = sext i32 %a to i64", Weight()),
        ("%1 = mul nsw i32 %a, %b", Weight(alu_ops=4)),
        ("%1 = udiv i32 %a, 16", Weight(alu_ops=2)),
        ("%1 = call spir_func float @_Z5rsqrtf(float %a) #3", Weight(alu_ops=4)),
        ("%1 = getelementptr float, float addrspace(3)* %a, i64 %i", Weight()),
        ("tail call spir_func void @_Z7barrierj(i32 1) #3, !dbg !4", Weight(barriers=1)),
    ],
)
def test_weights(text, weight):
    assert weigh(text) == weight


def test_data_that_happen_to_agree_are_no_work_for_the_scalar_unit():
    texts = ["%i = call i64 @id()", "%x = load i32, i32* %i", "%y = add i32 %x, 1"]
    texts += ["%k = add i32 %n, 1", "%f = fadd float %a, %b"]
    assert on_vector_unit(texts, [True] + [False] * 4) == [True, True, True, False, True]


@needs_oclgrind
def test_a_stencil_by_work_group_ids_is_counted_and_kept(monkeypatch):
    body = """
        local float tile[256];
        int n = get_num_groups(0) * 256, me = get_local_id(0);
        int i = (get_group_id(1) + 1) * n + get_group_id(0) * 256 + me;
        tile[me] = a[i - n] + a[i] + a[i + n];
        barrier(CLK_LOCAL_MEM_FENCE);
        b[i] = tile[255 - me];
        if (me == 0) atomic_inc((global int *)b);
    """
    work, items = sample(body, (2048, 2048), (256, 1)), 2048**2
    counts = [work.flops, work.barriers, work.local_bytes, work.atomics * 256]
    assert np.divide(counts, items) == pytest.approx([2, 1, 8, 1])
    assert work.atomic_addresses == 1
    assert work.global_bytes == pytest.approx(16 * items, rel=0.01)
    assert work.dram_bytes == pytest.approx(8 * items, rel=0.01)
    monkeypatch.setattr(sampling, "_run", None)
    assert sample(body, (2048, 2048), (256, 1)) == work


@needs_oclgrind
def test_a_wave_takes_as_long_as_its_busiest_work_item():
    body = """
        int i = get_global_id(0);
        float x = a[4 * i];
        for (int k = 0; k < i % 64; k++) x = x * x + 1;
        b[i] = x;
    """
    work = sample(body, (1 << 20,), (64,))
    assert work.flops == pytest.approx(2 * 63 << 20)
    assert work.dram_bytes == pytest.approx(20 << 20)


@needs_oclgrind
@pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
def test_the_knee_of_mixbench():
    """A kernel of mixbench's shape, at the log's intensity nearest the R7 260X's knee."""
    floats = [case for case in gcn_data.mixbench(SHARED / "measured") if "flops" in case.row]
    case = min(floats, key=lambda case: abs(case.row["flops"] / 2**27 - 24))
    body = f"""
        float sum = 0;
        for (int j = 0; j < 8; j++) {{
            float x = a[get_group_id(0) * 2048 + j * 256 + get_local_id(0)];
            for (int k = 0; k < {round(case.row["flops"] / 2**26)}; k++) x = x * x + 1;
            sum += x;
        }}
        if (sum == -1) b[0] = sum;
    """
    work = sample(body, (2**22,), (256,), 2**27)
    assert work.dram_bytes == pytest.approx(2**27)
    row = {name: getattr(work, name) for name in ("flops", "alu_ops", "dram_bytes", "cache_bytes")}
    described = gcn_data.Case("knee", case.board, case.row | row, 0, "duration")
    assert described.predicted_ns() == pytest.approx(case.predicted_ns(), rel=0.1)
    assert described.predicted_ns() == pytest.approx(case.measured_ns, rel=0.2)


@needs_oclgrind
def test_a_kernel_that_spins_is_stopped(monkeypatch):
    monkeypatch.setattr(sampling, "TIME_LIMIT_S", 1)
    with pytest.raises(wc.InputError, match="did not end in 1 s"):
        sample("while (!atomic_or((global int *)a, 0));", (512,), (64,))


def test_without_oclgrind_the_package_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(wc.InputError, match="install the package oclgrind"):
        sample("", (64,), (64,))


SOURCES = """
kernel void scale(global const float *in, global float *out, int passes) {
    float x = in[get_global_id(0)];
    for (int k = 0; k < passes; k++) x = x * x + FIRST;
    out[get_global_id(0)] = x;
}
kernel void gather(global const int *at, global float *out) {
    out[get_global_id(0)] = out[1024 * at[get_global_id(0)]];
}
"""


def predict_from_sources(folder, name, **notes):
    (folder / "my kernels").mkdir(exist_ok=True)
    (folder / "my kernels" / "a.cl").write_text(SOURCES, "utf-8-sig", newline="\r\n")
    row = {"op": "kernel", "name": name, "work_items": 1 << 16, "arguments": ["x", "y"]}
    trace = pd.DataFrame([row | {"solo_ns": 10_000}, {"op": "finish"}])
    annotations = {"kernels": {name: {"build_options": "-D FIRST=1", **notes}}}
    kernels = folder / "my kernels"
    return wc.predict(trace, "tahiti", kernels=kernels, annotations=annotations)


@needs_oclgrind
@pytest.mark.usefixtures("clang")
def test_a_folder_of_sources_gives_work_registers_and_read_only_arguments(tmp_path):
    predicted = predict_from_sources(tmp_path, "scale", scalars={"passes": 10})
    row = predicted.timeline.iloc[0]
    assert (row.flops, row.dram_bytes) == pytest.approx((20 << 16, 8 << 16))
    assert (row.work_from, list(row.writes), row.vgprs > 0) == ("source", ["y"], True)
    assert predicted.kernels.time_from.tolist() == ["measured here"]


@needs_oclgrind
@pytest.mark.usefixtures("clang")
@pytest.mark.parametrize(
    ("name", "cause"), [("scale", "give passes under `scalars`"), ("gather", "its buffers hold")]
)
def test_work_that_cannot_be_known_is_not_guessed(tmp_path, name, cause):
    predicted = predict_from_sources(tmp_path, name)
    assert any(cause in note for note in predicted.notes)
    assert pd.isna(predicted.timeline.dram_bytes[0])


@pytest.mark.usefixtures("clang")
@pytest.mark.parametrize(
    ("scalars", "cause"), [({"pases": 1}, "did you mean"), ({"passes": 1.5}, "does not fit int")]
)
def test_bad_scalars_are_refused(tmp_path, scalars, cause):
    with pytest.raises(wc.InputError, match=cause):
        predict_from_sources(tmp_path, "scale", scalars=scalars)


@needs_oclgrind
@pytest.mark.usefixtures("clang")
@pytest.mark.parametrize(
    ("name", "work_items", "cause"),
    [
        ("scale", 256, "give passes under `scalars`"),
        ("scale", None, "give its work_items"),
        ("absent", 256, "has the kernel absent"),
    ],
)
def test_a_kernel_with_no_duration_says_why_it_has_no_work(tmp_path, name, work_items, cause):
    (tmp_path / "a.cl").write_text("#define FIRST 1\n" + SOURCES)
    rows = [{"op": "kernel", "name": name, "work_items": work_items}]
    rows += [{"op": "kernel", "name": "other", "solo_ns": 10}, {"op": "finish"}]
    with pytest.raises(wc.InputError, match=f"neither a duration nor any work.*{cause}") as raised:
        wc.predict(pd.DataFrame(rows), "tahiti", kernels=tmp_path)
    assert "kernel other" not in str(raised.value)


@needs_oclgrind
@pytest.mark.usefixtures("clang")
def test_a_kernel_from_a_cpu_says_why_it_has_no_work(tmp_path):
    (tmp_path / "a.cl").write_text("#define FIRST 1\n" + SOURCES)
    rows = [{"op": "kernel", "name": "scale", "work_items": 256, "solo_ns": 10}, {"op": "finish"}]
    trace = wc.read_trace(pd.DataFrame(rows)).with_metadata(recorded_on="mine", device_type="cpu")
    with pytest.raises(wc.InputError, match="not described: give passes") as raised:
        wc.predict(trace, "tahiti", kernels=tmp_path)
    assert "--describe" not in str(raised.value)
