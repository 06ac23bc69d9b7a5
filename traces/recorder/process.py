"""Running a program in a process of its own, so that its journal can be read however it ends."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from time import perf_counter
from types import FrameType

from wavecast.traces.recorder.library import layer_library
from wavecast.traces.recorder.writer import open_call_start_ns

FORWARD_AFTER_S = 1.0
KILL_AFTER_S = 5.0
_LOOK_EVERY_S = 0.1
_SIGNALLED = 128
_START = (
    "import sys; sys.flags.safe_path or sys.path.pop(0); "
    "from wavecast.traces.recorder.child import main; main()"
)


def run(
    command: list[str], journal: Path, copies: str | None = None, chip: dict[str, int] | None = None
) -> int:
    """Run `python COMMAND` into the empty file *journal*. Return its exit code as a shell would.

    Distinct launches are copied into the folder *copies*, and sizing queries answered as *chip*.
    """
    extras = json.dumps({"copies": copies, "chip": chip})
    return _supervise([sys.executable, "-c", _START, str(journal), extras, *command], journal, None)


def run_program(
    command: list[str], journal: Path, answers: Path | None = None, copies: Path | None = None
) -> int:
    """Run any program under the layer. *answers* and *copies* go to their `install_` functions."""
    layers = filter(None, [os.environ.get("OPENCL_LAYERS"), str(layer_library())])
    paths = {"WAVECAST_JOURNAL": journal, "WAVECAST_ANSWERS": answers, "WAVECAST_COPIES": copies}
    variables = {name: str(path.absolute()) for name, path in paths.items() if path}
    variables["OPENCL_LAYERS"] = ":".join(layers)
    return _supervise(command, journal, os.environ | variables)


def _supervise(command: list[str], journal: Path, environment: dict[str, str] | None) -> int:
    child = subprocess.Popen(command, env=environment, close_fds=False)
    interrupts: list[float] = []

    def handle(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT:
            interrupts.append(perf_counter())
        else:
            child.send_signal(number)

    with ExitStack() as handlers:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:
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
        waited_s = perf_counter() - interrupts[0]
        if not delivered and waited_s > FORWARD_AFTER_S:
            delivered = True
            if not _has_terminal():
                child.send_signal(signal.SIGINT)
        if len(interrupts) > 1 or (waited_s > KILL_AFTER_S and _is_stuck(journal, interrupts[0])):
            child.kill()
            child.wait()
            return -signal.SIGINT


def _is_stuck(journal: Path, since_s: float) -> bool:
    started_ns = open_call_start_ns(journal)
    return started_ns is not None and started_ns < (since_s + FORWARD_AFTER_S) * 1e9


def _has_terminal() -> bool:
    """Return whether Ctrl-C comes from a terminal, which sends it to the child as well."""
    if os.name != "posix":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
