"""The options, declared once: Python takes them as keywords, and the command line builds its flags from them."""

import codecs
import dataclasses
import difflib
from dataclasses import dataclass
from typing import Any, TypeVar

from tallygram.errors import TallygramError
from tallygram.runtime.files import PathLike

MAX_ORDER = 255

Group = TypeVar("Group")


def option(default: Any, help: str, metavar: str | None = None, kind: type | None = None) -> Any:
    """A field that is also a flag. With no metavar it is a switch."""
    return dataclasses.field(default=default, metadata={"help": help, "metavar": metavar, "kind": kind})


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def require(condition: bool, message: str) -> None:
    if not condition:
        raise TallygramError(message)


def is_whole(value: object, least: int) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool) and value.__index__() >= least


@dataclass(frozen=True)
class TextOptions:
    """How text becomes tokens. A model keeps these, and applies them to all that it scores."""

    tokenizer: PathLike = option("whitespace", "whitespace (the default) or exact.", "NAME")
    lowercase: bool = option(False, "Fold letter case.")
    no_markers: bool = option(False, "Use no <s> or </s>. N-grams still never cross lines.")
    keep_empty: bool = option(False, "Count a blank line as a sentence, as lmplz does.")


@dataclass(frozen=True)
class ReadOptions:
    """How to get text out of a file."""

    encoding: str | None = option(None, "The encoding of the text files.  [default: UTF-8]", "NAME")

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise TallygramError(f"There is no --encoding {self.encoding}. Try latin-1, cp1252 or utf-16.") from None


@dataclass(frozen=True)
class OrderOptions:
    order: int = option(3, "The length of the longest n-grams.", "N", int)

    def __post_init__(self) -> None:
        valid = is_whole(self.order, 1) and self.order <= MAX_ORDER
        require(valid, f"--order must be a whole number from 1 to {MAX_ORDER}, not {self.order!r}.")


@dataclass(frozen=True)
class SmoothingOptions:
    """How counts become probabilities."""

    smoothing: str = option("modified-kneser-ney", "The method.", "NAME")


@dataclass(frozen=True)
class ThreadOptions:
    threads: int | None = option(None, "How many threads to use.  [default: all cores]", "N", int)


class Keywords:
    """Keyword arguments, checked against the groups of options that a function takes. None means not given."""

    def __init__(self, given: dict[str, Any], *groups: type) -> None:
        known = [field.name for group in groups for field in dataclasses.fields(group)]
        for name in given.keys() - known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(known)}."
            raise TypeError(f"There is no option {name!r}. {hint}")
        self._given = {name: value for name, value in given.items() if value is not None}

    def given(self, group: type) -> dict[str, Any]:
        return {field.name: self._given[field.name] for field in dataclasses.fields(group) if field.name in self._given}

    def __getitem__(self, group: type[Group]) -> Group:
        return group(**self.given(group))
