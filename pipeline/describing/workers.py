"""Processes that run the sampler under Oclgrind. Starting one is slow, so each serves many jobs."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from wavecast.traces.base.errors import InputError

_SETTINGS = {
    "OCLGRIND_NUM_THREADS": "1",
    "OCLGRIND_MAX_ERRORS": "0",
    "OCLGRIND_GLOBAL_MEM_SIZE": str(1 << 40),
    "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 24),
    "OCLGRIND_CONSTANT_MEM_SIZE": str(1 << 30),
    "OCLGRIND_MAX_WGSIZE": str(1 << 16),
    "OPENBLAS_NUM_THREADS": "1",
}


class Workers:
    """Each thread that calls `run` takes an idle process, or starts one."""

    def __init__(self) -> None:
        self.started: list[subprocess.Popen[bytes]] = []
        self.idle: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.started:
            with suppress(BrokenPipeError), process:
                process.terminate()

    def run(self, oclgrind: str, folder: Path) -> int:
        """Run the job in *folder*, and return its exit code or the negated signal that ended it."""
        try:
            process = self.idle.pop()
        except IndexError:
            process = self._start(oclgrind)
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        with suppress(BrokenPipeError):
            process.stdin.write(os.fsencode(folder).hex().encode() + b"\n")
        if not (answer := process.stdout.readline()):
            last = process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"Oclgrind failed with exit code {process.wait()}: {last}")
        self.idle.append(process)
        return int(answer)

    def _start(self, oclgrind: str) -> subprocess.Popen[bytes]:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OCLGRIND_")}
        paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path[1:])
        process = subprocess.Popen(
            [oclgrind, sys.executable, "-P", "-m", "wavecast.describing.sampler"],
            env={**environment, **_SETTINGS, "PYTHONPATH": paths},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.started.append(process)
        return process
