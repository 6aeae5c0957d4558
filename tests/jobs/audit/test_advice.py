"""Every audit that is not stable gives a command, which does what it says."""

import shlex
from pathlib import Path

import pytest

import judgekit
from judgekit.certificates.renewal import validate_command
from judgekit.judging.judges.registry import runner_for
from judgekit.schema.dataset import Sources
from judgekit.schema.judge import Judge
from judgekit.store.certificates import read_certificate
from tests.support import pasting
from tests.support.prebuilt import prebuilt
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
    write_sums("my sums", count=45)
    Path("advised_judge.py").write_text(JUDGE)
    words = (
        "validate 'my sums' --rubric 'my sums/rubric.yaml' --judge python:advised_judge:grade "
        "--min kappa=0.3 --name ./judge.json --baseline-runs 2 --repeats 2"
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
    rows = certify_recorded(cli)
    later = rows["human"].mask(rows.index < 48, "pass")
    rows[["id"]].assign(label=later).to_csv("later.csv", index=False)
    drift = cli("audit", "certificates/judge.json", "--verdicts", "later.csv", *QUIET).json
    [result] = paste(cli, drift["next_command"]).json["results"]
    assert result["metrics"]["agreement"]["value"] == 224 / 240
    assert result["certificate"] == "certificates/judge.json"


@prebuilt
def certify_recorded(cli):
    rows = sums(240)
    rows.assign(judge=rows["human"]).to_csv("set.csv", index=False)
    cli("validate", "set.csv", "--name", "judge", *QUIET)
    return rows


def test_verdicts_that_drifted_in_their_own_file_are_named_by_every_command(cli):
    rows = certify_recorded(cli)
    rows.assign(judge=rows["human"].mask(rows.index < 60, "pass")).to_csv("set.csv", index=False)
    audit = "audit", "certificates/judge.json"
    asked = audit, audit, ("score", "set.csv", "--certificate", audit[1])
    [advice] = {cli(*words, *QUIET).json["next_command"] for words in asked}
    assert paste(cli, advice).json["results"][0]["metrics"]["agreement"]["value"] == 220 / 240


def verdicts(rows):
    return rows[["id"]].assign(label=rows["human"])


def lenient(rows):
    return verdicts(rows).assign(label="pass")


def doubtful(rows):
    """14 of 60 now disagree, which makes kappa 0.55."""
    return verdicts(rows)[:60].assign(label=rows["human"].mask(rows.index < 21, "fail"))


@pytest.mark.parametrize(
    ("flag", "given", "ending"),
    [
        ("--verdicts", lambda r: verdicts(r)[r["human"] == "pass"], "uneven_gaps"),
        ("--verdicts", lambda r: verdicts(r)[:3], "too_few_anchors"),
        ("--human", doubtful, "fresh_labels_in_doubt"),
        ("--verdicts", lambda r: r[["id"]].assign(label=None, status="error"), "incomplete"),
    ],
)
def test_once_the_file_is_put_right_the_command_settles_it(cli, flag, given, ending):
    rows = certify_recorded(cli)
    given(rows).to_csv("later.csv", index=False)
    screen = cli("audit", "certificates/judge.json", flag, "later.csv", "--no-report").out
    result = judgekit.load_run()
    assert ending in (result.decision, *(each.code for each in result.blockers))
    verdicts(rows).to_csv("later.csv", index=False)
    assert pasting.paste(cli, screen)["decision"] == "stable"


def test_another_judge_is_validated_apart_or_else_given_up(cli):
    rows = certify_recorded(cli)
    verdicts(rows).assign(judge="same").to_csv("same.csv", index=False)
    lenient(rows).assign(judge="other").to_csv("other.csv", index=False)
    audit = "audit", "certificates/judge.json", "--verdicts", "other.csv", "--no-report"
    validated = pasting.paste(cli, cli(*audit).out)
    assert (validated["judges"][0]["judge"], validated["decision"]) == ("other", "fail")
    verdicts(rows).to_csv("labels.csv", index=False)
    unfit = cli(
        *audit, "--verdicts", "same.csv", "--judge", "recorded/other", "--human", "labels.csv"
    )
    assert pasting.paste(cli, unfit.out, JUDGE="recorded/same")["gate_decision"] == "pass"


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
    certify_recorded(cli)
    certificate = read_certificate(path := Path("certificates/judge.json"))

    def advice(max_tokens):
        judge = Judge(model="openai/thinker", decoding={"max_tokens": max_tokens})
        runner = runner_for(certificate.instrument.model_copy(update={"judge": judge}))
        return validate_command(certificate, path, runner, Sources())

    assert advice(8192) == f"judgekit validate set.csv --judge openai/thinker --name {path}"
    assert advice(4000) is None
