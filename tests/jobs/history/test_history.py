"""A history follows the certificates that one replaced, and joins only what can be compared."""

import json
import shutil
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from rich.console import Console

import judgekit
from judgekit.report.render.plots import score_lines
from tests.support.prebuilt import prebuilt
from tests.support.project import lenient, right, sums
from tests.support.serving import certify, edit, explained


def scored(certificate, judge, count=30, **options):
    items = sums(count, first=1000).drop(columns="human")
    options |= {"assume_error_rates": True, "report": False}
    return judgekit.score(items, certificate=certificate, judge=judge, **options)


def scores_in(certificate):
    entries = judgekit.history(certificate, report=False).entries
    return [entry for entry in entries if entry.event == "score"]


@prebuilt
def project():
    """Two scores and an audit under one judge, and then a score under another."""
    certificate = certify(right)
    runs = [scored(certificate, right), scored(certificate, right, 31)]
    judgekit.audit(certificate, sums(60), judge=right, report=False)
    certify(explained)
    scored(certify(right, name="c--other"), right)
    return certificate, [*runs, scored(certificate, explained, 32)]


@pytest.fixture
def replaced():
    return project()


def test_corrected_scores_are_joined_across_a_change_of_judge_and_raw_ones_never(replaced, cli):
    certificate, runs = replaced
    entries = cli("history", certificate, "--json", "--no-report").json["entries"]
    events = ["certificate", "score", "score", "audit", "certificate", "score"]
    assert [entry["event"] for entry in entries] == events
    assert [entry["judge_change"] for entry in entries[::4]] == [None, "another model"]
    scores = scores_in(certificate)
    assert [entry.run for entry in scores] == [run.run for run in runs]
    assert [entry.raw.value for entry in scores] == pytest.approx([20 / 30, 21 / 31, 22 / 32])
    assert [entry.corrected for entry in scores] == [run.results[0].corrected for run in runs]
    points = judgekit.history(certificate, report=False).points
    assert [list(line) for line in score_lines(points, "raw")] == [[0, 1], [2]]
    assert [list(line) for line in score_lines(points, "corrected")] == [[0, 1, 2]]


def test_the_table_the_file_and_the_page_tell_the_same(replaced, cli):
    certificate, runs = replaced
    outcome = cli("history", certificate, "--out", "history.csv")
    assert outcome.code == 0 and "3 scores, 1 audit and 1 change of judge" in outcome.out
    page = Path(outcome.out.rpartition("Report: ")[2].strip()).read_text()
    assert all(run.run in outcome.out and run.run in page for run in runs)
    assert "data:image/svg+xml" in page
    table = pd.read_csv("history.csv").dropna(subset="raw")
    assert table["raw_n"].tolist() == [30, 31, 32]
    assert table["corrected_low"].tolist() == pytest.approx(
        [r.results[0].corrected.low for r in runs]
    )
    for out in ("history.txt", certificate):
        assert cli("history", certificate, "--out", out).code == 2
    assert len(scores_in(certificate)) == 3


def test_predecessors_are_found_when_unnamed_or_renamed_and_missed_aloud(replaced):
    certificate, runs = replaced
    shutil.copy(certificate, "certificates/renamed.json")
    edit(certificate, replaces=None)  # as the first release wrote it
    for path in (certificate, "certificates/renamed.json"):
        assert [entry.run for entry in scores_in(path)] == [run.run for run in runs]
    (kept,) = Path("certificates/superseded").iterdir()
    assert len(scores_in(kept)) == 2
    kept.unlink()
    history = judgekit.history("certificates/renamed.json", report=False)
    assert len(history.entries) == 2 and "is missing" in history.warnings[0]


def test_validating_the_same_judge_again_loses_no_score_and_breaks_no_series():
    judge = "python:tests.support.project:right"
    certificate = certify(judge)
    scored(certificate, judge)
    certify(judge)
    scored(certificate, judge)
    entries = judgekit.history(certificate, report=False).entries
    assert [entry.raw_series for entry in entries if entry.raw] == [1, 1]
    assert entries[0].event == "certificate"


def test_drift_breaks_the_raw_series_and_casts_doubt_on_the_scores_before_it():
    answering = [right]

    def judge(item):
        return answering[0](item)

    certificate = certify(judge)
    doubted = scored(certificate, judge)
    answering[0] = lenient
    judgekit.audit(certificate, sums(60), judge=judge, report=False)
    scored(certificate, judge)
    scored(certificate, judge, uncalibrated=True)
    answering[0] = right
    scored(certify(judge), judge)
    before, refused, uncalibrated, after = scores_in(certificate)
    assert (refused.decision, refused.raw) == ("refused", None)
    assert (uncalibrated.raw.value, uncalibrated.raw_series) == (1.0, None)
    assert before.raw_series != after.raw_series
    assert before.corrected_series == after.corrected_series
    assert doubted.run in judgekit.history(certificate, report=False).warnings[0]


def test_a_certificate_without_scores_says_how_to_make_one_and_a_damaged_run_is_named(cli):
    certificate = certify()
    assert f"judgekit score ITEMS --certificate {certificate}" in cli("history", certificate).out
    run = scored(certificate, explained).run
    Path(".judgekit/runs", run, "result.json").write_text(json.dumps([]))
    assert run in cli("history", certificate, "--json").json["warnings"][0]


def test_a_long_history_fits_one_screen_with_its_runs_whole(replaced):
    history = judgekit.history(replaced[0], report=False)
    history = history.model_copy(update={"entries": history.entries * 5})
    history.show(Console(file=(text := StringIO()), width=80))
    out = text.getvalue()
    assert len(out.splitlines()) <= 24 and "of 30 events; the report has" in " ".join(out.split())
    assert all(run.run in out for run in replaced[1])
