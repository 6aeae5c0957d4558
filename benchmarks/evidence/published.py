"""Figures that others published, beside what judgekit makes of the same public data."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from judgekit.calibration.references import find_references
from judgekit.calibration.verdicts import combine_calls
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.stats.kappa import cohen_kappa, nominal_distances

COLUMNS = ("Source", "Figure", "Published", "judgekit")
Row = tuple[str, str, str, str]


def reproduce() -> list[Row]:
    return [*_pandalm(), *_llmbar()]


def _pandalm() -> Iterator[Row]:
    source, dataset = "PandaLM, its README", load_dataset(Sources("pandalm"))
    criterion = dataset.rubric.criteria[0]
    references = find_references(dataset.items, dataset.labels, criterion)
    ratings = references.ratings
    by_rater = np.empty((len(ratings.rater_names), len(dataset.items)), dtype=np.int64)
    by_rater[ratings.rater, ratings.item] = ratings.code
    kappas = (cohen_kappa(*pair, nominal_distances(3)) for pair in combinations(by_rater, 2))
    ours = ", ".join(f"{kappa.value:.2f}" for kappa in kappas if kappa)
    yield source, "kappa of each two raters", "0.85, 0.88, 0.86", ours
    b, tie, a = np.bincount(references.code)
    yield source, "majority labels a, b, tie", "422, 472, 105", f"{a}, {b}, {tie}"
    for judge, figure, published in (
        ("pandalm-7b", "PandaLM-7B accuracy", "66.77"),
        ("gpt-3.5-turbo", "gpt-3.5 accuracy, with unreadable replies taken as ties", "71.07"),
    ):
        calls = dataset.verdicts[dataset.verdicts["judge"] == judge]
        code = combine_calls(dataset.items, calls, criterion).code
        code = np.where(code < 3, code, criterion.labels.index("tie"))
        yield source, figure, published, f"{100 * np.mean(code == references.code):.2f}"


def _llmbar() -> Iterator[Row]:
    dataset = load_dataset(Sources("llmbar"))
    criterion = dataset.rubric.criteria[0]
    items = dataset.items[dataset.items["subset"] == "natural"].reset_index(drop=True)
    reference = find_references(items, dataset.labels, criterion).code
    for judge, published in (("gpt-4/plain", "95, 96, 95"), ("gpt-4/cot", "94, 95, 91")):
        calls = dataset.verdicts[dataset.verdicts["judge"] == judge]
        ab, ba = combine_calls(items, calls, criterion).by_order
        ours = f"{(ab == reference).sum()}, {(ba == reference).sum()}, {(ab == ba).sum()}"
        figure = f"{judge} on Natural: right in order ab, in order ba, same in both"
        yield "LLMBar, its statistics files", figure, published, ours
