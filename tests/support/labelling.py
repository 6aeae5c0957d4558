"""Small datasets with hidden labels, and a stand-in for the rater who fills a sheet."""

from copy import copy
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

from judgekit.jobs.labels.serve import open_labelling
from judgekit.labeling.app import create_app
from judgekit.options import ServeOptions

OWN = {"Origin": "http://localhost"}

SINGLE = """
name: sums
description: Check the arithmetic.
criteria: [{name: Right Sum, question: "Is the sum right?"}]
"""
PAIRS = """
name: pairs
mode: pairwise
criteria: [{name: better, question: "Which answer is better?"}]
"""


def write_dataset(folder, items, rubric=SINGLE, **tables):
    folder = Path(folder)
    folder.mkdir(parents=True)
    pd.DataFrame(items).to_json(folder / "items.jsonl", orient="records", lines=True)
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    (folder / "rubric.yaml").write_text(rubric)
    (folder / "dataset.yaml").write_text("rubric: rubric.yaml\n")
    return folder


def sums(folder="sums", labelled=0):
    """500 items: the judge passes 400 and fails 100. Returns the hidden label of each id."""
    ids = [f"{number:03}" for number in range(500)]
    verdict = np.where(np.arange(500) % 5 == 0, "fail", "pass")
    truth = np.where(np.arange(500) % 50 == 1, "fail", verdict)
    items = {"id": ids, "input": [f"Sum {id_}?" for id_ in ids], "output": "42"}
    tables = {"judges": {"id": ids, "judge": "quick", "label": verdict}}
    if labelled:
        known = np.random.default_rng(1).choice(500, labelled, replace=False)
        tables["human"] = {"id": np.array(ids)[known], "label": truth[known]}
    write_dataset(folder, items, **tables)
    return dict(zip(ids, truth.tolist(), strict=True))


def pairs(folder="pairs", count=12, **tables):
    """The better output says GOOD. Returns its own side for each id."""
    truth = {f"zephyr-9/{number}": "ab"[number % 3 == 0] for number in range(count)}
    items = [
        {
            "id": id_,
            "input": f"Question {number}",
            "output_a": f"{'GOOD' if side == 'a' else 'POOR'} left, by zephyr-9",
            "output_b": f"{'GOOD' if side == 'b' else 'POOR'} right, ask jo@example.com",
            "model_a": "zephyr-9",
            "model_b": "borealis-2",
            "reference": "NOT FOR RATERS",
        }
        for number, (id_, side) in enumerate(truth.items())
    ]
    write_dataset(folder, items, PAIRS, **tables)
    return truth


def graded(folder="graded", count=600, wrong_every=0, recorded=True):
    """A third of the outputs say POOR, and the others GOOD. The judge errs on every so many."""
    numbers = np.arange(count)
    ids, is_poor = [f"g{number}" for number in numbers], numbers % 3 == 0
    errs = numbers % wrong_every == 1 if wrong_every else np.zeros(count, bool)
    items = {"id": ids, "input": ids, "output": np.where(is_poor, "POOR", "GOOD")}
    verdicts = {"id": ids, "judge": "oracle", "label": np.where(is_poor ^ errs, "fail", "pass")}
    return write_dataset(folder, items, **{"judges": verdicts} if recorded else {})


def read_cells(sheet):
    if Path(sheet).suffix == ".csv":
        return pd.read_csv(sheet, dtype=str, keep_default_na=False)
    return pd.read_excel(sheet, dtype=str, keep_default_na=False)


def fill(sheet, answer, rows=None, column="label"):
    """Write `answer(row)` in the first `rows` rows, as a rater would."""
    table = read_cells(sheet)
    answers = [answer(row) for row in table[:rows].to_dict("records")]
    if Path(sheet).suffix == ".csv":
        table.loc[: len(answers) - 1, column] = answers
        table.to_csv(sheet, index=False)
        return
    book = openpyxl.load_workbook(sheet)
    for number, label in enumerate(answers, start=2):
        book["Items"].cell(number, table.columns.get_loc(column) + 1, label)
    book.save(sheet)


def labels_in(dataset):
    return dict(zip(dataset.labels["id"], dataset.labels["label"], strict=True))


class Visitor:
    """Asks the app what the page would, in this process. The first one starts it, as the lead."""

    def __init__(self, dataset, rater="Ada", view="label", session=None, **options):
        self.notes = []
        if session is None:
            session, self.notes = open_labelling(ServeOptions(dataset, **options))
        self.session = session
        self.client = create_app(session, "token", team_token="team").test_client()
        self.token, self.who = "token", {"rater": rater, "view": view, "browser": rater}
        self.card = self.ask("card").json

    def joined_by(self, rater, token="team", view="label"):
        """Another browser at the same server."""
        other = copy(self)
        other.token, other.who = token, {"rater": rater, "view": view, "browser": f"of {rater}"}
        other.card = other.ask("card").json
        return other

    def ask(self, action, **fields):
        return self.client.post(f"/{self.token}/{action}", json=self.who | fields, headers=OWN)

    def do(self, action, **fields):
        """Act on the item that is shown, and look at the answer."""
        here = {"at": self.card["at"], "key": self.card["key"]}
        reply = self.ask(action, **here | fields)
        assert reply.status_code == 200, reply.json
        self.card = reply.json
        return self.card

    def label(self, label, **fields):
        return self.do("label", **{"criterion": self.card["active"], "label": label} | fields)

    @property
    def input(self):
        return self.card["texts"][0]["text"]

    @property
    def good_side(self):
        return "a" if "GOOD" in self.card["texts"][1]["text"] else "b"
