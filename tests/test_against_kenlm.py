"""The real KenLM programs and module as the oracle."""

import subprocess

import numpy as np
import pytest
from corpora import lines_of, write, zipf_sentences
from reference import arpa

import tallygram


@pytest.fixture
def lmplz(program):
    def train(order, *options):
        command = [program("lmplz"), "-o", str(order), "-S", "50M", "-T", ".", "--text", "train.txt", *options]
        subprocess.run([*command, "--arpa", "theirs.arpa"], check=True, capture_output=True)
        return arpa.read("theirs.arpa")

    write("train.txt", zipf_sentences(12_000, words=20_000))
    return train


def assert_same_entries(ours, theirs):
    assert ours.keys() == theirs.keys()
    ours["<s>",] = 0, ours["<s>",][1]
    # lmplz counts one n-gram an order differently, which moves the discounts of a corpus this small a little.
    assert np.array([ours[gram] for gram in theirs]) == pytest.approx(np.array(list(theirs.values())), abs=1e-3)


@pytest.mark.parametrize(("order", "cutoffs"), [(2, ["0"]), (4, ["0"]), (4, ["0", "1", "2"])])
def test_the_model_is_that_of_lmplz(lmplz, order, cutoffs):
    theirs = lmplz(order, "--prune", *cutoffs)
    tallygram.train("train.txt", order=order, tokenizer="exact", cutoffs=cutoffs).save("ours.arpa")
    assert_same_entries(arpa.read("ours.arpa"), theirs)


def test_each_side_scores_the_others_file_alike(lmplz, kenlm):
    lmplz(4)
    tallygram.train("train.txt", order=4).save("ours.arpa")
    lines = ["", "<unk> w1", *lines_of(zipf_sentences(300, words=30_000, seed=1))]
    for path in ("ours.arpa", "theirs.arpa"):
        ours, theirs = tallygram.load(path), kenlm.Model(path)
        for bos, eos in [(True, True), (False, True), (True, False), (False, False)]:
            expected = [theirs.score(line, bos, eos) for line in lines]
            assert ours.score_batch(lines, bos, eos) == pytest.approx(expected, abs=1e-4)
            assert [ours.score(line, bos, eos) for line in lines] == pytest.approx(expected, abs=1e-4)
        for line in lines:
            rows = [(row.log10_prob, row.order, row.is_unknown) for row in ours.score_words(line)]
            assert np.array(rows) == pytest.approx(np.array(list(theirs.full_scores(line))), abs=1e-5)
