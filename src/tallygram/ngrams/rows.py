"""Making a trie of n-grams that come as rows of word numbers, in any order and with any prefix or suffix missing."""

from dataclasses import dataclass

import numpy as np

from tallygram.kernels import arrays
from tallygram.kernels import rows as kernels
from tallygram.kernels.jit import Array
from tallygram.kernels.rows import MISSING
from tallygram.ngrams.trie import Level, gather, nothing
from tallygram.runtime import parallel


class RepeatedRowError(Exception):
    def __init__(self, row: Array, index: int) -> None:
        self.row, self.index = row, index


@dataclass
class RowLevel(Level):
    origins: Array  # Each node's row in the input. Past the input's end for a row that was missing.
    suffixes: Array


class _SortedRows:
    """A radix sort from the last word to the first. One pass short of the end, it has the rows sorted by suffix."""

    def __init__(self, rows: Array, words: int) -> None:
        self.rows = rows
        order = self.by_suffix = np.arange(len(rows), dtype=np.int32)
        keys = np.empty_like(order)
        for column in reversed(range(rows.shape[1])):
            self.by_suffix, order = order, np.empty_like(order)
            kernels.sort_by_column(rows, column, self.by_suffix, np.zeros(words, np.int32), keys, order)
        self.order = order
        self.sorted = np.empty_like(rows)
        repeat = kernels.take_rows(rows, order, self.sorted)
        if repeat != MISSING:
            raise RepeatedRowError(self.sorted[repeat], int(order[repeat]))

    def link(self, shorter: Array) -> list[Array]:
        """Each sorted row's prefix, and each input row's suffix, among the sorted rows one word shorter."""

        def match(job: tuple[Array, int, Array]) -> Array:
            matches = np.empty(len(self.rows), np.int32)
            kernels.match_rows(*job, shorter, matches)
            return matches

        in_order = np.arange(len(self.rows), dtype=np.int32)
        return parallel.run(match, [(self.sorted, 0, in_order), (self.rows, 1, self.by_suffix)])


def trie_of_rows(tables: list[Array], words: int) -> list[RowLevel]:
    """tables[n - 1] holds the n-grams, shaped (count, n); the first holds every word. The list is emptied."""
    pending = parallel.run(lambda rows: _SortedRows(rows, words), reversed(tables))
    tables.clear()
    levels: list[RowLevel] = []
    first_child = nothing()
    while pending:
        longer = pending.pop(0)
        level = RowLevel(longer.sorted[:, -1].copy(), first_child, longer.order, nothing())
        levels.insert(0, level)
        if not pending:
            break
        prefixes, suffixes = longer.link(pending[0].sorted)
        gaps = [longer.sorted[prefixes == MISSING, :-1], longer.rows[suffixes == MISSING, 1:]]
        if any(map(len, gaps)):
            pending[0] = _SortedRows(np.concatenate([pending[0].rows, np.unique(np.concatenate(gaps), axis=0)]), words)
            prefixes, suffixes = longer.link(pending[0].sorted)
        level.suffixes = gather(suffixes, longer.order)
        first_child = bounds_of(prefixes, len(pending[0].rows))
    return levels


def bounds_of(parents: Array, size: int) -> Array:
    """The first-child column of a level of `size` nodes, from each child's parent."""
    bounds = np.zeros(size + 2, np.int32)
    arrays.count_small_values(parents, bounds[1:])
    return np.cumsum(bounds[:-1], dtype=np.int32)
