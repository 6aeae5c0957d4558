"""A real MLflow and a real Phoenix. The steps are in `tests/support/round_trip.py`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
ROUND_TRIP = [sys.executable, "-m", "tests.support.round_trip"]


def installed(name):
    """The folder that the Makefile installs it in."""
    folder = ROOT / ".venv" / name
    return folder if folder.is_dir() else pytest.skip(f"needs {name}: run `make .venv/.{name}`")


def check_round_trip(command, *paths):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, *paths)))}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "The round trip is complete." in finished.stdout, finished.stderr


@pytest.mark.integration
def test_mlflow_gives_its_traces_and_takes_the_verdicts():
    check_round_trip([*ROUND_TRIP, "mlflow"], installed("mlflow"))


@pytest.mark.slow
def test_phoenix_gives_its_traces_and_takes_the_verdicts():
    server, apart = installed("phoenix") / "bin/phoenix", ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("needs `unshare --net`, since Phoenix listens on every interface")
    check_round_trip([*apart, *ROUND_TRIP, "phoenix", server])
