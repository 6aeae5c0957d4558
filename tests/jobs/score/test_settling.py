"""Labels that the betting test draws after a score, and what the same score makes of them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from judgekit.jobs.labels.goals.settling import open_settling
from judgekit.jobs.labels.pool import open_pool
from judgekit.jobs.score.settling.looks import TEST_SHARE, plan_looks
from judgekit.options import SampleOptions
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.store.runs import Run
from tests.support.labelling import fill
from tests.support.scoring import RUBRIC, score
from tests.support.settling import Gate, honest, outputs

SIZE = 400
GOOD = np.arange(SIZE) % 5 > 0
CHANGED = np.arange(SIZE) < 100
WORDING = np.where(CHANGED, "new", "old")
BROKEN = GOOD & ~(np.arange(SIZE) < 75)


def reworded(good=GOOD, judged=GOOD):
    return outputs(good, judged, WORDING)


def test_raters_fail_a_drop_that_the_judge_cannot_see_and_never_get_identical_outputs():
    gate = Gate(reworded(BROKEN), outputs(GOOD), max_drop=0.03)
    assert gate.result.decision == "pass"
    result = gate.label(140)
    change, raw = result.against
    assert (result.decision, result.claim, raw.decides) == ("fail", "items like these", False)
    assert change.difference.low < -0.15 < change.difference.high < -0.03

    rows = pd.concat(map(pd.read_csv, gate.sheets))
    asked = rows["Input"].str[-4:].astype(int)
    assert CHANGED[asked].all() and (asked.value_counts() == 2).all()
    assert change.difference.n == len(rows) / 2
    # Neither an id nor the order tells which output is the new one.
    assert not rows["id"].str.contains("q0").any()
    assert rows["Output"][::2].str.contains("new").nunique() == 2
    # These labels are no sample of the new outputs.
    assert result.results[0].corrected is None


def test_raters_pass_a_release_that_a_harsh_judge_failed():
    gate = Gate(reworded(judged=BROKEN), outputs(GOOD), max_drop=0.05)
    assert gate.result.decision == "fail"
    first = gate.label(10)
    assert first.decision == "inconclusive"
    assert "labels sample" in first.next_command and first.against[0].needed
    assert gate.score(allow_inconclusive=True).exit_code == 3
    result = gate.label(140)
    assert (result.decision, result.against[0].difference.value) == ("pass", 0)
    assert result.against[0].difference.low >= -0.05
    # The same labels answer a stricter gate, and it is not settled.
    assert gate.score(max_drop=0.001).decision == "inconclusive"


def test_unanswered_pairs_come_first_and_need_no_verdict_to_pass():
    new = reworded()
    new.loc[:59, "judge"] = "insufficient"
    gate = Gate(new, outputs(GOOD), max_drop=0.05)
    assert "too_many_unanswered" in [each.code for each in gate.result.blockers]
    gate.label(120)
    assert set(pd.read_csv(gate.sheets[0])["Input"].str[-4:].astype(int)) == set(range(60))
    assert gate.label(140).decision == "pass"


def test_a_fixed_suite_is_settled_exactly_from_one_run():
    worse = GOOD[:40] & (np.arange(40) != 1)
    gate = Gate(
        outputs(worse, GOOD[:40], "new"), outputs(GOOD[:40]), max_drop=0.03, fixed_suite=True
    )
    assert gate.result.decision == "inconclusive"
    result = gate.label(80)
    assert (result.decision, result.claim) == ("pass", "these items")
    assert result.against[0].difference.value == pytest.approx(-1 / 40)
    assert gate.score(max_drop=0.02).decision == "fail"

    wider = gate.score(fixed_suite=False)
    assert (wider.decision, wider.against[0].needed) == ("inconclusive", None)
    assert "--fixed-suite" in wider.against[0].reason
    with pytest.raises(InputError, match="no output left"):
        gate.draw()


def test_once_a_small_pool_is_labelled_the_usual_interval_decides():
    gate = Gate(outputs(np.arange(40) > 1), min={"score": 0.8})
    (check,) = gate.label(40).results[0].gate
    # Clopper and Pearson's bound for 38 of 40.
    assert (check.decision, check.bound) == ("pass", pytest.approx(0.831, abs=0.01))


@pytest.mark.parametrize(("floor", "decision"), [(0.6, "pass"), (0.95, "fail")])
def test_a_floor_is_settled_from_no_labels(floor, decision):
    gate = Gate(outputs(GOOD, np.arange(SIZE) % 10 > 0), min={"score": floor})
    assert gate.result.exit_code == 3
    (row,) = gate.label(140).results
    assert (gate.result.decision, row.gate[0].decision) == (decision, decision)
    assert row.corrected.low < 0.8 < row.corrected.high
    assert (row.corrected.low >= floor) == (decision == "pass")
    gate.draw()
    assert gate.drawn.method == "interval"


@pytest.mark.parametrize("gated", [{"min": {"score": 0.6}}, {"max_drop": 0.1}])
def test_outputs_that_raters_cannot_score_carry_no_pass(gated):
    def rater(row):
        is_lost = "new" in row["Output"] and int(row["Output"][-1]) < 7
        return "insufficient" if is_lost else "pass"

    old = outputs(np.ones(SIZE)) if "max_drop" in gated else None
    gate = Gate(outputs(np.ones(SIZE), wording="new"), old, **gated)
    gate.options["allow_inconclusive"] = True
    assert gate.label(20, rater).exit_code == gate.label(SIZE, rater).exit_code == 3
    assert [each.code for each in gate.result.blockers] == ["items_raters_could_not_score"]
    if old is None:  # the rest do not fail the floor, so no label would decide it
        assert "cannot_settle" in gate.codes() and "--n" not in (gate.result.next_command or "")


def test_a_few_set_aside_are_ordinary():
    def rater(row):
        return "ambiguous" if row["Output"].endswith(("07", "57")) else honest(row)

    assert Gate(reworded(), outputs(GOOD), max_drop=0.05).label(120, rater).decision == "pass"


def test_skipped_outputs_count_at_their_worst_and_come_again():
    gate = Gate(outputs(GOOD, np.ones(SIZE)), min={"score": 0.9})
    result = gate.label(100, lambda row: "pass" if honest(row) == "pass" else "")
    assert result.decision == "inconclusive" and "unlabelled_draws" in gate.codes()
    sheet = pd.read_csv(gate.sheets[0])
    skipped = sheet["id"][sheet["label"].isna()].tolist()
    assert gate.draw(40)["id"][: len(skipped)].tolist() == skipped


def test_an_open_sheet_is_not_drawn_again_but_a_deleted_one_is():
    gate = Gate(reworded(), outputs(GOOD), max_drop=0.05)
    first, name = set(gate.draw()["id"]), gate.drawn.sheet
    assert not first & set(gate.draw()["id"])
    Path(name).unlink()
    assert set(gate.draw()["id"]) == first


def test_a_changed_label_replays_the_test():
    gate = Gate(outputs(np.ones(SIZE)), min={"score": 0.8})
    assert gate.label(80).decision == "pass"
    fill(gate.sheets[0], lambda row: "fail", rows=60)
    assert gate.score().decision == "fail"


def test_to_edit_one_output_does_not_undo_a_fail():
    new = reworded(BROKEN)
    gate = Gate(new, outputs(GOOD), max_drop=0.03)
    assert gate.label(120).decision == "fail"
    new.assign(output=new["output"].mask(new.index == 99, "right")).to_csv("new.csv", index=False)
    assert [each.code for each in gate.score().blockers] == ["raters_failed_these_outputs"]

    outputs(GOOD, wording="fixed").to_csv("new.csv", index=False)
    assert gate.score().decision == "pass" and "output_labels_unused" in gate.codes()


def test_a_baseline_has_no_text_to_label_but_replays_what_was_labelled():
    outputs(GOOD).to_csv("old.csv", index=False)
    old = score("old.csv", rubric=RUBRIC, save_baseline="baseline.csv")
    gate = Gate(reworded(BROKEN), against="baseline.csv", max_drop=0.03)
    gate.draw()
    assert gate.drawn.method == "interval"
    assert any("--against the file of the old outputs" in each for each in gate.drawn.warnings)

    gate = Gate(reworded(BROKEN), against=old.run, max_drop=0.03)
    assert gate.label(120).decision == "fail"
    assert gate.score(against="baseline.csv").decision == "fail"


def test_texts_that_changed_since_the_score_are_not_shown():
    gate = Gate(reworded(), outputs(GOOD), max_drop=0.05)
    outputs(GOOD, wording="other").to_csv("old.csv", index=False)
    gate.draw()
    assert any("no longer as they were scored" in each for each in gate.drawn.warnings)
    outputs(GOOD, wording="other").to_csv("new.csv", index=False)
    with pytest.raises(InputError, match="has changed since"):
        gate.draw()


def test_labels_from_elsewhere_keep_the_usual_interval_where_a_top_up_is_cheaper():
    new = outputs(GOOD).assign(human=lambda table: table["judge"].where(table.index % 7 == 0))
    gate = Gate(new, min={"score": 0.765})
    assert gate.result.decision == "inconclusive"
    gate.draw()
    assert gate.drawn.method == "interval"


def test_a_column_of_labels_that_was_carried_over_stands_for_no_output():
    old = outputs(GOOD).assign(human=lambda table: table["judge"])
    gate = Gate(reworded(BROKEN).assign(human=old["human"]), old, max_drop=0.0)
    assert gate.draw()["Output"].str.contains("new").sum() == 15


def test_each_system_and_criterion_must_pass_also_in_a_sample():
    rubric = Rubric(name="two", criteria=(Criterion(name="right"), Criterion(name="kind")))

    def on_both(table):
        return table.assign(judge_right=table["judge"], judge_kind="pass").drop(columns="judge")

    sound, broken = reworded().assign(model="a"), outputs(BROKEN, GOOD, WORDING + "er", model="b")
    new = pd.concat([sound, broken.assign(id="b" + broken["id"])])
    gate = Gate(on_both(new), on_both(outputs(GOOD)), rubric=rubric, max_drop=0.05, sample=600)
    gate.draw(500)
    fill(gate.drawn.sheet, honest, column="label: right")
    fill(gate.drawn.sheet, lambda row: "pass", column="label: kind")
    result = gate.score(human=gate.drawn.sheet)
    decided = {(one.system, one.criterion): one.decision for one in result.against if one.decides}
    assert decided.pop(("b", "right")) == result.decision == "fail"
    assert set(decided.values()) == {"pass"}
    assert all(one.basis == "corrected" for one in result.against if one.decides)


def test_the_goal_stops_where_the_score_decides_and_goes_on_after_a_restart():
    gate = Gate(reworded(judged=BROKEN), outputs(GOOD), max_drop=0.05)

    def opened():
        return open_settling(open_pool(SampleOptions("last"), []), Path(), 0, [], on_page=True)

    goal = opened()
    texts = goal.dataset.items.set_index("id")["output"]

    def labels():
        said = [honest({"Output": texts[id_]}) for id_ in goal.drawn]
        return pd.DataFrame(
            {"id": [*goal.drawn], "rater": "Ada", "criterion": "correct", "label": said},
            dtype="str",
        )

    assert len(goal.draw(1, labels())) == 2
    assert opened().drawn == goal.drawn
    while goal.standing(labels()).decision == "inconclusive":
        assert goal.draw(10, labels())
    assert gate.score(human=labels()).decision == goal.standing(labels()).decision == "pass"


def test_stored_draws_and_pools_still_open():
    shutil.copytree(
        Path(__file__).parents[2] / "fixtures/format-1-settling", ".", dirs_exist_ok=True
    )
    gated = {"against": "old.csv", "max_drop": 0.05, "fixed_suite": True}
    result = score("new.csv", rubric=RUBRIC, human="human-9a81cfcc.csv", **gated)
    assert (result.decision, result.against[0].difference.n) == ("fail", 10)
    shutil.copy("settling.json", Run.find(result.run).folder)
    goal = open_settling(open_pool(SampleOptions("last"), []), Path(), 0, [])
    assert goal.standing(goal.dataset.labels).decision == "fail"


def test_the_looks_and_the_test_spend_five_percent_in_all():
    assert [size for size, _ in plan_looks([30] * 9, 1000)] == [120, 240, 480, 960, 1000]
    assert next(plan_looks([300], 1000)) == (300, 1)
    assert TEST_SHARE + sum(share for _, share in plan_looks([1] * 5000, 10**6)) <= 2
