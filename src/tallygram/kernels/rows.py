"""Sorting and matching n-grams given as rows of word numbers, to make a trie of n-grams that came in any order."""

from tallygram.kernels.arrays import AHEAD
from tallygram.kernels.jit import Array, inline, kernel
from tallygram.kernels.machine import prefetch, select

MISSING = -1


@kernel
def sort_by_column(rows: Array, column: int, order: Array, cursors: Array, keys: Array, out: Array) -> None:
    """Sort the row numbers in `order` stably by one column, into `out`. `cursors` is zero for each word."""
    last, width = len(order) - 1, rows.shape[1]
    for i in range(len(order)):
        prefetch(rows, order[min(i + 2 * AHEAD, last)] * width + column)
        keys[i] = rows[order[i], column]
    for i in range(len(order)):
        cursors[keys[i]] += 1
    total = 0
    for word in range(len(cursors)):
        cursors[word], total = total, total + cursors[word]
    for i in range(len(order)):
        prefetch(cursors, keys[min(i + AHEAD, last)])
        prefetch(out, cursors[keys[min(i + AHEAD // 2, last)]])
        out[cursors[keys[i]]] = order[i]
        cursors[keys[i]] += 1


@inline
def _compare(left: Array, i: int, first_column: int, right: Array, j: int) -> int:
    """The sign of left[i, first_column:] against right[j], over the width of `right`."""
    difference = 0
    for k in range(right.shape[1]):
        difference = select(difference == 0, left[i, first_column + k] - right[j, k], difference)
    return difference


@kernel
def take_rows(rows: Array, order: Array, out: Array) -> int:
    """out[i] = rows[order[i]]. Returns the first i whose row repeats the one before, or MISSING."""
    last, width = len(order) - 1, rows.shape[1]
    repeat = MISSING
    for i in range(len(order)):
        ahead = order[min(i + AHEAD, last)] * width
        prefetch(rows, ahead)
        prefetch(rows, ahead + width - 1)
        for k in range(width):
            out[i, k] = rows[order[i], k]
        if i and _compare(rows, order[i], 0, out, i - 1) == 0 and repeat == MISSING:
            repeat = i
    return repeat


@kernel
def match_rows(rows: Array, first_column: int, order: Array, shorter: Array, matches: Array) -> None:
    """For each row, which of the sorted `shorter` rows its columns from `first_column` are, or MISSING.

    `order` lists the rows sorted by those columns, so one walk through both suffices.
    """
    last, width = len(order) - 1, rows.shape[1]
    i = j = 0
    while i <= last and j < len(shorter):
        ahead = order[min(i + AHEAD, last)]
        prefetch(rows, ahead * width)
        prefetch(rows, ahead * width + width - 1)
        prefetch(matches, ahead)
        difference = _compare(rows, order[i], first_column, shorter, j)
        matches[order[i]] = select(difference == 0, j, MISSING)
        if difference > 0:
            j += 1
        else:
            i += 1
    for rest in range(i, last + 1):
        matches[order[rest]] = MISSING
