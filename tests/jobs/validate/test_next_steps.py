"""Every result that is no pass ends on a command that works when pasted, and asks for what fits."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import typer

import judgekit
from judgekit.jobs.labels.check import check_labels
from judgekit.jobs.reports import summarize
from judgekit.options import CheckOptions
from judgekit.report.blocks import shown
from judgekit.store.runs import Run
from tests.support.labelling import SINGLE, Visitor, fill

P, F = "pass", "fail"
GOOD = [(P, P, 70), (F, F, 40)]
POOR = [(P, P, 25), (F, P, 15), (P, F, 10), (F, F, 10)]
CLOSE = [(P, P, 36), (F, P, 4), (P, F, 4), (F, F, 16)]
AT_ODDS = [(f"{P} {F}", P, 25), (f"{F} {P}", F, 25), (f"{P} {P}", P, 30), (f"{F} {F}", P, 10)]
IN_DOUBT = [(f"{P} {P} {P}", P, 14), (f"{P} {P} {F}", P, 19), (f"{F} {F} {F}", F, 7)]
UNLABELLED = [("", P, 130), ("", F, 70)]


def write(*cells, texts=True, rubric=SINGLE, **columns):
    """A cell is each rater's label, the verdict and a number of items. Columns are by place."""
    rows = [(labels.split(), verdict) for labels, verdict, size in cells for _ in range(size)]
    items = pd.DataFrame({"id": [f"i{place}" for place in range(len(rows))]})
    columns |= {"input": "Sum {}?".format, "output": "It is {}.".format} if texts else {}
    human = [
        (f"i{place}", f"r{rater}", label)
        for place, (labels, _) in enumerate(rows)
        for rater, label in enumerate(labels)
    ]
    verdicts = items.assign(judge="j", label=[verdict for _, verdict in rows])
    Path("set").mkdir()
    items = items.assign(**{name: items.index.map(of) for name, of in columns.items()})
    items.to_csv("set/items.csv", index=False)
    pd.DataFrame(human, columns=["id", "rater", "label"]).to_csv("set/human.csv", index=False)
    verdicts[verdicts["label"] != ""].to_csv("set/judges.csv", index=False)
    Path("set/rubric.yaml").write_text(rubric)
    Path("set/dataset.yaml").write_text("rubric: rubric.yaml\n")


@pytest.fixture
def paste(cli, monkeypatch):
    """Runs a command. The labelling page ends as soon as it would be served."""

    def stop(*_):
        raise typer.Exit(0)

    def run(command):
        words = shlex.split(command)[1:]
        outcome = cli(*words, *(["--no-report"] if words[0] != "labels" else []))
        assert outcome.code in (0, 1, 3), outcome.err
        return outcome

    monkeypatch.setattr("judgekit.labeling.app.serving", stop)
    return run


def validated(**options):
    result = judgekit.validate("set", report=False, **options)
    steps = shown(summarize(result, Run.find(result.run).read_manifest()).steps, verbose=False)
    return result, steps


def split(place):
    return "dev" if place % 3 == 0 else "test"


def always(item):
    return True


def unreadable(item):
    return "perhaps"


def live(judge):
    return {"judge": f"python:{__name__}:{judge.__name__}"}


UNBLOCKED = {
    "a fail": (POOR, {}, live(always), "fail", "improve set"),
    "a fail of bare verdicts": (POOR, {}, {}, "fail", "validate set --judge recorded/j"),
    "a fail on few labels": ([(P, P, 15), (F, P, 20)], {}, live(always), "fail", "validate"),
    "too few labels": ([*CLOSE, *UNLABELLED], {}, {}, "inconclusive", "labels sample set"),
    "no texts": ([*CLOSE, *UNLABELLED], {"texts": False}, {}, "inconclusive", "validate set"),
    "few items left": ([(P, P, 30), ("", F, 9)], {}, {}, "inconclusive", "--n 9"),
    "no item left": (CLOSE, {}, {}, "inconclusive", "validate set"),
    "few groups": (CLOSE, {"group": lambda place: place % 4}, {}, "inconclusive", "validate set"),
    "absent verdicts": ([*GOOD, (P, "", 26), (F, "", 14)], {}, {}, "fail", "--judged-only"),
    "unusable replies": (POOR, {}, live(unreadable), "fail", "validate set"),
    "reversed verdicts": ([(P, F, 25), (F, P, 15)], {}, {}, "fail", "validate set"),
    "balanced labels on dev": (
        [(P, P, 54), (F, P, 18), (P, F, 18), (F, F, 54)],
        {"split": split},
        {"split": "dev"},
        "inconclusive",
        "--against last",
    ),
}


@pytest.mark.parametrize("case", UNBLOCKED)
def test_each_decision_has_a_step(case, paste):
    cells, columns, options, decision, words = UNBLOCKED[case]
    write(*cells, **columns)
    result, (step,) = validated(**options)
    assert result.decision == decision and words in step.command
    if not re.fullmatch(r"judgekit validate set --judge \S+", step.command):  # that has just run
        paste(step.command)


BLOCKED = {
    "empty_gate": (GOOD, {"rubric": f"{SINGLE}gate: {{min: {{}}, max: {{}}}}"}, {}, "kappa=0.6"),
    "labels_look_balanced": (
        [(P, P, 60), (F, F, 60), ("", P, 100)],
        {},
        {},
        "--sampling random",
    ),
    "many_set_aside": ([*GOOD, ("ambiguous", P, 30)], {}, {}, "set_aside_rate=0.35"),
    "unlabelled_verdict": (
        [*GOOD, ("", P, 20), ("", "insufficient", 5)],
        {},
        {"sampling": "by-verdict"},
        "labels sample set",
    ),
    "test_near_dev": (
        GOOD,
        {"split": split, "group": lambda place: place // 2},
        {},
        "labels split",
    ),
    "judged_only_skewed": ([*GOOD, (F, "", 40)], {}, {"judged_only": True}, "validate set"),
    "noisy_raters": (AT_ODDS, {}, {}, "labels check set"),
    "raters_in_doubt": (IN_DOUBT, {}, {}, "labels check set"),
}


@pytest.mark.parametrize("code", BLOCKED)
def test_each_blocker_has_a_step(code, paste):
    cells, columns, options, words = BLOCKED[code]
    write(*cells, **columns)
    result, steps = validated(**options)
    assert result.blockers[0].code == code and words in steps[0].command
    for step in steps if code != "raters_in_doubt" else ():  # which has noisy_raters' command
        out = paste(step.command).out
        assert "validate" not in step.command or "Blocks a pass" not in out


def test_forgotten_sampling_is_said_again(paste):
    write(*GOOD)
    validated(sampling="by-label")
    result, (step,) = validated()
    assert result.blockers[0].code == "sampling_forgotten" and paste(step.command).code == 0


def test_items_that_came_after_every_sample_and_a_changed_question_have_steps(paste):
    write(("", P, 40), ("", F, 20))
    paste("judgekit labels sample set --n 60 --csv")
    fill(next(Path("set").glob("human-*.csv")), lambda row: P if int(row["id"][1:]) < 40 else F)
    with Path("set/items.csv").open("a") as items:
        items.writelines(f"n{place},New {place}?,Yes.\n" for place in range(30))
    result, (step,) = validated()
    assert result.blockers[0].code == "items_unreached" and "--n 30" in step.command
    Path("set/rubric.yaml").write_text(SINGLE.replace("right?", "neat?"))
    result, (again,) = validated()
    assert (result.blockers[0].code, again.command) == ("question_changed", "judgekit validate set")
    paste(step.command)


def test_raters_who_disagree_on_other_items_come_before_a_judge_that_fails(paste):
    write(*POOR, *AT_ODDS)
    for name in ("items", "judges"):
        pd.read_csv(f"set/{name}.csv")[:60].to_csv(f"set/{name}.csv", index=False)
    human = pd.read_csv("set/human.csv")
    human.loc[:20, "rater"] = "r1"
    human.to_csv("set/human.csv", index=False)
    result, (step,) = validated(**live(always))
    assert result.decision == "fail" and "The raters agree too little" in str(result).split("\n")[1]
    assert step.command == check_labels(CheckOptions("set")).next_command
    assert "The raters agree too little" in paste(step.command).out


def test_poor_raters_on_one_criterion_leave_the_judge_to_be_tuned_on_the_other():
    rows = [(n, name) for n in range(60) for name in ("facts", "tone")]
    human = [
        {"id": n, "criterion": name, "rater": f"r{r}", "label": 1 + (n + r * (name == "tone")) % 3}
        for n, name in rows
        for r in range(2)
    ]
    verdicts = [{"id": n, "criterion": name, "judge": "j", "label": 2} for n, name in rows]
    said = str(judgekit.validate(human=human, verdicts=verdicts, report=False))
    assert said.index("Tune it") < said.index("On tone, fix the rubric too")


def test_bare_verdicts_of_several_judges_are_tried_as_a_panel(paste):
    write(*POOR)
    verdicts = pd.read_csv("set/judges.csv")
    pd.concat([verdicts, verdicts.assign(judge="k", label=P)]).to_csv("set/judges.csv", index=False)
    _, (step,) = validated()
    assert step.command == "judgekit improve set --out set-improved"
    paste(step.command)


def test_labels_from_the_page_are_added_to_on_the_page(paste):
    write(*UNLABELLED)
    rater = Visitor("set")
    for _ in range(12):
        rater.label(P if int(rater.input[4:-1]) < 130 else F)
    _, (step,) = validated()
    assert step.command == "judgekit labels serve set --judge recorded/j"
    paste(step.command)


def by_number(item):
    """Fails the last 20 of 60 items, of which the raters failed 14."""
    return int(item["input"][4:-1]) < 40


@pytest.mark.parametrize(
    ("judge", "words"), [(live(by_number), "--judge JUDGE"), ({}, "--judge recorded/j")]
)
def test_a_judge_that_falls_short_is_not_labelled_on_where_that_would_not_decide(judge, words):
    write((P, P, 34), (F, P, 6), (P, F, 6), (F, F, 14), ("", P, 200))
    result, (step,) = validated(**judge)
    assert result.results[0].metrics["kappa"].value == pytest.approx(0.55)
    assert "falls short, though on so few labels" in " ".join(str(result).split())
    assert "the other 200 items is unlikely to decide it" in step.text
    assert step.command == f"judgekit validate set {words}"


def test_an_incomplete_run_is_resumed_with_all_its_judges(paste):
    write(*POOR)
    Path("flaky.py").write_text("import os\ndef judge(item):\n    return bool(os.stat('up'))\n")
    result, (step,) = validated(judge=["python:flaky:judge", "recorded/j"])
    Path("up").touch()
    assert result.decision == "incomplete" and "2 judges" in paste(step.command).out


@pytest.mark.parametrize(("singles", "fix"), [(0, "Sharpen the rubric."), (9, "label more items.")])
def test_a_second_rater_is_asked_for_only_where_one_is_lacking(singles, fix):
    write(*IN_DOUBT, (P, P, singles))
    assert validated()[0].blockers[0].message.endswith(fix)


TWICE = [(f"{P} {P}", P, 70), (f"{F} {F}", F, 40)]
CHECKED = {
    "one rater": (GOOD, "label 50 of the 110 items", "serve set --overlap"),
    "one rater on few": ([(P, P, 22), (F, F, 18)], "label the 40 items", "serve set --overlap"),
    "few pairs": ([*GOOD, (f"{P} {P}", P, 5), (f"{F} {F}", F, 3)], "110 other", "--overlap"),
    "few labels": ([(P, P, 4), (F, F, 2), ("", P, 9)], "Label more items", "serve set"),
    "few items": ([(P, P, 4), (F, F, 2)], "Add more items", "check set"),
    "one label only": ([(P, P, 40), ("", P, 9)], "Label more items", "serve set"),
    "disputes": ([*TWICE, (f"{P} {F}", P, 5)], "disputed item", "serve set"),
    "noisy raters": (AT_ODDS, "Sharpen the rubric", "serve set"),
    "raters in doubt": (IN_DOUBT, "Sharpen the rubric", "serve set"),
    "sound labels": (TWICE, "Compare the judge", "validate set"),
}


@pytest.mark.parametrize(
    ("case", "texts"),
    [
        *((case, True) for case in CHECKED),
        *((c, False) for c in ("one rater", "disputes", "noisy raters")),
    ],
)
def test_each_state_of_the_labels_has_a_step(case, texts, paste):
    cells, said, words = CHECKED[case]
    write(*cells, texts=texts)
    result = check_labels(CheckOptions("set"))
    command = result.next_command
    assert said in result.steps[0].text and command in [step.command for step in result.steps]
    assert words in command if texts else "serve" not in command
    if case in ("few pairs", "few labels", "noisy raters", "sound labels"):  # each command once
        paste(command)
