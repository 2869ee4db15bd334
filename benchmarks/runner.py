"""Run the benchmarks, and print one table. Exits 1 if a figure misses its floor."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tabulate import tabulate

from benchmarks import engine, methods, pipelines, quality, scale, usage
from benchmarks.corpora import HOME
from benchmarks.measure import Bench, Row

BENCHMARKS = {
    benchmark.__name__: benchmark
    for module in [engine, methods, usage, quality, pipelines, scale]
    for benchmark in module.BENCHMARKS
}


def run(name: str, bench: Bench) -> list[Row]:
    return list(BENCHMARKS[name](bench))


def cells(row: Row) -> list[str]:
    figure = f"{row.figure:,.0f}" if row.figure >= 100 else f"{row.figure:.3g}"
    verdict = "" if row.meets(row.floor) else " (missed)"
    targets = ("≤ " if row.lower_is_better else "≥ ") + f"{row.floor:g}" + (f" ({row.aim:g})" if row.aim else "")
    return [row.work, row.ours, row.against, row.theirs, f"**{figure}{row.unit}**{verdict}", targets]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side, of which the median counts")
    parser.add_argument("--folder", type=Path, help="keep the models here, for later runs to use")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    rows, failed = [], []
    HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        bench = Bench(options.folder or Path(scratch), options.repeats)
        for name in options.names or BENCHMARKS:
            # A process each, since a command's peak memory starts from that of the process that ran it.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                try:
                    found = pool.submit(run, name, bench).result()
                except (SystemExit, OSError) as error:
                    found = []
                    failed.append(name)
                    print(f"{name} failed: {error}", file=sys.stderr)
            rows += found
            print(*(" | ".join(cells(row)) for row in found), sep="\n", file=sys.stderr)
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}\n")
    headers = ["Work", "tallygram", "Against", "Its time", "Figure", "Floor (aim)"]
    print(tabulate(map(cells, rows), headers, tablefmt="github"))
    return bool(failed) or not all(row.meets(row.floor) for row in rows)
