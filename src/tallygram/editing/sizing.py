"""Pruning while the counts are at hand (after Siivola, Hirsimäki and Virpioja, 2007).

Kneser-Ney's lower orders are no real frequencies: they serve only the n-grams that the order above has not seen. So
a context is weighed by its real count, and a dropped n-gram gives its count back to its suffix, which must now
predict it. That changes what the others are worth, so the model shrinks in a few rounds.
"""

import dataclasses

import numpy as np

from tallygram.editing.pruning import cheapest, costs_of_dropping, room_for_longer
from tallygram.kernels.jit import Array
from tallygram.ngrams.counts import Counts
from tallygram.ngrams.trie import opening_nodes
from tallygram.options import SmoothingOptions
from tallygram.smoothing.driver import estimate
from tallygram.smoothing.fitting import fit

_ROUNDS = 2
_TRUST_IN_SINGLETONS = 0.3  # On held-out text, a long n-gram seen once is worth far less than the model believes.


def with_size(counts: Counts, options: SmoothingOptions, size: int) -> Counts:
    """The counts, with all but `size` n-grams marked as dropped."""
    sized, histories = counts, [level.counts for level in counts.levels]
    suffixes = [level.suffixes for level in counts.levels]

    def trust(n: int, nodes: slice) -> Array | float:
        return np.where(counts.levels[n - 1].counts[nodes] == 1, _TRUST_IN_SINGLETONS, 1) if n > 2 else 1

    for rounds_left in range(_ROUNDS, 0, -1):
        model = estimate(sized, fit(sized, options, is_quiet=True), keep_dropped=True)
        stored = [int(np.count_nonzero(~np.isnan(level.log_probs[:]))) for level in model.levels]
        room = room_for_longer(size, stored[0] - len(counts.vocabulary.absent))
        if sum(stored[1:]) <= room:
            break
        room = round(room * (sum(stored[1:]) / max(room, 1)) ** (1 - 1 / rounds_left))
        sized = _given_back(counts, cheapest(costs_of_dropping(model.levels, suffixes, histories, trust), room))
    return sized


def _given_back(counts: Counts, drops: list[Array]) -> Counts:
    """A dropped n-gram was one left context of its suffix, and now counts there as often as it did itself."""
    levels = [dataclasses.replace(level, dropped=own) for level, own in zip(counts.levels, [None, *drops], strict=True)]
    for n in range(counts.order, 1, -1):
        level, lower = levels[n - 1], levels[n - 2]
        adjusted = (level.counts if n == counts.order else level.continuations)[:].astype(level.counts[:0].dtype)
        opening = opening_nodes(levels, n)
        adjusted[:opening] = level.counts[:opening]
        extra = np.maximum(adjusted - 1, 0) * drops[n - 2]
        lower.continuations = (
            lower.continuations[:] + counts.workspace.tally(level.suffixes, extra, len(lower), extra.dtype.type)[:]
        )
    return dataclasses.replace(counts, levels=levels)
