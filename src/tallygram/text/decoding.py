"""Reading a text file as chunks of whole UTF-8 lines, and refusing a file that is not that."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from tallygram.errors import TallygramError
from tallygram.runtime import files
from tallygram.runtime.files import PathLike

MODEL_MAGIC = b"tallygram model\0"
COUNTS_MAGIC = b"tallygram counts"
KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
_ARPA_HEADER = re.compile(rb"^(?:\xef\xbb\xbf)?\\data\\\s+ngram\s+1\s*=", re.MULTILINE)
HEAD_BYTES = 8192
_CARRIAGE_RETURN = ord("\r")


def read_lines(path: PathLike, encoding: str | None, any_bytes: bool, cr_ends_line: bool) -> Iterator[bytes]:
    name = files.display_name(path)
    with files.open_input(path) as file:
        yield from decode_lines(files.blocks(file, name), name, encoding, any_bytes, cr_ends_line)


def decode_lines(
    blocks: Iterator[bytes], name: str, encoding: str | None, any_bytes: bool, cr_ends_line: bool
) -> Iterator[bytes]:
    """With `any_bytes`, and no encoding named, bytes that are not UTF-8 pass as they are."""
    first = next(blocks, b"")
    _refuse_models(first[:HEAD_BYTES], name)
    is_utf8 = encoding is None or codecs.lookup(encoding).name.startswith("utf-8")
    if is_utf8:
        _refuse_utf16(first[:HEAD_BYTES], name)
    blocks = chain([first], blocks) if is_utf8 else _transcode(chain([first], blocks), str(encoding), name)
    blocks = chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks)
    lines_read = 0
    for chunk in files.whole_lines(with_line_feeds(blocks) if cr_ends_line else blocks, name):
        if is_utf8 and not (any_bytes and encoding is None):
            _require_utf8(chunk, name, lines_read)
            lines_read += count_lines(chunk)
        yield chunk


def count_lines(chunk: bytes) -> int:
    """Five times as fast as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))


def _require_utf8(chunk: bytes, name: str, lines_read: int) -> None:
    try:
        chunk.isascii() or chunk.decode()
    except UnicodeDecodeError as error:
        line = lines_read + chunk.count(b"\n", 0, error.start) + 1
        raise TallygramError(
            f"{name}, line {line}: the byte 0x{chunk[error.start]:02x} is not UTF-8. "
            "If this is text, name its encoding, as in --encoding cp1252, latin-1 or utf-16."
        ) from None


def looks_like_a_model(head: bytes) -> bool:
    return head.startswith((MODEL_MAGIC, KENLM_MAGIC)) or bool(_ARPA_HEADER.search(head))


def _refuse_models(head: bytes, name: str) -> None:
    if head.startswith(COUNTS_MAGIC):
        raise TallygramError(f"{name} is a counts file, where text was expected. Give it with --counts.")
    if looks_like_a_model(head):
        raise TallygramError(f"{name} is a model, where text was expected. Are the arguments swapped?")


def _refuse_utf16(head: bytes, name: str) -> None:
    """UTF-16 can be valid UTF-8, and would read as single letters. In it, every space has a NUL on the same side."""
    nuls = head.count(0)
    gaps = head.count(b" ") + head.count(b"\n")
    padded_gaps = max(head.count(b" \0") + head.count(b"\n\0"), head.count(b"\0 ") + head.count(b"\0\n"))
    has_mark = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if has_mark or (nuls >= 2 and len(head) % 2 == 0 and (2 * nuls >= len(head) or padded_gaps > 0.9 * gaps)):
        guess = "utf-16" if has_mark else "utf-16-le" if head[1::2].count(0) * 2 >= nuls else "utf-16-be"
        raise TallygramError(f"{name} is not UTF-8, and looks like UTF-16. Read it with --encoding {guess}.")


def _transcode(blocks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(blocks, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise TallygramError(f"{name} is not {encoding} text ({error}). Name another --encoding.") from None


def with_line_feeds(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Turn CRLF and CR into LF, also where a block ends between the two."""
    ended_in_cr = False
    for block in blocks:
        rest = block.removeprefix(b"\n") if ended_in_cr else block
        ended_in_cr = block.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if _CARRIAGE_RETURN in rest else rest
