"""The lectures' worked examples, through the command line."""

import pytest
from corpora import EXAMPLES, write

SAM = EXAMPLES / "sam.txt"
TABLE = "--counts", EXAMPLES / "restaurant-counts.txt"
WORDS = "--words", "i,want,to,eat,chinese,food,lunch,spend"
ADD_ONE = "--smoothing", "laplace"


@pytest.mark.parametrize(
    ("query", "options", "fraction", "perplexity", "shown"),
    [
        ("am | I", ["--lowercase"], "2/3", None, "V = {am, do, i, like, not, sam, </s>}, so |V| = 7"),
        ("I am sam", ["--lowercase"], "4/27", 1.6119, "2/3 × 2/3 × 1/2 × 2/3 = 8/54 = 4/27"),
        ("I am sam", ["--lowercase"], "4/27", 1.6119, "(4/27)^(−1 / 4) = (27/4)^(1/4) ≈ 1.6119"),
        ("I am sam", [], "2/9", 1.4565, "sam and Sam differ only in case"),
        ("Sam | do", ["--lowercase", *ADD_ONE], "1/8", None, "(0 + 1) / (1 + 7) = 1/8"),
        ("Sam | do", ["--lowercase", *ADD_ONE, "--vocab-size", 6], "1/7", None, "|V| = 6"),
        ("I like Sam", ["--lowercase"], "0", None, "the bigram i like was never seen. Smoothing"),
        ("I like Sam", ["--lowercase", *ADD_ONE], "9/4000", 4.5915, "3/10 × 1/10 × 2/8 × 3/10"),
        ("P(I)", ["--lowercase", *ADD_ONE, "-n", 1], "4/21", None, "(3 + 1) / (14 + 7) = 4/21"),
        ("I |", ["--lowercase", *ADD_ONE], "4/21", None, "4/21 × 14 = 8/3"),
        ("am | zebra", [], "1/7", None, "the textbook value is 0/0"),
    ],
)
def test_three_sentences(run, query, options, fraction, perplexity, shown):
    result = run.json("explain", SAM, query, *options)
    assert result["fraction"] == fraction and result["probability"] == pytest.approx(eval(fraction))
    assert result.get("perplexity") == (perplexity and pytest.approx(perplexity, abs=1e-4))
    assert shown in "\n".join(result["steps"])


@pytest.mark.parametrize("query", ["am | I", "P(am|I)", "P(am/I)", "p( am | i ) = ?", "am|<s> I"])
def test_conditionals_as_typed(run, query):
    assert run.json("explain", SAM, query, "--lowercase")["fraction"] == "2/3"


@pytest.mark.parametrize("query", ["<s> I am sam </s>", "⟨s⟩ I am sam ⟨/s⟩", "<s>i am sam</s>", "P(<s> I am sam </s>)"])
def test_sentences_as_typed(run, query):
    assert run.json("explain", SAM, query, "--lowercase")["fraction"] == "4/27"


def test_a_slash_before_and_in_a_marker(run):
    assert run.json("explain", SAM, "P(</s>/sam)", "--lowercase")["fraction"] == "2/3"


def cell(table, row, column):
    return table["values"][table["rows"].index(row)][table["columns"].index(column)]


def test_the_restaurant_tables(run):
    counts, probs = run.json("table", *TABLE, *WORDS), run.json("table", *TABLE, *WORDS, "--show", "probs")
    assert counts["unigrams"] == [2533, 927, 2417, 746, 158, 1093, 341, 278]
    assert probs["values"] == [
        [c / n for c in row] for row, n in zip(counts["values"], counts["unigrams"], strict=True)
    ]
    pairs = [("i", "want"), ("want", "to"), ("chinese", "food"), ("i", "to")]
    assert [round(cell(probs, *pair), 2) for pair in pairs] == [0.33, 0.66, 0.52, 0]
    smoothed = (*TABLE, *ADD_ONE, "--vocab-size", 1446)
    raised = run.json("table", *smoothed, *WORDS)
    assert raised["values"] == [[c + 1 for c in row] for row in counts["values"]] and cell(raised, "want", "to") == 609
    assert "609/2373" in run("explain", "to | want", *smoothed)
    assert round(run.json("explain", "to | want", *smoothed)["probability"], 2) == 0.26
    assert round(cell(run.json("table", *smoothed, "--show", "adjusted"), "want", "to")) == 238


def test_a_sentence_from_given_probabilities(run):
    result = run.json("explain", "--probs", EXAMPLES / "restaurant-probs.txt", "<s>i want english food</s>")
    assert round(result["probability"], 6) == 0.000031
    assert "0.25 × 0.33 × 0.0011 × 0.5 × 0.68" in "\n".join(result["steps"])


def test_the_diagram(run):
    edges = run.json("graph", "--probs", EXAMPLES / "diagram-probs.txt")["edges"]
    given = [line.split() for line in (EXAMPLES / "diagram-probs.txt").read_text().splitlines()]
    assert sorted([edge["from"], edge["to"], str(edge["probability"])] for edge in edges) == sorted(given)


@pytest.mark.parametrize(("digits", "expected"), [("0123456789", 10), ("0" * 10 + "123456789", 5.655)])
def test_perplexity_is_a_branching_factor(run, digits, expected):
    options = "--no-markers", "--closed", "--smoothing", "mle"
    run("train", write("digits", " ".join(digits)), "-n", 1, *options, "-o", "m")
    assert run.json("eval", "m", "digits")["perplexity"] == pytest.approx(expected, abs=5e-4)
    (row,) = run.json("compare", "digits", "--test", "digits", "--orders", 1, *options)
    assert row["perplexity"] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["to | want", *TABLE, *ADD_ONE], "--vocab-size"),
        (["english | want", *TABLE], "'want english'"),
        (["i want", *TABLE], "count of '<s>'"),
        (["i |", *TABLE], "does not give N"),
        (["to | want", *TABLE, "--smoothing", "kneser-ney"], "partial table does not hold"),
        (["to | want", *TABLE, "--smoothing", "witten-bell"], "all the counts after 'want'"),
        (["i want food", "--probs", EXAMPLES / "restaurant-probs.txt"], "P(food | want)"),
        ([SAM, "I am | sam"], "One word goes before the bar"),
        ([SAM, "am | I", *ADD_ONE, "-n", 3], "use -n 2"),
    ],
)
def test_a_missing_number_is_named(run, arguments, message):
    assert message in run.error("explain", *arguments)


def test_an_implied_number_is_used(run):
    assert run.json("explain", "like | I", "--probs", EXAMPLES / "diagram-probs.txt")["fraction"] == "0"
    assert run.json("explain", "i want", *TABLE, "--no-markers", "--tokens", 10_000)["fraction"] == "827/10000"
    run("count", SAM, "--lowercase", "-o", "whole.txt")
    by_counts = run.json("explain", "i am", "--counts", "whole.txt", "--smoothing", "kneser-ney")
    assert (
        by_counts["fraction"]
        == run.json("explain", SAM, "i am", "--lowercase", "--smoothing", "kneser-ney")["fraction"]
    )
