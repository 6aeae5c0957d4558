"""Results made by hand, so that each test says what the report is given."""

import io

from rich.console import Console

from judgekit.report.terminal import print_result
from judgekit.schema.calling import Usage
from judgekit.schema.estimate import Estimate
from judgekit.schema.results import Counts
from judgekit.schema.validation import (
    Confusion,
    CriterionResult,
    GateCheck,
    JudgeResult,
    LabelsNeeded,
    ValidationResult,
)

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
            rows=("fail", "pass"),
            columns=("fail", "pass", "insufficient", "invalid", "error"),
            counts=((41, 12, 0, 2, 0), (7, 58, 0, 0, 0)),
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
        "dataset": "support/",
        "results": rows,
        "judges": judges,
    }
    return ValidationResult(**fields | changes)


def terminal(result, width=80, encoding="utf-8", **options):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    print_result(result, Console(file=file, width=width, **options))
    file.seek(0)
    return file.read()


def prose(text):
    """Text with its line breaks undone."""
    return " ".join(text.split())
