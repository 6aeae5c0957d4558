"""Labels answer the question that the raters were asked."""

import re
from pathlib import Path

import pytest

import judgekit
from judgekit.jobs.labels.sample import draw_sample
from judgekit.options import SampleOptions
from tests.support.labelling import Visitor, fill, graded

RUBRIC = Path("graded/rubric.yaml")


def answer(output):
    return "pass" if output == "GOOD" else "fail"


def on_a_sheet():
    sheet = draw_sample(SampleOptions("graded", n=60, csv=True)).sheet
    fill(sheet, lambda row: "pass" if "GOOD" in row.values() else "fail")


def on_the_page():
    ada = Visitor("graded")
    while ada.card["at"] is not None:
        ada.label(answer(ada.card["texts"][1]["text"]))


def asking(question, more=""):
    RUBRIC.write_text(
        re.sub("question: .*", f'question: "{question}"{more}}}]', RUBRIC.read_text())
    )
    return judgekit.validate("graded", report=False)


@pytest.mark.parametrize("label", [on_a_sheet, on_the_page])
def test_another_question_earns_no_pass_until_its_author_calls_it_the_same(label, cli):
    graded(count=60)
    label()
    assert asking("is the sum  right").decision == "pass"
    edited = asking("Is it polite?")
    (blocker,) = (each for each in edited.findings if each.level == "blocks")
    assert (edited.decision, blocker.code) == ("inconclusive", "question_changed")
    refused = cli("labels", "serve", "graded", "--judge", "recorded/oracle", "--dry-run")
    assert refused.code == 2 and "reworded_from" in refused.err
    cleared = asking("Is it polite?", ", " + blocker.message.split("`")[1])
    assert cleared.decision == "pass" and "unused" not in str(cleared)
    assert cleared.judges[0].fingerprint == edited.judges[0].fingerprint
