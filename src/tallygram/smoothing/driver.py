"""The one driver: from a method's shares to probabilities and back-off weights, one order at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np

from tallygram.kernels import arrays
from tallygram.kernels.jit import Array
from tallygram.kernels.words import START
from tallygram.ngrams.backoff import Backoff, ModelLevel
from tallygram.ngrams.counts import Counts
from tallygram.ngrams.trie import BLOCK_SIZE, family_spans, gather, nothing, owners
from tallygram.runtime import parallel
from tallygram.runtime.notes import note, progress
from tallygram.smoothing.block import Block
from tallygram.smoothing.methods import Method

_LARGEST_COUNT_OF_INTEREST = 8
_LOG10_OF_E = np.float32(np.log10(np.e))


@dataclass(frozen=True)
class Smoothing:
    method: Method
    parameters: Sequence[Sequence[Fraction | float]]  # For each order.


def combine(method: Method, block: Block, parameters: Array, lower: Array) -> tuple[Array, Array]:
    """Each n-gram's probability, given its `lower` one, and each context's back-off weight."""
    kept, spare = method.share(block, parameters)
    total = block.total(kept) + spare
    is_empty = total == 0
    total += is_empty
    return (kept + block.spread(spare) * lower) / block.spread(total), spare / total + is_empty


def complete_count(counts: Counts, n: int) -> int:
    """How many n-grams are complete. They come first, since <s> has the first number."""
    if n == counts.order:
        return len(counts.levels[n - 1])
    end = START + 1
    for level in counts.levels[: n - 1]:
        end = int(level.first_child[end])
    return end


def _adjusted_counts(counts: Counts, method: Method, n: int, part: slice | Array, is_complete: bool) -> Array:
    level = counts.levels[n - 1]
    values: Array = (level.continuations if method.uses_continuations and not is_complete else level.counts)[part]
    return values


def count_counts(counts: Counts, method: Method, n: int) -> list[int]:
    """How many n-grams have each small count, as the method counts."""
    complete = complete_count(counts, n)

    def histogram(span: tuple[int, int]) -> Array:
        bins = np.zeros(_LARGEST_COUNT_OF_INTEREST + 2, np.int64)
        arrays.count_small_values(_adjusted_counts(counts, method, n, slice(*span), span[1] <= complete), bins)
        return bins

    first, size = START + 1 if n == 1 else 0, len(counts.levels[n - 1])
    cuts = sorted({first, max(complete, first), size, *range(first, size, 16 * BLOCK_SIZE)})
    bins = sum(parallel.imap(histogram, pairwise(cuts)), histogram((0, 0)))
    return [int(number) for number in bins]


def estimate_parameters(counts: Counts, method: Method) -> Smoothing:
    estimates = [method.estimate(count_counts(counts, method, n)) for n in range(1, counts.order + 1)]
    if failed := [str(n) for n, found in enumerate(estimates, 1) if found is None and len(counts.levels[n - 1])]:
        values = ", ".join(f"{float(value):g}" for value in method.default)
        orders = f"order{'s' * (len(failed) > 1)} {', '.join(failed)}"
        note(f"The counts are too few or too even to estimate {method.parameter} for {orders}; using {values}.")
    return Smoothing(method, [method.default if found is None else found for found in estimates])


def _log10(values: Array, out: Array) -> None:
    """NumPy vectorises the natural logarithm of float32 on more processors than any other."""
    with np.errstate(divide="ignore"):
        np.multiply(np.log(values.astype(np.float32)), _LOG10_OF_E, out=out)


class _Estimator:
    def __init__(self, counts: Counts, smoothing: Smoothing) -> None:
        self._counts, self._method = counts, smoothing.method
        self._parameters = [np.array(values, np.float64) for values in smoothing.parameters]
        self._block = partial(Block, order=counts.order, vocabulary_size=len(counts.vocabulary))
        self._probs = nothing()  # Of the order last estimated.
        self.levels: list[ModelLevel] = []

    def add_level(self, n: int) -> Iterator[int]:
        """Yields the number of n-grams in each block as it is done."""
        level = self._counts.levels[n - 1]
        is_top = n == self._counts.order
        log_probs, backoffs = np.empty(len(level), np.float32), np.empty(0 if is_top else len(level), np.float32)
        self.levels.append(ModelLevel(level.words, level.first_child, log_probs, backoffs))
        if n == 1:
            self._probs = self._unigrams()
            _log10(self._probs, log_probs)
            yield len(level)
            return
        probs = np.empty(0 if is_top else len(level))
        first_child = self.levels[-2].first_child
        complete = complete_count(self._counts, n - 1)
        spans = [*family_spans(first_child, 0, complete), *family_spans(first_child, complete)]
        yield from parallel.imap(lambda span: self._estimate(n, *span, is_top or span[1] <= complete, probs), spans)
        self._probs = probs

    def _unigrams(self) -> Array:
        words, is_complete = self._counts.vocabulary.predicted, self._counts.order == 1
        values = _adjusted_counts(self._counts, self._method, 1, words, is_complete)
        block = self._block(n=1, is_complete=is_complete, counts=values, owners=np.zeros_like(words), contexts=1)
        probs = np.zeros(self._counts.vocabulary.size)
        probs[words] = combine(self._method, block, self._parameters[0], np.full(len(words), 1 / len(words)))[0]
        return probs

    def _estimate(self, n: int, start: int, stop: int, is_complete: bool, probs: Array) -> int:
        parents, level = self.levels[-2:]
        bounds = parents.first_child[start : stop + 1]
        part = slice(bounds[0], bounds[-1])
        values = _adjusted_counts(self._counts, self._method, n, part, is_complete)
        block = self._block(n=n, is_complete=is_complete, counts=values, owners=owners(bounds), contexts=stop - start)
        lower = gather(self._probs, self._counts.levels[n - 1].suffixes[part])
        block_probs, weights = combine(self._method, block, self._parameters[n - 1], lower)
        if len(probs):
            probs[part] = block_probs
        _log10(block_probs, level.log_probs[part])
        _log10(weights, parents.backoffs[start:stop])
        return len(values)


def estimate(counts: Counts, smoothing: Smoothing, release: bool = False) -> Backoff:
    """With `release`, each order's counts are freed once used, and `counts` is of no further use."""
    estimator = _Estimator(counts, smoothing)
    with progress("Smoothing", sum(map(len, counts.levels))) as advance:
        for n, level in enumerate(counts.levels, 1):
            for done in estimator.add_level(n):
                advance(done)
            if release:
                level.counts = level.continuations = level.suffixes = nothing()
    method = smoothing.method
    parameters = {method.parameter: [[float(value) for value in values] for values in smoothing.parameters]}
    return Backoff(counts.vocabulary, estimator.levels, counts.tokenizer, method.name, parameters)
