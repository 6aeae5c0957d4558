import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit.data.formats import encoding
from judgekit.data.tables import read_table
from tests.support.loading import refusal, write

WESTERN = ["Où est le café?", "Größe und Maß", "não é ação", "it\u2019s fine…", "25°C", "£5", "Zoë"]
ANY = [*WESTERN, "🙂👍", "∑x² ≤ ∫f", "日本語", "Привет", "┌──┐│", "한국어", "{}[]()<>;;=="]


def read_back(texts, codec):
    lines = "".join(f"{number},{text}\n" for number, text in enumerate(texts))
    return read_table(write("a.csv", f"id,output\n{lines}".encode(codec)))["output"].tolist()


@given(st.lists(st.sampled_from(ANY), min_size=1, max_size=5))
def test_short_sheets_in_utf_8_read_as_written(texts):
    assert read_back(texts, "utf-8") == texts


@pytest.mark.parametrize("codec", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", WESTERN)
def test_a_single_accent_is_not_taken_for_another_script(text, codec):
    texts = ["Paris", text, "The answer is 4."]
    assert read_back(texts, codec) == texts


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("size", range(200, 232, 4))
def test_the_sample_of_a_large_file_cuts_no_character(size, codec, monkeypatch):
    monkeypatch.setattr(encoding, "_SAMPLE_BYTES", size)
    assert read_back(["日本語 🙂 café"] * 40, codec) == ["日本語 🙂 café"] * 40


def test_a_large_file_that_changes_its_encoding_is_refused(monkeypatch):
    monkeypatch.setattr(encoding, "_SAMPLE_BYTES", 64)
    saved = ("id,output\n" + "1,plain\n" * 20 + "2,café\n").encode("cp1252")
    assert "goes on with bytes that are not" in refusal(write("a.csv", saved))
