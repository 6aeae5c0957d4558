"""Small inputs as people really have them, each a folder of `cases/` with its right result.

`case.json` has the command's `args`, the `right` behaviour in words, and what to `expect`: keys of
`CHECKS` that must all hold, unless a key of `EXCUSES` does. `{LOOPBACK}` is a server that answers
the prompt holding `CASEnX` with line n of `replies.jsonl`. A judge in `see.py` writes what it is
shown to `seen.jsonl`.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.endpoint import Endpoint, Raw

CASES = Path(__file__).parent / "cases"


def lines(name):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def recorded_reply(seen):
    reply = lines("replies.jsonl")[int(re.search(r"CASE(\d+)X", seen.text)[1])]
    choice = {
        "index": 0,
        "message": {"role": "assistant", **reply["message"]},
        "finish_reason": reply.get("finish_reason", "stop"),
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": seen.body["model"]}
    return Raw(json.dumps(body | {"choices": [choice], "usage": usage}))


def said(outcome):
    return " ".join(f"{outcome.out} {outcome.err}".split())


def has_n(outcome, n):
    assert outcome.json["results"][0]["n"] == n


def has_kappa(outcome, kappa):
    assert outcome.json["results"][0]["metrics"]["kappa"]["value"] == pytest.approx(kappa, abs=1e-4)


def has_invalid(outcome, n):
    assert outcome.json["results"][0]["counts"]["invalid"] == n


def says(outcome, phrases):
    assert [phrase for phrase in phrases if phrase not in said(outcome)] == []


def does_not_say(outcome, phrases):
    assert [phrase for phrase in phrases if phrase in said(outcome)] == []


def outputs_hold(_, texts):
    outputs = [item["output"] for item in lines("seen.jsonl")]
    assert [text for text in texts if not any(text in output for output in outputs)] == []


def has_labels(_, allowed):
    found = {row["id"]: row.get("label") or row["status"] for row in lines("out.jsonl")}
    assert found.keys() == allowed.keys()
    assert {id_: label for id_, label in found.items() if label not in allowed[id_]} == {}


def reason_is_not(_, word):
    assert all(row["reason"] and word not in row["reason"] for row in lines("out.jsonl"))


CHECKS = {
    "n": has_n,
    "kappa": has_kappa,
    "invalid": has_invalid,
    "says": says,
    "does_not_say": does_not_say,
    "outputs_hold": outputs_hold,
    "labels": has_labels,
    "reason_is_not": reason_is_not,
}
EXCUSES = {
    "or_refusal_with": lambda run, words: run.code == 2 and all(w in said(run) for w in words),
    "or_refusal_without": lambda run, words: run.code == 2 and words not in said(run),
    "or_warning": lambda run, _: run.code != 2 and bool(run.json["warnings"]),
}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/case.json")))
def test_a_case_gives_its_right_result(name, cli, workplace, monkeypatch):
    shutil.copytree(CASES / name, workplace, dirs_exist_ok=True)
    monkeypatch.delitem(sys.modules, "see", raising=False)
    case = json.loads(Path("case.json").read_text("utf-8"))
    with Endpoint(recorded_reply) as endpoint:
        outcome = cli(*(word.replace("{LOOPBACK}", endpoint.url) for word in case["args"]))
    expected = case["expect"]
    if any(excuse(outcome, expected[key]) for key, excuse in EXCUSES.items() if key in expected):
        return
    assert outcome.code != 2, outcome.err
    for key in expected.keys() - EXCUSES.keys():
        CHECKS[key](outcome, expected[key])
