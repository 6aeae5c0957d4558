"""Small comparisons, written as words: `compare("pass fail", "pass invalid")`."""

import pandas as pd

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import CALL_COLUMNS, LABEL_COLUMNS, STATUSES

BINARY = Criterion()
PAIRWISE = Criterion(scale="pairwise")
ORDINAL = Criterion(scale=dict.fromkeys(range(1, 6), ""))


def _words(text):
    """Each item's id and word. A dash stands for no row."""
    words = text.split() if isinstance(text, str) else map(str, text)
    return [(f"i{place}", word) for place, word in enumerate(words) if word != "-"]


def items_table(count, **columns):
    return pd.DataFrame({"id": pd.array([f"i{i}" for i in range(count)], dtype="str"), **columns})


def labels_table(human):
    """From one rater's words, or those of each."""
    raters = human if isinstance(human, dict) else {"r": human}
    rows = [(id_, name, "overall", word) for name in raters for id_, word in _words(raters[name])]
    return pd.DataFrame(rows, columns=LABEL_COLUMNS, dtype="str")


def calls_table(judge):
    """From one run's words, or those of each (order, repeat)."""
    runs = judge if isinstance(judge, dict) else {("", 0): judge}
    rows = [
        (id_, "judge", "overall", *run, *((word, None) if word in STATUSES else ("ok", word)))
        for run in runs
        for id_, word in _words(runs[run])
    ]
    return pd.DataFrame(rows, columns=CALL_COLUMNS).astype({"label": "str", "repeat": int})


def from_tables(items, labels, calls, criterion, name="judge", **options):
    return LabelledItems.of(items, labels, [criterion], **options).compare(name, calls)[0]


def compare(human, judge, criterion=BINARY, columns=None, **options):
    labels, calls = labels_table(human), calls_table(judge)
    count = max(int(id_[1:]) for id_ in [*labels["id"], *calls["id"]]) + 1
    return from_tables(items_table(count, **(columns or {})), labels, calls, criterion, **options)


def from_counts(tp, fn, fp, tn, **options):
    human = "pass " * (tp + fn) + "fail " * (fp + tn)
    return compare(human, "pass " * tp + "fail " * fn + "pass " * fp + "fail " * tn, **options)
