"""Replacing functions, methods and constructors so that all can be put back."""

import ctypes
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
Wrap = Callable[[Any], Any]

_HAS_VECTORCALL = 1 << 11
# In a PyTypeObject, tp_vectorcall_offset is the sixth word after the object's header.
_VECTORCALL_OFFSET_AT = object.__basicsize__ + 5 * ctypes.sizeof(ctypes.c_void_p)


class Patches(ExitStack):
    """Changes that last until the stack closes. Each *wrap* makes a stand-in from the original."""

    def attribute(self, owner: Any, name: str, wrap: Wrap) -> None:
        original = vars(owner)[name]
        setattr(owner, name, wrap(original))
        self.callback(setattr, owner, name, original)

    def constructor(self, kind: type, wrap: Wrap) -> None:
        """Replace `__init__`, keeping the class itself, which programs test for and extend.

        nanobind gives a class a vectorcall that goes straight to C++. While that pointer is
        null, CPython takes the ordinary way through `__init__`, as it does for a subclass.
        """
        self.attribute(kind, "__init__", wrap)
        if type(kind).__flags__ & _HAS_VECTORCALL:
            offset = ctypes.c_ssize_t.from_address(id(type(kind)) + _VECTORCALL_OFFSET_AT).value
            shortcut = ctypes.c_void_p.from_address(id(kind) + offset)
            self.callback(setattr, shortcut, "value", shortcut.value)
            shortcut.value = None

    def functions(self, module: ModuleType, wraps: dict[str, Wrap]) -> None:
        """Replace a module's functions, also in every module that has imported them by name."""
        originals = {name: vars(module)[name] for name in wraps if name in vars(module)}
        pairs = [(original, wraps[name](original)) for name, original in originals.items()]
        self.callback(_rebind, [(new, old) for old, new in pairs])
        _rebind(pairs)


def _rebind(pairs: Iterable[tuple[Function, Function]]) -> None:
    replacements = {id(old): new for old, new in pairs}
    for module in list(sys.modules.values()):
        # Asking a lazy module for its attributes in the usual way would load it.
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")
            for name, value in list(names.items()):
                if id(value) in replacements:
                    names[name] = replacements[id(value)]
