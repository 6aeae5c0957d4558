"""Labels that are drawn week by week, and the alarms that rest on them."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import judgekit
from judgekit.cli import app
from judgekit.jobs.labels.sample import draw_sample
from judgekit.jobs.labels.weekly import monitor_run, serve_week
from judgekit.jobs.monitor.draws import read_draws
from judgekit.jobs.monitor.label_bets import UNUSED, up_to_stop
from judgekit.options import SampleOptions, ServeOptions
from judgekit.schema.errors import InputError
from judgekit.stats.betting import BLANK
from judgekit.store.certificates import read_certificate
from tests.support.labelling import Visitor, read_cells
from tests.support.monitoring import certify, codes, day, traffic, validate, watch
from tests.support.prebuilt import prebuilt

FOLDER = Path("judge.labels")


def week(number, **options):
    """The judge passes 90% of the items: all but those whose id ends in 90 to 99."""
    items = traffic([0.9] * 7, first=7 * number)
    items.assign(input="q " + items["id"], output="secret " + items["id"]).to_csv(
        "week.csv", index=False
    )
    return again(**options)


@prebuilt
def first_week():
    certify()
    week(0)


def again(**options):
    return watch("week.csv", "rows.csv", out="rows.csv", **options)


def as_judged(id_):
    return "pass" if int(id_.split("-")[1]) < 90 else "fail"


def half_missed(id_):
    return as_judged(id_) if int(id_.split("-")[1]) % 2 else "fail"


def label(answer, n=40, **options):
    drawn = draw_sample(SampleOptions("last", n=n, csv=True, **options))
    sheet = read_cells(Path(drawn.sheet))
    sheet.assign(label=sheet["id"].map(answer)).to_csv(drawn.sheet, index=False)
    return drawn


def watch_of(result, kind):
    return next(each for each in result.watches if each.kind == kind)


def test_labels_are_pooled_in_a_clone_that_has_only_the_rows_and_the_folder(tmp_path, monkeypatch):
    certify()
    for number in range(2):
        week(number)
        sheet = label(as_judged).sheet
        again()
        Path(sheet).unlink()
    assert not any("secret" in path.read_text() for path in FOLDER.iterdir())
    monkeypatch.setenv("JUDGEKIT_HOME", str(tmp_path / "elsewhere"))

    result = watch("rows.csv", min={"score": 0.8})

    weeks = [each for each in result.periods if each.labels]
    assert sum(each.labels for each in weeks) == weeks[-1].corrected.n == 80
    # Failures are drawn three times as often as their share, and the weights undo that.
    assert weeks[-1].corrected.value == pytest.approx(0.9)
    for kind in ("labels", "agreement"):
        calm = watch_of(result, kind)
        assert (calm.state, "40 labels a week" in calm.message) == ("calm", True)
        assert 0 < calm.detectable < 0.4


def test_failures_that_the_judge_cannot_see_raise_both_alarms_and_withdraw_it():
    first_week()
    label(as_judged)
    week(1)
    label(half_missed, n=100)
    shutil.copy("judge.json", "committed.json")

    result = again(min={"score": 0.8})

    alarms = {each.kind: each for each in result.alarms}
    assert (result.exit_code, {*alarms}) == (1, {"labels", "agreement"})
    assert {each.since for each in result.alarms} == {day(7)}
    assert alarms["labels"].after.low < 0.45 < alarms["labels"].after.high
    assert {(e.verdict, e.reference) for e in alarms["agreement"].items} == {("pass", "fail")}
    withdrawn = read_certificate(Path("judge.json")).withdrawn
    assert again().decision == "refused"
    assert read_certificate(Path("judge.json")).withdrawn == withdrawn
    with pytest.raises(InputError, match="older labels"):
        validate()

    # CI commits no withdrawal. The same labels then certify again, but clear nothing.
    shutil.copy("committed.json", "judge.json")
    validate()
    assert [each.kind for each in again().alarms] == ["agreement"]

    validate(labels=("pass", "pass", "fail"))
    assert [each.kind for each in again(min={"score": 0.8}).alarms] == ["labels"]
    assert f"--since {day(14)}" in alarms["labels"].restart_command
    assert week(2, min={"score": 0.8}, since=str(day(14))).alarms == ()


def test_labels_on_what_looks_wrong_are_named_and_withdraw_nothing():
    first_week()
    ids = pd.read_csv("week.csv")["id"]
    wrong = ids[ids.map(half_missed) != ids.map(as_judged)]
    pd.DataFrame({"id": wrong, "label": "fail"}).to_csv("flagged.csv", index=False)
    label(as_judged)

    result = again(human="flagged.csv", min={"score": 0.85})

    assert (result.alarms, "labels_not_drawn" in codes(result)) == ((), True)
    # On the drawn items among them, the blind labels stand.
    assert [p for p in result.periods if p.labels][-1].corrected.value == pytest.approx(0.9)


def test_a_sheet_with_only_the_failures_filled_raises_nothing():
    first_week()
    label(lambda id_: "fail" if as_judged(id_) == "fail" else "", n=100)
    result = again(min={"score": 0.85})
    assert (result.alarms, "draws_left_blank" in codes(result)) == ((), True)
    assert not any(each.corrected for each in result.periods)


@pytest.mark.parametrize(
    ("sheet", "used"),
    [("1.1...11", "1.1..."), ("....1", "..."), ("1" * 10 + "..", "1" * 10), ("11..", "11..")],
)
def test_blanks_count_until_the_rater_has_stopped(sheet, used):
    outcome = up_to_stop(np.array([BLANK if each == "." else 1 for each in sheet]))
    assert "".join(".1"[each == 1] for each in outcome[outcome != UNUSED].tolist()) == used


def test_one_raters_missing_sheet_leaves_the_others_labels_whole():
    first_week()
    label(as_judged, rater=["Ada", "Bo"], raters_per_item=1)
    result = again()
    assert sum(each.labels for each in result.periods) == 20
    assert "draws_left_blank" not in codes(result)


def test_a_sheet_that_is_still_blank_stops_nothing():
    first_week()
    result = again(human=label(lambda _: "").sheet)
    assert "have no labels yet" in watch_of(result, "agreement").message
    assert "sheet_unread" not in codes(result)


def test_labels_whose_draw_is_missing_are_refused_by_its_name():
    first_week()
    drawn = label(as_judged)
    again()
    Path(drawn.design).unlink()
    with pytest.raises(
        InputError, match=f"human-human.jsonl has labels.*{Path(drawn.design).name}"
    ):
        again()
    shutil.rmtree(FOLDER)
    with pytest.raises(InputError, match=f"{drawn.sheet} has labels.*{Path(drawn.design).name}"):
        again(human=drawn.sheet)


def test_a_sheet_that_was_drawn_for_another_job_is_only_named():
    first_week()
    drawn = draw_sample(SampleOptions("week.csv", n=20, csv=True))
    read_cells(Path(drawn.sheet)).assign(label="pass").to_csv(drawn.sheet, index=False)
    assert "labels_not_drawn" in codes(again(human=drawn.sheet))


def test_the_commands_in_a_summary_from_ci_draw_labels_in_a_fresh_clone(tmp_path, monkeypatch):
    certify()
    repeat, draw = re.findall("judgekit (monitor .*|labels .*)", week(0).markdown())[::-1]
    monkeypatch.setenv("JUDGEKIT_HOME", str(tmp_path / "clone"))
    with pytest.raises(InputError, match="first run its command here"):
        draw_sample(SampleOptions("last"))
    exits = [CliRunner().invoke(app, shlex.split(each)).exit_code for each in (repeat, draw)]
    assert (exits, len(read_draws(FOLDER)[0].ids)) == ([0, 0], 50)


def test_the_page_goes_on_with_its_draw_and_monitor_finds_the_labels():
    first_week()
    for done in range(2):
        session, *_ = serve_week(monitor_run("last"), ServeOptions("last"))
        assert sum(each.times_labelled() for each in session.queue) == done
        Visitor(None, session=session).label("pass")
    assert len(read_draws(FOLDER)) == 1
    assert sum(each.labels for each in again().periods) == 2


def test_an_audit_weights_a_sheet_that_comes_without_its_pool():
    labels = ["pass", "fail"] * 60
    pd.DataFrame({"id": range(120), "human": labels, "judge": labels}).to_csv(
        "old.csv", index=False
    )
    judgekit.validate("old.csv", name="./judge.json", report=False)
    week(0)
    drawn = label(half_missed, n=100)
    sheet = read_cells(Path(drawn.sheet))
    verdicts = sheet[["id"]].assign(judge=sheet["id"].map(as_judged))
    result = judgekit.audit("judge.json", human=drawn.sheet, verdicts=verdicts, report=False)
    agreed = (sheet["label"] == "pass").sum() / (verdicts["judge"] == "pass").sum()
    assert result.gate[0].metrics["agreement"].value == pytest.approx(0.1 + 0.9 * agreed)


def test_stored_draws_still_replay():
    certify()
    fixture = Path(__file__).parents[2] / "fixtures" / "format-1-weekly"
    shutil.copytree(fixture, FOLDER)
    assert [each.kind for each in week(0, min={"score": 0.8}).alarms] == ["labels", "agreement"]
