"""N-gram counts, with the links that smoothing needs."""

from dataclasses import dataclass

from tallygram.ngrams.trie import Column, Level
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import Vocabulary


@dataclass
class CountLevel(Level):
    counts: Column
    suffixes: Column  # The node, one level down, of the n-gram less its first word. Empty at level 1.
    continuations: Column  # How many distinct words were seen to the left. Empty at the top order.


@dataclass
class Counts:
    vocabulary: Vocabulary
    levels: list[CountLevel]
    tokenizer: Tokenizer

    @property
    def order(self) -> int:
        return len(self.levels)
