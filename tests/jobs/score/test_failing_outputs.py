"""The page of a score lists the outputs that pull it down."""

import re

import judgekit
from judgekit.report.gates import slice_words
from tests.support.browser import browser, page  # noqa: F401
from tests.support.project import sums
from tests.support.scoring import RUBRIC, score, table

# ruff: noqa: F811


def answers(count=90):
    items = sums(count)
    reasons = [f"Off by one <b>{number}</b>" for number in range(count)]
    return items.rename(columns={"human": "judge"}).assign(reasoning=reasons)


def listed(result):
    return re.findall(r"<header>\s*<b>(.*?)</b>", result.write_report().read_text())


def test_every_failure_is_there_with_its_text_reason_and_filters(page):
    result = score(answers(), rubric=RUBRIC, by="parity")
    page.goto(result.write_report().as_uri())
    assert result.failing == 30
    assert "This page holds all 30" in page.inner_text("#disagreements")
    page.select_option("select[name=slice]", label=slice_words("parity", "odd"))
    assert "of 15" in page.inner_text("#matching")
    page.fill("input[name=search]", "It is 5.")
    card = page.locator("article:visible").inner_text()
    assert "3 + 1" in card
    assert "Off by one <b>3</b>" in card


def test_the_lowest_scores_come_first_and_the_unanswered_last():
    marks = ["5", "insufficient", "4", "1", "5", "2"]
    result = score(table(*((1, {"judge": mark}) for mark in marks)), scale="1-5")
    assert listed(result) == ["item-0003", "item-0005", "item-0002", "item-0001"]


def test_a_failure_that_only_the_raters_saw_is_listed():
    items = table((1, {"judge": "pass", "human": "fail"}), (9, {"judge": "pass", "human": "pass"}))
    assert listed(score(items)) == ["item-0000"]


def test_their_texts_can_be_left_out_and_forgotten(cli):
    result = score(answers(9), rubric=RUBRIC)
    assert "It is 5." in result.write_report().read_text()
    assert "It is 5." not in result.write_report(text=False).read_text()
    cli("runs", "forget", "--item", "s3")
    assert sorted(listed(judgekit.load_run(result.run))) == ["s0", "s6"]
