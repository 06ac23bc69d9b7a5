"""The GCN presets against the public measurements."""

import shutil

import numpy as np
import pytest

import wavecast as wc
from benchmarks.accuracy import (
    applications,
    described,
    fit,
    gcn_data,
    kernels,
    opendwarfs,
    rescaling,
)
from benchmarks.accuracy.__main__ import write_page
from benchmarks.accuracy.page import errors, is_held
from wavecast.models.analysis import samples

from helpers import ROOT, SHARED, needs_clang, needs_shared

DATA = SHARED / "measured"


@needs_shared
def test_streaming_kernels_on_boards_left_out_of_the_fit():
    by_board = kernels.held_out_errors(fit.gddr5_cases(DATA))
    assert np.abs(np.concatenate(list(by_board.values()))).mean() < 0.05


@needs_shared
def test_streaming_kernels_with_the_shipped_presets():
    cases = fit.on(gcn_data.babelstream(DATA), "HD 7970", "R9 290X")
    assert len(cases) == 8
    assert np.abs(kernels.case_errors(cases)).mean() < 0.03


@needs_shared
def test_a_queued_launch_costs_what_was_measured():
    measured_ns = fit.queued_launch_ns(DATA)
    assert fit.predicted_queued_launch_ns() == pytest.approx(measured_ns, rel=0.05)


@needs_shared
def test_the_range_holds_applications_left_out_of_the_fit():
    cases = rescaling.carried(DATA).query("is_kernel")
    assert is_held(rescaling.held_out(cases)).mean() >= 0.8
    assert is_held(cases).mean() >= 0.8
    weight, spread = rescaling.fit_blend(cases)
    assert weight == pytest.approx(0.5, abs=0.1)
    assert spread == pytest.approx(samples.SPREAD, abs=0.02)


def sizes_of_errors(cases):
    return np.abs(errors(cases.predicted_ns, cases.measured_ns))


@needs_shared
def test_opendwarfs_from_source():
    cases = applications.predicted(applications.long_cases(DATA))
    assert len(cases) == 60
    assert np.median(sizes_of_errors(cases)) < 0.12
    assert (cases.predicted_ns / cases.measured_ns).between(0.5, 2).mean() > 0.9
    assert 0.8 <= is_held(cases).mean() <= 0.95


@needs_shared
def test_the_presets_are_the_fit_to_opendwarfs():
    for board, settings in opendwarfs.fit(opendwarfs.cases(DATA)).items():
        shipped = {key: gcn_data.machine_of(board).get(key) for key in settings}
        assert shipped == pytest.approx(settings, rel=0.05)


@needs_shared
def test_described_stream():
    cases = described.stream_cases(DATA)
    assert len(cases) == 8
    assert sizes_of_errors(cases).max() < 0.08


@needs_shared
@needs_clang
def test_described_strides():
    assert sizes_of_errors(described.strided_cases(DATA)).max() < 0.2


def test_a_fitted_number_replaces_its_line(tmp_path):
    shutil.copytree(ROOT / "configs" / "devices", tmp_path / "devices")
    fit.rewrite(tmp_path, fit.Fitted(fit.GCN, "device.transfer_setup_ns", 1500, "a test"))
    machine = wc.load_machine(tmp_path / "devices" / "tahiti.yaml")
    assert machine.get("device.transfer_setup_ns") == 1500
    assert machine.origin("device.transfer_setup_ns") == "fitted: a test"


def test_the_page_is_not_written_without_its_data(tmp_path):
    with pytest.raises(wc.InputError, match="is missing"):
        write_page(tmp_path / "nothing", tmp_path / "docs")
    assert not (tmp_path / "docs").exists()
