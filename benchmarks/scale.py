"""Training within a memory budget."""

import contextlib
import itertools
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from benchmarks import models
from benchmarks.corpora import corpus
from benchmarks.measure import TALLYGRAM, Bench, Row, Side, Timing, agree, both, command, describe, faster, share_of

UNITS = {"M": 1 << 20, "G": 1 << 30}


def within(work: str, timing: Timing, budget: str) -> Row:
    share = timing.peak_bytes / (int(budget[:-1]) * UNITS[budget[-1]])
    return Row(
        f"Peak memory: {work}",
        describe(timing) + str(timing.output or ""),
        f"`--memory {budget}`",
        "",
        share,
        1.1,
        None,
        " of it",
        True,
    )


def watching_scratch(bench: Bench, side: Side) -> Side:
    """Adds the most that the scratch files held."""

    def run() -> Timing:
        peak, done = 0, threading.Event()

        def watch() -> None:
            nonlocal peak
            while not done.wait(1):
                with contextlib.suppress(OSError):  # A file may go while it is being listed.
                    peak = max(peak, sum(path.stat().st_size for path in bench.folder.glob("tallygram-scratch-*/*")))

        threading.Thread(target=watch, daemon=True).start()
        timing = side()
        done.set()
        return Timing(timing.seconds, timing.peak_bytes, f", {peak / 1e9:.1f} GB of scratch")

    return run


def large(bench: Bench) -> Iterator[Row]:
    native, arpa, theirs, binary, tenth = (
        bench.folder / f"code.{end}" for end in ("tgm", "arpa", "kenlm.arpa", "klm", "txt")
    )
    with corpus("code").open("rb") as lines, tenth.open("wb") as out:
        out.writelines(line for number, line in enumerate(lines) if number // 1000 % 10 == 0)
    small, to_native, to_arpa, lmplz, build = bench.in_turn(
        models.train(tenth, bench.folder / "tenth.tgm", "--memory", "2G"),
        watching_scratch(bench, models.train("code", native, "--memory", "2G")),
        models.train("code", arpa, "--memory", "2G"),
        models.lmplz("code", theirs),
        models.build_binary(theirs, binary),
        repeats=max(1, bench.repeats // 2),
    )
    test = corpus("code", "test")
    agree(
        "perplexity",
        models.our_perplexity(native, test),
        models.perplexity_in(models.query(binary, test)().output),
        1e-3,
    )
    for path in (native, arpa, theirs, binary):
        path.unlink()
    yield faster("`code` to ARPA, `--memory 2G`", to_arpa, "`lmplz -S 2G`", lmplz, 2, 4)
    yield faster(
        "`code` to a native model, `--memory 2G`", to_native, "`lmplz` + `build_binary`", both(lmplz, build), 4, 8
    )
    yield within("`code`, 115M tokens", to_native, "2G")
    yield share_of("A token of all of `code`", to_native, "ten runs on a tenth", Timing(10 * small.seconds), 1.5)


def small_budget(bench: Bench) -> Iterator[Row]:
    skewed, output = bench.folder / "skewed.txt", bench.folder / "budget.tgm"
    with corpus("prose").open("rb") as lines, skewed.open("wb") as out:
        out.writelines(b"the " + line.replace(b" ", b" the ") for line in itertools.islice(lines, 700_000))
    for work, text in [("one word is half of all tokens", skewed), ("`prose`", "prose")]:
        yield within(
            work,
            *bench.in_turn(watching_scratch(bench, models.train(text, output, "--memory", "512M")), repeats=1),
            "512M",
        )
    if output.read_bytes() != models.our_prose(bench).read_bytes():
        raise SystemExit("The model differs from the one trained in memory.")


def billion(bench: Bench) -> Iterator[Row]:
    output = bench.folder / "billion.tgm"
    pipeline = f'"{sys.executable}" -m benchmarks.made_up_text 1000000000 | "{TALLYGRAM}" train - -o "{output}"'
    pipeline += " --memory 4G --cutoffs 0,0,1"
    timing = watching_scratch(bench, command("bash", "-o", "pipefail", "-c", pipeline, makes=output))()
    work = f"a billion made-up tokens from a pipe, order 3, {models.ngrams(output) / 1e6:.0f}M n-grams kept"
    Path(output).unlink()
    yield within(work, timing, "4G")


BENCHMARKS = [small_budget, large, billion]
