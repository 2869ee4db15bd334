"""Files of each released format version open, whole. The fixtures are never made again."""

import pytest
from corpora import ROOT
from reference.smoothing import Reference

import tallygram

# `do` has enough followers to be in the hash index.
TEXT = [
    "i am sam",
    "sam i am",
    "i do not like sam",
    *(f"do {word}" for word in [*"abcdefghij", "café", "internationalisation"]),
]
FIXTURES = ROOT / "tests/fixtures"


@pytest.mark.parametrize(
    "opened",
    [
        lambda: tallygram.load(FIXTURES / "version-1.tgm"),
        lambda: tallygram.train(FIXTURES / "version-1.tgc", smoothing="witten-bell"),
    ],
    ids=["model", "counts"],
)
def test_version_1(opened):
    model, reference = opened(), Reference([line.split() for line in TEXT], 3, "witten-bell")
    assert (model.smoothing, set(model.vocab)) == ("witten-bell", reference.vocabulary)
    for line in [*TEXT, "sam do zebra am"]:
        probs = [10**row.log10_prob for row in model.score_words(line.upper())]
        assert probs == pytest.approx(reference.token_probs(line.split()), rel=1e-5)
