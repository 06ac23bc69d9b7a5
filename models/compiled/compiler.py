"""Calling compiled code from Python, and keeping it on disk."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np

from wavecast.models.compiled.arguments import Form, packed
from wavecast.models.compiled.functions import ceil, compiled, floor
from wavecast.models.compiled.loading import MachineCode, host, loaded
from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import cache_home, replacing
from wavecast.traces.table import ops

__all__ = ["IS_INTERPRETED", "EntryPoint", "ceil", "compiled", "floor", "with_attributes"]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

IS_INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "") not in ("", "0")
_CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK", "") not in ("", "0")
_LOADING = Lock()
MOST_SPARED_CALLS = 8


class EntryPoint(Generic[Arguments, Result]):
    """A `compiled` function as Python calls it: cached on disk, and run without the GIL.

    It takes numbers, arrays and tuples of them, and returns a number or nothing.
    """

    def __init__(self, function: Callable[Arguments, Result], *, vectorises: bool = False) -> None:
        """If it *vectorises*, its loops are compiled for speed, and its arrays stay NumPy's."""
        self._function: Any = function
        self._vectorises = vectorises
        self._loaded: dict[Form, Callable[[bytes], Any]] = {}
        self._spared = 0

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        if IS_INTERPRETED:
            return self.interpreted(*arguments)
        form, words = packed(arguments)
        return cast(Result, (self._loaded.get(form) or self._load(form))(words))

    def if_small(self, is_small: bool) -> Callable[Arguments, Result]:
        """Return what to call. While there is no machine code, a few small inputs do without."""
        return self._sparing if is_small and not self._loaded else self

    def _sparing(self, *arguments: Any, **_: Any) -> Result:
        self._spared += 1
        if self._spared <= MOST_SPARED_CALLS and not self._stored(packed(arguments)[0]):
            return self.interpreted(*arguments)
        return self(*arguments)  # type: ignore[call-arg]

    def interpreted(self, *arguments: Any) -> Result:
        """Run the function as plain Python, in which a debugger can step."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return cast(Result, self._function(*map(with_attributes, arguments)))

    def _load(self, form: Form) -> Callable[[bytes], Any]:
        with _LOADING:
            if form not in self._loaded:
                self._loaded[form] = loaded(self._stored(form) or self._compile(form))
        return self._loaded[form]

    def _place(self, form: Form) -> tuple[Path, bytes]:
        """Return the file for the machine code, and a stamp of its source."""
        plain = self._function.func
        variant = repr((plain.__code__.co_filename, form, self._vectorises, _CHECKS_BOUNDS, host()))
        path = cache_folder(plain) / f"{plain.__name__}-{_digest(variant.encode())[:16]}.code"
        return path, source_hash(Path(plain.__code__.co_filename).parent).encode()

    def _stored(self, form: Form) -> MachineCode | None:
        path, stamp = self._place(form)
        # One digest tells both a file that is damaged, and one from another source.
        with suppress(OSError, ValueError):
            digest, result, code = path.read_bytes().split(b"\n", 2)
            if digest.decode() == _digest(stamp + result + code):
                return MachineCode(result.decode(), code)
        return None

    def _compile(self, form: Form) -> MachineCode:
        _give_notice()
        from wavecast.models.compiled.entries import machine_code

        path, stamp = self._place(form)
        made = machine_code(self._function, form, self._vectorises)
        result, code = made.result.encode(), made.object_file
        # Where no folder is writable, each process compiles.
        with suppress(InputError), replacing(path) as draft:
            draft.write_bytes(b"\n".join([_digest(stamp + result + code).encode(), result, code]))
        return made


def with_attributes(value: Any) -> Any:
    """Return a view of tables whose records have their fields as attributes, as in Numba."""
    if isinstance(value, tuple):
        return value._make(map(with_attributes, value))  # type: ignore[attr-defined]
    is_table = isinstance(value, np.ndarray) and value.dtype.names
    return value.view((np.record, value.dtype)) if is_table else value


@cache
def source_hash(package: Path) -> str:
    """Return a hash of everything that goes into the compiled code of a package."""
    models = Path(__file__).parent.parent
    folders = {models / "compiled", models / "lowering", models / "engine", package}
    files = sorted(path for folder in folders for path in folder.glob("*.py"))
    files += [models / "hardware" / "settings.py", Path(ops.__file__)]
    return _digest(b"".join(path.read_bytes() for path in files))


def cache_folder(function: Callable[..., Any]) -> Path:
    """Return the folder for *function*'s machine code: beside its source, if that is writable."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    package = Path(function.__code__.co_filename).parent
    beside = package / "__pycache__"
    is_writable = os.access(beside if beside.exists() else package, os.W_OK)
    return beside if is_writable else cache_home() / "compiled"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def _give_notice() -> None:
    print("wavecast: compiling the model; with a writable cache this happens once", file=sys.stderr)
