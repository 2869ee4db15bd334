"""A language model for pyctcdecode, which then needs no kenlm:

decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), LanguageModel("model.tgm"))
"""

import math
import os
from collections.abc import Collection
from typing import Any

from tallygram import kenlm
from tallygram.runtime.extras import optional

_TheirModel: Any = optional("pyctcdecode.language_model", "ctc").LanguageModel


class LanguageModel(_TheirModel):  # type: ignore[misc]
    """Takes the options of pyctcdecode's own class. `unigrams` are by default the model's words."""

    def __init__(
        self, model: str | os.PathLike[str] | kenlm.Model, unigrams: Collection[str] | None = None, **options: Any
    ) -> None:
        self._model = model if isinstance(model, kenlm.Model) else kenlm.Model(model)
        super().__init__(self._model, ["<s>", *self._model.vocab] if unigrams is None else unigrams, **options)

    def get_start_state(self) -> kenlm.State:
        state = kenlm.State()
        if self.score_boundary:
            self._model.BeginSentenceWrite(state)
        return state

    def score(self, prev_state: kenlm.State, word: str, is_last_word: bool = False) -> tuple[float, kenlm.State]:
        state = kenlm.State()
        log_prob = self._model.BaseScore(prev_state, word, state)
        is_known = word in self._model and (word in self._unigram_set or not self._unigram_set)
        log_prob += 0 if is_known else self.unk_score_offset
        if is_last_word and self.score_boundary:
            log_prob += self._model.BaseScore(state, "</s>", kenlm.State())
        return self.alpha * log_prob * math.log(10) + self.beta, state
