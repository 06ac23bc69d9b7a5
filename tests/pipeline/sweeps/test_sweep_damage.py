"""A sweep's folder that is damaged, or cannot be reached, gives an error that names the cause."""

import json
import shutil

import duckdb
import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import wavecast as wc
from wavecast.sweeps import merging
from wavecast.traces.base import checksums

from helpers import run_cli

STUDY = {
    "workload": {"pattern": "chunked"},
    "parameters": {"device": "hawaii", "device.clock_mhz": [600, 700, 800, 900]},
    "aggregate": True,
    "timelines": True,
}
PART = "part-0000000002-0000000004.parquet"
READERS = {
    f"points/{PART}": lambda results: results.to_pandas(["status"]),
    f"aggregate/{PART}": lambda results: results.best(dataset="aggregate"),
    f"timelines/{PART}": lambda results: results.to_pandas(dataset="timelines"),
    "inputs/program-0.parquet": lambda results: results.predict(0),
    "inputs/index.json": lambda results: results.predict(0),
    "notes.json": lambda results: results.notes,
}


def flipped(content, at, bit=0):
    changed = bytearray(content)
    changed[at] ^= 1 << bit
    return bytes(changed)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    wc.sweep(STUDY, folder, batch_size=2)
    return folder


@pytest.fixture
def out(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "out")


def test_every_bit_of_a_part_is_covered():
    alike = "crc32=00000000"
    content = checksums.sealed_parquet(pa.table({alike: [alike]}, metadata={"note": alike}), "a")
    assert pq.read_table(pa.BufferReader(content)).schema.metadata[b"note"] == alike.encode()
    checksums.check_parquet(content, "a")
    for at in range(len(content)):
        for bit in range(8):
            with pytest.raises(ValueError, match=r"checksum|cut short"):
                checksums.check_parquet(flipped(content, at, bit), "a")


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_or_missing_file_is_named_and_made_again(out, whole, name):
    content = (out / name).read_bytes()
    for damaged in (flipped(content, len(content) // 2), flipped(content, -5), content[:-1], b""):
        (out / name).write_bytes(damaged)
        with pytest.raises(wc.InputError, match=f"{name}: damaged.*Delete it"):
            READERS[name](wc.load_results(out))
    with pytest.raises(wc.InputError, match=f"{name}: damaged.*Delete it"):
        wc.sweep(STUDY, out)
    (out / name).unlink()
    with pytest.raises(wc.InputError, match=f"{name}: missing. Run the sweep again"):
        READERS[name](wc.load_results(out))
    results = wc.sweep(STUDY, out)
    READERS[name](results)
    assert results.to_pandas().equals(wc.load_results(whole).to_pandas())
    assert any("was lost" in note for note in results.notes) == (name == "notes.json")


def test_no_damage_to_the_manifest_turns_the_checks_off(out):
    content = (out / "sweep.json").read_bytes()
    for word in (b"format", b"checksums", b"600", checksums.KEY.encode()):
        (out / "sweep.json").write_bytes(flipped(content, content.index(word)))
        with pytest.raises(wc.InputError, match=r"sweep\.json: damaged"):
            wc.load_results(out)


def test_other_line_ends_are_no_damage(out):
    for path in out.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert wc.sweep(STUDY, out).predict(0).status == "ok"


def test_parts_that_changed_places_are_all_named(out):
    first, second = sorted((out / "points").iterdir())
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    with pytest.raises(wc.InputError, match=f"{first.name}: damaged.*{second.name}"):
        wc.sweep(STUDY, out)


def test_a_merged_part_is_checked_and_is_plain_parquet(out, whole, monkeypatch):
    monkeypatch.setattr(merging, "MOST_PARTS", 1)
    merging.merge_small_parts(wc.load_results(out).folder)
    (part,) = (out / "points").iterdir()
    assert wc.load_results(out).to_pandas().equals(pd.read_parquet(whole / "points"))
    assert duckdb.sql(f"select sum(point) from '{out}/points/*.parquet'").fetchall() == [(6,)]
    part.write_bytes(flipped(part.read_bytes(), 100))
    with pytest.raises(wc.InputError, match=f"{part.name}: damaged"):
        wc.load_results(out).best()


@pytest.mark.parametrize("name", ["inputs/program-0.parquet", f"timelines/{PART}", "UNFINISHED"])
def test_no_output_goes_among_a_sweeps_files(out, name):
    outcome = run_cli("compare", "--baseline", out, out, "--out", out / name)
    assert (outcome.code, "sweep" in outcome.stderr) == (2, True)


class Buckets(MemoryFileSystem):
    """As S3: paths start with a bucket, `makedirs` creates it, and errors are not all OSError."""

    protocol, root_marker, cachable = "buckets", "", False
    fault = None

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("buckets://").strip("/")

    def ls(self, path, *arguments, **options):
        if self.fault:
            raise self.fault
        return super().ls(path, *arguments, **options)

    def isdir(self, path):
        return bool(self.fault) or super().isdir(path)

    def cat_file(self, path, *arguments, **options):
        if self.fault:
            raise self.fault
        return super().cat_file(path, *arguments, **options)

    def _open(self, path, *arguments, **options):
        if path.partition("/")[0] not in self.pseudo_dirs:
            raise FileNotFoundError("The specified bucket does not exist")
        return super()._open(path, *arguments, **options)


@pytest.fixture
def buckets(monkeypatch, tmp_path):
    fsspec.register_implementation("buckets", Buckets, clobber=True)
    monkeypatch.setattr(Buckets, "store", {})
    monkeypatch.setattr(Buckets, "pseudo_dirs", ["mine"])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.yaml").write_text(json.dumps(STUDY))


@pytest.mark.usefixtures("buckets")
@pytest.mark.parametrize("url", ["buckets://mien/out", "buckets://mien"])
def test_a_mistyped_bucket_is_not_made(url):
    outcome = run_cli("sweep", "study.yaml", "--out", url)
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    assert "bucket does not exist" in outcome.stderr
    assert (Buckets.pseudo_dirs, Buckets.store) == (["mine"], {})
    assert wc.sweep(STUDY, "buckets://mine/out").finished


@pytest.mark.usefixtures("buckets")
@pytest.mark.parametrize(
    "command",
    [["sweep", "study.yaml", "--out"], ["sweep", "--point", "0"], ["report"]],
)
def test_a_store_that_refuses_gives_one_line(monkeypatch, command):
    monkeypatch.setattr(Buckets, "fault", Exception("Unable to locate\ncredentials"))
    outcome = run_cli(*command, "buckets://mine/out")
    assert (outcome.code, outcome.stderr.count("\n")) == (2, 1)
    assert "cannot be read: Unable to locate credentials" in outcome.stderr
