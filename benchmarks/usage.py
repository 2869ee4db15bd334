"""Explaining, predicting, sampling and comparing."""

import json
from collections.abc import Iterator

from benchmarks import models
from benchmarks.corpora import corpus
from benchmarks.measure import Bench, Row, Timing, agree, both, call, faster, share_of, tallygram

SENTENCE = "It was the best of times , and the price of oil rose ."
GRID = ["laplace", "add-k", "katz", "witten-bell", "absolute", "kneser-ney", "modified-kneser-ney", "jelinek-mercer"]


def explaining(bench: Bench) -> Iterator[Row]:
    model, line = models.our_prose(bench), bench.folder / "line.txt"
    line.write_text(SENTENCE + "\n")
    options = corpus("prose"), "-n", 5, "--smoothing", "modified-kneser-ney", "--open"
    explain, table, train, explain_saved, table_saved, score = bench.in_turn(
        tallygram("explain", *options, SENTENCE, "--json"),
        tallygram("table", *options, "--show", "probs"),
        models.train("prose", bench.folder / "option.tgm"),
        tallygram("explain", model, SENTENCE, "--json"),
        tallygram("table", model),
        tallygram("score", model, line),
        repeats=5,
    )
    for worked in (explain, explain_saved):
        agree("the sentence", json.loads(worked.output)["log10_prob"], float(score.output.split()[0]))
    for name, on_corpus, on_model in [("explain", explain, explain_saved), ("table", table, table_saved)]:
        yield share_of(f"`{name}` on `prose`", on_corpus, "`train`", train, 1)
        yield share_of(f"`{name}` on its model", on_model, "`score` of one line", score, 1.2)


def predicting(bench: Bench) -> Iterator[Row]:
    paths = models.our_prose(bench), models.their_prose(bench)
    import heapq

    import kenlm

    import tallygram

    ours, theirs = tallygram.load(paths[0]), kenlm.Model(str(paths[1]))
    words = list(ours.vocab)

    def loop(context: str) -> list[str]:
        state, out = kenlm.State(), kenlm.State()
        theirs.BeginSentenceWrite(state)
        for word in context.split():
            theirs.BaseScore(state, word, out)
            state, out = out, state
        return heapq.nlargest(10, words, key=lambda word: theirs.BaseScore(state, word, out))

    for context in ("i want", "the"):
        many, one = bench.in_turn(
            call(lambda context=context: [ours.predict(context) for _ in range(100)]),
            call(lambda context=context: loop(context)),
            repeats=5,
        )
        agree("the top ten", len({word for word, _ in many.output[0]} & set(one.output)), 10)
        yield faster(
            f"`predict` after `{context}`", Timing(many.seconds / 100), "a `kenlm` loop over the words", one, 100, 1000
        )


def generating(bench: Bench) -> Iterator[Row]:
    from nltk.lm import MLE
    from nltk.lm.preprocessing import padded_everygram_pipeline

    import tallygram

    sentences = [line.split() for line in corpus("brown").read_text().splitlines()]
    ours, theirs = tallygram.train(sentences, smoothing="mle"), MLE(3)
    theirs.fit(*padded_everygram_pipeline(3, sentences))
    drawn, peer = bench.in_turn(
        call(lambda: sum(len(sentence.split()) + 1 for sentence in ours.generate(1000, seed=1))),
        call(lambda: sum(len(theirs.generate(20, text_seed=["<s>"] * 2, random_seed=seed)) for seed in range(40))),
    )
    per_thousand = [Timing(1000 * side.seconds / side.output) for side in (drawn, peer)]
    yield faster("`generate`, 1,000 tokens of `brown`", per_thousand[0], "nltk.lm's `generate`", per_thousand[1], 100)


def grid(bench: Bench) -> Iterator[Row]:
    dev, test, model = corpus("brown", "dev"), corpus("brown", "test"), bench.folder / "cell.tgm"

    def separately() -> Timing:
        total, found = Timing(0), []
        for order in range(1, 6):
            for method in GRID:
                trained = models.train("brown", model, "--smoothing", method, "--dev", dev, order=order)()
                evaluated = tallygram("eval", model, test, "--json")()
                total = both(total, both(trained, evaluated))
                found.append(json.loads(evaluated.output)["perplexity"])
        return Timing(total.seconds, total.peak_bytes, found)

    options = "--dev", dev, "--test", test, "--orders", "1,2,3,4,5", "--smoothing", ",".join(GRID), "--json"
    together, apart = bench.in_turn(tallygram("compare", corpus("brown"), *options), separately, repeats=1)
    for cell, perplexity in zip(json.loads(together.output), apart.output, strict=True):
        agree("a cell", cell["perplexity"], perplexity, 1e-6)
    yield share_of(
        "`compare` on `brown`, 5 orders × 8 methods", together, "40 runs of `train` and `eval`", apart, 0.333
    )


BENCHMARKS = [explaining, predicting, generating, grid]
