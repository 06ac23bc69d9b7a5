"""Reading text and writing files, with errors that name the file and with nothing lost."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from wavecast import configs
from wavecast.traces.errors import InputError, suggest

PathLike = str | os.PathLike[str]

CONFIGS = Path(configs.__file__).parent
EXAMPLE_PREFIX = "example:"


def examples() -> dict[str, Path]:
    """Return the shipped studies, workloads and traces by name."""
    return {path.stem: path for path in sorted((CONFIGS / "examples").glob("*.*"))}


def locate(name: PathLike, folder: Path = Path()) -> Path:
    """Return the file that *name* means: `example:NAME`, or a path from *folder*."""
    if not str(name).startswith(EXAMPLE_PREFIX):
        return folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises for `~nobody`)
    stem = str(name).removeprefix(EXAMPLE_PREFIX)
    if stem not in examples():
        raise InputError(f"{name}: there is no such example; {suggest(stem, examples())}")
    return examples()[stem]


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn a failure to open or decode *path* into an InputError."""
    if "\0" in str(path):
        raise InputError(f"{str(path)!r}: a file's name cannot hold a NUL character")
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"{path}: cannot be read: {cause}") from None


def kernel_files(folder: PathLike | None) -> list[Path]:
    """Return the sources that --kernels reads, which no output may replace."""
    patterns = ("*.[cC][lL]", "*.h")
    return [] if folder is None else [f for each in patterns for f in locate(folder).rglob(each)]


def destination(path: PathLike) -> Path:
    """Return the file that writing *path* changes, through `~`, links and `..`."""
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (as in `locate`)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of *path* once it is written in full."""
    target = destination(path)
    scratch = target.with_name(f".{uuid4().hex[:12]}{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: cannot be written: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"{path}: cannot be written: {cause}") from None


def protect_inputs(output: PathLike | None, inputs: Iterable[PathLike | None]) -> None:
    """Refuse an *output* that is one of the *inputs*, under any name."""
    if output is None:
        return
    target = destination(output)
    for source in filter(None, inputs):
        # What is missing or out of reach is reported by whatever reads or writes it.
        with suppress(OSError):
            if locate(source).samefile(target):
                raise InputError(f"{output}: writing it would replace the input {source}")
