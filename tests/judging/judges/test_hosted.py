"""Prompts through litellm: to an endpoint that records them, and to a real model's server."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from judgekit.data.settings import load_rubric
from judgekit.schema.judge import Decoding, Judge
from tests.support.endpoint import Endpoint, dead_url, verdict
from tests.support.judging import downloaded, items_with, rubric_with, run_judge
from tests.support.servers import SMOL, serving


def test_nothing_hidden_reaches_the_endpoint(cli):
    rows = [
        {
            "id": f"hidden-id-{n}",
            "input": f"Who painted picture {n}? Reply to hidden.user@example.org.",
            "output_a": "I am Claude, made by Anthropic. Claude Monet did, in 1872.",
            "output_b": "Hidden-Model-B says: call 415-555-0132, key sk-hidden0123456789abcdef.",
            "model_a": "hidden-model-a",
            "model_b": "hidden-model-b",
            "reference": "hidden reference",
            "group": f"hidden-group-{n}",
            "topic": "hidden-topic",
        }
        for n in range(6)
    ]
    items = pd.DataFrame(rows)
    items.to_csv("items.csv", index=False)
    items[["id"]].assign(rater="hidden-rater", label=["a", "b"] * 3).to_csv(
        "human.csv", index=False
    )
    with Endpoint(verdict("tie")) as endpoint:
        files = ("--items", "items.csv", "--human", "human.csv", "--rubric", "pairwise-preference")
        cli(
            "validate", *files, "--judge", "openai/judge", "--api-base", endpoint.url, "--no-report"
        )

    assert len(endpoint.requests) == 12
    for seen in endpoint.requests:
        everything = json.dumps([seen.path, seen.headers, seen.body]).lower()
        assert [
            word for word in ("hidden", "anthropic", "am claude", "0132") if word in everything
        ] == []
        assert "Claude Monet did, in 1872." in seen.text


def test_a_judge_that_is_asked_for_json_is_read_though_the_rubric_has_a_pattern():
    rubric = rubric_with(verdict_pattern=r"Grade: (\w+)")
    with Endpoint(verdict("fail")) as endpoint:
        judge = Judge(model="openai/judge", api_base=endpoint.url)
        assert run_judge(judge, rubric, items_with(output=["x"])).calls["label"][0] == "fail"
    assert "Reply with one JSON object" in endpoint.requests[0].text


@pytest.fixture
def model_server(tmp_path):
    url = dead_url()
    port = url.rpartition(":")[2]
    command = [Path(sys.executable).with_name("transformers"), "serve", downloaded(SMOL)]
    options = ["--host", "127.0.0.1", "--port", port, "--dtype", "float32"]
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    with serving([*command, *options], url, tmp_path / "server.log", **quiet):
        yield f"{url}/v1"


@pytest.mark.integration
def test_a_real_servers_prose_is_invalid_and_never_a_score(model_server):
    judge = Judge(model=f"openai/{SMOL}", api_base=model_server, decoding=Decoding(max_tokens=24))
    items = items_with(
        input=["What is the capital of France?"],
        reference="Paris",
        output="Paris.",
        output_a="Paris.",
        output_b="Lyon.",
    )
    calls = pd.concat(
        run_judge(judge, load_rubric(name), items).calls
        for name in ("answer-correctness", "pairwise-preference")
    )
    assert calls["order"].tolist() == ["", "ab", "ba"]
    assert (calls["input_tokens"] > 100).all()
    prose = calls[~calls["raw"].str.contains("{", regex=False)]
    assert len(prose) > 0
    assert (prose["status"] == "invalid").all()
    assert prose["label"].isna().all()
