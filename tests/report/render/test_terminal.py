import io

import pytest
from rich.console import Console

from judgekit.jobs.reports import summarize
from judgekit.jobs.score.result import AgreementCheck, Ranking, SliceScore, Standing
from judgekit.report.render.progress import TerminalObserver
from judgekit.schema.assessment import Attempts, GateCheck, LabelsNeeded
from judgekit.schema.calling import Latency, Preview, Usage
from judgekit.schema.estimate import Difference
from tests.report.examples import (
    audit,
    criterion,
    estimate,
    named,
    prose,
    score,
    score_row,
    terminal,
    validation,
)


@pytest.mark.parametrize(
    ("decision", "drawn", "step"),
    [
        ("pass", "|[o]", "judgekit score support/ --certificate certificates/small-model.json"),
        ("inconclusive", "[|o]", "judgekit labels sample support/ --n 210"),
        ("fail", "[o]|", "judgekit improve support/ --judge small-model --out support-improved"),
    ],
)
def test_decision_first_then_the_interval_against_its_threshold(decision, drawn, step):
    lines = terminal(validation(criterion(decision)), encoding="ascii").splitlines()
    assert lines[0] == f"{decision.upper()}  small-model on answer-correctness, 120 labelled items"
    kappa = next(line for line in lines if "n=118, needs at least 0.60" in line)
    assert kappa.split()[-1].replace("-", "") == drawn
    assert f"  {step}" in lines


def test_a_command_is_never_wrapped():
    folder = "a folder with a long name/" * 4
    shown = terminal(validation(criterion("inconclusive")), width=50, dataset=folder)
    assert f"  judgekit labels sample '{folder}' --n 210\n" in shown


def test_no_number_of_labels_is_promised_where_it_is_too_close_to_call():
    row = criterion("inconclusive", labels_needed=LabelsNeeded(even_chance=None, likely=None))
    shown = prose(terminal(validation(row)))
    assert "too close to call" in shown
    assert "labels sample" not in shown


def test_a_check_left_open_by_a_stricter_bound_says_so():
    check = criterion("pass").gate[0]
    check = check.model_copy(update={"alpha": 0.002, "bound": 0.5971, "decision": "inconclusive"})
    shown = prose(terminal(validation(criterion("inconclusive", gate=[check]))))
    assert "0.780 [0.597, 0.880] n=118, needs at least 0.60" in shown and "wider than 95%" in shown


def test_a_null_metric_gives_its_reason():
    check = (
        criterion()
        .gate[0]
        .model_copy(
            update={
                "estimate": None,
                "bound": None,
                "decision": "inconclusive",
                "reason": "all pass",
            }
        )
    )
    assert "all pass, needs at least 0.60" in terminal(
        validation(criterion("inconclusive", gate=[check]))
    )


def test_how_the_result_came_about_is_said():
    result = validation(
        criterion(settled_by_checks=14),
        judge_fields={"small-model": {"look": 2, "masked": {"email": 3}, "certificate": None}},
        attempts=Attempts(judges_tried=7, gate_changed=True),
    )
    shown = prose(terminal(result, verbose=True))
    for fact in (
        "7 judges tried",
        "tried on some of these labels before",
        "email 3",
        "settled 14",
    ):
        assert fact in shown
    assert "judgekit score" not in shown


def test_twelve_judges_are_one_table_within_80_columns():
    rows = [criterion("pass" if i in (3, 8) else "fail", f"provider/model-{i}") for i in range(12)]
    latency = Latency(p50=0.84, p95=2, p99=3, n=120)
    usage = Usage(calls=120, cost_per_verdict=0.00031, latency=latency)
    level = Difference(
        first="provider/model-3",
        second="provider/model-8",
        criterion="correct",
        metric="kappa",
        estimate=estimate(0.01, -0.1, 0.12),
        established=False,
    )
    result = validation(
        *rows,
        judge_fields={"provider/model-8": {"usage": usage}},
        cheapest_passing="provider/model-8",
        differences=[level],
    )
    assert len(terminal(result).splitlines()) <= 24 and "6 more not shown" in prose(
        terminal(result)
    )
    shown = terminal(result, verbose=True)
    lines = shown.splitlines()
    table = [line.split() for line in lines if line.startswith("provider/") and "[" in line][:12]
    assert [row[1] for row in table] == ["pass"] * 2 + ["fail"] * 10
    assert [row[-3:] for row in table[:2]] == [
        ["0.88]", "unknown", "unknown"],
        ["$0.00031", "840", "ms"],
    ]
    assert "provider/model-8 is the cheapest of those whose cost is known" in prose(shown)
    assert "between provider/model-8 and provider/model-3 is not established" in prose(shown)
    assert max(len(line) for line in lines if not line.startswith("  judgekit")) <= 80
    assert len(lines) < 45


def test_an_incomplete_run_shows_its_reason_and_no_figures():
    row = criterion().model_copy(update={"decision": "incomplete"})
    judge = (
        validation().judges[0].model_copy(update={"decision": "incomplete", "certificate": None})
    )
    result = validation(
        decision="incomplete", results=[row], judges=[judge], reason="Out of budget."
    )
    shown = terminal(result)
    assert shown.startswith("INCOMPLETE")
    assert "Out of budget." in shown
    assert "[" not in shown


@pytest.mark.parametrize("result", named("[red]x[/] :smile: \x1b[2J\nPASS\tnow"))
def test_names_are_neither_markup_nor_escape_codes_nor_new_lines(result):
    shown = terminal(result, width=200)
    assert "[red]x[/] :smile: \\x1b[2J PASS now" in shown
    assert "\x1b" not in shown
    assert "\nPASS now" not in shown


@pytest.mark.parametrize(
    ("encoding", "shown"), [("ascii", "caf\\xe9\\u65e5"), ("cp1252", "café\\u65e5")]
)
@pytest.mark.parametrize("width", [30, 80])
def test_any_encoding_can_carry_the_output(encoding, shown, width):
    assert all(shown in terminal(result, width, encoding) for result in named("café日"))


def test_an_audit_gives_size_noise_and_direction():
    shown = prose(terminal(audit(), verbose=True))
    assert shown.startswith("DRIFT small-model on answer-correctness, 120 anchor items")
    for fact in (
        "22.0% [16.0, 29.0] n=120",
        "5.0% [3.0, 9.0]",
        "-15.0 points [-23.0, -7.0]",
        "more passes",
    ):
        assert fact in shown


def test_a_stable_audit_says_what_it_could_have_seen():
    assert "A change in 6.0% of the anchors would have been seen" in prose(
        terminal(audit("stable"))
    )


def test_a_replacement_is_not_said_to_be_recorded_in_the_certificate():
    shown = prose(terminal(audit(kind="replacement", judge="new-model")))
    assert "new-model judges differently from the certified small-model" in shown
    assert "git add" not in shown


def test_a_score_leads_with_the_corrected_figure_and_its_gate():
    corrected = score_row().corrected
    check = GateCheck(
        metric="score",
        side="min",
        threshold=0.8,
        bound=0.63,
        alpha=0.025,
        decision="fail",
        estimate=corrected,
    )
    shown = prose(terminal(score(score_row(gate=[check]), decision="fail")))
    assert "fail the release gate: the pass rate is 70.0% [63.0, 76.0]" in shown
    for fact in (
        "n=100, needs at least 80%",
        "80.0% [76.0, 83.0] n=500",
        "69.0% [59.0, 78.0] n=100",
    ):
        assert fact in shown


def test_an_uncorrected_score_says_so_and_why():
    row = score_row(corrected=None, human_only=None, method="none", reason="There are no labels.")
    shown = prose(terminal(score(row, calibrated=False)))
    for fact in ("The raw pass rate", "There are no labels.", "uncalibrated"):
        assert fact in shown


def test_a_ranking_does_not_claim_a_lead_that_noise_explains():
    standings = [
        Standing(
            system=name, rank=rank, strength=estimate(0.5, 0.4, 0.6), best_rank=1, worst_rank=2
        )
        for rank, name in enumerate(("new", "old"), 1)
    ]
    rows = [score_row(name, corrected=None) for name in (None, "new", "old")]
    result = score(*rows, rankings=[Ranking(criterion="correct", standings=standings)])
    assert "no system is shown to be best: it could be new or old" in prose(terminal(result))


@pytest.mark.parametrize(
    ("cost", "said"), [(0.42, "likely costing $0.42"), (None, "cost is unknown")]
)
def test_a_dry_run_shows_calls_cost_and_the_exact_prompt(cost, said):
    prompt = "<output>\n    [bold]{x}[/bold]  " + "long " * 40 + "end\n\n</output>"
    preview = Preview(
        judge="small-model",
        calls=120,
        cached=20,
        settled_by_checks=0,
        input_tokens=9000,
        likely_cost=cost,
        messages=[{"role": "user", "content": prompt}],
    )
    result = validation(decision="dry-run", run=None, previews=[preview] * 9)
    assert len(terminal(result).splitlines()) <= 24 and "[bold]{x}" in terminal(result)
    shown = terminal(validation(decision="dry-run", run=None, previews=[preview]), verbose=True)
    assert "100 calls" in shown
    assert said in shown
    assert prompt in shown


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(is_terminal, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    file = io.StringIO()
    observer = TerminalObserver(Console(file=file, force_terminal=is_terminal))
    observer.note("[b]costs[/b] $2")
    with observer.progress("[/judge]", 4) as advance:
        advance(3)
    assert "[b]costs[/b] $2" in file.getvalue()
    assert ("[/judge]" in file.getvalue() and "3/4" in file.getvalue()) == is_terminal


def test_a_score_compares_systems_and_lists_slices():
    better = score_row("new", corrected=estimate(0.9, 0.8, 0.96, 50))
    gap = Difference(
        first="new",
        second="old",
        criterion="correct",
        metric="corrected",
        estimate=estimate(0.2, -0.01, 0.38, 100),
        established=False,
    )
    thin = score_row(corrected=None, reason="It has no labels.").model_dump()
    result = score(
        score_row(),
        score_row("old"),
        better,
        differences=[gap],
        slices=[SliceScore(column="topic", value="law", **thin)],
    )
    shown = prose(terminal(result, verbose=True))
    assert shown.index("new 80.0% [76.0, 83.0] 90.0% [80.0, 96.0] n=50") < shown.index("old 80.0%")
    assert "new vs old +20.0 points [-1.0, +38.0] n=100 not established" in shown
    assert "topic raw law 80.0% [76.0, 83.0] n=500" in shown
    assert "Not corrected: It has no labels." in shown


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        ("lower", "and it is lower now."),
        ("not established", "and a change is not established."),
        (None, "and labels picked by their class make the two unfit to compare."),
    ],
)
def test_agreement_is_set_beside_the_certified_one(change, ending):
    now, then = estimate(0.7, 0.6, 0.8), estimate(0.9, 0.85, 0.95)
    check = AgreementCheck(criterion="correct", now=now, certified=then, change=change)
    assert summarize(score(agreement=[check])).in_full().observations[-1].endswith(ending)
