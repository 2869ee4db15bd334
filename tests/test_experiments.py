import json
import math
import random
from pathlib import Path

import pytest
from corpora import lines_of, write, zipf_sentences

import tallygram
from tallygram import TallygramError

CORPUS = zipf_sentences(2_000)


def test_the_figures_of_eval_by_hand():
    model = tallygram.train(["a b", "a c"], order=2, smoothing="mle")
    result = model.evaluate(["a b", "a é", "b"])  # Known and possible: 1, 1/2, 1; 1, P(</s>) = 1/3; 1.
    assert (result.zero_probability, result.perplexity, result.perplexity_interval) == (2, math.inf, None)
    assert (result.ppl, result.ppl1) == pytest.approx((6 ** (1 / 6), 6 ** (1 / 3)))
    assert result.matched_orders == [3 / 8, 5 / 8]
    result = model.evaluate(["<s> a  b </s>", "a c"])
    assert (result.cross_entropy, result.bits_per_byte) == pytest.approx((2 / 6, 2 / 8))
    assert "order:2|smoothing:mle" in result.signature


def test_bytes_do_not_depend_on_the_tokenizer():
    for tokenizer in ("whitespace", "chars", "words"):
        result = tallygram.train(["é, b"], tokenizer=tokenizer).evaluate(["é,  b\r\n"])
        assert result.cross_entropy * result.tokens / result.bits_per_byte == pytest.approx(len("é, b\n".encode()))


def test_the_interval_is_as_wide_as_test_sets_really_vary():
    model = tallygram.train(CORPUS)
    results = [model.evaluate(zipf_sentences(200, seed=seed)) for seed in range(1, 101)]
    truth = 10 ** -(sum(r.log10_prob for r in results) / sum(r.tokens for r in results))
    assert 88 <= sum(low < truth < high for low, high in (r.perplexity_interval for r in results)) <= 99


@pytest.mark.parametrize("block", [1, 50])
def test_split_loses_no_line(run, block):
    lines = [f"line {number}" * (number % 7 > 0) for number in range(200_000)]
    run("split", write("c", "\r\n".join(lines)), "-o", "out", "--seed", 1, "--block", block)
    parts = [Path("out", f"{name}.txt").read_text().splitlines() for name in ("train", "dev", "test")]
    assert list(map(len, parts)) == [160_000, 20_000, 20_000]
    assert sorted(line for part in parts for line in part) == sorted(lines)
    blocks = [{int(line.split()[1]) // block for line in part if line} for part in parts]
    assert not blocks[0] & blocks[1] and not blocks[0] & blocks[2]
    for seed, is_same in [(1, True), (2, False)]:
        tallygram.split("c", "again", seed=seed, block=block)
        assert (Path("again/dev.txt").read_text().splitlines() == parts[1]) == is_same
    assert "also an input" in run.error("split", "out/train.txt", "-o", "out")
    assert list(tallygram.split("c", "other", shares="0.5,0,0.5").values()) == [100_000, 0, 100_000]


def test_cells_equal_separate_runs(run):
    methods = "add-k,jelinek-mercer,katz,modified-kneser-ney,stupid-backoff"
    cells = run.json("compare", write("c", CORPUS), "--orders", "1,3", "--smoothing", methods, "--min-count", 2)
    run("split", "c", "-o", ".")
    test = [line.split() for line in Path("test.txt").read_text("utf-8").splitlines()]
    assert len(cells) == 10
    for cell in cells:
        options = {"order": cell["order"], "smoothing": cell["smoothing"], "min_count": 2}
        model = tallygram.train("train.txt", dev="dev.txt", **options)
        assert cell["log10_score"] == pytest.approx(model.evaluate("test.txt").log10_score, rel=1e-9)
        guesses = [
            (word, [guess for guess, _ in model.predict(words[:i], 6) if guess != "<unk>"])
            for words in test
            for i, word in enumerate([*words, "</s>"])
        ]
        for top in (1, 5):
            assert cell[f"top{top}_accuracy"] == sum(word in best[:top] for word, best in guesses) / len(guesses)
    seen = set(Path("train.txt").read_text("utf-8").splitlines())
    assert cells[0]["sentences_in_training"] == sum(line in seen for line in lines_of(test)) / len(test)


def test_only_real_differences_are_significant():
    cells = tallygram.compare(CORPUS, orders=[1, 2], smoothing=["laplace", "add-k", "kneser-ney"], tune=False)
    by_name = {(cell.order, cell.smoothing): cell for cell in cells}
    assert by_name[2, "kneser-ney"].p_value_vs_best is None and by_name[1, "kneser-ney"].p_value_vs_best < 0.01
    assert by_name[2, "add-k"].p_value_vs_previous == 1  # Untuned, it is Laplace.
    assert "tied" in str(cells) and "worse" in str(cells)


def test_each_corpus_does_best_on_its_own_text(run):
    names = [
        write(f"{language}.txt", zipf_sentences(1_500, words=200 + 99 * language, language=language))
        for language in (0, 1)
    ]
    cells = run.json("compare", *names, "--orders", 2, "--smoothing", "kneser-ney")
    found = {(cell["corpus"][0], cell["test"][0]): cell["perplexity"] for cell in cells}
    assert found["0", "0"] < found["1", "0"] and found["1", "1"] < found["0", "1"]
    assert len({cell["signature"] for cell in cells}) == 1
    assert "trained on" in run("compare", *names, "--orders", 2)


def test_the_report_in_a_browser(run, program, library):
    library("matplotlib"), library("jinja2")
    corpus = [[word.replace("w0", "<script>alert(1)</script>") for word in words] for words in CORPUS]
    run("compare", write("$<b>x$.txt", corpus), write("other.txt", CORPUS), "--report", "report.html")
    faults = []
    with library("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=program("chromium"), args=quiet).new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto(Path("report.html").resolve().as_uri())
        assert [chart.bounding_box()["width"] > 300 for chart in page.locator("svg").all()] == [True] * 7
        assert page.locator("script").count() == 0 and page.evaluate("document.documentElement.scrollWidth") <= 375
        assert (
            "<script>alert(1)</script>" in page.inner_text("body")
            and "$<b>x$.txt" in page.locator("svg").last.text_content()
        )
    assert not faults


def nbest(name, sentences, seed):
    """Lists in which the recogniser's scores are on a scale of their own, and only a weak guide."""
    chance, records = random.Random(seed), []
    for number, words in enumerate(sentences):
        texts = [words] + [
            [f"w{chance.randrange(300)}" if chance.random() < 0.3 else w for w in words] for _ in range(5)
        ]
        hypotheses = [{"text": " ".join(text), "score": chance.gauss(400 * (text == words), 500)} for text in texts]
        records.append({"id": f"u{number}", "hypotheses": chance.sample(hypotheses, 6), "reference": " ".join(words)})
    return write(name, "\n".join(map(json.dumps, records)).encode())


def test_tuned_rescoring_lowers_the_error_rate(run):
    tallygram.train(CORPUS).save("m")
    dev, test = (nbest(f"{seed}.jsonl", zipf_sentences(150, seed=seed), seed) for seed in (1, 2))
    result = run.json("rescore", "m", test, "--dev", dev)
    assert result["wer_oracle"] == 0 < result["wer_after"] < result["wer_before"] / 2 and result["weight"] > 50


@pytest.mark.parametrize("references", ["u2 c / u1 A b", "a b / c"])
def test_rescoring_by_hand(run, references):
    tallygram.train(["a b", "c"], smoothing="mle").save("m")
    first = {"id": "u1", "hypotheses": [{"text": "a b", "score": -2}, {"text": "a c", "score": -1}]}
    write("lists", json.dumps(first) + "\n" + json.dumps({"id": "u2", "hypotheses": ["b b", "b"]}))
    result = run.json("rescore", "m", "lists", "--references", write("said", references))
    assert [result[f"wer_{when}"] for when in ("before", "after", "oracle")] == [3 / 3, 2 / 3, 1 / 3]
    assert run("rescore", "m", "lists") == "u1 a b\nu2 b b\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"hyps": []}', 'no list "hypotheses"'),
        ('{"hypotheses": [{"text": "a", "score": "1,5"}]}', "finite number"),
        ('{"hypotheses": [{"score": 1}]}', "no field 'text'"),
        ('{"id": 1, "hypotheses": []}', "used before"),
        ("{", "not JSON"),
    ],
)
def test_a_bad_list_is_named(line, message):
    with pytest.raises(TallygramError, match=f"lists, line 2: .*{message}"):
        tallygram.rescore(tallygram.train(["a b"]), write("lists", '{"hypotheses": ["a"]}\n' + line))


def test_split_keeps_the_sentences_of_wrapped_prose_whole(run, notes):
    write("novel", "".join(f"Yes, number {number}\nis here. " for number in range(100)))
    run("split", "novel", "-o", "lines")
    assert "give --tokenizer words" in notes()
    run("split", "novel", "-o", ".", "--tokenizer", "words")
    counts = tallygram.count("train.txt", order=7, tokenizer="words")
    assert counts["<s>"] == sum(counts[f"<s> Yes , number {number} is here"] for number in range(100)) == 80
