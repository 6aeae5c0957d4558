"""What commit 9831fb8 stored still opens, and its flags, keywords and JSON keys are still there."""

import inspect
import json
import shutil
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

import judgekit
from judgekit.cli import app
from judgekit.store.cache import ReplyCache
from tests.support.released import is_removed, losses

PROJECT = Path(__file__).parent / "fixtures/format-1-9831fb8"
FLAGS, KEYWORDS, KEYS, RUNS = (
    json.loads((PROJECT / f"pinned/{name}.json").read_text())
    for name in ("flags", "keywords", "keys", "runs")
)
EXACT = "python:pinned_judges:exact"
QUIET = {"trust": True, "report": False}


@pytest.fixture(autouse=True)
def project(workplace, monkeypatch):
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    monkeypatch.setenv("JUDGEKIT_HOME", "home")


@pytest.mark.parametrize("name", FLAGS)
def test_every_flag_keeps_its_default_and_its_kind(name):
    command = get_command(app)
    for word in name.split():
        command = command.commands[word]
    flags = {
        each.metavar if each.param_type_name == "argument" else flag: {
            "default": None if each.default is None else str(each.default),
            "repeats": bool(each.multiple or each.nargs == -1),
            "switch": bool(getattr(each, "is_flag", False)),
        }
        for each in command.params
        for flag in (each.opts[0], *each.secondary_opts)
    }
    if name == "audit":  # its dataset is the last of the words that name certificates
        flags["DATASET"] = flags["CERTIFICATE"]
    flags.setdefault("DATASET", flags.get("DATASET|RUN"))
    lost = losses(flags, FLAGS[name])
    assert [each for each in lost if not each.endswith("repeats: False became True")] == []


@pytest.mark.parametrize("job", KEYWORDS)
def test_every_python_keyword_is_still_taken(job):
    parameters = inspect.signature(getattr(judgekit, job)).parameters
    assert set(KEYWORDS[job]) <= set(parameters)


def key_paths(value, prefix=""):
    if isinstance(value, list):
        for entry in value:
            yield from key_paths(entry, prefix)
    elif isinstance(value, dict):
        for key, entry in value.items():
            yield prefix + key
            yield from key_paths(entry, f"{prefix}{key}.")


def test_every_json_key_is_still_printed(cli):
    shown = [cli("runs", "show", run, "--json").json for run in stored_runs()]
    printed = {job: [each for each in shown if each["command"] == job] for job in KEYS}
    printed["runs show"] = [
        cli("runs", "show", RUNS[first], RUNS[second], "--json").json
        for first, second in (("old", "new"), ("dev", "edit"))
    ]
    for name, *arguments in (
        ("runs list",),
        ("history", "certificates/exact.json", "--no-report"),
        ("labels check", "sums"),
        ("labels sample", "sums", "--n", 3),
        ("labels split", "sums", "--force"),
    ):
        printed[name] = cli(*name.split(), *arguments, "--json").json
    lost = {name: set(keys) - set(key_paths(printed[name])) for name, keys in KEYS.items()}
    assert [key for keys in lost.values() for key in keys if not is_removed(key)] == []


def stored_runs():
    return sorted(path.parent.name for path in Path("home/runs").glob("*/result.json"))


def test_every_run_opens_whole(cli):
    assert len(stored_runs()) == 12
    for run in stored_runs():
        written = json.loads(Path("home/runs", run, "result.json").read_text())
        shown = judgekit.load_run(run)
        if written["command"] == "validate":  # its reasons are stored apart
            shown = shown.without_reasoning()
        assert losses(shown.model_dump(mode="json"), written) == []
        assert len(shown.verdicts()) >= 30
        assert cli("runs", "show", run).code == 0


@pytest.mark.parametrize("name", ["fitted", "panel", "cascade"])
def test_a_judge_that_improve_wrote_keeps_its_certificate(name):
    path = f"certificates/{name}.json"
    scores = judgekit.score("new.csv", certificate=path, judge=f"{name}/judge.yaml", **QUIET)
    assert scores.calibrated
    assert scores.fingerprint == json.loads(Path(path).read_text())["fingerprint"]
    assert judgekit.audit(path, **QUIET).decision == "stable"


def test_batch_tickets_still_name_their_batch():
    with closing(ReplyCache("home/cache.sqlite")) as cache:
        tickets = cache.scoped("").tickets()
    assert len(tickets) == RUNS["batch"]["size"]
    assert {ticket.batches for ticket in tickets.values()} == {tuple(RUNS["batch"]["ids"])}


def test_the_ledger_still_counts_its_look_and_a_design_its_sample():
    labels = ["sums/human.csv", "sheet.csv"]
    result = judgekit.validate("sums", judge=EXACT, human=labels, baseline_runs=1, report=False)
    assert result.attempts.judges_tried == 4
    assert result.judges[0].look == 2
    assert any("6 of its 6 items are labelled" in note for note in result.notes)


def test_dev_items_are_still_left_out_without_their_split():
    split = pd.read_csv("sums/split.csv")
    Path("sums/split.csv").unlink()
    result = judgekit.validate("sums", judge=EXACT, dry_run=True)
    assert result.left_out == (split["split"] == "dev").sum() > 0


@pytest.mark.parametrize("old", ["rows.csv", RUNS["old"]])
def test_old_rows_still_gate_a_release(old):
    asked = {"certificate": "certificates/exact.json", "against": old, "max_drop": 0.02}
    (change,) = judgekit.score("new.csv", **asked, **QUIET).against
    assert (change.paired, change.worse, change.before.value) == (True, 6, pytest.approx(2 / 3))


def test_changed_items_and_reasons_are_still_shown():
    assert "It is many." in judgekit.load_run(RUNS["new"]).write_report().read_text()
    assert "It looks fine." in judgekit.load_run(RUNS["replacement"]).write_report().read_text()
    (edit,) = judgekit.load_run(RUNS["edit"]).against
    assert {item.reasoning for item in edit.fixed} == {"By addition."}


def test_a_judge_that_failed_on_fresh_labels_is_not_certified_on_the_old_ones(cli):
    refused = cli("validate", "recorded.csv", "--name", "recorded")
    assert (refused.code, "failed on fresh labels" in refused.err) == (2, True)


def test_an_audit_without_changed_rows_shows_and_forgets_the_items_in_its_result(cli):
    run = Path("home/runs", RUNS["replacement"])
    first, second, *_ = pd.read_json(run / "changed.jsonl", lines=True)["id"]
    (run / "changed.jsonl").unlink()
    assert f">{first}<" in judgekit.load_run(run.name).write_report().read_text()
    assert cli("runs", "forget", "--item", first).code == 0
    assert f'"{first}"' not in (run / "result.json").read_text()
    page = (run / "report.html").read_text()
    assert (f">{first}<" in page, f">{second}<" in page) == (False, True)
