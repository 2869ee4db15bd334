from collections import Counter
from pathlib import Path

import pytest
from corpora import native_bytes, small_corpora, write, zipf_sentences
from hypothesis import given, settings, strategies

import tallygram
from tallygram import TallygramError

RULES = [{}, {"min_count": 2}, {"max_vocab": 3}, {"vocab": ["a", "zebra"]}, {"closed": True}, {"cutoffs": "1"}]


def test_the_text_form_holds_each_n_gram_once(run):
    sentences = zipf_sentences(300)
    run("count", write("c", sentences), "-o", "c.counts")
    padded = [["<s>", *sentence, "</s>"] for sentence in sentences]
    expected = Counter(" ".join(s[i : i + n]) for s in padded for n in (1, 2, 3) for i in range(len(s) - n + 1))
    assert sorted(Path("c.counts").read_text("utf-8").splitlines()) == sorted(f"{g}\t{c}" for g, c in expected.items())
    counts = tallygram.count(counts="c.counts")
    assert [counts[gram] for gram in ("w0", "<s> w0", "w0 zz", ["w0", "w0", "</s>"])] == [
        expected[gram] for gram in ("w0", "<s> w0", "w0 zz", "w0 w0 </s>")
    ]


@settings(max_examples=120)
@given(
    *[small_corpora] * 2,
    strategies.integers(1, 4),
    strategies.booleans(),
    *map(strategies.sampled_from, (["a.tgc", "a.counts.gz"], RULES)),
)
def test_counts_and_new_text_give_the_model_of_all_the_text(old, new, order, no_markers, name, rules):
    options = {"order": order, "no_markers": no_markers}
    old = [*old, list("abcd")]
    expected = native_bytes(tallygram.train(old + new, **options, **rules))
    tallygram.count(old, order=4, no_markers=no_markers).save(name)
    assert native_bytes(tallygram.train(new, counts=name, **options, **rules)) == expected
    assert native_bytes(tallygram.train(tallygram.count(new, counts=name, **options), **rules)) == expected


def test_large_counts_merge_through_the_command_line(run):
    parts = [zipf_sentences(15_000, words=5_000, seed=seed) for seed in range(3)]
    for part, name in zip(parts, ["a.tgc", "b.txt", "c.tgc"], strict=True):
        run("count", write("part", part), "-n", 4, "-o", name)
    run("count", "--counts", "a.tgc", "b.txt", "-o", "ab.tgc")
    run("train", "--counts", "ab.tgc", "c.tgc", "-o", "m.tgm")
    assert Path("m.tgm").read_bytes() == native_bytes(tallygram.train([s for part in parts for s in part], order=4))


def test_joined_files_add_up_in_any_order():
    tallygram.count(["a b", "b"], order=7).save("c.txt")
    lines = Path("c.txt").read_text().splitlines()
    write("joined", "\r\n".join([*lines[::-1], "", *lines]).replace("\t", " "))
    expected = tallygram.train(["a b", "b"] * 2, order=7)
    assert native_bytes(tallygram.train(counts="joined", order=7)) == native_bytes(expected)


def test_counts_above_32_bits():
    write("big", f"a\t{3 << 32} / b\t{1 << 32} / a b\t{1 << 32} / a a\t{1 << 33}")
    model = tallygram.train(counts=["big", "big"], smoothing="mle", no_markers=True)
    assert (model.prob("a"), model.prob("b", "a")) == pytest.approx((3 / 4, 1 / 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\t1 / a b\tx", "line 2: expected"),
        ("a\t1.5", "whole count"),
        ("a\t-1", "whole count"),
        ("a\t1 / a b\t1", "no count for 'b'"),
        ("a,1", "not a comma"),
        ("a\t2 / b\t1 / Total\t3", "total of the others"),
        ("", "no counts"),
    ],
)
def test_bad_counts_are_refused(content, message):
    with pytest.raises(TallygramError, match=message):
        tallygram.train(counts=write("bad", content))


def test_counts_that_do_not_fit_together_are_refused():
    tallygram.count(["a b"], order=2).save("plain.tgc")
    tallygram.count(["a b"], order=2, lowercase=True).save("lower.tgc")
    for options, message in [
        ({"counts": ["plain.tgc", "lower.tgc"]}, "without --lowercase, and lower.tgc with --lowercase"),
        ({"counts": "plain.tgc", "order": 3}, "up to order 2"),
        ({"counts": "plain.tgc", "unk_first": True}, "needs the text"),
        ({"counts": write("cut.tgc", Path("plain.tgc").read_bytes()[:-3])}, "damaged"),
    ]:
        with pytest.raises(TallygramError, match=message):
            tallygram.train(**options)
