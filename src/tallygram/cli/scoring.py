"""Commands that score text."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tallygram
from tallygram.cli import flags
from tallygram.cli.printing import emit, emit_facts, emit_json_list, to_json
from tallygram.options import Keywords, ReadOptions, TextOptions, ThreadOptions
from tallygram.runtime.parallel import using_threads

if TYPE_CHECKING:
    from tallygram.querying.scorer import ScoredLines


@click.command("eval")
@click.argument("model")
@click.argument("test", nargs=-1, required=True)
@flags.as_json
@flags.flags(TextOptions, ReadOptions, ThreadOptions)
def evaluate(model: str, test: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Measure a model's perplexity on test files."""
    loaded = tallygram.load(model, **flags.chosen(options, TextOptions, ThreadOptions))
    results = [loaded.evaluate(Path(name), **flags.chosen(options, ReadOptions, ThreadOptions)) for name in test]
    if as_json:
        objects = [{"file": name, **result.as_dict()} for name, result in zip(test, results, strict=True)]
        return emit(to_json(objects if len(test) > 1 else objects[0]))
    for number, (name, result) in enumerate(zip(test, results, strict=True)):
        emit("\n" * (number > 0), end="")
        emit_facts([("file", name), *_facts(result)])


def _facts(result: "tallygram.Evaluation") -> list[tuple[str, str]]:
    known = result.tokens - result.oov
    return [
        ("sentences", f"{result.sentences:,}"),
        ("tokens", f"{result.tokens:,} ({result.words:,} words and {result.tokens - result.words:,} </s>)"),
        ("unknown words", f"{result.oov:,} (OOV rate {result.oov_rate:.2%} of words)"),
        ("zero probability", f"{result.zero_probability:,} tokens"),
        ("log10 probability", f"{result.log10_prob:,.4f}"),
        ("perplexity", f"{result.perplexity:,.4f} (over all {result.tokens:,} tokens)"),
        ("  excluding OOV", f"{result.perplexity_excluding_oov:,.4f} (over the {known:,} known)"),
    ]


@click.command()
@click.argument("model")
@click.argument("file", default="-")
@click.option("--words", is_flag=True, help="Print a row for each token, and a blank line after each line's.")
@click.option("--no-bos", is_flag=True, help="Do not start a line from <s>.")
@click.option("--no-eos", is_flag=True, help="Do not score </s> at the end of a line.")
@flags.as_json
@flags.flags(TextOptions, ReadOptions, ThreadOptions)
def score(model: str, file: str, words: bool, no_bos: bool, no_eos: bool, as_json: bool, **options: Any) -> None:
    """Score each line of a file, or of standard input.

    Prints a row for every line, with tabs between its log10 probability, perplexity, tokens and unknown words.
    """
    scorer = tallygram.load(model, **flags.chosen(options, TextOptions, ThreadOptions)).scorer
    source = scorer.source(Path(file), Keywords(flags.chosen(options, ReadOptions), ReadOptions)[ReadOptions])
    rules = scorer.rules(not no_bos, not no_eos)
    with using_threads(options["threads"]):
        if as_json:
            return emit_json_list(scorer.map(_token_objects if words else _line_objects, source, rules))
        if words:
            emit(_TOKEN_ROW.format("token", "log10_prob", "surprisal", "order", "unknown"), end="")
        elif sys.stdout.isatty() and sys.stderr.isatty():
            click.echo("\t".join(_LINE_COLUMNS), err=True)
        for text in scorer.map(_token_table if words else _line_table, source, rules):
            emit(text, end="")


_LINE_COLUMNS = ("log10_prob", "perplexity", "tokens", "oov")
_TOKEN_ROW = "{:<15}\t{:>10}\t{:>9}\t{:>5}\t{}\n" if sys.stdout.isatty() else "{}\t{}\t{}\t{}\t{}\n"


def _line_objects(scored: "ScoredLines") -> list[dict[str, Any]]:
    return [dict(zip(_LINE_COLUMNS, row, strict=True)) for row in scored.line_rows()]


def _line_table(scored: "ScoredLines") -> str:
    return "".join(map("%.6f\t%.4f\t%d\t%d\n".__mod__, scored.line_rows()))


def _token_objects(scored: "ScoredLines") -> list[list[dict[str, Any]]]:
    return [[token._asdict() for token in line] for line in scored.token_scores()]


def _token_table(scored: "ScoredLines") -> str:
    rows = []
    for line in scored.token_scores():
        for token, log_prob, bits, n, is_unknown in line:
            rows.append(_TOKEN_ROW.format(token, f"{log_prob:.6f}", f"{bits:.4f}", n, "yes" if is_unknown else "no"))
        rows.append("\n")
    return "".join(rows)
