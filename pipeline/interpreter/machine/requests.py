"""Counting and logging what a wave asks of memory."""

from wavecast.interpreter.machine import native
from wavecast.interpreter.machine.arithmetic import ones
from wavecast.interpreter.machine.lanes import Lanes
from wavecast.interpreter.machine.tables import (
    ADDRESS_MASK,
    LOCAL_REGION,
    MOST_LANES,
    MOST_LINE_BYTES,
    MOST_PIECES,
    OFFSET_MASK,
    PRIVATE_REGION,
    REGION_BITS,
    SEEN_SLOTS,
    Access,
    Array,
    Log,
    Record,
)
from wavecast.models.compiled.compiler import compiled

BANKS = 32
"""Local memory serves this many lanes, and as many words, in a cycle."""
_LINE_MASKS = MOST_LINE_BYTES // 64

_FINGERPRINT_MASK = (1 << 56) - 1


@compiled
def gather(
    state: Record, registers: Array, regions: Array, op: Record, site: Record, lanes: Lanes
) -> None:
    """List the pieces of a request. One for local memory is counted here, and has no pieces."""
    pointer, origin = lanes.base + op.a, registers[lanes.base + op.b]
    count = native.count_ones(lanes.active)
    if count == lanes.end - lanes.first:
        for piece in range(count):
            address = native.add(registers[pointer + lanes.first + piece], origin)
            state.addresses[piece] = address & ADDRESS_MASK
    else:
        left = lanes.active
        for piece in range(count):
            address = native.add(registers[pointer + native.trailing_zeros(left)], origin)
            state.addresses[piece], left = address & ADDRESS_MASK, left & native.subtract(left, 1)
    lowest, highest = _bounds(state, 0, count)
    state.pieces, state.piece_bytes = count, site.bytes
    site.uniform += lowest == highest
    site.fingerprint = (31 * site.fingerprint + lowest + 7 * highest) & _FINGERPRINT_MASK
    region = lowest >> REGION_BITS
    if region == LOCAL_REGION:
        split = native.count_ones(lanes.active & ones(BANKS))
        site.cycles += _bank_cycles(state, site, 0, split) + _bank_cycles(state, site, split, count)
        state.pieces = 0
    elif region == PRIVATE_REGION:
        _interleave(state, lanes.active)
    else:
        state.global_accesses += count
        if highest + site.bytes > (region << REGION_BITS) + regions[region].size:
            for piece in range(count):
                address = state.addresses[piece]
                size = regions[address >> REGION_BITS].size
                state.outside_accesses += (address & OFFSET_MASK) + site.bytes > size


@compiled
def _bounds(state: Record, first: int, end: int) -> tuple[int, int]:
    lowest, highest = ADDRESS_MASK, 0
    for piece in range(first, end):
        lowest, highest = min(lowest, state.addresses[piece]), max(highest, state.addresses[piece])
    return lowest, highest


@compiled
def _bank_cycles(state: Record, site: Record, first: int, end: int) -> int:
    """Return how many words the busiest bank serves for these pieces."""
    size, is_shared = site.bytes, site.access != Access.ATOMIC
    lowest, highest = _bounds(state, first, end)
    if first == end or (is_shared and ((highest + size - 1) >> 2) - (lowest >> 2) < BANKS):
        return min(end - first, 1)
    for bank in range(BANKS):
        state.bank_depths[bank] = 0
    stamp, deepest = state.stamp + 1, 0
    state.stamp = stamp
    for piece in range(first, end):
        address = state.addresses[piece]
        for word in range(address >> 2, (address + size + 3) >> 2):
            # There is a slot for each word of the largest local memory.
            if not is_shared or state.seen_stamps[word & SEEN_SLOTS - 1] != stamp:
                state.seen_stamps[word & SEEN_SLOTS - 1] = stamp
                state.bank_depths[word & BANKS - 1] += 1
                deepest = max(deepest, state.bank_depths[word & BANKS - 1])
    return deepest


@compiled
def _interleave(state: Record, active: int) -> None:
    """Turn offsets in each lane's private memory into the addresses of GCN's scratch.

    There, the same word of all lanes lies side by side.
    """
    for piece in range(state.pieces):
        state.lane_addresses[piece] = state.addresses[piece] & 0xFFFFFFFF
    piece = count = 0
    for lane in range(MOST_LANES):
        if active >> lane & 1:
            start = state.lane_addresses[piece]
            piece += 1
            for word in range((state.piece_bytes + 3) >> 2):
                scratch = (((start >> 2) + word) * state.wave_size + lane) * 4
                state.addresses[count] = PRIVATE_REGION << REGION_BITS | scratch
                count += 1
    state.pieces, state.piece_bytes = count, min(state.piece_bytes, 4)


@compiled
def count_lines(state: Record) -> int:
    """Return how many distinct lines of the request size the pieces touch."""
    shift, size = state.request_shift, state.piece_bytes
    # If the addresses never fall, each can share lines only with the one before it.
    count, falls = ((state.addresses[0] + size - 1) >> shift) - (state.addresses[0] >> shift) + 1, 0
    for piece in range(1, state.pieces):
        before, address = state.addresses[piece - 1], state.addresses[piece]
        falls |= address - before
        counted = max((address >> shift) - 1, (before + size - 1) >> shift)
        count += ((address + size - 1) >> shift) - counted
    if falls >= 0:
        return int(count)
    _forget(state)
    latest = -1
    for piece in range(state.pieces):
        address = state.addresses[piece]
        for line in range(address >> shift, ((address + size - 1) >> shift) + 1):
            if line != latest:
                _number(state, line)
                latest = line
    return int(state.distinct)


@compiled
def log_request(state: Record, log: Log, number: int, site: Record, wave: Record) -> None:
    start = state.logged_lines
    if start + MOST_PIECES > len(log.lines):
        return
    if site.access == Access.ATOMIC:
        count = state.pieces
        for piece in range(count):
            log.lines[start + piece] = state.addresses[piece]
            log.line_filled[start + piece] = min(state.piece_bytes, 1 << state.line_shift)
    else:
        count = _log_lines(state, log.lines, log.line_filled)
    request = log.requests[state.logged_requests]
    request.site, request.group, request.wave = number, state.group, wave.number
    request.step, request.lines = wave.step, count
    state.logged_requests += 1
    state.logged_lines += count


@compiled
def _log_lines(state: Record, lines: Array, filled: Array) -> int:
    """Append the pieces' distinct lines to the log, and return how many there are."""
    shift, start = state.line_shift, state.logged_lines
    # A mask tells which bytes are covered in a line, or in 64 bytes of a longer one.
    span = min(1 << shift, 64)
    latest, number, count = -1, 0, 0
    _forget(state)
    piece, pieces, piece_bytes = 0, state.pieces, state.piece_bytes
    while piece < pieces:
        address = state.addresses[piece]
        end = address + piece_bytes
        piece += 1
        # Pieces that touch or overlap are taken as one, as most requests' are.
        while piece < pieces and address <= state.addresses[piece] <= end:
            end = max(end, state.addresses[piece] + piece_bytes)
            piece += 1
        while address < end:
            if address >> shift != latest:
                latest = address >> shift
                number = _number(state, latest)
            if number == count:
                lines[start + count], filled[start + count] = latest << shift, 0
                for mask in range(_LINE_MASKS):
                    state.covered[count * _LINE_MASKS + mask] = 0
                count += 1
            size = min(end, (address | span - 1) + 1) - address
            mask = number * _LINE_MASKS + ((address - (latest << shift)) >> 6)
            added = ones(size) << (address & span - 1) & ~state.covered[mask]
            state.covered[mask] |= added
            filled[start + number] += native.count_ones(added)
            address += size
    return count


@compiled
def _forget(state: Record) -> None:
    state.stamp += 1
    state.distinct = 0


@compiled
def _number(state: Record, line: int) -> int:
    """Number the distinct lines in the order in which they are first seen, with a hash table."""
    slot = native.multiply(line, 0x61C8864680B583EB) >> 50 & SEEN_SLOTS // 4 - 1
    while state.seen_stamps[slot] == state.stamp:
        if state.seen_keys[slot] == line:
            return int(state.seen_numbers[slot])
        slot = slot + 1 & SEEN_SLOTS - 1
    state.seen_stamps[slot], state.seen_keys[slot] = state.stamp, line
    state.seen_numbers[slot] = state.distinct
    state.distinct += 1
    return int(state.distinct - 1)
