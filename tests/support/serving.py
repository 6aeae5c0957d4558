"""Certificates for judges that are then loaded, on the dataset of sums."""

import json
from pathlib import Path

import judgekit
from tests.support.project import sums

RIGHT = {"input": "1000 + 1", "output": "It is 1001."}
WRONG = {"input": "1000 + 1", "output": "It is 7777."}
SUMS = {"name": "sums", "criteria": [{"name": "correct", "question": "Is the sum right?"}]}


def explained(item):
    """Right, and says why."""
    if "+" not in item["input"]:
        return {"verdict": "insufficient_evidence", "reasoning": "There is no sum."}
    total = int(item["input"].split()[0]) + 1
    return {"verdict": f"is {total}." in item["output"], "reasoning": f"The sum is {total}."}


def certify(judge=explained, items=None, rubric=SUMS, name="c", **options):
    items = sums(60) if items is None else items
    options = {"baseline_runs": 2, "report": False, **options}
    validation = judgekit.validate(items, judge=judge, rubric=rubric, name=name, **options)
    assert validation.decision == "pass", str(validation)
    return validation.certificate


def certify_once(judge=explained, items=None, rubric=SUMS, **options):
    """On the fewest items that let a first try pass."""
    items = sums(36) if items is None else items
    return certify(judge, items, rubric, **{"baseline_runs": 1, **options})


def edit(certificate, **fields):
    path = Path(certificate)
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def numbered(number):
    return {"input": f"{number} + 1", "output": f"It is {number + 1}."}
