"""Every test works in a folder of its own, with no provider key and no way to download data."""

import gc
import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

SHARED = Path(__file__).parents[2] / "shared"
# Sweeping the objects of torch and litellm again and again is slow.
gc.set_threshold(500_000)


def pytest_collection_finish():
    gc.freeze()  # what the test modules imported stays to the end


@pytest.fixture(autouse=True)
def workplace(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUDGEKIT_HOME", str(tmp_path / ".judgekit"))
    monkeypatch.setenv("JUDGEKIT_DATA_MIRROR", str(SHARED / "upstream"))
    monkeypatch.setenv("JUDGEKIT_DATA_CACHE", str(tmp_path_factory.getbasetemp() / "downloads"))
    monkeypatch.setenv("COLUMNS", "100")
    # Only a power cut would show the difference, and each file would wait for the disk.
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    # No test speaks TLS, and each HTTP client would take a tenth of a second to load the roots.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_API_BASE", "_URL"))]:
        monkeypatch.delenv(name)
    # Nor the address or the login of a platform.
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "PHOENIX_", "OTEL_"))]:
        monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture(scope="session")
def shared():
    """Other people's data, which the project may read but not hold."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data sets in ../shared")
    return SHARED


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process: `cli("validate", path, "--json").json`."""
    from typer.main import get_command
    from typer.testing import CliRunner

    from judgekit.cli import app

    def run(*arguments, stdin=None):
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    # The runner would build every command anew for each call.
    with patch("typer.testing._get_command", cache(get_command)):
        yield run
