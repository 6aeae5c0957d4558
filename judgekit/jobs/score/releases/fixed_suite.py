"""The change in the expected score on one list of prompts, where only run-to-run noise counts."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import pandas as pd

from judgekit.jobs.score.releases.sides import Sides
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Bools, Floats, Ints, Measured, lean

_ALL_BUT_A_FEW = 0.99
_NEARLY_ALL = 0.9
_STEPS = 200


@dataclass(frozen=True)
class SuiteRuns:
    """How the prompts were run. Each array has an entry for each pair of `Sides`."""

    prompt: Ints
    reused: tuple[Bools, Bools]
    single: Bools
    copied: Bools
    """Whether a side ran the prompt once, and whether its runs are copies. Neither shows noise."""

    @classmethod
    def of(cls, sides: Sides) -> Self:
        prompt = pd.factorize(sides.questions)[0].astype(np.int64)
        single, copied = np.zeros((2, len(prompt)), dtype=bool)
        for rows, own in (
            (sides.old_rows, ~sides.reused[0]),
            (sides.new_rows, ~sides.reused[1] & ~sides.missing),
        ):
            single |= np.bincount(prompt, own)[prompt] == 1
            copied |= np.isin(prompt, copied_prompts(prompt[own], rows[own]))
        return cls(prompt, sides.reused, single, copied & ~single)

    def __getitem__(self, rows: Bools) -> "SuiteRuns":
        reused = self.reused[0][rows], self.reused[1][rows]
        return SuiteRuns(self.prompt[rows], reused, self.single[rows], self.copied[rows])

    def count_prompts(self, rows: Bools) -> int:
        return len(np.unique(self.prompt[rows]))

    def difference(self, new: Floats, old: Floats, span: float) -> Measured:
        """The mean of `new` less that of `old`, with a leaning interval over the runs.

        Each run's distance from its prompt's mean is a draw of the noise. Every new run is set
        against every old one, so their order does not matter. A prompt that shows no noise counts
        as one observation, with all of its change taken for noise.
        """
        prompt = np.unique(self.prompt, return_inverse=True)[1]
        size = np.bincount(prompt)
        change = np.bincount(prompt, new - old) / size
        runs = [np.bincount(prompt, ~reused).clip(1) for reused in self.reused]
        alone = (np.minimum(*runs) < 2) | (np.bincount(prompt, self.single | self.copied) > 0)
        shares = [_variance_share(size, each) for each in runs]

        cells = [pd.DataFrame({"value": change, "weight": size, "shape": 1.0})[alone]]
        if not alone.all():
            before, after = (
                _noise(prompt, values, share, ~alone)
                for values, share in zip((old, new), shares, strict=True)
            )
            met = before.merge(after, on="prompt")
            noise = met["noise_y"] - met["noise_x"]
            shape = met["count_x"] * met["count_y"] / size[met["prompt"]]
            centre = np.average(change[~alone], weights=size[~alone])
            cells.append(pd.DataFrame({"value": centre + noise, "weight": 1, "shape": shape}))
        unseen = np.average(size * np.where(alone, 1, np.maximum(*shares)), weights=size)
        return lean_change(pd.concat(cells), float(np.mean(new - old)), len(new), span, unseen)


def lean_change(cells: pd.DataFrame, mean: float, n: int, span: float, unseen: float) -> Measured:
    """The interval of a mean of changes: `shape` observations of each `value` and `weight`."""
    # Close values share a cell, which keeps a long scale as quick as a short one.
    cells = cells.assign(value=(cells["value"] * _STEPS / span).round() * span / _STEPS)
    merged = cells.groupby(["value", "weight"], as_index=False)["shape"].sum()
    value, weight, shape = merged[merged["shape"] > 0].to_numpy(float).T
    value = value + mean - np.average(value, weights=weight * shape)
    return lean(
        mean,
        n,
        lambda sums: sums[:, 0] / sums[:, 1],
        np.column_stack([value * weight, weight]),
        cast("Ints", shape),
        (unseen * np.array([[-span, 1.0]]), unseen * np.array([[span, 1.0]])),
        (-span, span),
    )


def copied_prompts(prompt: Ints, rows: pd.DataFrame) -> Ints:
    """The prompts whose runs look cached or pasted. Without texts, the verdicts stand in.

    Short answers repeat by themselves, so a repeat is a copy only where the whole side says so.
    """
    if not len(prompt):
        return prompt
    known = rows.reindex(columns=[TEXT_DIGEST, "label"]).astype("str").fillna("")
    texts = known[TEXT_DIGEST]
    outputs = texts.where(texts.str.contains("output"), texts + known["label"])
    times = pd.DataFrame({"prompt": prompt, "output": outputs.to_numpy()}).value_counts()
    counts = times.groupby("prompt").agg(["sum", "size"]).query("sum > 1")
    runs, texts = counts["sum"], counts["size"]
    if counts.empty:
        return prompt[:0]
    if (texts == 1).mean() >= _ALL_BUT_A_FEW or np.gcd.reduce(times.to_numpy()) > 1:
        copied = texts > 0
    elif (texts[(texts > 1) & (texts < runs)].value_counts() >= _NEARLY_ALL * len(texts)).any():
        copied = texts < runs  # a few real runs, pasted up to the number
    else:
        copied = (texts == 1) & ((texts > 1).mean() >= 0.5)
    return counts.index[copied].to_numpy(np.int64)


def _variance_share(size: Ints, runs: Floats) -> Floats:
    """The variance of a mean over `size` entries that cycle through `runs`, in that of one run."""
    each, rest = np.divmod(size, runs)
    share: Floats = (rest * (each + 1) ** 2 + (runs - rest) * each**2) / size**2
    return share


def _noise(prompt: Ints, values: Floats, share: Floats, wanted: Bools) -> pd.DataFrame:
    """For the wanted prompts, each distance from the prompt's mean, and how often it occurs."""
    size, rows = np.bincount(prompt), wanted[prompt]
    distance = (values - (np.bincount(prompt, values) / size)[prompt])[rows]
    at = prompt[rows]
    # A mean lies closer to its own runs than the expected score does.
    noise = distance * np.sqrt(size[at] * share[at] / (1 - share[at]))
    return pd.DataFrame({"prompt": at, "noise": noise}).value_counts().reset_index()
