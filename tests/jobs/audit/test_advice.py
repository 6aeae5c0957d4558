"""The command that is given after drift does what it says."""

import shlex
from pathlib import Path

from judgekit.certificates.renewal import validate_command
from judgekit.judging.judges.registry import runner_for
from judgekit.schema.dataset import Sources
from judgekit.schema.judge import Judge
from judgekit.store.certificates import read_certificate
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
        "--min kappa=0.3 --name ./judge.json --repeats 3"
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


def certify_recorded(cli):
    rows = sums(120)
    rows.assign(judge=rows["human"]).to_csv("set.csv", index=False)
    cli("validate", "set.csv", "--name", "judge", *QUIET)
    return rows


def test_verdicts_that_drifted_in_their_own_file_are_named_by_every_command(cli):
    rows = certify_recorded(cli)
    rows.assign(judge=rows["human"].mask(rows.index < 60, "pass")).to_csv("set.csv", index=False)
    audit = "audit", "certificates/judge.json"
    asked = audit, audit, ("score", "set.csv", "--certificate", audit[1])
    [advice] = {cli(*words, *QUIET).json["next_command"] for words in asked}
    assert paste(cli, advice).json["results"][0]["metrics"]["agreement"]["value"] == 100 / 120


def test_a_file_with_gaps_is_audited_again_once_they_are_filled(cli):
    rows = certify_recorded(cli)
    rows = rows[["id"]].assign(label=rows["human"])
    rows[(rows["label"] == "pass") | (rows.index < 9)].to_csv("later.csv", index=False)
    first = cli("audit", "certificates/judge.json", "--verdicts", "later.csv", *QUIET).json
    rows.to_csv("later.csv", index=False)
    second = paste(cli, first["repeat_command"]).json
    assert (first["decision"], second["decision"], second["renews"]) == (
        "inconclusive",
        "stable",
        True,
    )


def test_a_judge_that_fails_on_fresh_labels_is_tuned_on_those(cli):
    certify_recorded(cli)
    fresh = sums(100, first=500)
    fresh.assign(judge=["pass", "fail"] * 50).to_csv("fresh.csv", index=False)
    failed = cli("audit", "certificates/judge.json", "--human", "fresh.csv", *QUIET).json
    refused = cli("score", "set.csv", "--certificate", "certificates/judge.json", "--no-report")
    assert f"  {failed['next_command']}\n" in refused.out
    tuned = paste(cli, failed["next_command"]).json
    assert (tuned["dataset"], tuned["dev_items"] + tuned["test_items"]) == ("fresh", 100)


def test_a_model_that_was_given_room_to_think_is_named_alone(cli):
    rows = sums(60)
    rows.assign(judge=rows["human"]).to_csv("set.csv", index=False)
    cli("validate", "set.csv", "--name", "judge", *QUIET)
    certificate = read_certificate(path := Path("certificates/judge.json"))

    def advice(max_tokens):
        judge = Judge(model="openai/thinker", decoding={"max_tokens": max_tokens})
        runner = runner_for(certificate.instrument.model_copy(update={"judge": judge}))
        return validate_command(certificate, path, runner, Sources())

    assert advice(8192) == f"judgekit validate set.csv --judge openai/thinker --name {path}"
    assert advice(4000) is None
