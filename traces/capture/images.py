"""The sizes of OpenCL images."""

import re

_CHANNELS = {
    **dict.fromkeys(("R", "A", "INTENSITY", "LUMINANCE", "DEPTH"), 1),
    **dict.fromkeys(("RG", "RA", "Rx"), 2),
    **dict.fromkeys(("RGB", "RGx", "sRGB"), 3),
    **dict.fromkeys(("RGBA", "BGRA", "ARGB", "ABGR", "RGBx", "sRGBA", "sBGRA", "sRGBx"), 4),
}
# These types hold all channels of a pixel in one word.
_PACKED_BYTES = {"SHORT_565": 2, "SHORT_555": 2, "INT_101010": 4, "INT24": 4}
_CHANNEL_BYTES = {"INT8": 1, "INT16": 2, "HALF_FLOAT": 2, "INT32": 4, "FLOAT": 4}


def pixel_bytes(image_format: str) -> int:
    """Return the size of a pixel of a format such as `CL_RGBA,CL_FLOAT`, or 0 if it is unknown."""
    order, data_type = [*re.findall(r"CL_(\w+)", image_format), "", ""][:2]
    packed = next((size for name, size in _PACKED_BYTES.items() if name in data_type), 0)
    channel = next((size for name, size in _CHANNEL_BYTES.items() if name in data_type), 0)
    return packed or _CHANNELS.get(order, 0) * channel


def image_extent(kind: str, width: int, height: int, depth: int, layers: int) -> list[int]:
    """Return the dimensions that count for a *kind* of image. The others may hold anything."""
    count = 3 if "3D" in kind else 2 if "2D" in kind else 1
    return [width, height, depth][:count] + [layers] * ("ARRAY" in kind)
