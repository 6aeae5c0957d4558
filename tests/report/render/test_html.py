import re
from base64 import b64decode
from html import unescape

import matplotlib
import pytest

from judgekit.report.content.blocks import Axis, Cell, Gauge
from judgekit.report.render import plots
from judgekit.report.render.html import render_page
from judgekit.report.render.markdown import render_markdown
from judgekit.schema.judge import Instrument, Judge, Prompt
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.runs import ManifestJudge
from judgekit.schema.validation import Diagnostic
from tests.report.examples import (
    audit,
    criterion,
    disagreement,
    estimate,
    manifest,
    part,
    prose,
    score,
    terminal,
    validation,
)


def words(page):
    body = re.sub(r"<(style|script)>.*?</\1>", "", page, flags=re.DOTALL)
    return prose(unescape(re.sub(r"<[^>]*>", " ", body)))


def test_what_is_missing_is_named_with_its_reason():
    length = Diagnostic(
        key="length", title="Length", meaning="", estimate=None, reason="too little data"
    )
    row = criterion(
        metrics={"kappa": estimate(0.78, 0.66, 0.88), "tpr": None},
        unavailable={"tpr": "no item passes", "human_agreement": "one rater only"},
        slices=[part("law", too_small=True), part("maths", flagged=True)],
        diagnostics=[length],
    )
    shown = words(render_page(validation(row), manifest()))
    for fact in (
        "(tpr) no item passes",
        "Not measured. One rater only.",
        "law 50.0% [31.0, 69.0] n=30 too few items",
        "maths 50.0% [31.0, 69.0] n=30 flagged",
        "Length too little data",
        "Unknown: valid replies, cost, cost per usable verdict, latency and tokens.",
    ):
        assert fact in shown


@pytest.mark.parametrize(
    "result",
    [
        *(validation(criterion(d), labelled_by="model") for d in ("pass", "fail", "inconclusive")),
        audit(labelled_by="model"),
        score(labelled_by="model", certified_by="model", sampling="random"),
    ],
)
def test_a_model_is_never_called_human(result):
    page = words(render_page(result, manifest(), [disagreement()]))
    for shown in (page, terminal(result), render_markdown(result)):
        assert "model-labelled" in shown
        assert "human" not in shown.lower()


@pytest.mark.parametrize("text", [True, False])
def test_no_text_leaves_out_items_reasoning_and_prompts(text):
    instrument = Instrument(
        judge=Judge(model="openai/small"),
        rubric=Rubric(name="r", criteria=[Criterion()]),
        prompts=[Prompt(criteria=["overall"], system="A worked example", template="")],
    )
    run = manifest(judges=[ManifestJudge(instrument=instrument, fingerprint="f")])
    page = render_page(validation(), run, [disagreement()], text=text)
    assert [found in page for found in ("Europa", "sounds confident", "A worked example")] == [
        text
    ] * 3
    assert "item-1" in page


def test_a_page_stays_under_10_mb_and_says_what_it_holds():
    swelling = '"&<' * 10_000  # each of these grows when it is escaped
    texts = dict.fromkeys(("input", "context", "output"), swelling)
    rows = [
        disagreement(f"{judge}{i}", judge=judge, texts=texts)
        for judge in "ab"
        for i in range(2_500)
    ]
    row = criterion(slices=[part(f"value {i}") for i in range(2_000)], warnings=[swelling] * 200)
    result = validation(row, row.model_copy(update={"criterion": "tone"}), notes=[swelling] * 500)
    page = render_page(result, manifest(options={"long": swelling * 100}), rows)
    assert len(page.encode()) < 10_000_000
    held = [page.count(f'<article data-judge="{judge}"') for judge in "ab"]
    assert 0 < held[1] <= held[0] <= held[1] + 1
    assert f"This page holds {sum(held)} of 5,000." in page
    assert "The rest is left out" in page
    assert "What this does not establish</h2>" in page


def test_disagreements_that_were_not_stored_are_counted():
    assert "holds 1 of 21." in render_page(validation(), manifest(), [disagreement()])  # 12 + 2 + 7


@pytest.mark.parametrize(
    "result",
    [
        validation(decision="incomplete", results=[], judges=[], reason="Because."),
        audit(results=[], reason="Because.").model_copy(update={"decision": "incomplete"}),
        audit(results=[], reason="Because."),
        score(decision="refused", results=[], reason="Because."),
    ],
)
def test_a_run_without_a_result_has_a_page_that_says_why(result):
    shown = words(render_page(result, manifest(result.command)))
    assert f"{result.decision} " in shown
    assert "Because." in shown
    assert "Manifest" in shown


def test_a_notebooks_settings_neither_reach_the_page_nor_change():
    page = render_page(audit(), manifest("audit"))
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        assert render_page(audit(), manifest("audit")) == page
        assert matplotlib.rcParams["lines.linewidth"] == 9


def test_an_interval_is_drawn_where_its_numbers_say():
    gauge = Gauge("", estimate(2.5, 2, 4), Cell(""), Axis(1, 5), mark=4.5)
    with plots.house_style():
        svg = b64decode(plots.draw_gauge(gauge).partition(",")[2]).decode()
    lines = re.findall(r'<path d="M ([\d.]+) [\d.]+ L ([\d.]+) ', svg)
    (left, right), mark, bar = [tuple(map(float, line)) for line in lines if line != ("0", "0")]
    values = [1 + 4 * (place - left) / (right - left) for place in (*mark, *bar)]
    assert values == pytest.approx([4.5, 4.5, 2, 4])
