"""Each kind of judge is asked, cached, certified and reported as the first release did it."""

import json
import shutil
from pathlib import Path

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.judging.judges import hosted
from judgekit.judging.prompts.build import chat_prompts
from judgekit.schema.dataset import Sources
from tests.support import released
from tests.support.endpoint import Endpoint
from tests.support.judging import downloaded

HOSTED = ["hosted-single", "hosted-pairs", "hosted-steps", "hosted-template", "hosted-chat"]
LOCAL = pytest.param("local", marks=pytest.mark.integration)


def unpack(kind, monkeypatch):
    if kind == "local":
        downloaded("google/flan-t5-small")
    shutil.copytree(released.FOLDER / kind, ".", dirs_exist_ok=True)
    monkeypatch.setenv("JUDGEKIT_HOME", "home")
    return json.loads(Path("pinned.json").read_text())


def run(cli, pinned, command, *more, endpoint=None):
    reach = ["--api-base", endpoint or pinned["endpoint"]] if pinned["endpoint"] else []
    arguments = pinned["commands"][command]["arguments"]
    return cli(*arguments, *reach, *more, "--json", "--no-report").json


def lost(result, pinned, command):
    return released.losses(released.lasting(result), pinned["commands"][command]["json"])


@pytest.mark.parametrize("kind", [*HOSTED, "python", "recorded"])
def test_the_same_commands_send_the_same_requests_and_print_the_same_json(kind, cli, monkeypatch):
    pinned = unpack(kind, monkeypatch)
    shutil.rmtree("home")
    Path("certificate.json").unlink()
    # A new judge is now asked for an explanation, since Anthropic may refuse to give reasoning.
    monkeypatch.setattr(hosted, "chat_prompts", lambda rubric, key: chat_prompts(rubric))
    with Endpoint(released.answer) as endpoint:
        for command in ("validate", "audit", "score"):
            losses = lost(run(cli, pinned, command, endpoint=endpoint.url), pinned, command)
            if kind == "hosted-template" and command != "score":
                # Its baseline and audits now have the judge's repeats, and so make more calls.
                losses = [each for each in losses if not each.startswith((".calls_", ".usage."))]
            assert losses == []
    assert json.loads(Path("certificate.json").read_text())["fingerprint"] == pinned["fingerprint"]
    if kind in HOSTED:
        assert released.requests_of(endpoint) == Path("requests.jsonl").read_text().splitlines()
    else:  # a hosted judge's keys hold its port
        assert released.cache_keys("home") == pinned["cache_keys"]


@pytest.mark.parametrize("kind", [*HOSTED, LOCAL, "python"])
def test_no_cached_call_is_made_again(kind, cli, monkeypatch):
    pinned = unpack(kind, monkeypatch)
    # Without its certificate, a hosted judge is worded as today's release words it.
    for command in ("score",) if kind in HOSTED else ("validate", "score"):
        (preview,) = run(cli, pinned, command, "--dry-run")["previews"]
        assert preview["cached"] == preview["calls"] > 0
    scores = run(cli, pinned, "score")
    then = pinned["commands"]["score"]["json"]
    assert released.losses(released.lasting(scores["results"]), then["results"]) == []
    assert (scores["calibrated"], scores["fingerprint"]) == (True, pinned["fingerprint"])
    assert released.cache_keys("home") == pinned["cache_keys"]


def test_a_new_judge_is_sent_the_released_requests_but_for_that_word(cli, monkeypatch):
    pinned = unpack("hosted-single", monkeypatch)
    shutil.rmtree("home")
    Path("certificate.json").unlink()
    with Endpoint(released.answer) as endpoint:
        run(cli, pinned, "validate", endpoint=endpoint.url)
    then = Path("requests.jsonl").read_text().replace('"reasoning', '"explanation').splitlines()
    assert endpoint.requests and set(released.requests_of(endpoint)) <= set(then)


@pytest.mark.parametrize("kind", [*HOSTED, LOCAL, "python", "recorded"])
def test_a_released_certificate_audits_as_stable_with_the_same_requests(kind, cli, monkeypatch):
    pinned = unpack(kind, monkeypatch)
    with Endpoint(released.answer) as endpoint:
        audit = run(cli, pinned, "audit", endpoint=endpoint.url)
    used = 1 if kind in HOSTED else 2  # this server is another endpoint, with audits of its own
    assert (audit["decision"], audit["kind"], audit["audits_used"]) == ("stable", "audit", used)
    if kind in HOSTED:
        sent = released.requests_of(endpoint)
        assert sent and set(sent) <= set(Path("requests.jsonl").read_text().splitlines())


@pytest.mark.parametrize(
    ("kind", "file", "good", "poor"),
    [
        ("hosted-single", "sheet.csv", {"pass", "3"}, {"fail", "1"}),
        ("hosted-single", "human-rater-one.jsonl", {"pass", "3"}, {"fail", "1"}),
        ("hosted-pairs", "sheet.xlsx", {"a"}, {"b"}),
        ("hosted-pairs", "human-rater-one.jsonl", {"a"}, {"b"}),
        ("hosted-steps", "sheet.csv", {"a"}, {"b"}),
        ("hosted-steps", "human-rater-one.jsonl", {"a"}, {"b"}),
    ],
)
def test_sheets_and_page_labels_read_back(kind, file, good, poor, monkeypatch):
    unpack(kind, monkeypatch)
    labels = load_dataset(Sources("data", human=[Path("labels", file)])).labels
    by_item = {id_: set(rows["label"]) for id_, rows in labels.groupby("id", observed=True)}
    assert len(by_item) == 8
    assert by_item == {id_: good if int(id_[1:]) % 3 else poor for id_ in by_item}
