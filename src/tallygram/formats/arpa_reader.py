"""Reading ARPA as toolkits really write it. docs/formats.md lists what is accepted, mended and refused."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import numpy as np

from tallygram.errors import TallygramError
from tallygram.formats.arpa_writer import OPTIONS_PREFIX
from tallygram.kernels import parsing
from tallygram.kernels.jit import Array
from tallygram.kernels.printing import LOG_ZERO
from tallygram.kernels.words import ABSENT, END, LINE_END, PADDING, START, UNKNOWN
from tallygram.ngrams.backoff import Backoff, ModelLevel
from tallygram.ngrams.rows import RepeatedRowError, RowLevel, trie_of_rows
from tallygram.ngrams.trie import gather, nothing, owners
from tallygram.options import MAX_ORDER
from tallygram.runtime import files, parallel
from tallygram.runtime.notes import counted, note, progress
from tallygram.text.vocabulary import Vocabulary, WordTable, decode

_DATA_LINE = re.compile(rb"^[ \t]*\\data\\[ \t\r]*\n", re.MULTILINE)
_COUNT_LINE = re.compile(rb"\s*ngram\s+(\d{1,9})\s*=\s*(\d{1,20})\s*")
_HEADING = re.compile(rb"\s*\\(\d{1,9})-grams:\s*")
_OPTIONS_LINE = re.compile(rb"^" + re.escape(OPTIONS_PREFIX) + rb"(\{.*)$", re.MULTILINE)
_MAX_PREAMBLE_BYTES = 1 << 24
_A_HAIR = 0.01  # Rounding puts a log probability this far above 0 at most; more means it is no logarithm.


@dataclass
class _Lines:
    """Lines of the section of order n: text[start:stop], the first of which has number `line`."""

    n: int
    text: bytes
    start: int
    stop: int
    line: int
    count: int


def read_arpa(blocks: Iterator[bytes], name: str) -> tuple[Backoff, dict[str, Any]]:
    """The model, and the options that its `#` line records."""
    return _Reader(name).read(blocks)


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._declared: dict[int, int] = {}
        self._words = WordTable(b"")
        self._numbers = nothing()  # From a unigram's place in the file to its number in the sorted vocabulary.
        self._line_numbers: dict[int, list[Array | range]] = {}

    def _error(self, line: int, what: str) -> TallygramError:
        return TallygramError(f"{self._name}, line {line:,}: {what}")

    def read(self, blocks: Iterator[bytes]) -> tuple[Backoff, dict[str, Any]]:
        chunks = files.whole_lines(blocks, self._name)
        preamble, rest = self._find_data_line(chunks)
        rows: list[Array] = []
        values: list[Array] = []
        vocabulary = None
        for n, section in groupby(
            self._sections(chain([rest], chunks), preamble.count(b"\n") + 1), lambda lines: lines.n
        ):
            if n == 0:
                for lines in section:
                    self._read_counts(lines)
                continue
            with progress(f"Reading {n}-grams", self._declared.get(n)) as advance:
                parts = []
                for part in map(self._parse, section) if n == 1 else parallel.imap(self._parse, section):
                    parts.append(part)
                    advance(len(part[0]))
            self._line_numbers[n] = [part[2] for part in parts]
            section_rows, section_values = parallel.run(np.concatenate, [[part[k] for part in parts] for k in (0, 1)])
            if n == 1:
                vocabulary = self._sort_vocabulary()
                unlisted = np.array(vocabulary.absent, np.int32)
                section_rows = np.concatenate([self._numbers, unlisted])[:, None]
            rows.append(section_rows)
            values.append(section_values)
        if vocabulary is None or not len(vocabulary):
            raise TallygramError(f"{self._name} lists no words under \\1-grams:.")
        self._check_counts(rows, values)
        return self._build(vocabulary, rows, values), self._recorded_options(preamble)

    def _find_data_line(self, chunks: Iterator[bytes]) -> tuple[bytes, bytes]:
        preamble = b""
        for chunk in chunks:
            preamble += chunk if preamble else chunk.removeprefix(codecs.BOM_UTF8)
            if found := _DATA_LINE.search(preamble):
                return preamble[: found.end()], preamble[found.end() :]
            if len(preamble) > _MAX_PREAMBLE_BYTES:
                break
        raise TallygramError(
            f"{self._name} is not a model: it is neither a native file nor ARPA, which has a line \\data\\. "
            "If it is text, are the arguments swapped? The model comes first."
        )

    def _recorded_options(self, preamble: bytes) -> dict[str, Any]:
        if not (found := _OPTIONS_LINE.search(preamble)):
            return {}
        try:
            return dict(json.loads(found[1]))
        except (ValueError, RecursionError):
            raise self._error(preamble.count(b"\n", 0, found.start()) + 1, "the text options are not JSON.") from None

    def _sections(self, chunks: Iterator[bytes], line: int) -> Iterator[_Lines]:
        """Cut the text at its headings. The counts before the first are section 0."""
        n = 0
        for chunk in chunks:
            text, start = chunk + PADDING, 0
            while True:
                stop, count = parsing.find_heading(text, start)
                yield _Lines(n, text, start, stop, line, count)
                line += count
                if stop == len(chunk):
                    break
                start = text.index(b"\n", stop) + 1
                if text[stop:start].strip() == b"\\end\\":
                    return
                heading = _HEADING.fullmatch(text, stop, start)
                if not heading or not n < int(heading[1]) <= MAX_ORDER:
                    found = decode(text[stop : min(start, stop + 60)].strip())
                    raise self._error(line, f"expected \\{n + 1}-grams: or \\end\\, and found {found!r}.")
                for skipped in range(n + 1, int(heading[1])):
                    yield _Lines(skipped, text, start, start, line, 0)
                n, line = int(heading[1]), line + 1
        raise self._error(line - 1, "the file stops with no \\end\\, so it is cut short. Copy or make it again.")

    def _read_counts(self, lines: _Lines) -> None:
        for number, line in enumerate(lines.text[lines.start : lines.stop].split(b"\n"), lines.line):
            if declared := _COUNT_LINE.fullmatch(line):
                self._declared[int(declared[1])] = int(declared[2])
            elif line.strip():
                raise self._error(number, f"expected a count such as 'ngram 1=5', and found {decode(line[:60])!r}.")

    def _parse(self, lines: _Lines) -> tuple[Array, Array, Array | range]:
        """The rows, the log probability and back-off of each, and their line numbers."""
        # No line is shorter than this, so a file of blank lines cannot ask for more memory than its size justifies.
        room = min(lines.count, (lines.stop - lines.start) // (2 * lines.n + 2) + 1)
        rows, values = np.empty((room, lines.n), np.int32), np.empty((room, 2), np.float32)
        size = ABSENT
        if lines.n == 1:
            self._words.reserve(room, lines.stop - lines.start)
            size = self._words.size
        status, at, count = parsing.parse_ngrams(
            lines.text, lines.start, lines.stop, *self._words.arrays, size, rows, values
        )
        if status != parsing.FINE:
            raise self._fault(lines, status, at)
        rows, values = rows[:count], values[:count]
        if lines.n == 1:
            self._words.size += count
        else:
            rows = gather(self._numbers, rows.ravel()).reshape(count, lines.n)
        numbers: Array | range = range(lines.line, lines.line + count)
        if count != lines.count:
            filled = [bool(line.strip(b" \t\v\f\r\0")) for line in lines.text[lines.start : lines.stop].split(b"\n")]
            numbers = lines.line + np.flatnonzero(filled)
        return rows, values, numbers

    def _fault(self, lines: _Lines, status: int, at: int) -> TallygramError:
        field = decode(lines.text[at : at + 60].split(b"\n")[0].replace(b"\t", b" ").split(b" ")[0].strip())
        shape = f"a {lines.n}-gram line holds a log probability, {counted(lines.n, 'word')} and perhaps a back-off"
        comma = " ARPA needs decimal points, not commas." if re.fullmatch(r"-?\d+,\d+", field) else f" Here, {shape}."
        what = {
            parsing.BAD_NUMBER: f"{field!r} is not a usable number.{comma}",
            parsing.TOO_FEW_FIELDS: f"too few fields; {shape}. Is the file cut short?",
            parsing.TOO_MANY_FIELDS: f"too many fields; {shape}.",
            parsing.UNLISTED_WORD: f"the word {field!r} is not among the 1-grams, which must list every word.",
            parsing.REPEATED_WORD: f"a duplicate: the 1-gram {field!r} is listed twice.",
        }[status]
        return self._error(lines.line + lines.text.count(b"\n", lines.start, at), what)

    def _line_of(self, n: int, index: int) -> int:
        return int(np.concatenate([np.asarray(part, np.int64) for part in self._line_numbers[n]])[index])

    def _sort_vocabulary(self) -> Vocabulary:
        listed = b"\n" + self._words.text
        if b"\n<unk>\n" not in listed:
            listed = listed.replace(b"\n<UNK>\n", b"\n<unk>\n")
        table = WordTable()
        table.reserve(self._words.size, len(listed))
        numbers = table.add(listed)
        vocabulary, final = Vocabulary.sorted_from(table.text)
        self._numbers = final[numbers[numbers != LINE_END]]
        return Vocabulary(vocabulary.text, np.isin([START, END, UNKNOWN], self._numbers))

    def _check_counts(self, rows: list[Array], values: list[Array]) -> None:
        for n in range(len(rows) + 1, MAX_ORDER + 1):
            if self._declared.get(n) != 0:
                break
            rows.append(np.empty((0, n), np.int32))
            values.append(np.empty((0, 2), np.float32))
        found = dict(enumerate(map(len, values), 1))
        for n in sorted(found.keys() | self._declared.keys())[:MAX_ORDER]:
            if found.get(n, 0) != self._declared.get(n, 0):
                promised = f"{self._declared.get(n, 0):,} {n}-grams"
                note(f"{self._name}: the header says {promised}, and the file has {found.get(n, 0):,}. Using those.")

    def _build(self, vocabulary: Vocabulary, rows: list[Array], values: list[Array]) -> Backoff:
        try:
            trie = trie_of_rows(rows, vocabulary.size)
        except RepeatedRowError as error:
            ngram = " ".join(map(vocabulary.word, error.row))
            line = self._line_of(len(error.row), error.index)
            raise self._error(line, f"a duplicate: the {len(error.row)}-gram {ngram!r} is listed twice.") from None
        levels: list[ModelLevel] = []
        for n, level in enumerate(trie, 1):
            levels.append(self._with_values(n, level, values.pop(0), levels[-1] if levels else None))
        return Backoff(vocabulary, levels)

    def _with_values(self, n: int, level: RowLevel, values: Array, lower: ModelLevel | None) -> ModelLevel:
        """An n-gram that was missing gets the probability that the back-off rule gave it, and no back-off."""
        listed = len(values)
        if listed and values[:, 0].max() > 0:
            self._clamp(n, values[:, 0])
        if listed < len(level):
            values = np.concatenate([values, np.tile(np.float32([LOG_ZERO, 0]), (len(level) - listed, 1))])
        pairs = gather(values.view(np.int64).ravel(), level.origins).view(np.float32)
        pairs[pairs <= LOG_ZERO] = -np.inf
        log_probs, backoffs = pairs[::2].copy(), pairs[1::2].copy() if len(level.first_child) else nothing(np.float32)
        if lower and listed < len(level):
            filled = np.flatnonzero(level.origins >= listed)
            weights = lower.backoffs[owners(lower.first_child[:])[filled]]
            log_probs[filled] = weights + lower.log_probs[level.suffixes[filled]]
        log_probs[level.words[:] == START] = -np.inf
        return ModelLevel(level.words, level.first_child, log_probs, backoffs)

    def _clamp(self, n: int, log_probs: Array) -> None:
        worst = int(log_probs.argmax())
        line = self._line_of(n, worst)
        if log_probs[worst] > _A_HAIR:
            raise self._error(line, f"the log probability {log_probs[worst]:g} is above 0, a probability above 1.")
        note(f"{self._name}, line {line:,}: the log probability {log_probs[worst]:g} is above 0. Using 0 for any such.")
        np.minimum(log_probs, 0, out=log_probs)
