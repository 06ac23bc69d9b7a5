import numpy as np
import pytest

from wavecast.describing.families import GCN
from wavecast.models.kernels.caches import (
    FETCHED,
    IN_FLIGHT,
    READS,
    WRITES,
    WRITTEN_BACK,
    Accesses,
    outcomes,
)
from wavecast.models.kernels.traffic import Chip, Requests, traffic_of

CHIP = Chip(GCN.geometry, 4, 16, 16, 16 << 10, 1 << 20)
L1_POINT, L2_POINT = 3, 4


def replayed(lines, uses=READS, ticks=None, ways=2):
    lines = np.array(lines)
    ticks = np.arange(len(lines)) if ticks is None else np.array(ticks)
    uses = np.resize(np.array(uses, np.int8), len(lines))
    return outcomes(Accesses(lines, lines, 0 * lines, uses, ticks), 4, ways).tolist()


def test_the_least_recently_used_line_of_a_set_goes():
    assert replayed([0, 2, 0, 4, 0, 2]) == [FETCHED, FETCHED, 0, FETCHED, 0, FETCHED]
    assert replayed([0, 2, 0, 4, 0, 2], ways=4) == [FETCHED, FETCHED, 0, FETCHED, 0, 0]


def test_a_line_is_written_back_once_and_is_in_flight_for_a_tick():
    assert replayed([0, 0, 0], [WRITES, WRITES, READS]) == [WRITTEN_BACK, 0, 0]
    assert replayed([0, 0], READS | WRITES) == [FETCHED | WRITTEN_BACK, 0]
    assert replayed([0, 0, 0], ticks=[0, 0, 1]) == [FETCHED, IN_FLIGHT, 0]


def loads(address_of, steps=8, lines=4):
    """One site, whose request for each work-group and step has so many lines."""
    group, step, line = (each.ravel() for each in np.indices((16, steps, lines)))
    uses, addresses = np.full(len(group), READS, np.int8), address_of(group, step, line)
    return traffic_of(
        Requests(addresses, uses, group * steps + step, 0 * group, group, step, 0 * step), 1, CHIP
    )


def test_a_stream_misses_every_cache_and_uses_every_channel():
    found = loads(lambda group, step, line: ((step * 16 + group) * 4 + line) * 64)
    assert set(found.l2_bytes.ravel()) == set(found.dram_bytes.ravel()) == {256}
    assert (found.l2_waits, found.dram_waits) == (1, 1)
    assert (found.scattered_share, found.dram_hot_share) == (0, 0)


def test_shared_lines_come_once_from_dram_and_once_to_each_cu():
    found = loads(lambda group, step, line: (step * 4 + line) * 64)
    assert (found.l2_bytes[L1_POINT], found.dram_bytes[L2_POINT]) == (256 / 4, 256 / 16)
    assert found.dram_waits == 1  # All wait for the one that fetches.


def test_a_working_set_that_overflows_a_cache_is_fetched_again():
    found = loads(lambda group, step, line: (group * 256 + line) * 64, lines=256)
    assert found.dram_bytes[[0, L2_POINT], 0] == pytest.approx([256 * 64, 256 * 64 / 8])


def test_lines_16_kib_apart_share_a_channel_and_a_set():
    found = loads(lambda group, step, line: (group * 32 + line) << 14, lines=32)
    assert (found.dram_hot_share, found.scattered_share, found.stride_bytes) == (1, 1, 1 << 14)
    assert found.dram_bytes[L2_POINT] == 32 * 64
