"""The launch geometry and memory layout on which the CUDA kernel and its launcher agree."""

from typing import Any

Tables = tuple[Any, Any, Any]
"""The kernel's arguments: a Program, a State and a Batch."""

WARP = 32
WORD_BYTES = 8
BLOCK = 64
BLOCKS_PER_SM = 4
"""With more blocks each thread gets fewer registers, and the kernel runs no faster."""
