import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit
from judgekit.data.tables import read_table
from tests.support.loading import load, refusal, write

WESTERN = ["Où est le café?", "Größe und Maß", "não é ação", "it\u2019s fine…", "25°C", "£5", "Zoë"]
ANY = [*WESTERN, "🙂👍", "∑x² ≤ ∫f", "日本語", "Привет", "┌──┐│", "한국어", "{}[]()<>;;=="]


def read_back(texts, codec):
    lines = "".join(f"{number},{text}\n" for number, text in enumerate(texts))
    return read_table(write("a.csv", f"id,output\n{lines}".encode(codec)))["output"].tolist()


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@given(texts=st.lists(st.sampled_from(ANY), min_size=1, max_size=5))
def test_short_sheets_in_any_utf_read_as_written(codec, texts):
    assert read_back(texts, codec) == texts


@pytest.mark.parametrize(
    ("codec", "text"), [("cp1252", "Größe und Maß"), ("cp1251", "Привет"), ("cp932", "日本語")]
)
def test_a_code_page_is_refused_with_its_line_until_it_is_named(codec, text):
    message = refusal(write("a.csv", f"id,output\n1,Yes\n2,{text}\n".encode(codec)))
    assert message.startswith("a.csv, line 3: not UTF-8 text.")
    assert '"CSV UTF-8"' in message and "--encoding cp1252" in message
    assert load("a.csv", encoding=codec).items["output"].tolist() == ["Yes", text]


def test_a_byte_order_mark_wins_over_the_named_encoding():
    write("a.csv", "id,output\n1,Größe\n".encode("utf-8-sig"))
    assert load("a.csv", encoding="cp1252").items["output"].tolist() == ["Größe"]


def test_one_bad_byte_in_utf_8_is_named_and_withdraws_no_certificate(cli):
    rows = "".join(f"{n},Größe {n},{n % 2},{n % 2}\n" for n in range(80))
    file = write("a.csv", f"id,output,human,judge\n{rows}".encode())
    certificate = Path(judgekit.validate(file, report=False).certificate)
    issued = certificate.read_text()
    write("a.csv", f"id,output,human,judge\n{rows}".encode() + b"80,caf\xe9,1,1\n")
    audit = cli("audit", certificate)
    assert (audit.code, "a.csv, line 82: not UTF-8" in audit.err) == (2, True)
    assert certificate.read_text() == issued


def test_an_unknown_encoding_is_refused():
    assert '"hex" is not an encoding' in refusal(write("a.csv", "id\n1\n"), encoding="hex")


def test_a_certificate_keeps_the_encoding_and_json_is_spared(cli):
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
