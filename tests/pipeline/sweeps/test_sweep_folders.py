"""Nothing lost and nothing mixed: resuming, merging, and what a folder refuses."""

import errno
import os
from itertools import count
from uuid import uuid4

import pandas as pd
import pytest
from fsspec.implementations.local import LocalFileSystem

import wavecast as wc
from wavecast.sweeps import locks, merging
from wavecast.sweeps.folder import Folder

CLOCK = "device.clock_mhz"
STUDY = {
    "workload": {"pattern": "chunked"},
    "parameters": {"device": "hawaii", CLOCK: {"min": 0, "max": 1100, "steps": 12}},
    "aggregate": True,
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return wc.sweep(STUDY, tmp_path_factory.mktemp("whole"))


def assert_same(out, whole):
    assert wc.load_results(out).finished
    for dataset in ("points", "aggregate"):
        pd.testing.assert_frame_equal(
            pd.read_parquet(f"{out}/{dataset}"), whole.to_pandas(dataset=dataset)
        )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("scheme", ["memory", "file"])
def test_urls(scheme, tmp_path, whole):
    url = f"{scheme}://{tmp_path}/out"
    assert wc.sweep(STUDY, url, batch_size=5).predict(3).makespan_ns == whole.predict(3).makespan_ns
    assert_same(url, whole)


@pytest.mark.parametrize("writes", [1, 3, 7, 8])
def test_a_full_disk_is_named_and_the_sweep_resumes(tmp_path, monkeypatch, whole, writes):
    made = count()

    def fsync(_):
        if next(made) >= writes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        with pytest.raises(wc.InputError, match="No space left"):
            wc.sweep(STUDY, tmp_path, batch_size=2)
    assert (tmp_path / "UNFINISHED").exists()
    assert not list(tmp_path.glob(".scratch*"))
    wc.sweep(STUDY, tmp_path, batch_size=5)
    assert_same(tmp_path, whole)


def test_small_parts_are_merged_only_when_there_are_many(tmp_path, monkeypatch, whole):
    assert len(wc.sweep(STUDY, tmp_path / "few", batch_size=2).folder.parts()) == 6
    monkeypatch.setattr(merging, "MOST_PARTS", 5)
    monkeypatch.setattr(merging, "MERGED_ROWS", 12)
    assert wc.sweep(STUDY, tmp_path / "many", batch_size=2).folder.parts() == [(0, 6), (6, 12)]
    assert_same(tmp_path / "many", whole)


def test_a_crash_at_any_step_of_a_merge_loses_and_doubles_nothing(tmp_path, monkeypatch, whole):
    def stopping(name, steps, last):
        act = getattr(LocalFileSystem, name)

        def step(*arguments):
            if next(steps) >= last:
                raise KeyboardInterrupt
            act(*arguments)

        return step

    for last in range(8):
        out, steps = tmp_path / str(last), count()
        folder = wc.sweep(STUDY, out, batch_size=6).folder
        folder.mark_unfinished()
        with monkeypatch.context() as crash:
            crash.setattr(merging, "MOST_PARTS", 1)
            for name in ("mv", "rm_file"):
                crash.setattr(LocalFileSystem, name, stopping(name, steps, last))
            with pytest.raises(KeyboardInterrupt):
                merging.merge_small_parts(folder)
        assert not folder.parts() or pd.read_parquet(out / "points")["point"].is_unique
        with monkeypatch.context() as idle:
            idle.delattr("wavecast.sweeps.run._fill")
            wc.sweep(STUDY, out)
        assert_same(out, whole)
        assert not [*out.glob(".merged*"), *out.glob(".scratch*")]


@pytest.mark.parametrize("dataset", ["points", "aggregate"])
def test_a_damaged_part_is_named_and_made_again(tmp_path, whole, dataset):
    wc.sweep(STUDY, tmp_path, batch_size=4)
    part = min((tmp_path / dataset).iterdir())
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(wc.InputError, match=part.name):
        wc.load_results(tmp_path).best(dataset=dataset)
    part.unlink()
    assert not wc.load_results(tmp_path).finished
    wc.sweep(STUDY, tmp_path)
    assert_same(tmp_path, whole)


@pytest.mark.parametrize("name", ["thesis.tex", "sweep.json", "points/mine.parquet"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(wc.InputError, match="folder"):
            wc.sweep(STUDY, out)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


@pytest.mark.parametrize(
    ("name", "text", "changed"),
    [
        (
            "study.yaml",
            "{trace: app.csv, parameters: {device: chip.yaml, runtime: eager}}",
            "study",
        ),
        ("app.csv", "op,flops\nkernel,2e9\nfinish,\n", "traces"),
        ("chip.yaml", "{extends: hawaii, clock_mhz: 701}", "devices"),
    ],
)
def test_a_different_sweep_is_refused(tmp_path, name, text, changed):
    (tmp_path / "study.yaml").write_text("{trace: app.csv, parameters: {device: chip.yaml}}")
    (tmp_path / "app.csv").write_text("op,flops\nkernel,1e9\nfinish,\n")
    (tmp_path / "chip.yaml").write_text("{extends: hawaii, clock_mhz: 700}")
    wc.sweep(tmp_path / "study.yaml", tmp_path / "out")
    before = contents(tmp_path / "out")
    (tmp_path / name).write_text(text)
    with pytest.raises(wc.InputError, match=f"different sweep .*{changed}"):
        wc.sweep(tmp_path / "study.yaml", tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_a_stray_file_among_the_parts_is_refused(tmp_path):
    wc.sweep(STUDY, tmp_path)
    (tmp_path / "points" / "copy.parquet").touch()
    with pytest.raises(wc.InputError, match="parquet is not the sweep's"):
        wc.sweep(STUDY, tmp_path)


def test_a_lease_stops_a_second_sweep_and_lapses_with_its_holder(monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_S", 0.1)
    folder = Folder(f"memory://{uuid4().hex}")
    with locks.locked(folder), pytest.raises(wc.InputError, match="another sweep"):
        wc.sweep(STUDY, folder.url)
    folder.write(b"a dead sweep's", locks.LOCK)
    assert wc.sweep(STUDY, folder.url).finished
