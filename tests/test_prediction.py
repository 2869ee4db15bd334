from collections import Counter

import numpy as np
import pytest
from corpora import EXAMPLES, small_corpora, write, zipf_sentences
from hypothesis import given, settings, strategies
from scipy.stats import chisquare
from test_smoothing import DISTRIBUTIONS, VOCABULARIES

import tallygram

TRAIN = zipf_sentences(300, words=40)


@settings(max_examples=200)
@given(small_corpora, strategies.integers(1, 4), *map(strategies.sampled_from, (list(DISTRIBUTIONS), VOCABULARIES)))
def test_the_distribution_is_the_single_queries_and_predict_is_its_top(train, order, method, rules):
    model = tallygram.train(train, order=order, smoothing=method, **rules)
    for context in (["g", "f", *train[0][:2]], ["<s>", "a", "b", "c"], ["zebra"] * 3, [*"aaa", *train[-1]]):
        probs = model.distribution(context, bos=False)
        assert probs == pytest.approx([model.prob(word, context) for word in model.vocab], rel=1e-5)
        ranking = [
            (word, p) for word, p in sorted(zip(model.vocab, probs, strict=True), key=lambda pair: -pair[1]) if p
        ]
        assert all(model.predict(context, top, bos=False) == ranking[:top] for top in (1, 3, 99))


def assert_drawn_from(samples, expected):
    counts = Counter(samples)
    expected = {outcome: p for outcome, p in expected.items() if p}
    assert set(counts) <= set(expected)
    probs = np.array(list(expected.values()))
    assert chisquare([counts[outcome] for outcome in expected], probs / probs.sum() * len(samples)).pvalue > 1e-3


@pytest.mark.parametrize("temperature", [1, 1.5])
@pytest.mark.parametrize("method", [*DISTRIBUTIONS, "stupid-backoff"])
def test_samples_follow_the_distribution(method, temperature):
    model = tallygram.train(TRAIN, order=4, smoothing=method, min_count=12, cutoffs="0,0,1")
    for prompt, unk in [("", True), ("w0 w0 w0", False), ("w0 zebra", True)]:
        drawn = model.generate(6_000, prompt=prompt, seed=1, max_length=1, temperature=temperature, unk=unk)
        expected = {word: model.prob(word, f"<s> {prompt}") ** (1 / temperature) for word in model.vocab}
        expected["<unk>"] *= unk
        assert_drawn_from([sentence.removeprefix(prompt).strip() or "</s>" for sentence in drawn], expected)


def test_whole_sentences_have_their_probability():
    model = tallygram.train(["a b", "a c", "a c", "b"], order=3, smoothing="mle")
    assert_drawn_from(model.generate(2_000, seed=2), {"a b": 1, "a c": 2, "b": 1})
    assert model.generate(9, seed=3) == model.generate(9, seed=3) != model.generate(9, seed=4)


def test_truncation():
    model = tallygram.train([[word] for word in "aaaaabbbcd"], order=2, smoothing="mle")
    assert_drawn_from(model.generate(900, seed=1, top_k=2), {"a": 5, "b": 3})
    assert_drawn_from(model.generate(900, seed=1, top_p=0.85), {"a": 5, "b": 3, "c": 1})
    assert set(model.generate(20, temperature=0) + model.generate(20, temperature=1e-4)) == {"a"}


def test_samples_are_readable(run):
    assert tallygram.train(["to be"], tokenizer="chars", smoothing="mle").generate(1, prompt="to ") == ["to be"]
    prose = tallygram.train(["“Well, no!” he said."], tokenizer="words", smoothing="mle")
    assert prose.generate(1) == ['"Well, no!" he said.']
    run("train", write("c", "a a a"), "--no-markers", "--closed", "-o", "m")
    assert run("generate", "m", "--count", 2, "--max-length", 3, "--prompt", "a") == "a a a a\n" * 2


def test_predict_on_the_command_line(run):
    run("train", EXAMPLES / "sam.txt", "--smoothing", "mle", "-n", 2, "-o", "m")
    expected = [
        {"word": "am", "probability": pytest.approx(2 / 3)},
        {"word": "do", "probability": pytest.approx(1 / 3)},
    ]
    assert run.json("predict", "m", "I") == expected
    run("train", EXAMPLES / "sam.txt", "--smoothing", "stupid-backoff", "-o", "m")
    assert run.json("predict", "m", "I", "--top", 1) == [{"word": "am", "score": pytest.approx(1 / 2)}]
