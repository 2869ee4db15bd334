import math
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from corpora import lines_of, write, zipf_sentences
from reference import arpa

import tallygram
from tallygram import TallygramError

SENTENCES = zipf_sentences(3_000, words=2_000)
TEST = zipf_sentences(300, words=2_500, seed=1)


@pytest.fixture(scope="module")
def model():
    return tallygram.train(SENTENCES, order=4)


def test_scores_follow_the_back_off_rule(model):
    model.save("m.arpa")
    entries = arpa.read("m.arpa")
    sentences = [*TEST, [word for sentence in SENTENCES[:400] for word in sentence]]  # The last spans many windows.
    expected = pytest.approx([arpa.score(entries, 4, sentence) for sentence in sentences], rel=1e-6)
    assert model.score_batch(lines_of(sentences)) == expected
    assert model.score_batch(sentences) == expected
    assert [model.score(line) for line in lines_of(sentences)] == expected
    assert model.prob("w1", "<s> w0") == pytest.approx(10 ** arpa.log_prob(entries, "w1", ["<s>", "w0"]))
    assert model.prob("w1", ["w0"]) == pytest.approx(10 ** arpa.log_prob(entries, "w1", ["w0"]))
    assert model.prob("</s>") == pytest.approx(10 ** entries["</s>",][0])
    assert model.prob("<s>", "w0") == 0


def test_every_child_of_a_huge_context_is_found():
    words = [f"w{i}" for i in range(70_000)]
    model = tallygram.train([[word] for word in words] + [["x", "y"]], order=2)
    assert model.score_words("w69999")[0].order == 2
    assert len(set(model.score_batch(words).tolist())) == 1


def test_a_long_sentence_is_summed_in_float64(model):
    line = " ".join(["w0"] * 100_000)
    assert model.score(line) == pytest.approx(math.fsum(row.log10_prob for row in model.score_words(line)), rel=1e-12)


def test_a_row_is_the_sum_of_its_sentences(model):
    apart = model.score("w0 w1") + model.score("w2")
    for line in ("w0 w1\nw2\n", "<s> w0 w1 </s> <s> w2 </s>", "w0 w1\r\nw2"):
        assert model.score(line) == pytest.approx(apart)
        assert model.score_batch([line, "w2"]) == pytest.approx([apart, model.score("w2")])


def test_denominators():
    model = tallygram.train(["a b"])
    result, rows = model.evaluate(["a zz b"]), model.score_words("a zz b")
    assert (result.sentences, result.tokens, result.oov, result.oov_rate) == (1, 4, 1, 1 / 3)
    assert [(row.token, row.is_unknown) for row in rows] == [("a", 0), ("zz", 1), ("b", 0), ("</s>", 0)]
    assert result.perplexity == pytest.approx(2 ** (sum(row.surprisal for row in rows) / 4))
    assert result.perplexity_excluding_oov == pytest.approx(10 ** -(sum(rows[i].log10_prob for i in (0, 2, 3)) / 3))
    assert model.evaluate(["a <unk> b"]).log10_prob == result.log10_prob


def test_the_wrong_shape_is_never_a_number(model):
    with pytest.raises(TallygramError, match="use score"):
        model.score_batch("w0 w1")
    with pytest.raises(TallygramError, match="ambiguous"):
        model.evaluate(["w0", "w1"])
    with pytest.raises(TallygramError, match="use score_batch"):
        model.score(["w0 w1", "w1 w2"])
    with pytest.raises(TallygramError, match="got dict"):
        model.evaluate({"w0 w1": 9})
    with pytest.raises(TallygramError, match="one word"):
        model.prob("w0 w1")


def test_threads_share_a_new_model(model):
    fresh, lines = tallygram.train(SENTENCES, order=4), lines_of(TEST) * 5
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fresh.score, lines)) == model.score_batch(lines).tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", sorted({"spawn", "fork"} & set(multiprocessing.get_all_start_methods())))
def test_models_travel_to_other_processes(model, start):
    model.save("m.tgm")
    lines = lines_of(TEST)
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        for sent in (model, tallygram.load("m.tgm")):
            assert pool.submit(sent.score_batch, lines).result().tolist() == model.score_batch(lines).tolist()


def test_a_replaced_file_never_changes_a_score(model):
    model.save("m.tgm")
    loaded = tallygram.load("m.tgm")
    sent = pickle.dumps(loaded)
    tallygram.train(write("c", "w0 w1")).save("m.tgm")
    assert loaded.score("w0 w1") == model.score("w0 w1")
    with pytest.raises(TallygramError, match="has changed"):
        pickle.loads(sent)
