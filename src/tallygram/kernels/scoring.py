"""Scoring by the back-off rule, many positions at a time.

A look-up is a few cache misses, each waiting for the last. So a window of positions advances one order together,
in short loops with no unpredictable branch, each of which prefetches what the next one reads.
"""

import numpy as np

from tallygram.kernels.jit import Array, inline, kernel
from tallygram.kernels.machine import (
    load32,
    load64,
    load_float,
    prefetch,
    select,
    shift_right,
    slots_matching,
    stack_array,
    trailing_zeros,
)
from tallygram.kernels.packing import (
    BLOCK_BITS,
    BUCKET_BYTES,
    BUCKETS,
    DIRECTORY,
    LINK_BYTES,
    MAX_UNINDEXED,
    RECORDS,
    SEARCH_STEPS,
    STRIDE,
    WORD_BITS,
    hash_child,
    low_bits,
)
from tallygram.kernels.sentences import frame
from tallygram.kernels.words import ABSENT, START, number_tokens

WINDOW = 512  # More than the highest order, since windows overlap by the length of a context.
_PLACES = WINDOW + 1
SHORT_LINE = 2048
_SHORT_LINE_TOKENS = 2 * SHORT_LINE


@inline
def _narrow(image: Array, records: int, stride: int, mask: int, word: int, node: int, size: int) -> tuple[int, int]:
    """One step of binary search among `size` siblings from `node`."""
    half = size >> 1
    return node + select(load64(image, records + (node + half) * stride) & mask <= word, half, 0), size - half


@inline
def _probe(image: Array, shape: Array, parent: int, word: int, children: int, only_prefetch: bool) -> int:
    """Which child the index proposes for a word, or -1 if there is surely none."""
    entry = shape[DIRECTORY] + 8 * (parent >> BLOCK_BITS)
    base = load64(image, entry)
    buckets = load64(image, entry + 8) - base
    bucket, fingerprint, mask = hash_child(parent, word, children, buckets)
    tries = buckets
    while True:
        at = shape[BUCKETS] + (base + bucket) * BUCKET_BYTES
        if only_prefetch:
            prefetch(image, at)
            return -1
        hits = slots_matching(image, at, ~mask, fingerprint)
        tries -= 1
        if select(hits == 0, load32(image, at + BUCKET_BYTES - 4), 0) == 0 or tries <= 0:
            child = load32(image, at + 4 * (trailing_zeros(hits) & 15)) & mask
            return int(select(hits == 0, -1, min(child, children - 1)))
        bucket = select(bucket + 1 == buckets, 0, bucket + 1)


@kernel
def score_tokens(image: Array, layout: Array, tokens: Array, log_probs: Array, orders: Array) -> None:
    """Each token's log10 probability and the order of the n-gram that gave it; both 0 where a sentence opens."""
    nodes = stack_array(_PLACES, np.int64)  # The longest n-gram found so far that ends here.
    firsts = stack_array(_PLACES, np.int64)  # Where to seek a longer one, and among how many.
    sizes = stack_array(_PLACES, np.int64)
    proposed = stack_array(_PLACES, np.int64)
    scores = stack_array(_PLACES, np.float32)
    matched = stack_array(_PLACES, np.uint8)
    found = stack_array(_PLACES, np.uint16)  # Lists of places in the window.
    small = stack_array(_PLACES, np.uint16)
    large = stack_array(_PLACES, np.uint16)
    order = len(layout)
    word_bits = layout[0, WORD_BITS]
    word_mask = low_bits(word_bits)

    done = 0
    while done < len(tokens):
        begin = max(done - (order - 1), 0)
        words = tokens[begin : begin + WINDOW]
        records, stride, link_bytes = layout[0, RECORDS], layout[0, STRIDE], layout[0, LINK_BYTES]
        n_found = 0
        for i in range(len(words)):
            nodes[i] = max(words[i], 0)
            scores[i] = load_float(image, records + nodes[i] * stride + link_bytes)
            matched[i] = words[i] > START
            found[n_found] = i
            n_found += words[i] >= START
        matched[len(words)] = scores[len(words)] = 0

        for n in range(1, order):
            parents, parent_stride, parent_link = records, stride, link_bytes
            records, stride, link_bytes = layout[n, RECORDS], layout[n, STRIDE], layout[n, LINK_BYTES]
            link_mask = low_bits(8 * parent_link)
            n_small = n_large = 0
            for k in range(n_found):
                i = found[k] + 1
                at = parents + nodes[i - 1] * parent_stride
                first = shift_right(load64(image, at) & link_mask, word_bits)
                size = shift_right(load64(image, at + parent_stride) & link_mask, word_bits) - first
                scores[i] += load_float(image, at + parent_link + 4)  # Replaced if the longer n-gram is found.
                firsts[i], sizes[i] = first, size
                wanted = (matched[i] == n) & (size > 0)  # Every suffix of a stored n-gram is stored.
                small[n_small] = large[n_large] = i
                n_small += wanted & (size <= MAX_UNINDEXED)
                n_large += wanted & (size > MAX_UNINDEXED)

            shape = layout[n - 1]
            for k in range(n_large):
                i = large[k]
                _probe(image, shape, nodes[i - 1], words[i], sizes[i], True)
            for k in range(n_small):
                i = small[k]
                prefetch(image, records + firsts[i] * stride)
                prefetch(image, records + (firsts[i] + sizes[i]) * stride + 7)
            n_proposed = 0
            for k in range(n_large):
                i = large[k]
                child = _probe(image, shape, nodes[i - 1], words[i], sizes[i], False)
                proposed[i] = node = select(child < 0, 0, firsts[i] + child)
                prefetch(image, records + node * stride)
                prefetch(image, records + (node + 1) * stride + 7)
                large[n_proposed] = i
                n_proposed += child >= 0

            n_found = 0
            for k in range(n_small + n_proposed):
                if k < n_small:
                    i = small[k]
                    node, size = firsts[i], sizes[i]
                    for _ in range(SEARCH_STEPS):
                        node, size = _narrow(image, records, stride, word_mask, words[i], node, size)
                else:
                    i = large[k - n_small]
                    node = proposed[i]
                    if load64(image, records + node * stride) & word_mask != words[i]:  # Two fingerprints collided.
                        node, size = firsts[i], sizes[i]
                        while size > 1:
                            node, size = _narrow(image, records, stride, word_mask, words[i], node, size)
                nodes[i] = node
                found[n_found] = i
                n_found += load64(image, records + node * stride) & word_mask == words[i]
            for k in range(n_found):
                i = found[k]
                scores[i] = load_float(image, records + nodes[i] * stride + link_bytes)
                matched[i] = n + 1

        for i in range(done - begin, len(words)):
            log_probs[begin + i] = scores[i] if matched[i] else 0
            orders[begin + i] = matched[i]
        done = begin + len(words)


@kernel
def sum_lines(log_probs: Array, line_ends: Array, totals: Array) -> None:
    """Add each line's scores in float64."""
    start = 0
    for line in range(len(line_ends)):
        total = 0.0
        for i in range(start, line_ends[line]):
            total += log_probs[i]
        totals[line] = total
        start = line_ends[line]


@kernel
def score_short_line(
    text: bytes, rules: int, table: Array, spellings: Array, starts: Array, image: Array, layout: Array
) -> float:
    """The same kernels in a row, on the stack, so that one sentence costs one call. Takes under SHORT_LINE bytes."""
    numbers = stack_array(SHORT_LINE, np.int32)
    tokens = stack_array(_SHORT_LINE_TOKENS, np.int32)
    line_ends = stack_array(SHORT_LINE, np.int64)
    log_probs = stack_array(_SHORT_LINE_TOKENS, np.float32)
    orders = stack_array(_SHORT_LINE_TOKENS, np.uint8)
    total = stack_array(1, np.float64)
    _, count, _ = number_tokens(text, np.int64(0), table, spellings, starts, np.int64(ABSENT), numbers)
    count, _ = frame(numbers[:count], rules, tokens, line_ends)
    score_tokens(image, layout, tokens[:count], log_probs, orders)
    sum_lines(log_probs, line_ends[:1], total)
    return float(total[0])
