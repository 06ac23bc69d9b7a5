"""Synthetic workloads: patterns and lists of calls."""

import pytest

import wavecast as wc
from wavecast.traces.base.files import locate
from wavecast.traces.table.checks import check
from wavecast.traces.workloads import read_workload
from wavecast.traces.workloads.patterns import PATTERNS


def rows(trace, *names):
    """Return each row as its op and the known values of the named columns."""
    table = trace.to_arrow().to_pylist()
    return [tuple(row[n] for n in ("op", *names) if row[n] is not None) for row in table]


def ending(queues):
    return [(op, queue) for op in ("flush", "finish") for queue in range(queues)]


def test_chunked():
    settings = {"chunks": 2, "upload_bytes": "2 kB", "download_bytes": 600, "flops": 80}
    depth = rows(wc.workload(pattern="chunked", **settings), "queue", "bytes", "flops", "reads")
    assert depth == [
        ("write", 0, 1000, []),
        ("kernel", 0, 40, ["in0"]),
        ("read", 0, 300, ["out0"]),
        ("write", 1, 1000, []),
        ("kernel", 1, 40, ["in1"]),
        ("read", 1, 300, ["out1"]),
        *ending(2),
    ]
    breadth = wc.workload(pattern="chunked", order="breadth", **settings)
    expected = [depth[row] for row in (0, 3, 1, 4, 2, 5)] + ending(2)
    assert rows(breadth, "queue", "bytes", "flops", "reads") == expected


def test_staged():
    assert rows(wc.workload(pattern="staged", chunks=1), "queue", "wait_for") == [
        *[("write", 0), ("flush", 0), ("kernel", 2, [0]), ("flush", 2)],
        *[("read", 1, [2]), ("flush", 1), *ending(3)],
    ]
    assert rows(wc.workload(pattern="staged", chunks=2, flush=False), "queue", "wait_for") == [
        *[("write", 0), ("kernel", 2, [0]), ("read", 1, [1])],
        *[("write", 0), ("kernel", 2, [3]), ("read", 1, [4]), *ending(3)],
    ]


@pytest.mark.parametrize(("independent", "last"), [(False, "out0"), (True, "out2")])
def test_concurrent(independent, last):
    trace = wc.workload(
        pattern="concurrent", kernels=3, queues=2, kernel_ns="1 us", independent=independent
    )
    assert rows(trace, "queue", "solo_ns", "flops", "writes") == [
        ("kernel", 0, 1000, ["out0"]),
        ("kernel", 1, 1000, ["out1"]),
        ("kernel", 0, 1000, [last]),
        *ending(2),
    ]


def test_solver():
    trace = wc.workload(pattern="solver", iterations=3, kernels=1, check_every=2, data_bytes=64)
    assert rows(trace, "bytes", "blocking", "solo_ns") == [
        *[("write", 64), ("kernel",), ("kernel",), ("read", 4, True), ("host", 5000)],
        *[("kernel",), ("read", 64, True)],
    ]


def test_cpu_gpu():
    trace = wc.workload(pattern="cpu_gpu", flops=100, cpu_share=0.25, host_ns="2 us")
    expected = [("kernel", 75), ("flush",), ("host", 2000), ("host", 25), ("finish",)]
    assert rows(trace, "flops", "solo_ns") == expected
    assert rows(wc.workload(pattern="cpu_gpu", host_ns=1, sync="none")) == [("kernel",), ("host",)]


def test_random_graph():
    first, same, other = (
        wc.workload(pattern="random", commands=200, window=3, seed=seed) for seed in (1, 1, 2)
    )
    assert first.to_arrow().equals(same.to_arrow())
    assert not first.to_arrow().equals(other.to_arrow())
    assert set(first.waits.owners() - first.waits.items) == {1, 2, 3}
    assert set(rows(first)[:200]) == {("kernel",), ("write",), ("read",)}
    assert rows(first, "queue")[200:] == ending(4)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_as_it_comes_is_valid_and_runs(pattern):
    assert wc.predict(check(wc.workload(pattern=pattern)), "hawaii").status == "ok"


def test_zero_work_is_not_replaced_by_the_default():
    trace = wc.workload(pattern="concurrent", kernels=1, flops=0)
    assert rows(trace, "flops")[0] == ("kernel", 0)


def test_loops_labels_and_parameters():
    body = [
        {"op": "kernel", "id": "step", "wait_for": ["up", "down"], "repeat": 2},
        {"op": "read", "id": "down", "wait_for": "step", "bytes": "$size", "reads": ["$buffer"]},
    ]
    calls = [
        {"op": "write", "id": "up"},
        {"repeat": "$passes", "calls": body},
        {"op": "marker", "repeat": 0},
        "finish",
    ]
    trace = wc.workload(calls=calls, parameters={"passes": 2, "size": "1 KiB", "buffer": "x"})
    assert rows(trace, "wait_for", "bytes", "reads") == [
        ("write",),
        *[("kernel", [0]), ("kernel", [0]), ("read", [2], 1024, ["x"])],
        *[("kernel", [0, 3]), ("kernel", [0, 3]), ("read", [5], 1024, ["x"])],
        ("finish",),
    ]


def test_user_events_and_the_source_device():
    calls = ["flush", {"op": "marker", "user_event": True, "id": "go"}]
    trace = wc.workload(calls=[*calls, {"op": "host", "signals": "go"}], recorded_on="kaveri")
    assert trace.column("signals").to_pylist() == [None, None, 1]
    assert trace.recorded_on == "kaveri"


def test_changing_a_parameter_of_a_file():
    workload = read_workload(locate("example:calls"))
    assert workload.parameters() == ["steps"]
    assert rows(workload.with_parameters({"steps": 3}).generate()).count(("kernel",)) == 3
    assert rows(workload.generate()).count(("kernel",)) == 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pattern: chunkd", "line 1, pattern: unknown pattern 'chunkd'; did you mean 'chunked'"),
        ("pattern: chunked\nchunk: 2", "line 2, chunk: unknown key; did you mean 'chunks'"),
        ("pattern: chunked\nchunks: 0", "line 2, chunks: 0 should be greater"),
        ("pattern: chunked\nqueues: 4097", "line 2, queues: 4097 should be .* 4096"),
        ("pattern: solver\ndata_bytes: 9e18", "line 2, data_bytes: 90+ is too large"),
        ("pattern: chunked\nchunks: 1e12", "limit of 50,000,000 rows"),
        ("pattern: staged\nchunks: 1e12", "limit of 50,000,000 rows"),
        ("pattern: concurrent\nkernels: 1e12", "limit of 50,000,000 rows"),
        ("pattern: solver\niterations: 1e12", "limit of 50,000,000 rows"),
        ("pattern: random\ncommands: 1e12", "limit of 50,000,000 rows"),
        ("calls: [{repeat: 1e9, calls: [{op: flush, repeat: 1e9}]}]", "limit of 50,000,000 rows"),
        ("calls:\n- flush\n- {op: read, byte: 1}", "line 3, calls.1.byte: unknown key"),
        ("calls:\n- {op: flush, repeat: 9}\n- {op: read, bytes: -1}", "line 3, .*-1 is negative"),
        ("calls:\n- {op: flush, queue: 4096}", "line 2, .*limit of 4,096 queues"),
        ("calls:\n- {op: flush, repeat: -1}", "line 2, calls.0.repeat: -1 is negative"),
        ("calls:\n- {op: flush, repeat: 0}", "no rows"),
        ("calls:\n- {op: read, bytes: $n}", "line 2, .*is not under `parameters`"),
        ("calls:\n- {op: wait, wait_for: a}", "line 2, .*no call has the id 'a'"),
        ("calls:\n- {op: wait, wait_for: a}\n- {op: read, id: a}", "line 2, .*comes later"),
        ("chunks: 2", "needs `pattern` or `calls`"),
        ("trace: a.csv\nparameters: {}", "this is a study"),
    ],
)
def test_a_message_names_line_key_and_cause(tmp_path, text, message):
    (tmp_path / "w.yaml").write_text(text)
    with pytest.raises(wc.InputError, match=rf"w\.yaml.*{message}"):
        wc.read_trace(tmp_path / "w.yaml")
