"""The stored rankings of `python -m benchmarks.accuracy.tuning` against times on an H100."""

from benchmarks.accuracy import tuning


def test_first_choices_get_no_worse_and_the_short_lists_hold_the_fastest_variants():
    scores = tuning.scores()
    assert scores["variants"].tolist() == [20, 20, 20]
    assert scores["first"].max() < 1.1
    assert scores["best_marked"].max() < 1.02
