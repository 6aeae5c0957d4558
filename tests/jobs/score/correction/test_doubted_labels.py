"""Labels that carry no pass, each beside the ordinary labels that do."""

import numpy as np
import pandas as pd
import pytest

from tests.support.prebuilt import prebuilt
from tests.support.scoring import RUBRIC, certify, judged, score, table

FLOOR = {"score": 0.8}
SIZE = 400


def outputs(verdicts, release="old", **columns):
    numbers = range(len(verdicts))
    return pd.DataFrame(
        {
            "id": [f"q{number}" for number in numbers],
            "input": [f"Question {number:04}" for number in numbers],
            "output": [f"{release} answer {number:04}" for number in numbers],
            "judge": verdicts,
            **columns,
        }
    )


def verdicts(rate, seed=0, size=SIZE):
    return np.where(np.random.default_rng(seed).random(size) < rate, "pass", "fail")


def blockers(result):
    return [finding.code for finding in result.blockers]


@pytest.fixture
@prebuilt
def certificate():
    right, wrong = verdicts(0.7), verdicts(0.95, seed=1) == "fail"
    human = np.where(wrong, np.where(right == "pass", "fail", "pass"), right)
    return certify(outputs(right, "the", human=human), rubric=RUBRIC)


@pytest.mark.parametrize("gate", ["floor", "drop"])
def test_labels_left_over_from_the_old_release_carry_no_pass(certificate, gate):
    old = outputs(verdicts(0.92), human=verdicts(0.92))
    labels = old[["id", "human"]]
    gated = {"min": FLOOR} if gate == "floor" else {"against": old, "max_drop": 0.1}
    broken = outputs(verdicts(0.52, seed=2), "new")
    stale = score(broken, certificate=certificate, human=labels, **gated)
    assert stale.decision != "pass"
    assert "labels_may_be_stale" in blockers(stale)

    carried_over = score(broken.assign(human=old["human"]), certificate=certificate, **gated)
    assert "labels_may_be_stale" in blockers(carried_over)

    sound = score(outputs(verdicts(0.92), "new"), certificate=certificate, human=labels, **gated)
    assert (sound.decision, blockers(sound)) == ("pass", [])


def test_labels_that_come_with_their_outputs_overrule_a_harsh_judge(certificate):
    new = outputs(verdicts(0.52, seed=2), "new")
    labels = new[["id", "output"]].assign(human=verdicts(0.92))
    result = score(new, certificate=certificate, human=labels, min=FLOOR)
    assert result.decision == "pass"
    assert "agreement_fell" in [finding.code for finding in result.findings]


def test_fresh_labels_do_not_hide_a_stale_file(certificate):
    new = outputs(verdicts(0.88), "new")
    fresh = new[["id", "output"]].assign(human=new["judge"])
    stale = new[new["judge"] == "fail"][:15][["id"]].assign(human="pass")
    files = [fresh.drop(stale.index).assign(rater="Ada"), stale.assign(rater="Bo")]
    for number, labels in enumerate(files):
        labels.to_csv(f"labels{number}.csv", index=False)
    result = score(new, certificate=certificate, human=["labels0.csv", "labels1.csv"], min=FLOOR)
    assert blockers(result) == ["labels_may_be_stale"]
    assert "labels1.csv" in result.blockers[0].message


def test_a_judge_that_the_raters_contradict_cannot_pass_a_change_alone(certificate):
    old = outputs(verdicts(0.9))
    fooled = outputs(verdicts(0.9), "new", human=verdicts(0.5, seed=3))
    labels = fooled[["id", "output", "human"]]
    result = score(fooled, human=labels, certificate=certificate, against=old, max_drop=0.05)
    assert result.decision != "pass"
    assert "agreement_fell" in blockers(result)
    sound = fooled.assign(human=fooled["judge"])
    assert score(sound, certificate=certificate, against=old, max_drop=0.05).decision == "pass"


@pytest.mark.parametrize("word", ["insufficient", "invalid"])
def test_a_floor_is_not_cleared_by_the_few_outputs_that_can_be_scored(certificate, word):
    def release(unscored, floor=0.9):
        cells = (SIZE - unscored, "pass", "pass"), (unscored, "insufficient", word)
        return score(table(*judged(*cells)), certificate=certificate, min={"score": floor})

    broken = release(280)
    assert broken.results[0].corrected.value == 1
    assert (broken.decision, blockers(broken)) == ("inconclusive", ["items_raters_could_not_score"])
    assert "70%" in broken.blockers[0].message
    assert release(20, floor=0.97).decision == "pass"
    assert release(80, floor=0.75).decision == "pass"


def test_many_unscored_outputs_are_not_just_too_little_data():
    def release(unscored):
        cells = (8, "pass", "pass"), (unscored, "insufficient", "insufficient")
        items = table(*judged(*cells))
        return score(items, rubric=RUBRIC, min={"score": 0.9}, allow_inconclusive=True)

    assert (release(0).exit_code, release(20).exit_code) == (0, 3)


def test_as_many_unscored_outputs_as_when_certified_are_ordinary():
    cells = (210, "pass", "pass"), (70, "fail", "fail"), (120, "pass", "na")
    certificate = certify(table(*judged(*cells)), rubric=RUBRIC)
    new = table(*judged((280, "pass", "pass"), (120, "pass", "na")))
    assert score(new, certificate=certificate, min={"score": 0.9}).decision == "pass"


def test_one_system_of_unscored_outputs_does_not_hide_among_others():
    sound = judged((400, "pass", "pass"), model="a")
    broken = judged((35, "pass", "pass"), (35, "insufficient", "insufficient"), model="b")
    result = score(table(*sound, *broken), rubric=RUBRIC, min=FLOOR)
    assert [finding.facts["system"] for finding in result.blockers] == ["b"]


def by_topic(named=True):
    topics = np.repeat(["billing", "law"], SIZE // 2)
    items = outputs(["pass"] * SIZE)
    return (
        items.assign(topic=topics) if named else items.assign(input=items["input"] + " " + topics)
    )


def top_labelled(items, count=100):
    return items.assign(human=["pass"] * count + [None] * (len(items) - count))


@pytest.mark.parametrize("named", [True, False])
def test_labels_from_the_top_of_a_sorted_file_are_no_sample(named):
    items = by_topic(named)
    result = score(top_labelled(items), rubric=RUBRIC, min=FLOOR, allow_inconclusive=True)
    assert (result.exit_code, blockers(result)) == (3, ["labels_not_random"])
    assert ("the topic law" in result.blockers[0].message) == named
    assert not score(top_labelled(items), rubric=RUBRIC).blockers

    shuffled = items.sample(frac=1, random_state=0)
    assert score(top_labelled(shuffled), rubric=RUBRIC, min=FLOOR).decision == "pass"


def test_a_sorted_file_is_noticed_whichever_column_is_sliced_by():
    items = top_labelled(by_topic().assign(tier=["free", "paid"] * (SIZE // 2)))
    assert score(items, rubric=RUBRIC, min=FLOOR, by="tier").decision == "inconclusive"


def test_columns_that_came_of_the_labelling_are_no_evidence():
    items = top_labelled(outputs(["pass"] * SIZE))
    seen = items["human"].notna()
    items = items.assign(reviewed=seen, batch=seen.map({True: "March"}), run=np.where(seen, 1, 2))
    assert score(items, rubric=RUBRIC, min=FLOOR).decision == "pass"


def test_labels_picked_by_verdict_pass_once_that_is_declared():
    cells = (50, "pass", "pass"), (900, "pass", None), (50, "fail", "fail")
    items = table(*judged(*cells))
    assert blockers(score(items, min=FLOOR)) == ["labels_not_random"]
    assert score(items, min=FLOOR, sampling="by-verdict").decision == "pass"


def test_labels_on_one_system_carry_its_own_floor():
    items = table(
        *judged((200, "pass", "pass"), model="a"), *judged((200, "pass", None), model="b")
    )
    result = score(items, rubric=RUBRIC, min={"a:score": 0.8})
    assert result.decision == "pass"
    assert "labels_favour_a_system" in [finding.code for finding in result.findings]


def test_labels_on_every_gap_go_with_a_sample_but_are_none(certificate):
    gaps, rest = (60, "insufficient", "pass"), (840, "pass", None)
    alone = score(table(*judged(gaps, rest)), certificate=certificate, min=FLOOR)
    assert (alone.decision, alone.results[0].corrected) == ("inconclusive", None)
    assert not alone.agreement

    items = table(*judged(gaps, rest, (100, "pass", "pass")))
    result = score(items, certificate=certificate, min=FLOOR)
    assert result.decision == "pass"
    assert result.agreement[0].now.value == pytest.approx(0.94)
    assert not {"labels_not_random", "agreement_fell"} & {each.code for each in result.findings}


def test_labels_on_outputs_far_outside_the_scope_fill_gaps_too(certificate):
    new = outputs(["pass"] * SIZE, human=["pass"] * 30 + [None] * (SIZE - 30))
    new.loc[:29, "output"] += " and so on" * 100
    result = score(new, certificate=certificate, min=FLOOR)
    assert (result.decision, result.results[0].corrected) == ("inconclusive", None)
    new.loc[new.index % 8 == 0, "human"] = "pass"
    assert score(new, certificate=certificate, min=FLOOR).decision == "pass"
