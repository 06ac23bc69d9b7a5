"""Marking plain Python as fit for compiled code. Numba is imported only when it has to compile."""

import math
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting, passing a tuple of arrays costs nothing; callers allocate.
_GPU_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class Compiled(partial[Any]):
    """A function that Python and compiled code can both call."""

    on_gpu: Callable[..., Any] | None = None
    """What a GPU runs in its place."""

    @cached_property
    def _numba_type_(self) -> Any:
        """Numba's CUDA target asks for this when it meets the function."""
        from numba import types
        from numba.core.typing.templates import make_overload_template

        function = self.on_gpu or self.func
        options = {"strict": False, "inline": "never"}
        return types.Function(
            make_overload_template(function, lambda *_: function, _GPU_OPTIONS, **options)
        )


def compiled(function: Function) -> Function:
    """Make plain Python callable from compiled code too, on a CPU or a GPU, and inline it.

    In such a function an index is never negative.
    """
    return cast(Function, update_wrapper(Compiled(function), function))


def _rounding(portable: Callable[[float], int], on_cpu: np.ufunc) -> Callable[[float], float]:
    """NumPy's rounding does not compile for CUDA, and `math`'s goes through an integer on a CPU."""

    def rounded(value: float) -> float:
        return on_cpu(np.float64(value))  # type: ignore[no-any-return]

    def portably(value: float) -> float:
        return float(portable(value)) if abs(value) < 2.0**52 else value

    both = Compiled(rounded)
    both.on_gpu = portably
    return both


floor = _rounding(math.floor, np.floor)
ceil = _rounding(math.ceil, np.ceil)


def converge() -> None:
    """On a GPU, wait for the block's other points, so that all run the same code at a time."""
