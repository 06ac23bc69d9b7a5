"""Passing arguments to machine code: a word for each number, and for each array its address."""

import struct
from typing import Any

import numpy as np

Form = tuple[Any, ...]
"""All that compiled code is specialised on. It starts with a Python type.

An array's goes on with its dtype, its dimensions and whether it is contiguous, and a tuple's with
its members' forms. These are plain tuples, since they are made at every call.
"""


def packed(arguments: tuple[Any, ...]) -> tuple[Form, bytes]:
    """Return the form of the *arguments*, and their words. The caller keeps the arrays alive."""
    words: list[int] = []
    form = _add(arguments, words)
    return form, struct.pack(f"{len(words)}q", *words)


def _add(value: Any, words: list[int]) -> Form:
    if isinstance(value, np.ndarray):
        words.append(id(value))
        return np.ndarray, value.dtype, value.ndim, value.flags.c_contiguous
    if isinstance(value, tuple):
        return type(value), *[_add(each, words) for each in value]
    if isinstance(value, (float, np.floating)):
        words += struct.unpack("q", struct.pack("d", value))
        return (float,)
    words.append(int(value))
    return (bool,) if isinstance(value, (bool, np.bool_)) else (int,)
