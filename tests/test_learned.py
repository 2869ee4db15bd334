import numpy as np
import pytest
from corpora import lines_of, native_bytes, zipf_sentences

import tallygram
from tallygram import TallygramError

TRAIN, DEV, TEST = (zipf_sentences(count, words=400, seed=seed) for seed, count in enumerate([18_000, 1_000, 2_000]))


def assert_normalised(model, sentences):
    for sentence in sentences:
        for context in (sentence[:length] for length in range(4)):
            assert model.distribution(context).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"dev": DEV}, {"cutoffs": "0,1", "min_count": 9}, {"no_markers": True}], ids=list
)
def test_it_beats_modified_kneser_ney_and_sums_to_one(options):
    plain = tallygram.train(TRAIN, **{name: value for name, value in options.items() if name != "dev"})
    model = tallygram.train(TRAIN, smoothing="learned", **options)
    assert (model.smoothing, model.ngrams) == ("learned", plain.ngrams)  # The held-out text was put back.
    assert model.evaluate(TEST).perplexity < 0.98 * plain.evaluate(TEST).perplexity
    assert_normalised(model, TRAIN[:9] + TEST[:9])


def test_it_is_deterministic_and_plain_arpa(kenlm):
    model = tallygram.train(TRAIN, smoothing="learned", threads=1)
    assert native_bytes(model) == native_bytes(tallygram.train(TRAIN, smoothing="learned", threads=3))
    model.save("m.arpa")
    theirs, lines = kenlm.Model("m.arpa"), lines_of(TEST[:50])
    assert model.score_batch(lines) == pytest.approx(np.array([theirs.score(line) for line in lines]), abs=1e-4)


@pytest.mark.parametrize("sentences", [1, 3, 100])
def test_a_small_corpus_gets_modified_kneser_ney(sentences, notes):
    small = TRAIN[:sentences]
    assert native_bytes(tallygram.train(small, smoothing="learned")) == native_bytes(tallygram.train(small))
    assert "so this model is modified Kneser-Ney" in notes()


def test_counts_need_a_development_set():
    counts = tallygram.count(TRAIN)
    with pytest.raises(TallygramError, match="Give --dev"):
        tallygram.train(counts, smoothing="learned")
    assert tallygram.train(counts, smoothing="learned", dev=DEV).smoothing == "learned"


def test_a_size_beats_cutoffs_of_that_size():
    cut = tallygram.train(TRAIN, order=4, cutoffs="0,1,2")
    sized = tallygram.train(TRAIN, order=4, size=sum(cut.ngrams))
    assert sum(sized.ngrams) == sum(cut.ngrams) and sized.evaluate(TEST).perplexity < cut.evaluate(TEST).perplexity
    assert_normalised(sized, TRAIN[:9])
