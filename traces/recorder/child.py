"""The recorded process: it runs a script or module as `python` would, and journals its calls."""

import atexit
import builtins
import json
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from wavecast.traces.recorder.writer import JournalFile


class _AfterImport:
    """Acts once pyopencl is imported. Scripts set variables that it and NumPy read before that."""

    def __init__(self, act: Callable[[], None]) -> None:
        self.act, self.searching = act, False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        if name != "pyopencl" or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            sys.meta_path.remove(self)
            self.act()

        spec.loader.exec_module = execute_and_act
        return spec  # type: ignore[no-any-return]


def main() -> None:
    """Take `JOURNAL EXTRAS`, then `SCRIPT ARGS` or `-m MODULE ARGS`, from the command line."""
    journal, extras, command = JournalFile(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:]
    recording = ExitStack()
    # Handlers run in reverse, so the program's own are still recorded.
    atexit.register(recording.close)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=journal.abandon)

    def start() -> None:
        from wavecast.traces.recorder.hooks import intercepting
        from wavecast.traces.recorder.patches import Patches

        under, copies = recording.enter_context(Patches()), None
        if extras["chip"]:
            from wavecast.traces.recorder.disguise import disguise

            disguise(under, extras["chip"])
        if extras["copies"]:
            from wavecast.traces.recorder.copies import Copies

            copies = Copies(extras["copies"])
            copies.under(under)
        recorder = recording.enter_context(intercepting(journal.write))
        if copies:
            copies.over(recording.enter_context(Patches()), recorder)

    sys.meta_path.insert(0, _AfterImport(start))
    sys.excepthook = _show_from_program
    _run(command)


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
