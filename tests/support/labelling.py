"""Small datasets with hidden labels, and a stand-in for the rater who fills a sheet."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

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
