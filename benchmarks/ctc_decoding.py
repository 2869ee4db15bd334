"""Times pyctcdecode with each language model, on made-up logits of real sentences. Prints the two medians.

usage: python -m benchmarks.ctc_decoding ARPA TEXT
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from pyctcdecode import Alphabet, BeamSearchDecoderCTC, build_ctcdecoder

from benchmarks.measure import Bench, call
from tallygram.pyctcdecode import LanguageModel

LABELS = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]
chance, utterances = np.random.default_rng(0), []
for line in Path(sys.argv[2]).read_text().splitlines()[:12]:
    frames = [label for letter in " ".join(re.findall("[a-z]+", line)) for label in (LABELS.index(letter), 0)]
    utterances.append(chance.normal(0, 1.5, (len(frames), len(LABELS))) + 7 * np.eye(len(LABELS))[frames])

ours = BeamSearchDecoderCTC(Alphabet.build_alphabet(LABELS), LanguageModel(sys.argv[1]))
theirs = build_ctcdecoder(LABELS, sys.argv[1])
sides = (call(lambda decoder=decoder: list(map(decoder.decode, utterances))) for decoder in (ours, theirs))
timings = Bench(Path(), 7).in_turn(*sides)
if timings[0].output != timings[1].output:
    sys.exit("The transcripts differ.")
print(json.dumps([timing.seconds for timing in timings]))
