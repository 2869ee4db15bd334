"""The order-5 models that the benchmarks share."""

import json
import re
from pathlib import Path

from benchmarks.corpora import corpus
from benchmarks.measure import Bench, Side, kenlm, tallygram


def train(name: str | Path, output: Path, *options: object, order: int = 5) -> Side:
    return tallygram("train", corpus(name) if isinstance(name, str) else name, "-n", order, *options, output=output)


def lmplz(name: str, output: Path, memory: str = "2G") -> Side:
    options = "-o", 5, "-S", memory, "-T", output.parent, "--text", corpus(name), "--arpa", output
    return kenlm("lmplz", *options, makes=output)


def build_binary(arpa: Path, output: Path) -> Side:
    return kenlm("build_binary", arpa, output, makes=output)


def our_prose(bench: Bench) -> Path:
    return bench.made("prose.tgm", lambda path: train("prose", path))


def their_prose(bench: Bench) -> Path:
    arpa = bench.made("kenlm-prose.arpa", lambda path: lmplz("prose", path))
    return bench.made("kenlm-prose.klm", lambda path: build_binary(arpa, path))


def our_perplexity(model: Path, test: Path) -> float:
    return json.loads(tallygram("eval", model, test, "--json")().output)["perplexity"]


def query(model: Path, test: Path) -> Side:
    return kenlm("query", "-v", "summary", model, stdin=test)


def perplexity_in(summary: str) -> float:
    return float(re.search(r"including OOVs:\s*(\S+)", summary)[1])


def ngrams(model: Path) -> int:
    return sum(json.loads(tallygram("info", model, "--json")().output)["ngrams"])


def held_out_lines() -> list[str]:
    return [line for split in ("dev", "test") for line in corpus("prose", split).read_text("utf-8").split("\n")[:-1]]
