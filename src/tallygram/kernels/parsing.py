"""Parsing the n-gram lines of an ARPA file. Every text ends with a line feed and then PADDING."""

import numpy as np

from tallygram.kernels.jit import Array, inline, kernel
from tallygram.kernels.machine import LANES, bytes_between, load32, trailing_zeros
from tallygram.kernels.words import ABSENT, LINE_FEED, find_word, token_end

FINE, BAD_NUMBER, TOO_FEW_FIELDS, TOO_MANY_FIELDS, UNLISTED_WORD, REPEATED_WORD = range(6)

_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _BACKSLASH, _E = 32, 43, 45, 46, 48, 92, 101
_LOWER_CASE = 0x20
_INF = int.from_bytes(b"inf", "little")
_POWERS_OF_TEN = 10.0 ** np.arange(-64, 65)
_MAX_MANTISSA = 10**17


@inline
def _skip_blanks(text: bytes, at: int) -> int:
    while text[at] <= _SPACE and (text[at] == _SPACE or text[at] == 0 or 9 <= text[at] <= 13) and text[at] != LINE_FEED:
        at += 1
    return at


@inline
def _read_number(text: bytes, at: int, end: int) -> float:
    """A decimal number, with or without an exponent, or an infinity; NaN for anything else."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += (text[at] == _MINUS) | (text[at] == _PLUS)
    mantissa = digits = exponent = decimals = 0
    while at < end:
        digit = text[at] - _ZERO
        if 0 <= digit <= 9:
            if mantissa < _MAX_MANTISSA:
                mantissa = mantissa * 10 + digit
                exponent -= decimals
            else:
                exponent += 1 - decimals
            digits += 1
        elif text[at] == _POINT and not decimals:
            decimals = 1
        else:
            break
        at += 1
    if digits == 0:
        is_infinite = (load32(text, at) | 0x202020) & 0xFFFFFF == _INF and (end - at == 3 or end - at == 8)
        return sign * np.inf if is_infinite else np.nan
    if at < end:
        first = at + 1 + ((text[at + 1] == _MINUS) | (text[at + 1] == _PLUS))
        if text[at] | _LOWER_CASE != _E or first >= end:
            return np.nan
        power = 0
        for i in range(first, end):
            if not 0 <= text[i] - _ZERO <= 9:
                return np.nan
            power = min(power * 10 + text[i] - _ZERO, 9999)
        exponent += -power if text[at + 1] == _MINUS else power
    return float(sign * mantissa * _POWERS_OF_TEN[64 + max(-64, min(exponent, 64))])


@kernel
def find_heading(text: bytes, start: int) -> tuple[int, int]:
    """Where the next line that starts with a backslash begins, and the lines before it. With none, the text's end."""
    lines = 0
    stop = len(text) - LANES
    if start < stop and text[_skip_blanks(text, start)] == _BACKSLASH:
        return start, 0
    for block in range(start, stop, LANES):
        line_feeds = bytes_between(text, block, LINE_FEED, LINE_FEED)
        while line_feeds:
            line = block + trailing_zeros(line_feeds) + 1
            lines += 1
            if line < stop and text[_skip_blanks(text, line)] == _BACKSLASH:
                return line, lines
            line_feeds &= line_feeds - 1
    return stop, lines


@kernel
def parse_ngrams(
    text: bytes,
    at: int,
    stop: int,
    table: Array,
    spellings: Array,
    starts: Array,
    size: int,
    rows: Array,
    values: Array,
) -> tuple[int, int, int]:
    """Fill rows[i] with an n-gram's words and values[i] with its log probability and back-off.

    With `size` words in the table, each word must be new; with ABSENT, each must be known.
    Returns a status, the position of the fault if there is one, and the n-grams read.
    """
    count = 0
    while at < stop:
        at = _skip_blanks(text, at)
        if text[at] != LINE_FEED:
            end = token_end(text, at)
            values[count, 0] = log_prob = _read_number(text, at, end)
            if log_prob != log_prob:
                return BAD_NUMBER, at, count
            for k in range(rows.shape[1]):
                at = _skip_blanks(text, end + (text[end] != LINE_FEED))
                if text[at] == LINE_FEED:
                    return TOO_FEW_FIELDS, at, count
                end = token_end(text, at)
                rows[count, k] = word = find_word(text, at, end - at, table, spellings, starts, size)
                if word == ABSENT:
                    return UNLISTED_WORD, at, count
                if size != ABSENT:
                    if word != size:
                        return REPEATED_WORD, at, count
                    size += 1
            backoff = 0.0
            at = _skip_blanks(text, end)
            if text[at] != LINE_FEED:
                end = token_end(text, at)
                backoff = _read_number(text, at, end)
                if not backoff < 1e30:
                    return BAD_NUMBER, at, count
                at = _skip_blanks(text, end)
                if text[at] != LINE_FEED:
                    return TOO_MANY_FIELDS, at, count
            values[count, 1] = backoff
            count += 1
        at += 1
    return FINE, at, count
