"""The layer's C: that it agrees with Khronos' headers, and how it is built."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from wavecast.traces.base.errors import InputError
from wavecast.traces.recorder import calls, journal, library
from wavecast.traces.recorder.declared import SOURCES

CHECKS = """
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stddef.h>
typedef void (*context_callback)(const char *, const void *, size_t, void *);
typedef void (*program_callback)(cl_program, void *);
typedef void (*event_callback)(cl_event, cl_int, void *);
typedef void (*free_callback)(cl_command_queue, cl_uint, void **, void *);
typedef void (*native_function)(void *);
#define FUNCTION(slot, result, name, ...) \\
    _Static_assert(offsetof(cl_icd_dispatch, name) == slot * sizeof(void *), #name); \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
#include "functions.h"
"""


def declared_constants():
    text = "".join(source.read_text() for source in SOURCES.glob("*.[ch]"))
    yield from re.findall(r"\b(CL_[A-Z0-9_]+) = (-?\w+)[,\s]", text)
    for module in (calls, journal):
        for name, value in vars(module).items():
            if name.startswith("CL_"):
                yield name, value
            elif name.endswith("_FLAGS"):
                yield from value.items()


def test_declarations_agree_with_khronos():
    if not (shutil.which("cc") and Path("/usr/include/CL/cl_layer.h").exists()):
        pytest.skip("needs a C compiler and Khronos' headers")
    # AMD's own flag is not in Khronos' headers.
    constants = {pair for pair in declared_constants() if "PERSISTENT_MEM_AMD" not in pair[0]}
    checks = [f'_Static_assert({name} == {value}, "{name}");' for name, value in constants]
    command = ["cc", "-w", "-fsyntax-only", "-I", SOURCES, "-xc", "-"]
    done = subprocess.run(command, input=CHECKS + "\n".join(checks), capture_output=True, text=True)
    assert len(constants) > 40
    assert done.stderr == ""


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Return a function that builds a layer of one line, in a cache of its own."""
    (tmp_path / "one.c").write_text('__attribute__((visibility("default"))) int one = 1;')
    monkeypatch.setattr(library, "SOURCES", tmp_path)
    monkeypatch.setattr(library.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return library.layer_library.__wrapped__


def test_the_layer_is_built_once_for_each_source(build, tmp_path, monkeypatch):
    compilers = library.compilers()
    monkeypatch.setattr(library, "compilers", lambda: [["false"], *compilers])
    assert ctypes.c_int.in_dll(ctypes.CDLL(str(build())), "one").value == 1
    monkeypatch.setattr(library, "compilers", list)
    assert list(build().parent.iterdir()) == [build()]
    (tmp_path / "one.c").write_text("int two;")
    with pytest.raises(InputError, match="no C compiler"):
        build()


def test_a_cache_that_others_can_write_to_is_not_used(build, tmp_path):
    shared = tmp_path / "cache/wavecast/layer"
    shared.mkdir(parents=True)
    shared.chmod(0o777)
    assert build().parent != shared
    assert build().parent.stat().st_mode & 0o077 == 0
