"""The stored rankings of `python -m benchmarks.accuracy.tuning` against times on an H100."""

from benchmarks.accuracy import tuning


def test_first_choices_get_no_worse_and_the_short_lists_hold_the_fastest_variants():
    scores = tuning.scores()
    assert scores["variants"].tolist() == [20, 20, 20]
    for kernel, most in {"product": 1.1, "reduction": 1.1, "convolution": 1.62}.items():
        assert scores["first"][kernel] < most
    assert scores["best_marked"].max() < 1.02
