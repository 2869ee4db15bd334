"""Choosing a model's format: by content to read it, and by suffix to write it."""

import dataclasses
import os
from itertools import chain
from typing import Any

from tallygram.errors import TallygramError
from tallygram.formats import native
from tallygram.formats.container import read_image
from tallygram.ngrams.backoff import Backoff
from tallygram.ngrams.packed import Packed
from tallygram.options import TextOptions, flag_name
from tallygram.runtime import files
from tallygram.runtime.files import PathLike
from tallygram.runtime.notes import note
from tallygram.text.decoding import COUNTS_MAGIC, KENLM_MAGIC, MODEL_MAGIC
from tallygram.text.tokenizers import Tokenizer, make_tokenizer


def read_model(path: PathLike, text_options: dict[str, Any]) -> tuple[Backoff, Packed | None]:
    """A model, with its packed form if the file holds one. `text_options` serve a model that records none."""
    name = files.display_name(path)
    packed = None
    with files.open_input(path) as file:
        head = files.read(file, len(KENLM_MAGIC), name)
        if head.startswith(MODEL_MAGIC):
            model, packed = native.read_model(read_image(path, file, head), name)
        elif head.startswith(COUNTS_MAGIC):
            raise TallygramError(f"{name} holds counts, not a model. Make one with: train --counts {name} -o MODEL")
        else:
            from tallygram.formats.arpa_reader import read_arpa

            model, recorded = read_arpa(chain([head], files.blocks(file, name)), name)
            with native.checking_contents(name):
                model.tokenizer = make_tokenizer(TextOptions(**recorded)) if recorded else None
    model.tokenizer = _settle_tokenizer(model.tokenizer, text_options, name)
    if not model.vocabulary.has_end and not (model.tokenizer and model.tokenizer.options.no_markers):
        note(f"{name} has no </s>, so the ends of sentences are not scored.")
    return model, packed


def _settle_tokenizer(recorded: Tokenizer | None, given: dict[str, Any], name: str) -> Tokenizer | None:
    if not given:
        return recorded
    if recorded is None:
        return make_tokenizer(TextOptions(**{"tokenizer": "exact", **given}))
    asked = make_tokenizer(dataclasses.replace(recorded.options, **given)).record()
    for option, value in recorded.record().items():
        if asked.get(option) != value:
            made = (
                f"with {flag_name(option)} {value}"
                if isinstance(value, str)
                else f"with{'out' * (not value)} {flag_name(option)}"
            )
            raise TallygramError(f"{name} was made {made}, and must read text the same way. Leave the option out.")
    return recorded


def write_model(model: Backoff, path: PathLike) -> None:
    """Standard output gets ARPA, as from lmplz."""
    with files.open_output(path) as file:
        if files.content_suffix(path) == ".arpa" or os.fspath(path) == files.STANDARD_STREAM:
            from tallygram.formats.arpa_writer import write_arpa

            write_arpa(model, file)
        else:
            native.write_model(model, lambda data: file.write(data.data))
