"""Perplexity of learned smoothing and of pruned models, as KenLM's `query` measures it, and what they cost.

Penn Treebank is licensed, so it is not fetched: set PTB_DIR to a folder with Mikolov's ptb.*.txt, plain or compressed.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from xopen import xopen

from benchmarks import models
from benchmarks.corpora import corpus
from benchmarks.measure import Bench, Row, share_of, tallygram


def splits(bench: Bench, name: str) -> list[Path]:
    """Training, development and test text; none if there is no Penn Treebank."""
    if name != "ptb":
        return [corpus(name, split) for split in ("train", "dev", "test")]
    paths = [bench.folder / f"ptb.{split}.txt" for split in ("train", "valid", "test")] * ("PTB_DIR" in os.environ)
    for path in paths:
        with xopen(next(Path(os.environ["PTB_DIR"]).glob(path.name + "*")), "rb") as file:
            path.write_bytes(file.read())
    return paths


def measured(bench: Bench, texts: list[Path], *options: object) -> tuple[float, int]:
    arpa = bench.folder / "quality.arpa"
    models.train(texts[0], arpa, *options)()
    return models.perplexity_in(models.query(arpa, texts[2])().output), models.ngrams(arpa)


def lower(work: str, ours: float, against: str, theirs: float, floor: float, aim: float) -> Row:
    return Row(work, f"{ours:.1f}", against, f"{theirs:.1f}", 100 * (1 - ours / theirs), floor, aim, "% lower")


def learned(bench: Bench) -> Iterator[Row]:
    for name, floor, aim in [("ptb", 3.1, 5), ("brown", 4, 7), ("europarl", 4, 7)]:
        if texts := splits(bench, name):
            rules = [] if name == "ptb" else ["--min-count", 2]
            ours, plain = (measured(bench, texts, *rules, *method)[0] for method in (["--smoothing", "learned"], []))
            yield lower(f"Perplexity of `learned` on `{name}`", ours, "modified Kneser-Ney", plain, floor, aim)


def sizes(bench: Bench) -> Iterator[Row]:
    if not (texts := splits(bench, "ptb")):
        return
    whole, pruned = bench.folder / "ptb.tgm", bench.folder / "pruned.arpa"
    models.train(texts[0], whole)()
    for cutoffs in ("0,0,1", "0,1,1", "0,2,3"):
        cut, size = measured(bench, texts, "--cutoffs", cutoffs)  # The model of lmplz --prune, which refuses <unk>.
        tallygram("prune", whole, "--size", size, output=pruned)()
        plain = measured(bench, texts, "--size", size, "--smoothing", "modified-kneser-ney")[0]
        others = f"modified Kneser-Ney: {plain:.1f}; `prune`: {models.our_perplexity(pruned, texts[2]):.1f}"
        ours = measured(bench, texts, "--size", size)[0]
        yield lower(f"Perplexity of `train --size {size}` on `ptb` ({others})", ours, f"cutoffs {cutoffs}", cut, 3, 8)


def editing(bench: Bench) -> Iterator[Row]:
    first, output = models.our_prose(bench), bench.folder / "edited.tgm"
    second = bench.made("prose-dev.tgm", lambda path: models.train(corpus("prose", "dev"), path))
    mix, prune, train = bench.in_turn(
        tallygram("mix", first, second, "--dev", corpus("prose", "test"), output=output),
        tallygram("prune", first, "--size", 3_000_000, output=output),
        models.train("prose", output),
    )
    yield share_of("`mix` of two `prose` models", mix, "`train`", train, 5)
    yield share_of("`prune` of the `prose` model", prune, "`train`", train, 5)


BENCHMARKS = [learned, sizes, editing]
