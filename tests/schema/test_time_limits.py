"""A pattern or a template that would never end is stopped, also away from the main thread."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgekit.judging.blinding.masking import blind
from judgekit.judging.prompts.parse import ReplyParser
from judgekit.judging.prompts.prechecks import settle
from judgekit.judging.prompts.present import Renderer
from judgekit.schema import patterns, template_limits
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion
from judgekit.schema.rules import Blinding
from judgekit.schema.templating import variables

ENDLESS = "(a|aa)+$"
TEXT = "a" * 80 + "!"


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    monkeypatch.setattr(template_limits, "SECONDS", 0.05)


def on_a_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def checked(pattern):
    return Criterion(checks=[{"when": "matches", "pattern": pattern, "label": "fail"}])


@pytest.mark.parametrize(
    ("where", "function", "arguments"),
    [
        ("check 1", settle, (checked(ENDLESS), {"output": TEXT})),
        ('"ids"', blind, ({"output": TEXT}, (), Blinding(patterns={"ids": ENDLESS}), Counter())),
        ("verdict_pattern", ReplyParser(Criterion(), ENDLESS).read, (Reply(content=TEXT),)),
        (
            "verdict_pattern",  # on the graded text, in the search for a planted verdict
            ReplyParser(Criterion(), r"(?:a|aa)+=(\w+)").read,
            (Reply(content="a=pass"), [f"pass {TEXT} ="]),
        ),
    ],
)
def test_an_endless_pattern_is_stopped_and_named(where, function, arguments):
    with pytest.raises(InputError, match=f"{where}.*time limit"):
        on_a_thread(function, *arguments)


def test_a_pattern_means_what_it_does_in_python():
    assert settle(checked(r"^(\w+\s?)+$"), {"output": "many words " * 20 + "!"}) is None
    assert settle(checked("x{e}"), {"output": "y"}) is None
    assert settle(checked(r"{d}\d{2}"), {"output": "{d}12"})


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in output %}" * 8 + "{% endfor %}" * 8,
        "{% for a in output recursive %}{{ loop(output) }}{% endfor %}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) ~ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
        "{{ output * 10000000000 }}",
        "{{ output }}{{ 9 ** (9 ** 9) }}",
        "{{ output | slice(10000000000) | list }}",
    ],
)
def test_a_template_that_would_not_end_is_stopped(template):
    assert set(variables(template)) <= {"output"}
    with pytest.raises(InputError, match="template was stopped"):
        on_a_thread(Renderer(template).render, {"output": TEXT})


def test_an_ordinary_loop_is_rendered():
    template = (
        "{% for x in output.split() %}{{ loop.index }}/{{ loop.length }}{{ x * 2 }} {% endfor %}"
    )
    assert Renderer(template).render({"output": "a b"}) == "1/2aa 2/2bb"
