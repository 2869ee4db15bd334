"""CCNet's document perplexity, in the steps that its source takes and at about their cost."""

import re
import unicodedata

PUNCTUATION = dict(
    zip("，。、„”“«»」「《》´∶：？！（）；–～’━〈〉【】％►", ',.,"""""""""\'::?!();-~\'-<>[]%-', strict=True)
)
PUNCTUATION |= {"—": " - ", "．": ". ", "…": "..."}


def normalize(document):
    decomposed = unicodedata.normalize("NFD", document.strip().lower())
    text = re.sub(r"\d", "0", "".join([mark for mark in decomposed if unicodedata.category(mark) != "Mn"]))
    return re.sub("[\0-\x1f\x7f-\x9f]", "", "".join([PUNCTUATION.get(character, character) for character in text]))


def perplexity(document, pieces, model):
    line = " ".join(pieces.encode_as_pieces(normalize(document)))
    return 10 ** (-model.score(line) / (len(line.split()) + 1))
