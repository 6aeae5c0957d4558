"""The disagreements that a page lists, and the words that it uses for labels."""

import re
from collections import Counter

import pandas as pd

import judgekit
from judgekit.jobs.validate import stored
from judgekit.store.runs import Run


def test_a_short_list_has_the_commonest_error_and_each_flagged_slice(monkeypatch):
    """The far misses rank first, and would fill it."""
    cells = [(5, 1, "tax", 30), (3, 4, "tax", 50), (2, 3, "law", 25), (4, 4, "tax", 200)]
    rows = [cell for *cell, size in cells for _ in range(size)]
    table = pd.DataFrame(rows, columns=["human", "judge", "topic"]).rename_axis("id").reset_index()
    monkeypatch.setattr(stored, "_MOST_DISAGREEMENTS", 10)
    result = judgekit.validate(table, scale="1-5", report=False)
    assert [part.value for part in result.results[0].slices if part.flagged] == ["law"]
    cards = Run.find(result.run).read_cards()
    listed = Counter(card.reference for card in cards)
    assert len(cards) == 10 and cards[0].reference == "5" and min(listed["3"], listed["2"]) >= 2


def test_nothing_is_called_a_pass_or_a_fail_where_the_good_end_is_unknown(cli):
    pairs = [("yes", "yes")] * 20 + [("no", "no")] * 12 + [("yes", "no")] * 3
    pd.DataFrame(pairs, columns=["human", "judge"]).rename_axis("id").to_csv("set.csv")
    page = judgekit.validate("set.csv").report_path.read_text()
    matrix = page.partition('<table class="matrix">')[2].partition("</table>")[0]
    assert re.findall(r'<th scope="row">(\w+)', matrix) == ["no", "yes"] and "pass" not in matrix
    assert page.count('data-reference="yes" data-verdict="no"') == 3
    balance = cli("labels", "check", "set.csv", "--verbose").out.partition("Class balance")[2]
    assert re.findall(r"^(\w+) +(\d+) ", balance, re.M)[:2] == [("no", "12"), ("yes", "23")]
