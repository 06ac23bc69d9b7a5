"""A recorded Python process, which runs a script or module as `python` would."""

import atexit
import builtins
import ctypes
import pkgutil
import runpy
import sys
from contextlib import ExitStack
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType

from wavecast.traces.recorder.python_threads import watching_threads


def main() -> None:
    """Take the layer's path, then `SCRIPT ARGS` or `-m MODULE ARGS`, from the command line."""
    layer, recording = ctypes.CDLL(sys.argv[1]), ExitStack()
    # Handlers run in reverse, so the program's own are recorded. Python's tidying up is not.
    atexit.register(recording.close)
    recording.callback(layer.wavecast_stop)
    recording.enter_context(watching_threads(layer))
    sys.excepthook = _show_from_program
    _run(sys.argv[2:])


def _run(command: list[str]) -> None:
    program = sys.modules["__main__"] = ModuleType("__main__")
    vars(program).update(__builtins__=builtins, __annotations__={})
    # What `python -m` itself calls. Unlike `run_module`, it leaves `__main__` in place at the end.
    run_module = vars(runpy)["_run_module_as_main"]
    if command[0] == "-m":
        sys.argv = ["-m", *command[2:]]
        _search_first(Path.cwd())
        run_module(command[1])
        return
    sys.argv, script = command, Path(command[0]).absolute()
    if pkgutil.get_importer(str(script)) is not None:  # A folder or a zip file.
        sys.path.insert(0, str(script))
        run_module("__main__", alter_argv=False)
        return
    _search_first(script.resolve().parent)
    loader = SourceFileLoader("__main__", str(script))
    vars(program).update(__file__=str(script), __cached__=None, __loader__=loader)
    exec(compile(script.read_bytes(), script, "exec"), vars(program))


def _search_first(folder: Path) -> None:
    if not sys.flags.safe_path:
        sys.path.insert(0, str(folder))


def _show_from_program(
    kind: type[BaseException], error: BaseException, frames: TracebackType | None
) -> None:
    while frames and frames.tb_frame.f_code.co_filename in ("<string>", __file__):
        frames = frames.tb_next
    sys.__excepthook__(kind, error.with_traceback(frames), frames)
