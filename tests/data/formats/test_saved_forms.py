"""However a table was saved, it gives what the clean file gives."""

import csv
import io
import json

import openpyxl
import pandas as pd
import pytest

from judgekit.data import limits
from judgekit.data.formats import delimited
from judgekit.data.tables import read_table
from tests.support.loading import content, load, noted, refusal, rows, write

HEADER = ["id", "input", "output", "cost", "human", "judge"]
BODY = [
    ["007", "Où est le café?", "Là-bas; à gauche, €5", 0.25, "pass", "pass"],
    ["NA", "Two plus two?", 'Four.\n"Surely."', 1.5, "pass", "fail"],
    ["7", "Capital of Peru?", "Quito", 12.0, "fail", "fail"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in BODY]
FRAME = pd.DataFrame(RECORDS)


def text(grid=(HEADER, *BODY), separator=",", end="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=end).writerows(grid)
    return out.getvalue()


def workbook(grid, cover=False):
    book, out = openpyxl.Workbook(), io.BytesIO()
    if cover:
        book.active.append(["Read me first"])
    sheet = book.create_sheet("labels") if cover else book.active
    for row in grid:
        sheet.append(row)
    book.save(out)
    return out.getvalue()


def headed(*header):
    return text([header, *BODY])


def changed(column, values):
    return FRAME.assign(**{column: values}).to_csv(index=False)


LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
TITLED = [["Review of March"], ["Exported", "today"], [], HEADER, *BODY]
FORMS = {
    "byte-order mark.csv": text().encode("utf-8-sig"),
    "utf-16.txt": text(separator="\t").encode("utf-16"),
    "utf-16 without a mark.csv": text().encode("utf-16-be"),
    "crlf.csv": text(end="\r\n"),
    "tabs.tsv": text(separator="\t"),
    "semicolons.csv": text(separator=";"),
    "decimal commas.csv": FRAME.to_csv(index=False, sep=";", decimal=","),
    "currency.csv": changed("cost", ["$0.25", "$1.50", "$12"]),
    "sep line.csv": "sep=;\r\n" + text(separator=";"),
    "title rows.csv": text(TITLED),
    "padded title.csv": text([["Review", *[""] * 5], HEADER, *BODY]),
    "empty rows.csv": text([[], HEADER, BODY[0], [], [""] * 6, [" "] * 6, *BODY[1:], []]),
    "empty columns.csv": text([["", *row[:2], "", *row[2:], ""] for row in (HEADER, *BODY)]),
    "row of totals.csv": text([HEADER, *BODY, ["Total", "", "", 13.75, "", ""]]),
    "header case.csv": headed(" ID", "Input ", "OUTPUT", "Cost\u00a0", " Human ", "JUDGE"),
    "other names.csv": headed("case_id", "prompt", "response", "cost", "human_label", "verdict"),
    "more names.csv": headed("Item ID", "question", "answer", "cost", "human", "judge_score"),
    "label words.csv": changed("human", ["PASS", " Yes.", "false"]),
    "label numbers.csv": changed("judge", ["1", "0.0", "0,0"]),
    "lines.jsonl": LINES,
    "lines with gaps.jsonl": "\ufeff" + LINES.replace("}\n", "}\r\n\r\n"),
    "lines under another suffix.json": LINES,
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": FRAME.to_json(),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "split.json": FRAME.to_json(orient="split"),
    "by id.json": FRAME.set_index("id").to_json(orient="index"),
    "booleans.json": FRAME.assign(human=[True, True, False]).to_json(orient="records"),
    "plain.xlsx": workbook([HEADER, *BODY]),
    "number for an id.xlsx": workbook([HEADER, *BODY[:2], [7, *BODY[2][1:]]]),
    "titled behind a cover.xlsx": workbook(TITLED, cover=True),
    "plain.parquet": FRAME.to_parquet(),
    "indexed.parquet": FRAME.set_index("id").to_parquet(),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return content(load(write(tmp_path_factory.mktemp("clean") / "clean.csv", text())))


def test_the_clean_file_is_read_as_written():
    dataset = load(write("clean.csv", text()))
    assert rows(dataset.items) == [tuple(row[:4]) for row in BODY]
    assert rows(dataset.labels) == [(row[0], "human", "overall", row[4]) for row in BODY]
    assert rows(dataset.verdicts) == [(r[0], "judge", "overall", "", 0, "ok", r[5]) for r in BODY]


@pytest.mark.parametrize("name", FORMS)
def test_each_form_equals_the_clean_file(name, clean):
    assert content(load(write(name, FORMS[name]))) == clean


@pytest.mark.parametrize("name", [name for name in FORMS if name.endswith((".csv", ".tsv"))])
def test_the_reader_of_large_files_gives_the_same_cells_and_row_numbers(name, monkeypatch):
    path = write(name, FORMS[name])
    small = read_table(path)
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    pd.testing.assert_frame_equal(read_table(path), small)


def test_rows_with_line_breaks_survive_the_blocks_of_a_large_file():
    body = [[str(number), f'"{number}"\n' + "word, " * 400] for number in range(4_000)]
    table = read_table(write("large.csv", text([["id", "output"], *body])))
    assert table.to_numpy().tolist() == body
    assert table.index.tolist() == list(range(2, 4_002))


@pytest.mark.parametrize("frame", [FRAME, FRAME.set_index("id"), FRAME.astype(object)])
def test_a_dataframe_equals_the_clean_file_and_is_left_alone(frame, clean):
    before = frame.copy()
    assert content(load(frame)) == clean
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("piped", [text(), LINES])
def test_standard_input_equals_the_clean_file(piped, clean, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    assert content(load("-")) == clean


def test_any_header_can_be_named_and_the_mapping_is_stated(clean):
    path = write("de.csv", headed("Nr", "Frage", "answer", "cost", "Mensch", "judge"))
    dataset = load(path, columns={"id": "nr", "input": "frage", "human": "Mensch"})
    assert content(dataset) == clean
    assert 'read "nr" as id, "frage" as input, "answer" as output' in noted(dataset)
    assert 'no table has a column "fraeg"' in refusal(path, columns={"input": "fraeg"})
    assert 'Did you mean "input"?' in refusal(path, columns={"inptu": "frage"})


def test_a_workbook_keeps_the_zeros_that_it_shows():
    book = openpyxl.Workbook()
    book.active.append(["id", "human"])
    book.active.append([7, "pass"])
    book.active["A2"].number_format = "000"
    book.save("zeros.xlsx")
    assert load("zeros.xlsx").items["id"].tolist() == ["007"]


CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Hi?"}]},
]
REPLY = {"role": "assistant", "content": "Hello."}


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("whole", [False, True])
def test_messages_and_passages_equal_their_plain_text(suffix, whole):
    chat = [CHAT[0], {"role": "user", "content": "Hi?"}] if suffix == "parquet" else CHAT
    texts = {"messages": [*chat, REPLY]} if whole else {"input": chat, "output": [REPLY]}
    frame = pd.DataFrame([{"id": "a", "contexts": ["One.", "Two's."], **texts}])
    saved = {
        "jsonl": lambda: frame.to_json(orient="records", lines=True),
        "csv": lambda: frame.to_csv(index=False),
        "parquet": frame.to_parquet,
    }[suffix]()
    items = load(write(f"chat.{suffix}", saved)).items
    assert rows(items, "input", "context", "output") == [
        ("system: Be brief.\n\nuser: Hi?", "One.\n\nTwo's.", "Hello.")
    ]


def test_an_output_that_is_a_list_stays_json_and_half_an_emoji_is_replaced():
    lines = '{"id": 1, "output": ["a", "b"]}\n{"id": 2, "output": "cut \\ud83d"}\n'
    assert load(write("x.jsonl", lines)).items["output"].tolist() == ['["a", "b"]', "cut \ufffd"]


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("a.csv", 'id,output\n1,"open\n2,b\n', "a.csv, row 2: a cell opens with a quote"),
        ("a.csv", "id,output\n1,a\n2,b,c\n", "a.csv, row 3: 3 cells under 2 headers"),
        ("a.csv", "id,output,Output\n1,a,b\n", 'two columns are named "output"'),
        ("a.csv", "id,prompt,question\n1,a,b\n", "--column input=prompt"),
        ("a.csv", bytes(range(256)), "line 1: not UTF"),
        ("a.csv", "", "it is empty"),
        ("a.jsonl", '{"id": 1}\n\n{"id": \n', "a.jsonl, line 3: not valid JSON"),
        ("a.json", '[{"id": 1}, 2]', "a.json, record 2: not an object"),
        ("a.json", "[" * 100_000, "nested deeper than the limit"),
        ("a.json", '[{"id": 1, "x": ' + "[" * 60 + "]" * 60 + "}]", "nested deeper"),
        ("a.xlsx", FORMS["plain.xlsx"][:300], "cannot be read as a workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as plain xlsx or CSV"),
        ("a.parquet", b"PAR1 torn", "cannot be read as Parquet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
@pytest.mark.parametrize("large_bytes", [0, delimited.LARGE_BYTES])
def test_what_is_broken_or_ambiguous_is_named(name, saved, message, large_bytes, monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_BYTES", large_bytes)
    assert message in refusal(write(name, saved))


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("FILE_BYTES", "crlf.csv"),
        ("CELL_BYTES", "lines.jsonl"),
        ("LINE_BYTES", "lines.jsonl"),
        ("DOCUMENT_BYTES", "list.json"),
        ("DOCUMENT_BYTES", "plain.xlsx"),
        ("COLUMNS", "crlf.csv"),
    ],
)
def test_each_limit_is_enforced(limit, name, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    assert "than the limit of" in refusal(write(name, FORMS[name]))


def test_parquet_keeps_ids_that_pandas_saved_as_a_range():
    table = pd.DataFrame({"human": ["pass", "fail"]}, pd.RangeIndex(5, 9, 2, name="id"))
    table.to_parquet("labels.parquet")
    assert rows(load("labels.parquet").labels, "id", "label") == [("5", "pass"), ("7", "fail")]


def test_metadata_gives_the_same_slices_in_every_typed_format():
    table = pd.DataFrame({"id": ["a", "b"], "metadata": [{"topic": "x", "tier": 1}, None]})
    table.to_parquet("items.parquet")
    for source in (table, "items.parquet", write("items.json", table.to_json(orient="records"))):
        items = load(items=source).items
        assert rows(items, "metadata.topic", "metadata.tier") == [("x", "1"), (None, None)]


def test_numbers_are_not_guessed_for_pairs_known_only_by_their_systems():
    path = write("pairs.csv", "id,model_a,model_b,human\n1,x,y,1\n2,x,y,2\n3,x,y,0\n")
    assert "--scale 1=a,2=b,0=tie" in refusal(path)


@pytest.mark.parametrize("separator", ";\t")
def test_the_commas_in_a_cell_of_json_are_no_separator(separator):
    chat = '[{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]'
    pd.DataFrame({"messages": [chat] * 3, "human": "pass"}).to_csv(
        "a.csv", sep=separator, index=False
    )
    assert read_table("a.csv").to_numpy().tolist() == [[chat, "pass"]] * 3
