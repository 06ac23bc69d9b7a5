"""Finding and running the optional programs: clang, libclc's bitcode and Oclgrind."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wavecast.traces.errors import InputError

TIME_LIMIT_S = 300
LIBCLC_FILE = "tahiti-amdgcn-mesa-mesa3d.bc"
"""libclc has one build for every GCN chip, under the first one's name."""
LIBCLC_FOLDERS = ("lib/clc", "lib64/clc", "share/clc")


class Tool(NamedTuple):
    path: str
    version: str
    """The first line that `--version` prints."""


def find_tool(name: str, package: str) -> Tool:
    """Return the program *name*, or else the newest `name-N`, from the PATH."""
    folders = [Path(folder) for folder in os.get_exec_path()]
    numbers = {
        int(match[1])
        for folder in folders
        for path in folder.glob(f"{name}-*")
        if (match := re.fullmatch(rf"{re.escape(name)}-(\d+)", path.name))
    }
    for candidate in (name, *(f"{name}-{number}" for number in sorted(numbers, reverse=True))):
        if path := shutil.which(candidate):
            return Tool(path, _version(path))
    raise _missing(name, package)


def find_clang() -> Tool:
    return find_tool("clang", "clang-15")


def find_libclc() -> Path:
    """Return the bitcode of OpenCL's built-in functions, from beside clang if it is there."""
    for prefix in (Path(find_clang().path).parent.parent, Path("/usr"), Path("/usr/local")):
        for folder in LIBCLC_FOLDERS:
            if (path := prefix / folder / LIBCLC_FILE).is_file():
                return path
    raise _missing("libclc", "libclc-15")


def run_tool(arguments: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    """Run a program, without a shell, and return what it printed."""
    try:
        return subprocess.run(
            arguments,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{arguments[0]} did not finish in {TIME_LIMIT_S} s") from None
    except OSError as error:
        raise InputError(f"{arguments[0]} cannot be run: {error.strerror}") from None


@cache
def _version(path: str) -> str:
    return run_tool([path, "--version"]).stdout.strip().partition("\n")[0]


def _missing(name: str, package: str) -> InputError:
    return InputError(f"{name} was not found; on Debian or Ubuntu, install the package {package}")
