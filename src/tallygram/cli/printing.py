"""Results on standard output."""

import json
import math
import sys
from collections.abc import Iterable
from typing import Any


def emit(text: str, end: str = "\n") -> None:
    """Always UTF-8, whatever the locale; a word that is not UTF-8 comes out as it went in."""
    sys.stdout.buffer.write((text + end).encode("utf-8", "surrogateescape"))
    sys.stdout.buffer.flush()


def to_json(value: Any, indent: int | None = 2) -> str:
    return json.dumps(_finite(value), indent=indent)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def emit_json_list(batches: Iterable[Iterable[Any]]) -> None:
    """One JSON list, an item a line, without holding it in memory."""
    separator = "[\n"
    for batch in batches:
        if items := ",\n".join(to_json(item, None) for item in batch):
            emit(separator + items, end="")
            separator = ",\n"
    emit("\n]" if separator == ",\n" else "[]")


def emit_facts(facts: Iterable[tuple[str, str]]) -> None:
    facts = list(facts)
    width = max(len(label) for label, _ in facts)
    emit("\n".join(f"{label:<{width}}  {value}".rstrip() for label, value in facts))
