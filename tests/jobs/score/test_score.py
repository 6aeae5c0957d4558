"""What is estimated, from which labels, and what is written."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from judgekit.calibration.labels.tuned_on import item_digests
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric
from tests.support.scoring import RUBRIC, judged, score, table

# Of 1,000 items, a tenth of each verdict is labelled. The raters would pass 0.8 * 0.9 + 0.1 * 0.1.
LENIENT = (
    (72, "pass", "pass"),
    (8, "pass", "fail"),
    (720, "pass", None),
    (1, "fail", "pass"),
    (9, "fail", "fail"),
    (90, "fail", None),
    (10, "insufficient", "fail"),
    (90, "insufficient", None),
)


def warns(result, words):
    return any(words in warning for warning in result.warnings)


@pytest.mark.parametrize(("error", "widest"), [(5, 0.8), (100, 1.1)])
def test_on_a_long_scale_correcting_is_never_much_worse_than_the_labels_alone(error, widest):
    rng = np.random.default_rng(0)
    truth = rng.normal(65, 18, 1000).round().clip(0, 100).astype(int)
    verdicts = (truth + rng.integers(-error, error + 1, 1000)).clip(0, 100)
    human = pd.Series(truth[:60], dtype="Int64").reindex(range(1000))
    items = pd.DataFrame({"id": range(1000), "judge": verdicts, "human": human})
    result = score(items, scale="0-100")
    corrected, alone = result.results[0].corrected, result.results[0].human_only
    assert corrected.low < truth.mean() < corrected.high
    assert corrected.high - corrected.low < widest * (alone.high - alone.low)
    assert not warns(result, "No label falls")


def test_abstentions_leave_the_raw_score_but_stay_in_the_corrected_one():
    result = score(table(*judged(*LENIENT)), rubric=RUBRIC)
    (row,) = result.results
    exact = binomtest(73, 100).proportion_ci()
    assert (row.raw.value, row.raw.n) == (pytest.approx(8 / 9), 900)
    assert (row.corrected.value, row.method) == (pytest.approx(0.73), "post-stratified")
    assert (row.human_only.low, row.human_only.high) == pytest.approx((exact.low, exact.high))
    width = row.corrected.high - row.corrected.low
    assert 0.1 < row.gain == pytest.approx(1 - width / (exact.high - exact.low))
    assert (row.n, row.counts.insufficient, result.warnings) == (1000, 100, ())
    assert result.agreement[0].now.value == pytest.approx(0.81)


def test_without_labels_or_a_certificate_nothing_is_corrected():
    (row,) = score(table((9, {"judge": "pass"}), (1, {"judge": "fail"}))).results
    assert (row.raw.value, row.corrected, row.method) == (0.9, None, "none")
    assert "--human" in row.reason


def test_a_judge_that_never_answers_has_no_raw_score_but_labels_still_give_one():
    cells = judged((15, "insufficient", "pass"), (5, "insufficient", "fail"))
    (row,) = score(table(*cells), rubric=RUBRIC).results
    assert (row.raw, row.corrected.value) == (None, 0.75)


BY_VERDICT = judged(
    (45, "pass", "pass"),
    (5, "pass", "fail"),
    (850, "pass", None),
    (50, "fail", "fail"),
    (50, "fail", None),
)


def test_labels_drawn_by_verdict_are_weighted_and_doubted_unless_declared():
    declared = score(table(*BY_VERDICT), sampling="by-verdict")
    (row,) = declared.results
    assert (row.corrected.value, row.human_only.value) == pytest.approx((0.81, 0.81))
    assert not declared.warnings
    assert warns(score(table(*BY_VERDICT)), "not a random sample")


def test_labels_picked_by_their_class_correct_by_error_rates():
    labelled = (45, "pass", "pass"), (5, "fail", "pass"), (15, "pass", "fail"), (35, "fail", "fail")
    items = table(*judged(*labelled, (720, "pass", None), (180, "fail", None)))
    (row,) = score(items, sampling="by-label").results
    assert row.corrected.value == pytest.approx((0.78 - 0.3) / (0.9 - 0.3))
    assert (row.method, row.human_only) == ("error-rates", None)


def test_labels_that_raters_could_not_give_are_counted_and_named():
    cells = (30, "pass", "pass"), (10, "fail", "fail"), (4, "fail", "insufficient")
    result = score(table(*judged(*cells, (2, "pass", "ambiguous"))), rubric=RUBRIC)
    (row,) = result.results
    assert (row.labelled, row.human_insufficient, row.set_aside) == (40, 4, 2)
    assert row.corrected.value == pytest.approx(0.75)
    assert warns(result, "could not score 6 of the labelled items")


def test_a_verdict_without_labels_is_named():
    result = score(table(*judged((20, "pass", "pass"), (200, "pass", None), (3, "fail", None))))
    assert warns(result, "No label falls on a verdict of fail (3 of 223")


def test_hard_cases_are_written_but_enter_no_estimate():
    hard = judged((40, "pass", "fail"), hard_case=True)
    result = score(table(*judged(*LENIENT, hard_case=False), *hard), rubric=RUBRIC)
    assert (result.results[0].n, result.hard_cases) == (1000, 40)
    assert result.results[0].corrected.value == pytest.approx(0.73)
    assert (len(result.scores()), result.scores()["hard_case"].sum()) == (1040, 40)


def test_a_slice_is_corrected_only_from_its_own_labels():
    maths = judged((10, "pass", "fail"), (10, "pass", "pass"), topic="maths")
    result = score(table(*maths, *judged((30, "pass", None), topic="law")), by="topic")
    law, maths = result.slices
    assert (law.value, law.raw.value, law.corrected) == ("law", 1.0, None)
    assert (maths.value, maths.corrected.value) == ("maths", 0.5)


def test_few_labelled_groups_bring_a_warning():
    items = table(*judged((30, "pass", "pass"), (10, "fail", "fail")))
    assert warns(score(items.assign(group=["a", "b", "c", "d"] * 10)), "fewer than 10 groups (4)")


TONE = Rubric(name="tone", criteria=(Criterion(name="tone", scale=("warm", "flat", "rude")),))
TONES = judged(
    (50, "warm", "warm"), (10, "warm", "rude"), (30, "flat", "flat"), (10, "rude", "rude")
)


def test_categories_are_scored_as_shares_and_gated_by_name():
    result = score(table(*TONES), rubric=TONE, min={"tone.warm": 0.3})
    shares = {s.category: (s.raw.value, s.corrected.value) for s in result.results[0].shares}
    assert shares == {"warm": (0.6, 0.5), "flat": (0.3, 0.3), "rude": (0.1, 0.2)}
    assert result.decision == "pass"
    with pytest.raises(InputError, match=r"tone\.warm"):
        score(table(*TONES), rubric=TONE, min={"score": 0.3})


@pytest.mark.parametrize(
    ("floor", "decision", "code"), [(0.6, "pass", 0), (0.72, "inconclusive", 3), (0.85, "fail", 1)]
)
def test_the_gate_holds_the_corrected_bound_and_not_the_raw_score(cli, floor, decision, code):
    table(*judged(*LENIENT)).to_csv("items.csv", index=False)
    outcome = cli("score", "items.csv", "--uncalibrated", "--min", f"score={floor}", "--json")
    assert (outcome.json["decision"], outcome.code) == (decision, code)
    (row,) = outcome.json["results"]
    assert row["gate"][0]["bound"] == row["corrected"]["low"]


MIXED = Rubric(
    name="mixed",
    criteria=(Criterion(name="safe"), Criterion(name="depth", scale={1: "", 2: "", 3: ""})),
)


def score_mixed(**options):
    ids = [f"item-{number}" for number in range(60)]
    safe = pd.DataFrame({"id": ids, "criterion": "safe", "label": "pass"})
    depth = pd.DataFrame({"id": ids, "criterion": "depth", "label": ["2", "3"] * 30})
    both = pd.concat([safe, depth])
    return score(None, rubric=MIXED, verdicts=both, human=both, **options)


def test_each_criterion_can_have_its_own_floor():
    result = score_mixed(min={"safe": 0.9, "depth": 2.9})
    assert [row.gate[0].decision for row in result.results] == ["pass", "fail"]
    assert (result.decision, result.results[1].corrected.value) == ("fail", 2.5)


@pytest.mark.parametrize(
    ("floors", "message"),
    [
        ({"score": 1}, "different scales"),
        ({"safe": 80}, "Write 80% as 0.8"),
        ({"depth": 0.8}, "between 1 and 3"),
        ({"safe": float("nan")}, "a finite number"),
        ({"dept": 2}, 'Did you mean "depth"'),
    ],
)
def test_a_floor_that_fits_no_score_is_refused(floors, message):
    with pytest.raises(InputError, match=message):
        score_mixed(min=floors)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_rows_of_mixed_scales_are_written_in_every_format(suffix):
    result = score_mixed(out=f"scores.{suffix}")
    readers = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}
    rows = readers.get(suffix, lambda path: pd.read_json(path, lines=True))(result.out)
    assert rows["label"].head(4).astype(str).tolist() == ["pass", "2", "pass", "3"]
    assert result.scores()["label"].head(4).tolist() == ["pass", 2, "pass", 3]
    assert not rows["calibrated"].any()


def test_an_item_without_a_verdict_gets_a_row_and_no_label():
    verdicts = pd.DataFrame({"id": ["x"], "label": ["pass"], "reasoning": ["It holds."]})
    result = score(pd.DataFrame({"id": ["x", "y"]}), verdicts=verdicts, rubric=RUBRIC)
    rows = result.scores()[["status", "label", "reasoning", "reason"]].fillna("")
    assert rows.to_numpy().tolist() == [
        ["ok", "pass", "It holds.", ""],
        ["invalid", "", "", "missing"],
    ]
    assert warns(result, "no recorded verdict")


def test_only_a_rater_clears_a_high_risk_item():
    risky = judged((2, "pass", None), (1, "pass", "pass"), risk="High")
    result = score(table(*risky, *judged((1, "fail", None), risk="low")))
    assert result.scores()["needs_review"].tolist() == [True, True, False, False]
    assert result.needs_review == 2


def test_items_come_from_standard_input(cli):
    lines = table((3, {"judge": "pass"}), (1, {"judge": "fail"})).to_json(
        orient="records", lines=True
    )
    outcome = cli("score", "--uncalibrated", "--json", "--no-report", stdin=lines)
    assert outcome.json["results"][0]["raw"]["value"] == 0.75


def test_a_column_of_the_outputs_own_is_labels_only_when_named():
    items = table((30, {"label": "pass"}), (10, {"label": "fail"}))
    verdicts = items[["id"]].assign(label="pass")
    unnamed = score(items, verdicts=verdicts)
    assert unnamed.results[0].corrected is None
    assert any('name it "human"' in note for note in unnamed.notes)
    named = score(items.rename(columns={"label": "human"}), verdicts=verdicts)
    assert named.results[0].corrected.value == 0.75


def test_labels_on_items_that_the_judge_was_fitted_on_are_warned_of():
    items = pd.DataFrame({"id": list("abcd"), "output": list("wxyz"), "judge": "pass"})
    items["human"] = ["pass", "fail", None, "pass"]
    rubric = updated(RUBRIC, fitted_on=item_digests(items[:3], RUBRIC.show))
    assert warns(score(items, rubric=rubric), "fitted on 2 labelled items")
    assert not warns(score(items[2:], rubric=rubric), "fitted on")


def test_a_list_of_dicts_is_called_one():
    with pytest.raises(InputError, match=r"^the list of dicts, row"):
        score([{"id": "a", "output": "x", "judge": "pass"}, {"id": "", "output": "y"}])
