import pandas as pd
import pytest

import wavecast as wc

from helpers import DATA, run_cli

STREAM = DATA / "described-stream.parquet"


def predict(**work):
    return wc.predict(pd.DataFrame([{"op": "kernel", **work}, {"op": "finish"}]), "hawaii")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"scattered_share": 2}', "scattered_share: 2 should be less than or equal to 1"),
        ('{"dram_by_l2": [1, 2]}', "dram_by_l2"),
        ('{"fma_share": NaN}', "fma_share"),
        ("{cut", "line 1 column 2"),
    ],
)
def test_a_damaged_profile_is_refused_by_row_and_cause(text, cause):
    with pytest.raises(wc.InputError, match=f"profile.*{cause}.*describe the program again"):
        predict(work_items=256, alu_ops=1e3, profile=text)


def test_a_description_survives_csv(tmp_path):
    rows = wc.read_trace(STREAM).to_pandas().query("op == 'kernel'")
    wc.read_trace(rows).save(tmp_path / "t.csv")
    times = [wc.predict(each, "tahiti").timeline.solo_ns for each in (rows, tmp_path / "t.csv")]
    assert times[0].tolist() == times[1].tolist()


def test_a_trace_described_by_work_alone_still_predicts():
    predicted = wc.predict(DATA / "format-1" / "described-by-work.parquet", "h100")
    times_us = predicted.kernels.set_index("name").solo_ns / 1e3
    assert times_us[["reduce", "nbody"]].tolist() == pytest.approx([97, 448], rel=0.02)


def test_caches_and_the_target_can_be_swept(tmp_path):
    (tmp_path / "study.yaml").write_text(
        f"trace: {DATA / 'described-varied.parquet'}\nparameters:\n  device: [hawaii]\n"
        "  device.l2_bytes: [256 KiB, 16 MiB]\n  device.llvm_target: [tahiti, hawaii]\n"
    )
    outcome = run_cli("sweep", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert outcome.code == 0, outcome.stderr
    results = wc.load_results(tmp_path / "out").to_pandas()
    assert sorted(set(results["device.llvm_target"])) == ["hawaii", "tahiti"]
    small, large = results.groupby("device.l2_bytes").makespan_ns.mean()
    assert small > large


def test_a_description_for_another_family_is_called_a_guess():
    notes = {device: " ".join(wc.predict(STREAM, device).notes) for device in ("h100", "tahiti")}
    assert "described for waves of 64" in notes["h100"]
    assert "waves of" not in notes["tahiti"]
