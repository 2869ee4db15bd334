"""Training, converting and scoring a modified Kneser-Ney 5-gram, against KenLM."""

import json
import sys
from collections.abc import Iterator

from benchmarks import models
from benchmarks.corpora import corpus, raw_prose
from benchmarks.measure import TALLYGRAM, Bench, Row, Timing, agree, both, call, command, faster, share_of, tallygram


def training(bench: Bench) -> Iterator[Row]:
    native, arpa, converted = (bench.folder / name for name in ("prose.tgm", "prose.arpa", "converted.tgm"))
    their_arpa, their_binary = bench.folder / "kenlm-prose.arpa", bench.folder / "kenlm-prose.klm"
    binary, raw = bench.folder / "prose.klm", bench.folder / "raw.arpa"
    to_native, to_arpa, lmplz, build, convert, to_binary, from_raw, learning = bench.in_turn(
        models.train("prose", native),
        models.train("prose", arpa),
        models.lmplz("prose", their_arpa),
        models.build_binary(their_arpa, their_binary),
        command(TALLYGRAM, "convert", their_arpa, converted, makes=converted),
        models.train("prose", binary),
        models.train(raw_prose(), raw, "--tokenizer", "words"),
        models.train("prose", bench.folder / "learned.tgm", "--smoothing", "learned"),
    )
    test = corpus("prose", "test")
    expected = models.perplexity_in(models.query(their_binary, test)().output)
    for model in (native, arpa, converted):
        agree(f"the perplexity of {model.name}", models.our_perplexity(model, test), expected)
    agree("the perplexity of prose.klm", models.perplexity_in(models.query(binary, test)().output), expected)
    for path in (arpa, converted, binary, raw):
        path.unlink()
    yield faster("`prose` to a native model", to_native, "`lmplz -S 2G` + `build_binary`", both(lmplz, build), 10, 20)
    yield faster("`prose` to ARPA", to_arpa, "`lmplz -S 2G`", lmplz, 5, 10)
    yield faster("`prose` to a KenLM binary", to_binary, "`lmplz` + `build_binary`", both(lmplz, build), 5, 10)
    yield share_of("`prose` to a `learned` model", learning, "the same", both(lmplz, build), 1, 0.33)
    yield faster("Raw prose to ARPA, `--tokenizer words`", from_raw, "`lmplz` on tokenised `prose`", lmplz, 2, 5)
    yield faster("ARPA to a native model", convert, "`build_binary`", build, 3, 6)
    ngrams = models.ngrams(native)
    sizes = [f"{path.stat().st_size / 1e6:.0f} MB" for path in (native, their_binary)]
    yield Row("Bytes an n-gram", sizes[0], "probing", sizes[1], native.stat().st_size / ngrams, 16, 13, " B", True)
    yield Row("Peak bytes an n-gram, training", "", "", "", to_native.peak_bytes / ngrams, 40, 25, " B", True)


def small_training(bench: Bench) -> Iterator[Row]:
    arpa, their_arpa, test = bench.folder / "brown.arpa", bench.folder / "kenlm-brown.arpa", corpus("brown", "test")
    ours, theirs = bench.in_turn(models.train("brown", arpa), models.lmplz("brown", their_arpa, "200M"), repeats=7)
    agree("brown", *(models.perplexity_in(models.query(path, test)().output) for path in (arpa, their_arpa)))
    yield faster("`brown` to ARPA", ours, "`lmplz -S 200M`", theirs, 1.5, 2.5)


def evaluation(bench: Bench) -> Iterator[Row]:
    text = bench.folder / "repeated.txt"
    text.write_bytes(4 * (corpus("prose", "dev").read_bytes() + corpus("prose", "test").read_bytes()))
    ours, theirs = bench.in_turn(
        tallygram("eval", models.our_prose(bench), text, "--json"), models.query(models.their_prose(bench), text)
    )
    agree("perplexity", json.loads(ours.output)["perplexity"], models.perplexity_in(theirs.output))
    yield faster("`eval`, 15.8M tokens", ours, "`query`", theirs, 2.5, 5)


def scoring(bench: Bench) -> Iterator[Row]:
    paths = models.our_prose(bench), models.their_prose(bench)
    import kenlm

    import tallygram

    ours, theirs = tallygram.load(paths[0]), kenlm.Model(str(paths[1]))
    lines = models.held_out_lines()
    single, loop, one, two = bench.in_turn(
        call(lambda: [ours.score(line) for line in lines]),
        call(lambda: [theirs.score(line) for line in lines]),
        call(lambda: ours.score_batch(lines, threads=1)),
        call(lambda: ours.score_batch(lines, threads=2)),
        repeats=5,
    )
    for side in (single, one, two):
        agree("the scores' sum", sum(side.output), sum(loop.output))
    yield faster("`score_batch`, one thread", one, "a loop over `kenlm.Model.score`", loop, 2, 3)
    yield faster("`score_batch`, two threads", two, "the same", loop, 4, 6)
    yield faster("`score`, one sentence a call", single, "the same", loop, 0.8, 1.5)


def first_run(bench: Bench) -> Iterator[Row]:
    caches = (str(bench.folder / f"cache-{number}") for number in range(100))

    def train_and_evaluate() -> Timing:
        model, cache = bench.folder / "first.tgm", next(caches)
        trained = tallygram("train", "examples/sam.txt", output=model, NUMBA_CACHE_DIR=cache)()
        return both(trained, tallygram("eval", model, "examples/sam.txt", NUMBA_CACHE_DIR=cache)())

    wheel = "pip", "wheel", "--no-cache-dir", "--no-deps", "--no-binary", "kenlm", "-w", bench.folder, "kenlm==0.3.0"
    ours, theirs = bench.in_turn(train_and_evaluate, command(sys.executable, "-m", *wheel), repeats=1)
    yield share_of("The first `train` and `eval`, compiling", ours, "building `kenlm` with pip", theirs, 0.33, 0.1)


BENCHMARKS = [training, small_training, evaluation, scoring, first_run]
