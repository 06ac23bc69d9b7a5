"""AMD API traces: a fixture written from the format's description, and real files."""

import random
import re

import pytest

import wavecast as wc
from wavecast.traces.importers import atp
from wavecast.traces.table.schema import TIMES

from helpers import DATA, SHARED, needs_shared, run_cli

CASES = DATA / "cases"
TITLES = [
    ("AMD APP Profiler Trace Output", "AMD APP Profiler Timestamp Output"),
    ("AMD CodeXL ocl API Trace Output", "AMD CodeXL ocl Timestamp Output"),
    ("CodeXL ocl API Trace Output", "CodeXL ocl Timestamp Output"),
    ("ocl API Trace Output", "ocl Timestamp Output"),
]
PROGRAM = """TraceFileVersion=3.2
Application=/home/secret/app
EnvVar=TOKEN=secret
====={}=====
71
9
0xa0 = clCreateCommandQueue ( 0xc0;0xd0;0;NULL )
0xa1 = clCreateCommandQueue ( 0xc0;0xd0;CL_QUEUE_PROFILING_ENABLE;[CL_SUCCESS] )
CL_SUCCESS = clBuildProgram ( 0x90;0;NULL;"-I /home/secret/é -D A=(1;2)";NULL;NULL )
0xf0 = clCreateKernel ( 0x90;"scan";NULL )
0x2ac400000B00 = clCreateBuffer ( 0xc0;CL_MEM_READ_WRITE;4096;NULL;NULL )
CL_SUCCESS = clEnqueueWriteBuffer ( 0xa1;0x2ac400000b00;CL_FALSE;0;4096;0x70;0;NULL;[0xe0] )
CL_INVALID_VALUE = clEnqueueReadBuffer ( 0xa1;0x2ac400000b00;CL_TRUE;0;9999;0x70;0;NULL;NULL )
CL_SUCCESS = clFlush ( 0xa1 )
CL_SUCCESS = clWaitForEvents ( 2;[0xe0,0x00E1] )
72
2
CL_SUCCESS = clSetKernelArg ( 0xf0;0;8;[0xb00] )
CL_SUCCESS = clEnqueueNDRangeKernel ( 0xa0;0xf0;2;NULL;[64,4];NULL;1;[0xe0];[0xe1] )
====={}=====
71
9
9 clCreateCommandQueue 10 11
9 clCreateCommandQueue 12 13
31 clBuildProgram 14 90000
35 clCreateKernel 90001 90002
13 clCreateBuffer 90003 90004
54 clEnqueueWriteBuffer 90010 90020 4596 CL_W 90011 90012 90100 90200 1 0xa1 0 0xc0 Tahiti 4096
52 clEnqueueReadBuffer 90021 90022
50 clFlush 90023 90024
42 clWaitForEvents 90050 99000
72
2
39 clSetKernelArg 90025 90026
66 clEnqueueNDRangeKernel 90030 90040 4592 CL_K 90031 90032 90300 98000 0 0xa0 0 0xc0 Tahiti \
0xf0 scan {{64,4}} {{NULL}}
"""
TEXT = PROGRAM.format(*TITLES[-1])
MARKERS = """=====CodeXL Perfmarker Output=====
72
2
clBeginPerfMarker main&nbsp;loop 90027 app
clEndPerfMarker 90045
"""


def saved(tmp_path, text=TEXT, encoding="utf-8"):
    (tmp_path / "app.atp").write_bytes(text.encode(encoding))
    return tmp_path / "app.atp"


def table(trace, *names):
    return list(zip(*(trace.column(name).to_pylist() for name in names), strict=True))


@pytest.mark.parametrize("titles", TITLES)
def test_threads_queues_and_wait_lists(tmp_path, titles):
    text = PROGRAM.format(*titles) + "=====ocl Stack Trace Output=====\n71\n1\nmain\n" + MARKERS
    trace = wc.read_trace(saved(tmp_path, text))
    assert table(trace, "op", "thread", "queue", "wait_for", "writes", "end_ns", "region") == [
        ("host", 0, None, None, None, None, None),
        ("write", 0, 1, None, ["buffer0"], 90200, None),
        ("flush", 0, 1, None, None, None, None),
        ("kernel", 1, 0, [1], ["buffer0"], 98000, "main loop"),
        ("wait", 0, None, [1, 3], None, None, None),
    ]
    assert table(trace, "name", "work_items", "group_size")[3] == ("scan", 256, None)
    assert "secret" not in trace.to_pandas().to_csv() + trace.metadata.model_dump_json()
    assert wc.predict(trace).status == "ok"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_windows_files_and_small_batches_read_the_same(tmp_path, monkeypatch, encoding):
    clean = wc.read_trace(saved(tmp_path)).to_arrow()
    monkeypatch.setattr(atp, "ROWS_AT_ONCE", 2)
    text = TEXT.replace("\n", " \r\n") + "\r\n"
    assert wc.read_trace(saved(tmp_path, text, encoding)).to_arrow() == clean


def test_four_equal_times_are_unknown(tmp_path):
    trace = wc.read_trace(saved(tmp_path, TEXT.replace("90012 90100 90200", "90011 90011 90011")))
    assert not trace.known("start_ns")[1]
    assert "Commands without device times: 1." in trace.metadata.notes


def test_two_boards_of_one_kind_are_told_apart(tmp_path):
    path, out = saved(tmp_path, TEXT.replace("0xd0;CL_Q", "0xd1;CL_Q")), tmp_path / "t.parquet"
    refused = run_cli("import", path, "--out", out)
    assert refused.code == 2
    assert "'Tahiti #1', 'Tahiti #2'" in refused.stderr
    assert run_cli("import", path, "--out", out, "--only-device", "Tahiti #1").code == 0
    trace = wc.read_trace(out)
    assert (trace.recorded_on, trace.is_command.sum()) == ("Tahiti", 1)
    assert wc.read_trace(path, device="Tahiti #2").values("bytes").sum() == 4096


def test_every_cut_is_refused_with_its_line(tmp_path):
    for length in range(len(TEXT) - 1):
        with pytest.raises(wc.InputError, match=r"app\.atp, line \d+: "):
            wc.read_trace(saved(tmp_path, TEXT[:length]))


def test_damage_gets_a_message_or_keeps_every_command(tmp_path):
    chance, path = random.Random(4), tmp_path / "app.atp"
    for _ in range(400):
        data, at = bytearray(TEXT.encode()), chance.randrange(len(TEXT))
        data[at : at + chance.choice([0, 1, 1, 30])] = chance.choice(
            [b"", b"\n", b";", b" ", b"(", b"-", b"9" * 25, chance.randbytes(3)]
        )
        path.write_bytes(data)
        try:
            outcome = wc.read_trace(path).is_command.sum()
        except wc.InputError as error:
            outcome = str(error)
        assert outcome == 2 or re.search(r"line \d+|several devices", str(outcome)), bytes(data)


@needs_shared
def test_real_files_keep_every_command_and_nanosecond():
    paths = sorted((SHARED / "traces").glob("*/*.atp"))
    assert len(paths) >= 15
    for path in paths:
        rows = [line.split() for line in path.read_text().splitlines() if " CL_COMMAND_" in line]
        expected = [tuple(map(int, row[2:4] + row[6:10])) for row in rows]
        trace = wc.read_trace(path)
        commands = trace.take((trace.is_command & ~trace.values("implicit")).nonzero()[0])
        assert table(commands, *TIMES) == expected, path


@needs_shared
def test_the_tahiti_stencil_shows_its_uploads_and_polling():
    trace = wc.read_trace(SHARED / "traces/atp-tahiti/ATI_Benchmark_KV1.atp")
    rows = trace.to_pandas()
    assert list(rows["bytes"][trace.values("implicit")]) == [65092624] * 2
    assert (rows["op"] == "wait").sum() == (rows["op"] == "kernel").sum() == 8
    kernel = rows[rows["op"] == "kernel"].iloc[0]
    assert list(kernel[["vgprs", "group_size", "region"]]) == [8, 256, "KernelProfiler"]
    assert trace.metadata.device == {"compute_units": 32}


def test_a_local_argument_counts_once(tmp_path):
    path = saved(tmp_path, (CASES / "local.atp").read_text())
    assert table(wc.read_trace(path), "lds_bytes")[0] == (32768,)
    path.with_suffix(".occupancy").write_text(
        "Thread ID,Kernel Name,Device Name,Amount of LDS used,Global work size\n"
        "1,k,Tahiti,33024,1048576\n"
    )
    assert table(wc.read_trace(path), "lds_bytes", "local_argument_bytes")[0] == (33024, 32768)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        ("clCreateImage2D", "512;512;0"),
        ("clCreateImage3D", "512;128;4;0;0"),
        ("clCreateImage", "[{CL_MEM_OBJECT_IMAGE2D,512,512,77,77,0,0,0,0,NULL}]"),
    ],
)
def test_an_image_is_sized_by_its_format_even_where_the_profiler_counts_pixels(
    tmp_path, function, shape
):
    text = (CASES / "image.atp").read_text().replace("4194304", "262144")
    text = text.replace("clCreateImage2D", function).replace("512;512;0", shape)
    trace = wc.read_trace(saved(tmp_path, text))
    assert table(trace, "bytes") == [(2**22,)]
    assert (trace.metadata.buffers, trace.metadata.notes) == ({"buffer0": 2**22}, ())


def test_the_last_release_predicts_as_a_finish():
    released, finished = (wc.predict(CASES / f"{n}.atp", "hawaii") for n in ("release", "finish"))
    assert released.makespan_ns == finished.makespan_ns == pytest.approx(7.5e6, rel=0.02)


def test_sub_buffers_shared_memory_and_callbacks(tmp_path):
    calls = [
        "0xb0 = clCreateBuffer ( 0xc0;CL_MEM_USE_HOST_PTR;4096;0x70;NULL )",
        "0xb1 = clCreateSubBuffer ( 0xb0;0;CL_BUFFER_CREATE_TYPE_REGION;[{1024,512}];NULL )",
        "0x9000 = clSVMAlloc ( 0xc0;CL_MEM_READ_WRITE;64;0 )",
        "CL_SUCCESS = clEnqueueSVMMemcpy ( 0xa0;CL_TRUE;0x70;0x9000;64;0;NULL;NULL )",
        "CL_SUCCESS = clSetKernelArg ( 0xf0;0;8;[0xb1] )",
        "CL_SUCCESS = clSetKernelArgSVMPointer ( 0xf0;1;0x9000 )",
        "CL_SUCCESS = clRetainCommandQueue ( 0xa0 )",
        "CL_SUCCESS = clEnqueueTask ( 0xa0;0xf0;0;NULL;[0xe0] )",
        "CL_SUCCESS = clSetEventCallback ( 0xe0;CL_COMPLETE;0x40;NULL )",
        "CL_SUCCESS = clReleaseCommandQueue ( 0xa0 )",
    ]
    times = [f"0 {each.split()[2]} {at} {at}" for at, each in enumerate(calls)]
    sections = (
        f"====={title}=====\n1\n{len(rows)}\n" + "\n".join(rows) + "\n"
        for title, rows in zip(TITLES[-1], (calls, times), strict=True)
    )
    trace = wc.read_trace(saved(tmp_path, "TraceFileVersion=3.2\n" + "".join(sections)))
    assert table(trace, "op", "svm", "host_read_bytes", "work_items") == [
        ("read", True, None, None),
        ("kernel", True, 512, 1),
        ("flush", None, None, None),
    ]
