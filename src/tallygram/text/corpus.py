"""A training corpus: its vocabulary, and its sentences as one array of word numbers."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np

from tallygram.errors import TallygramError
from tallygram.kernels import arrays
from tallygram.kernels.jit import Array
from tallygram.kernels.sentences import CLOSE_LINES, HAS_END, HAS_START, KEEP_EMPTY, MARKED, OPEN_LINES, frame, respell
from tallygram.kernels.words import LINE_END, START
from tallygram.runtime import parallel
from tallygram.text.sources import TextSource
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import Vocabulary, WordTable

MAX_HELD_OUT_TOKENS = 120_000  # More would take longer, and change what is tuned only in its third digit.
_HELD_OUT_RUNS = 40
_UPPER_UNKNOWN = re.compile(rb"<UNK>(?<!\S<UNK>)(?!\S)")


@dataclass
class Corpus:
    vocabulary: Vocabulary
    tokens: Array  # int32. Every sentence is `<s> words </s>`, even for a model with no markers.

    @cached_property
    def frequencies(self) -> Array:
        def tally(span: tuple[int, int]) -> Array:
            counts = np.zeros(self.vocabulary.size, np.int32)
            arrays.count_small_values(self.tokens[slice(*span)], counts)
            return counts

        spans = parallel.spans(len(self.tokens), max(1 << 22, 16 * self.vocabulary.size))
        return sum(parallel.imap(tally, spans), np.zeros(self.vocabulary.size, np.int64))


def framed(numbers: Array, rules: int) -> tuple[Array, Array]:
    """The tokens of some lines, with markers, and where each line's end."""
    tokens = np.empty(2 * len(numbers), np.int32)
    line_ends = np.empty(np.count_nonzero(numbers == LINE_END), np.int64)
    written, _ = frame(numbers, rules, tokens, line_ends)
    return tokens[:written], line_ends


def framing_rules(vocabulary: Vocabulary, tokenizer: Tokenizer) -> int:
    """The rules of `frame` that follow from a model: which markers it has."""
    return 0 if tokenizer.options.no_markers else HAS_START * vocabulary.has_start | HAS_END * vocabulary.has_end


def read_tokens(source: TextSource, vocabulary: Vocabulary) -> Array:
    """A source as a model with this vocabulary would evaluate it."""
    tokenizer, table = source.tokenizer, vocabulary.table
    rules = framing_rules(vocabulary, tokenizer) | OPEN_LINES | CLOSE_LINES | KEEP_EMPTY * tokenizer.options.keep_empty

    def read(chunk: bytes) -> Array:
        return framed(table.look_up(tokenizer.spell(tokenizer.segment(chunk, keep_lines=False))), rules)[0].copy()

    return np.concatenate([np.empty(0, np.int32), *parallel.imap(read, source.chunks("Reading"))])


def held_out_tokens(source: TextSource, vocabulary: Vocabulary) -> Array:
    """The tokens to tune on: every sentence, or evenly spaced ones if there are very many."""
    tokens = read_tokens(source, vocabulary)
    if not np.any(tokens > START):
        raise TallygramError(f"There is nothing to tune on: {source.name} holds no words.")
    stride = -(-len(tokens) // MAX_HELD_OUT_TOKENS)
    return tokens[(np.cumsum(tokens <= START) - 1) % stride == 0]


def hold_out(corpus: Corpus) -> tuple[Corpus, Array]:
    """Take out up to a tenth of a corpus, in runs of sentences, since new text shares no document with the old."""
    tokens = corpus.tokens
    starts = np.append(np.flatnonzero(tokens == START), len(tokens))
    stride = max(10, len(tokens) // MAX_HELD_OUT_TOKENS)
    runs = starts[np.unique(np.linspace(0, len(starts) - 1, _HELD_OUT_RUNS * stride + 1).astype(int))]
    is_held = np.repeat(np.arange(len(runs) - 1) % stride == stride // 2, np.diff(runs))
    return Corpus(corpus.vocabulary, tokens[~is_held]), tokens[is_held]


def read_corpus(source: TextSource, inspect: Callable[[bytes], None] | None = None) -> Corpus:
    """Each thread numbers raw pieces in a table of its own; only the distinct ones are then spelled and sorted."""
    tokenizer = source.tokenizer
    tables: dict[int, WordTable] = defaultdict(WordTable)

    def number(chunk: bytes) -> tuple[int, Array]:
        thread = threading.get_ident()
        return thread, tables[thread].add(tokenizer.segment(chunk, keep_lines=False))

    texts = source.chunks("Reading")
    opening = list(islice(texts, 2))
    if inspect:
        inspect(b"".join(opening))
    chunks = parallel.run(number, chain(opening, texts))
    vocabulary, respellings = _merge_tables(tables, tokenizer)
    rules = MARKED | KEEP_EMPTY * tokenizer.options.keep_empty

    def finish(index: int) -> Array:
        (thread, raw), chunks[index] = chunks[index], (0, np.empty(0))
        numbers = np.empty(len(raw), np.int32)
        while (needed := respell(raw, *respellings[thread], numbers)) > len(numbers):
            numbers = np.empty(needed, np.int32)
        return framed(numbers[:needed], rules)[0].copy()

    tokens = np.concatenate([np.empty(0, np.int32), *parallel.imap(finish, range(len(chunks)))])
    if not len(tokens):
        raise TallygramError(f"There is nothing to count: {source.name} holds no words.")
    return Corpus(vocabulary, tokens)


def _merge_tables(
    tables: dict[int, WordTable], tokenizer: Tokenizer
) -> tuple[Vocabulary, dict[int, tuple[Array, Array]]]:
    """One vocabulary, and for each table the words that its pieces stand for, as `respell` takes them."""
    merged = WordTable()
    merged.reserve(max((table.size for table in tables.values()), default=0), 0)
    spelled = {thread: merged.add(spell_words(table.text, tokenizer)) for thread, table in tables.items()}
    vocabulary, final = Vocabulary.sorted_from(merged.text)
    respellings = {}
    for thread, numbers in spelled.items():
        ends = np.flatnonzero(numbers == LINE_END)
        bounds = np.concatenate([[0, 1], ends - np.arange(len(ends)) + 1]).astype(np.int32)
        respellings[thread] = bounds, np.insert(final[numbers[numbers != LINE_END]], 0, LINE_END)
    return vocabulary, respellings


def spell_words(words: bytes, tokenizer: Tokenizer) -> bytes:
    """Spell pieces that are one a line. `<UNK>` becomes `<unk>`, since ARPA readers take the two for one word."""
    spelled = tokenizer.spell(words)
    return _UPPER_UNKNOWN.sub(b"<unk>", spelled)
