"""An ARPA file as a dictionary, and the back-off rule as its definition."""

import math
from pathlib import Path


def read(path):
    """{n-gram: (log probability, back-off)} of a tidy file."""
    entries = {}
    for line in Path(path).read_bytes().decode("utf-8", "surrogateescape").split("\n"):
        fields = line.split("\t")
        if len(fields) > 1:
            entries[tuple(fields[1].split(" "))] = float(fields[0]), float(fields[2]) if len(fields) > 2 else 0.0
    return entries


def text(entries, order):
    lines = ["\\data\\", *(f"ngram {n}={sum(len(g) == n for g in entries)}" for n in range(1, order + 1))]
    for n in range(1, order + 1):
        lines += ["", f"\\{n}-grams:"]
        lines += [f"{p}\t{' '.join(g)}" + f"\t{b}" * (n < order) for g, (p, b) in entries.items() if len(g) == n]
    return "\n".join([*lines, "", "\\end\\", ""])


def log_prob(entries, word, context):
    if (*context, word) in entries:
        return entries[(*context, word)][0]
    if not context:
        return -math.inf
    return entries.get(tuple(context), (0, 0))[1] + log_prob(entries, word, context[1:])


def score(entries, order, sentence):
    tokens = ["<s>", *(word if (word,) in entries else "<unk>" for word in sentence), "</s>"]
    return sum(log_prob(entries, tokens[i], tokens[max(0, i - order + 1) : i]) for i in range(1, len(tokens)))
