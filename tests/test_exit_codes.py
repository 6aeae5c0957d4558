"""Whatever goes wrong, the exit code never reads as a decision."""

import sys
from pathlib import Path

import pytest

import judgekit
from tests.support.project import sums


def write(name="set.csv"):
    table = sums(60)
    table.assign(judge=table["human"]).to_csv(name, index=False)
    return name


@pytest.mark.parametrize("fault", [lambda: 1 / 0, sys.exit, lambda: sys.exit(3)])
def test_an_unexpected_error_has_a_code_of_its_own(cli, monkeypatch, fault):
    monkeypatch.setattr(judgekit, "validate", lambda *_, **__: fault())
    outcome = cli("validate", "set.csv")
    assert outcome.code == 70 and "Traceback" in outcome.err and not outcome.out


def test_long_chinese_names_get_certificates_of_their_own(cli):
    name, paths = write("评" * 80 + ".csv"), set()
    for judge in ("判" * 70 + "甲", "判" * 70 + "乙"):
        result = cli("validate", name, "--judge", f"recorded/{judge}", "--json", "--no-report").json
        paths.add(Path(result["results"][0]["certificate"]))
    assert len(paths) == 2 and all(path.is_file() for path in paths)


def test_a_name_that_no_file_can_have_is_refused(cli):
    outcome = cli("validate", write(), "--name", "x" * 300)
    assert outcome.code == 2 and "too long" in outcome.err


def test_a_home_that_cannot_be_written_is_named(cli, monkeypatch):
    monkeypatch.setenv("JUDGEKIT_HOME", f"{write()}/home")
    outcome = cli("validate", "set.csv")
    assert outcome.code == 2 and "JUDGEKIT_HOME" in outcome.err


def test_a_run_without_its_verdicts_says_so(cli):
    run = cli("validate", write(), "--json", "--no-report").json["run"]
    Path(f".judgekit/runs/{run}/verdicts.jsonl").unlink()
    outcome = cli("runs", "show", run, run)
    assert outcome.code == 2 and "verdicts.jsonl is missing" in outcome.err
    assert cli("runs", "show", run).code == 0
