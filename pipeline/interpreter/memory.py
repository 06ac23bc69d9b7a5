"""The memory of a launch: its buffers and images, its arguments, and the program's variables."""

import struct

import numpy as np

from wavecast.interpreter.contents import filled_memory, relocate
from wavecast.interpreter.kernel import (
    DISPATCH_PACKET,
    IMPLICIT_ARGUMENTS,
    KERNEL_ARGUMENTS,
    Kernel,
)
from wavecast.interpreter.layout import aligned
from wavecast.interpreter.machine.tables import (
    ARGUMENTS_REGION,
    FIRST_BUFFER_REGION,
    IMAGE,
    LOCAL_REGION,
    PRIVATE_REGION,
    REGION,
    REGION_BITS,
    REGIONS,
    TABLES_REGION,
    Array,
)
from wavecast.interpreter.textures import descriptor, image_record, sampler_bits
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Launch, Value

UNKNOWN_BUFFER_BYTES = 1 << 26
_LOCAL_ALIGNMENT = 16
_WIDEST_LOAD_BYTES = 64
"""The back end may widen a load of arguments past the last of them."""


def in_three_dimensions(sizes: tuple[int, ...], beyond: int = 1) -> tuple[int, ...]:
    return (*sizes, beyond, beyond, beyond)[:3]


class Memory:
    def __init__(self, kernel: Kernel, launch: Launch, waves: int, wave_size: int) -> None:
        if len(launch.arguments) != len(kernel.slots):
            raise InputError(
                f"the kernel takes {len(kernel.slots)} arguments, "
                f"but its launch has {len(launch.arguments)}"
            )
        self.regions = np.zeros(REGIONS, REGION)
        self.images = np.zeros(FIRST_BUFFER_REGION + len(kernel.slots), IMAGE)
        self.contents: dict[int, Array] = {}
        """By region."""
        self.argument_regions: dict[int, int] = {}
        """By the index of each buffer or image."""
        self._local_bytes = kernel.local_bytes
        self._descriptors, self._descriptors_at = b"", aligned(kernel.table_bytes, 64)
        self._write_arguments(kernel, launch, wave_size)
        self._relocate_pointers(launch)
        tables = self._add(TABLES_REGION, self._descriptors_at + len(self._descriptors))
        for offset, contents in (*kernel.tables, (self._descriptors_at, self._descriptors)):
            tables.data[offset : offset + len(contents)] = contents
        self._add(LOCAL_REGION, self._local_bytes)
        each = aligned(kernel.private_bytes, 4)
        self._add(PRIVATE_REGION, each * waves * wave_size)
        self.regions["size"][PRIVATE_REGION] = self.regions["lane_stride"][PRIVATE_REGION] = each

    def argument_bits(self, offset: int, size: int) -> int:
        return int.from_bytes(self.contents[ARGUMENTS_REGION][offset : offset + size], "little")

    def _add(self, region: int, size: int, path: str = "") -> Array:
        # The back end widens a load of bytes to their whole word.
        size = aligned(size, 4)
        try:
            self.contents[region] = memory = filled_memory(max(size, 4), path)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot map {size:,} bytes for the kernel: {error}") from None
        self.regions[region] = (memory.ctypes.data, size, 0, 0)
        return memory

    def _write_arguments(self, kernel: Kernel, launch: Launch, wave_size: int) -> None:
        end = max(map(sum, kernel.slots), default=KERNEL_ARGUMENTS)
        memory = self._add(ARGUMENTS_REGION, end + _WIDEST_LOAD_BYTES).data
        dimensions = len(launch.global_size)
        local = in_three_dimensions(launch.local_size or ())
        whole = [size % 2**32 for size in in_three_dimensions(launch.global_size)]
        offsets = [start % 2**32 for start in in_three_dimensions(launch.offset, 0)]
        # HSA's dispatch packet, and the arguments that Mesa adds, as libclc reads them.
        # The packet has a spare field, from which our own built-in functions read the wave size.
        packet = (dimensions, *local, wave_size, *whole)
        struct.pack_into("<2x5H3I", memory, DISPATCH_PACKET, *packet)
        struct.pack_into("<4I", memory, IMPLICIT_ARGUMENTS, dimensions, *offsets)
        for index, (offset, size) in enumerate(kernel.slots):
            value = launch.arguments[index]
            if value.kind == "scalar":
                data = bytes.fromhex(value.data)[:size]
            else:
                data = self._handle(index, value).to_bytes(8, "little")[:size]
            memory[offset : offset + len(data)] = data

    def _handle(self, index: int, value: Value) -> int:
        """Return what the kernel is given for an argument that is not a scalar."""
        if value.kind == "local":
            start = aligned(self._local_bytes, _LOCAL_ALIGNMENT)
            self._local_bytes = start + (value.size or 0)
            return start
        if not value.is_memory:
            return sampler_bits(value.sampler) if value.sampler else 0
        if value.same_as is None:
            region = FIRST_BUFFER_REGION + index
            self._add(region, value.size or UNKNOWN_BUFFER_BYTES, value.data)
        else:
            region = self.argument_regions[value.same_as]
        self.argument_regions[index] = region
        if not value.image:
            return region << REGION_BITS
        self.images[region] = image_record(value.image)
        start = self._descriptors_at + len(self._descriptors)
        self._descriptors += descriptor(region, value.image)
        return TABLES_REGION << REGION_BITS | start

    def _relocate_pointers(self, launch: Launch) -> None:
        starts = {
            region: launch.arguments[index].address
            for index, region in self.argument_regions.items()
            if launch.arguments[index].address
        }
        moves = {
            range(start, start + len(self.contents[region])): region << REGION_BITS
            for region, start in starts.items()
        }
        for region in starts:
            relocate(self.contents[region], moves)
