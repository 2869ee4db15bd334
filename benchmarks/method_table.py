"""Prints the table of docs/methods.md: every method's test perplexity at orders 3 and 5, tuned on development text."""

import tempfile
from pathlib import Path

from tabulate import tabulate

import tallygram
from benchmarks.measure import Bench
from benchmarks.quality import splits
from tallygram.options import METHOD_NAMES

methods = [method for method in METHOD_NAMES if method not in ("mle", "stupid-backoff")]
columns: dict[str, dict[str, float]] = {}
with tempfile.TemporaryDirectory() as folder:
    for name in ("ptb", "brown", "europarl"):
        if texts := splits(Bench(Path(folder), 1), name):
            rules = {} if name == "ptb" else {"min_count": 2}
            for cell in tallygram.compare(
                texts[0], dev=texts[1], test=texts[2], orders=[3, 5], smoothing=methods, **rules
            ):
                columns.setdefault(f"`{name}`, n = {cell.order}", {})[cell.smoothing] = cell.result.perplexity
methods.sort(key=list(columns.values())[-1].get)
rows = [[f"`{method}`", *(column[method] for column in columns.values())] for method in methods]
print(tabulate(rows, ["Method", *columns], tablefmt="github", floatfmt=",.1f"))
