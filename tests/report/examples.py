"""Results made by hand, so that each test says what the report is given."""

import io
from datetime import UTC, datetime

from rich.console import Console

from judgekit.certificates.drift.alarm import Signal
from judgekit.jobs.audit.result import AuditResult, CriterionAudit, Shift
from judgekit.jobs.reports import summarize
from judgekit.jobs.score.result import Score, ScoreResult
from judgekit.jobs.validate.result import JudgeResult, ValidationResult
from judgekit.report.render.markdown import render_markdown
from judgekit.report.render.terminal import print_summary
from judgekit.schema.assessment import (
    Confusion,
    CriterionResult,
    GateCheck,
    ItemCard,
    LabelsNeeded,
    Slice,
)
from judgekit.schema.calling import Usage
from judgekit.schema.estimate import Estimate
from judgekit.schema.history import HistoryPoint
from judgekit.schema.results import Counts
from judgekit.schema.runs import Manifest

NOW = datetime(2026, 3, 2, tzinfo=UTC)
KAPPAS = {"pass": (0.78, 0.66, 0.88), "inconclusive": (0.66, 0.51, 0.78), "fail": (0.3, 0.15, 0.45)}


def estimate(value, low, high, n=120):
    return Estimate(value=value, low=low, high=high, n=n)


def criterion(decision="pass", judge="small-model", name="correct", **changes):
    kappa, unanswered = estimate(*KAPPAS[decision], 118), estimate(0.017, 0.002, 0.059)
    checks = [
        ("kappa", "min", 0.6, kappa.low, decision, kappa),
        ("unanswered_rate", "max", 0.1, unanswered.high, "pass", unanswered),
    ]
    keys = ("metric", "side", "threshold", "bound", "decision", "estimate")
    fields = {
        "judge": judge,
        "criterion": name,
        "scale": "binary",
        "n": 120,
        "decision": decision,
        "counts": Counts(ok=118, invalid=2),
        "metrics": {
            "agreement": estimate(0.825, 0.745, 0.888),
            "kappa": kappa,
            "unanswered_rate": unanswered,
        },
        "gate": [GateCheck(alpha=0.025, **dict(zip(keys, one, strict=True))) for one in checks],
        "labels_needed": LabelsNeeded(even_chance=60, likely=210),
        "confusion": Confusion(
            rows=("fail", "pass", "insufficient"),
            columns=("fail", "pass", "insufficient", "invalid", "error"),
            counts=((41, 12, 0, 2, 0), (7, 58, 0, 0, 0), (0, 0, 0, 0, 0)),
        ),
    }
    return CriterionResult(**fields | changes)


def validation(*rows, judge_fields=None, **changes):
    """One judge for each name in `rows`, decided by its worst criterion."""
    rows = rows or (criterion(),)
    order = ["pass", "inconclusive", "fail"].index
    judges = []
    for name in dict.fromkeys(row.judge for row in rows):
        decision = max((row.decision for row in rows if row.judge == name), key=order)
        fields = {
            "judge": name,
            "rubric": "answer-correctness",
            "fingerprint": "f" * 64,
            "decision": decision,
            "certificate": f"certificates/{name}.json" if decision == "pass" else None,
            "usage": Usage(calls=120),
        }
        judges.append(JudgeResult(**fields | (judge_fields or {}).get(name, {})))
    fields = {
        "run": "run-1",
        "decision": min((judge.decision for judge in judges), key=order),
        "dataset": "support",
        "unlabelled": 500,
        "results": rows,
        "judges": judges,
    }
    return ValidationResult(**fields | changes)


def terminal(result, width=80, encoding="utf-8", verbose=False, dataset="support/", **options):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    print_summary(summary_of(result, dataset), Console(file=file, width=width, **options), verbose)
    file.seek(0)
    return file.read()


def prose(text):
    """Text with its line breaks undone."""
    return " ".join(text.split())


def manifest(command="validate", **changes):
    changes.setdefault("options", {"dataset": "support/", "judge": ["small-model"] * 100})
    return Manifest(run="run-1", command=command, started=NOW, dataset="support/", **changes)


def disagreement(id_="item-1", **changes):
    fields = {
        "id": id_,
        "judge": "small-model",
        "criterion": "correct",
        "reference": "fail",
        "verdict": "pass",
        "ratings": (("r1", "fail"), ("r2", "pass"), ("r3", "fail")),
        "texts": {"input": "Which moon is the largest?", "output": "Europa, surely."},
        "reasoning": "It sounds confident.",
    }
    return ItemCard(**fields | changes)


def part(value, flagged=False, too_small=False, column="topic"):
    agreement = estimate(0.5, 0.31, 0.69, 30)
    return Slice(
        column=column, value=value, n=30, agreement=agreement, flagged=flagged, too_small=too_small
    )


def audit(decision="drift", name="correct", **changes):
    changed, noise = estimate(0.22, 0.16, 0.29), estimate(0.05, 0.03, 0.09)
    before, now = estimate(0.85, 0.77, 0.91), estimate(0.7, 0.61, 0.78)
    signal = Signal(finding="more passes", audits=1, p_value=1e-9, alpha=1e-4)
    row = CriterionAudit(
        criterion=name,
        scale="binary",
        n=120,
        decision=decision,
        counts=Counts(ok=120),
        signals=[signal] if decision == "drift" else [],
        changed=changed,
        noise=noise,
        shifts={"agreement": Shift(before=before, now=now, change=estimate(-0.15, -0.23, -0.07))},
        detectable=0.06 if decision == "stable" else None,
        moved=1,
        history=[
            HistoryPoint(time=NOW, run="a", decision="baseline", agreement=before, changed=noise),
            HistoryPoint(time=NOW, run="b", decision=decision, agreement=now, changed=changed),
        ],
    )
    fields = {
        "run": "run-1",
        "decision": decision,
        "certificate": "certificates/small.json",
        "judge": "small-model",
        "certified_judge": "small-model",
        "rubric": "answer-correctness",
        "dataset": "support/",
        "anchors": 120,
        "baseline_runs": 5,
        "audits_used": 1,
        "results": [row],
    }
    return AuditResult(**fields | changes)


def score_row(system=None, **changes):
    fields = {
        "criterion": "correct",
        "system": system,
        "scale": "binary",
        "measure": "pass rate",
        "n": 500,
        "counts": Counts(ok=500),
        "raw": estimate(0.8, 0.76, 0.83, 500),
        "raw_over": "all 500 items",
        "corrected": estimate(0.7, 0.63, 0.76, 100),
        "human_only": estimate(0.69, 0.59, 0.78, 100),
        "method": "post-stratified",
        "labelled": 100,
    }
    return Score(**fields | changes)


def score(*rows, **changes):
    fields = {
        "run": "run-1",
        "decision": "scored",
        "calibrated": True,
        "dataset": "outputs.jsonl",
        "judge": "small-model",
        "rubric": "answer-correctness",
        "fingerprint": "f" * 64,
        "certificate": "certificates/small.json",
        "certified_by": "human",
        "results": rows or [score_row()],
    }
    return ScoreResult(**fields | changes)


def named(name):
    """A result of each kind, with `name` wherever a user's words can stand."""
    rows = [
        criterion(decision, judge, title, slices=[part(name, flagged=True, column=name)])
        for decision, judge in (("inconclusive", name), ("fail", "other"))
        for title in (name, "tone")
    ]
    words = {"dataset": name, "warnings": [name], "notes": [name]}
    return [
        validation(rows[0], **words),
        validation(*rows, **words),
        audit(name=name, judge=name, reason=name, **words),
        score(score_row(), score_row(name), judge=name, **words),
    ]


def summary_of(result, dataset="support/"):
    judges = [each.judge for each in getattr(result, "judges", ())]
    return summarize(result, manifest(options={"dataset": dataset, "judge": judges}))


def markdown_of(result):
    return render_markdown(summary_of(result), result.run)
