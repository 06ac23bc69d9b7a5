"""What a run counts and logs, in cases that can be worked out by hand, and bad kernels."""

import numpy as np
import pytest

from wavecast.interpreter import (
    FIRST_BUFFER_REGION,
    PRIVATE_REGION,
    REGION_BITS,
    Access,
    Space,
    running,
    translate,
)
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Value

from interpreting import interpret, late_code

SOURCE = """
#define ID get_global_id(0)
kernel void strided(global volatile float *a, int stride) { a[ID * stride]; }
kernel void scattered(global int *a, global int *at) { a[at[ID]] = 1; }
kernel void banks(global float *a, int stride) {
    local volatile float shared[4096];
    shared[ID * stride];
    atomic_inc((local int *)shared + ID * stride);
}
kernel void counter(global int *a) { atomic_inc(a + ID / 32); }
kernel void scratch(global int *a, int at) { volatile int own[500]; own[at] = 1; }
kernel void uneven(global volatile int *a) {
    _Pragma("nounroll") for (int i = 0; i < ID; i++) a[i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    a[ID] = 1;
}
kernel void heavy(global float *a, global double *b) {
    float x = a[ID];
    _Pragma("unroll") for (int i = 0; i < 200; i++) x = x * x + 1;
    a[ID] = x, b[ID] /= 3;
}
kernel void divides(global int *a) { a[0] = a[1] / a[2] + (short)a[3] % (short)a[4]; }
kernel void followed(global ulong *at, global int *other, global int *none) {
    if (!none && other == (global int *)at) other[*(global int *)at[0]] = 1;
}
kernel void wild(global long *a) {
    long x = a[ID];
    local int shared[4];
    int own[300];
    shared[x] = own[x >> 3] = *(global int *)x;
    *(global long16 *)(x * x) = x / a[0] + (x << x) + shared[x >> 9] + own[x >> 5];
    atomic_inc((global int *)-x);
    if (x & 1) __builtin_unreachable();
}
kernel void spins(global volatile int *a) { while (!*a); }
void unknown(void);
kernel void calls(void) { unknown(); }
kernel void assembles(void) { __asm volatile("s_nop 0"); }
"""
ZEROS = Value("buffer", 1 << 20)
FIRST = FIRST_BUFFER_REGION << REGION_BITS


def run_of(name, *arguments, items=64, local=64, **settings):
    return interpret(late_code(SOURCE), name, (items,), (local,), *arguments, **settings)


@pytest.mark.parametrize(
    ("stride", "lines", "filled", "requests"),
    [(0, 1, 4, 1), (1, 2, 128, 8), (2, 4, 64, 16), (32, 64, 4, 64)],
)
def test_a_request_has_each_line_once(stride, lines, filled, requests):
    kernel, run = run_of("strided", ZEROS, np.int32(stride), line_bytes=128, request_bytes=32)
    assert kernel.sites.tolist() == [(0, Space.GLOBAL, Access.LOAD, 4, False)]
    assert run.requests.tolist() == [(0, 0, 0, 1, lines)]
    assert run.lines.tolist() == [FIRST + 128 * line for line in range(lines)]
    assert run.line_filled.tolist() == [filled] * lines
    assert (run.site_cycles[0], run.site_uniform[0]) == (requests, stride == 0)
    assert run.arguments_read == ()


def test_lines_are_in_lane_order_and_indices_count_as_read():
    _, run = run_of("scattered", ZEROS, np.array([32, 0, 33, 16], np.int32))
    assert (run.lines[-3:] - FIRST).tolist() == [128, 0, 64]
    assert run.site_cycles[1] == 3
    assert run.arguments_read == (1,)


def test_contents_repeat_to_fill_a_buffer_and_are_never_changed(tmp_path):
    np.array([5], np.int32).tofile(path := tmp_path / "five")
    five = Value("buffer", 256, str(path))
    _, run = run_of("scattered", five, five, computes_all=True)
    assert run.buffers[0].view(np.int32).tolist() == [5] * 5 + [1] + [5] * 58
    assert np.fromfile(path, np.int32).tolist() == [5]


@pytest.mark.parametrize(
    ("stride", "cycles"), [(0, [2, 64]), (1, [2, 2]), (2, [4, 4]), (32, [64, 64]), (33, [2, 2])]
)
def test_bank_conflicts(stride, cycles):
    kernel, run = run_of("banks", ZEROS, np.int32(stride))
    assert kernel.sites.space.tolist() == [Space.LOCAL] * 2
    assert run.site_cycles.tolist() == cycles
    assert len(run.requests) == 0


def test_an_atomic_logs_each_lane():
    _, run = run_of("counter", ZEROS)
    assert (run.lines - FIRST).tolist() == [0] * 32 + [4] * 32


def test_private_memory_is_laid_out_as_scratch():
    kernel, run = run_of("scratch", ZEROS, np.int32(3), items=128, local=128)
    assert kernel.sites.space.tolist() == [Space.PRIVATE]
    assert (run.lines - (PRIVATE_REGION << REGION_BITS)).tolist() == [768, 832, 896, 960] * 2


def test_lanes_meet_again_after_a_loop_and_a_barrier_joins_the_clocks():
    kernel, run = run_of("uneven", ZEROS, items=100, local=128)
    loop, end = kernel.sites.block
    assert run.block_runs[0, :, loop].tolist() == [63, 99]
    assert run.block_runs[0, :, end].tolist() == [1, 1]
    assert run.block_lanes[[loop, end]].tolist() == [sum(range(100)), 100]
    assert run.requests.step[run.requests.site == 1].tolist() == [100, 100]


@pytest.mark.parametrize("stops", [False, True])
def test_only_the_first_steps_are_logged(stops):
    kernel, run = run_of("uneven", ZEROS, items=128, logged_steps=3, stops=stops)
    assert run.requests.step.tolist() == [1, 2, 3] * 2
    assert run.requests.group.tolist() == [0] * 3 + [1] * 3
    assert run.block_runs[:, 0, kernel.sites.block[0]].tolist() == ([4, 4] if stops else [63, 127])
    assert run.stopped == stops


def test_no_group_begins_once_the_budget_is_spent_or_the_log_is_full(monkeypatch):
    launch = ("strided", ZEROS, np.int32(1))
    each = run_of(*launch)[1].instructions
    _, run = run_of(*launch, items=640, most_instructions=2 * each + 1)
    assert (run.groups, len(run.block_runs), run.instructions) == (3, 3, 3 * each)
    monkeypatch.setattr(running, "FULL_LOG_LINES", 16)
    assert run_of(*launch, items=640, stops=True)[1].groups == 4
    _, run = run_of(*launch, items=640)
    assert (run.groups, len(run.requests), run.site_cycles[0]) == (10, 6, 40)


def test_arithmetic_is_counted_but_not_run():
    kernel, run = run_of("heavy", ZEROS, ZEROS)
    assert (kernel.flops.sum(), kernel.flops_f64.sum()) == (401, 1)
    assert run.instructions < 20


def test_the_floats_with_which_gcn_divides_integers_are_no_flops():
    assert not translate(late_code(SOURCE), "divides").flops.any()


def test_aliases_null_and_pointers_in_shared_memory(tmp_path):
    np.array([0x7000_0008, 32], np.uint64).tofile(path := tmp_path / "shared")
    shared = Value("buffer", 4096, str(path), address=0x7000_0000)
    _, run = run_of("followed", shared, Value("buffer", 4096, same_as=0), Value("null"))
    assert run.lines[-1] == FIRST + 128
    assert run.arguments_read == (0, 1)


def test_accesses_outside_a_buffer_are_counted():
    assert run_of("strided", Value("buffer", 64), np.int32(1))[1].outside_share == 0.75
    assert run_of("strided", Value("buffer", None), np.int32(1))[1].outside_share == 0


def test_wild_pointers_do_no_harm():
    random = np.random.default_rng(5)
    x = random.integers(-(2**63), 2**63, 4096) >> random.integers(0, 64, 4096)
    x[:2] = 0, -(2**63)
    _, run = run_of("wild", x, items=4096, computes_all=True)
    assert run.groups == 64
    assert run.outside_share > 0.5


def test_a_kernel_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(running, "MOST_GROUP_INSTRUCTIONS", 10_000)
    with pytest.raises(InputError, match="had not ended after 10,000 instructions"):
        run_of("spins", ZEROS)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("calls", "the function unknown"), ("assembles", "s_nop"), ("absent", "no kernel absent")],
)
def test_what_cannot_be_run_is_named(name, cause):
    with pytest.raises(InputError, match=cause):
        translate(late_code(SOURCE), name)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"line_bytes": 96}, "96 bytes"), ({"wave_size": 128}, "128 lanes"), ({"local": 0}, "size")],
)
def test_settings_that_cannot_be_run_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        run_of("counter", ZEROS, groups=[0], **settings)


def test_the_flags_and_attributes_of_later_versions_of_llvm():
    code = """
    %pair = type <{ i8, [3 x i32] }>
    @table = internal addrspace(4) constant [2 x i32] [i32 5, i32 7], align 4
    define amdgpu_kernel void @"k\\C3\\A9"(ptr addrspace(1) captures(none) \
        initializes((0, 4)) %out, ptr addrspace(4) noundef byref(%pair) align 1 %given) #0 {
      %id = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
        #dbg_value(i32 %id, !1, !DIExpression(), !2)
      %wide = zext nneg i32 %id to i64
      %in = getelementptr inbounds nuw %pair, ptr addrspace(4) %given, i64 0, i32 1, i64 %wide
      %x = load i32, ptr addrspace(4) %in, align 1
      %y = load i32, ptr addrspace(4) getelementptr nuw (i8, ptr addrspace(4) @table, i64 4)
      %low = icmp samesign ult i32 %id, 2
      br i1 %low, label %"the rest", label %end
    "the rest":
      %v = insertelement <2 x i32> splat (i32 16), i32 %x, i64 0
      %w = or disjoint <2 x i32> %v, splat (i32 64)
      %z = extractelement <2 x i32> %w, i32 %id
      %f = uitofp nneg i32 %z to float
      %g = call nofpclass(nan) float @llvm.ldexp.f32.i32(float nofpclass(nan inf) %f, i32 %y)
      %at = getelementptr nusw float, ptr addrspace(1) %out, i64 %wide
      store float %g, ptr addrspace(1) %at, align 4, !tbaa !3
      br label %end
    end:
      ret void
    }"""
    given = b"\0" + np.array([1, 2, 3], np.int32).tobytes()
    kernel, run = interpret(code, "ké", (3,), (3,), np.zeros(3, "f"), given, computes_all=True)
    assert run.buffers[0].view("f").tolist() == [65 * 128, 80 * 128, 0]
    assert kernel.blocks == ("0", "the rest", "end")
    assert kernel.sites.is_constant.tolist() == [True, False]
