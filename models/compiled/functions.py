"""Marking plain Python as fit for compiled code. Numba is imported only when it has to compile."""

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


@compiled
def floor(value: float) -> float:
    """Unlike `math.floor`, this does not go through an integer."""
    return np.floor(1.0 * value)  # type: ignore[no-any-return]


@compiled
def ceil(value: float) -> float:
    return np.ceil(1.0 * value)  # type: ignore[no-any-return]
