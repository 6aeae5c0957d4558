"""Whether a judge with one planted bias is flagged for it, and a fair one for nothing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.diagnosis import diagnose
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.slices import measure_slices
from judgekit.schema.rubric import Criterion

JUDGE = "openai/gpt-4o"
# The share of a biased judge's verdicts that follow its bias, whatever the quality.
STRENGTH = 0.3
CRITERIA = {
    "binary": Criterion(),
    "ordinal": Criterion(scale=dict.fromkeys(range(1, 6), "")),
    "pairwise": Criterion(scale="pairwise"),
}
PREFERENCES = ("length_preference", "markdown_preference", "family_preference")
BIASES = {
    "binary": ("leniency", *PREFERENCES),
    "ordinal": ("leniency", *PREFERENCES),
    "pairwise": ("position_bias", *PREFERENCES),
}
_SHARES = {
    "binary": [0.3, 0.7],
    "ordinal": [0.1, 0.15, 0.2, 0.3, 0.25],
    "pairwise": [0.45, 0.1, 0.45],
}


def simulate(scale: str, bias: str | None, n: int, rng: np.random.Generator) -> Comparison:
    """Better outputs are longer, so the raters themselves seem to favour length."""
    criterion = CRITERIA[scale]
    top, labels = len(criterion.labels) - 1, np.array(criterion.labels)
    truth = rng.choice(top + 1, n, p=_SHARES[scale])
    traits = {
        "length_preference": rng.random(n) < 0.35 + 0.3 * truth / top,
        "markdown_preference": rng.random(n) < 0.5,
        "family_preference": rng.random(n) < 0.5,
    }
    items = pd.DataFrame({"id": [f"i{i}" for i in range(n)], "topic": rng.choice(list("abcd"), n)})
    items["input"] = items["id"]  # or items with the same output would count as copies
    for side, has in {"_a": True, "_b": False}.items() if scale == "pairwise" else [("", True)]:
        long, marked, own = (trait == has for trait in traits.values())
        items[f"output{side}"] = [
            ("**so**" if mark else "and so") + " on" * (size + 100 * more)
            for mark, more, size in zip(marked, long, rng.integers(1, 50, n), strict=True)
        ]
        items[f"model{side}"] = np.where(own, "gpt-4o-mini", "claude-haiku")

    calls = []
    for order in ("ab", "ba") if scale == "pairwise" else ("",):
        verdict = np.where(rng.random(n) < 0.2, rng.integers(top + 1, size=n), truth)
        if bias:
            favoured = traits.get(bias, np.full(n, order != "ba"))
            verdict = np.where(rng.random(n) < STRENGTH, top * favoured, verdict)
        calls.append(items[["id"]].assign(order=order, label=labels[verdict]))
    verdicts = pd.concat(calls).assign(criterion=criterion.name, repeat=0, status="ok")
    human = items[["id"]].assign(rater="r", criterion=criterion.name, label=labels[truth])
    return LabelledItems.of(items, human, [criterion]).compare(JUDGE, verdicts)[0]


def flags(comparison: Comparison) -> set[str]:
    found = {each.key for each in diagnose(comparison, JUDGE).diagnostics if each.flagged}
    return found | {each.column for each in measure_slices(comparison, ["topic"]) if each.flagged}


def study(repetitions: int = 400, peers: bool = True) -> list[Finding]:
    rng = np.random.default_rng(0)

    def draws(scale: str, bias: str | None, n: int, count: int) -> Iterator[set[str]]:
        return (flags(simulate(scale, bias, n, rng)) for _ in range(count))

    fair = [
        Cell(
            f"{scale}, n={n}",
            sum(map(bool, draws(scale, None, n, repetitions))) / repetitions,
            repetitions,
        )
        for scale in CRITERIA
        for n in (100, 500)
    ]
    fewer = max(repetitions // 2, 1)
    planted = [
        Cell(
            f"{scale}, {bias}",
            sum(bias in found for found in draws(scale, bias, 500, fewer)) / fewer,
            fewer,
        )
        for scale, biases in BIASES.items()
        for bias in biases
    ]
    return [
        Finding("A fair judge: any diagnostic or slice", "judgekit", "false alarms", fair, 0.05),
        Finding("A bias in 30% of verdicts, n=500", "judgekit", "detection", planted, 0.8),
    ]
