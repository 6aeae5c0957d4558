"""The terminal fits one screen, says what goes wrong in counts, and offers a step that runs."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import judgekit
from judgekit.jobs.reports import summarize
from judgekit.report.render.terminal import print_summary
from judgekit.schema.estimate import Difference
from judgekit.schema.judge import Instrument, Judge
from judgekit.schema.rubric import Rubric
from judgekit.schema.runs import ManifestJudge
from tests.report.examples import criterion, estimate, manifest, prose, terminal, validation
from tests.support.labelling import fill
from tests.support.project import RUBRIC, sums, write_sums


@pytest.fixture(autouse=True)
def narrow(workplace, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def write(*cells):
    """Each cell is a reference, a verdict and a number of items."""
    rows = [(human, judge) for human, judge, size in cells for _ in range(size)]
    pd.DataFrame(rows, columns=["human", "judge"]).rename_axis("id").to_csv("set.csv")
    return "set.csv"


def step(out):
    (line,) = [line for line in out.splitlines() if line.startswith("  judgekit ")]
    return shlex.split(line)[1:]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (
            [("fail", "fail", 13), ("fail", "pass", 21), ("pass", "fail", 2), ("pass", "pass", 84)],
            "Catches 13 of 34 failures; 2 false alarms in 86. - Insufficient evidence: 0 of 120",
        ),
        (
            [("a", "a", 30), ("b", "b", 20), ("b", "a", 4), ("tie", "tie", 5), ("tie", "a", 100)],
            "Picks the winner in 50 of 54 pairs and the loser in 4; gets 5 of 105 ties.",
        ),
        ([(5, 4, 35), (3, 1, 15), (4, 3, 35), (4, 2, 15)], "Scores 1.3 points below the raters"),
        (
            [("pass", "pass", 30), ("fail", "insufficient", 2), ("insufficient", "fail", 3)],
            "It answered 3 of the 3 that raters could not.",
        ),
    ],
)
def test_what_goes_wrong_is_said_in_counts(cli, cells, said):
    assert said in prose(cli("validate", write(*cells), "--no-report").out)


def test_skipping_most_bad_items_is_no_pass_and_a_few_gaps_cost_nothing(cli):
    good = ("pass", "pass", 900)
    skips = cli(
        "validate", write(good, ("fail", "fail", 25), ("fail", "insufficient", 75)), "--no-report"
    )
    assert skips.code == 1 and "without a verdict where the reference is fail" in prose(skips.out)
    honest = write(good, ("fail", "fail", 26), ("fail", "insufficient", 4))
    assert cli("validate", honest, "--no-report").code == 0


def test_the_interval_beside_a_threshold_is_the_one_that_decided():
    table = pd.DataFrame({"id": range(36), "human": ["pass", "fail"] * 18})
    judged = pd.concat(table.rename(columns={"human": "label"}).assign(judge=j) for j in "xy")
    result = judgekit.validate(human=table, verdicts=judged, report=False)
    check = result.results[0].gate[1]
    assert check.estimate.high < 0.1 < check.interval.high == pytest.approx(1 - 0.0125 ** (1 / 36))
    assert "0.0% [0.0, 11.5]" in result.markdown() and check.decision == "inconclusive"


def test_six_judges_on_four_criteria_fit_one_screen_and_the_best_owns_up():
    names = ("coherence", "consistency", "fluency", "relevance")
    rows = [criterion("fail", f"model-{number}", name) for number in range(6) for name in names]
    gap = Difference(
        first="model-1",
        second="model-0",
        criterion="relevance",
        metric="kappa",
        estimate=estimate(0.4, 0.3, 0.5),
        established=True,
    )
    failed = validation(*rows, differences=[gap])
    out = terminal(failed)
    assert len(out.splitlines()) <= 24 and "0.30 [0.15, 0.45]" in out and "model-0" in step(out)
    assert "model-0 comes closest. It is worse than model-1 on relevance." in prose(out)
    assert "Best on its weakest criterion" in terminal(failed, verbose=True)
    rows[7] = criterion("pass", "model-1", "relevance")
    result = validation(*rows, certifiable={"model-1": ["relevance"]})
    options = {"dataset": "set", "judge": [each.judge for each in result.judges]}
    rubric = Rubric(name="r", criteria=[{"name": name} for name in names])
    judge = ManifestJudge(
        instrument=Instrument(judge=Judge(model="a/b"), rubric=rubric), fingerprint=""
    )
    console = Console(width=80, color_system=None)
    with console.capture() as captured:
        print_summary(summarize(result, manifest(options=options, judges=[judge])), console)
    out = captured.get()
    assert len(out.splitlines()) <= 24 and "model-1 passes on relevance." in prose(out)


def test_the_step_after_a_pass_runs_as_printed(cli):
    out = cli("validate", write(("pass", "pass", 60), ("fail", "fail", 40)), "--no-report").out
    assert step(out)[0] == "score" and cli(*step(out), "--no-report").code == 0


def test_the_step_after_a_fail_names_the_judge_and_the_best_rubric():
    write_sums()
    Path("blind.yaml").write_text(RUBRIC.replace("sums", "blind").replace("input, ", ""))
    Path("half.py").write_text(
        "def judge(item):\n"
        "    n = int(item['input'].split()[0]) if 'input' in item else 1\n"
        "    return n % 9 != 0\n"
    )
    rubrics = ["blind.yaml", "sums/rubric.yaml"]
    result = judgekit.validate(
        "sums", judge="python:half:judge", rubric=rubrics, min={"kappa": 0.9}, report=False
    )
    assert " ".join(step(str(result))) == (
        "improve sums --rubric sums/rubric.yaml --judge python:half:judge --out sums-improved "
        "--min kappa=0.9"
    )


@pytest.mark.parametrize("follows", [True, False])
def test_extra_ratings_that_follow_disagreement_are_pointed_out(cli, follows):
    first, disputed = ["pass", "fail"] * 50, np.arange(100) < 12
    second = np.where(disputed, first[::-1], first)
    third = np.where(disputed if follows else np.arange(100) % 5 == 0, first, "")
    raters = {"ann": first, "bo": second, "cy": third}
    labels = pd.concat(
        pd.DataFrame({"id": range(100), "rater": r, "label": raters[r]}) for r in raters
    )
    labels[labels["label"] != ""].to_csv("human.csv", index=False)
    out = prose(cli("labels", "check", "--human", "human.csv").out)
    assert ("The first two agree on 88.0%" in out) == follows


def test_a_tie_that_is_a_flip_says_so_on_the_page():
    human = pd.DataFrame({"id": range(4), "label": [*"abab"]})
    verdicts = {"ab": ["a", "a", "tie", "b"], "ba": ["a", "b", "tie", "b"]}
    judged = pd.concat(human.assign(judge="j", order=o, label=verdicts[o]) for o in verdicts)
    page = judgekit.validate(human=human, verdicts=judged).report_path.read_text()
    assert page.count("its verdict changed with the order") == 1


def test_a_long_scale_is_told_in_near_misses_and_drawn_in_bands(cli):
    table = write((50, 60, 6), (95, 90, 6), (20, 31, 2), (20, 9, 2))
    out = cli("validate", table, "--scale", "0-100").out
    assert "within 10 points of the raters on 12 of 16 items" in " ".join(out.split())
    page = Path(out.rpartition("Report: ")[2].strip()).read_text()
    band = page.partition('<th scope="row">90 to 100</th>')[2].partition("</tr>")[0]
    assert re.findall(r">(\d+)</td>", band)[:10] == ["0"] * 9 + ["6"]


def rows_on_screen(out):
    return sum(-(-len(line) // 80) or 1 for line in out.splitlines())


def test_many_warnings_and_two_such_runs_fit_one_screen(cli):
    rng, size, ids = np.random.default_rng(0), 80, range(80)
    human, judges = [], []
    for about in ("clear", "correct", "polite"):
        truth = rng.random(size) < 0.7
        for name, noise in {"ann": 0.15, "bob": 0.15, "j1": 0.0, "j2": 0.1, "j3": 0.2}.items():
            labels = np.where(truth ^ (rng.random(size) < noise), "pass", "fail")
            rows = pd.DataFrame({"id": ids, "criterion": about, "label": labels})
            if name.startswith("j"):
                judges.append(rows.assign(judge=name)[int(name[1]) :])
            else:
                human.append(rows.assign(rater=name))
    Path("set").mkdir()
    pd.concat(human).to_csv("set/human.csv", index=False)
    pd.concat(judges).to_csv("set/judges.csv", index=False)
    pd.DataFrame({"id": ids, "group": np.arange(size) % 8}).to_csv("set/items.csv", index=False)
    result = judgekit.validate("set", report=False)
    out = cli("runs", "show").out
    assert rows_on_screen(out) <= 24
    assert "1 labelled item: 0; nor j2 for 2, j3 for 3." in prose(out)
    first, second, third = (row.contested for row in result.results[:3])
    assert f"clear: The raters split evenly on {first} of 80" in prose(out)
    assert second == third and f"Likewise correct and polite: {third}." in prose(out)
    checked = [cli("labels", "check", "set", *more).out for more in ([], ["--verbose"])]
    assert rows_on_screen(checked[0]) <= 24 and step(checked[0]) == [
        "labels",
        "check",
        "set",
        "--verbose",
    ]
    assert "Disputed items" in checked[1]
    assert "What these labels can show" in checked[1]
    compared = cli("runs", "show", result.run, result.run).out
    assert rows_on_screen(compared) <= 24 and "The best judge of each run" in compared


@pytest.mark.parametrize("others", [0, 30])
def test_copies_of_six_items_call_for_more_groups(cli, others):
    copies = pd.concat([sums(6)] * 20).assign(judge=lambda rows: rows["human"])
    copies["human"] = copies["human"].mask(np.arange(120) >= 60)
    unlabelled = sums(others, first=6).rename(columns={"human": "judge"})
    pd.concat([copies, unlabelled]).drop(columns="id").to_csv("set.csv", index=False)
    out = prose(cli("validate", "set.csv", "--no-report").out)
    assert "too few groups to tell" in out and "it takes items from more groups" in out
    assert ("judgekit labels sample" in out) == bool(others)


LIVE = ("--judge", "python:tests.support.project:right", "--no-report")


@pytest.mark.parametrize(
    "first",
    [
        ("validate", "sums", *LIVE, "--min", "kappa=0.99"),
        ("score", "sums/items.csv", *LIVE, "--uncalibrated", "--rubric", "sums/rubric.yaml"),
    ],
)
def test_a_sample_ends_on_the_command_that_repeats_its_run(cli, first):
    write_sums(count=40)
    pd.read_csv("sums/human.csv")[:10].to_csv("sums/human.csv", index=False)
    before = cli(*first, "--json").json
    drawn = cli("labels", "sample", "last", "--n", 20, "--csv", "--json").json
    fill(Path(drawn["sheet"]), lambda row: "pass")
    after = cli(*shlex.split(drawn["next_command"])[1:], "--no-report", "--json").json
    size = "n" if first[0] == "validate" else "labelled"
    old, new = before["results"][0], after["results"][0]
    assert new[size] == old[size] + 20
    assert [each["threshold"] for each in new["gate"]] == [one["threshold"] for one in old["gate"]]


def test_a_split_names_the_judge_that_was_tried(cli):
    write_sums(count=20)
    cli("validate", "sums", *LIVE)
    tune = f"  judgekit validate sums --judge {LIVE[1]} --split dev\n"
    assert tune in cli("labels", "split", "sums").out
