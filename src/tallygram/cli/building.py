"""Commands that make and describe models."""

from pathlib import Path
from typing import Any

import click

import tallygram
from tallygram.cli import flags
from tallygram.cli.printing import emit, emit_facts, to_json
from tallygram.options import OrderOptions, ReadOptions, SmoothingOptions, TextOptions, ThreadOptions, flag_name
from tallygram.runtime.files import check_output
from tallygram.runtime.notes import counted, logger

MODEL_OUTPUT = "Where to write the model: .arpa (also .arpa.gz) for ARPA, and otherwise native (.tgm)."


def save(model: "tallygram.Model", output: str, threads: int | None) -> None:
    model.save(output, threads=threads)
    size = f"{counted(len(model.vocab), 'word')}, {counted(sum(model.ngrams), 'n-gram')}"
    logger.info(f"Wrote {output}: order {model.order}, {size}.")


@click.command()
@click.argument("corpus", nargs=-1, required=True)
@flags.output("MODEL", MODEL_OUTPUT)
@flags.flags(OrderOptions, SmoothingOptions, TextOptions, ReadOptions, ThreadOptions)
def train(corpus: tuple[str, ...], output: str, **options: Any) -> None:
    """Train a model on text.

    CORPUS is one or more files, one sentence a line, which may be compressed; - is standard input.
    """
    check_output(output, corpus)
    save(tallygram.train([Path(name) for name in corpus], **options), output, options["threads"])


@click.command()
@click.argument("model")
@click.argument("output")
@flags.flags(TextOptions, ThreadOptions)
def convert(model: str, output: str, **options: Any) -> None:
    """Write a model in another format.

    The suffix of OUTPUT chooses it: .arpa (also .arpa.gz) for ARPA, and otherwise native (.tgm).
    """
    check_output(output, [model])
    save(tallygram.load(model, **options), output, options["threads"])


@click.command()
@click.argument("model")
@flags.as_json
@flags.flags(TextOptions, ThreadOptions)
def info(model: str, as_json: bool, **options: Any) -> None:
    """Describe a model: its size, method and text options."""
    about = tallygram.load(model, **options).info()
    if as_json:
        return emit(to_json(about))
    text = [
        flag_name(name) + f" {value}" * (value is not True) for name, value in (about["text"] or {}).items() if value
    ]
    facts = [
        ("order", str(about["order"])),
        ("smoothing", about["smoothing"] or "not recorded"),
        ("vocabulary", f"{counted(about['vocabulary'], 'word')}, {'closed' if about['closed'] else 'open'}"),
        ("text options", " ".join(text) or "not recorded, so --tokenizer exact"),
    ]
    width = len(f"{max(about['ngrams']):,}")
    for n, count in enumerate(about["ngrams"], 1):
        values = [
            f"{name} {' '.join(f'{v:.4g}' for v in orders[n - 1])}" for name, orders in about["parameters"].items()
        ]
        facts.append((f"{n}-grams", "  ".join([f"{count:>{width},}", *values])))
    emit_facts(facts)
