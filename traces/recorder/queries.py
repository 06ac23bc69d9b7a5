"""The OpenCL queries that `--as-device` answers, and how an answer meets the real device's."""

import struct
from enum import StrEnum
from typing import Any, NamedTuple


class Rule(StrEnum):
    """The letters are those that `layer/answers.c` reads."""

    REPLACE = "="
    AT_MOST = "<"
    """The smaller of the two, so that the real device can honour a limit."""
    AT_LEAST = ">"
    COMMON_BITS = "&"
    COMMON_WORDS = "w"
    APPEND = "+"


class Query(NamedTuple):
    code: int
    layout: str
    """The `struct` letter of each number in the answer, or `s` for text."""
    rule: Rule
    asked_of: str = "d"
    """A device, a platform or a kernel, by its first letter. `x` is a setting of the layer."""

    def line(self, value: Any) -> str:
        """Return the query's line in the layer's table."""
        if self.layout == _TEXT:
            data = f"{value}\0".encode(errors="replace")
        else:
            numbers = value if isinstance(value, list) else [value]
            largest = 256 ** struct.calcsize(self.layout) - 1
            data = b"".join(struct.pack(self.layout, min(int(n), largest)) for n in numbers)
        return f"{self.asked_of} {self.code:x} {self.rule} {data.hex()}\n"


_TEXT, _UINT, _ULONG, _SIZE = "s", "I", "Q", "N"
VECTOR_TYPES = ("CHAR", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE")

QUERIES = {
    "TYPE": Query(0x1000, _ULONG, Rule.REPLACE),
    "VENDOR_ID": Query(0x1001, _UINT, Rule.REPLACE),
    "MAX_COMPUTE_UNITS": Query(0x1002, _UINT, Rule.REPLACE),
    "MAX_WORK_GROUP_SIZE": Query(0x1004, _SIZE, Rule.AT_MOST),
    "MAX_WORK_ITEM_SIZES": Query(0x1005, _SIZE, Rule.AT_MOST),
    **{
        # A width of 0 says that the real device has no doubles.
        f"{kind}_VECTOR_WIDTH_{name}": Query(
            first + index, _UINT, Rule.AT_MOST if name == "DOUBLE" else Rule.REPLACE
        )
        for kind, first in (("PREFERRED", 0x1006), ("NATIVE", 0x1036))
        for index, name in enumerate(VECTOR_TYPES)
    },
    "MAX_CLOCK_FREQUENCY": Query(0x100C, _UINT, Rule.REPLACE),
    "MAX_READ_IMAGE_ARGS": Query(0x100E, _UINT, Rule.AT_MOST),
    "MAX_WRITE_IMAGE_ARGS": Query(0x100F, _UINT, Rule.AT_MOST),
    "MAX_MEM_ALLOC_SIZE": Query(0x1010, _ULONG, Rule.AT_MOST),
    "IMAGE2D_MAX_WIDTH": Query(0x1011, _SIZE, Rule.AT_MOST),
    "IMAGE2D_MAX_HEIGHT": Query(0x1012, _SIZE, Rule.AT_MOST),
    "IMAGE3D_MAX_WIDTH": Query(0x1013, _SIZE, Rule.AT_MOST),
    "IMAGE3D_MAX_HEIGHT": Query(0x1014, _SIZE, Rule.AT_MOST),
    "IMAGE3D_MAX_DEPTH": Query(0x1015, _SIZE, Rule.AT_MOST),
    "MAX_PARAMETER_SIZE": Query(0x1017, _SIZE, Rule.AT_MOST),
    "MAX_SAMPLERS": Query(0x1018, _UINT, Rule.AT_MOST),
    "MEM_BASE_ADDR_ALIGN": Query(0x1019, _UINT, Rule.AT_LEAST),
    "SINGLE_FP_CONFIG": Query(0x101B, _ULONG, Rule.COMMON_BITS),
    "GLOBAL_MEM_CACHE_TYPE": Query(0x101C, _UINT, Rule.REPLACE),
    "GLOBAL_MEM_CACHELINE_SIZE": Query(0x101D, _UINT, Rule.REPLACE),
    "GLOBAL_MEM_CACHE_SIZE": Query(0x101E, _ULONG, Rule.REPLACE),
    "GLOBAL_MEM_SIZE": Query(0x101F, _ULONG, Rule.AT_MOST),
    "MAX_CONSTANT_BUFFER_SIZE": Query(0x1020, _ULONG, Rule.AT_MOST),
    "MAX_CONSTANT_ARGS": Query(0x1021, _UINT, Rule.AT_MOST),
    "LOCAL_MEM_TYPE": Query(0x1022, _UINT, Rule.REPLACE),
    "LOCAL_MEM_SIZE": Query(0x1023, _ULONG, Rule.AT_MOST),
    "EXECUTION_CAPABILITIES": Query(0x1029, _ULONG, Rule.COMMON_BITS),
    "QUEUE_PROPERTIES": Query(0x102A, _ULONG, Rule.COMMON_BITS),
    "NAME": Query(0x102B, _TEXT, Rule.REPLACE),
    "VENDOR": Query(0x102C, _TEXT, Rule.REPLACE),
    "DRIVER_VERSION": Query(0x102D, _TEXT, Rule.APPEND),
    "EXTENSIONS": Query(0x1030, _TEXT, Rule.COMMON_WORDS),
    "DOUBLE_FP_CONFIG": Query(0x1032, _ULONG, Rule.COMMON_BITS),
    "HALF_FP_CONFIG": Query(0x1033, _ULONG, Rule.COMMON_BITS),
    "PREFERRED_VECTOR_WIDTH_HALF": Query(0x1034, _UINT, Rule.REPLACE),
    "HOST_UNIFIED_MEMORY": Query(0x1035, _UINT, Rule.REPLACE),
    "NATIVE_VECTOR_WIDTH_HALF": Query(0x103C, _UINT, Rule.REPLACE),
    "SVM_CAPABILITIES": Query(0x1053, _ULONG, Rule.COMMON_BITS),
    "PREFERRED_WORK_GROUP_SIZE_MULTIPLE": Query(0x1067, _SIZE, Rule.REPLACE),
    # cl_nv_device_attribute_query
    "COMPUTE_CAPABILITY_MAJOR_NV": Query(0x4000, _UINT, Rule.REPLACE),
    "COMPUTE_CAPABILITY_MINOR_NV": Query(0x4001, _UINT, Rule.REPLACE),
    "REGISTERS_PER_BLOCK_NV": Query(0x4002, _UINT, Rule.REPLACE),
    "WARP_SIZE_NV": Query(0x4003, _UINT, Rule.REPLACE),
    "GPU_OVERLAP_NV": Query(0x4004, _UINT, Rule.REPLACE),
    "KERNEL_EXEC_TIMEOUT_NV": Query(0x4005, _UINT, Rule.REPLACE),
    "INTEGRATED_MEMORY_NV": Query(0x4006, _UINT, Rule.REPLACE),
    "ATTRIBUTE_ASYNC_ENGINE_COUNT_NV": Query(0x4007, _UINT, Rule.REPLACE),
    "PCI_BUS_ID_NV": Query(0x4008, _UINT, Rule.REPLACE),
    "PCI_SLOT_ID_NV": Query(0x4009, _UINT, Rule.REPLACE),
    "PCI_DOMAIN_ID_NV": Query(0x400A, _UINT, Rule.REPLACE),
    # cl_amd_device_attribute_query
    "PREFERRED_WORK_GROUP_SIZE_AMD": Query(0x4030, _SIZE, Rule.REPLACE),
    "MAX_WORK_GROUP_SIZE_AMD": Query(0x4031, _SIZE, Rule.REPLACE),
    "PREFERRED_CONSTANT_BUFFER_SIZE_AMD": Query(0x4033, _SIZE, Rule.REPLACE),
    "PCIE_ID_AMD": Query(0x4034, _UINT, Rule.REPLACE),
    "PROFILING_TIMER_OFFSET_AMD": Query(0x4036, _ULONG, Rule.REPLACE),
    "TOPOLOGY_AMD": Query(0x4037, _UINT, Rule.REPLACE),
    "BOARD_NAME_AMD": Query(0x4038, _TEXT, Rule.REPLACE),
    "GLOBAL_FREE_MEMORY_AMD": Query(0x4039, _SIZE, Rule.REPLACE),
    "SIMD_PER_COMPUTE_UNIT_AMD": Query(0x4040, _UINT, Rule.REPLACE),
    "SIMD_WIDTH_AMD": Query(0x4041, _UINT, Rule.REPLACE),
    "SIMD_INSTRUCTION_WIDTH_AMD": Query(0x4042, _UINT, Rule.REPLACE),
    "WAVEFRONT_WIDTH_AMD": Query(0x4043, _UINT, Rule.REPLACE),
    "GLOBAL_MEM_CHANNELS_AMD": Query(0x4044, _UINT, Rule.REPLACE),
    "GLOBAL_MEM_CHANNEL_BANKS_AMD": Query(0x4045, _UINT, Rule.REPLACE),
    "GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD": Query(0x4046, _UINT, Rule.REPLACE),
    "LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD": Query(0x4047, _UINT, Rule.REPLACE),
    "LOCAL_MEM_BANKS_AMD": Query(0x4048, _UINT, Rule.REPLACE),
    "THREAD_TRACE_SUPPORTED_AMD": Query(0x4049, _UINT, Rule.REPLACE),
    "GFXIP_MAJOR_AMD": Query(0x404A, _UINT, Rule.REPLACE),
    "GFXIP_MINOR_AMD": Query(0x404B, _UINT, Rule.REPLACE),
    "AVAILABLE_ASYNC_QUEUES_AMD": Query(0x404C, _UINT, Rule.REPLACE),
    "MAX_REAL_TIME_COMPUTE_QUEUES_AMD": Query(0x404D, _UINT, Rule.REPLACE),
    "MAX_REAL_TIME_COMPUTE_UNITS_AMD": Query(0x404E, _UINT, Rule.REPLACE),
    # Of platforms and kernels
    "PLATFORM_VENDOR": Query(0x0903, _TEXT, Rule.REPLACE, "p"),
    "KERNEL_WORK_GROUP_SIZE": Query(0x11B0, _SIZE, Rule.AT_MOST, "k"),
    "KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE": Query(0x11B3, _SIZE, Rule.REPLACE, "k"),
    # The layer's settings, numbered as in layer/answers.h
    "provided_extensions": Query(1, _TEXT, Rule.REPLACE, "x"),
    "own_options": Query(2, _TEXT, Rule.REPLACE, "x"),
    "uneven_groups": Query(3, _UINT, Rule.REPLACE, "x"),
    "chosen_group_size": Query(4, _SIZE, Rule.REPLACE, "x"),
}
