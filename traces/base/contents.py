"""Reading an input as bytes or as text, whether it is plain, compressed or a pipe."""

import shutil
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from xopen import xopen

from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import PathLike, guarding, reading

START_BYTES = 1 << 16
BLOCK_BYTES = 1 << 20
# Tried in this order, unless a byte order mark says otherwise. The last takes any bytes.
ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]


@contextmanager
def rereadable(path: PathLike) -> Iterator[Path]:
    """Yield a path that can be opened more than once. A pipe is copied to a temporary file."""
    with guarding() as guard, reading(path):
        path = Path(path)
        if path not in guard.pipe_copies and path.is_fifo():
            folder = guard.cleanup.enter_context(TemporaryDirectory(prefix="wavecast-"))
            with path.open("rb") as pipe, Path(folder, "pipe").open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
            guard.pipe_copies[path] = Path(copy.name)
        yield guard.pipe_copies.get(path, path)


def read_blocks(path: PathLike, size: int = BLOCK_BYTES) -> Generator[bytes]:
    """Yield an input's bytes, *size* at a time, decompressed if they need that."""
    with rereadable(path) as source, xopen(source, "rb", threads=0) as file:
        try:
            while block := file.read(size):
                yield block
        except MemoryError:
            raise
        except Exception as error:  # Each decompressor has error classes of its own.
            raise InputError(f"{path}: damaged or cut short: {error}") from None


def read_bytes(path: PathLike, most: int = -1) -> bytes:
    with closing(read_blocks(path, most)) as blocks:
        return next(blocks, b"")


def as_utf8(data: bytes) -> bytes:
    """Return text in UTF-8, UTF-16, UTF-32 or Windows-1252 as UTF-8 without a byte order mark."""
    if data.isascii():  # Most large files are, and need no copy.
        return data
    from bs4 import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=ENCODINGS)
    is_utf8 = found.original_encoding == "utf-8"  # Then encoding it again is wasted time.
    return found.markup if is_utf8 else str(found.unicode_markup).encode()


def read_utf8(path: PathLike) -> bytes:
    return as_utf8(read_bytes(path))


def read_text(path: PathLike) -> str:
    """Return an input's text, with its line endings as they are."""
    return read_utf8(path).decode()


def start_of(path: PathLike) -> bytes:
    """Return enough of an input, as UTF-8, to tell what kind of text it is."""
    return as_utf8(read_bytes(path, START_BYTES))


def refuse_binary(data: bytes, path: PathLike, wanted: str) -> None:
    """Raise InputError if *data* starts a binary file. *wanted* names the expected format."""
    if b"\0" in as_utf8(data[:START_BYTES]):
        import filetype

        kind = "parquet" if data.startswith(b"PAR1") else filetype.guess_extension(data)
        found = f"a binary file ({kind})" if kind else "a binary file"
        raise InputError(f"{path}: this is {found}, not {wanted}")
