"""From bytes to word numbers: split at separators, and look each token up in a hash table.

The table has two int64 a slot: a token's first eight bytes, then its next four beside its number plus one.
A token holds no NUL, so up to twelve bytes it is its own key, and a look-up touches one cache line.
`spellings` holds each word followed by a line feed, and `starts` says where each begins.
"""

from tallygram.kernels.jit import Array, inline, kernel
from tallygram.kernels.machine import LANES, bytes_between, high_half, load32, load64, select, trailing_zeros

START, END, UNKNOWN = 0, 1, 2  # <s>, </s> and <unk> in every vocabulary. All that are words come from UNKNOWN on.
LINE_END = -1
ABSENT = -2

PADDING = b" " * LANES  # Follows every text, so that a kernel may read a full vector at its last byte.
LINE_FEED = 10
MIX = 0x9E3779B97F4A7C15 - (1 << 64)
_KEY_BYTES = 12
_LOW_HALF = 0xFFFFFFFF


@inline
def token_end(text: bytes, start: int) -> int:
    """The first separator at or after `start`: NUL, tab, LF, VT, FF, CR or space."""
    while True:
        found = bytes_between(text, start, 9, 13) | bytes_between(text, start, 32, 32)
        found |= bytes_between(text, start, 0, 0)
        if found:
            return start + int(trailing_zeros(found))
        start += LANES


@inline
def _first_bytes(value: int, count: int) -> int:
    return value & int(select(count >= 8, -1, (1 << (8 * (count & 7))) - 1))


@inline
def _same_spelling(text: bytes, start: int, length: int, spellings: Array, at: int) -> bool:
    difference = load64(text, start + length - 8) ^ load64(spellings, at + length - 8)
    for offset in range(0, length - 8, 8):
        difference |= load64(text, start + offset) ^ load64(spellings, at + offset)
    return bool(difference == 0)


@inline
def find_word(
    text: bytes, start: int, length: int, table: Array, spellings: Array, starts: Array, next_word: int
) -> int:
    """A token's number. A new one is entered as `next_word`, unless that is ABSENT."""
    head = _first_bytes(load64(text, start), length)
    tail = _first_bytes(load32(text, start + 8), max(length - 8, 0))
    if length > _KEY_BYTES:
        for offset in range(8, length, 8):
            head *= MIX
            head ^= high_half(head) ^ _first_bytes(load64(text, start + offset), length - offset)
        head, tail = (head ^ high_half(head)) << 8, length  # No token starts with NUL, so no short key looks like this.
    mask = len(table) - 2
    slot = high_half((head ^ (tail << 24) ^ high_half(head)) * MIX) & mask
    while True:
        entry = table[slot + 1]
        word = int(high_half(entry)) - 1
        same_key = (table[slot] == head) & (entry & _LOW_HALF == tail)
        if same_key and (length <= _KEY_BYTES or _same_spelling(text, start, length, spellings, starts[word])):
            return word
        if entry == 0:
            break
        slot = (slot + 2) & mask
    if next_word != ABSENT:
        table[slot], table[slot + 1] = head, tail | (next_word + 1) << 32
        at = starts[next_word]
        for offset in range(length):
            spellings[at + offset] = text[start + offset]
        spellings[at + length] = LINE_FEED
        starts[next_word + 1] = at + length + 1
    return next_word


@kernel
def number_tokens(
    text: bytes, position: int, table: Array, spellings: Array, starts: Array, size: int, numbers: Array
) -> tuple[int, int, int]:
    """Write the number of each token, and LINE_END for each line feed.

    With `size` words in the table, new ones are added, stopping early when `starts` is full. With a size of ABSENT,
    they are UNKNOWN. Returns the position reached, the numbers written and the new size.
    """
    written = 0
    stop = len(text) - LANES
    while position < stop and size < len(starts) - 1:
        end = token_end(text, position)
        if end > position:
            word = find_word(text, position, end - position, table, spellings, starts, size)
            size += (word == size) & (size != ABSENT)
            numbers[written] = select(word == ABSENT, UNKNOWN, word)
            written += 1
        numbers[written] = LINE_END
        written += text[end] == LINE_FEED
        position = end + 1
    return position, written, size
