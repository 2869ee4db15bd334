"""The peer of `tallygram filter`: a loop over documents with the kenlm module, in two processes.

usage: python -m benchmarks.kenlm_filter MODEL DOCUMENTS OUTPUT [SENTENCEPIECE_MODEL]
"""

import json
import multiprocessing
import sys

import kenlm

from tests.reference import ccnet

model = kenlm.Model(sys.argv[1])
pieces = None
if len(sys.argv) > 4:
    import sentencepiece

    pieces = sentencepiece.SentencePieceProcessor(sys.argv[4])


def scored(line: str) -> str:
    record = json.loads(line)
    if pieces:
        record["perplexity"] = ccnet.perplexity(record["text"], pieces, model)
    else:
        lines = record["text"].split("\n")
        record["perplexity"] = 10 ** (-sum(map(model.score, lines)) / sum(len(line.split()) + 1 for line in lines))
    return json.dumps(record) + "\n"


with multiprocessing.get_context("fork").Pool(2) as pool, open(sys.argv[2]) as source, open(sys.argv[3], "w") as out:
    out.writelines(pool.imap(scored, source, 200))
