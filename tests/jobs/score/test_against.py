"""A new release against the last one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import binomtest

import judgekit
from judgekit.jobs.runs.forget import forget_items
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric
from tests.support.scoring import RUBRIC, certify, edit_certificate, judged, score, table

SIZE = 200


def release(fails, tag="new", **columns):
    """Answers to the same 200 questions, of which the judge fails these."""
    numbers = range(SIZE)
    return pd.DataFrame(
        {
            "id": [f"{n:03}" for n in numbers],
            "input": [f"question {n}" for n in numbers],
            "output": [f"{tag} answer {n}" for n in numbers],
            "judge": ["fail" if n in fails else "pass" for n in numbers],
            **columns,
        }
    )


OLD = release(range(160, 200), "old")
WORSE = release([*range(24), *range(160, 200)])


def gate(new, old=OLD, max_drop=0.02, **options):
    return score(new, against=old, max_drop=max_drop, **{"rubric": RUBRIC} | options)


def figures(change):
    return tuple(round(each.value, 6) for each in (change.before, change.after, change.difference))


def test_items_pair_by_input_whatever_their_ids_and_order():
    shuffled = WORSE.sample(frac=1, random_state=0).assign(id=range(SIZE))
    result = gate(shuffled)
    (change,) = result.against
    assert (result.decision, result.exit_code, change.basis) == ("fail", 1, "raw")
    assert (figures(change), change.worse, change.better) == ((0.8, 0.68, -0.12), 24, 0)
    # Every change goes one way, so the far bound is that of 24 in 200.
    assert -change.difference.low == pytest.approx(
        binomtest(24, 200).proportion_ci().high, abs=0.01
    )
    assert "These are raw scores" in str(result)
    assert (result.scores()["label_before"] == "pass").sum() == 160


@pytest.mark.parametrize(
    ("fallen", "max_drop", "decision", "code"),
    [(0, 0.03, "pass", 0), (3, 0.03, "inconclusive", 3), (24, None, "scored", 0)],
)
def test_the_bounds_decide_and_without_a_drop_it_only_compares(fallen, max_drop, decision, code):
    result = gate(release([*range(fallen), *range(160, 200)]), max_drop=max_drop)
    assert (result.decision, result.exit_code) == (decision, code)
    assert (result.against[0].needed is not None) == ("more items" in str(result)) == (code == 3)


@pytest.mark.parametrize("fate", ["missing", "insufficient", "error", "old unanswered"])
def test_items_that_went_missing_or_unanswered_hide_no_drop(fate):
    def verdicts(items, status):
        calls = items.rename(columns={"judge": "label"}).assign(judge="j", status="ok")
        calls.loc[:23, ["status", "label"]] = status, ""
        return calls

    old, new = OLD, WORSE[24:]
    if fate != "missing":
        sides = (OLD, "insufficient"), (WORSE, fate)
        old, new = (verdicts(items, status) for items, status in sides)
        whole = (WORSE if fate == "old unanswered" else OLD).rename(columns={"judge": "judge_j"})
        old, new = (old, whole) if fate == "old unanswered" else (whole, new)
    result = gate(new, old)
    (change,) = result.against
    assert (result.decision, change.difference.value, change.needed) == ("inconclusive", 0, None)
    assert change.difference.low < -0.12


@pytest.mark.parametrize(("tag", "decision"), [("old", "pass"), ("new", "inconclusive")])
def test_abstentions_cost_nothing_only_where_the_output_is_the_same(tag, decision):
    judge = ["insufficient"] * 9 + ["pass"] * 191
    old, new = (release((), each).assign(judge=judge) for each in ("old", tag))
    assert gate(new, old, 0.03).decision == decision


@pytest.mark.parametrize("inputs", ["", "other "])
def test_as_many_abstentions_on_other_items_hide_no_drop(inputs):
    old = release((), "old").assign(judge=["insufficient"] * 20 + ["pass"] * 180)
    new = release(()).assign(judge=old["judge"].to_numpy()[::-1], input=inputs + old["input"])
    (change,) = gate(new, old, 0.05, unpaired=bool(inputs)).against
    assert (change.decision, change.difference.value) == ("inconclusive", 0)
    assert change.difference.low < -0.1


def test_calls_that_failed_on_both_sides_hide_no_drop():
    calls = release(()).rename(columns={"judge": "label"}).assign(judge="j", status="ok")
    calls.loc[:23, ["status", "label"]] = "error", ""
    assert gate(calls.assign(output="other"), calls, 0.05).decision == "inconclusive"


@pytest.mark.parametrize("word", ["insufficient", "invalid"])
def test_outputs_that_raters_cannot_score_hide_no_drop(word):
    old = OLD.assign(human=OLD["judge"])
    new = old.assign(output="other", human=old["human"].mask(old.index < 40, word))
    corrected, _ = gate(new, old, 0.1).against
    assert (corrected.decision, corrected.difference.low < -0.2) == ("inconclusive", True)


def test_a_release_that_failed_does_not_become_the_last():
    score(OLD, rubric=RUBRIC)
    assert [gate(WORSE, "last").decision for _ in range(2)] == ["fail", "fail"]


def test_win_rates_against_different_opponents_are_not_compared():
    old = OLD.rename(columns={"output": "output_a"}).assign(output_b="b", judge="a", model_a="v1")
    with pytest.raises(InputError, match="paired with strong, and the new ones with weak"):
        gate(old.assign(model_b="weak"), old.assign(model_b="strong"), rubric=None)


def test_easy_new_items_hide_no_drop():
    easy = release(()).assign(id=lambda t: "e" + t["id"], input=lambda t: "easy " + t["input"])
    (change,) = gate(pd.concat([WORSE, easy])).against
    assert (change.decision, change.difference.n, change.added) == ("fail", 200, 200)


def test_other_inputs_are_compared_unpaired_with_a_warning():
    result = gate(WORSE.assign(input="other " + WORSE["input"]), unpaired=True)
    (change,) = result.against
    assert (change.paired, figures(change)) == (False, (0.8, 0.68, -0.12))
    # Newcombe's interval for 136 and 160 of 200 is -0.204 to -0.034.
    assert (change.difference.low, change.difference.high) == pytest.approx(
        (-0.2, -0.03), abs=0.015
    )
    assert "different inputs" in result.warnings[0]


def test_one_instruction_for_all_pairs_by_context():
    old, new = (t.assign(context=t["input"], input="Summarise.") for t in (OLD, WORSE))
    assert gate(new[::-1].assign(id=range(SIZE)), old).against[0].worse == 24


def test_other_documents_under_a_few_instructions_are_not_partners():
    old = OLD.assign(context=OLD["input"], input=["Summarise.", "Translate."] * 100)
    new = old.assign(output="other", context=old["context"].mask(old.index < 24, "easy"))
    (change,) = gate(new, old).against
    assert (change.decision, change.missing, change.added) == ("inconclusive", 24, 24)


def test_a_question_keeps_its_partner_when_other_passages_are_retrieved():
    old, new = (t.assign(context=t["output"] + " passage") for t in (OLD, WORSE))
    assert gate(new, old).against[0].worse == 24


@pytest.mark.parametrize(("labels", "decision"), [(20, "inconclusive"), (200, "pass")])
def test_labels_on_both_sides_decide_and_a_raw_drop_stays_in_view(labels, decision):
    human = OLD["judge"].where(OLD.index % (SIZE // labels) == 0)
    score(OLD.assign(human=human), rubric=RUBRIC, out="old.csv")
    assert gate(WORSE.assign(human=human), "old.csv", 0.05).decision == "inconclusive"
    result = gate(WORSE, "old.csv", 0.05, human=WORSE[["id", "output"]].assign(human=human))
    corrected, raw = result.against
    assert (corrected.basis, corrected.decision, result.decision) == (
        "corrected",
        decision,
        decision,
    )
    assert (raw.decision, raw.decides, raw.difference.value) == (
        "fail",
        False,
        pytest.approx(-0.12),
    )
    assert any("fell significantly" in warning for warning in result.warnings)


@pytest.mark.parametrize("suffix", ["jsonl", "xlsx", "parquet"])
def test_rows_stand_for_the_old_outputs_and_hold_none_of_their_text(suffix):
    score(OLD, rubric=RUBRIC, out=f"old.{suffix}")
    assert figures(gate(WORSE, f"old.{suffix}").against[0]) == (0.8, 0.68, -0.12)
    assert b"question" not in Path(f"old.{suffix}").read_bytes()


def test_rows_survive_a_spreadsheet():
    rubric = Rubric(name="r", criteria=(Criterion(scale={1: "", 2: "", 3: ""}),))
    old = OLD[["id"]].assign(judge=3, cost=0.25, hard_case=OLD.index == 0)
    score(old, rubric=rubric, out="old.csv")
    saved = pd.read_csv("old.csv").astype({"label": float}).replace({True: "TRUE", False: "FALSE"})
    saved[::-1].to_csv("old.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    result = gate(old.assign(judge=[2, 3] * 100), "old.csv", 0.2, rubric=rubric)
    assert (result.decision, result.against[0].worse, result.against[0].paired) == (
        "fail",
        99,
        True,
    )
    assert result.old_release.systems[0].cost.value == 0.25


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda rows: rows.drop(columns=["fingerprint", "text_digest"]),
            "lost the column fingerprint",
        ),
        (lambda rows: rows.drop(columns="status"), "lost the column status"),
        (lambda rows: rows.replace({"label": {"fail": "ok?"}}), r'row 162: "ok\?" is no label'),
        (lambda rows: rows.assign(fingerprint="1.2E+63"), "is no fingerprint"),
        (lambda rows: rows.assign(text_digest="input:1a2b"), "is no text_digest"),
    ],
)
def test_damaged_rows_and_those_of_the_first_release_get_a_message(damage, message):
    damage(score(OLD, rubric=RUBRIC).scores()).to_csv("old.csv", index=False)
    with pytest.raises(InputError, match=message):
        gate(WORSE, "old.csv")


def test_another_judges_rows_and_run_are_refused():
    theirs = score(OLD.rename(columns={"judge": "judge_other"}), rubric=RUBRIC, out="old.csv")
    for old in ("old.csv", theirs.run, theirs):
        result = gate(WORSE, old)
        assert (result.decision, result.exit_code) == ("refused", 1)
        assert "another judge" in result.reason


def test_rows_from_before_the_judge_drifted_are_refused():
    certificate = certify(table(*judged((30, "pass", "pass"), (30, "fail", "fail"))), rubric=RUBRIC)
    score(OLD, certificate=certificate, out="old.csv")
    edit_certificate(certificate, lambda fields: fields.update(replies_since=fields["issued"]))
    assert "before it changed" in gate(WORSE, "old.csv", certificate=certificate).reason
    score(OLD, certificate=certificate, out="old.csv")
    assert gate(WORSE, "old.csv", certificate=certificate).decision == "fail"


def test_a_run_of_the_first_release_is_paired_by_id(monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/format-1/home", "home")
    monkeypatch.setenv("JUDGEKIT_HOME", "home")
    old = judgekit.load_run("49e7fb")
    instrument = old._run.read_manifest().judges[0].instrument
    rows = old.scores()
    items = rows[["id"]].drop_duplicates().assign(input=lambda t: t["id"], output="Same.")
    monkeypatch.setattr(type(instrument), "fingerprint", old.fingerprint)
    verdicts = rows[["id", "criterion", "label", "status"]]
    result = gate(items, "49e7fb", None, rubric=instrument.rubric, verdicts=verdicts)
    assert {(one.paired, one.difference.value) for one in result.against} == {(True, 0)}
    assert "paired by id" in result.warnings[-1]


def test_systems_go_by_name_and_one_that_is_gone_keeps_the_gate_open():
    def systems(**named):
        return pd.concat(t.assign(model=name, id=name + t["id"]) for name, t in named.items())

    def decisions(new, old):
        result = gate(new, old, 0.05)
        return result.decision, {one.system: one.decision for one in result.against}

    same = release(range(160, 200))
    assert decisions(systems(v2=WORSE), systems(v1=OLD)) == ("fail", {None: "fail"})
    assert decisions(systems(a=same, b=WORSE), OLD) == ("fail", {"a": "pass", "b": "fail"})
    assert decisions(systems(a=same, c=same), systems(a=OLD, b=OLD)) == (
        "inconclusive",
        {"a": "pass", "b": "inconclusive", "c": None},
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_drop": 2}, "Write 2 points as 0.02"),
        ({"max_drop": -0.1}, "at least 0"),
        ({"max_drop": {"corect": 0.1}}, "no score named"),
        ({"old": None}, "needs the last release"),
        ({"old": "old.csv", "out": "old.csv"}, "would overwrite"),
        ({"old": "last"}, "no run of score that would do"),
        ({"old": OLD.drop(columns="judge")}, "has no verdicts of"),
    ],
)
def test_bad_options_say_what_to_do(options, message):
    OLD.to_csv("old.csv", index=False)
    with pytest.raises(InputError, match=message):
        gate(WORSE, **options)


def test_a_cheaper_release_can_cost_more_for_each_pass():
    latency = range(1, SIZE + 1)
    result = gate(WORSE.assign(cost=0.9, latency=latency), OLD.assign(cost=1.0))
    (old,), (new,) = result.old_release.systems, result.systems
    assert old.cost_per_pass.value == pytest.approx(1 / 0.8)
    assert new.cost_per_pass.value == pytest.approx(0.9 / 0.68)
    assert new.latency_p95.low < new.latency_p95.value == pytest.approx(190.05)


def test_it_shows_old_new_and_change_the_slice_that_fell_and_the_judges_reasons(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    topic = ["billing"] * 50 + ["login"] * 150
    for name, items in (("old", OLD), ("new", WORSE)):
        calls = items.rename(columns={"judge": "label"}).assign(judge="j", topic=topic)
        calls.assign(reasoning="No fee in " + items["id"]).to_csv(f"{name}.csv", index=False)
    old = cli("score", "old.csv", "--uncalibrated", "--json", "--no-report").json["run"]
    outcome = cli("score", "new.csv", "--uncalibrated", "--against", old, "--max-drop", "0.02")
    assert (outcome.code, outcome.out.count("\n") <= 24) == (1, True)
    assert "fell from 80.0% to 68.0%: -12.0 points" in outcome.out
    assert "topic=billing: -48.0 points" in outcome.out
    result = judgekit.load_run()
    assert "| 003 | pass | fail | No fee in 003 |" in result.markdown(verbose=True)
    assert "No fee" not in result.write_report(text=False).read_text()

    row = next(line for line in cli("runs", "show", old, "last").out.split("\n") if "80.0%" in line)
    assert row.index("80.0%") < row.index("68.0%") < row.index("-12.0")
    forget_items({"003"})
    assert "No fee in 003" not in judgekit.load_run().model_dump_json()
