"""Compiling the layer, whose source is in `layer/`, the first time that it is needed."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import cache_home
from wavecast.traces.recorder.declared import SOURCES

# A loader unloads its layers at exit, while the layer's thread and callbacks may still run.
OPTIONS = ("-std=c11", "-D_GNU_SOURCE", "-O2", "-shared", "-fPIC", "-fvisibility=hidden")
LINKING = ("-pthread", "-ldl", "-Wl,-z,nodelete")
_OTHERS_MAY_WRITE = 0o022


class LayerFiles(NamedTuple):
    """What the layer is given for one recording."""

    journal: Path
    answers: Path | None = None
    """The table from which it answers queries as another device."""
    copies: Path | None = None
    """The folder into which it copies each distinct launch."""


@cache
def layer_library() -> Path:
    """Return the path of the compiled layer."""
    if sys.platform != "linux":
        raise InputError("recording needs Linux; on other systems, see `wavecast import`")
    digest = hashlib.sha256(
        repr((OPTIONS, LINKING, platform.machine(), platform.libc_ver())).encode()
    )
    for source in sorted(SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    library = _private_folder() / f"wavecast-{digest.hexdigest()[:16]}.so"
    if not library.exists():
        # Each build has its own folder, so builds at the same time do no harm.
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            _compile(Path(scratch, library.name)).replace(library)
    return library


def compilers() -> list[list[str]]:
    """Return the commands that may compile C, the quickest first."""
    system = [["cc"]] if shutil.which("cc") else []
    # Zig would compile for this very CPU, but machines can share a home folder.
    zig = [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"]
    return system + ([zig] if find_spec("ziglang") else [])


def _compile(library: Path) -> Path:
    sources, cause = sorted(SOURCES.glob("*.c")), "there is no C compiler"
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": str(library.parent)}
    for compiler in compilers():
        command = [*compiler, *OPTIONS, *map(str, sources), *LINKING, "-o", str(library)]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode == 0:
            return library
        cause = done.stderr.strip()
    raise InputError(f"the recorder cannot be compiled (`pip install ziglang` may help): {cause}")


def _private_folder() -> Path:
    """Return a folder in which no other user can put a library for this one to run."""
    folders = [cache_home() / "layer", Path(tempfile.gettempdir(), f"wavecast-{os.getuid()}")]
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            is_private = status.st_uid == os.getuid() and not status.st_mode & _OTHERS_MAY_WRITE
            # A colon separates the paths in OPENCL_LAYERS.
            if is_private and os.access(folder, os.W_OK) and ":" not in str(folder):
                return folder.absolute()
    raise InputError(
        f"{folders[0]}: the recorder needs a folder here that only you can write to; "
        "XDG_CACHE_HOME chooses another place"
    )
