"""Whatever stops a release comes with a step, and its command does what the step says."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import judgekit
from judgekit.jobs.reports import summarize
from judgekit.jobs.score.next_command import with_next_command
from judgekit.options import ScoreOptions
from judgekit.report.blocks import shown
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from tests.support.prebuilt import prebuilt
from tests.support.settling import outputs

GOOD = np.arange(40) % 5 > 0
SCORE = "judgekit score new.csv --uncalibrated --rubric r.yaml"
GATE = f"{SCORE} --against old.csv --max-drop 0.3"
# Each blocker, and the part of its command that tells it from the one that was given.
BLOCKERS = {
    "unpaired": "--unpaired",
    "ungated": "--ungated kind",
    "items_unreached": "labels sample",
    **dict.fromkeys(
        ("too_many_unanswered", "hard_cases_unanswered", "failed_traces"), "--unanswered"
    ),
    **dict.fromkeys(
        (
            *("agreement_fell", "labels_may_be_stale", "labels_not_random", "labels_on_one_side"),
            *("labels_favour_a_system", "labels_were_fitted_on", "old_release_uncalibrated"),
            *("served_model_changed", "raw_score_fell", "raters_failed_these_outputs"),
        ),
        "labels sample",
    ),
    **dict.fromkeys(
        (
            *("single_runs", "stale_outputs", "stale_verdicts", "missing_items"),
            *("items_raters_could_not_score", "outputs_lost"),
        ),
        "judgekit score new.csv",
    ),
}


@prebuilt
def releases():
    Path("r.yaml").write_text("name: r\ncriteria:\n- {name: right, question: Is it right}")
    outputs(GOOD).to_csv("old.csv", index=False)
    outputs(GOOD, wording="new").to_csv("new.csv", index=False)
    options = {"uncalibrated": True, "rubric": "r.yaml", "against": "old.csv", "max_drop": 0.3}
    judgekit.score("new.csv", **options, report=False)
    return ScoreOptions("new.csv", **options)


def paste(cli, command):
    words = shlex.split(command)[1:]
    return cli(*words, *["--no-report"] * (words[0] == "score"))


def commands(result):
    return [step.command for step in shown(summarize(result, result._manifest).steps)]


def test_every_blocker_has_a_step_with_a_command():
    options, result = releases(), judgekit.load_run()
    for code, part in BLOCKERS.items():
        blocker = Finding.blocker(code, "Something is wrong.", criterion="kind")
        blocked = updated(result, decision="inconclusive", findings=(blocker,), gaps=1)
        assert part in commands(with_next_command(blocked, options, can_settle=True))[-1], code


def test_that_list_has_every_blocker():
    made = r'(?:Finding\.blocker|Finding\.blocker if .*Finding\.warning\))\(\s*"(\w+)"'
    files = (Path(judgekit.__file__).parent / "jobs/score").rglob("*.py")
    codes = {code for path in files for code in re.findall(made, path.read_text())}
    assert len(codes) > 10 and codes <= BLOCKERS.keys()


@pytest.mark.parametrize(
    ("command", "new", "code", "then"),
    [
        (f"{GATE} --fixed-suite", None, 3, ["PASS"]),
        (GATE, outputs(GOOD, wording="new").assign(judge="insufficient"), 3, [".xlsx"]),
        (f"{SCORE} --min score=0.5", None, 3, [".xlsx"]),
        (f"{SCORE} --min score=0.5", outputs(GOOD, human="fail"), 1, ["FAIL"]),
        (f"{SCORE} --against last --max-drop 0.3", None, 1, ["score"]),
    ],
    ids=["single runs", "gaps", "open floor", "failed floor", "wrong last"],
)
def test_the_commands_work_when_pasted(cli, command, new, code, then):
    releases()
    if new is not None:
        new.to_csv("new.csv", index=False)
    assert paste(cli, command).code == code
    for step, said in zip(commands(judgekit.load_run()), then, strict=True):
        outcome = paste(cli, step)
        assert (outcome.code, said in outcome.out) == (int(said == "FAIL"), True), outcome


@pytest.mark.parametrize("new", [outputs(GOOD & False, wording="new"), outputs(GOOD)[16:]])
def test_outputs_that_fell_or_are_missing_are_scored_again_once_put_right(cli, new):
    releases()
    whole = Path("new.csv").read_text()
    new.to_csv("new.csv", index=False)
    assert paste(cli, GATE).code in (1, 3)
    again, *meant = commands(judgekit.load_run())
    assert paste(cli, again).code in (1, 3), "by itself, it waives nothing"
    assert all("Saved the baseline" in paste(cli, each).out for each in meant)
    Path("new.csv").write_text(whole)
    assert paste(cli, again).code == 0


def test_another_judges_baseline_is_saved_again(cli):
    releases()
    outputs(GOOD).rename(columns={"judge": "judge_other"}).to_csv("theirs.csv", index=False)
    judgekit.score(
        "theirs.csv", uncalibrated=True, rubric="r.yaml", save_baseline="b.csv", report=False
    )
    gate = GATE.replace("old.csv", "b.csv")
    assert paste(cli, gate).code == 1
    (saving,) = commands(judgekit.load_run())
    assert [paste(cli, each).code for each in (saving.replace("OLD_OUTPUTS", "old.csv"), gate)] == [
        0,
        0,
    ]


def test_the_first_screen_has_the_question():
    releases()
    assert "Question: Is it right" in str(judgekit.load_run())
