"""The manual's commands run, its links lead somewhere, and its reference is complete."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import judgekit
from judgekit.calibration.agreement.metrics import METRICS
from judgekit.cli import app
from judgekit.schema.rubric import Rubric
from tests.support.reference import PAGE, reference

ROOT = Path(__file__).parents[1]
README, REFERENCE = ROOT / "README.md", ROOT / "docs/reference"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
COMMAND = get_command(app)


def text_of(page):
    return page.read_text(encoding="utf-8")


def code(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.S | re.M))


def prose(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.S | re.M)


def lines(page, language):
    return code(page, language).replace("\\\n", " ").splitlines()


def reference_pages_with(language):
    """The guides' blocks depend on one another, and test_guides.py runs them."""
    pages = [page for page in PAGES if page.parent == REFERENCE and code(page, language)]
    return [pytest.param(page, id=page.name) for page in pages]


def links(page):
    """The file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", reference_pages_with("sh"))
def test_shell_commands_exit_as_the_page_says(page, cli, request):
    if re.search("nq301|llmbar|pandalm", code(page, "sh")):
        request.getfixturevalue("shared")
    Path("sheet.csv").write_text(code(page, "csv"))
    for line in lines(page, "sh"):
        program, *arguments = shlex.split(line, comments=True)
        expected = re.search(r"# exits (\d)", line)
        outcome = cli(*arguments)
        assert (program, outcome.code) == ("judgekit", int(expected[1]) if expected else 0), (
            f"{line}\n{outcome.err}"
        )


@pytest.mark.parametrize("page", reference_pages_with("python"))
def test_python_examples_run(page):
    exec(code(page, "python"), {"__name__": "example"})


def test_commands_that_cannot_run_here_name_real_options():
    for page in PAGES:
        inline = re.findall(r"`(judgekit [^`]*)`", prose(page))
        for line in [*lines(page, "console"), *inline]:
            if not (line := line.removeprefix("$ ")).startswith("judgekit "):
                continue
            words, command = shlex.split(line, comments=True)[1:], COMMAND
            while hasattr(command, "commands") and words and not words[0].startswith("-"):
                command = command.commands[words.pop(0)]
            known = {"--help", *(name for each in command.params for name in each.opts)}
            assert {word for word in words if word.startswith("--")} <= known, (page.name, line)


def test_options_that_the_text_mentions_exist():
    known = {"--help", *re.findall(r"`(--[\w-]+)", reference())}
    for page in PAGES:
        assert set(re.findall(r"`(--[\w-]+)", prose(page))) <= known, page.name


def test_links_and_their_anchors_lead_somewhere():
    for page in PAGES:
        for target, anchor in links(page):
            assert target.exists(), f"{page.name} links to {target}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {target.name}#{anchor}"


def test_every_page_is_in_an_index():
    for page in PAGES[1:]:
        is_top = page.parent != REFERENCE or page.name == "README.md"
        index = README if is_top else REFERENCE / "README.md"
        assert page in dict(links(index)), f"{index} lacks {page.name}"


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("metrics.md", METRICS),
        ("python.md", judgekit.__all__),
        ("rubrics.md", Rubric.model_fields.keys() - {"fitted_on", "left_out"}),  # judgekit's own
    ],
)
def test_every_name_is_documented(page, names):
    assert set(names) - set(re.findall(r"`(\w+)`", prose(REFERENCE / page))) == set()


def test_the_command_reference_is_current():
    assert text_of(PAGE) == reference(), "run `make docs`"
