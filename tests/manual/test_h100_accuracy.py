"""The contention model against programs measured on an H100."""

import numpy as np
import pytest

from benchmarks.accuracy import contention, described, h100, intervals
from benchmarks.accuracy.page import is_held


@pytest.fixture(scope="module")
def cases():
    return h100.predict_cases(h100.original_runs())


def test_makespans(cases):
    errors = np.abs(h100.makespan_errors(cases))
    assert len(errors) == 87
    assert errors.mean() < 0.035
    assert np.median(errors) < 0.02
    assert np.quantile(errors, 0.9) < 0.10


@pytest.mark.parametrize("variant", contention.VARIANTS)
def test_makespans_of_held_out_everyday_kernels(variant):
    results = contention.predicted(contention.cases(["third"], [variant]))
    errors = np.abs(h100.makespan_errors(results))
    assert errors.mean() < 0.055
    assert np.quantile(errors, 0.9) < 0.14


def test_the_range_holds_held_out_everyday_kernels_and_is_narrow():
    ranges = intervals.ranges_of(intervals.everyday_programs(["third"], "recording"))
    assert 0.85 <= is_held(ranges).mean() <= 0.95
    assert intervals.median_width(ranges) < 0.15


def test_command_ends(cases):
    assert cases["end_error"].mean() < 0.04


@pytest.mark.parametrize("name", described.H100_SETS)
def test_described_kernels_get_no_worse(name):
    cases = described.h100_cases(name)
    sizes = (cases.predicted_ns / cases.measured_ns - 1).abs()
    assert sizes.median() < 0.2
    assert sizes.quantile(0.9) < 0.5
