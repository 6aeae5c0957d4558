"""What is shown of a platform's address, and what MLflow's light client does without one."""

import subprocess
import sys
from pathlib import Path

import pytest

from judgekit.data.platforms.protocol import without_login
from tests.support.endpoint import dead_url


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://ada:secret@host:5000/mlflow/", "https://host:5000/mlflow"),
        ("postgresql://ada:se/cr@et@host/db?password=secret", "postgresql://host/db"),
        ("https://host/?token=top@secret", "https://..."),
        ("ada:secret@host#secret", "host"),
        ("sqlite:////data/mlflow.db", "sqlite:////data/mlflow.db"),
    ],
)
def test_an_address_is_shown_without_its_login(address, shown):
    assert without_login(address) == shown


@pytest.mark.integration
@pytest.mark.parametrize(
    ("address", "code", "said"),
    [
        ("", 2, "MLflow's address is not set"),
        ("DEAD", 4, "did not answer"),
    ],
)
def test_mlflow_out_of_reach_is_an_error_and_makes_no_database(address, code, said, monkeypatch):
    address = address and dead_url().replace("//", "//ada:hunter2@")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    command = [sys.executable, Path(__file__).parents[3] / "cli.py", "validate", "mlflow:sums"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == code and said in " ".join(finished.stderr.split())
    assert "hunter2" not in finished.stderr and not Path("mlflow.db").exists()
