"""Perplexity on a test set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.errors import TallygramError
from tallygram.kernels.jit import Array
from tallygram.kernels.words import END, START, UNKNOWN
from tallygram.querying.scorer import ScoredLines, Scorer, perplexity
from tallygram.text.sources import TextSource


@dataclass(frozen=True)
class Evaluation:
    sentences: int
    words: int
    tokens: int  # Words and </s>.
    oov: int
    oov_rate: float  # Unknown words over words.
    zero_probability: int  # Tokens. If there are any, perplexity is infinite.
    log10_prob: float
    perplexity: float  # Over all tokens, with unknown words scored as <unk>.
    perplexity_excluding_oov: float  # Over `tokens - oov`.

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def _totals(scored: ScoredLines) -> Array:
    tokens, log_probs = scored.tokens, scored.log_probs
    unknown = np.flatnonzero(tokens == UNKNOWN)
    sentences, ends = np.count_nonzero(tokens <= START), np.count_nonzero(tokens == END)
    zeros = np.count_nonzero(log_probs == -np.inf)
    unknown_sum = log_probs[unknown].sum(dtype=np.float64)
    log_probs[unknown] = 0
    known_sum = log_probs.sum(dtype=np.float64)
    return np.array([sentences, len(tokens) - sentences, ends, len(unknown), zeros, known_sum, unknown_sum])


def evaluate(scorer: Scorer, source: TextSource) -> Evaluation:
    rules = scorer.rules(keep_empty=scorer.tokenizer.options.keep_empty)
    totals = sum(scorer.map(_totals, source, rules, keep_lines=False), np.zeros(7))
    sentences, tokens, ends, oov, zeros = map(int, totals[:5])
    known_sum, unknown_sum = totals[5:].tolist()
    if not tokens:
        raise TallygramError(f"There is nothing to evaluate: {source.name} holds no words.")
    words = tokens - ends
    return Evaluation(
        sentences=sentences,
        words=words,
        tokens=tokens,
        oov=oov,
        oov_rate=oov / words if words else 0.0,
        zero_probability=zeros,
        log10_prob=known_sum + unknown_sum,
        perplexity=float(perplexity(known_sum + unknown_sum, tokens)),
        perplexity_excluding_oov=float(perplexity(known_sum, tokens - oov)),
    )
