"""Ollama and llama.cpp, each in its own protocol and in Anthropic's, with a very small model.

The model's verdicts mean nothing, so the gate lets any through.
"""

from pathlib import Path

import pytest

from judgekit.schema.judge import Decoding, Judge
from tests.support import servers
from tests.support.judging import items_with, rubric_with, run_judge
from tests.support.project import RUBRIC, sums, write_sums

pytestmark = pytest.mark.slow
CALLS = ("--concurrency", 1, "--timeout", 900, "--no-report")
ANY_JUDGE = ("--min", "kappa=-1", "--max", "unanswered_rate=1", "--baseline-runs", 1)
IN_A_WORD = f"""{RUBRIC}\
template: "Is this a sum? {{{{ input }}}}. {{{{ output }}}} Answer with one word: Yes or No."
verdict_pattern: "^(Yes|No)"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("servers")


@pytest.fixture(scope="module")
def ollama(folder):
    with servers.ollama(folder) as url:
        yield url


@pytest.fixture(scope="module")
def llama_cpp(folder, ollama):
    """Its four slots share one context of 1,024 tokens."""
    options = ("--ctx-size", "1024", "--parallel", "4", "--kv-unified")
    with servers.llama_server(servers.gguf_in(folder), folder / "llama.log", *options) as url:
        yield url


@pytest.fixture
def judge(request):
    server, provider = request.param.split()
    url = request.getfixturevalue(server) + "/v1" * (provider == "openai")
    return Judge(model=f"{provider}/smol", api_base=url, decoding=Decoding(max_tokens=96))


def judges(*names):
    return pytest.mark.parametrize("judge", names, indirect=True)


def graded(judge, outputs, max_tokens):
    items = items_with(output=outputs)
    return run_judge(judge.capped_at(max_tokens), rubric_with(), items, timeout=900).calls


@judges("ollama ollama", "llama_cpp openai", "ollama anthropic", "llama_cpp anthropic")
def test_validate_audit_and_score(judge, cli):
    rubric = RUBRIC
    if judge.model != "ollama/smol":  # elsewhere this model rambles, so it is asked for one word
        rubric, decoding = IN_A_WORD, Decoding(max_tokens=24, extra={"stop": [",", "."]})
        judge = judge.model_copy(update={"decoding": decoding})
    Path("judge.yaml").write_text(judge.model_dump_json(exclude_defaults=True))
    words = ("--judge", "judge.yaml", "--name", "smol", *ANY_JUDGE, *CALLS, "--json")
    validation = cli("validate", write_sums(count=2, rubric=rubric), *words).json
    assert (validation["decision"], validation["calls_made"]) == ("pass", 4)

    audit = cli("audit", "certificates/smol.json", *CALLS, "--json").json
    assert audit["decision"] in ("stable", "inconclusive")
    assert (audit["usage"]["calls"], audit["usage"]["cached"]) == (2, 0)

    sums(1, first=7).drop(columns="human").to_csv("new.csv", index=False)
    score = cli(
        "score", "new.csv", "--certificate", "certificates/smol.json", *CALLS, "--json"
    ).json
    assert (score["decision"], score["calibrated"]) == ("scored", True)
    assert score["usage"]["input_tokens"] > 20


@judges("llama_cpp anthropic")
def test_prose_is_named_as_such_where_no_schema_is_enforced(judge, cli):
    sums(1).drop(columns="human").to_csv("new.csv", index=False)
    words = ("--uncalibrated", "--rubric", write_sums() / "rubric.yaml", *CALLS, "--json")
    Path("judge.yaml").write_text(f"{{model: {judge.model}, decoding: {{extra: {{stop: [.]}}}}}}")
    result = cli("score", "new.csv", "--judge", "judge.yaml", "--api-base", judge.api_base, *words)
    assert any("were not JSON" in warning for warning in result.json["warnings"])


@judges("ollama ollama", "llama_cpp openai")
def test_the_schema_is_enforced_and_a_cut_off_reply_is_known_as_one(judge):
    (call,) = graded(judge, ["It is 2."], max_tokens=3).itertuples()
    assert call.reason == "cut_off"
    assert call.raw.strip().startswith(("{", "```"))  # llama.cpp lets the JSON be fenced


@judges("ollama ollama", "llama_cpp openai", "llama_cpp anthropic")
def test_overlong_items_stop_the_run_with_the_cure(judge, cli):
    items = sums(5).drop(columns="human").assign(output="word " * 1500)
    items.to_csv("long.csv", index=False)
    words = ("--uncalibrated", "--rubric", write_sums() / "rubric.yaml", *CALLS)
    outcome = cli("score", "long.csv", "--judge", judge.model, "--api-base", judge.api_base, *words)
    assert outcome.code == 2
    assert ("num_ctx" if judge.model == "ollama/smol" else "--ctx-size") in outcome.err


@judges("llama_cpp openai")
def test_items_that_overflow_the_shared_context_together_fit_alone(judge):
    outputs = ["cat " * 400, "dog " * 400]
    calls = graded(judge, outputs, max_tokens=3)
    failed = calls[calls["status"] == "error"]
    assert len(failed) and failed["reason"].str.contains("Context size has been exceeded").all()
    assert graded(judge, outputs[:1], max_tokens=3)["reason"].tolist() == ["cut_off"]
