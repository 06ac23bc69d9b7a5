"""Images and samplers, as section 8 of the OpenCL 1.2 specification defines them."""

from wavecast.interpreter.machine import native
from wavecast.interpreter.machine.arithmetic import from_half, ones, signed, to_half
from wavecast.interpreter.machine.lanes import Lanes
from wavecast.interpreter.machine.memory import peek, poke
from wavecast.interpreter.machine.tables import REGION_BITS, Array, Channel, Op, Record
from wavecast.models.compiled.compiler import compiled

# The fields of a sampler, as in OpenCL C.
NORMALIZED, ADDRESSING, LINEAR = 0x1, 0xE, 0x20
CLAMP, REPEAT, MIRRORED_REPEAT = 4, 6, 8
TILE = 8
"""GCN stores an image in squares of this many texels a side."""
_ALPHA, _FAR = 3, 2.0**40


@compiled
def access_image(
    state: Record, registers: Array, regions: Array, images: Array, op: Record, lanes: Lanes
) -> None:
    """Read or write one channel, or list the texels of a request as its pieces."""
    number = registers[lanes.base + op.a + lanes.first]
    number = number if number < len(images) else 0
    image, region = images[number], regions[number]
    state.pieces, state.piece_bytes = 0, image.texel_bytes
    region.was_read |= op.code == Op.READ_CHANNEL
    for lane in range(lanes.first, lanes.end):
        if not lanes.active >> lane & 1:
            continue
        at = lanes.base + lane
        sampler = CLAMP if op.code == Op.WRITE_CHANNEL else registers[op.b + at]
        taps, blend, value = 1 << image.dimensions if sampler & LINEAR else 1, 0.0, 0
        for tap in range(taps):
            texel, tiled, weight = _tap(registers, image, op, at, sampler, tap)
            place = region.start + texel * image.texel_bytes
            if texel < 0 or (texel + 1) * image.texel_bytes > region.size:
                place = 0
            if op.code == Op.READ_CHANNEL:
                value = _read(image, place, op.detail + 0)
                blend += weight * native.from_single(value)
            elif place and op.code == Op.WRITE_CHANNEL:
                _write(image, place, op.detail + 0, registers[op.b + at])
            elif place:
                state.addresses[state.pieces] = number << REGION_BITS | tiled * image.texel_bytes
                state.pieces += 1
        if op.code == Op.READ_CHANNEL:
            registers[op.result + at] = native.to_single(blend) if taps > 1 else value


@compiled
def _tap(
    registers: Array, image: Record, op: Record, at: int, sampler: int, tap: int
) -> tuple[int, int, float]:
    """Return a texel's number by rows (-1 on the border), its number by tiles, and its weight."""
    x = y = z = 0
    weight = 1.0
    for axis in range(3):
        coordinate = registers[(op.c if axis == 0 else op.d if axis == 1 else op.e) + at]
        position, size = native.from_double(coordinate), image.extent[axis]
        position = native.minimum(native.maximum(position, -_FAR), _FAR)
        if axis < image.dimensions:
            index, share = _along(position, size, sampler, tap >> axis & 1)
        else:
            index, share = max(0, min(int(native.rint(position)), size - 1)), 1.0
        x, y, z, weight = y, z, index, weight * share
    width, height = image.extent[0], image.extent[1]
    texel = -1 if x < 0 or y < 0 or z < 0 else (z * height + y) * width + x
    if image.dimensions == 1:
        return texel, texel, weight
    tile = (z * ((height + TILE - 1) // TILE) + y // TILE) * (
        (width + TILE - 1) // TILE
    ) + x // TILE
    return texel, (tile * TILE + y % TILE) * TILE + x % TILE, weight


@compiled
def _along(position: float, size: int, sampler: int, is_upper: int) -> tuple[int, float]:
    """Return a tap's index along one axis, or -1 on the border, and its weight."""
    addressing, share = sampler & ADDRESSING, 1.0
    if addressing == REPEAT:
        position -= native.floor(position)
    elif addressing == MIRRORED_REPEAT:
        position = abs(position - 2 * native.rint(position / 2))
    if sampler & NORMALIZED:
        position = native.from_single(native.to_single(position * size))
    if sampler & LINEAR:
        position -= 0.5
        fraction = position - native.floor(position)
        share = fraction if is_upper else 1 - fraction
    index = int(native.floor(max(-2.0, min(position, size + 1.0)))) + is_upper
    if addressing == REPEAT:
        index += size if index < 0 else -size if index >= size else 0
    if addressing == CLAMP and not 0 <= index < size:
        return -1, share
    return max(0, min(index, size - 1)), share


@compiled
def _read(image: Record, place: int, channel: int) -> int:
    position, size, kind = image.positions[channel], image.channel_bytes, image.channel
    is_integer = kind == Channel.SIGNED or kind == Channel.UNSIGNED
    if position < 0 and channel == _ALPHA:
        return 1 if is_integer else int(native.to_single(1.0))
    if position < 0 or not place:
        return 0
    raw = peek(place + position * size, size)
    if size == 4 or kind == Channel.UNSIGNED:
        return raw
    if kind == Channel.SIGNED:
        return signed(raw, 8 * size) & ones(32)
    if kind == Channel.SNORM:
        return int(native.to_single(max(signed(raw, 8 * size) / ones(8 * size - 1), -1.0)))
    return int(native.to_single(raw / ones(8 * size) if kind == Channel.UNORM else from_half(raw)))


@compiled
def _write(image: Record, place: int, channel: int, value: int) -> None:
    position, size, kind = image.positions[channel], image.channel_bytes, image.channel
    is_signed = kind == Channel.SIGNED or kind == Channel.SNORM
    most = ones(8 * size - is_signed)
    if kind == Channel.UNORM or kind == Channel.SNORM:
        share = native.minimum(native.maximum(native.from_single(value), -1.0 * is_signed), 1.0)
        value = int(native.rint(share * most))
    elif kind != Channel.FLOAT:
        value = max(-most - 1, min(signed(value, 32) if is_signed else value, most))
    elif size == 2:
        value = to_half(native.from_single(value))
    if position >= 0:
        poke(place + position * size, size, value)
