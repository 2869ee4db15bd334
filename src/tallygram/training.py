"""Training: text to counts to a model."""

from typing import Any

from tallygram.model import Model
from tallygram.ngrams.counting import count_levels
from tallygram.ngrams.counts import Counts
from tallygram.options import Keywords, OrderOptions, ReadOptions, SmoothingOptions, TextOptions, ThreadOptions
from tallygram.runtime.parallel import using_threads
from tallygram.smoothing.driver import estimate, estimate_parameters
from tallygram.smoothing.methods import method_named
from tallygram.text.corpus import read_corpus
from tallygram.text.sources import Source, TextSource
from tallygram.text.tokenizers import make_tokenizer


def train(source: Source, **options: Any) -> Model:
    """Train on a path, a list of Paths, or an iterable of sentences as strings or token lists.

    The options are those of `tallygram train`, as keywords: order=5, lowercase=True, and so on.
    """
    keywords = Keywords(options, OrderOptions, SmoothingOptions, TextOptions, ReadOptions, ThreadOptions)
    order, method = keywords[OrderOptions].order, method_named(keywords[SmoothingOptions].smoothing)
    tokenizer = make_tokenizer(keywords[TextOptions])
    with using_threads(keywords[ThreadOptions].threads):
        corpus = read_corpus(TextSource(source, tokenizer, keywords[ReadOptions]).refuse_bare_words(source))
        counts = Counts(corpus.vocabulary, count_levels(corpus, order), tokenizer)
        return Model(estimate(counts, estimate_parameters(counts, method), release=True))
