"""Whatever keeps `improve` from a pass, its first step is a command that helps."""

from pathlib import Path

import numpy as np
import pandas as pd

import judgekit
from tests.jobs.improve.test_improve import erring, improve, recorded
from tests.support.pasting import commands, paste
from tests.support.project import sums, write_sums

RIGHT = "python:tests.support.project:right"


def unreliable(item):
    if Path("outage").exists():
        raise ConnectionError("down")
    return int(item["input"].split()[0]) % 3 != 0


def test_after_a_fail_the_other_recorded_judges_are_tried(cli):
    failed = improve(recorded(100, coin=erring(0.5), good=erring(0)), judge="recorded/coin")
    assert failed.decision == "fail" and failed.judge_file not in " ".join(commands(failed))
    assert [paste(cli, failed)[key] for key in ("decision", "judge")] == ["pass", "good"]


def test_after_a_fail_with_nothing_left_another_judge_is_named(cli):
    failed = improve(recorded(100, coin=erring(0.5)), judge="recorded/coin", baseline_runs=1)
    assert failed.decision == "fail" and "JUDGE is a model" in " ".join(str(failed).split())
    assert paste(cli, failed, JUDGE=RIGHT)["decision"] == "pass"


def test_after_a_failed_cascade_the_expensive_judge_is_improved(cli):
    folder = recorded(100, cheap=erring(0.5), dear=erring(0.4))
    failed = improve(folder, judge="recorded/cheap", escalate_to="recorded/dear")
    tuned = paste(cli, failed)
    assert (failed.decision, tuned["first_judge"], tuned["margin"]) == ("fail", "dear", None)


def test_the_new_judge_is_certified_on_the_criteria_that_it_passes(cli):
    human = np.arange(150) % 5 + 1
    table = pd.DataFrame({"id": range(150), "human": human})
    scores = {"tone": np.take([1, 1, 2, 3, 3], human - 1), "facts": np.arange(150) % 3 + 1}
    rows = (table.assign(criterion=name, judge=given) for name, given in scores.items())
    pd.concat(rows).to_csv("set.csv", index=False)
    failed = improve("set.csv")
    certified = paste(cli, failed)
    (row,) = certified["results"]
    assert (failed.decision, certified["decision"], row["criterion"]) == ("fail", "pass", "tone")
    assert (row["judge"], row["n"]) == (failed.judge, failed.test_items)
    # Its own dataset, on which it was tuned, would flatter it.
    assert commands(judgekit.load_run())[0].startswith("judgekit score OUTPUTS --certificate")


def test_too_few_labels_lead_to_more_or_to_another_judge(cli):
    folder = recorded(400, close=erring(0.12))
    labels = pd.read_csv(folder / "human.csv")
    labels[:80].to_csv(folder / "human.csv", index=False)
    unsure = improve(folder, judge="recorded/close")
    assert unsure.decision == "inconclusive"
    assert commands(unsure)[0].startswith("judgekit labels sample sums")
    assert cli(*commands(unsure)[0].split()[1:]).code == 0

    sums(80).assign(judge=pd.read_csv(folder / "judges.csv")["label"][:80]).to_csv("all.csv")
    options = {"rubric": folder / "rubric.yaml", "baseline_runs": 1}
    unsure = improve("all.csv", judge="recorded/judge", **options)
    assert (unsure.decision, paste(cli, unsure, JUDGE=RIGHT)["decision"]) == (
        "inconclusive",
        "pass",
    )


def test_raters_who_disagree_are_looked_at_first(cli):
    rng, table = np.random.default_rng(0), sums(100)
    said = (np.where(rng.random(100) < 0.5, "pass", "fail") for _ in range(3))
    rows = (table[["id"]].assign(rater=f"r{n}", label=each) for n, each in enumerate(said))
    pd.concat(rows).to_csv(recorded(100, mine=erring(0)) / "human.csv", index=False)
    (command,) = commands(improve("sums"))
    assert command.startswith("judgekit labels check")
    assert cli(*command.split()[1:]).code in (0, 1, 3)


def test_an_incomplete_run_is_resumed(cli):
    write_sums(count=80)
    Path("outage").touch()
    stopped = improve("sums", judge=f"python:{__name__}:unreliable", retries=0, baseline_runs=1)
    Path("outage").unlink()
    assert (stopped.decision, paste(cli, stopped)["decision"]) == ("incomplete", "pass")
