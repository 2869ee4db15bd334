"""Seeded mutations of each file format: the outcome is a clear error, or a model that works.

.ci/run repeats this under bounds checks. TALLYGRAM_FUZZ sets the number of rounds, for a longer hunt.
"""

import contextlib
import json
import os
import random
import re
import struct
from pathlib import Path

import pytest
import xxhash
from corpora import write, zipf_sentences
from reference import arpa

import tallygram
from tallygram import TallygramError

ROUNDS = int(os.environ.get("TALLYGRAM_FUZZ", 300))
CORPUS = zipf_sentences(25, words=30)
PIECES = [
    b"\n",
    b"\t",
    b" ",
    b"\0",
    b"\\",
    b"-",
    b"1e999",
    b"nan",
    b"-inf",
    b"9" * 30,
    b"<s>",
    b"\xff" * 8,
    b"\\4-grams:\n",
]
VALUES = [None, True, -1, 0, 1, 2**40, 1.5, "", "words", "huggingface", [], [0], [[1]], {}, {"a": 1}]


def mutate(data, chance, keep_length):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at, source = chance.randrange(len(data)), chance.randrange(len(data))
        piece = chance.choice(
            [chance.randbytes(1), chance.choice(PIECES), data[source : source + chance.randrange(40)]]
        )
        piece = piece[: len(data) - at]
        data[at : at + (len(piece) if keep_length else chance.choice([0, 1, 9]))] = piece
    return bytes(data)


def mutate_json(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutate_json(value[key], chance)
        return value
    return value + chance.choice([-1, 1, 64]) if type(value) is int and chance.random() < 0.5 else chance.choice(VALUES)


def mutate_and_reseal(data, chance):
    """With right checksums, so that the checks behind them are reached."""
    length = struct.unpack("<Q", data[-16:-8])[0]
    body, footer = data[: -16 - length], json.loads(data[-16 - length : -16])
    if chance.random() < 0.3:
        footer = mutate_json(footer, chance)
    else:
        body = body[:64] + mutate(body[64:], chance, keep_length=True)
        footer["checksums"] = [xxhash.xxh3_64_hexdigest(body)]
    text = json.dumps(footer).encode()
    return body + text + struct.pack("<QQ", len(text), xxhash.xxh3_64_intdigest(text))


def use(model):
    model.score_batch(CORPUS), model.score("w0 w1 w0"), repr(model), model.info()
    model.predict("w0"), model.generate(2, seed=1, max_length=9), model.save("out.arpa"), model.save("out.klm")
    tallygram.prune(tallygram.mix([model, model], [0.5, 0.5]), threshold=1e-3).score("w0")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["m.arpa", "m.tgm", "m.klm", "c.counts", "c.tgc"])
def test_mutated_files(name):
    (tallygram.train if name[0] == "m" else tallygram.count)(CORPUS).save(name)
    whole, refused = Path(name).read_bytes(), 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        Path("mutated").unlink(missing_ok=True)  # An earlier round's model may still map it.
        write("mutated", mutate_and_reseal(whole, chance) if ".tg" in name else mutate(whole, chance, name == "m.klm"))
        try:
            if name[0] == "m":
                model = tallygram.load("mutated")
            else:
                method = chance.choice(["katz", "modified-kneser-ney"])
                model = tallygram.train(
                    counts=["mutated"] * (1 + seed % 2), smoothing=method, cutoffs=[0, seed % 3 // 2]
                )
        except TallygramError:
            refused += 1
            continue
        with contextlib.suppress(TallygramError):
            use(model)
    assert 0 < refused < ROUNDS


def test_a_few_long_n_grams_cannot_ask_for_endless_filling_in():
    chance, words = random.Random(0), [f"w{number}" for number in range(500)]
    entries = {(word,): (-1, 0) for word in words} | {tuple(chance.choices(words, k=n)): (-1, 0) for n in range(2, 256)}
    with pytest.raises(TallygramError, match="Far more n-grams are missing"):
        tallygram.load(write("m.arpa", arpa.text(entries, 255).encode()))


def test_the_limits_are_refused():
    with pytest.raises(TallygramError, match="limit of 4 MiB"):
        tallygram.train(["a " + "x" * (5 << 20)])
    with pytest.raises(TallygramError, match=re.escape("found '\\\\256-grams:'")):
        tallygram.load(write("m.arpa", "\\data\\\nngram 1=1\n\\1-grams:\n-1 a\n\\256-grams:\n\\end\\\n"))
