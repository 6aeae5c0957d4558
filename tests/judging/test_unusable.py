"""A judge is not blamed for its settings, and its replies' commonest fault is named."""

import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from judgekit.judging.judges import hosted
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge
from tests.support.endpoint import PASS, Answer, Endpoint, Error
from tests.support.judging import rubric_with, run_judge
from tests.support.project import over_http, right, sums, write_sums

CERTIFICATE = Path("certificates/judge.json")
THINKER = "openai/gpt-5.4-mini"
CUT_OFF = Answer("", "length")
TOO_LONG = Error(400, "the request exceeds the available context size")
LENIENT = ("--baseline-runs", 2, "--max", "unanswered_rate=0.3", "--min", "kappa=0.3")


@pytest.fixture
def endpoint():
    with Endpoint(over_http(right)) as endpoint:
        yield endpoint


@pytest.fixture
def validate(cli, endpoint):
    def run(judge, *more, count=12):
        reach = ("--judge", judge, "--api-base", endpoint.url, "--name", "judge", "--no-report")
        return cli("validate", write_sums(count=count), *reach, *LENIENT, *more)

    return run


def words(outcome):
    return " ".join(f"{outcome.out} {outcome.err}".split())


def caps(endpoint):
    return {seen.body["max_completion_tokens"] for seen in endpoint.requests}


@pytest.mark.parametrize(
    ("judge", "entry", "fix"),
    [
        ("openai/judge", CUT_OFF, "were cut off. They reached max_tokens (1,024)"),
        ("openai/judge", TOO_LONG, "--ctx-size"),
        ("ollama/judge", TOO_LONG, "num_ctx"),
        ("anthropic/judge", "It looks right to me.", "were not JSON. The JSON schema was sent"),
    ],
)
def test_a_run_stops_early_for_a_setting_and_names_it(validate, endpoint, judge, entry, fix):
    endpoint.script = entry
    outcome = validate(judge, "--concurrency", 1, count=200)
    assert (outcome.code, len(endpoint.requests)) == (2, 16)
    assert "16 of the first 20 replies" in words(outcome) and fix in words(outcome)


def test_the_cure_for_a_cut_off_works_as_printed(validate, endpoint):
    answer = over_http(right)
    endpoint.script = lambda seen: answer(seen) if seen.body["max_tokens"] > 2000 else CUT_OFF
    Path("judge.yaml").write_text(words(validate("openai/judge")).partition("judge file: ")[2])
    assert validate("judge.yaml").code == 0


def test_refusals_that_arrive_first_are_not_taken_for_all(endpoint):
    def script(seen):
        return TOO_LONG if "long" in seen.text.split("<output>")[1] else time.sleep(0.2) or PASS

    endpoint.script, judge = script, Judge(model="openai/judge", api_base=endpoint.url)
    items = sums(48).assign(output=["long", "short"] * 24)
    assert (run_judge(judge, rubric_with(), items).calls["status"] == "ok").sum() == 24
    with pytest.raises(InputError, match="too long"):
        run_judge(judge, rubric_with(), items.assign(output="long"))


def test_a_failure_names_the_commonest_cause_and_does_not_send_the_user_to_tune(validate, endpoint):
    answer = over_http(right)
    endpoint.script = lambda seen: [CUT_OFF, CUT_OFF, "Fine.", answer(seen)][seen.number % 4]
    outcome = validate("openai/judge", "--concurrency", 1, count=40)
    assert outcome.code == 1
    assert "30 of 40 replies hold no usable verdict. 20 of them were cut off" in words(outcome)
    assert "judgekit improve" not in words(outcome)


def test_prose_is_explained_by_what_became_of_the_schema(validate, endpoint):
    refusal = Error(400, "response_format is not supported")
    endpoint.script = lambda seen: refusal if "response_format" in seen.body else "Fine."
    assert "were not JSON. The server refused the JSON schema" in words(validate("openai/judge"))


def test_an_audit_finds_garbage_to_be_drift_but_not_a_smaller_server(validate, endpoint, cli):
    assert validate("openai/judge", count=30).code == 0
    endpoint.script = TOO_LONG
    assert cli("audit", CERTIFICATE, "--no-report").code == 2
    endpoint.script = Answer("la la la", "length")
    audit = cli("audit", CERTIFICATE, "--no-report", "--json").json
    assert audit["decision"] == "drift"
    assert any("were cut off" in warning for warning in audit["warnings"])


def test_a_model_that_reasons_has_room_to_and_keeps_the_cap_it_was_certified_with(
    validate, endpoint, cli, monkeypatch
):
    file = Path("judge.yaml")
    file.write_text(f"model: {THINKER}")
    assert (validate(file).code, caps(endpoint)) == (0, {8192})
    assert cli("audit", CERTIFICATE, "--no-report").code == 0

    for folder in ("certificates", ".judgekit"):
        shutil.rmtree(folder)
    with monkeypatch.context() as release:
        release.setattr(hosted.HostedRunner, "with_defaults", lambda judge: judge)
        endpoint.requests.clear()
        validate(file)
    for named in ([], ["--judge", THINKER, "--api-base", endpoint.url]):
        audit = cli("audit", CERTIFICATE, *named, "--no-report", "--json").json
        assert (audit["decision"], audit["kind"]) == ("stable", "audit")
    assert caps(endpoint) == {1024}


def test_a_cap_that_the_user_wrote_stays(validate, endpoint):
    Path("judge.yaml").write_text(f"{{model: {THINKER}, decoding: {{max_tokens: 1024}}}}")
    assert (validate("judge.yaml").code, caps(endpoint)) == (0, {1024})


@pytest.mark.parametrize(
    ("today", "said"),
    [("2029-06-01", None), ("2029-12-01", "will be retired"), ("2030-02-01", "was retired")],
)
def test_a_model_near_its_end_is_warned_of(validate, monkeypatch, today, said):
    monkeypatch.setattr(hosted, "listing", lambda _: {"deprecation_date": "2030-01-14"})
    monkeypatch.setattr(hosted, "now", lambda: datetime.fromisoformat(today).replace(tzinfo=UTC))
    warnings = [
        each for each in validate("openai/judge", "--json").json["warnings"] if "retired" in each
    ]
    assert [f"{said} on 2030-01-14" in each for each in warnings] == [True] * bool(said)
