"""Small made-up sets with known counts, and ways to certify and score them."""

import json
from pathlib import Path

import pandas as pd

import judgekit
from judgekit.schema.rubric import Criterion, Rubric

RUBRIC = Rubric(name="answers", criteria=(Criterion(name="correct", question="Is it right?"),))


def table(*blocks, prefix="item"):
    """Each block is a number of items and their columns, such as `(9, {"judge": "pass"})`."""
    rows = pd.DataFrame([columns for count, columns in blocks for _ in range(count)])
    return rows.assign(id=[f"{prefix}-{number:04}" for number in range(len(rows))])


def judged(*cells, **columns):
    """Each cell is a number of items, their verdict, and their human label or `None`."""
    return [(n, {"judge": verdict, "human": label, **columns}) for n, verdict, label in cells]


def score(items, **options):
    options = {"uncalibrated": "certificate" not in options, "report": False} | options
    return judgekit.score(items, **options)


def certify(items, **options):
    result = judgekit.validate(items, report=False, name="judge", **options)
    assert result.decision == "pass"
    return result.certificate


def edit_certificate(path, change):
    fields = json.loads(Path(path).read_text())
    change(fields)
    Path(path).write_text(json.dumps(fields))
