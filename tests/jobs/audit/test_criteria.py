"""An audit of several criteria takes none of them for all."""

import re
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from tests.support.pasting import said

SIZE = 400
GOOD = pd.DataFrame({"id": range(SIZE), "label": ["pass", "fail"] * (SIZE // 2)})


def labels(**criteria):
    return pd.concat(GOOD.assign(criterion=name, label=label) for name, label in criteria.items())


@pytest.fixture
def certified():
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
    assert len(str(result).splitlines()) <= 24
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
