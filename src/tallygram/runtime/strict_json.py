"""JSON that any parser takes: an infinite or undefined number is null."""

import json
import math
from typing import Any


def to_json(value: Any, indent: int | None = 2) -> str:
    return json.dumps(_finite(value), indent=indent)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
