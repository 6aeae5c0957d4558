"""The examples of docs/using.md run as they are printed, with a hosted judge on loopback."""

import asyncio
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from ruamel.yaml import YAML

from tests.support.endpoint import Endpoint, verdict
from tests.support.inspecting import inspect_ai, run_task  # noqa: F401
from tests.support.serving import certify, edit

GUIDE = (Path(__file__).parents[1] / "docs/using.md").read_text()
RUBRIC = {"name": "support", "criteria": [{"name": "helps", "question": "Does the answer help?"}]}
GOOD, BAD = "Yes, within 30 days.", "I have no idea at all."


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.S | re.M)


def answer(question):
    return GOOD if "return" in question else BAD


def outputs(count, bad_every):
    questions = [f"Can I return order {n}?" for n in range(count)]
    answers = [GOOD if n % bad_every else BAD for n in range(count)]
    return pd.DataFrame({"id": range(count), "input": questions, "output": answers})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    def judge(seen):
        return verdict("pass") if GOOD in seen.text else verdict("fail", "It leaves them stuck.")

    folder = tmp_path_factory.mktemp("support")
    with Endpoint(judge) as endpoint, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("JUDGEKIT_HOME", ".judgekit")
        items = outputs(40, 2)
        items.assign(human=items["output"] == GOOD).to_csv("labelled.csv", index=False)
        certify("openai/judge", "labelled.csv", RUBRIC, "support", api_base=endpoint.url)
        for code in blocks("python"):
            Path(code.split()[1]).write_text(code)
        patch.undo()
        yield folder


@pytest.fixture(autouse=True)
def in_project(project, workplace, monkeypatch):
    shutil.copytree(project, workplace, dirs_exist_ok=True)
    monkeypatch.setitem(sys.modules, "app", SimpleNamespace(answer=answer))


def test_the_commands_stop_a_worse_release_and_list_both_scores(cli):
    outputs(30, 30).to_json("release.jsonl", orient="records", lines=True)
    outputs(30, 2).to_json("change.jsonl", orient="records", lines=True)
    outcomes = [cli(*shlex.split(line)[1:]) for line in "".join(blocks("console")).splitlines()]
    assert [outcome.code for outcome in outcomes] == [0, 1, 0, 0]
    assert pd.read_csv("history.csv")["raw"].dropna().tolist() == pytest.approx([29 / 30, 1 / 2])


def test_the_tests_fail_with_the_judges_reasoning(capsys):
    assert pytest.main(["test_answers.py", "-q", "-p", "no:cacheprovider"]) == 1
    out = capsys.readouterr().out
    assert "1 failed, 1 passed" in out and "It leaves them stuck." in out


def test_the_service_sends_only_what_a_certified_judge_passed():
    service = SimpleNamespace(**runpy.run_path("service.py"))
    assert asyncio.run(service.reply("Can I return a kettle?")) == GOOD
    assert asyncio.run(service.reply("Do you ship to Norway?")) == service.HANDOVER
    edit("certificates/support.json", issued="2020-01-01T00:00:00Z")
    assert asyncio.run(service.reply("Can I return a kettle?")) == service.HANDOVER


@pytest.mark.integration
@pytest.mark.usefixtures("inspect_ai")
def test_the_inspect_task_is_scored():
    log = run_task(runpy.run_path("support_eval.py")["support"](), answer)
    assert [sample.scores["support"].value for sample in log.samples] == ["C", "I"]


def test_the_promptfoo_assertion_is_found_and_takes_its_config():
    (assertion,) = YAML(typ="safe").load(blocks("yaml")[0])["defaultTest"]["assert"]
    get_assert = runpy.run_path(assertion["value"].removeprefix("file://"))["get_assert"]
    context = {"prompt": "Can I return a kettle?", "vars": {}, "config": assertion["config"]}
    assert [get_assert(output, context)["pass"] for output in (GOOD, BAD)] == [True, False]
