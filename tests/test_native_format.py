from pathlib import Path

import pytest
from corpora import native_bytes, write, zipf_sentences

import tallygram
from tallygram import TallygramError


def test_any_changed_byte_and_any_cut_is_an_error():
    whole = native_bytes(tallygram.train(["a b c", "a c"], order=2))
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            with pytest.raises(TallygramError):
                tallygram.load(write("damaged.tgm", damaged))


def test_damage_deep_in_a_large_file_is_found():
    whole = bytearray(native_bytes(tallygram.train(zipf_sentences(40_000, words=9_000), order=5)))
    assert len(whole) > 2 << 22
    whole[len(whole) * 2 // 3] ^= 1
    with pytest.raises(TallygramError, match="checksum"):
        tallygram.load(write("damaged.tgm", bytes(whole)))


def test_a_later_version_is_named():
    whole = native_bytes(tallygram.train(["a b"]))
    with pytest.raises(TallygramError, match=r"version 9.*Upgrade"):
        tallygram.load(write("later.tgm", whole[:16] + b"\x09" + whole[17:]))


@pytest.mark.parametrize("name", ["m.tgm", "m.tgm.gz", "m.anything"])
def test_a_round_trip_changes_nothing(name):
    model = tallygram.train(zipf_sentences(500), lowercase=True)
    model.save(name)
    Path(name).rename("renamed.arpa")  # A model is read by its content.
    assert native_bytes(tallygram.load("renamed.arpa")) == native_bytes(model)


def test_text_options_cannot_be_contradicted():
    tallygram.train(["a b"]).save("m.tgm")
    with pytest.raises(TallygramError, match="made without --lowercase"):
        tallygram.load("m.tgm", lowercase=True)
