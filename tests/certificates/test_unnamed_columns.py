"""A certificate is committed, so it has the values only of columns that the user named."""

from pathlib import Path

import judgekit
from tests.support.project import RUBRIC, right, sums

EMAILS = ["ann@example.com", "bo@example.com", "cy@example.com", "di@example.com"]


def certify(**options):
    Path("rubric.yaml").write_text(RUBRIC)
    table = sums().assign(customer_email=EMAILS * 30)
    return judgekit.validate(
        table, judge=right, rubric="rubric.yaml", baseline_runs=1, report=False, **options
    ).certificate


def test_an_unnamed_column_is_kept_as_digests_that_still_bound_the_scope():
    certificate = certify()
    assert not any(
        "@example.com" in file.read_text() for file in Path("certificates").rglob("*.json")
    )
    outputs = sums(4).drop(columns="human").assign(customer_email=[*EMAILS[:3], "new@example.com"])
    scored = judgekit.score(outputs, certificate=certificate, judge=right, report=False)
    assert scored.scores()["unmeasured"].notna().tolist() == [False, False, False, True]


def test_a_named_column_keeps_its_values():
    text = Path(certify(by="parity")).read_text()
    assert ('"even"' in text, "@example.com" in text) == (True, False)
