"""Opening inputs, which may be compressed or piped, and writing outputs whole or not at all."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal, TypeAlias

from tallygram.errors import TallygramError

PathLike: TypeAlias = str | os.PathLike[str]

STANDARD_STREAM = "-"
COMPRESSIONS: dict[str, Literal["gz", "bz2", "xz", "zst"]] = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}
CHUNK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 30


def display_name(path: PathLike) -> str:
    return "standard input" if os.fspath(path) == STANDARD_STREAM else os.fspath(path)


def content_suffix(path: PathLike) -> str:
    """The suffix that names the format: `.arpa` for both `a.arpa` and `a.ARPA.gz`."""
    name = Path(os.fspath(path).lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


@contextmanager
def open_input(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file or `-` for reading bytes, decompressing it if need be."""
    from xopen import xopen

    piped = os.fspath(path) == STANDARD_STREAM
    with (
        open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as raw,
        xopen(raw, "rb", threads=0) as file,
    ):
        yield file


def read(file: IO[bytes], size: int, name: str) -> bytes:
    """Read, naming the file if its compression is broken."""
    try:
        return file.read(size)
    except Exception as error:  # Each compression library raises classes of its own.
        raise TallygramError(f"{name} is damaged or cut short: {error}. Fetch or write it again.") from error


def peek(path: PathLike, size: int) -> bytes:
    """A file's first bytes; none for a pipe, which can be read only once."""
    if not os.path.isfile(path):
        return b""
    with open_input(path) as file:
        return read(file, size, os.fspath(path))


def blocks(file: IO[bytes], name: str) -> Iterator[bytes]:
    return iter(lambda: read(file, CHUNK_BYTES, name), b"")


def whole_lines(pieces: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Regroup bytes so that each chunk ends with a line feed, which the last line gets if it has none."""
    held: list[bytes | memoryview] = []
    held_bytes = 0
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join([*held, memoryview(piece)[:end]])
            held, held_bytes = [], 0
        held.append(piece[end:])
        held_bytes += len(piece) - end
        if held_bytes > MAX_LINE_BYTES:
            raise TallygramError(f"{name} has a line longer than the limit of 1 GiB. Put one sentence on a line.")
    if held_bytes:
        yield b"".join([*held, b"\n"])


def check_output(output: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace an input."""
    if os.fspath(output) == STANDARD_STREAM:
        return
    target = Path(output)
    if target.is_dir():
        raise TallygramError(f"The output {output} is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise TallygramError(f"Cannot write {output}: there is no folder {target.parent}. Create it first.")
    if not target.is_file():
        return
    for path in filter(None, inputs):
        if os.fspath(path) == STANDARD_STREAM:
            same = os.path.samestat(os.fstat(sys.stdin.fileno()), target.stat())
        else:
            is_inside = os.path.isdir(path) and target.resolve().is_relative_to(Path(path).resolve())
            same = is_inside or (os.path.exists(path) and target.samefile(path))
        if same:
            raise TallygramError(f"The output {output} is also an input, and would be lost. Choose another name.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block ends well."""
    check_output(path)
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # A device or a pipe cannot be replaced.
        return
    target = Path(path).resolve()
    scratch = target.with_name(f"{target.name[:100]}.tallygram-{os.urandom(4).hex()}.tmp")
    try:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        if error.filename is None or os.fspath(error.filename) == str(scratch):
            error.filename = os.fspath(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def open_output(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file or `-` for writing bytes, compressed as its suffix says."""
    if os.fspath(path) == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    compression = COMPRESSIONS.get(Path(path).suffix.lower())
    with replacing(path) as scratch, scratch.open("wb") as raw:
        if compression is None:
            yield raw
            return
        from xopen import xopen

        with xopen(raw, "wb", format=compression, threads=0) as file:
            yield file
