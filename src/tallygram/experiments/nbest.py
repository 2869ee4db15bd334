"""Reading N-best lists and their references. docs/formats.md has the form."""

from dataclasses import dataclass
from typing import Any

from tallygram.errors import TallygramError
from tallygram.runtime.files import PathLike, display_name
from tallygram.text.decoding import read_lines
from tallygram.text.records import MalformedRecordError, located, numbered_lines, parse_record, text_of

_FORM = 'A line is {"id": "u1", "hypotheses": [{"text": "i want food", "score": -12.5}, ...]}'


@dataclass
class Utterance:
    id: str
    texts: list[str]
    scores: list[float]  # The recogniser's: logarithms, with higher better.
    reference: str | None


def read_nbest(path: PathLike, references: PathLike | None, encoding: str | None) -> list[Utterance]:
    utterances: dict[str, Utterance] = {}
    for lines in numbered_lines(path, encoding):
        for number, line in lines:
            try:
                utterance = _utterance(parse_record(line), str(len(utterances) + 1))
                if utterances.setdefault(utterance.id, utterance) is not utterance:
                    raise MalformedRecordError(f"the id {utterance.id!r} was used before")
            except MalformedRecordError as error:
                raise located(error, path, number) from None
    if not utterances:
        raise TallygramError(f"{display_name(path)} holds no N-best lists. {_FORM}.")
    if references is not None:
        _add_references(utterances, references, encoding)
    if 0 < len(lacking := [one.id for one in utterances.values() if one.reference is None]) < len(utterances):
        raise TallygramError(
            f"{len(lacking)} of the lists in {display_name(path)} have no reference, such as {lacking[0]!r}."
        )
    return list(utterances.values())


def _utterance(record: dict[str, Any], default_id: str) -> Utterance:
    if not isinstance(listed := record.get("hypotheses"), list):
        raise MalformedRecordError(f'it has no list "hypotheses". {_FORM}')
    hypotheses: list[Any] = listed or [""]  # A recogniser that heard nothing proposes the empty sentence.
    if all(isinstance(text, str) for text in hypotheses):
        hypotheses = [{"text": text, "score": -rank} for rank, text in enumerate(hypotheses)]
    texts, scores = [], []
    for rank, hypothesis in enumerate(hypotheses, 1):
        if not isinstance(hypothesis, dict):
            raise MalformedRecordError(f"hypothesis {rank} is not an object. {_FORM}")
        texts.append(text_of(hypothesis, "text", hint=_FORM))
        score: Any = hypothesis.get("score")
        if type(score) not in (int, float) or not abs(score) < 1e300:
            raise MalformedRecordError(f"hypothesis {rank} has the score {score!r}, where a finite number is due")
        scores.append(float(score))
    reference = None if record.get("reference") is None else text_of(record, "reference")
    return Utterance(str(record.get("id", default_id)), texts, scores, reference)


def _add_references(utterances: dict[str, Utterance], path: PathLike, encoding: str | None) -> None:
    """Lines of `id words`, as in Kaldi, or else of words alone, in the order of the lists."""
    lines = b"".join(read_lines(path, encoding, any_bytes=False, cr_ends_line=True)).decode().split("\n")[:-1]
    by_id = {fields[0]: " ".join(fields[1:]) for fields in map(str.split, lines) if fields}
    filled = [line for line in lines if line.strip()]
    if 2 * len(by_id.keys() & utterances.keys()) > len(utterances):
        if missing := [name for name in utterances if name not in by_id]:
            raise TallygramError(
                f"{display_name(path)} has no line for {len(missing)} of the ids, such as {missing[0]!r}."
            )
        lines = [by_id[name] for name in utterances]
    elif len(utterances) not in (len(lines), len(filled)):
        raise TallygramError(
            f"{display_name(path)} has {len(filled)} lines for {len(utterances)} lists, and they do not start with the "
            "lists' ids. Give a line for each list: its id and the words, or the words alone in the same order."
        )
    for utterance, line in zip(utterances.values(), lines if len(lines) == len(utterances) else filled, strict=True):
        utterance.reference = line
