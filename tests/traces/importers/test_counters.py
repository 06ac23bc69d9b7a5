"""AMD counter and occupancy files, alone and beside a trace."""

import gzip
from decimal import Decimal

import pytest
from test_atp import CASES, saved, table

import wavecast as wc

from helpers import SHARED, needs_shared, run_cli

COUNTERS = """#ProfilerVersion=5.2
Method, ExecutionOrder, GlobalWorkSize, WorkGroupSize, Time, VGPRs, SGPRs, VALUInsts, \
VFetchInsts, LDSInsts, FetchSize, WriteSize, VALUBusy
scan__k1_Tahiti1, 1, {  64  4  1}, NULL, 0.02624, 8, 18, 10.50, 2.00, 1.00, 3.00, 1.00, 56.00
"""
OCCUPANCY = """# ListSeparator=;
Thread ID;Kernel Name;Device Name;Number of compute units;Number of VGPR used;\
Number of SGPR used;Amount of LDS used;Work-group size;Global work size
72;scan;Tahiti;28;8;18;512;128;256
"""
WORK = ("alu_ops", "dram_bytes", "cache_bytes", "local_bytes", "work_from", "solo_ns")


@pytest.mark.parametrize(
    "text",
    [
        COUNTERS,
        f"sep=,\nMy run\n{COUNTERS}",
        COUNTERS.replace(",", ";").replace(".", ","),
        COUNTERS.replace("\n", ",,\r\n"),
    ],
)
def test_a_counter_file_is_a_list_of_kernels(tmp_path, text):
    (tmp_path / "c.csv").write_text(text)
    trace = wc.read_trace(tmp_path / "c.csv")
    assert table(trace, *WORK) == [(2688, 4096, 2048, 2048, "counters", 26240)]
    assert trace.recorded_on == "Tahiti"
    assert wc.predict(trace).status == "ok"


def test_files_beside_a_trace_add_all_but_their_times(tmp_path):
    (tmp_path / "app.csv").write_text(COUNTERS)
    (tmp_path / "app.occupancy").write_text(OCCUPANCY)
    trace = wc.read_trace(saved(tmp_path))
    assert table(trace, *WORK)[3] == (2688, 4096, 2048, 2048, "counters", None)
    assert table(trace, "group_size", "lds_bytes", "vgprs")[3] == (128, 512, 8)
    assert trace.metadata.device == {"compute_units": 28}
    assert run_cli("import", tmp_path / "app.atp", "--out", tmp_path / "app.csv").code == 2
    assert (tmp_path / "app.csv").read_text() == COUNTERS


def test_counters_of_another_size_are_not_used(tmp_path):
    (tmp_path / "app.csv").write_text(COUNTERS.replace("64  4", "64  8"))
    trace = wc.read_trace(saved(tmp_path))
    assert not trace.has("alu_ops")
    assert "The counter file matches 0 of 1 launches" in trace.metadata.notes[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COUNTERS[:-3], "line 3: .* cut short"),
        (COUNTERS.replace(", 56.00", ""), "line 3: expected 13 cells"),
        (COUNTERS.replace("10.50", "ten"), "line 3: VALUInsts is 'ten'"),
        (COUNTERS + COUNTERS.splitlines(True)[2].replace("i1", "i2"), "several devices"),
        (OCCUPANCY, "has no times"),
    ],
)
def test_bad_files_get_their_cause(tmp_path, text, cause):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(wc.InputError, match=cause):
        wc.read_trace(tmp_path / "c.csv")


@needs_shared
def test_real_files_keep_every_kernel_and_nanosecond():
    patterns = ("atp-*/*.csv", "counters-hawaii/*.csv")
    paths = [path for pattern in patterns for path in (SHARED / "traces").glob(pattern)]
    assert len(paths) >= 17
    for path in paths:
        lines = [line for line in path.read_text().splitlines() if "__k" in line]
        expected = [Decimal(line.replace(";", ",").split(",")[6]) * 10**6 for line in lines]
        assert list(wc.read_trace(path).values("solo_ns")) == expected, path


def test_rows_may_have_another_separator_than_the_heading():
    trace = wc.read_trace(CASES / "mixed-separators.atp")
    assert table(trace, "vgprs", "sgprs", "lds_bytes")[1] == (42, 68, 7040)


@pytest.mark.parametrize("separator", ",\t")
def test_the_first_profiler_names_no_device(tmp_path, separator):
    text = (
        "Method, ExecutionOrder, GlobalWorkSize, GroupWorkSize, KernelTime, LocalMem, "
        "MemTransferSize\nBufHostToDevice, 1, , , , , 324\n"
        "my_scan, 2, {256; 2; 1}, {128; 1; 1}, 1.5, 64,\n"
    )
    (tmp_path / "c.csv").write_text(text.replace(",", separator))
    trace = wc.read_trace(tmp_path / "c.csv")
    assert table(trace, "name", "work_items", "lds_bytes", "solo_ns") == [
        ("my_scan", 512, 64, 1_500_000)
    ]
    assert trace.recorded_on is None


@pytest.mark.parametrize(("suffix", "text"), [(".csv", COUNTERS), (".occupancy", OCCUPANCY)])
def test_a_file_cut_anywhere_beside_its_trace_is_never_silent(tmp_path, suffix, text):
    path, line_ends = saved(tmp_path), [at + 1 for at, c in enumerate(text[:-1]) if c == "\n"]
    for length in {*range(0, len(text) - 1, 5), *line_ends}:
        path.with_suffix(suffix).write_text(text[:length])
        try:
            said = " ".join(wc.read_trace(path).metadata.notes)
        except wc.InputError as error:
            said = str(error)
        assert "cut short" in said or f"app{suffix}, line 1" in said, length


def test_an_occupancy_file_has_as_many_rows_as_it_says(tmp_path):
    (tmp_path / "app.occupancy").write_text("# KernelCount=2\n" + OCCUPANCY)
    with pytest.raises(wc.InputError, match="after 1 of its 2 kernels"):
        wc.read_trace(saved(tmp_path))


def test_a_compressed_trace_finds_its_compressed_companions(tmp_path):
    for path in CASES.glob("mixed-separators.*"):
        (tmp_path / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    plain = wc.read_trace(CASES / "mixed-separators.atp")
    assert wc.read_trace(tmp_path / "mixed-separators.atp.gz").to_arrow() == plain.to_arrow()
