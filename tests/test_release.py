"""What a release promises: the wheel is whole, and what format 1 stored still opens."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

import judgekit
from tests.support.released import losses

ROOT = Path(__file__).parents[1]
CERTIFICATE = "certificates/sums--openai-judge.json"


def test_the_wheel_finds_its_rubrics_datasets_and_templates_outside_the_checkout():
    from hatchling.builders.wheel import WheelBuilder

    (wheel,) = WheelBuilder(str(ROOT)).build(directory="dist", versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("site")
        assert {"judgekit/py.typed", "judgekit/labeling/app.py"} <= set(archive.namelist())
    program = (
        "import judgekit; from judgekit.cli import app; print(judgekit.__file__);"
        "print(judgekit.validate('starter', judge=lambda item: True).report_path.exists());"
        "app(['init'])"
    )
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.splitlines()[:2] == [str(Path("site/judgekit/__init__.py").resolve()), "True"]
    assert Path("dataset/items.csv").exists()


def test_the_pinned_versions_install_on_the_oldest_python_that_the_readme_names():
    """Some packages need a later patch of 3.11 than Debian 12 has."""
    pins = (ROOT / "constraints.txt").read_text().lower().splitlines()
    needs = {
        pin: SpecifierSet(each.metadata.get("Requires-Python", ""))
        for each in distributions()
        if (pin := f"{each.name}=={each.version}".lower()) in pins
    }
    assert needs
    assert [pin for pin, pythons in needs.items() if "3.11.0" not in pythons] == []


@pytest.fixture
def stored(monkeypatch):
    """A project as the first release left it. Its judge's endpoint is long gone."""
    shutil.copytree(ROOT / "tests/fixtures/format-1", ".", dirs_exist_ok=True)
    monkeypatch.setenv("JUDGEKIT_HOME", "home")


def test_format_1_runs_open_whole(stored, cli):
    runs = cli("runs", "list", "--json").json["runs"]
    assert [run["decision"] for run in runs] == ["pass", "stable", "scored"]
    for run in runs:
        written = json.loads(Path("home/runs", run["run"], "result.json").read_text())
        assert losses(cli("runs", "show", run["run"], "--json").json, written) == []
        assert len(judgekit.load_run(run["run"]).verdicts()) >= 30
        assert cli("runs", "report", run["run"]).code == 0


def test_a_format_1_certificate_still_scores_from_the_format_1_cache(stored):
    def score(**options):
        return judgekit.score("sums", certificate=CERTIFICATE, report=False, **options)

    (preview,) = score(dry_run=True).previews
    assert preview.cached == preview.calls == 45  # so the next line makes no call
    scores = score()
    assert (scores.calibrated, scores.results[0].raw.value) == (True, pytest.approx(2 / 3))
    assert "Labels are weighted by their chance of being drawn." in scores.notes


def test_a_format_1_baseline_still_finds_drift(stored):
    replaced = judgekit.audit(CERTIFICATE, judge=lambda item: False, report=False)
    assert (replaced.decision, replaced.anchors, replaced.audits_used) == ("drift", 30, 1)


def test_a_newer_certificate_is_refused(stored, cli):
    path = Path(CERTIFICATE)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    refused = cli("audit", path)
    assert (refused.code, "Upgrade judgekit" in refused.err) == (2, True)
