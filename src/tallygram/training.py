"""Training: text or counts, to counts over a chosen vocabulary, to a model."""

from typing import Any

import numpy as np

from tallygram.counted import COUNTING_OPTIONS, CountsSource, Inputs, NgramCounts
from tallygram.errors import TallygramError
from tallygram.kernels.jit import Array
from tallygram.kernels.words import START
from tallygram.model import Model
from tallygram.ngrams.backoff import Backoff
from tallygram.ngrams.counts import Counts
from tallygram.options import Keywords, SmoothingOptions, ThreadOptions, VocabularyOptions
from tallygram.runtime.notes import note
from tallygram.runtime.parallel import using_threads
from tallygram.smoothing.driver import estimate
from tallygram.smoothing.fitting import fit
from tallygram.smoothing.methods import METHODS
from tallygram.text.corpus import read_tokens
from tallygram.text.sources import Source, TextSource

MAX_HELD_OUT_TOKENS = 250_000  # More would take longer, and move the parameters only in their third digit.


def train(source: Source | NgramCounts | None = None, *, counts: CountsSource = (), **options: Any) -> Model:
    """Train on a path, a list of Paths, or an iterable of sentences as strings or token lists; or on `counts`; or both.

    The options are those of `tallygram train`, as keywords: order=5, smoothing="katz", min_count=2, and so on.
    """
    keywords = Keywords(options, *COUNTING_OPTIONS, SmoothingOptions, VocabularyOptions)
    smoothing = keywords[SmoothingOptions]
    with using_threads(keywords[ThreadOptions].threads):
        inputs = Inputs.open(source, counts, keywords)
        smoothing.check(inputs.order)
        dev = held_out_source(smoothing, inputs)
        counted = inputs.count_for_training(keywords[VocabularyOptions])
        del inputs
        held_out = None if dev is None else held_out_tokens(dev, counted)
        return Model(smooth(counted, smoothing, held_out, release=True))


def held_out_source(options: SmoothingOptions, inputs: Inputs) -> TextSource | None:
    """Opened before counting, so that a wrong name is found at once."""
    if options.dev is None:
        return None
    if not METHODS[options.smoothing].limits:
        note(f"{options.smoothing} has nothing to tune, so --dev is not used.")
        return None
    return TextSource(options.dev, inputs.tokenizer, inputs.reading).refuse_bare_words(options.dev)


def held_out_tokens(source: TextSource, counts: Counts) -> Array:
    """The tokens to tune on: every sentence, or evenly spaced ones if there are very many."""
    tokens = read_tokens(source, counts.vocabulary)
    if not np.any(tokens > START):
        raise TallygramError(f"There is nothing to tune on: {source.name} holds no words.")
    stride = -(-len(tokens) // MAX_HELD_OUT_TOKENS)
    return tokens[(np.cumsum(tokens <= START) - 1) % stride == 0]


def smooth(counts: Counts, options: SmoothingOptions, held_out: Array | None, release: bool = False) -> Backoff:
    smoothing = fit(counts, options, held_out)
    before = NgramCounts(counts).ngrams if any(smoothing.cutoffs) else []
    model = estimate(counts, smoothing, release)
    if before:
        before[0] = counts.vocabulary.size - len(counts.vocabulary.absent)
        shares = [
            f"{kept:,} of {whole:,} {n}-grams ({kept / whole:.0%})"
            for n, (kept, whole) in enumerate(zip(model.ngrams, before, strict=True), 1)
            if whole
        ]
        note(f"The cutoffs kept {', '.join(shares)}.")
    return model
