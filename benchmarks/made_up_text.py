"""Prints so many tokens of made-up text: 450,000 words with a long tail, where half of them follow from the last.

usage: python -m benchmarks.made_up_text TOKENS
"""

import sys

import numpy as np

WORDS, PIECE = 26**4, 1 << 22
chance = np.random.default_rng(0)
spellings = np.full((WORDS, 5), ord(" "), np.uint8)
spellings[:, :4] = ord("a") + np.arange(WORDS)[:, None] // 26 ** np.arange(4) % 26
by_rank = np.arange(1, WORDS + 1) ** -1.35
lottery = np.searchsorted(np.cumsum(by_rank) / by_rank.sum(), chance.random(1 << 24)).astype(np.int32)

for start in range(0, int(sys.argv[1]), PIECE):
    words = lottery[chance.integers(len(lottery), size=min(PIECE, int(sys.argv[1]) - start), dtype=np.int32)]
    words[1::2] = (words[1::2] + words[:-1:2] * 7) % WORDS
    text = spellings.take(words, axis=0)
    text[14::15, 4] = text[-1, 4] = ord("\n")
    sys.stdout.buffer.write(text.data)
