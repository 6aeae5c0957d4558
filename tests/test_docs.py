"""The manual's commands run, its links lead somewhere, and its reference is current."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from judgekit.cli import app
from tests.support.reference import PAGE, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def lines(page, language):
    text = "".join(blocks(page, language)).replace("\\\n", " ")
    return [line for line in text.splitlines() if line.startswith("judgekit ")]


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("sh"))
def test_shell_commands_exit_as_the_page_says(page, cli, request):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    if re.search("nq301|llmbar|pandalm", text):
        request.getfixturevalue("shared")
    Path("sheet.csv").write_text("".join(blocks(page, "csv")[:1]))
    for line in filter(None, text.splitlines()):
        program, *arguments = shlex.split(line, comments=True)
        expected = re.search(r"# exits (\d)", line)
        outcome = cli(*arguments)
        assert (program, outcome.code) == ("judgekit", int(expected[1]) if expected else 0), (
            f"{line}\n{outcome.err}"
        )


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_that_cannot_run_here_name_real_options(page):
    for line in lines(page, "console"):
        words, command = shlex.split(line, comments=True)[1:], get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_python_example_runs_all_three_jobs():
    names = {"__name__": "example"}
    exec(blocks(ROOT / "docs/reference/python.md", "python")[0], names)
    decisions = [names[name].decision for name in ("validation", "audit", "scores")]
    assert decisions == ["pass", "stable", "scored"]


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run `make docs`"
