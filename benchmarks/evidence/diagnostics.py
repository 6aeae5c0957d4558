"""Whether a judge with one planted bias is flagged for it, and a fair one for nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.agreement.probe_effects import Probed
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.diagnosis import diagnose
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.slices import measure_slices
from judgekit.calibration.verdicts import combine_calls
from judgekit.judging.paraphrases import Paraphrase
from judgekit.schema.paraphrases import EFFECTS, REWORDED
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


def flags_rewording(noise: float, strength: float, rng: np.random.Generator) -> bool:
    """Each call errs with the chance `noise`. A paraphrase turns `strength` of the verdicts."""
    comparison = simulate("binary", None, 100, rng)
    truth, calls = comparison.references.code == 1, comparison.verdicts.calls
    first, again, after = (
        calls.assign(label=np.where(meant ^ (rng.random(100) < noise), "pass", "fail"))
        for meant in (truth, truth, truth ^ (rng.random(100) < strength))
    )
    verdicts = combine_calls(comparison.items, first, comparison.criterion)
    key, reworded = EFFECTS["output"], Paraphrase("output", "", "output", "", REWORDED)
    probed = Probed(again, {key: after}, [reworded])
    found = diagnose(replace(comparison, verdicts=verdicts), JUDGE, probed=probed).diagnostics
    return any(each.flagged for each in found if each.key == key)


def study_paraphrases(repetitions: int, rng: np.random.Generator) -> list[Finding]:
    def cells(strength: float, *noises: float) -> list[Cell]:
        flagged = (
            (noise, sum(flags_rewording(noise, strength, rng) for _ in range(repetitions)))
            for noise in noises
        )
        return [Cell(f"noise {noise}", n / repetitions, repetitions) for noise, n in flagged]

    turning = "A paraphrase turns {:.0%} of verdicts, n=100".format
    ignoring = "A noisy judge that ignores wording, n=100"
    return [
        Finding(ignoring, "judgekit", "false alarms", cells(0, 0.05, 0.2), 0.02),
        Finding(turning(0.1), "judgekit", "detection", cells(0.1, 0, 0.05)),
        Finding(turning(0.3), "judgekit", "detection", cells(0.3, 0, 0.05)),
    ]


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
        *study_paraphrases(fewer, rng),
    ]
