"""Two releases whose outputs say what a rater would make of them, and raters who fill sheets."""

import shlex

import numpy as np
import pandas as pd

from judgekit.jobs.labels.sample import draw_sample
from judgekit.options import SampleOptions
from tests.support.labelling import fill, read_cells
from tests.support.scoring import RUBRIC, score

PASS_AND_FAIL = np.array(["fail", "pass"])


def outputs(good, judged=None, wording="old", **columns):
    """`good` is what the raters would say of each, and `judged` what the judge does."""
    good = np.asarray(good, int)
    numbers = [f"{number:04}" for number in range(len(good))]
    words = np.broadcast_to(wording, len(good))
    said = zip(np.array(["wrong", "right"])[good], words, numbers, strict=True)
    return pd.DataFrame(
        {
            "id": [f"q{number}" for number in numbers],
            "input": [f"Question {number}" for number in numbers],
            "output": [" ".join(each) for each in said],
            "judge": PASS_AND_FAIL[good if judged is None else np.asarray(judged, int)],
            **columns,
        }
    )


def honest(row):
    return "pass" if row["Output"].startswith("right") else "fail"


class Gate:
    """One score command, repeated with every sheet that was filled since."""

    def __init__(self, new, old=None, **options):
        new.to_csv("new.csv", index=False)
        if old is not None:
            old.to_csv("old.csv", index=False)
            options.setdefault("against", "old.csv")
        self.options, self.sheets = {"rubric": RUBRIC} | options, []
        self.score()

    def score(self, **changes):
        self.result = score("new.csv", **{"human": self.sheets or None} | self.options | changes)
        return self.result

    def draw(self, n=30, **options):
        self.drawn = draw_sample(SampleOptions("last", n=n, csv=True, **options))
        return read_cells(self.drawn.sheet)

    def label(self, n=30, rater=honest, columns=("label",)):
        self.draw(n)
        for column in columns:
            fill(self.drawn.sheet, rater, column=column)
        words = shlex.split(self.drawn.next_command or "")
        assert self.drawn.sheet in words or not words
        self.sheets.append(self.drawn.sheet)
        return self.score()

    def codes(self):
        return {finding.code for finding in self.result.findings}
