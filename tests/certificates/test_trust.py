"""Someone else's certificate runs no code and sends no key."""

import json
from pathlib import Path

import pytest

import judgekit
from tests.support.endpoint import Endpoint
from tests.support.project import RUBRIC, over_http, right, write_sums

LOW_GATE = "gate: {min: {kappa: 0.3}, max: {unanswered_rate: 0.3}}\n"
JOBS = [["audit"], ["score", "sums/items.csv", "--certificate"]]


@pytest.fixture(autouse=True)
def folder(workplace):
    return write_sums(count=15, rubric=RUBRIC + LOW_GATE)


@pytest.mark.parametrize("job", JOBS)
def test_code_that_a_certificate_names_needs_trust(cli, job):
    module = f"named_by_{job[0]}"
    Path(f"{module}.py").write_text(
        "from tests.support.project import right\n"
        "def judge(item):\n    open('ran', 'w').close()\n    return right(item)\n"
    )
    certificate = judgekit.validate(
        "sums", judge=f"python:{module}:judge", report=False
    ).certificate
    Path("ran").unlink()
    for unnamed in ([], ["--judge", ""]):  # as an unset variable leaves it
        refused = cli(*job, certificate, "--no-report", *unnamed)
        assert (refused.code, "--trust" in refused.err, Path("ran").exists()) == (2, True, False)
    assert cli(*job, certificate, "--no-report", "--trust").code == 0


def test_a_key_that_a_certificate_names_needs_trust(cli, monkeypatch):
    monkeypatch.setenv("PRIVATE_TOKEN", "a-secret-of-mine")
    with Endpoint(over_http(right)) as endpoint:
        options = {"api_base": endpoint.url, "baseline_runs": 2, "report": False}
        path = Path(judgekit.validate("sums", judge="openai/j", **options).certificate)
        fields = json.loads(path.read_text())
        fields["instrument"]["judge"]["api_key_env"] = "PRIVATE_TOKEN"
        path.write_text(json.dumps(fields))
        endpoint.requests.clear()
        for job in JOBS:
            refused = cli(*job, path, "--no-report")
            assert (refused.code, "PRIVATE_TOKEN" in refused.err) == (2, True)
        assert not endpoint.requests
        assert cli("audit", path, "--no-report", "--trust").code == 0
    assert {seen.key for seen in endpoint.requests} == {"a-secret-of-mine"}


@pytest.mark.parametrize(
    ("option", "words"),
    [
        (["--api-base", "http://me:sk-made-up@127.0.0.1"], "password"),
        (["--api-base", "http://127.0.0.1?key=sk-made-up"], "password"),
        (["--api-base", "http://127.0.0.1/v1?password=sk-made-up"], "password"),
        (["--api-key-env", "sk-made-up"], "name of a variable"),
    ],
)
def test_a_secret_in_an_option_is_refused_even_where_no_call_is_made(cli, option, words):
    refused = cli("validate", "sums", "--verdicts", "sums/human.csv", *option)
    assert (refused.code, words in refused.err, "sk-made-up" in refused.err) == (2, True, False)
    assert not Path(".judgekit").exists()
