"""Profiler files as editors and spreadsheets save them again."""

import shutil

import pytest
from test_atp import CASES, MARKERS, TEXT, saved
from test_counters import COUNTERS, OCCUPANCY

import wavecast as wc

from helpers import SHARED, needs_shared

CHANGES = {
    "no final line end": bytes.rstrip,
    "CR": lambda text: text.replace(b"\r\n", b"\n").replace(b"\n", b"\r"),
}
MAP = "0x70 = clEnqueueMapBuffer ( 0xa0;0xb0;CL_TRUE;CL_MAP_READ;0;4096;0;NULL;NULL;NULL )"
UNMAP = "CL_SUCCESS = clEnqueueUnmapMemObject ( 0xa0;0xb0;0x70;0;NULL;NULL )"
COMMAND = "1 {} 100 900 4603 CL_C 200 300 400 500 0 0xa0 0 0xc0 Tahiti"
MAP_TIMES = COMMAND.format("clEnqueueMapBuffer") + " 4096"


def atp(calls, times):
    sections = ["=====ocl API Trace Output=====", 7, len(calls), *calls]
    sections += ["=====ocl Timestamp Output=====", 7, len(times), *times]
    return "".join(f"{line}\n" for line in ["TraceFileVersion=3.2", *sections])


ENDINGS = {
    "map": atp([MAP], [MAP_TIMES]),
    "unmap": atp([MAP, UNMAP], [MAP_TIMES, COMMAND.format("clEnqueueUnmapMemObject")]),
    "marker": TEXT + MARKERS,
    **{name: (CASES / f"{name}.atp").read_text() for name in ("finish", "image")},
}


def contents(path):
    trace = wc.read_trace(path)
    return trace.to_arrow(), trace.metadata


def check_change(path, change, read):
    clean, whole = contents(read), path.read_bytes()
    path.write_bytes(change(whole))
    assert contents(read) == clean, path
    path.write_bytes(whole)


@pytest.mark.parametrize("change", CHANGES)
def test_line_ends_change_nothing(tmp_path, change):
    for suffix, text in {"csv": COUNTERS, "occupancy": OCCUPANCY, "clperfmarker": MARKERS}.items():
        (tmp_path / f"app.{suffix}").write_text(text)
    trace = saved(tmp_path)
    for path in tmp_path.iterdir():
        check_change(path, CHANGES[change], trace)


@needs_shared
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("folder", ["atp-cpu", "atp-ellesmere", "counters-oldest"])
def test_line_ends_change_nothing_in_real_files(tmp_path, change, folder):
    copy = shutil.copytree(SHARED / "traces" / folder, tmp_path / "t")
    for path in copy.iterdir():
        path.chmod(0o600)
        check_change(path, CHANGES[change], path)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_last_row_is_read_only_if_it_is_whole(tmp_path, ending):
    text = ENDINGS[ending].rstrip()
    assert contents(saved(tmp_path, text)) == contents(saved(tmp_path, text + "\n"))
    for length in range(text.rindex("\n") + 2, len(text)):
        with pytest.raises(wc.InputError, match="cut short"):
            wc.read_trace(saved(tmp_path, text[:length]))


def test_a_counter_file_cut_in_its_last_row_is_refused(tmp_path):
    for length in range(COUNTERS.index("scan") + 1, len(COUNTERS) - 1):
        (tmp_path / "c.csv").write_text(COUNTERS[:length])
        with pytest.raises(wc.InputError, match=r"line 3: .* cut short"):
            wc.read_trace(tmp_path / "c.csv")


@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize(
    ("suffix", "text", "separator"), [(".csv", COUNTERS, ","), (".occupancy", OCCUPANCY, ";")]
)
def test_headings_may_have_any_order_and_case(tmp_path, case, suffix, text, separator):
    comment, heading, row = text.splitlines()
    backwards = (separator.join(line.split(separator)[::-1]) for line in (case(heading), row))
    path = saved(tmp_path).with_suffix(suffix)
    path.write_text(text)
    check_change(path, lambda _: "\n".join([comment, *backwards, ""]).encode(), saved(tmp_path))
