"""A stored trace's checksum: what it catches, and what it lets through."""

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

import wavecast as wc
from wavecast.traces.base import checksums

ALIKE = f"{checksums.TRACE_KEY}\x18 crc32=00000000"


@pytest.fixture
def trace():
    frame = pd.DataFrame({"op": ["kernel", "finish"], "name": [ALIKE, None], "solo_ns": [7, None]})
    return wc.read_trace(frame).with_metadata(recorded_on="tahiti", notes=(ALIKE,))


@pytest.fixture
def path(trace, tmp_path):
    trace.save(tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


def test_no_flipped_bit_changes_a_trace(trace, path):
    whole, opened = path.read_bytes(), 0
    for at in [*range(0, len(whole), 5), *range(len(whole) - 8, len(whole))]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            found = wc.read_trace(path)
        except wc.InputError:
            continue
        opened += 1
        assert found.to_arrow().equals(trace.to_arrow(), check_metadata=True), at
    assert opened < 20  # Only where the bit is in the seal itself.


def test_damage_is_named(path):
    path.write_bytes(path.read_bytes().replace(b"tahiti", b"tahitj"))
    with pytest.raises(wc.InputError, match=r"t\.parquet: damaged: its checksum does not match"):
        wc.read_trace(path)


def test_a_renamed_trace_opens_and_its_text_is_untouched(trace, path):
    moved = path.rename(path.with_name("other.parquet"))
    assert wc.read_trace(moved).metadata == trace.metadata
    assert (
        pq.read_metadata(moved).metadata[b"wavecast"].decode() == trace.metadata.model_dump_json()
    )


def with_pyarrow(path, out):
    pq.write_table(pq.ParquetFile(path).read(), out, compression="zstd")
    assert checksums.TRACE_KEY.encode() in pq.read_metadata(out).metadata


def with_duckdb(path, out):
    seal = pq.read_metadata(path).metadata[checksums.TRACE_KEY.encode()].decode()
    keys = f"kv_metadata {{'{checksums.TRACE_KEY}': '{seal}'}}"
    duckdb.execute(f"copy (from '{path}') to '{out}' (format parquet, {keys})")


def with_pandas(path, out):
    pd.read_parquet(path).to_parquet(out)


@pytest.mark.parametrize("rewrite", [with_pyarrow, with_duckdb, with_pandas])
def test_a_rewritten_trace_opens(trace, path, rewrite):
    rewrite(path, path.with_name("again.parquet"))
    assert wc.read_trace(path.with_name("again.parquet")).to_arrow() == trace.to_arrow()
