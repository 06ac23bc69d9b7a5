"""The launch geometry and memory layout on which the CUDA kernel and its launcher agree."""

from typing import Any

Tables = tuple[Any, Any, Any]
"""The kernel's arguments: a Program, a State and a Batch."""

WARP = 32
WORD_BYTES = 8
BLOCK = WARP
"""A warp that has run its points makes room for another at once."""
BLOCKS_PER_SM = 24
"""The rate hardly depends on this: more warps push each other's tables out of the caches."""
