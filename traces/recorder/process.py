"""Running a program in a process of its own, so that its journal can be read however it ends."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic
from types import FrameType
from typing import Any
from zipfile import is_zipfile

import psutil

from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.base.files import reading
from wavecast.traces.capture.opencl import HOW_TO_GET_ONE
from wavecast.traces.recorder.block import platforms
from wavecast.traces.recorder.copies import without_binary_caches
from wavecast.traces.recorder.journal import open_call_start_ns
from wavecast.traces.recorder.library import LayerFiles, layer_library
from wavecast.traces.recorder.records import Records

FORWARD_AFTER_S = 1.0
KILL_AFTER_S = 5.0
_LOOK_EVERY_S = 0.1
_SIGNALLED = 128
_START = (
    "import sys; sys.flags.safe_path or sys.path.pop(0); "
    "from wavecast.traces.recorder.child import main; main()"
)
_ASK_THE_LOADER = (
    "import ctypes as c; count = c.c_uint(); "
    "c.CDLL('libOpenCL.so.1').clGetPlatformIDs(0, None, c.byref(count)); assert count"
)


def is_for_python(command: list[str]) -> bool:
    """Return whether *command* is what `python` would be given. Refuse one that cannot be run."""
    first = command[0]
    if first == "-m" and len(command) > 1:
        return True
    if first.startswith("-"):
        raise InputError(
            f"{quote(first)}: after `--`, give a program, a Python script or `-m MODULE`"
        )
    path = Path(first)
    if shutil.which(first) and (path.suffix != ".py" or not path.exists()):
        return False
    if path.is_dir() or is_zipfile(path):
        return True
    if not path.exists() and "/" not in first:
        raise InputError(f"{first}: there is no such file here, nor such a program on the PATH")
    with reading(first), path.open("rb") as file:
        first_line = file.readline(256)
    if b"\0" in first_line or (first_line.startswith(b"#!") and b"python" not in first_line):
        cure = f"write it as ./{first}" if os.access(path, os.X_OK) else "it is not executable"
        raise InputError(f"{first}: cannot be run: {cure}")
    return True


def run(command: list[str], files: LayerFiles) -> int:
    """Run a program under the layer, and return its exit code as a shell would."""
    return _supervise(start(command, files), files.journal)


def start(
    command: list[str], files: LayerFiles, variables: Mapping[str, str] = {}, **streams: Any
) -> subprocess.Popen[bytes]:
    """Start a program under the layer, with more *variables* and with `Popen`'s *streams*."""
    library = str(layer_library())
    if _is_this_python(command):
        command = command[1:]
    if is_for_python(command):
        command = [sys.executable, "-c", _START, library, *command]
    environment = {**layer_environment(library, files), **variables}
    try:
        return subprocess.Popen(command, env=environment, close_fds=False, **streams)
    except OSError as error:
        raise InputError(f"{command[0]}: cannot be run: {error.strerror}") from None


def kill(child: subprocess.Popen[bytes]) -> None:
    """End a running program. The process that hangs may be one that a wrapper script started."""
    for process in psutil.Process(child.pid).children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    child.kill()
    child.wait()


def why_no_commands(records: Records, journal: Path) -> str:
    """Say why a program's journal has no commands. This may write to the journal."""
    if not platforms():
        return f"there is no OpenCL device; {HOW_TO_GET_ONE}"
    if records.was_opened:
        return "the program enqueued no OpenCL commands"
    environment = layer_environment(str(layer_library()), LayerFiles(journal))
    command = [sys.executable, "-I", "-c", _ASK_THE_LOADER]
    has_loader = subprocess.run(command, env=environment, capture_output=True).returncode == 0
    needed = "ocl-icd 2.3 or later, or Khronos' loader from 2021 on"
    if has_loader and not Records(journal.read_bytes(), str(journal)).was_opened:
        return (
            "this system's OpenCL loader, libOpenCL.so.1, has no layers, so it cannot record. "
            f"Install {needed}, or put one first in LD_LIBRARY_PATH"
        )
    return (
        "the program made no OpenCL calls. If it did, it was started without the variable "
        f"OPENCL_LAYERS, or brings its own loader that has no layers (recording needs {needed})"
    )


def _is_this_python(command: list[str]) -> bool:
    """Return whether *command* is `python SCRIPT` or `python -m`, and so can have the hooks."""
    found, own = Path(shutil.which(command[0]) or "").absolute(), Path(sys.executable)
    if len(command) < 2 or found.parent != own.parent or found.resolve() != own.resolve():
        return False
    return command[1] == "-m" or (command[1].endswith(".py") and Path(command[1]).is_file())


def layer_environment(library: str, files: LayerFiles) -> dict[str, str]:
    # The last layer is the nearest to the program.
    others = [each for each in os.environ.get("OPENCL_LAYERS", "").split(":") if each]
    layers = [*(each for each in others if each != library), library]
    # A program built from pyopencl's cache of binaries shows neither `const` nor its source.
    environment = os.environ | {"OPENCL_LAYERS": ":".join(layers), "PYOPENCL_NO_CACHE": "1"}
    if files.copies:
        environment = without_binary_caches(environment)
    for name, path in files._asdict().items():
        environment.pop(f"WAVECAST_{name.upper()}", None)
        if path:
            environment[f"WAVECAST_{name.upper()}"] = str(path.absolute())
    return environment


def _supervise(child: subprocess.Popen[bytes], journal: Path) -> int:
    interrupts: list[float] = []

    def handle(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT:
            interrupts.append(monotonic())
        else:
            child.send_signal(number)

    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                handlers.callback(signal.signal, number, signal.signal(number, handle))
        code = _wait(child, journal, interrupts)
    return code if code >= 0 else _SIGNALLED - code


def _wait(child: subprocess.Popen[bytes], journal: Path, interrupts: list[float]) -> int:
    """Wait for the child. Python cannot act on Ctrl-C inside an OpenCL call that hangs."""
    delivered = False
    while True:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(_LOOK_EVERY_S)
        if not interrupts:
            continue
        waited_s = monotonic() - interrupts[0]
        if not delivered and waited_s > FORWARD_AFTER_S:
            delivered = True
            if not _has_terminal():
                child.send_signal(signal.SIGINT)
        if len(interrupts) > 1 or (waited_s > KILL_AFTER_S and _is_stuck(journal, interrupts[0])):
            kill(child)
            return -signal.SIGINT


def _is_stuck(journal: Path, since_s: float) -> bool:
    started_ns = open_call_start_ns(journal)
    return started_ns is not None and started_ns < (since_s + FORWARD_AFTER_S) * 1e9


def _has_terminal() -> bool:
    """Return whether Ctrl-C comes from a terminal, which sends it to the child as well."""
    with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
