"""Counts as a thing of their own, and the way from any mix of text and counts files to one set of counts."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallygram.errors import TallygramError
from tallygram.formats.counts_files import is_native_counts, read_counts, write_counts
from tallygram.kernels import arrays
from tallygram.kernels.jit import Array
from tallygram.kernels.sentences import NO_CONTEXT
from tallygram.kernels.words import END, START, UNKNOWN
from tallygram.ngrams.counting import count_levels
from tallygram.ngrams.counts import CountLevel, Counts, add_continuations, merge_counts, without_markers
from tallygram.ngrams.trie import find_node, gather, nothing
from tallygram.ngrams.workspace import Workspace
from tallygram.options import Keywords, OrderOptions, ReadOptions, TextOptions, ThreadOptions, VocabularyOptions
from tallygram.runtime.files import PathLike, display_name
from tallygram.runtime.notes import note
from tallygram.runtime.parallel import using_threads
from tallygram.text import advice
from tallygram.text.choice import describe_difference, make_tokenizer, settle_tokenizer
from tallygram.text.corpus import Corpus, hold_out, read_corpus
from tallygram.text.selection import choose_vocabulary, read_word_list
from tallygram.text.sources import Source, TextSource
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import FIRST_ORDINARY, Vocabulary, encode

COUNTING_OPTIONS = OrderOptions, TextOptions, ReadOptions, ThreadOptions


class NgramCounts:
    """The counts of a corpus, from `count`. Give them to `train` or `count` as `counts=`."""

    def __init__(self, counts: Counts) -> None:
        self.counts = counts

    @property
    def order(self) -> int:
        return self.counts.order

    @property
    def ngrams(self) -> list[int]:
        """The number of distinct n-grams of each order."""
        return [int(np.count_nonzero(level.counts[:])) for level in self.counts.levels]

    def __getitem__(self, ngram: str | Iterable[str]) -> int:
        """How often an n-gram occurred: counts["i want"], or counts["<s>", "i"]."""
        tokenizer, vocabulary = self.counts.tokenizer.for_tokens(), self.counts.vocabulary
        text = tokenizer.spell(tokenizer.join_tokens([ngram.split() if isinstance(ngram, str) else list(ngram)]))
        words = vocabulary.table.look_up(text)[:-1]
        if not 1 <= len(words) <= self.order:
            raise TallygramError(f"These counts are of 1 to {self.order} words, and {ngram!r} has {len(words)}.")
        is_known = [encode(vocabulary.word(word)) for word in words] == text.split()
        node = find_node(self.counts.levels, words) if is_known else None
        return 0 if node is None else int(self.counts.levels[len(words) - 1].counts[node])

    def save(self, path: PathLike, *, threads: int | None = None) -> None:
        """Write SRILM's text form for `.counts`, `.txt` or `.tsv`, also compressed, and otherwise the native form."""
        with using_threads(threads):
            write_counts(self.counts, path)

    def __repr__(self) -> str:
        return f"<NgramCounts: order {self.order}, {int(self.counts.word_counts[END:].sum()):,} tokens>"


CountsSource = PathLike | NgramCounts | Iterable[PathLike | NgramCounts]


def count(source: Source | None = None, *, counts: CountsSource = (), **options: Any) -> NgramCounts:
    """Count the n-grams of a source, add any earlier `counts` (files, or what this returns), and keep every word."""
    keywords = Keywords(options, *COUNTING_OPTIONS)
    with using_threads(keywords[ThreadOptions].threads):
        return NgramCounts(Inputs.open(source, counts, keywords).count(VocabularyOptions()))


@dataclass
class Inputs:
    """Text yet to be read, and counts made earlier, that agree on an order and a tokenizer."""

    text: TextSource | None
    earlier: list[Counts]
    tokenizer: Tokenizer
    order: int
    reading: ReadOptions
    chose_tokenizer: bool
    _word_list: Vocabulary | None = None

    @classmethod
    def open(cls, source: Source | NgramCounts | None, counts: CountsSource, keywords: Keywords) -> "Inputs":
        given, reading = keywords.given(TextOptions), keywords[ReadOptions]
        files = [counts] if isinstance(counts, str | os.PathLike | NgramCounts) else list(counts)
        if isinstance(source, NgramCounts) or (isinstance(source, str | os.PathLike) and is_native_counts(source)):
            files.insert(0, source)
            source = None
        elif isinstance(source, list) and source and all(isinstance(path, os.PathLike) for path in source):
            files += [path for path in source if is_native_counts(path)]
            source = [path for path in source if path not in files] or None
        if source is None and not files:
            raise TallygramError("There is nothing to count. Give a corpus, or --counts.")
        named = [_open_counts(file, given, reading) for file in files]
        tokenizer = named[0][1].tokenizer if named else make_tokenizer(keywords[TextOptions])
        for name, other in named[1:]:
            if difference := describe_difference(tokenizer.record(), other.tokenizer.record()):
                raise TallygramError(f"{named[0][0]} was counted {difference[0]}, and {name} {difference[1]}.")
        order = keywords[OrderOptions].order
        if named and not keywords.given(OrderOptions):
            order = min(counts.order for _, counts in named)
        text = None if source is None else TextSource(source, tokenizer, reading).refuse_bare_words(source)
        earlier = [_with_order(counts, order, name) for name, counts in named]
        return cls(text, earlier, tokenizer, order, reading, "tokenizer" in given or bool(named))

    @cached_property
    def _corpus(self) -> Corpus | None:
        if (text := self.text) is None:
            return None
        corpus = read_corpus(text, None if self.chose_tokenizer or text.is_split else advice.note_if_raw_prose)
        sentences = int(corpus.frequencies[START])
        advice.note_if_unsplit(sentences, len(corpus.tokens) - 2 * sentences, self.tokenizer.splits_words)
        return corpus

    def count(self, rules: VocabularyOptions) -> Counts:
        """All the counts, with the words that the rules leave out counted as <unk>. It uses the text up."""
        return self._count(self._listed(rules), self._corpus, rules)

    def count_holding_out(self, rules: VocabularyOptions) -> tuple[Counts | None, Array]:
        """The counts of most of the text, and the tokens of the rest. It leaves the text whole for `count`."""
        listed = self._listed(rules)
        if self._corpus is None:
            return None, nothing()
        rest, held_out = hold_out(self._corpus)
        numbers = self._corpus.vocabulary
        counts = self._count(listed, rest, rules)
        add_continuations(counts)
        held_out = counts.vocabulary.numbers_of(numbers)[held_out]
        if self.tokenizer.options.no_markers:
            held_out = np.where(held_out == START, NO_CONTEXT, held_out)[held_out != END]
        return counts, held_out

    def _listed(self, rules: VocabularyOptions) -> Vocabulary | None:
        if rules.unk_first and self.earlier:
            raise TallygramError("--unk-first needs the text, since counts do not say which occurrence came first.")
        if rules.vocab is not None and self._word_list is None:
            self._word_list = read_word_list(rules.vocab, self.tokenizer, self.reading.encoding)
        return self._word_list

    def _count(self, listed: Vocabulary | None, corpus: Corpus | None, rules: VocabularyOptions) -> Counts:
        parts = [part.truncated(part.order) for part in self.earlier]
        if corpus is not None and rules.unk_first:
            arrays.replace_first_occurrences(corpus.tokens, np.arange(corpus.vocabulary.size) < FIRST_ORDINARY, UNKNOWN)
            corpus = Corpus(corpus.vocabulary, corpus.tokens)
        seen, frequencies = _word_frequencies(corpus, parts)
        vocabulary = choose_vocabulary(seen, frequencies, listed, rules)
        if corpus is not None:
            if corpus.vocabulary.text != vocabulary.text:
                corpus.tokens = gather(vocabulary.numbers_of(corpus.vocabulary), corpus.tokens)
            corpus.vocabulary = vocabulary
            parts.append(Counts(vocabulary, count_levels(corpus, self.order), self.tokenizer))
        if self.tokenizer.options.no_markers:
            parts = [without_markers(part) for part in parts]
            vocabulary = Vocabulary(vocabulary.text, (False, False, vocabulary.has_unknown))
        if len(parts) == 1 and parts[0].vocabulary.text == vocabulary.text:
            return dataclasses.replace(parts[0], vocabulary=vocabulary)
        return merge_counts(parts, vocabulary, Workspace())

    def count_for_training(self, rules: VocabularyOptions) -> Counts:
        counts = self.count(rules)
        add_continuations(counts)
        return counts


def _open_counts(file: PathLike | NgramCounts, given: dict[str, Any], reading: ReadOptions) -> tuple[str, Counts]:
    if isinstance(file, NgramCounts):
        tokenizer = file.counts.tokenizer
        settle_tokenizer(tokenizer.record(), tokenizer.definition, given, "The counts")
        return "The counts", file.counts
    name, counts = display_name(file), read_counts(file, given, reading.encoding)
    if not counts.vocabulary.has_start and not counts.tokenizer.options.no_markers:
        note(f"{name} has no <s> or </s>, so it is read as with --no-markers.")
        counts.tokenizer = make_tokenizer(dataclasses.replace(TextOptions(**given), no_markers=True))
    return name, counts


def _with_order(counts: Counts, order: int, name: str) -> Counts:
    if order > counts.order:
        # The text form cannot show an order that has no n-grams.
        if not np.all(counts.levels[-1].words[:] == END):
            raise TallygramError(
                f"{name} has counts up to order {counts.order}, not {order}. Count again with -n {order}."
            )
        counts = counts.truncated(counts.order)
        while counts.order < order:
            counts.levels[-1].first_child = np.zeros(len(counts.levels[-1]) + 1, np.int32)
            counts.levels.append(CountLevel(nothing(), nothing(), nothing(), nothing(), nothing()))
    return counts.truncated(order)


def _word_frequencies(corpus: Corpus | None, parts: list[Counts]) -> tuple[Vocabulary, Array]:
    sources = [(part.vocabulary, part.word_counts) for part in parts]
    sources += [] if corpus is None else [(corpus.vocabulary, corpus.frequencies)]
    if len(sources) == 1:
        return sources[0]
    vocabulary = Vocabulary.union([own.text for own, _ in sources])
    frequencies = np.zeros(vocabulary.size, np.int64)
    for own, own_frequencies in sources:
        frequencies[vocabulary.numbers_of(own)] += own_frequencies
    return vocabulary, frequencies
