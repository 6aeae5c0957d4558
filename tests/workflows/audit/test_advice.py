"""The command that is given after drift does what it says."""

import shlex
from pathlib import Path

from judgekit.judging.judges.registry import grader_for
from judgekit.schema.dataset import Sources
from judgekit.schema.judge import Judge
from judgekit.store.certificates import read_certificate
from judgekit.workflows.certificates.sources import validate_command
from tests.support.project import sums, write_sums

QUIET = "--no-report", "--json"
JUDGE = """\
from pathlib import Path
from tests.support.project import right

def grade(item):
    return right(item) or (Path("lenient").exists() and item["input"] < "4")
"""


def paste(cli, command):
    return cli(*shlex.split(command)[1:], *QUIET)


def test_a_called_judge_is_validated_as_it_was(cli):
    write_sums("my sums", count=60)
    Path("advised_judge.py").write_text(JUDGE)
    words = (
        "validate 'my sums' --rubric 'my sums/rubric.yaml' --judge python:advised_judge:grade "
        "--repeats 3 --min kappa=0.3 --name ./judge.json"
    )
    assert paste(cli, f"judgekit {words}").code == 0
    before = read_certificate(Path("judge.json"))
    Path("lenient").touch()
    drift = cli("audit", "judge.json", "--trust", *QUIET).json
    refused = cli("score", "my sums", "--certificate", "judge.json", "--trust", "--no-report")
    assert (drift["decision"], drift["next_command"]) == ("drift", f"judgekit {words}")
    assert (refused.code, f"judgekit {words}\n" in refused.out) == (1, True)

    Path("lenient").unlink()
    assert paste(cli, drift["next_command"]).code == 0
    after = read_certificate(Path("judge.json"))
    assert (after.fingerprint, after.drifted) == (before.fingerprint, None)


def test_a_recorded_judge_is_validated_on_the_verdicts_that_drifted(cli):
    rows = sums(300)
    rows.assign(judge=rows["human"]).to_csv("set.csv", index=False)
    later = rows["human"].mask(rows.index < 60, "pass")
    rows[["id"]].assign(label=later).to_csv("later.csv", index=False)
    cli("validate", "set.csv", "--name", "judge", *QUIET)
    drift = cli("audit", "certificates/judge.json", "--verdicts", "later.csv", *QUIET).json
    [result] = paste(cli, drift["next_command"]).json["results"]
    assert result["metrics"]["agreement"]["value"] == 280 / 300
    assert result["certificate"] == "certificates/judge.json"


def test_a_model_that_was_given_room_to_think_is_named_alone(cli):
    rows = sums(60)
    rows.assign(judge=rows["human"]).to_csv("set.csv", index=False)
    cli("validate", "set.csv", "--name", "judge", *QUIET)
    certificate = read_certificate(path := Path("certificates/judge.json"))

    def advice(max_tokens):
        judge = Judge(model="openai/thinker", decoding={"max_tokens": max_tokens})
        grader = grader_for(certificate.instrument.model_copy(update={"judge": judge}))
        return validate_command(certificate, path, grader, Sources())

    assert advice(8192) == f"judgekit validate set.csv --judge openai/thinker --name {path}"
    assert advice(4000) is None
