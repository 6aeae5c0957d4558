"""Every kind of file in `tests/fixtures/format-1-project` opens whole, and does its job."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.jobs.dev_items import ever_dev
from judgekit.schema.dataset import Sources
from judgekit.schema.ledger import DevHistory, Ledger
from judgekit.schema.runs import Manifest
from judgekit.schema.sample_design import SampleDesign
from judgekit.store.cache import ReplyCache
from judgekit.store.certificates import read_certificate
from judgekit.store.files import read_stored
from judgekit.store.own_output import is_edited
from judgekit.store.runs import Run
from tests.support.released import losses

PROJECT = Path(__file__).parents[1] / "fixtures/format-1-project"
BOTH = ["certificates/correct.json", "certificates/polite.json"]
QUIET = {"trust": True, "report": False}


@pytest.fixture(autouse=True)
def project(workplace, monkeypatch):
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    monkeypatch.setenv("JUDGEKIT_HOME", "home")


def lost(model, path):
    return losses(model.model_dump(mode="json"), json.loads(Path(path).read_text()))


@pytest.mark.parametrize(
    ("pattern", "model", "files"),
    [
        ("certificates/ledger/attempt-*.json", Ledger, 3),
        ("certificates/ledger/dev-*.json", DevHistory, 1),
        ("home/ledger.json", Ledger, 1),
        ("home/runs/*/manifest.json", Manifest, 6),
        ("more/sample-*.json", SampleDesign, 1),
    ],
)
def test_no_field_is_lost(pattern, model, files):
    found = [lost(read_stored(path, model, "file"), path) for path in Path().glob(pattern)]
    assert found == [[]] * files


def test_certificates_keep_their_fields_and_fingerprints():
    read = {path.stem: read_certificate(path) for path in Path("certificates").glob("*.json")}
    for name, each in read.items():
        assert lost(each, f"certificates/{name}.json") == []
        assert each.instrument.fingerprint == each.fingerprint
    assert read["correct"].dataset.columns == {"human": ["ann", "bo"]}
    assert read["polite"].instrument.rubric.left_out == ("brief",)
    cascade = read["cascade"]
    assert cascade.audits[0].found_change and cascade.endpoints and cascade.baseline.runs[0].members
    assert not is_edited(text := Path("cascade.yaml").read_text()) and is_edited(f"# Mine\n{text}")


def test_every_run_opens_with_its_tables():
    commands = []
    for run in Run.all():
        result = judgekit.load_run(run.id)
        assert lost(result, run.folder / "result.json") == []
        assert run.read_manifest().rows == {n: len(run.read_rows(n)) for n in run.count_rows()}
        commands.append(result.command)
    assert commands == ["validate", "validate", "audit", "score", "score", "monitor"]


def test_the_certificates_audit_and_the_baseline_pairs_with_a_release():
    audits = judgekit.audit(BOTH, **QUIET).audits
    assert [(each.decision, each.anchors) for each in audits] == [("stable", 30)] * 2
    gate = {"against": "baseline.jsonl", "max_drop": 0, "fixed_suite": True}
    scored = judgekit.score("new.csv", certificate=BOTH, **gate, **QUIET)
    stored = judgekit.load_run(Run.all()[4].id)
    assert scored.calibrated and scored.against == stored.against != ()


def test_a_clone_knows_the_attempts_and_the_dev_items_from_the_ledgers_files():
    shutil.rmtree("home")
    Path("more/split.csv").unlink()
    assert ever_dev(load_dataset(Sources("more"))).sum() == 5
    options = {"columns": {"human": ["ann", "bo"]}, "rubric": "correct.yaml", "report": False}
    other = judgekit.validate("sums.csv", judge="python:sum_judges:polite", **options)
    assert other.attempts.judges_tried == 2


def test_the_sheets_of_two_raters_and_a_label_from_the_page_are_read():
    labels = load_dataset(Sources("more")).labels
    assert labels["rater"].value_counts().to_dict() == {"Ann": 3, "Bo": 3, "Cy": 1}


def test_cached_replies_keep_their_stamps_and_times():
    with closing(sqlite3.connect("home/cache.sqlite")) as database:
        rows = database.execute("SELECT scope, key, reply FROM replies").fetchall()
    with closing(ReplyCache("home/cache.sqlite")) as cache:
        read = [cache.scoped(scope).get(key, "item") for scope, key, _ in rows]
    assert [each.model_dump(mode="json", exclude_unset=True) for each in read] == [
        json.loads(reply) for *_, reply in rows
    ]
    assert read and all(each.stamp and each.time for each in read)
