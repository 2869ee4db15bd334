"""Standing in for the kenlm module: on its binaries, in a document filter, and in a CTC decoder."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import models
from benchmarks.corpora import HOME, corpus
from benchmarks.measure import Bench, Row, Timing, agree, call, command, faster, share_of, tallygram


def binary_scoring(bench: Bench) -> Iterator[Row]:
    path = models.their_prose(bench)
    import kenlm

    import tallygram

    ours, theirs, lines = tallygram.load(path), kenlm.Model(str(path)), models.held_out_lines()
    batch, loop = bench.in_turn(
        call(lambda: ours.score_batch(lines, threads=1)),
        call(lambda: [theirs.score(line) for line in lines]),
        repeats=5,
    )
    agree("the scores' sum", batch.output.sum(), sum(loop.output))
    yield faster("`score_batch` on a KenLM binary, one thread", batch, "a loop over `kenlm.Model.score`", loop, 2)


def documents(path: Path, repeats: int) -> Path:
    """Of 50 lines each, which is about 3 KB."""
    lines = models.held_out_lines()
    texts = ["\n".join(lines[start : start + 50]) for start in range(0, len(lines), 50)] * repeats
    with path.open("w") as file:
        file.writelines(json.dumps({"id": number, "text": text}) + "\n" for number, text in enumerate(texts))
    return path


def filtered(bench: Bench, model: Path, binary: Path, source: Path, pieces: Path | None = None) -> list[Timing]:
    outputs = [bench.folder / name for name in ("ours.jsonl", "theirs.jsonl")]
    options = ["--normalize", "ccnet", "--tokenizer", pieces] if pieces else []
    timings = bench.in_turn(
        tallygram("filter", model, source, *options, output=outputs[0]),
        command(
            sys.executable, "-m", "benchmarks.kenlm_filter", binary, source, outputs[1], *options[3:], makes=outputs[1]
        ),
    )
    with outputs[0].open() as first, outputs[1].open() as second:
        agree("perplexities", *(sum(json.loads(line)["perplexity"] for line in file) for file in (first, second)), 1e-3)
    return timings


def filtering(bench: Bench) -> Iterator[Row]:
    source, binary = documents(bench.folder / "documents.jsonl", 15), models.their_prose(bench)
    for form, path in [("native", models.our_prose(bench)), ("as a KenLM binary", binary)]:
        ours, theirs = filtered(bench, path, binary, source)
        yield faster(f"`filter`, 250 MB, a word model, {form}", ours, "a two-process `kenlm` loop", theirs, 3, 5)
    pieces, model = bench.folder / "sp.model", bench.folder / "pieces.klm"
    if not model.exists():
        options = {
            "input": str(corpus("prose", "dev")),
            "model_prefix": str(pieces.with_suffix("")),
            "vocab_size": 16_000,
        }
        options |= {"normalization_rule_name": "nmt_nfkc_cf", "minloglevel": 2}
        command(sys.executable, "-c", f"import sentencepiece as s; s.SentencePieceTrainer.train(**{options})")()
        models.train("prose", model, "--normalize", "ccnet", "--tokenizer", pieces)()
    ours, theirs = filtered(bench, model, model, documents(source, 2), pieces)
    yield faster("`filter`, 33 MB, CCNet's recipe", ours, "the same", theirs, 1.5, 2.5)


def decoding(bench: Bench) -> Iterator[Row]:
    """pyctcdecode needs NumPy 1, and so an environment of its own."""
    python = HOME / "numpy1" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", HOME / "numpy1"], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", ".[ctc]", "kenlm==0.3.0"], check=True)
    arpa = bench.made("brown-3.arpa", lambda path: models.train("brown", path, order=3))
    ours, theirs = json.loads(command(python, "-m", "benchmarks.ctc_decoding", arpa, corpus("brown", "test"))().output)
    yield share_of("pyctcdecode with our class", Timing(ours), "with `kenlm`", Timing(theirs), 1.1)


BENCHMARKS = [binary_scoring, filtering, decoding]
