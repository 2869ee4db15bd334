"""Measure a language model in a real application: synthetic speech, recognised and then rescored.

usage: python examples/speech.py CORPUS FOLDER [SENTENCES]

CORPUS is in-domain English, one lower-case sentence a line. Needs the program `flite` and `pip install pocketsphinx`.
"""

import json
import math
import subprocess
import sys
import wave
from itertools import islice
from pathlib import Path

import jiwer
from pocketsphinx import Decoder

import tallygram

LIST_LENGTH = 100


def speak(sentence: str, folder: Path) -> bytes:
    """16 kHz samples."""
    path = folder / "speech.wav"
    subprocess.run(["flite", "-voice", "slt", "-f", "-", "-o", path], input=sentence.encode(), check=True)
    with wave.open(str(path)) as sound:
        return sound.readframes(sound.getnframes())


def recognise(decoder: Decoder, speech: bytes) -> str:
    decoder.start_utt()
    decoder.process_raw(speech, full_utt=True)
    decoder.end_utt()
    return decoder.hyp().hypstr if decoder.hyp() else ""


def hypotheses(decoder: Decoder, speech: bytes) -> list[dict[str, object]]:
    """PocketSphinx's lists are unsorted, repeat themselves, have scores that are not logs, and may lack its answer."""
    answer, scores = recognise(decoder, speech), {}
    for entry in filter(None, islice(decoder.nbest() or [], LIST_LENGTH)):
        scores[entry.hypstr] = max(math.log(entry.score or 1e-300), scores.get(entry.hypstr, -math.inf))
    scores[answer] = max(scores.values(), default=0) + 1e-9
    return [{"text": text, "score": score} for text, score in scores.items()]


def measure(corpus: Path, folder: Path, sentences: int) -> dict[str, float]:
    """Word error rates on held-out sentences that the training text does not hold."""
    train, *held_out = tallygram.split(corpus, folder)
    model, general = tallygram.train(train), Decoder(loglevel="FATAL")
    model.save(folder / "domain.arpa")
    used = set(train.read_text("utf-8").splitlines())
    for path in held_out:
        lines = [line for line in dict.fromkeys(path.read_text("utf-8").splitlines()) if line not in used]
        said = [line for line in lines if len(line.split()) > 2 and all(map(general.lookup_word, line.split()))][
            :sentences
        ]
        used.update(said)
        speech = [speak(line, folder) for line in said]
        lists = [
            {"hypotheses": hypotheses(general, one), "reference": line} for line, one in zip(said, speech, strict=True)
        ]
        path.with_suffix(".jsonl").write_text("".join(json.dumps(one) + "\n" for one in lists))
    result = tallygram.rescore(model, folder / "test.jsonl", dev=folder / "dev.jsonl")
    in_domain = Decoder(lm=str(folder / "domain.arpa"), loglevel="FATAL")
    return {
        "PocketSphinx with its own model": result.wer_before,
        "the same, rescored": result.wer_after,
        "the best that its lists hold": result.wer_oracle,
        "PocketSphinx with the in-domain ARPA": jiwer.wer(said, [recognise(in_domain, one) for one in speech]),
    }


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    for what, rate in measure(Path(sys.argv[1]), Path(sys.argv[2]), int([*sys.argv, 100][3])).items():
        print(f"{rate:6.1%}  {what}")
