from math import inf

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from benchmarks.accuracy import described
from benchmarks.accuracy.page import errors
from tests.helpers import SHARED
from wavecast.models.kernels import traffic
from wavecast.models.kernels.traffic import Accesses, AccessPattern, Caches, caches_of

MIB = 1 << 20
GCN = Caches(MIB)
ITEMS = np.arange(256)
needs_measurements = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


def accesses(*passes, size=4):
    """One instruction, with each work-item's offset in each pass of a loop."""
    offsets, steps = np.concatenate(passes), np.repeat(np.arange(len(passes)), 256)
    return Accesses(offsets, 0 * offsets + size, np.tile(ITEMS, len(passes)), 0 * offsets, steps)


@pytest.mark.parametrize(("stride", "each"), [(1, 4), (2, 8), (16, 64), (100, 64)])
def test_a_stride_costs_whole_lines(stride, each):
    strided = accesses(4 * stride * ITEMS)
    assert traffic.cache_bytes(strided, GCN) == 256 * each
    assert traffic.working_set(strided, 64) == (256 * each, 256 * each, 0)


def test_a_misaligned_wave_touches_one_more_line():
    assert traffic.cache_bytes(accesses(4 * ITEMS + 4), GCN) == 4 * 5 * 64
    assert len(traffic.footprint(accesses(16 * ITEMS + 8, size=16), 64)) == 65


def test_a_broadcast_is_free_only_through_the_scalar_cache():
    assert traffic.cache_bytes(accesses(0 * ITEMS), GCN) == 1024
    assert traffic.cache_bytes(accesses(0 * ITEMS), GCN, broadcasts_are_free=True) == 0


@pytest.mark.parametrize(("stride", "cycles"), [(0, 1), (1, 1), (2, 2), (32, 32), (33, 1)])
def test_bank_conflicts(stride, cycles):
    assert traffic.local_bytes(accesses(4 * stride * ITEMS)) == 1024 * cycles


def test_local_atomics_on_one_word_take_turns():
    assert traffic.local_bytes(accesses(0 * ITEMS), atomic=True) == 1024 * 32


def test_streaming_has_no_range():
    stream = AccessPattern(1024, 1024, 0, [0], inf)
    assert traffic.dram_traffic([stream], [4096], 440, MIB) == (4 * MIB,) * 3


def test_a_stencil_reuses_rows_that_fit_the_cache():
    rows = AccessPattern(3072, 3072, 0, [0, 2 / 3], inf)
    narrow = traffic.dram_traffic([rows], [16, 4096], 440, MIB)
    assert narrow == pytest.approx([1024 * 16 * 4098] * 3)
    low, wide, high = traffic.dram_traffic([rows], [16384, 4096], 440, MIB)
    assert 2.9 * low < wide < high < 3 * low


def test_tiles_are_fetched_again_unless_a_matrix_fits():
    strip = 16 * 4096 * 4
    a, b = (AccessPattern(strip, 1024, 0, shared, 64 * MIB) for shared in ([1, 0], [0, 1]))
    assert traffic.dram_traffic([a, b], [256, 256], 440, 256 * MIB) == (0, 128 * MIB, 128 * MIB)
    low, small, high = traffic.dram_traffic([a, b], [256, 256], 440, MIB)
    assert low == 128 * MIB
    # Of 440 resident work-groups, those past the first row of 256 find their strip of b fetched.
    assert small == pytest.approx(64 * MIB * (2 + 255 * 256 / 440), rel=0.01)
    assert high == pytest.approx(257 * 64 * MIB, rel=0.02)


def test_a_gather_hits_in_proportion_to_the_cache():
    def fetched(table_bytes):
        gather = AccessPattern(16384, 16384, 0, [0], table_bytes)
        return traffic.dram_traffic([gather], [65536], 440, MIB).dram_bytes

    assert fetched(MIB) == MIB
    assert fetched(4 * MIB) == pytest.approx(0.75 * 1024 * MIB, rel=0.01)


def test_a_row_for_each_work_item_thrashes_a_small_cache():
    walk = accesses(*(4096 * ITEMS + 4 * k for k in range(16)))
    stream = AccessPattern(*traffic.working_set(walk, 64), [0], inf)
    assert traffic.dram_traffic([stream], [4096], 440, 64 * MIB).dram_bytes == 64 * MIB
    assert traffic.dram_traffic([stream], [4096], 440, MIB).dram_bytes > 12 * 64 * MIB


def test_each_preset_has_its_chips_cache():
    names = ("tahiti", "hd7850", "w9100", "kaveri", "h100")
    sizes = [caches_of(wc.load_machine(name)).l2_bytes >> 10 for name in names]
    assert sizes == [768, 512, 1024, 512, 51200]


def test_unsure_traffic_widens_the_range():
    def predict(**work):
        return wc.predict(pd.DataFrame([{"op": "kernel", **work}, {"op": "finish"}]), "hawaii")

    unsure = predict(dram_bytes=1e9, dram_low_share=0.5, dram_high_share=3)
    ends = [predict(dram_bytes=size).makespan_ns for size in (5e8, 1e9, 3e9)]
    assert [unsure.makespan_low_ns, unsure.makespan_ns, unsure.makespan_high_ns] == ends
    assert "annotate dram_bytes" in unsure.to_narrow


@needs_measurements
def test_strides_on_the_w9100():
    cases = described.strided_cases(SHARED / "measured")
    assert np.abs(errors(cases.predicted_ns, cases.measured_ns)).max() < 0.2


@needs_measurements
def test_described_stream_on_gcn():
    cases = described.stream_cases(SHARED / "measured")
    assert len(cases) == 8
    assert np.abs(errors(cases.predicted_ns, cases.measured_ns)).max() < 0.08


def test_described_kernels_on_the_h100_get_no_worse():
    cases = described.varied_cases()
    assert np.median(np.abs(errors(cases.predicted_ns, cases.measured_ns))) < 0.22
