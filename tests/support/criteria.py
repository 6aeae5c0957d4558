"""Sums with labels on three criteria, and judges that are each good at only some of them."""

from pathlib import Path

import pandas as pd

from tests.support.project import sums

RUBRIC = """\
name: sums
criteria:
  - {name: correct, question: Is the sum right?}
  - {name: even, question: Is the first number even?}
  - {name: round, question: Is the first number a multiple of five?}
"""
CRITERIA = ("correct", "even", "round")


def truth(item, criterion):
    number = int(item["input"].split()[0])
    return {
        "correct": f"is {number + 1}." in item["output"],
        "even": number % 2 == 0,
        "round": number % 5 == 0,
    }[criterion]


class Asked:
    """What the judges below were asked, and whether they have broken."""

    criteria: list[str]
    broken: set[str]

    @classmethod
    def reset(cls):
        cls.criteria, cls.broken = [], set()


def _answer(item, criterion, knows):
    Asked.criteria.append(criterion)
    return truth(item, criterion) if criterion in knows - Asked.broken else True


def adder(item, criterion):
    return _answer(item, criterion, {"correct"})


def divider(item, criterion):
    return _answer(item, criterion, {"even", "round"})


def polymath(item, criterion):
    return _answer(item, criterion, {*CRITERIA})


ADDER, DIVIDER, POLYMATH = (f"python:{__name__}:{f.__name__}" for f in (adder, divider, polymath))


def outputs(count=60, first=200):
    return sums(count, first).drop(columns=["human", "parity"])


def labels_on(items, criteria=CRITERIA):
    rows = (
        {"id": item["id"], "criterion": name, "label": "pass" if truth(item, name) else "fail"}
        for item in items.to_dict("records")
        for name in criteria
    )
    return pd.DataFrame(rows)


def write_dataset(count=100):
    Asked.reset()
    folder, items = Path("sums"), outputs(count, first=100)
    folder.mkdir(exist_ok=True)
    items.to_csv(folder / "items.csv", index=False)
    labels_on(items).to_csv(folder / "human.csv", index=False)
    (folder / "rubric.yaml").write_text(RUBRIC)
    (folder / "dataset.yaml").write_text("rubric: rubric.yaml\n")
