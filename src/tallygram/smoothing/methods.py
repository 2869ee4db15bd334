"""The smoothing methods.

Each answers one question: of a context's counts, how much does each n-gram keep, and how much is left spare for the
order below? `driver` does the rest. In the formulas, c is a count and C the total of its context.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tallygram.errors import TallygramError
from tallygram.kernels.jit import Array
from tallygram.smoothing.block import Block

Shares = tuple[Array, Array]  # Kept by each n-gram; spare in each context.


class Method:
    name: str
    uses_continuations = False
    parameter = ""  # The name of the numbers that each order has.
    default: Sequence[Fraction] = ()

    def estimate(self, n_with_count: Sequence[int]) -> Sequence[Fraction] | None:
        """An order's parameters, from how many of its n-grams have each count. None if those do not allow it."""
        return self.default

    def share(self, block: Block, parameters: Array) -> Shares:
        raise NotImplementedError


class ModifiedKneserNey(Method):
    """Keep c − D(c), with a discount each for counts of 1, 2, and 3 or more (Chen and Goodman, 1998).

    With Y = n₁ / (n₁ + 2n₂), D(k) = k − (k + 1) Y nₖ₊₁ / nₖ.
    """

    name = "modified-kneser-ney"
    uses_continuations = True
    parameter = "discounts"
    default = (Fraction(1, 2), Fraction(1), Fraction(3, 2))

    def estimate(self, n_with_count: Sequence[int]) -> Sequence[Fraction] | None:
        n = n_with_count
        if not (n[1] and n[2] and n[3]):
            return None
        y = Fraction(n[1], n[1] + 2 * n[2])
        discounts = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
        return discounts if min(discounts) > 0 else None

    def share(self, block: Block, parameters: Array) -> Shares:
        taken = block.by_count(np.concatenate([[0], parameters]))
        return block.counts - taken, block.total(taken)


METHODS = {method.name: method for method in [ModifiedKneserNey()]}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise TallygramError(f"There is no --smoothing {name}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]
