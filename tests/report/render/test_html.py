import re
from html import unescape

import matplotlib
import pandas as pd
import pytest

import judgekit
from judgekit.jobs.reports import report_page
from judgekit.jobs.score.releases.result import System
from judgekit.schema.assessment import Diagnostic
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from judgekit.schema.judge import Instrument, Judge, Prompt
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.runs import ManifestJudge
from tests.report.examples import (
    audit,
    criterion,
    disagreement,
    estimate,
    manifest,
    markdown_of,
    part,
    prose,
    score,
    score_row,
    terminal,
    validation,
)
from tests.support.project import sums


def words(page):
    body = re.sub(r"<(style|script|svg)\b.*?</\1>", "", page, flags=re.DOTALL)
    return prose(unescape(re.sub(r"<[^>]*>", " ", re.sub("</?mark>", "", body))))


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
    shown = words(report_page(validation(row), manifest()))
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
    page = words(report_page(result, manifest(), [disagreement()]))
    for shown in (page, terminal(result), markdown_of(result)):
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
    page = report_page(validation(), run, [disagreement()], text=text)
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
    row = criterion(
        slices=[part(f"value {i}") for i in range(2_000)],
        findings=[Finding.warning("w", f"{i}{swelling}") for i in range(200)],
    )
    result = validation(
        row,
        row.model_copy(update={"criterion": "tone"}),
        findings=[Finding.note("n", swelling)] * 500,
    )
    page = report_page(result, manifest(options={"dataset": swelling * 100, "judge": "j"}), rows)
    assert len(page.encode()) < 10_000_000
    held = [page.count(f'<article data-judge="{judge}"') for judge in "ab"]
    assert 0 < held[1] <= held[0] <= held[1] + 1
    assert f"This page holds {sum(held)} of 5,000." in page
    assert "The rest is left out" in page
    assert "What this does not establish</h2>" in page


def test_disagreements_that_were_not_stored_are_counted():
    assert "holds 1 of 21." in report_page(validation(), manifest(), [disagreement()])  # 12 + 2 + 7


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
    shown = words(report_page(result, manifest(result.command)))
    assert f"{result.decision} " in shown
    assert "Because." in shown
    assert "Manifest" in shown


def test_a_notebooks_settings_neither_reach_the_page_nor_change():
    page = report_page(audit(), manifest("audit"))
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        assert report_page(audit(), manifest("audit")) == page
        assert matplotlib.rcParams["lines.linewidth"] == 9


def test_what_got_worse_has_its_texts_before_and_now_until_they_are_forgotten(cli):
    old = sums(12).drop(columns="human")
    new = old.assign(id="new-" + old["id"], output=old["output"].replace("It is 2.", "<b>Seven."))
    options = {"judge": "python:tests.support.project:right", "uncalibrated": True}
    result = judgekit.score(new, against=old, rubric="answers-the-question", **options)
    card = "new-s1 was pass, now fail input 1 + 1 output before It is 2. output now <b>Seven."
    page = words(result.report_path.read_text())
    assert card in page and page.count("1 verdict got worse, and 0 better") == 1
    page = words(result.write_report(text=False).read_text())
    assert "new-s1 pass fail" in page and "Seven" not in page and "It is 2." not in page

    cli("runs", "forget", "--item", "s1")  # the old output, which has an id of its own
    kept = [result.report_path, result.report_path.with_name("changed.jsonl")]
    assert not any("It is 2." in path.read_text() for path in kept)

    before = judgekit.score(old, rubric="answers-the-question", report=False, **options)
    result = judgekit.score(new, against=before.run, rubric="answers-the-question", **options)
    page = words(result.report_path.read_text())
    assert "input 1 + 1 output <b>Seven." in page and "To see the old texts too" in page


def test_a_long_scale_has_exact_agreement_only_where_it_is_gated():
    ids = [f"item-{n}" for n in range(60)]
    human = pd.DataFrame(
        {"id": id_, "rater": f"r{r}", "label": 20 + n + r}
        for n, id_ in enumerate(ids)
        for r in range(3)
    )
    verdicts = pd.DataFrame(
        {"id": id_, "judge": f"j{off}", "label": 21 + n + (n % off - 1)}
        for n, id_ in enumerate(ids)
        for off in (3, 5)
    )
    items = pd.DataFrame({"id": ids, "topic": ["law", "maths"] * 30})
    given = {"items": items, "human": human, "verdicts": verdicts, "scale": "0-100"}
    result = judgekit.validate(**given)
    page = words(result.report_path.read_text())
    assert "is within 10 points of the raters on 60 of 60" in page
    assert "Raters agree beyond chance" in page
    for exact in ("with the reference on", "Two raters agree", "by topic", "in agreement", "33.3%"):
        assert exact not in page
    assert result.results[0].metrics["agreement"].value == pytest.approx(1 / 3)
    gated = judgekit.validate(**given, judge="recorded/j3", min={"agreement": 0.9})
    assert "(agreement) 33.3%" in words(gated.report_path.read_text()).partition("Every metric")[2]


@pytest.mark.parametrize(("high", "is_shown"), [(0.02, False), (-0.07, True)])
def test_an_audit_on_a_long_scale_has_exact_agreement_only_if_it_moved(high, is_shown):
    rubric = Rubric(name="r", criteria=[Criterion(name="correct", scale=list(range(101)))])
    judge = ManifestJudge(
        instrument=Instrument(judge=Judge(model="a/b"), rubric=rubric), fingerprint=""
    )
    (row,) = audit().results
    shift = updated(row.shifts["agreement"], change=estimate(-0.15, -0.23, high))
    result = audit(results=[updated(row, shifts={"agreement": shift})])
    page = words(report_page(result, manifest("audit", judges=[judge])))
    assert ("with the raters" in page) == is_shown


def test_systems_costs_are_in_the_order_of_their_corrected_scores():
    rates = {"chatty": 0.3, "terse": 0.7, "middle": 0.5}
    rows = [score_row(name, corrected=estimate(p, p - 0.1, p + 0.1)) for name, p in rates.items()]
    systems = [System(system=name, n=500, cost=estimate(2, 1, 3)) for name in rates]
    page = words(report_page(score(score_row(), *rows, systems=systems), manifest("score")))
    assert re.findall(r"(\w+) 2\.00 ", page) == ["terse", "middle", "chatty"]
