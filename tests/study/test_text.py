import codecs

import pytest

from emulate.study.text import decode

WESTERN = ["d_µm", "T °C", "area m²", "débit", "cost €", "…", "“x”", "a+b-c", "# coding: latin-1\né"]
OTHERS = ["Δp", "Ω", "温度"]


@pytest.mark.parametrize("rows", [1, 2000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_one_unusual_letter_among_numbers_is_read_correctly(encoding, rows):
    numbers = "0.5,1.25\n" * rows
    for word in WESTERN if encoding == "cp1252" else WESTERN + OTHERS:
        for text in (f"{word},y\n{numbers}", f"x,y\n{numbers}{word},1\n\x1a"):
            assert decode(text.encode(encoding)) == text


def test_a_byte_order_mark_is_never_part_of_the_text():
    assert decode(codecs.BOM_UTF8 + "é".encode(), "utf-8") == "é"
    assert decode(codecs.BOM_UTF16_BE + "é".encode("utf-16-be"), "utf-16-be") == "é"
    assert decode(codecs.BOM_UTF8 + "a\né".encode("cp1252")) == "a\né"  # another program has added a line
