"""A history has one point for each release or day, at the items' own time."""

import re
from base64 import b64decode
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.report.render.plots import score_lines
from tests.support.pasting import said
from tests.support.prebuilt import prebuilt
from tests.support.project import right, sums
from tests.support.serving import certify

certify_once = prebuilt(certify)


def outputs(wrong, size=100, **columns):
    """The first `wrong` of the answers are wrong."""
    items = sums(size, first=1000).filter(["id", "input"])
    return items.assign(output=[f"It is {1001 + n + (n < wrong)}." for n in range(size)], **columns)


@pytest.fixture
def certificate():
    return certify_once(right)


@pytest.fixture
def score(certificate):
    def run(name, items=None, **options):
        if items is not None:
            items.to_csv(name, index=False)
        return judgekit.score(name, certificate=certificate, judge=right, report=False, **options)

    return run


def test_outputs_scored_again_with_labels_are_one_point_and_draw_no_fall(certificate, score):
    first = outputs(1)
    score("one.csv", first, assume_error_rates=True)
    score("two.csv", outputs(0), assume_error_rates=True)
    labelled = first.assign(human=["pass"] * 44 + ["fail"] * 56)[::-1]
    again = score("one-labelled.csv", labelled, sampling="random")
    score("one.csv", sample=20)

    history = judgekit.history(certificate, report=False)
    one, two = history.points
    assert (one.name, len(one.runs), two.name) == ("one", 3, "two")
    assert (one.raw.value, one.raw.n) == (0.99, 100)
    assert one.corrected == again.results[0].corrected and one.corrected.value < 0.5
    assert [list(line) for line in score_lines(history.points, "corrected")] == [[0], [1]]
    assert "The raw pass rate is up, within noise: 100.0%" in said(history)
    assert sum(entry.event == "score" for entry in history.entries) == 4


def test_a_failed_candidate_is_apart_and_releases_go_by_their_models(certificate, score):
    name = "$v2$ <b>版"
    score("out.csv", outputs(40, model="v1"), save_baseline="old.csv")
    failed = score("out.csv", outputs(90, model="bad"), against="old.csv", max_drop=0.05)
    score("out.csv", outputs(5, model=name), against="old.csv", max_drop=0.05)
    assert failed.decision == "fail"

    history = judgekit.history(certificate)
    assert [(p.name, p.failed) for p in history.points] == [("v1", 0), ("bad", 1), (name, 0)]
    assert [list(line) for line in score_lines(history.points, "raw")] == [[0, 2]]
    assert re.search(r"is up: 95.0% .* from 60.0% .* in v1\. .* their gate: bad\.", said(history))
    images = re.findall(r"svg\+xml;base64,([^\"]+)", Path(history.report).read_text())
    assert len(images) == 2  # one is for a phone
    assert all(">$v2$ &lt;b&gt;版<" in b64decode(image).decode() for image in images)


def test_a_file_scored_late_lies_at_the_time_of_its_items(certificate, score):
    score("june.csv", outputs(50, timestamp="2026-06-01"))
    score("may.csv", outputs(0, timestamp="2026-05-01"))
    history = judgekit.history(certificate, report=False)
    assert [each.time for each in history.points] == list(
        pd.to_datetime(["2026-05-01", "2026-06-01"], utc=True)
    )
    assert re.search(r"is down: 50.0% .* in june, from 100.0% .* in may", said(history))
