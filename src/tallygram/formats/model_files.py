"""Choosing a model's format: by content to read it, and by suffix to write it."""

import os
from itertools import chain
from typing import Any

from tallygram.errors import TallygramError
from tallygram.formats import native
from tallygram.formats.container import read_image
from tallygram.ngrams.backoff import SCORES_ONLY, Backoff
from tallygram.ngrams.packed import Packed
from tallygram.runtime import files
from tallygram.runtime.files import PathLike
from tallygram.runtime.notes import note
from tallygram.text.choice import settle_tokenizer
from tallygram.text.decoding import COUNTS_MAGIC, KENLM_MAGIC, MODEL_MAGIC


def read_model(path: PathLike, text_options: dict[str, Any]) -> tuple[Backoff, Packed | None]:
    """A model, with its packed form if the file holds one. `text_options` serve a model that records none."""
    name = files.display_name(path)
    packed = None
    with files.open_input(path) as file:
        head = files.read(file, len(KENLM_MAGIC), name)
        if head.startswith(MODEL_MAGIC):
            model, packed = native.read_model(read_image(path, file, head), name, text_options)
        elif head.startswith(COUNTS_MAGIC):
            raise TallygramError(f"{name} holds counts, not a model. Make one with: train --counts {name} -o MODEL")
        else:
            from tallygram.formats.arpa_reader import read_arpa

            model, recorded = read_arpa(chain([head], files.blocks(file, name)), name)
            with native.checking_contents(name):
                model.smoothing = SCORES_ONLY if recorded.pop("smoothing", None) == SCORES_ONLY else None
                model.tokenizer = settle_tokenizer(recorded, b"", text_options, name)
    if not model.vocabulary.has_end and not (model.tokenizer and model.tokenizer.options.no_markers):
        note(f"{name} has no </s>, so the ends of sentences are not scored.")
    return model, packed


def write_model(model: Backoff, path: PathLike) -> None:
    """Standard output gets ARPA, as from lmplz."""
    with files.open_output(path) as file:
        if files.content_suffix(path) == ".arpa" or os.fspath(path) == files.STANDARD_STREAM:
            from tallygram.formats.arpa_writer import write_arpa

            write_arpa(model, file)
        else:
            native.write_model(model, lambda data: file.write(data.data))
