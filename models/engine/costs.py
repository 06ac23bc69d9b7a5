"""What a row costs on a device: its time alone and its demand on each resource."""

import math

from wavecast.models.compiled.compiler import ceil, compiled, floor
from wavecast.models.compiled.records import Numbers, Table
from wavecast.models.engine.described import described_ns
from wavecast.models.engine.makeup import account_for_duration
from wavecast.models.engine.occupancy import round_up
from wavecast.models.engine.roofline import (
    bounds_ns,
    dram_gb_s,
    ghz,
    roofline_ns,
    set_bus_work,
    set_shape,
    towards,
    widening,
)
from wavecast.models.engine.state import Cost, Verdict
from wavecast.models.lowering.program import Kind
from wavecast.traces.table.ops import LAST_COMMAND, LAST_LAUNCH, LAST_TRANSFER, HostMemory, Op

SHORTEST_NS = 1e-3
"""A kernel of no duration takes this long in the event loop, so that its rate is finite."""
EXPLAINED_SPREAD = 0.25
"""How much of a point's spread applies to time that the roofline explains. Assumed."""
STATED_SPREAD = 0.15
"""How far off a time from stated work may be: nine in ten such cases on GCN are within this."""
DESCRIBED_SPREAD = 0.7
"""The same, for a described kernel. Fitted: see docs/accuracy.md."""
OLDER_DESCRIPTION_FACTOR = 16.0
"""Times from arithmetic and traffic alone were 4 times too short in the median, on OpenDwarfs.

The high end of their range is assumed to lie as far again.
"""


@compiled
def set_cost(cost: Cost, kind: Kind, hw: Numbers) -> None:
    cost.solo_ns = cost.threshold_work = cost.dram_ns = 0.0
    cost.upload_share = cost.download_share = cost.dram_share = 0.0
    cost.uses_dma = cost.holds_worker = cost.is_staged = False
    cost.is_blit = kind.is_blit
    cost.kicks = not hw.lazy or bool(hw.direct_dispatch)
    cost.record_ns = hw.record_ns + (hw.profiling_ns if kind.profiled else 0.0)
    cost.call_ns = hw.kernel_call_ns if kind.op == Op.KERNEL else hw.transfer_call_ns
    cost.launch_ns = 0.0
    if kind.op <= LAST_LAUNCH:
        _set_launch(cost, kind, hw)
        if kind.is_blit and kind.host_memory == HostMemory.PAGEABLE:
            _set_pageable_path(cost, kind, kind.host_read_bytes > 0, hw)
    elif kind.op <= LAST_TRANSFER:
        _set_transfer(cost, kind, hw)
    elif kind.op == Op.HOST:
        _set_host_work(cost, kind, hw)
    else:
        cost.call_ns = hw.other_call_ns


@compiled
def refusal(cost: Cost, kind: Kind, hw: Numbers) -> Verdict:
    """Return why the device would refuse the row, or OK."""
    if kind.svm and not hw.svm:
        return Verdict.NO_SVM
    if kind.op <= LAST_COMMAND and kind.bytes > hw.memory_bytes and kind.op != Op.KERNEL:
        return Verdict.OK if kind.host_memory == HostMemory.ZERO_COPY else Verdict.TOO_MUCH_MEMORY
    if kind.op != Op.KERNEL:
        return Verdict.OK
    if kind.group_size > hw.max_group_size or cost.waves > hw.waves_per_cu:
        return Verdict.GROUP_TOO_LARGE
    most_lds_bytes = hw.lds_per_cu_bytes - hw.lds_reserved_bytes
    if kind.lds_bytes > (most_lds_bytes if hw.whole_lds else min(hw.max_lds_bytes, most_lds_bytes)):
        return Verdict.TOO_MUCH_LDS
    if cost.groups_per_cu < 1:
        return Verdict.TOO_MANY_REGISTERS
    return _missing_feature(kind, hw)


@compiled
def _missing_feature(kind: Kind, hw: Numbers) -> Verdict:
    if kind.flops_f64 > 0 and hw.f64_rate == 0:
        return Verdict.NO_DOUBLES
    if kind.from_device and not hw.device_enqueue:
        return Verdict.NO_DEVICE_ENQUEUE
    if kind.svm_atomics > 0 and not hw.svm_atomics:
        return Verdict.NO_SVM_ATOMICS
    if kind.gds_atomics > 0 and not hw.gds_counters:
        return Verdict.NO_GDS_COUNTERS
    return Verdict.OK


@compiled
def note_source(kinds: Table[Kind], scratch: Table[Cost], numbers: Table[Numbers]) -> None:
    """Store, for each kind with a duration, its modelled time on the device that measured it."""
    cost, hw = scratch[0], numbers[0]
    for index in range(len(kinds)):
        kind = kinds[index]
        if kind.solo_ns >= 0 and kind.op <= LAST_LAUNCH:
            set_shape(cost, kind, hw)
            kind.source_alu_bound_ns, kind.source_dram_bound_ns = bounds_ns(cost, kind, hw)
            kind.source_ns = modelled_ns(cost, kind, hw)
            kind.source_overhead_ns = hw.kernel_overhead_ns
        elif kind.solo_ns >= 0 and _is_on_host(kind):
            kind.source_ns, kind.source_overhead_ns = _host_ns(kind, hw), 0.0
        elif kind.solo_ns >= 0 and kind.op <= LAST_TRANSFER:
            kind.source_ns = max(kind.bytes, 0.0) / hw.link_gb_s
            kind.source_overhead_ns = hw.transfer_setup_ns


@compiled
def _rescaled_ns(
    kind: Kind, overhead_ns: float, model_ns: float, known_ratio: float, other_ratio: float
) -> float:
    """Rescale a duration in three parts: the overhead, what the model explains, and the rest."""
    fixed_ns = min(kind.solo_ns, kind.source_overhead_ns)
    explained_ns = min(kind.solo_ns - fixed_ns, kind.source_ns)
    other_ns = kind.solo_ns - fixed_ns - explained_ns
    if fixed_ns > 0:
        fixed_ns *= overhead_ns / kind.source_overhead_ns
    if explained_ns > 0:
        explained_ns *= model_ns / kind.source_ns
    return floor((fixed_ns + explained_ns) * known_ratio + other_ns * other_ratio + 0.5)


@compiled
def _carried_ns(kind: Kind, overhead_ns: float, model_ns: float, hw: Numbers) -> float:
    """Return the measured duration of a transfer or of host work, on this device."""
    if hw.keeps_transfers:
        return kind.solo_ns
    return _rescaled_ns(kind, overhead_ns, model_ns, 1.0, 1.0)


@compiled
def modelled_ns(cost: Cost, kind: Kind, hw: Numbers) -> float:
    """Fill in the kernel's demands and return its time alone, without the fixed overhead."""
    return described_ns(cost, kind, hw) if kind.has_profile else roofline_ns(cost, kind, hw)


@compiled
def _set_launch(cost: Cost, kind: Kind, hw: Numbers) -> None:
    set_shape(cost, kind, hw)
    if kind.solo_ns >= 0 and not kind.is_described:
        cost.unexplained_ratio = _unexplained_ratio(cost, kind, hw)
    model_ns = cost.model_ns = modelled_ns(cost, kind, hw)
    if kind.solo_ns >= 0:
        cost.solo_ns = _launch_carried_ns(cost, kind, hw)
        if kind.bus_unmeasured:
            set_bus_work(cost, kind, hw)
            bus_ns = floor(hw.kernel_overhead_ns + cost.groups * cost.bus_ns + 0.5)
            cost.solo_ns = max(cost.solo_ns, bus_ns) if cost.bus_ns > 0 else cost.solo_ns
    else:
        if kind.has_older_description and hw.bias > 0:
            model_ns *= towards(OLDER_DESCRIPTION_FACTOR, hw)
        elif not kind.has_profile:
            model_ns *= widening(STATED_SPREAD, hw)
        cost.solo_ns = floor(hw.kernel_overhead_ns + model_ns + 0.5)
    account_for_duration(cost, kind, hw)
    cost.spin_slack = 1.0 if kind.waits_for_all else kind.wait_ahead
    if kind.from_device:
        cost.call_ns = cost.record_ns = 0.0
        cost.launch_ns = hw.child_launch_ns
    elif kind.op == Op.KERNEL:
        _set_threshold_work(cost, kind, hw)


@compiled
def _launch_carried_ns(cost: Cost, kind: Kind, hw: Numbers) -> float:
    """Return the measured duration of a launch, on this device."""
    if hw.keeps_kernels:
        return kind.solo_ns
    known_ratio, other_ratio = widening(EXPLAINED_SPREAD * hw.spread, hw), cost.unexplained_ratio
    if kind.is_described:
        # What a description leaves unexplained is an error in its counts, not another resource.
        known_ratio = widening(DESCRIBED_SPREAD * hw.spread, hw)
        other_ratio = known_ratio * cost.model_ns / kind.source_ns
    return _rescaled_ns(kind, hw.kernel_overhead_ns, cost.model_ns, known_ratio, other_ratio)


@compiled
def retime(cost: Cost, kind: Kind, hw: Numbers) -> None:
    """Turn a copy of a typical kernel's cost into that of a launch with another duration."""
    before_ns, cost.solo_ns = cost.solo_ns, _launch_carried_ns(cost, kind, hw)
    stretch(cost, max(cost.solo_ns, SHORTEST_NS) / max(before_ns, SHORTEST_NS))


@compiled
def _unexplained_ratio(cost: Cost, kind: Kind, hw: Numbers) -> float:
    """Return the factor for unexplained time: between an ALU-bound and a DRAM-bound kernel's."""
    alu_bound_ns, dram_bound_ns = bounds_ns(cost, kind, hw)
    by_alu = alu_bound_ns / kind.source_alu_bound_ns
    by_dram = dram_bound_ns / kind.source_dram_bound_ns
    # Fitting the weights to measured kernels gives even ones: see docs/accuracy.md.
    middle = math.sqrt(by_alu * by_dram)
    if hw.bias == 0:
        return middle
    end = max(by_alu, by_dram) if hw.bias > 0 else min(by_alu, by_dram)
    return middle * towards(end / middle, hw) * widening(hw.spread, hw)


@compiled
def stretch(cost: Cost, factor: float) -> None:
    """Multiply a work-group's times and demands."""
    cost.issue_ns *= factor
    cost.stall_ns *= factor
    cost.least_ns *= factor
    cost.alu_ns *= factor
    cost.dram_ns *= factor
    cost.cache_ns *= factor
    cost.atomic_ns *= factor
    cost.gds_ns *= factor
    cost.bus_ns *= factor
    cost.slots_ns *= factor
    cost.idle_rate /= factor
    cost.rate_at_demand = -1.0


@compiled
def _set_threshold_work(cost: Cost, kind: Kind, hw: Numbers) -> None:
    """Fill in the driver's estimate of the kernel's time, which knows nothing of loops."""
    # The driver counts four cycles for each instruction of a wave, on VLIW chips too.
    lanes = hw.simds_per_cu * hw.wave_size / 4 * hw.compute_units
    dwords = ceil((kind.code_bytes if kind.code_bytes >= 0 else hw.unknown_code_bytes) / 4)
    cycles = round_up(max(kind.work_items, 1.0), 4.0 * lanes) * dwords / lanes
    cost.threshold_work = cycles / ghz(hw) if hw.lazy and hw.work_threshold_ns > 0 else 0.0
    cost.kicks |= 0 < hw.split_work_items < kind.work_items


@compiled
def _set_transfer(cost: Cost, kind: Kind, hw: Numbers) -> None:
    size = max(kind.bytes, 0.0)
    if _is_on_host(kind):
        _set_host_copy(cost, kind, hw)
        return
    link_ns = size / hw.link_gb_s
    is_upload = kind.op == Op.WRITE or kind.op == Op.UNMAP
    moving_ns = link_ns
    if kind.host_memory == HostMemory.PAGEABLE:
        moving_ns = _set_pageable_path(cost, kind, is_upload, hw)
    if kind.solo_ns >= 0:
        cost.solo_ns = _carried_ns(kind, hw.transfer_setup_ns, link_ns, hw)
    else:
        cost.solo_ns = floor(hw.transfer_setup_ns + moving_ns + 0.5)
    link_share = min(1.0, link_ns / max(cost.solo_ns, 1.0)) if kind.bytes >= 0 else 1.0
    cost.upload_share = link_share if is_upload else 0.0
    cost.download_share = 0.0 if is_upload else link_share
    cost.uses_dma = True
    cost.kicks |= kind.holds_ring
    # On an APU both ends of the copy are in the same DRAM.
    _set_traffic(cost, 2 * size if hw.shares_host_memory else size, kind.solo_ns < 0, hw)


@compiled
def _set_pageable_path(cost: Cost, kind: Kind, is_upload: bool, hw: Numbers) -> float:
    """Return a pageable transfer's time. Set whether it submits, and whether the worker waits."""
    size = max(kind.bytes, 0.0)
    is_small, link_ns = size <= hw.staged_bytes, size / hw.link_gb_s
    cost.is_staged = is_small or hw.pin_piece_bytes == 0
    cost.kicks |= not (cost.is_staged and is_upload)
    goes_in_steps = size > hw.pin_piece_bytes or bool(hw.serial_pinning)
    holds = not is_upload if is_small else goes_in_steps
    cost.holds_worker = holds and bool(hw.transfers_hold_worker)
    host_ns = 2 * size / hw.host_memory_gb_s if cost.is_staged else size / hw.pin_gb_s
    if hw.serial_pinning:
        _prepare_on_host(cost, kind, host_ns, hw)
        return link_ns
    # Each piece is pinned while the one before it moves.
    first_piece = 0.0 if cost.is_staged else min(1.0, hw.pin_piece_bytes / size)
    return max(link_ns, host_ns) + min(link_ns, host_ns) * first_piece


@compiled
def _prepare_on_host(cost: Cost, kind: Kind, host_ns: float, hw: Numbers) -> None:
    """Charge staging or pinning to the thread that does it, so that it holds no DMA engine."""
    if hw.direct_dispatch:
        cost.call_ns += host_ns
    elif kind.solo_ns < 0:  # What OpenCL's events measure includes it.
        cost.record_ns += host_ns


@compiled
def _set_host_copy(cost: Cost, kind: Kind, hw: Numbers) -> None:
    """A zero-copy buffer's read or write is a memcpy by the worker. Mapping it is free."""
    size, cost.solo_ns = _copied_bytes(kind), _host_solo_ns(kind, hw)
    cost.holds_worker = bool(hw.transfers_hold_worker) and size > 0
    cost.kicks |= size > 0
    if hw.shares_host_memory:
        _set_traffic(cost, 2 * size, kind.solo_ns < 0, hw)


@compiled
def _set_host_work(cost: Cost, kind: Kind, hw: Numbers) -> None:
    cost.call_ns, cost.solo_ns = 0.0, _host_solo_ns(kind, hw)
    if hw.shares_host_memory:
        _set_traffic(cost, max(kind.dram_bytes, 0.0), kind.solo_ns < 0, hw)


@compiled
def _is_on_host(kind: Kind) -> bool:
    """Return whether the CPU does a row's work: host work, or a transfer that needs no DMA."""
    if kind.op > LAST_TRANSFER:
        return kind.op == Op.HOST
    return kind.host_memory == HostMemory.ZERO_COPY or (kind.op >= Op.MAP and kind.bytes <= 0)


@compiled
def _copied_bytes(kind: Kind) -> float:
    return max(kind.bytes, 0.0) if kind.op <= Op.READ else 0.0


@compiled
def _host_ns(kind: Kind, hw: Numbers) -> float:
    """Return the CPU's modelled time for host work, or for a copy within host memory."""
    if kind.op != Op.HOST:
        return 2 * _copied_bytes(kind) / hw.host_memory_gb_s
    flops = max(kind.flops, 0.0) + 2 * max(kind.flops_f64, 0.0)
    return max(flops / hw.host_gflops, max(kind.dram_bytes, 0.0) / hw.host_memory_gb_s)


@compiled
def _host_solo_ns(kind: Kind, hw: Numbers) -> float:
    model_ns = _host_ns(kind, hw)
    return floor(model_ns + 0.5) if kind.solo_ns < 0 else _carried_ns(kind, 0.0, model_ns, hw)


@compiled
def _set_traffic(cost: Cost, size: float, is_modelled: bool, hw: Numbers) -> None:
    dram_ns = size / dram_gb_s(hw)
    if is_modelled:
        cost.solo_ns = max(cost.solo_ns, ceil(dram_ns))
    cost.dram_ns = min(dram_ns, cost.solo_ns)
    cost.dram_share = cost.dram_ns / max(cost.solo_ns, 1.0)
