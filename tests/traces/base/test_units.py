"""Numbers as people write them."""

import random

import pytest

from wavecast.traces.base.units import parse_amount, parse_whole, units_of

TABLES = {
    "bytes": {
        "B": 1,
        "byte": 1,
        "bytes": 1,
        "kB": 10**3,
        "MB": 10**6,
        "GB": 10**9,
        "TB": 10**12,
        "KiB": 2**10,
        "MiB": 2**20,
        "GiB": 2**30,
        "TiB": 2**40,
    },
    "solo_ns": {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "min": 6 * 10**10},
    "flops": {"flop": 1, "kflop": 10**3, "MFLOP": 10**6, "GFLOPs": 10**9, "TFLOP": 10**12},
    "clock_mhz": {"MHz": 1, "GHz": 1000},
    "link_gb_s": {"GB/s": 1, "TB/s": 1000},
}


@pytest.mark.parametrize("key", TABLES)
def test_unit_table(key):
    assert {unit: parse_whole(f"1 {unit}", units_of(key)) for unit in TABLES[key]} == TABLES[key]


@pytest.mark.parametrize(
    ("key", "written", "expected"),
    [
        ("bytes", "64MiB", 67_108_864),
        ("bytes", " 0.1 kib ", 102),
        ("bytes", "1,048,576", 1_048_576),
        ("bytes", "1 048 576", 1_048_576),
        ("bytes", "1_000", 1000),
        ("work_items", "1e9", 10**9),
        ("work_items", 3.0, 3),
        ("solo_ns", "0.4 s", 400_000_000),
        ("solo_ns", "12.6", 13),
        ("end_ns", "1700000000123456789", 1_700_000_000_123_456_789),
        ("end_ns", "1700000000.123456789 s", 1_700_000_000_123_456_789),
    ],
)
def test_whole_numbers_are_exact(key, written, expected):
    assert parse_whole(written, units_of(key)) == expected


@pytest.mark.parametrize(
    ("key", "written", "message"),
    [
        ("bytes", "64 M", "'64 M' has an unknown unit; use one of b, "),
        ("bytes", "3 ms", "unknown unit"),
        ("work_items", "4 MiB", "give a plain number"),
        ("bytes", 1.5, "1.5 is not a whole number"),
        ("solo_ns", "0,4 s", "write decimals with a point"),
        ("bytes", True, "True is not a number"),
        ("bytes", float("nan"), "nan is not a number"),
        ("bytes", 2**63, "too large"),
        ("bytes", "1e999", "too large"),
    ],
)
def test_refusals(key, written, message):
    with pytest.raises(ValueError, match=message):
        parse_whole(written, units_of(key))


def test_random_text_is_a_number_or_refused_by_name():
    chance, read = random.Random(4), 0
    pieces = [*"0011599.,e-+_ ", "kB", "inf", "999"]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 6)))
        try:
            outcome = parse_whole(text, units_of("bytes"))
        except ValueError as error:
            outcome = str(error)
        if isinstance(outcome, str):
            assert repr(text) in outcome
        else:
            assert outcome == pytest.approx(
                parse_amount(text, units_of("bytes")), abs=0.51, rel=1e-9
            )
            read += 1
    assert read > 300
