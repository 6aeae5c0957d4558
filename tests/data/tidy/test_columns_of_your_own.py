import re
import shlex

import pandas as pd
import pytest

from tests.support.loading import load, refusal, rows, write

HUMAN = ["pass", "fail", "pass", "fail"] * 3
JUDGE = ["pass", "pass", "pass", "fail"] * 3
TOPICS = {"pass": "bug", "fail": "praise"}


def table(name="t.csv", **columns):
    return write(name, pd.DataFrame({"id": range(12)} | columns).to_csv(index=False))


def advised(message):
    """The columns that a message's flags name."""
    flags = re.findall(r"--column ('[^']+'|\w+=\S+)", message)
    return dict(shlex.split(flag)[0].split("=") for flag in flags)


def sides(dataset):
    return dataset.labels["label"].tolist(), dataset.verdicts["label"].tolist()


PAIRS = [
    ("true_label", "predicted_label"),
    ("gold", "llm"),
    ("trueLabel", "predictedLabel"),
    ("y_true", "y_pred"),
    ("tone_human", "tone_judge"),
    ("Expert Rating", "GPT-4o Rating"),
    ("human", "pred"),
    ("gold_label", "judge"),
    ("label", "model_verdict"),
    ("is_correct_manual", "is_correct_auto"),
]


@pytest.mark.parametrize(("human", "judge"), PAIRS)
@pytest.mark.parametrize("words", [{}, TOPICS], ids=["binary", "categories"])
def test_headers_that_say_whose_labels_they_hold_are_read(human, judge, words):
    truth, verdicts = ([words.get(label, label) for label in side] for side in (HUMAN, JUDGE))
    path = table(**{judge: verdicts, human: truth, "llm_confidence": [0.5, 0.7] * 6})
    assert sides(load(path)) == (truth, verdicts)
    if human != "label":
        labels = table("labels.csv", label=truth)
        assert sides(load(human=[labels], verdicts=[path])) == (truth, verdicts)
        assert sides(load(human=[path], verdicts=[path])) == (truth, verdicts)


def test_what_both_headers_say_besides_is_the_criterion():
    path = table(tone_human=HUMAN, tone_judge=JUDGE, facts_human=JUDGE, facts_llm=HUMAN)
    for part, first in (("labels", "fail"), ("verdicts", "pass")):
        found = {
            row[:2]: row[2] for row in rows(getattr(load(path), part), "id", "criterion", "label")
        }
        assert found["1", "tone"] == first != found["1", "facts"]


def test_the_name_of_a_model_is_no_verdict():
    dataset = load(table(gold=HUMAN, llm=["gpt", "claude"] * 6))
    assert dataset.verdicts.empty


@pytest.mark.parametrize("header", ["true_label", "gold", "expert_says"])
def test_human_labels_are_never_read_or_offered_as_verdicts(header):
    message = refusal(verdicts=[table(**{header: HUMAN})], human=[table("h.csv", label=HUMAN)])
    assert advised(message) == {"judge": "HEADER"}
    assert "Did you mean" not in message


@pytest.mark.parametrize(("human", "judge"), [("label", "predicted"), ("labels", "prediction")])
def test_a_file_of_verdicts_that_holds_the_labels_too_is_not_read_by_them(human, judge):
    files = {"verdicts": [table(**{human: HUMAN, judge: JUDGE})]}
    files["human"] = [table("h.csv", label=HUMAN)]
    assert sides(load(columns=advised(refusal(**files)), **files)) == (HUMAN, JUDGE)


def test_a_named_column_of_verdicts_wins_over_one_headed_label():
    path = table(label=HUMAN, second_opinion=JUDGE)
    labels = table("labels.csv", label=HUMAN)
    dataset = load(human=[labels], verdicts=[path], columns={"judge": "second_opinion"})
    assert sides(dataset) == (HUMAN, JUDGE)


@pytest.mark.parametrize(
    ("human", "judge"), [("ground_truth", "prediction"), ("target", "mine"), ("gold", "verdict")]
)
def test_advice_for_other_headers_runs(human, judge, cli):
    path = table(**{human: HUMAN, judge: JUDGE})
    refused = cli("validate", path)
    assert refused.code == 2
    assert sides(load(path, columns=advised(" ".join(refused.err.split())))) == (HUMAN, JUDGE)


def test_headers_that_name_no_side_are_listed_and_not_guessed(cli):
    said = " ".join(cli("validate", table(first=HUMAN, second=JUDGE)).err.split())
    assert "under first, second" in said
    assert advised(said) == {"human": "HEADER", "judge": "HEADER"}


def test_verdicts_that_equal_the_labels_throughout_are_a_warning():
    raters = {"id": range(24), "human_1": JUDGE * 2, "human_2": HUMAN * 2}
    assert 'the labels of "human_2"' in load(table(**raters, judge=HUMAN * 2)).warnings[0].message
    assert not load(table(**raters, judge=HUMAN + JUDGE)).warnings


KEYS = {"question_id": [1, 1, 1, 1, 2, 2], "turn": [1, 1, 2, 2, 1, 1], "model": ["x", "y"] * 3}


def keyed(name, order=1, **columns):
    return write(name, pd.DataFrame(KEYS | columns)[::order].to_csv(index=False))


@pytest.mark.parametrize("columns", [{}, {"id": "question_id"}])
def test_the_advised_columns_join_rows_that_share_an_id(columns):
    human = keyed("h.csv", judge="expert_1", winner=HUMAN[:6], time=range(6))
    files = {"human": [human], "verdicts": [keyed("v.csv", -1, label=JUDGE[:6])]}
    columns = advised(refusal(columns=columns, **files))
    assert columns == {"id": "question_id+turn+model"}
    dataset = load(columns=columns, **files)
    assert rows(dataset.labels, "id", "rater", "label")[1] == ("1+1+y", "expert_1", "fail")
    assert dict(rows(dataset.verdicts, "id", "label"))["1+1+y"] == "pass"
    assert len(dataset.items) == 6


def test_items_that_share_an_id_get_the_same_advice():
    path = write("t.csv", "id,Turn,output,human,judge\n1,1,a,1,1\n1,2,b,0,1\n")
    assert advised(refusal(path)) == advised(refusal(items=path)) == {"id": "id+turn"}
    assert load(path, columns={"id": "ID + Turn"}).items["id"].tolist() == ["1+1", "1+2"]


def test_a_correction_with_another_time_or_note_still_replaces_the_rating():
    path = write("h.csv", "id,label,rated_at,comment,topic\n1,pass,9:00,,a\n1,fail,9:05,oops,a\n")
    assert rows(load(human=[path]).labels, "label") == [("fail",)]


def test_the_parts_of_an_id_cannot_run_together():
    path = write("t.csv", "a,b,human\n1+2,3,1\n1,2+3,0\n")
    assert load(path, columns={"id": "a+b"}).items["id"].nunique() == 2
    assert 'no "c" column among a, b, human' in refusal(path, columns={"id": "a+c"})


def test_a_certificate_keeps_an_id_of_several_columns(cli):
    keys = {"q": [n // 2 for n in range(120)], "turn": [1, 2] * 60, "label": HUMAN * 10}
    for name in ("h.csv", "v.csv"):
        write(name, pd.DataFrame(keys).to_csv(index=False))
    write("fresh.csv", pd.DataFrame(keys)[::-1].to_csv(index=False))
    files = ("--human", "h.csv", "--verdicts", "v.csv", "--no-report", "--json")
    result = cli("validate", *files, "--column", "id=q+turn").json
    assert result["results"][0]["n"] == 120
    certificate = result["results"][0]["certificate"]
    assert (
        cli("audit", certificate, "--verdicts", "fresh.csv", "--json").json["decision"] == "stable"
    )
