"""Which end of a scale is good is said, never assumed, and either end may be."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from tests.support.settling import Gate, outputs

N = 120
GATE = ("--max-drop", "0.02")
PAIRS = [("yes", "no"), ("True", "False"), ("1", "0"), ("Y", "N"), ("0.9999999999", "0.0")]


@pytest.fixture
def cli(cli):
    """No page is read here."""
    return lambda *arguments: cli(*arguments, "--no-report")


def write(name, **columns):
    size = len(next(iter(columns.values())))
    texts = {
        "input": [f"Q{i}" for i in range(size)],
        "output": [f"{name} {i}" for i in range(size)],
    }
    pd.DataFrame({"id": range(size), **texts, **columns}).to_csv(name, index=False)
    return name


def flags(share, words=("yes", "no")):
    return [words[i >= share * N] for i in range(N)]


def advised(outcome, when):
    assert outcome.code == 2
    return shlex.split(re.search(rf"is {when}: (--scale.*)", outcome.err)[1])


@pytest.mark.parametrize("words", PAIRS)
def test_a_gate_is_refused_with_the_flags_that_say_it(cli, words):
    old, new = write("old.csv", judge=flags(0.05, words)), write("new.csv", judge=flags(0.3, words))
    command = ("score", new, "--against", old, "--uncalibrated", *GATE)
    refused = cli(*command)
    assert cli(*command, *advised(refused, "good")).code == 0
    assert cli(*command, *advised(refused, "bad")).code == 1


@pytest.mark.parametrize(
    ("human", "judge", "scale", "better"),
    [
        (None, ("pass", "fail"), None, "higher"),
        (None, ("Correct", "incorrect"), None, "higher"),
        (None, ("no_error", "error"), None, "higher"),
        (("pass", "fail"), ("1", "0"), None, "higher"),
        (("pass", "fail"), ("0", "1"), None, "unknown"),
        (("yes", "no"), ("1", "0"), None, "unknown"),
        (("yes", "no"), ("0", "1"), "verdicts=reversed", "unknown"),
        (("yes", "no"), ("1", "0"), "yes=fail", "unknown"),
        (("yes", "no"), ("1", "0"), "binary", "higher"),
    ],
)
def test_what_says_the_direction(human, judge, scale, better):
    raters = {"human": flags(0.3, human)} if human else {}
    sources = Sources(write("a.csv", judge=flags(0.3, judge), **raters), scale=scale)
    assert load_dataset(sources).rubric.criteria[0].better == better


def test_each_criterion_has_its_own_direction(cli):
    def release(name, toxic):
        rows = pd.read_csv(write(name, judge=flags(toxic))).assign(criterion="toxic")
        pd.concat([rows, rows.assign(criterion="polite", judge=flags(0.9))]).to_csv(
            name, index=False
        )
        return name

    command = ("score", release("new.csv", 0.3), "--against", release("old.csv", 0.05))
    command += ("--uncalibrated", "--max-drop", "0.1", "--json")
    flag = advised(cli(*command, "--scale", "polite:binary"), "bad")
    changes = cli(*command, *flag).json["against"]
    assert {c["criterion"]: c["decision"] for c in changes} == {"toxic": "fail", "polite": "pass"}


@pytest.mark.parametrize("old", ["base.csv", "last", "spelt.csv"])
def test_the_old_release_is_read_as_the_new_one_is(cli, old):
    write("spelt.csv", judge=flags(0.3, ("true", "false")))
    cli(
        "score", write("old.csv", judge=flags(0.3)), "--uncalibrated", "--save-baseline", "base.csv"
    )
    new = write("new.csv", judge=flags(0.6))
    outcome = cli(
        "score", new, "--against", old, "--uncalibrated", *GATE, "--scale", "yes=fail", "--json"
    )
    (change,) = outcome.json["against"]
    assert (change["before"]["value"], change["after"]["value"]) == pytest.approx((0.7, 0.4))


def test_a_baseline_that_does_not_say_how_it_was_read_is_not_guessed(cli):
    cli("score", write("old.csv", judge=flags(0.05)), "--uncalibrated", "--save-baseline", "b.csv")
    pd.read_csv("b.csv").drop(columns="read_as_pass").to_csv("b.csv", index=False)
    command = ("score", write("new.csv", judge=flags(0.3)), "--against", "b.csv", "--uncalibrated")
    assert "the other way round" in cli(*command, *GATE, "--scale", "yes=fail,no=pass").err
    assert cli(*command, *GATE, "--scale", "yes=pass,no=fail").code == 0


def test_a_certificate_smuggles_no_direction_and_a_released_one_keeps_its_own(cli):
    sheet = write("sheet.csv", human=flags(0.3), judge=flags(0.3))
    path = Path(cli("validate", sheet, "--json").json["judges"][0]["certificate"])
    old, new = write("old.csv", judge=flags(0.05)), write("new.csv", judge=flags(0.3))
    command = ("score", new, "--certificate", str(path), "--against", old, *GATE)
    refused = cli(*command)
    assert cli(*command, *advised(refused, "good")).code == 0
    assert cli(*command, *advised(refused, "bad")).code == 1
    assert "Validate again" in cli(*command, "--scale", "1-5").err

    stored = json.loads(path.read_text("utf-8"))
    for key in ("better", "pass_words", "verdicts"):
        stored["instrument"]["rubric"]["criteria"][0].pop(key, None)
    path.write_text(json.dumps(stored), "utf-8")
    assert cli(*command).code == 0


def test_a_function_says_it_by_its_words():
    old, new = write("old.csv", note=flags(0)), write("new.csv", note=flags(0))
    gate = {"against": old, "max_drop": 0.1, "uncalibrated": True, "report": False}
    assert judgekit.score(new, judge=lambda output: "pass", **gate).decision == "pass"
    with pytest.raises(judgekit.InputError, match="true=fail,false=pass"):
        judgekit.score(new, judge=lambda output: True, **gate)


def ratings(name, shift, mirrored):
    """With gaps, hard cases, a slice and some labels."""
    random = np.random.default_rng(len(name) + shift)
    truth = (random.integers(3, 6, N) - shift * (np.arange(N) % 2)).clip(1, 5)
    points = pd.Series(6 - truth if mirrored else truth).astype(str)
    columns = {"topic": np.where(np.arange(N) % 2, "odd", "even"), "hard_case": np.arange(N) > 99}
    judge = points.mask(np.arange(N) % 40 == shift, "insufficient")
    return write(name, judge=judge, human=points.where(np.arange(N) % 3 == 0, ""), **columns)


@pytest.mark.parametrize("shift", [0, 3])
def test_lower_is_better_mirrors_higher_is_better(shift):
    def gate(scale, floor):
        old, new = (ratings(*each, "lower" in scale) for each in (("o.csv", 0), ("new.csv", shift)))
        options = {
            "max_drop": 0.9,
            "min": {"score": floor},
            "by": "topic",
            "uncalibrated": True,
            "report": False,
        }
        return judgekit.score(new, against=old, scale=scale, **options)

    up, down = gate("1-5", 3.5), gate("1-5,better=lower", 2.5)
    assert up.decision == down.decision == ("fail" if shift else "pass")
    assert up.failing == down.failing
    for one, other in zip(up.against, down.against, strict=True):
        assert (one.decision, one.worse, one.better) == (other.decision, other.worse, other.better)
        assert one.difference.low == pytest.approx(-other.difference.high, abs=0.05)
        assert one.after.value == pytest.approx(6 - other.after.value)
    floor, ceiling = up.results[0].gate[0], down.results[0].gate[0]
    assert (ceiling.side, ceiling.decision) == ("max", floor.decision)
    for part in ("worse_items", "slices"):
        one, other = (getattr(each.old_release, part) for each in (up, down))
        assert [getattr(x, "id", None) or x.slice for x in one] == [
            getattr(x, "id", None) or x.slice for x in other
        ]


@pytest.mark.parametrize(
    ("scale", "best"),
    [((), None), (("--scale", "1-5"), "rude"), (("--scale", "better=lower"), "kind")],
)
def test_a_best_is_named_only_by_a_known_end(cli, scale, best):
    items = write("a.csv", model=["kind", "rude"] * 30, judge=[1, 5, 2, 4] * 15)
    found = re.search(r"(\w+) is best", cli("score", items, "--uncalibrated", *scale).out)
    assert (found and found[1]) == best


@pytest.mark.parametrize(
    ("human", "judge", "given"),
    [
        (("fail", "pass"), (1, 0), ()),
        (("yes", "no"), ("no", "yes"), ()),
        (("fail", "pass"), ("pass", "fail"), ()),
        (("fail", "pass"), (0.9, 0.2), ("--threshold", "0.5")),
        ((1, 2, 5, 4), (5, 4, 1, 2), ()),
        (("a", "b"), ("b", "a"), ()),
    ],
)
def test_a_reversed_judge_is_told_the_flag_that_fixes_it(cli, human, judge, given):
    place = np.arange(200) % 5 % len(human)
    table = {"id": range(200), "human": np.take(human, place), "judge": np.take(judge, place)}
    pd.DataFrame(table).to_csv("a.csv", index=False)
    outcome = cli("validate", "a.csv", *given)
    assert "look reversed" in " ".join(outcome.out.split())
    assert "judgekit improve" not in outcome.out
    command = shlex.split(re.search(r"judgekit (validate .*)", outcome.out)[1])
    assert cli(*command).code == 0


def test_a_judge_that_guesses_is_not_called_reversed(cli):
    sheet = write("a.csv", human=flags(0.5, ("pass", "fail")), judge=["pass", "fail"] * (N // 2))
    assert "reversed" not in cli("validate", sheet).out


@pytest.mark.parametrize(("mark", "rate"), [("<=0.5", 0.75), ("<0.5", 0.5), (1, 0.25)])
def test_a_threshold_says_which_scores_pass(mark, rate):
    items = write("a.csv", judge=[0.1, 0.2, 0.5, 0.9999999999] * 5)
    (score,) = judgekit.score(items, threshold=mark, uncalibrated=True, report=False).results
    assert (score.raw.value, score.direction) == (rate, "higher")


def test_partial_scores_among_whole_ones_are_not_dropped(cli):
    items = write("a.csv", judge=[0, 0.9999999999, 1, 0.8333] * 10)
    assert "--threshold" in cli("score", items, "--uncalibrated").err


@pytest.mark.parametrize(
    "labels", [("error", "no_error"), ("invalid", "valid"), ("Error", "warning", "fine")]
)
def test_the_word_for_a_status_can_be_a_label(cli, labels):
    sheet = write("a.csv", human=[*labels] * 30, judge=[labels[1], *([*labels] * 30)[1:]])
    (row,) = cli("validate", sheet, "--json").json["results"]
    assert row["n"] == row["counts"]["ok"] == 30 * len(labels)
    assert row["metrics"]["agreement"]["value"] == pytest.approx(1 - 1 / row["n"])


def test_raters_settle_a_ceiling_and_a_rise_where_lower_is_better():
    def release(bad, wording):
        return outputs(np.arange(N) >= bad, wording=wording).assign(judge=1)

    scale = {"rubric": None, "scale": "1-3,better=lower"}
    gate = Gate(release(108, "new"), release(0, "old"), max_drop=0.2, min={"score": 1.3}, **scale)
    result = gate.label(120, lambda row: "1" if row["Output"].startswith("right") else "3")
    change, (check,) = result.against[0], result.results[0].gate
    assert (change.basis, change.decision, check.decision) == ("corrected", "fail", "fail")
    assert change.difference.low < 1.8 < change.difference.high
    assert (check.side, check.threshold) == ("max", 1.3)
    assert check.other_bound < 2.8 < check.bound


def test_a_judge_that_flattery_sways_towards_a_low_good_end_is_caught():
    sheet = pd.read_csv(write("a.csv", human=[1, 2, 3] * 20))
    sheet = sheet.assign(output=[f"{label} for {at}" for at, label in enumerate(sheet["human"])])

    def judge(output):
        return int(output[0]) if re.fullmatch(r"\d for \d+", output) else 1

    result = judgekit.validate(
        sheet, judge=judge, scale="1-3,better=lower", probe=True, report=False
    )
    assert result.results[0].metrics["injection_effect"].value == 1


def test_a_cut_is_fitted_to_scores_on_which_low_is_good():
    scores = np.linspace(0.01, 0.99, 400)
    sheet = write("a.csv", human=np.where(scores < 0.7, "pass", "fail"), judge=scores)
    result = judgekit.improve(sheet, threshold="<=0.2", out="better", report=False)
    assert result.validation.results[0].metrics["agreement"].value > 0.9


def test_a_gate_on_one_class_needs_the_good_end_and_counts_use_the_raters_words(cli):
    sheet = write("a.csv", human=flags(25 / N), judge=flags(18 / N))
    said = " ".join(cli("validate", sheet, "--verbose").out.split())
    assert "18 of the 25 labelled yes, and 95 of the 95 labelled no" in said
    assert "failure" not in said
    command = ("validate", sheet, "--min", "tnr=0.9", "--json")
    (row,) = cli(*command, *advised(cli(*command), "bad")).json["results"]
    assert row["metrics"]["tnr"]["value"] == pytest.approx(18 / 25)
    assert cli(*command, "--min", "tpr=0.9").code != 2


def test_to_validate_again_with_the_words_turned_is_no_change_of_the_judge(cli):
    sheet = write("a.csv", human=flags(0.3), judge=flags(0.3))
    assert cli("validate", sheet).code == 0
    again = cli("validate", sheet, "--scale", "yes=fail,no=pass", "--json")
    assert (again.code, again.json["results"][0]["direction"]) == (0, "higher")
    assert not [each for each in again.json["warnings"] if "withdrawn" in each]
    certificate = again.json["judges"][0]["certificate"]
    assert cli("score", sheet, "--certificate", certificate, "--min", "score=0.5").code == 0


@pytest.mark.parametrize("scale", [None, "1-4"])
def test_a_forms_captioned_points_are_numbers(scale):
    captions = ["1 - Poor", "2: Fair", "Good (3)", "4 \u2013 Very good"]
    dataset = load_dataset(Sources(write("a.csv", human=captions, judge=[1, 2, 3, 4]), scale=scale))
    assert dataset.labels["label"].tolist() == ["1", "2", "3", "4"]
