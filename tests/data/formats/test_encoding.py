import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit.data.formats import encoding
from judgekit.data.tables import read_table
from tests.support.loading import load, refusal, write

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
    assert 'its encoding changes after "' in refusal(write("a.csv", saved))
    assert load("a.csv", encoding="cp1252", columns={"input": "id"}).items["output"][20] == "café"


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1251", "Магазин открывается в девять"),
        ("gb18030", "早上九点开门，晚上六点关门"),  # noqa: RUF001
        ("cp932", "営業時間は九時からです"),
        ("cp949", "가게는 아홉 시에 문을 엽니다"),
    ],
)
def test_a_guessed_encoding_is_named_with_words_as_read(codec, text):
    dataset = load(write("a.csv", f"id,output\n1,Yes\n2,{text}\n".encode(codec)))
    assert dataset.items["output"].tolist() == ["Yes", text]
    assert codec in dataset.warnings[0]
    assert text in dataset.warnings[0]


def test_damaged_utf_8_is_shown_as_it_was_read():
    write("a.csv", "id,output\n1,The café opens\n2,".encode() + b"na\xefve\n")
    assert '"cafÃ© opens"' in load("a.csv").warnings[0]
    assert 'opens 2,na" are not utf-8' in refusal("a.csv", encoding="UTF8")


def test_an_unknown_encoding_is_refused():
    assert '"hex" is not an encoding' in refusal(write("a.csv", "id\n1\n"), encoding="hex")


def test_a_certificate_keeps_the_encoding_and_files_in_utf_8_are_spared(cli):
    texts = [f"Zażółć gęślą jaźń {number}" for number in range(80)]
    rows = [f"{n},{text},{n % 2},{n % 2}" for n, text in enumerate(texts)]
    write("a.csv", "\n".join(["id,output,human,judge", *rows]).encode("cp1250"))
    assert load("a.csv", encoding="windows-1250").items["output"].tolist() == texts
    result = judgekit.validate("a.csv", encoding="cp1250", report=False)
    assert "a.csv --encoding cp1250" in str(result)
    fresh = [{"id": n, "output": text, "label": n % 2} for n, text in enumerate(texts)]
    write("fresh.json", json.dumps(fresh, ensure_ascii=False))
    audit = cli("audit", result.results[0].certificate, "--verdicts", "fresh.json", "--json").json
    assert audit["decision"] == "stable"
    assert not any("UTF" in warning for warning in audit["warnings"])


def test_gzip_is_unpacked_and_a_packed_copy_is_no_second_rater():
    write("set/items.jsonl.gz", gzip.compress(b'{"id": 1, "output": "x"}\n'))
    write("set/human.csv", "id,label\n1,pass\n")
    write("set/human.csv.gz", gzip.compress(b"id,label\n1,fail\n"))
    dataset = load("set")
    assert (dataset.items["output"].tolist(), dataset.labels["label"].tolist()) == (["x"], ["pass"])
    cut = gzip.compress(b"id,label\n" + b"1,pass\n" * 99)[:-12]
    assert "cannot be read as gzip" in refusal(write("cut.csv.gz", cut))
