"""Giving wave slots to work-groups, oldest kernel first and emptiest CU first."""

import math

from wavecast.models.compiled.compiler import ceil, compiled, floor
from wavecast.models.compiled.records import NONE, Vector
from wavecast.models.engine.sharing import is_being_placed
from wavecast.models.engine.state import INFINITY, Chip, Cohort, Cost, Kernel, State, Zone

FEW_ZONES = 4
"""With no more than this many, work-groups are dealt out fastest zone by zone."""


@compiled
def clear_chip(state: State) -> None:
    chip, zone = state.chip[0], state.zones[0]
    set_idle(chip)
    chip.alu_elapsed_ns = chip.dram_elapsed_ns = 0.0
    chip.dram_pace = chip.dram_slowdown = 1.0
    chip.cohorts = chip.kernels = chip.blits = chip.unused_kernel = chip.arrivals = 0
    chip.spare_kernel = chip.first_waiting = chip.first_ended = NONE
    chip.zones = chip.partitions = 1
    zone.cus = state.numbers[0].compute_units
    zone.free_slots = zone.free_lds = 1.0
    zone.lds_set_aside_bytes = INFINITY
    zone.cohorts = zone.partition = 0


@compiled
def set_idle(chip: Chip) -> None:
    chip.dram_load = chip.slots_held = 0.0
    chip.alu_due_ns = chip.dram_due_ns = INFINITY
    chip.changed = False


@compiled
def partition_chip(state: State, edges: Vector[float]) -> None:
    """Split the cleared chip. Each partition gets its share of the CUs, and at least one."""
    cus, taken = state.zones[0].cus, 0.0
    state.chip[0].zones = state.chip[0].partitions = len(edges)
    for number in range(len(edges)):
        edge = min(
            max(floor(edges[number] * cus + 0.5), taken + 1), cus - (len(edges) - 1 - number)
        )
        zone = state.zones[number]
        zone.cus, zone.partition, zone.cohorts = edge - taken, number, 0
        zone.free_slots = zone.free_lds = 1.0
        zone.lds_set_aside_bytes, taken = INFINITY, edge


@compiled
def add_kernel(state: State, row: int, kind: int, dispatcher: int, partition: int) -> None:
    """Put a kernel at the back of the line for slots."""
    chip = state.chip[0]
    index = chip.spare_kernel
    if index == NONE:
        index = chip.unused_kernel
        chip.unused_kernel += 1
        state.kernels[index].ranked, state.kernels[index].wave_load = index, 0.0
    else:
        chip.spare_kernel = state.kernels[index].next
    kernel = state.kernels[index]
    kernel.row, kernel.kind, kernel.dispatcher, kernel.partition = row, kind, dispatcher, partition
    kernel.pending = state.costs[kind].groups
    kernel.arrived_ns, kernel.refills = state.loop[0].now_ns, False
    kernel.arrival, chip.arrivals = chip.arrivals, chip.arrivals + 1
    kernel.cohorts = 0
    kernel.next = NONE
    # A kernel that only joins the line changes no rate.
    is_next = chip.first_waiting == NONE and _has_room(state, state.costs[kind])
    chip.changed |= is_next or chip.partitions > 1
    if chip.first_waiting == NONE:
        chip.first_waiting = index
    else:
        state.kernels[chip.last_waiting].next = index
    chip.last_waiting = index
    chip.kernels += 1
    chip.blits += state.costs[kind].is_blit


@compiled
def place(state: State, index: int, ahead: int) -> None:
    """Give a kernel free slots. Once it has all, unlink it from *ahead*, the one before it."""
    chip, kernel = state.chip[0], state.kernels[index]
    cost = state.costs[kernel.kind]
    room = 0.0
    for number in range(chip.zones):
        zone = state.zones[number]
        zone.room = zone.added = _room(zone, cost) if zone.partition == kernel.partition else 0.0
        room += zone.cus * zone.room
    if room > kernel.pending:
        for number in range(chip.zones):
            _set_added(state.zones[number], cost, 0.0)
        crowded = _crowd(state, cost, kernel.pending) if _may_crowd(state, kernel) else 0.0
        _spread(state, cost, kernel.pending - crowded)
    kernel.pending = max(0.0, kernel.pending - room)
    for number in range(chip.zones):
        if state.zones[number].added > 0:
            _move_in(state, index, number)
    if kernel.pending > 0:
        return
    if ahead == NONE:
        chip.first_waiting = kernel.next
    else:
        state.kernels[ahead].next = kernel.next
    if chip.last_waiting == index:
        chip.last_waiting = ahead


@compiled
def _has_room(state: State, cost: Cost) -> bool:
    room = 0.0
    for number in range(state.chip[0].zones):
        room += _room(state.zones[number], cost)
    return room > 0


@compiled
def _room(zone: Zone, cost: Cost) -> float:
    """Return how many more work-groups fit on each CU of the zone."""
    if zone.cohorts == 0:
        return cost.groups_per_cu if zone.cus > 0 else 0.0
    by_slots = floor(zone.free_slots / cost.slot_share)
    if cost.lds_share > 0:
        if zone.lds_set_aside_bytes < cost.lds_needed_bytes:
            return 0.0
        by_slots = min(by_slots, floor(zone.free_lds / cost.lds_share))
    return min(by_slots, cost.groups_per_cu)


@compiled
def _may_crowd(state: State, kernel: Kernel) -> bool:
    """Return whether the device crowds a kernel that waited for others' slots, and this one did."""
    if state.numbers[0].crowding_groups + state.costs[kernel.kind].lds_needed_bytes == 0:
        return False
    return kernel.arrived_ns < state.loop[0].now_ns and not kernel.refills


@compiled
def _crowd(state: State, cost: Cost, groups: float) -> float:
    """Put work-groups that have waited for slots on few CUs. Return how many are placed.

    The slots of a zone do not really come free at one instant, and those that wait take the first.
    So they land as if at random, and a kernel lasts as long as its fullest CU. If they wait for a
    CU to run empty, the first that does gets all that it can hold.
    """
    hw = state.numbers[0]
    number, _ = _emptiest(state)
    zone, even = state.zones[number], groups / _cus_with_room(state)
    each = floor(even + hw.crowding_groups / math.sqrt(cost.waves) + 0.5)
    if zone.lds_set_aside_bytes < cost.lds_needed_bytes:
        each = groups
    each = min(each, groups, zone.room)
    if each <= ceil(even):
        return 0.0
    if floor(groups / each) < zone.cus:
        _split(state, number, floor(groups / each))
    _set_added(zone, cost, each)
    return each * zone.cus


@compiled
def _cus_with_room(state: State) -> float:
    cus = 0.0
    for number in range(state.chip[0].zones):
        if state.zones[number].room > 0:
            cus += state.zones[number].cus
    return cus


@compiled
def _spread(state: State, cost: Cost, groups: float) -> None:
    """Raise each zone's `added` as if *groups* went, one by one, to the CU with most free slots."""
    if state.chip[0].zones > FEW_ZONES:
        groups = _fill_to_level(state, cost, groups)
    while groups > 0:
        number, lead = _emptiest(state)
        zone = state.zones[number]
        if groups < zone.cus:
            _split(state, number, groups)
        layers = min(floor(groups / zone.cus), zone.room - zone.added)
        if lead < INFINITY:
            layers = min(layers, max(1.0, floor(lead / cost.slot_share)))
        _set_added(zone, cost, zone.added + layers)
        groups -= layers * zone.cus


@compiled
def _fill_to_level(state: State, cost: Cost, groups: float) -> float:
    """Do most of that at once, by lowering a level of free slots. Return the groups that remain.

    Each step is so small that the groups would suffice even if every CU with room were above it.
    """
    layers, level = 0.0, state.zones[_emptiest(state)[0]].still_free
    while True:
        level, open_cus = level - layers * cost.slot_share, 0.0
        for number in range(state.chip[0].zones):
            zone = state.zones[number]
            if zone.still_free > level:
                more = min(
                    ceil((zone.still_free - level) / cost.slot_share), zone.room - zone.added
                )
                _set_added(zone, cost, zone.added + more)
                groups -= more * zone.cus
            if zone.added < zone.room:
                open_cus += zone.cus
        layers = floor(groups / open_cus)
        if not layers > 0:
            return groups


@compiled
def _set_added(zone: Zone, cost: Cost, added: float) -> None:
    zone.added = added
    zone.still_free = zone.free_slots - added * cost.slot_share if added < zone.room else -INFINITY


@compiled
def _emptiest(state: State) -> tuple[int, float]:
    """Return the zone with room that has most free slots, and its lead over the next."""
    best, most, second = NONE, -INFINITY, -INFINITY
    for number in range(state.chip[0].zones):
        free = state.zones[number].still_free
        second = max(second, min(free, most))
        best, most = number if free > most else best, max(most, free)
    return best, most - second


@compiled
def _split(state: State, number: int, cus: float) -> None:
    """Keep *cus* CUs in a zone, and move the others to a new zone with the same work-groups."""
    chip = state.chip[0]
    twin = 0
    while twin < chip.zones and state.zones[twin].cus > 0:
        twin += 1
    chip.zones = max(chip.zones, twin + 1)
    state.zones[twin] = state.zones[number]
    state.zones[twin].cus -= cus
    state.zones[number].cus = cus
    for index in range(chip.cohorts):
        cohort = state.cohorts[index]
        if cohort.zone == number:
            state.cohorts[chip.cohorts] = cohort
            state.cohorts[chip.cohorts].zone = twin
            state.zones[twin].resident = chip.cohorts
            state.kernels[cohort.kernel].cohorts += 1
            chip.cohorts += 1


@compiled
def _move_in(state: State, index: int, number: int) -> None:
    chip, kernel, zone = state.chip[0], state.kernels[index], state.zones[number]
    cost = state.costs[kernel.kind]
    if cost.lds_set_aside_bytes > 0 and zone.cohorts == 0:
        zone.lds_set_aside_bytes = cost.lds_set_aside_bytes
    zone.free_slots -= zone.added * cost.slot_share
    zone.free_lds -= zone.added * cost.lds_share
    if kernel.pending > 0 and zone.cohorts > 0 and state.cohorts[zone.resident].kernel == index:
        # Only a kernel's last work-groups decide when it ends, so earlier ones can be pooled.
        cohort = state.cohorts[zone.resident]
        done = (1 - cohort.left) * cohort.running
        set_groups(cohort, cost, cohort.groups + zone.added)
        cohort.left = 1 - done / cohort.running
        return
    cohort = state.cohorts[chip.cohorts]
    cohort.kernel, cohort.kind, cohort.zone = index, kernel.kind, number
    cohort.left = cohort.issuing = 1.0
    set_groups(cohort, cost, zone.added)
    zone.resident = chip.cohorts
    zone.cohorts += 1
    kernel.cohorts += 1
    chip.cohorts += 1


@compiled
def set_groups(cohort: Cohort, cost: Cost, groups: float) -> None:
    cohort.groups, cohort.running = groups, min(groups, cost.most_running)


@compiled
def merge_zones(state: State, partition: int) -> None:
    """Join the zones that are empty, and those that hold only a kernel still being placed."""
    chip = state.chip[0]
    empty = filling = NONE
    for number in range(chip.zones):
        zone = state.zones[number]
        if zone.partition != partition:
            continue
        if zone.cohorts == 0 and zone.cus > 0:
            if empty == NONE:
                empty = number
            else:
                state.zones[empty].cus += zone.cus
                zone.cus = 0.0
        elif zone.cohorts == 1 and is_being_placed(state, state.cohorts[zone.resident]):
            if filling == NONE:
                filling = number
            elif zone.free_slots == state.zones[filling].free_slots:
                _absorb(state, state.zones[filling], zone)
    while state.zones[chip.zones - 1].cus == 0:
        chip.zones -= 1


@compiled
def _absorb(state: State, kept: Zone, other: Zone) -> None:
    chip, gone = state.chip[0], other.resident
    cohort = state.cohorts[kept.resident]
    work = cohort.left * kept.cus + state.cohorts[gone].left * other.cus
    kept.cus += other.cus
    cohort.left = work / kept.cus
    state.kernels[cohort.kernel].cohorts -= 1
    other.cus, other.cohorts = 0.0, 0
    chip.cohorts -= 1
    for index in range(gone, chip.cohorts):
        state.cohorts[index] = state.cohorts[index + 1]
        state.zones[state.cohorts[index].zone].resident = index
