"""A sweep gives ranges on request, and says which of its best points are too close to call."""

import wavecast as wc

from helpers import run_cli

STUDY = """
trace: example:pipeline
parameters: {device: [hawaii], device.link_gb_s: [6, 11.49, 11.5]}
"""


def test_ranges_are_null_unless_asked_for(tmp_path):
    (tmp_path / "s.yaml").write_text(STUDY)
    results = wc.sweep(tmp_path / "s.yaml", tmp_path / "out")
    assert results.to_pandas().makespan_low_ns.isna().all()
    assert results.ties() == {}


def test_close_points_are_tied_and_a_clear_loser_is_not(tmp_path):
    (tmp_path / "s.yaml").write_text(STUDY + "ranges: true")
    shown = run_cli("sweep", tmp_path / "s.yaml", "--out", tmp_path / "out").stdout
    assert "point 2 cannot be told apart from point 1." in shown
    results = wc.load_results(tmp_path / "out")
    assert list(results.ties().values()) == [[2, 1]]
    row, again = results.to_pandas().iloc[0], results.predict(0)
    assert (row.makespan_low_ns, row.makespan_high_ns) == (
        again.makespan_low_ns,
        again.makespan_high_ns,
    )
