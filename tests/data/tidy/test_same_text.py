import json

import pandas as pd
import pytest

from judgekit.schema.text_digest import text_digest
from tests.support.loading import load, refusal, rows, write


def table(name, **columns):
    return write(name, pd.DataFrame(columns).to_csv(index=False))


def items(*outputs, **columns):
    return table("items.csv", id=range(len(outputs)), output=outputs, **columns)


def test_labels_of_the_last_version_do_not_gate_the_next(cli):
    old = [f"Version 1 of answer {number}" for number in range(100)]
    labels = ["fail"] * 4 + ["pass"] * 96
    table("labels.csv", id=range(100), output=old, label=labels)
    table("verdicts.csv", id=range(100), label=labels)
    words = ["score", "items.csv", "--uncalibrated", "--verdicts", "verdicts.csv", "--no-report"]
    words += ["--human", "labels.csv", "--min", "score=0.8"]
    items(*old)
    assert cli(*words).code == 0
    items(*(text.replace("Version 1", "Version 2") for text in old))
    refused = cli(*words)
    assert refused.code == 2
    assert "The labels of 100 items are of other texts" in " ".join(refused.err.split())


@pytest.mark.parametrize("role", ["human", "verdicts"])
@pytest.mark.parametrize(
    "columns",
    [
        {"Response": ["a", "old"], "label": [1, 0]},
        {"output": ["a", "old"], "human": [1, 0], "judge": [1, 0]},
        {"question": ["Why 1?", "Why 1"], "label": [1, 0]},
        {"text_digest": [text_digest({"output": t}) for t in ("a", "old")], "label": [1, 0]},
        {"text_digest": ["", text_digest({"input": "How?"})], "human": [1, 0], "judge": [1, 0]},
    ],
)
def test_the_row_of_another_text_is_named(role, columns):
    dataset = items("a", "b", input=["Why 1?", "Why 12"])
    message = refusal(dataset, **{role: [table("rated.csv", id=[0, 1], **columns)]})
    assert message.startswith("rated.csv, row 3: ")
    assert "of 1 item are of other texts: 1." in message


def test_labels_and_verdicts_are_held_against_each_other_without_items():
    for column, old, new in [
        ("output", "old", "new"),
        ("text_digest", text_digest({"output": "old"}), text_digest({"output": "new"})),
    ]:
        human = table("human.csv", id=[1], label=[1], **{column: [old]})
        same = table("same.csv", id=[1], label=[1], **{column: [old]})
        other = table("other.csv", id=[1], label=[1], **{column: [new]})
        assert len(load(human=[human], verdicts=[same]).labels) == 1
        assert "of other texts" in refusal(human=[human], verdicts=[other])


def test_a_tables_own_labels_do_not_pass_to_other_items():
    sheet = table("sheet.csv", id=[0], output=["old"], human=[1], judge=[1])
    assert 'its output is "old", but that in items.csv is "new"' in refusal(
        sheet, items=items("new")
    )


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("two\nlines ", "two\r\nlines"),
        ("a  b\u00a0c", " a b c"),
        ("- a point", "'- a point"),
        ("- a point", "#NAME?"),
        ("cafe\u0301", "café"),
        ("Good 🙂 café", "Good ?? café"),
        ("007", "7"),
        ("true", "TRUE"),
        ("word " * 8_000, ("word " * 8_000)[:32_767]),
        ("anything", ""),
    ],
    ids=range(10),
)
def test_what_a_spreadsheet_does_makes_no_other_text(text, saved):
    human = table("human.csv", id=[0], output=[saved], label=[1])
    assert rows(load(items(text), human=[human]).labels, "label") == [("pass",)]


@pytest.mark.parametrize(
    ("text", "rated"),
    [("It is 42.", "It is"), ("Paris", "paris"), ("", "Paris"), ("7", "8"), ("Né?", "No?")],
)
def test_a_small_change_makes_another_text(text, rated):
    human = table("human.csv", id=[0], output=[rated], label=[1])
    assert "of other texts" in refusal(items(text), human=[human])


def test_rows_without_a_label_and_columns_of_another_meaning_are_let_be():
    dataset = items("Paris", "Rome", input=["France?", "Italy?"], reference=["Paris", "Rome"])
    human = table("human.csv", id=[0, 1], output=["Paris", "old"], label=["pass", ""])
    prompts = ["Grade Paris for France?", "Grade Rome for Italy?"]
    verdicts = table("v.csv", id=[0, 1], prompt=prompts, ground_truth=["yes", "no"], label=[1, 0])
    assert len(load(dataset, human=[human], verdicts=[verdicts]).verdicts) == 2


def test_a_chat_is_the_same_text_as_its_question_and_answer():
    said = {"system": "Be brief.", "user": "France?", "assistant": "Paris"}
    chat = [{"role": role, "content": text} for role, text in said.items()]
    dataset = write("chats.json", json.dumps([{"id": 0, "messages": chat}]))
    plain = table("a.csv", id=[0], question=["France?"], answer=["Paris"], label=[1])
    whole = table("b.csv", id=[0], messages=[json.dumps(chat)], label=[1])
    assert len(load(dataset, human=[plain, whole]).labels) == 2
    table("b.csv", id=[0], messages=[json.dumps(chat).replace("Paris", "Lyon")], label=[1])
    assert '"Lyon"' in refusal(dataset, human=[whole])


def test_rows_in_any_order_find_their_texts_in_a_large_table():
    texts = [f"text {number}" for number in range(5_000)]
    order = list(range(4_999, 0, -7))
    rated = ["other" if number == 2_500 else texts[number] for number in order]
    human = table("human.csv", id=order, output=rated, label="pass")
    assert "of 1 item are of other texts: 2500." in refusal(items(*texts), human=[human])
