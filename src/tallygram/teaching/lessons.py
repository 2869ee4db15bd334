"""`explain`, `table` and `graph`, and finding out what they were given."""

import dataclasses
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.counted import COUNTING_OPTIONS, NgramCounts, open_inputs
from tallygram.errors import TallygramError
from tallygram.formats.counts_files import is_native_counts
from tallygram.formats.counts_text import PartialTableError, counts_of_tables, read_tables
from tallygram.kernels.words import END, UNKNOWN
from tallygram.model import Model, load
from tallygram.ngrams.counts import Counts
from tallygram.options import (
    LEARNED,
    ExerciseOptions,
    Keywords,
    OrderOptions,
    ReadOptions,
    SmoothingOptions,
    TextOptions,
    ThreadOptions,
    VocabularyOptions,
    flag_name,
)
from tallygram.runtime import files
from tallygram.runtime.memory import Budget
from tallygram.runtime.parallel import using_threads
from tallygram.runtime.resources import Resources
from tallygram.smoothing.driver import Smoothing
from tallygram.smoothing.fitting import fit
from tallygram.smoothing.methods import METHODS
from tallygram.teaching.diagrams import Diagram, make_diagram
from tallygram.teaching.explanation import Explanation, solve
from tallygram.teaching.from_counts import CorpusSubject, TableSubject
from tallygram.teaching.from_probabilities import ListSubject, ModelSubject
from tallygram.teaching.query import parse_query
from tallygram.teaching.subject import Subject
from tallygram.teaching.tables import Table, make_table
from tallygram.text.choice import make_tokenizer
from tallygram.text.decoding import HEAD_BYTES, looks_like_a_model
from tallygram.text.held_out import held_out_tokens
from tallygram.text.sources import Source
from tallygram.training import held_out_source, train_on

Material = Source | NgramCounts | Model | None
_GROUPS = (*COUNTING_OPTIONS, SmoothingOptions, VocabularyOptions, ExerciseOptions)
_TEXTBOOK_ORDER = 2


def explain(source: Material = None, query: str | None = None, **options: Any) -> Explanation:
    """Work out a conditional, "am | I", or a sentence, step by step.

    The source is a corpus or a trained model. An exercise gives `counts=` or `probs=` in its place. On a corpus the
    defaults are the textbook's: bigrams, maximum likelihood and a closed vocabulary. Options are as for `train`.
    """
    if query is None and isinstance(source, str) and (options.get("counts") or options.get("probs")):
        source, query = None, source
    if not isinstance(query, str):
        raise TallygramError('Give a corpus and then a question, such as "am | I" or "I am Sam".')
    question = parse_query(query)
    is_unigram = question.word is not None and not question.text.strip()
    return solve(open_subject(source, options, 1 if is_unigram else None), question)


def table(
    source: Material = None,
    words: str | Sequence[str] | None = None,
    *,
    show: str | None = None,
    contexts: Sequence[str] = (),
    top: int | None = None,
    fractions: bool = False,
    **options: Any,
) -> Table:
    """A table of "counts", "probs" or "adjusted" counts, for some words or the `top` most frequent. See `explain`."""
    contexts = [contexts] if isinstance(contexts, str) else contexts
    subject = open_subject(source, options, max((len(context.split()) + 1 for context in contexts), default=None))
    return make_table(subject, words, contexts, top, show or ("counts" if subject.has_counts else "probs"), fractions)


def graph(
    source: Material = None,
    start: str | None = None,
    *,
    top: int = 3,
    depth: int = 3,
    fractions: bool = False,
    **options: Any,
) -> Diagram:
    """A transition diagram: whole, or the `top` arrows from each node within `depth` of `start`. See `explain`."""
    return make_diagram(open_subject(source, options, None), start, top, depth, fractions)


def open_subject(source: Material, options: dict[str, Any], implied_order: int | None) -> Subject:
    keywords = Keywords(options, *_GROUPS)
    exercise = keywords[ExerciseOptions]
    if sum(given is not None for given in (source, exercise.counts, exercise.probs)) != 1:
        raise TallygramError("Give one of: a corpus or a model, --counts FILE, or --probs FILE.")
    order = keywords[OrderOptions].order if keywords.given(OrderOptions) else None
    with using_threads(keywords[ThreadOptions].threads):
        if exercise.probs is not None:
            _refuse_options(keywords, "--probs gives the probabilities", SmoothingOptions, VocabularyOptions)
            tokenizer = make_tokenizer(keywords[TextOptions])
            return ListSubject(exercise.probs, tokenizer, order, keywords[ReadOptions].encoding)
        if model := _trained_model(source, keywords):
            _refuse_options(
                keywords,
                "The model is trained already",
                OrderOptions,
                SmoothingOptions,
                VocabularyOptions,
                ExerciseOptions,
            )
            return ModelSubject(model.backoff)
        if exercise.counts is not None and not is_native_counts(exercise.counts):
            return _from_table(exercise.counts, keywords, order or implied_order)
        return _from_corpus(source or exercise.counts, keywords, order or implied_order or _TEXTBOOK_ORDER)  # type: ignore[arg-type]


def _refuse_options(keywords: Keywords, why: str, *groups: type) -> None:
    if given := [flag_name(name) for group in groups for name in keywords.given(group)]:
        raise TallygramError(f"{why}, so {', '.join(given)} cannot apply. Leave that out, or give a corpus.")


def _trained_model(source: Material, keywords: Keywords) -> Model | None:
    path = source[0] if isinstance(source, list) and len(source) == 1 and isinstance(source[0], Path) else source
    if isinstance(path, str | os.PathLike) and looks_like_a_model(files.peek(path, HEAD_BYTES)):
        return load(path, **keywords.given(TextOptions))
    return source if isinstance(source, Model) else None


def _smoothing_options(keywords: Keywords) -> SmoothingOptions:
    given = keywords.given(SmoothingOptions)
    return SmoothingOptions(**{"smoothing": "add-k" if "k" in given else "mle", **given})


def _from_corpus(source: Source | NgramCounts, keywords: Keywords, order: int) -> Subject:
    options, rules, exercise = _smoothing_options(keywords), keywords[VocabularyOptions], keywords[ExerciseOptions]
    if exercise.tokens is not None:
        raise TallygramError("The corpus gives its own number of tokens. --tokens is for a partial table.")
    inputs = open_inputs(source, (), keywords.with_options(order=order), Resources())
    if options.smoothing == LEARNED or options.size:  # Neither has a formula to show, so show what was stored.
        return ModelSubject(train_on(inputs, options, rules))
    options.check(order)
    dev = held_out_source(options, inputs)
    counts = inputs.count_for_training(rules)
    closes = not (keywords.given(VocabularyOptions) or exercise.open or counts.word_counts[UNKNOWN])
    if closes:
        counts = dataclasses.replace(
            counts, vocabulary=counts.vocabulary.with_present((*counts.vocabulary.present[:2], False))
        )
    smoothing = fit(counts, options, None if dev is None else held_out_tokens(dev, counts.vocabulary), is_quiet=True)
    subject = CorpusSubject(counts, smoothing, exercise.vocab_size, dev is None and options.parameters(order) is None)
    kept = {
        "-n": not keywords.given(OrderOptions),
        "--smoothing": not keywords.given(SmoothingOptions),
        "--open": closes,
    }
    subject.defaults = [flag for flag, is_default in kept.items() if is_default]
    return subject


def _from_table(path: files.PathLike, keywords: Keywords, order: int | None) -> Subject:
    name, tokenizer, exercise = (
        files.display_name(path),
        make_tokenizer(keywords[TextOptions]),
        keywords[ExerciseOptions],
    )
    with files.open_input(path) as file:
        vocabulary, tables = read_tables(
            files.blocks(file, name), name, tokenizer, keywords[ReadOptions].encoding, Budget()
        )
    try:
        counts = counts_of_tables(vocabulary, list(tables), name, tokenizer)
    except PartialTableError:
        counts = None
    if counts and exercise.tokens is None and _is_whole(counts):
        return _from_corpus(NgramCounts(counts), keywords, order or _TEXTBOOK_ORDER)
    options, order = _smoothing_options(keywords), order or len(tables)
    method, parameters = METHODS[options.smoothing], options.parameters(order)
    if (
        method.uses_continuations
        or (method.estimator and not parameters)
        or options.dev
        or options.cutoffs
        or options.size
    ):
        needs = "every word seen to each n-gram's left" if method.uses_continuations else "the counts of all n-grams"
        what = "--dev and --cutoffs need" if options.dev or options.cutoffs else f"{method.name} needs"
        raise TallygramError(
            f"{what} {needs}, which a partial table does not hold. Give the corpus, or use mle or add-k."
        )
    _refuse_options(keywords, "The table is partial", VocabularyOptions)
    smoothing = Smoothing(method, parameters or [method.default] * order)
    return TableSubject(vocabulary, tables, tokenizer, smoothing, exercise.vocab_size, exercise.tokens)


def _is_whole(counts: Counts) -> bool:
    """Whether each n-gram's count is that of its extensions, as in the counts of whole sentences."""
    for level, longer in pairwise(counts.levels):
        extended = np.diff(np.append(0, np.cumsum(longer.counts[:]))[level.first_child[:]])
        if np.any((extended != level.counts[:]) & (level.words[:] != END)):
            return False
    return counts.order > 1 and counts.vocabulary.has_start
