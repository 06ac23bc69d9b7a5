"""Running a kernel's LLVM IR a wave at a time, for its paths and its addresses.

`translate` turns the IR into operations on scalars, and `run_groups` runs those on the machine.
"""

from pathlib import Path

from wavecast.interpreter.kernel import Kernel
from wavecast.interpreter.machine.tables import (
    FIRST_BUFFER_REGION,
    PRIVATE_REGION,
    REGION_BITS,
    TABLES_REGION,
    Access,
    Space,
)
from wavecast.interpreter.running import Run, run_groups
from wavecast.interpreter.translation import translate

BUILTINS = Path(__file__).parent / "builtins"
"""The sources of the built-in functions that libclc lacks."""

__all__ = [
    "BUILTINS",
    "FIRST_BUFFER_REGION",
    "PRIVATE_REGION",
    "REGION_BITS",
    "TABLES_REGION",
    "Access",
    "Kernel",
    "Run",
    "Space",
    "run_groups",
    "translate",
]
