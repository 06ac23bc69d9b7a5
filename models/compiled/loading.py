"""Running machine code. Most needs nothing of Numba, whose import outlasts a small prediction."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import llvmlite
import numpy as np
from llvmlite import binding as llvm

SYMBOL = "wavecast_entry"

# Numba's convention: the places for the result and for an exception, then the arguments.
# The last is the place for the sets of lanes.
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)


class MachineCode(NamedTuple):
    result: str
    """The name of the result's dtype, or `none`."""
    object_file: bytes


def host() -> tuple[str, ...]:
    """Return what machine code depends on, besides its source."""
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, llvmlite.__version__


def _new_target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features, _ = host()
    target = llvm.Target.from_triple(triple)
    # Constants are then found from the program counter, with no register for their address.
    return target.create_target_machine(cpu, features, 3, "pic", "small", jit=True)


target_machine = cache(_new_target_machine)


def loaded(code: MachineCode) -> Callable[[bytes], Any]:
    """Return a function of packed arguments, which runs *code* without the GIL."""
    if b"numba_" in code.object_file:
        # A few functions, such as `math.ldexp`, are in Numba's C library, which this sets up.
        from numba.core.registry import cpu_target

        _ = cpu_target.target_context
    # An engine takes its target machine over. This memory manager keeps the sections together.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_target_machine(), True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    function = _PROTOTYPE(engine.get_function_address(SYMBOL))
    # Never freed: a thread may still be running the code when the interpreter exits.
    engine.detach()

    def run(words: bytes) -> Any:
        result, exception = ctypes.create_string_buffer(8), ctypes.c_void_p()
        if function(result, ctypes.byref(exception), words, ctypes.create_string_buffer(16)):
            raise IndexError("in compiled code; NUMBA_DISABLE_JIT=1 shows where")
        return None if code.result == "none" else np.frombuffer(result.raw, code.result)[0].item()

    return run
