"""A fixed suite, `--allow-inconclusive`, labels on gaps, and what a gate says to do next."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from benchmarks.evidence import suites
from benchmarks.evidence.suites import FIXED, SHOWN_ONLY, Suite, gate
from judgekit.jobs.score.releases.fixed_suite import SuiteRuns, copied_prompts
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric
from tests.support.scoring import RUBRIC, score


def drawn(seed=0, **suite):
    return Suite(**{"abstentions": 0} | suite).releases(np.random.default_rng(seed))


def with_gaps(items, rows):
    return items.assign(judge=items["judge"].mask(items.index.isin(rows), "insufficient"))


def said(result):
    return " ".join(str(result).split())


def codes(result, level):
    return {each.code for each in result.findings if each.level == level}


def test_a_fixed_suite_passes_on_its_own_prompts_where_the_wider_claim_stays_open():
    old, new = drawn(traded=0.06)
    wide, fixed = gate(old, new, max_drop=0.03), gate(old, new, max_drop=0.03, fixed_suite=True)
    assert (wide.decision, wide.claim) == ("inconclusive", "items like these")
    assert "--fixed-suite would help most" in said(wide)
    assert (fixed.decision, fixed.claim) == ("pass", "these items")
    assert "Claim: these items. It holds on these 200 prompts" in said(fixed)


@pytest.mark.parametrize("new_runs", [6, 3, 4])
def test_the_interval_is_that_of_the_variance_between_runs(new_runs):
    rng, prompts = np.random.default_rng(1), 400
    old, new = (rng.random((prompts, runs)) < 0.5 for runs in (6, new_runs))
    turn = np.arange(6) % new_runs
    never = np.zeros(6 * prompts, dtype=bool)
    reused = never, np.tile(np.arange(6) >= new_runs, prompts)
    runs = SuiteRuns(np.repeat(np.arange(prompts), 6), reused, never, never)
    low, high = runs.difference(new[:, turn].ravel() * 1.0, old.ravel() * 1.0, 1).bounds()
    variance = 0.25 / 6 + 0.25 * ((np.bincount(turn) / 6) ** 2).sum()
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(variance / prompts), rel=0.08)


def test_single_runs_carry_no_pass_and_no_excuse_but_one_lost_run_blocks_nothing():
    result = gate(*drawn(runs=1, flips=0), **FIXED, allow_inconclusive=True)
    assert (result.exit_code, codes(result, "blocks")) == (3, {"single_runs"})
    old, new = drawn(runs=2, flips=0)
    assert gate(old[1:], new[1:], **FIXED).decision == "pass"


def test_one_run_pasted_five_times_is_one_run():
    once = drawn(runs=1)
    pasted = [pd.concat([each] * 5).assign(id=range(1000)) for each in once]
    result = gate(*pasted, **FIXED)
    assert "identical_runs" in codes(result, "warning")
    expected = gate(*once, max_drop=0.05).against[0].difference
    assert result.against[0].difference.low == pytest.approx(expected.low, abs=0.005)


@pytest.mark.parametrize(
    ("outputs", "copies"),
    [
        (["aaaa"] * 20, 20),
        (["abcd"] * 20, 0),
        (["aaaa"] * 17 + ["abaa", "abab", "baaa"], 0),  # short answers
        (["aaaa"] * 17 + ["abab"] * 3, 20),  # those, in a file that was doubled
        (["ababa"] * 20, 20),
        (["abcd"] * 12 + ["aaaa"] * 8, 8),  # partly cached
    ],
)
def test_repeats_are_copies_only_where_the_whole_side_says_so(outputs, copies):
    rows = pd.DataFrame({"text_digest": [f"input:0 output:{each}" for each in "".join(outputs)]})
    assert len(copied_prompts(np.repeat(np.arange(20), len(outputs[0])), rows)) == copies


def test_allow_inconclusive_lets_noise_through_and_says_what_was_not_shown():
    result = gate(*drawn(runs=1, abstentions=0.02), **SHOWN_ONLY)
    assert (result.decision, result.excused, result.exit_code) == ("inconclusive", True, 0)
    assert f"but one of up to {-100 * result.against[0].difference.low:.1f} points" in said(result)
    assert "more items" not in said(result)
    result.assert_passed()
    assert judgekit.load_run().exit_code == 0
    worse = gate(*drawn(runs=1, drop=0.2), **SHOWN_ONLY)
    with pytest.raises(AssertionError, match=r"(?s)FAIL.*Fix what got worse"):
        worse.assert_passed()
    with pytest.raises(AssertionError, match="passed no gate"):
        gate(*drawn(runs=1)).assert_passed()


@pytest.mark.parametrize("fate", ["missing", "unanswered", "few labels"])
def test_allow_inconclusive_excuses_nothing_but_noise(fate):
    old, new = drawn(runs=1, flips=0)
    if fate == "few labels":
        old, new = (
            each.assign(human=old["judge"].where(old.index % 40 == 39)) for each in (old, new)
        )
        new.loc[:30, "judge"] = "fail"
    else:
        new = new[16:] if fate == "missing" else with_gaps(new, range(16))
    result = gate(old, new, **SHOWN_ONLY)
    assert (result.decision, result.exit_code) == ("inconclusive", 3)
    assert "not_excused" in codes(result, "warning")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"allow_inconclusive": True}, "needs a gate"),
        (FIXED | {"sample": 10}, "which --sample does not"),
        (FIXED | {"unpaired": True}, "which --unpaired does not"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gate(*drawn(runs=1), **options)


def test_one_drop_is_refused_for_several_scales_unless_it_is_none():
    rubric = Rubric(
        name="r",
        criteria=(Criterion(name="ok"), Criterion(name="style", scale={1: "", 2: "", 3: ""})),
    )
    rows = pd.DataFrame({"id": [1, 1, 2, 2], "criterion": ["ok", "style"] * 2})
    rows = rows.assign(judge="j", label=["pass", "3"] * 2)
    with pytest.raises(InputError, match="different scales"):
        gate(rows, rows, rubric=rubric, max_drop=0.3)
    for drop in (0, {"score": 0.02, "style": 0.3}):
        assert gate(rows, rows, rubric=rubric, max_drop=drop).decision == "inconclusive"


def follow(cli, command):
    return cli(*shlex.split(command)[1:], "--json", *["--no-report"] * (" score " in command)).json


def fill(cli, command, labels):
    """Label the sheet that the command makes, and run what that prints."""
    made = follow(cli, f"{command} --csv")
    sheet = pd.read_csv(made["sheet"], dtype=str)
    sheet[["label: right", "label: kind"]] = labels
    sheet.to_csv(made["sheet"], index=False)
    return len(sheet), follow(cli, made["next_command"])


def test_the_printed_commands_fill_the_gaps_of_both_sides_on_several_criteria(cli):
    Path("r.yaml").write_text(
        "name: r\ncriteria:\n- {name: right, question: Right?}\n- {name: kind, question: Kind?}\n"
    )
    old, new = drawn(runs=1, flips=0)
    for name, items in (
        ("old", with_gaps(old, range(190, 200))),
        ("new", with_gaps(new, range(10))),
    ):
        both = [items.assign(criterion="right"), items.assign(criterion="kind", judge="pass")]
        pd.concat(both).rename(columns={"judge": "label"}).assign(judge="j").to_csv(
            f"{name}.csv", index=False
        )
    common = "--uncalibrated --rubric r.yaml"
    first = follow(cli, f"judgekit score old.csv {common} --save-baseline base.csv")
    size, _ = fill(cli, first["next_command"], ["fail", "pass"])
    open_ = follow(cli, f"judgekit score new.csv {common} --against base.csv --max-drop 0.04")
    assert (size, open_["decision"], open_["gaps"]) == (10, "inconclusive", 10)
    assert open_["against"][0]["resolution"]["help"] == "gap labels"
    assert "more items" not in said(judgekit.load_run())
    _, done = fill(cli, open_["next_command"], ["pass", "pass"])
    assert (done["decision"], done["against"][0]["filled"]) == ("pass", 20)
    assert {row["basis"] for row in done["against"]} == {"raw"}
    assert {row["corrected"] for row in done["results"]} == {None}


@pytest.mark.parametrize(
    ("old_gaps", "labelled", "decision"),
    [
        ((), range(16), "pass"),
        ((), range(200), "inconclusive"),
        (range(16), range(16), "inconclusive"),
    ],
    ids=["made for these gaps", "left from every old item", "left from the old gaps"],
)
def test_labels_by_id_fill_gaps_unless_they_may_be_the_old_releases(old_gaps, labelled, decision):
    old, new = drawn(runs=1, flips=0)
    labels = old.loc[labelled, ["id", "judge"]].rename(columns={"judge": "human"})
    result = gate(with_gaps(old, old_gaps), with_gaps(new, range(16)), human=labels, max_drop=0.05)
    assert result.decision == decision
    assert ("gap_labels_may_be_stale" in codes(result, "warning")) == (decision != "pass")


def test_a_label_that_fails_a_gap_counts_against_the_release():
    old, new = drawn(runs=1, flips=0)
    new = with_gaps(new, range(16)).assign(human=np.where(new.index < 16, "fail", ""))
    (change,) = gate(old, new, max_drop=0.02).against
    assert (change.decision, change.difference.value) == ("fail", pytest.approx(-0.08))


def test_a_dry_run_foresees_the_smallest_drop_without_a_call():
    asked = []

    def judge(item):
        asked.append(item)
        return "pass"

    old, new = (each.drop(columns="judge") for each in drawn(runs=1))
    result = gate(old, new, judge=judge, max_drop=0.02, dry_run=True)
    (one,) = result.forecasts
    assert (asked, one.prompts, one.runs, one.help) == ([], 200, 1, "runs")
    assert one.smallest_drop == pytest.approx(2.8 * np.sqrt(0.08 / 200), abs=0.012)
    assert "smallest drop that this suite can rule out" in said(result)


def test_a_dry_run_learns_the_noise_and_the_gaps_from_the_old_runs():
    old, new = drawn(abstentions=0.05)
    (one,) = gate(old, new, **FIXED, dry_run=True).forecasts
    later = gate(old, new, **FIXED).against[0].resolution
    assert (one.help, later.help, one.assumed_flips) == ("gap labels", "gap labels", None)
    assert one.smallest_drop == pytest.approx(later.smallest_drop, abs=0.01)


def test_markdown_quotes_no_reasoning_and_no_prompt_unless_verbose(cli):
    old, new = (
        each.rename(columns={"judge": "label"}).assign(judge="j", reasoning="It says SECRET.")
        for each in drawn(runs=1, drop=0.2)
    )
    score(old, rubric=RUBRIC)
    worse = gate("last", new, max_drop=0.02)
    labels = old[["id"]].assign(human=old["label"])
    validation = judgekit.validate(new.assign(split="dev"), human=labels, split="dev", report=False)
    preview = score(
        new[["input"]].assign(output="SECRET"), rubric=RUBRIC, judge="openai/gpt-4o", dry_run=True
    )
    for result in (worse, validation, preview):
        assert "SECRET" not in result.markdown() and "SECRET" in result.markdown(verbose=True)


def test_markdown_has_no_error_of_a_judge_and_no_value_of_a_column_that_nobody_named():
    def judge(item):
        raise RuntimeError(f"cannot grade SECRET {item['output']}")

    old, new = (
        each.assign(subject=np.where(each.index < 40, "SECRET", "other"))
        for each in drawn(runs=1, drop=0.2)
    )
    results = (
        score(new[:3].drop(columns="judge"), rubric=RUBRIC, judge=judge),
        gate(old, new, max_drop=0.02),
        judgekit.validate(new.assign(human=old["judge"]), report=False),
    )
    for result in results:
        assert "SECRET" not in result.markdown() and "SECRET" in result.markdown(verbose=True)
    reworded = results[0].model_copy(update={"reason": "SECRET, in any words"})
    assert "did not finish" in reworded.markdown() and "SECRET" not in reworded.markdown()
    assert "SECRET" in gate(old, new, max_drop=0.02, by="subject").markdown()


def test_a_shown_drop_in_a_criterion_that_no_gate_names_blocks_until_it_is_left_out():
    rubric = Rubric(name="r", criteria=(Criterion(name="right"), Criterion(name="kind")))
    old, new = (
        pd.concat(
            [each.assign(criterion="right", label="pass"), each.assign(criterion="kind")]
        ).assign(label=lambda rows: rows["label"].fillna(rows["judge"]), judge="j")
        for each in drawn(runs=1, drop=0.3)
    )
    named = {"rubric": rubric, "max_drop": {"right": 0.05}, "allow_inconclusive": True}
    blocked, left_out = gate(old, new, **named), gate(old, new, **named, ungated="kind")
    assert (blocked.exit_code, codes(blocked, "blocks")) == (3, {"ungated"})
    assert (left_out.decision, "ungated" in codes(left_out, "warning")) == ("pass", True)
    level = gate(old, old.assign(output="new " + old["output"]), **named)
    assert (level.decision, "ungated" in codes(level, "warning")) == ("pass", True)


def test_an_unpaired_file_that_was_cut_short_is_not_excused():
    old, new = drawn(runs=1)
    new = new.assign(input="other " + new["input"])
    assert [gate(old, each, **SHOWN_ONLY, unpaired=True).exit_code for each in (new, new[:3])] == [
        0,
        3,
    ]


def test_a_floor_that_is_blocked_does_not_read_as_a_pass():
    items = drawn(runs=1)[0]
    items = items.assign(human=items["judge"].where(items.index < 30, "insufficient"))
    result = score(items, rubric=RUBRIC, min={"score": 0.5})
    assert (result.decision, result.results[0].gate[0].decision) == ("inconclusive", "pass")
    assert "clears the floor" in said(result) and "Corrected: pass" not in said(result)


@pytest.mark.slow
def test_the_gate_meets_its_targets_on_noisy_suites():
    assert [one.subject for one in suites.study(40) if not one.holds] == []
