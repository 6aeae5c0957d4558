"""An audit of several criteria takes none of them for all."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.jobs.audit.report.page import audit_sections
from tests.support.pasting import commands, said
from tests.support.prebuilt import prebuilt
from tests.support.project import sums

SIZE = 400
GOOD = pd.DataFrame({"id": range(SIZE), "label": ["pass", "fail"] * (SIZE // 2)})


def labels(**criteria):
    return pd.concat(GOOD.assign(criterion=name, label=label) for name, label in criteria.items())


@pytest.fixture
def certified():
    return certify()


@prebuilt
def certify():
    same = labels(tone=GOOD["label"], facts=GOOD["label"])
    same.to_csv("human.csv", index=False)
    return judgekit.validate(human="human.csv", verdicts=same, name="j", report=False).certificate


def test_each_criterion_that_drifted_has_its_own_figures_and_items(certified):
    # 120 fails of tone now pass, and every verdict on facts is turned round.
    tone = GOOD["label"].mask(GOOD.index < 240, "pass")
    result = judgekit.audit(certified, verdicts=labels(tone=tone, facts=GOOD["label"][::-1].array))
    screen = said(result)
    assert re.search(r"What changed on facts: [^.]*\. Agreement .*? from 100.0% to 0.0%", screen)
    assert re.search(r"What changed on tone: [^.]*\. Agreement .*? from 100.0% to 70.0%", screen)
    assert "400 items changed on facts and 120 on tone" in screen
    _, on_facts, on_tone = re.split(">Items that changed on ", result.report_path.read_text())[-3:]
    assert "their item: 400. Here are 180 of them" in on_facts
    assert "their item: 120. All are in" in on_tone
    assert len(Path(result.changed_file).read_text().splitlines()) == 520


def test_the_criterion_that_fails_on_fresh_labels_is_named(certified):
    fresh = labels(tone=GOOD["label"], facts=GOOD["label"][::-1].array)
    same = labels(tone=GOOD["label"], facts=GOOD["label"])
    result = judgekit.audit(certified, human=fresh, verdicts=same, report=False)
    assert "The gate on fresh labels: fail on facts; kappa -1.00" in said(result)


def test_every_criterion_with_too_few_anchors_is_named(certified):
    few = labels(tone=GOOD["label"], facts=GOOD["label"]).query("id < 4")
    reason = judgekit.audit(certified, verdicts=few, report=False).reason
    assert '"tone" (4) and "facts" (4)' in reason


def test_six_that_drifted_fit_one_screen_and_their_items_keep_their_texts(monkeypatch):
    rows, names = sums(54), [f"c{n}" for n in range(6)]
    table = pd.concat(rows.assign(criterion=name, judge=rows["human"]) for name in names)
    table.to_csv("set.csv", index=False)
    rubric = {"name": "r", "criteria": [{"name": n, "question": f"Is {n} met?"} for n in names]}
    Path("rubric.yaml").write_text(json.dumps(rubric))
    certified = judgekit.validate("set.csv", rubric="rubric.yaml", report=False).certificate
    table[["id", "criterion"]].assign(label="pass").to_csv("later.csv", index=False)
    result = judgekit.audit(certified, verdicts="later.csv", report=False)
    changed = [json.loads(line) for line in Path(result.changed_file).read_text().splitlines()]
    assert [row["criterion"] for row in changed] == names * 18
    told = [changed[6][key] for key in ("id", "before", "now", "raters", "text:output")]
    assert told == ["s3", "fail", "pass", "fail", "It is 5."]
    with_text, without = (repr([*audit_sections(result, changed, text)]) for text in (True, False))
    assert with_text.count("was fail, now pass") == 108
    assert "It is 5." in with_text and "It is 5." not in without

    monkeypatch.setenv("COLUMNS", "80")
    assert sum(max(1, -(-len(line) // 80)) for line in str(result).splitlines()) <= 24
    assert commands(result) == [result.next_command] and "Question on c0: Is c0" in said(result)
