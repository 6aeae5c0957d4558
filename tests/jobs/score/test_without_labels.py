"""Without labels on the scored items, the score is the raw one."""

import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from tests.support.scoring import certify, judged, score, table

CALIBRATION = (
    (190, "pass", "pass"),
    (10, "fail", "pass"),
    (20, "pass", "fail"),
    (180, "fail", "fail"),
)
NEW = (610, "pass", None), (390, "fail", None)


def answers(*blocks):
    items = table(*blocks)
    return items.assign(output=items["output"] + items["id"])


def test_error_rates_are_used_only_when_assumed_and_never_outside_the_scope():
    certificate = certify(answers(*judged(*CALIBRATION, output="It is ")))
    usual = judged(*NEW, output="Surely ")
    (row,) = score(answers(*usual), certificate=certificate).results
    assert (row.raw.value, row.corrected, row.method) == (0.61, None, "none")

    assumed = {"certificate": certificate, "assume_error_rates": True}
    (row,) = score(answers(*usual), **assumed).results
    assert row.corrected.value == pytest.approx((0.61 - 0.1) / (0.95 - 0.1))
    (row,) = score(answers(*usual, *judged(*NEW, output="Five. " * 50)), **assumed).results
    assert row.corrected is None and "1,000 items outside its scope" in row.reason


def test_rates_from_nq301s_short_answers_do_not_correct_the_long_ones(shared):
    data = load_dataset(Sources("nq301"))
    length = data.items["output"].str.len()
    verdicts = data.verdicts[data.verdicts["judge"] == "text-davinci-003"]
    short, long = data.items[length <= 20], data.items[length > 60]

    def of(rows, items):
        return rows[rows["id"].isin(items["id"])]

    certificate = judgekit.validate(
        report=False,
        items=short,
        human=of(data.labels, short),
        verdicts=of(verdicts, short),
        rubric=data.rubric,
        min={"kappa": 0.4},
    ).certificate
    for assumed in (False, True):
        options = {"certificate": certificate, "assume_error_rates": assumed, "report": False}
        overall = judgekit.score(long, verdicts=of(verdicts, long), **options).results[0]
        assert overall.raw and overall.corrected is None
