"""Describing an imported trace from a folder of sources."""

import pandas as pd
import pytest

import wavecast as wc

from helpers import needs_clang

pytestmark = needs_clang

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


def test_a_folder_of_sources_gives_work_registers_and_read_only_arguments(tmp_path):
    predicted = predict_from_sources(tmp_path, "scale", scalars={"passes": 10})
    row = predicted.timeline.iloc[0]
    assert (row.flops, row.dram_bytes) == pytest.approx((20 << 16, 8 << 16))
    assert (row.work_from, list(row.writes), row.vgprs > 0) == ("source", ["y"], True)
    assert predicted.kernels.time_from.tolist() == ["measured here"]


@pytest.mark.parametrize(
    ("name", "cause"), [("scale", "give passes under `scalars`"), ("gather", "its buffers hold")]
)
def test_work_that_cannot_be_known_is_not_guessed(tmp_path, name, cause):
    predicted = predict_from_sources(tmp_path, name)
    assert any(cause in note for note in predicted.notes)
    assert pd.isna(predicted.timeline.dram_bytes[0])


@pytest.mark.parametrize(
    ("scalars", "cause"), [({"pases": 1}, "did you mean"), ({"passes": 1.5}, "does not fit int")]
)
def test_bad_scalars_are_refused(tmp_path, scalars, cause):
    with pytest.raises(wc.InputError, match=cause):
        predict_from_sources(tmp_path, "scale", scalars=scalars)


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


def test_a_kernel_from_a_cpu_says_why_it_has_no_work(tmp_path):
    (tmp_path / "a.cl").write_text("#define FIRST 1\n" + SOURCES)
    rows = [{"op": "kernel", "name": "scale", "work_items": 256, "solo_ns": 10}, {"op": "finish"}]
    trace = wc.read_trace(pd.DataFrame(rows)).with_metadata(recorded_on="mine", device_type="cpu")
    with pytest.raises(wc.InputError, match="not described: give passes") as raised:
        wc.predict(trace, "tahiti", kernels=tmp_path)
    assert "--describe" not in str(raised.value)
