"""OpenCL's image formats and samplers, as the machine and `builtins/images.cl` expect them."""

import struct
from typing import Any

from wavecast.interpreter.machine.images import LINEAR
from wavecast.interpreter.machine.tables import Channel
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Image, Sampler

_ADDRESS_NONE, _FILTER_LINEAR = 0x1130, 0x1141
_2D, _3D, _2D_ARRAY, _1D_ARRAY = 0x10F1, 0x10F2, 0x10F3, 0x10F5
# The channels in a texel, by cl_channel_order. I is all four, and L is all but alpha.
_ORDERS = {
    **dict(enumerate(["R", "A", "RG", "RA", "RGB", "RGBA", "BGRA", "ARGB", "I", "L"], 0x10B0)),
    0x10BD: "R",
    0x10C1: "RGBA",
    0x10C2: "BGRA",
    0x10C3: "ABGR",
}
# How a channel is stored, and in how many bytes, by cl_channel_type.
_CHANNELS = {
    0x10D0: (Channel.SNORM, 1),
    0x10D1: (Channel.SNORM, 2),
    0x10D2: (Channel.UNORM, 1),
    0x10D3: (Channel.UNORM, 2),
    0x10D7: (Channel.SIGNED, 1),
    0x10D8: (Channel.SIGNED, 2),
    0x10D9: (Channel.SIGNED, 4),
    0x10DA: (Channel.UNSIGNED, 1),
    0x10DB: (Channel.UNSIGNED, 2),
    0x10DC: (Channel.UNSIGNED, 4),
    0x10DD: (Channel.FLOAT, 2),
    0x10DE: (Channel.FLOAT, 4),
}


def sampler_bits(sampler: Sampler) -> int:
    """Return the constant by which OpenCL C would name this sampler."""
    addressing = (sampler.addressing - _ADDRESS_NONE) % 8 << 1
    return bool(sampler.normalized) | addressing | LINEAR * (sampler.filter == _FILTER_LINEAR)


def descriptor(region: int, image: Image) -> bytes:
    """Return the eight words that an image argument points to."""
    sizes = (image.width, image.height, image.depth, image.layers)
    return struct.pack("<7I4x", region, *sizes, image.channel_type, image.channel_order)


def image_record(image: Image) -> tuple[Any, ...]:
    """Return the image's row of the machine's table."""
    if image.channel_order not in _ORDERS or image.channel_type not in _CHANNELS:
        raise InputError(
            f"cannot run with an image of channel order {image.channel_order:#x} "
            f"and channel type {image.channel_type:#x}"
        )
    order, (channel, size) = _ORDERS[image.channel_order], _CHANNELS[image.channel_type]
    positions = {"I": [0, 0, 0, 0], "L": [0, 0, 0, -1]}.get(order, [*map(order.find, "RGBA")])
    dimensions, height, depth = {
        _2D: (2, image.height, 1),
        _3D: (3, image.height, image.depth),
        _2D_ARRAY: (2, image.height, image.layers),
        _1D_ARRAY: (1, image.layers, 1),
    }.get(image.type, (1, 1, 1))
    return dimensions, channel, size, size * len(order), (image.width, height, depth), positions
