"""Notes on text that is probably not being read as its owner expects."""

import re
import string
from collections.abc import Callable, Container, Sequence

from tallygram.runtime.notes import note

_SAMPLE_BYTES = 1 << 16
_GLUED_PUNCTUATION = re.compile(rb"[a-z]{2}[,;:!?][\s\"')\xe2]|[a-z]{2}\.[\"')]?\s+[\"'(]?[A-Z]|[a-z]{4}\.\n")
_LONG_SENTENCE = 1000
HIGH_OOV_RATE = 0.1  # Worth a note if the cause is plain.
_VERY_HIGH_OOV_RATE = 0.3


def is_raw_prose(text: bytes) -> bool:
    sample = text[:_SAMPLE_BYTES]
    glued = len(_GLUED_PUNCTUATION.findall(sample))
    return glued >= 2 and glued > 0.04 * len(sample.split())


def note_if_raw_prose(text: bytes) -> None:
    if text.startswith(b'{"'):
        note("The text looks like JSON Lines. To read one field of each record, give --field NAME.")
    elif is_raw_prose(text):
        note("The text looks like raw prose, with punctuation stuck to words. --tokenizer words splits it off.")


def note_if_unsplit(sentences: int, tokens: int, splits_words: bool) -> None:
    if splits_words and tokens > _LONG_SENTENCE * sentences:
        size = "is one sentence" if sentences == 1 else f"has only {sentences:,} sentences"
        note(f"The text {size} of {tokens:,} tokens. Put one sentence on a line, or use --tokenizer words to split it.")


def note_unknown_words(rate: float, sample: Sequence[str], vocabulary: Container[str]) -> None:
    def mends(*respellings: Callable[[str], str]) -> bool:
        return 2 * sum(any(respell(word) in vocabulary for respell in respellings) for word in sample) > len(sample)

    if mends(str.lower, str.upper, str.title):
        cause = "They differ from known words in case: train with --lowercase, or match the training text."
    elif mends(lambda word: word.strip(string.punctuation + "“”‘’").lower()):
        cause = "Punctuation is stuck to them: read the text as in training, perhaps with --tokenizer words."
    elif rate < _VERY_HIGH_OOV_RATE:
        return
    else:
        cause = "The training text may be small, or differ in language or tokenising."
    examples = ", ".join(map(repr, list(dict.fromkeys(sample))[:3]))
    note(
        f"{rate:.0%} of the words are unknown, such as {examples}. {cause} "
        "Perplexity means little here, and is comparable only between models with one vocabulary."
    )
