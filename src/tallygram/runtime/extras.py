"""Importing the heavy libraries that only some features need."""

from importlib import import_module
from typing import Any

from tallygram.errors import TallygramError


def optional(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise TallygramError(
            f"This needs {library}, which cannot be imported ({error}). Install it with: pip install {library}\n"
            f'or, in tallygram\'s source folder: pip install ".[{extra}]"'
        ) from error
