"""`improve` with fitted cuts, panels and cascades, from a dataset to a certificate."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import judgekit
from judgekit import InputError
from judgekit.data.settings import read_judge
from tests.support.project import right, sums, write_sums


def recorded(count=300, **judges):
    """Each judge is a function of whether the sums are right, and a source of chance."""
    folder, rng = write_sums(count=count), np.random.default_rng(0)
    table = sums(count)
    is_right = (table["human"] == "pass").to_numpy()
    calls = [
        table[["id"]].assign(judge=name, **judge(is_right, rng)) for name, judge in judges.items()
    ]
    pd.concat(calls).to_csv(folder / "judges.csv", index=False)
    return folder


def words(passes):
    return np.where(passes, "pass", "fail")


def lenient(is_right, rng):
    chance = np.where(is_right, 0.9, 0.6) + rng.normal(0, 0.03, len(is_right))
    return {"label": words(chance > 0.5), "p:pass": chance.clip(0, 1).round(3)}


def erring(rate, cost=None):
    def judge(is_right, rng):
        return {"label": words(is_right != (rng.random(len(is_right)) < rate)), "cost": cost}

    return judge


def half_sure(cost):
    """Right where it is sure, and a coin elsewhere."""

    def judge(is_right, rng):
        sure, coin = rng.random((2, len(is_right))) < 0.5
        passes = np.where(sure, is_right, coin)
        chance = 0.5 + np.where(sure, 0.45, 0.05) * np.where(passes, 1, -1)
        return {"label": words(passes), "p:pass": chance, "cost": cost}

    return judge


def improve(*dataset, **options):
    return judgekit.improve(*dataset, **{"out": "better", "report": False} | options)


def test_a_fitted_cut_is_certified_on_items_that_it_never_saw_and_works_elsewhere(cli, monkeypatch):
    folder = recorded(mine=lenient)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    outcome = cli("improve", folder, "--judge", "recorded/mine", "--out", "better", "--json")
    result = outcome.json
    (gain,) = result["results"]
    assert (outcome.code, result["improved"], gain["method"]) == (0, True, "cut")
    assert (gain["before"]["value"], gain["after"]["n"]) == (0, 210)
    assert gain["difference"]["low"] > 0.8
    assert "gain of about 7 points" in " ".join(outcome.err.split())
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    run = judgekit.load_run()
    assert "With a fitted cut" in run.report_path.read_text() and "It passes" in run.markdown()

    # Other ids in another home: the items that it was fitted on are known by their text.
    monkeypatch.setenv("JUDGEKIT_HOME", "elsewhere")
    shutil.copytree(folder, "renamed")
    for path in Path("renamed").glob("*.csv"):
        table = pd.read_csv(path)
        table.assign(id="x" + table["id"]).to_csv(path, index=False)
    again = judgekit.validate("renamed", judge=result["judge_file"], name="again", report=False)
    assert again.results[0].metrics["kappa"].model_dump() == pytest.approx(gain["after"], abs=0.02)

    fresh = pd.read_csv(folder / "judges.csv").drop(columns="judge")
    options = {"verdicts": fresh, "report": False}
    assert judgekit.audit(result["certificate"], **options).decision == "stable"
    scores = judgekit.score(folder / "items.csv", certificate=result["certificate"], **options)
    assert scores.calibrated and scores.results[0].raw.value == pytest.approx(2 / 3, abs=0.03)
    path = Path(result["judge_file"])
    path.write_text(path.read_text().replace("pass: 0.", "pass: 0.0"))
    assert judgekit.score(certificate=result["certificate"], **options).decision == "refused"


def test_scores_without_a_threshold_get_one_and_have_no_kappa_before():
    def out_of_ten(is_right, rng):
        return {"label": np.where(is_right, 6, 1) + rng.integers(4, size=len(is_right))}

    result = improve(recorded(mine=out_of_ten))
    (gain,) = result.results
    assert (result.improved, gain.before, gain.difference, gain.after.value) == (
        True,
        None,
        None,
        1,
    )
    assert read_judge(result.judge_file).fits["correct"].cuts == {"pass": 5}


def test_where_nothing_helps_the_judge_is_kept_and_still_validated():
    result = improve(write_sums(), judge=right, baseline_runs=1)
    assert (result.decision, result.improved, result.results[0].method) == ("pass", False, "none")
    assert "Nothing helped: keep" in str(result)
    assert read_judge(result.judge_file).model == "python:tests.support.project:right"


def test_a_panel_is_held_against_the_first_judge_and_each_new_winner_is_another_look():
    folder = recorded(**{name: erring(0.2) for name in "abcde"})
    result = improve(folder, dev=0.5)
    (gain,) = result.results
    calls = pd.read_csv(folder / "judges.csv").query("judge == 'a'").merge(sums(300))
    tested = calls[calls["id"].isin(result.verdicts()["id"])]
    assert gain.before.value == pytest.approx(cohen_kappa_score(tested["human"], tested["label"]))
    assert (gain.method, result.improved, result.look, result.alpha) == ("panel", True, 1, 0.025)
    second = improve(folder, dev=0.5, judge=[f"recorded/{name}" for name in "abcd"])
    assert (second.look, second.alpha) == (2, 0.0125)
    assert [len(read_judge(each.judge_file).members) for each in (result, second)] == [5, 4]


@pytest.mark.parametrize(("cheap_cost", "saves"), [(0.001, True), (0.009, False)])
def test_a_cascade_is_kept_only_where_it_saves_money(cheap_cost, saves):
    folder = recorded(600, cheap=half_sure(cheap_cost), expensive=erring(0, cost=0.01))
    result = improve(folder, judge="recorded/cheap", escalate_to="recorded/expensive")
    (gain,) = result.results
    assert (result.improved, gain.before.value, result.first_judge) == (saves, 1, "expensive")
    if not saves:
        assert "would cost more" in str(result)
        return
    escalated = (result.verdicts()["decided_by"] == "expensive").mean()
    assert gain.escalated_rate.value == pytest.approx(escalated) == pytest.approx(0.5, abs=0.1)
    assert gain.agreement_difference.value >= -0.05
    assert result.saving.saved == pytest.approx(10 - 1 - 10 * escalated)


def test_a_cheap_judge_that_guesses_decides_next_to_nothing():
    folder = recorded(cheap=erring(0.5), expensive=erring(0))
    result = improve(folder, judge="recorded/cheap", escalate_to="recorded/expensive", margin=0.02)
    assert (result.improved, result.judge) == (False, "expensive")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"out": "sums"}, "would overwrite"),
        ({"dev": 0.05}, "at least 10"),
        ({"dev": 30}, "dev"),
        ({"judge": ["recorded/mine"] * 2}, "named twice"),
        ({"rewriter": "openai/x"}, "never sent"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(options, told):
    with pytest.raises(InputError, match=told):
        improve(recorded(60, mine=lenient), **options)
    assert not Path("better").exists()


@pytest.mark.slow
def test_remapping_gpt_4o_on_summeval_gains_twelve_points(shared):
    result = improve(shared / "data/summeval", judge="recorded/gpt-4o")
    assert np.mean([gain.difference.value for gain in result.results]) >= 0.12


def test_a_judge_that_gives_a_few_halves_gets_a_cut_and_answers_every_item():
    def halves(is_right, rng):
        return {"label": np.where(rng.random(len(is_right)) < 0.15, 0.5, is_right)}

    result = improve(recorded(mine=halves))
    assert (result.results[0].method, result.results[0].before) == ("cut", None)
    assert result.validation.results[0].counts.ok == result.test_items


def test_a_panel_averages_out_noise_on_a_scale_of_0_to_100(cli):
    random = np.random.default_rng(0)
    human = random.integers(10, 91, 200)
    judges = (human + random.normal(0, 25, (3, 200))).clip(0, 100).round().astype(int)
    columns = {f"judge_{place}": scores for place, scores in enumerate(judges)}
    pd.DataFrame({"human": human, **columns}).to_csv("set.csv", index_label="id")
    result = cli("improve", "set.csv", "--out", "better", "--json", "--no-report").json
    (gain,) = result["results"]
    assert (gain["method"], result["improved"]) == ("panel", True)
    of_the_mean = np.corrcoef(human, judges.mean(axis=0))[0, 1]
    assert gain["after"]["value"] == pytest.approx(of_the_mean, abs=0.05)


def test_labels_picked_by_one_judges_verdicts_vouch_for_no_other_judge():
    table = sums(300).assign(judge_a=lambda table: table["human"], judge_b="pass")
    table.loc[100:, "human"] = None
    with pytest.raises(InputError, match="would flatter any other judge"):
        judgekit.improve(table, judge="recorded/a", sampling="by-verdict", out="out")
    with pytest.raises(InputError, match="would flatter any other judge"):
        judgekit.validate(table, sampling="by-verdict")
