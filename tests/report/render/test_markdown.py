from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from judgekit.schema.findings import Finding
from tests.report.examples import audit, criterion, markdown_of, named, score, validation

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def shape(markdown):
    """The kinds of element, without their text."""
    tokens = [part for token in PARSER.parse(markdown) for part in token.children or [token]]
    return [token.type for token in tokens if token.type != "text"]


@pytest.mark.parametrize(
    ("result", "title", "figure"),
    [
        (
            validation(criterion("fail")),
            "FAIL",
            "| 0.30 [0.15, 0.45] n=118 | needs at least 0.60 | fail |",
        ),
        (audit(), "DRIFT", "22.0% [16.0, 29.0]"),
        (score(), "SCORED", "| Corrected | 70.0% [63.0, 76.0] n=100 |"),
    ],
)
def test_each_job_has_a_summary_for_a_pull_request(result, title, figure):
    markdown = markdown_of(result)
    assert markdown.startswith(f"### {title}: small-model")
    assert figure in markdown
    assert "table_open" in shape(markdown)
    assert "What this does not establish" in markdown


@cache
def tame_shapes():
    return [shape(markdown_of(result)) for result in named("word")]


@settings(max_examples=40, deadline=None, database=None, derandomize=True)
@given(st.text("a1 \n\\`*_[]()<>&|~#!-+=:.", min_size=1, max_size=8).filter(str.strip))
@example("[1](page.html) ![x](y) <b>x</b> | **x** `x` ```")
@example("1. item")
@example("---")
def test_a_name_adds_no_element(name):
    assert [shape(markdown_of(result)) for result in named(name)] == tame_shapes()


def test_a_name_reads_as_written_and_mentions_nobody():
    html = PARSER.render(
        markdown_of(validation(findings=[Finding.note("n", "a_b *c* @team #12 :tada: $x$")]))
    )
    assert "a_b *c* @\u200bteam #\u200b12 :\u200btada: $x$" in html
