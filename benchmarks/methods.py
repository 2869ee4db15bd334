"""What the other smoothing methods, the vocabulary options and the tokenizers cost."""

from collections.abc import Iterator

from benchmarks import models
from benchmarks.corpora import corpus
from benchmarks.measure import Bench, Row, agree, call, faster, share_of

METHODS = [
    "mle",
    "laplace",
    "add-k",
    "katz",
    "witten-bell",
    "absolute",
    "kneser-ney",
    "jelinek-mercer",
    "stupid-backoff",
]


def options(bench: Bench) -> Iterator[Row]:
    output, words = bench.folder / "option.tgm", bench.folder / "words.txt"
    words.write_bytes(b"\n".join(set(corpus("prose", "dev").read_bytes().split())))
    methods = [f"--smoothing {method}" for method in METHODS]
    rules = ["--lowercase", "--min-count 2", "--max-vocab 50000", "--unk-first", "--closed", f"--vocab {words}"]
    plain, *others = bench.in_turn(*(models.train("prose", output, *flags.split()) for flags in ["", *methods, *rules]))
    timings = dict(zip(methods + rules, others, strict=True))
    for what, group, most in [("method", methods, 1.5), ("vocabulary or case option", rules, 1.3)]:
        slowest = max(group, key=lambda flags: timings[flags].seconds)
        name = slowest.removesuffix(f" {words}")
        yield share_of(f"The slowest {what} (`{name}`)", timings[slowest], "the default", plain, most)


def languages(bench: Bench) -> Iterator[Row]:
    tokens, english = len(corpus("europarl").read_bytes().split()), bench.folder / "english.txt"
    with corpus("prose").open("rb") as lines, english.open("wb") as out:
        while tokens > 0:
            tokens -= len((line := next(lines)).split())
            out.write(line)
    ours, plain = bench.in_turn(*(models.train(text, bench.folder / "language.tgm") for text in ("europarl", english)))
    yield faster("`europarl`, eleven languages", ours, "as many English tokens", plain, 0.5)


def from_python(bench: Bench) -> Iterator[Row]:
    import rustling.lm
    from nltk.lm import MLE
    from nltk.lm.preprocessing import padded_everygram_pipeline

    import tallygram

    lines = corpus("brown").read_text().splitlines()
    sentences = [line.split() for line in lines]

    def fitted(model, *text):
        model.fit(*text)
        return model

    ours, nltk, rust = bench.in_turn(
        call(lambda: tallygram.train(lines, smoothing="mle")),
        call(lambda: fitted(MLE(3), *padded_everygram_pipeline(3, sentences))),
        call(lambda: fitted(rustling.lm.MLE(order=3), sentences)),
    )
    for peer in (nltk, rust):
        agree("P(the | one of)", ours.output.prob("the", "one of"), peer.output.score("the", ["one", "of"]))
    yield faster("A `brown` trigram from Python strings", ours, "nltk.lm's `fit`", nltk, 20)
    yield faster("The same", ours, "rustling's `fit`", rust, 1, 2)


BENCHMARKS = [options, languages, from_python]
