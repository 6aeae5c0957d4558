"""The guides work as they are printed: see `tests/support/guides.py`. `-s` shows every screen."""

import asyncio
import re
import runpy
import shlex
import shutil
import sys
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from judgekit.cli import app
from tests.support import shop
from tests.support.direct import DirectEndpoint
from tests.support.guides import GUIDES, ROOT, Reader, blocks, missing_lines, send_raters
from tests.support.inspecting import inspect_ai, run_task  # noqa: F401
from tests.support.labelling import fill
from tests.support.serving import edit

USUAL = {"evasive": 0.1, "wrong": 0.1}
GOOD = "Hello. Yes, within 30 days (order 1000)."


@contextmanager
def provider(patch):
    """OpenAI, on loopback."""
    with DirectEndpoint(shop.Models(), record=False) as endpoint:
        patch.setenv("OPENAI_API_BASE", endpoint.url)
        patch.setenv("OPENAI_API_KEY", "test-key")
        yield endpoint


@pytest.fixture
def models(monkeypatch):
    monkeypatch.setattr(
        "judgekit.report.render.plots.draw_chart", lambda *_: ""
    )  # slow, and unread
    with provider(monkeypatch) as endpoint:
        yield endpoint.script


def save(name, table):
    if name.endswith(".csv"):
        table.to_csv(name, index=False)
    else:
        table.to_json(name, orient="records", lines=True)


def labelled(orders, count=None):
    table = shop.replies(orders, evasive=0.1, wrong=0.2)
    return table.assign(human=table["output"][:count].map(shop.rate))


def test_from_traces_to_a_gate_a_month_of_production_and_a_drift(cli, models, monkeypatch):
    send_raters(monkeypatch)
    save("traces.jsonl", shop.replies(range(1000, 1400)))
    guide = Reader("traces.md", cli)
    guide.until("--dry-run")
    rubric = Path("support/rubric.yaml")
    rubric.write_text(rubric.read_text().replace("Other problems do", "Any other problem does"))
    guide.finish()

    guide, prompts = Reader("pull-request.md", cli), range(3000, 3080)
    save("release.jsonl", shop.replies(prompts, **USUAL))
    save("outputs.jsonl", shop.replies(prompts, evasive=0.35, wrong=0.1, runs=[1]))
    save("release-runs.jsonl", shop.replies(prompts[:40], **USUAL, runs=range(5)))
    save("outputs-runs.jsonl", shop.replies(prompts[:40], **USUAL, runs=range(5, 10)))
    guide.until("quality.yml")
    save("outputs.jsonl", shop.replies(prompts, **USUAL, runs=[1]))
    guide.finish()

    guide = Reader("production.md", cli)
    save("first.jsonl", shop.traffic(range(8, 36), 10, **USUAL))
    save("recent.jsonl", shop.traffic(range(1, 8), 10, evasive=0.7, wrong=0.1))
    guide.until("*.json  # exits 1")
    models.has_drifted = True
    guide.until("labels serve")
    printed = re.search(r"judgekit (validate .*)", guide.output)
    assert cli(*shlex.split(printed[1])).code in (1, 3)
    guide.until("monitor.yml")
    guide.step()
    # The alarm stands under the new judge, and the week's labels are found.
    guide.run_next(exits=1)
    assert "ALARM" in guide.output and "raters' score" in guide.output.lower()
    guide.finish()


def test_from_a_spreadsheet_to_a_certificate(cli, models):
    graded = labelled(range(1000, 1150))[["id", "human"]]
    errs = graded["id"].map(shop.chance) < 0.08
    other = graded["human"].map({"pass": "fail", "fail": "pass"})
    save("graded.csv", graded.assign(judge=graded["human"].mask(errs, other)))
    save("replies.csv", labelled(range(2000, 2250), count=40))
    guide = Reader("spreadsheet.md", cli)
    guide.until("labels sample")
    guide.step()
    fill(*Path("replies").glob("*.xlsx"), lambda row: shop.rate(row["Output"]))
    guide.finish()


def test_a_judge_is_improved_by_hand_and_then_by_a_rewriter(cli, models):
    save("replies.csv", labelled(range(2000, 2160)))
    before = Reader("spreadsheet.md", cli)
    before.skip_to("rubric.yaml")
    before.until("--dry-run")
    Reader("improve.md", cli).finish()


def answer(question):
    return GOOD if "return" in question else f"Hello. {shop.EVASIVE} (order 1000)."


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The files of code.md, and the certificate that the first of them makes."""
    folder = tmp_path_factory.mktemp("support")
    with pytest.MonkeyPatch.context() as patch, provider(patch) as endpoint:
        patch.chdir(folder)
        patch.setenv("JUDGEKIT_HOME", ".judgekit")
        save("replies.csv", labelled(range(2000, 2050)))
        guide = Reader("code.md", cli=None)
        guide.step()
        with redirect_stdout(StringIO()) as printed:
            verdicts = runpy.run_path("certify.py")["verdicts"]
        guide.output = printed.getvalue()
        guide.finish()
        patch.undo()
        yield SimpleNamespace(folder=folder, url=endpoint.url, verdicts=verdicts)


@pytest.fixture
def in_project(project, workplace, monkeypatch):
    shutil.copytree(project.folder, workplace, dirs_exist_ok=True)
    monkeypatch.setenv("OPENAI_API_BASE", project.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setitem(sys.modules, "app", SimpleNamespace(answer=answer))


@pytest.mark.usefixtures("in_project")
def test_the_script_the_tests_the_service_and_promptfoo_share_a_certificate(project, capsys):
    assert len(project.verdicts[["label", "reasoning"]].dropna()) == 50

    assert pytest.main(["test_answers.py", "-q", "-p", "no:cacheprovider"]) == 1
    out = capsys.readouterr().out
    assert "1 failed, 1 passed" in out and "It is no help." in out

    config = YAML(typ="safe").load(Path("promptfooconfig.yaml"))
    (assertion,) = config["defaultTest"]["assert"]
    get_assert = runpy.run_path(assertion["value"].removeprefix("file://"))["get_assert"]
    context = {"prompt": "Can I return a kettle?", "vars": {}, "config": assertion["config"]}
    assert [get_assert(each, context)["pass"] for each in (GOOD, answer(""))] == [True, False]

    service, question = runpy.run_path("service.py"), "Can I return the rug from order 1000?"
    assert asyncio.run(service["reply"](question)) == GOOD
    assert asyncio.run(service["reply"]("Do you ship to Norway?")) == service["HANDOVER"]
    edit("certificates/helps.json", issued="2020-01-01T00:00:00Z")
    assert asyncio.run(service["reply"](question)) == service["HANDOVER"]


@pytest.mark.integration
@pytest.mark.usefixtures("in_project", "inspect_ai")
def test_the_inspect_task_is_scored():
    log = run_task(runpy.run_path("support_eval.py")["support"](), answer)
    assert [sample.scores["support"].value for sample in log.samples] == ["C", "I"]


def test_options_that_the_guides_only_mention_exist():
    def options(command):
        inner = (
            name for each in getattr(command, "commands", {}).values() for name in options(each)
        )
        return {*inner, *(name for parameter in command.params for name in parameter.opts)}

    text = "".join(page.read_text(encoding="utf-8") for page in GUIDES.glob("*.md"))
    assert set(re.findall(r"`(--[a-z-]+)", text)) <= options(get_command(app))


def test_the_readme_quotes_a_real_result(cli, shared):
    readme = ROOT / "README.md"
    command = re.search(r"`judgekit (validate nq301.*?)`", readme.read_text(encoding="utf-8"))
    quoted = next(text for language, text in blocks(readme) if language == "text")
    assert missing_lines(quoted, cli(*command[1].split(), "--no-report").out) == []
