"""Perplexity on a test set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.errors import TallygramError
from tallygram.kernels.jit import Array
from tallygram.kernels.words import END, START, UNKNOWN
from tallygram.querying.scorer import ScoredLines, Scorer, perplexity
from tallygram.text import advice
from tallygram.text.sources import TextSource

_SAMPLE_WORDS, _SAMPLE_BYTES = 300, 1 << 14


@dataclass(frozen=True)
class Evaluation:
    sentences: int
    words: int
    tokens: int  # Words and </s>.
    oov: int
    oov_rate: float  # Unknown words over words.
    zero_probability: int  # Tokens. If there are any, perplexity is infinite.
    log10_prob: float | None  # These three are None for stupid backoff, which has no probabilities.
    perplexity: float | None  # Over all tokens, with unknown words scored as <unk>.
    perplexity_excluding_oov: float | None  # Over `tokens - oov`.
    log10_score: float  # The sum of the tokens' scores, whether or not they are probabilities.

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def _totals(scored: ScoredLines) -> tuple[Array, list[str]]:
    """Sums that add across chunks, and some unknown words if there are many."""
    tokens, log_probs = scored.tokens, scored.log_probs
    unknown = np.flatnonzero(tokens == UNKNOWN)
    sentences, ends = np.count_nonzero(tokens <= START), np.count_nonzero(tokens == END)
    zeros = np.count_nonzero(log_probs == -np.inf)
    unknown_sum = log_probs[unknown].sum(dtype=np.float64)
    log_probs[unknown] = 0
    known_sum = log_probs.sum(dtype=np.float64)
    totals = np.array([sentences, len(tokens) - sentences, ends, len(unknown), zeros, known_sum, unknown_sum])
    if len(unknown) < advice.HIGH_OOV_RATE * (len(tokens) - sentences - ends):
        return totals, []
    words = zip(scored.words(_SAMPLE_BYTES), tokens[tokens >= UNKNOWN][:_SAMPLE_WORDS], strict=False)
    return totals, [word for word, token in words if token == UNKNOWN and word.lower() != "<unk>"]


def evaluate(scorer: Scorer, source: TextSource, gives_probabilities: bool) -> Evaluation:
    rules = scorer.rules(keep_empty=scorer.tokenizer.options.keep_empty)
    totals, sample = np.zeros(7), list[str]()
    for chunk_totals, chunk_sample in scorer.map(_totals, source, rules, keep_lines=False):
        totals += chunk_totals
        sample = sample or chunk_sample
    sentences, tokens, ends, oov, zeros = map(int, totals[:5])
    known_sum, unknown_sum = totals[5:].tolist()
    if not tokens:
        raise TallygramError(f"There is nothing to evaluate: {source.name} holds no words.")
    words, total = tokens - ends, known_sum + unknown_sum
    if sample and oov >= advice.HIGH_OOV_RATE * words:
        advice.note_unknown_words(oov / words, sample, scorer.vocabulary)
    return Evaluation(
        sentences=sentences,
        words=words,
        tokens=tokens,
        oov=oov,
        oov_rate=oov / words if words else 0.0,
        zero_probability=zeros,
        log10_prob=total if gives_probabilities else None,
        perplexity=float(perplexity(total, tokens)) if gives_probabilities else None,
        perplexity_excluding_oov=float(perplexity(known_sum, tokens - oov)) if gives_probabilities else None,
        log10_score=total,
    )
