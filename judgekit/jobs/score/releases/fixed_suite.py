"""The change in the expected score on one list of prompts, where only run-to-run noise counts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from judgekit.calibration.pairing import combine_codes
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

        cells = [np.column_stack([change, size, np.ones(len(size))])[alone]]
        if not alone.all():
            before, after = (
                _noise(prompt, values, share, ~alone)
                for values, share in zip((old, new), shares, strict=True)
            )
            then, now = _every_pair(before.prompt, after.prompt)
            noise = after.noise[now] - before.noise[then]
            shape = before.times[then] * after.times[now] / size[before.prompt[then]]
            centre = np.average(change[~alone], weights=size[~alone])
            cells.append(np.column_stack([centre + noise, np.ones(len(noise)), shape]))
        unseen = np.average(size * np.where(alone, 1, np.maximum(*shares)), weights=size)
        return lean_change(np.vstack(cells), float(np.mean(new - old)), len(new), span, unseen)


def lean_change(cells: Floats, mean: float, n: int, span: float, unseen: float) -> Measured:
    """The interval of a mean of changes. A row of `cells`: a value, its weight, and how many."""
    # Close values share a cell, which keeps a long scale as quick as a short one.
    value, weight, shape = cells[cells[:, 2] > 0].T
    value = (value * _STEPS / span).round() * span / _STEPS
    kinds = combine_codes(pd.factorize(value)[0], pd.factorize(weight)[0])
    first = np.unique(kinds, return_index=True)[1]
    # Rounded, since the last digit of a sum depends on its order, and the draws on that digit.
    value, weight, shape = value[first], weight[first], np.bincount(kinds, shape).round(9)
    value = value + mean - np.average(value, weights=weight * shape)
    return lean(
        mean,
        n,
        lambda sums: sums[:, 0] / sums[:, 1],
        np.column_stack([value * weight, weight]),
        shape,
        (unseen * np.array([[-span, 1.0]]), unseen * np.array([[span, 1.0]])),
        (-span, span),
    )


def copied_prompts(prompt: Ints, rows: pd.DataFrame) -> Ints:
    """The prompts whose runs look cached or pasted. Without texts, the verdicts stand in.

    Short answers repeat by themselves, so a repeat is a copy only where the whole side says so.
    """
    labels = pd.factorize(rows["label"])[0] + 1 if "label" in rows else 0
    digests = rows.get(TEXT_DIGEST, pd.Series("", rows.index)).astype("str")
    has_text = digests.str.contains("output", regex=False).to_numpy(bool)
    outputs = combine_codes(prompt, pd.factorize(digests)[0] + 1, labels * ~has_text)
    _, first, times = np.unique(outputs, return_index=True, return_counts=True)
    repeated = np.flatnonzero(np.bincount(prompt) > 1)
    if not len(repeated):
        return repeated
    runs, texts = np.bincount(prompt)[repeated], np.bincount(prompt[first])[repeated]
    if (texts == 1).mean() >= _ALL_BUT_A_FEW or np.gcd.reduce(times) > 1:
        copied = texts > 0
    elif (np.bincount(texts[(texts > 1) & (texts < runs)]) >= _NEARLY_ALL * len(texts)).any():
        copied = texts < runs  # a few real runs, pasted up to the number
    else:
        copied = (texts == 1) & ((texts > 1).mean() >= 0.5)
    return repeated[copied]


def _variance_share(size: Ints, runs: Floats) -> Floats:
    """The variance of a mean over `size` entries that cycle through `runs`, in that of one run."""
    each, rest = np.divmod(size, runs)
    share: Floats = (rest * (each + 1) ** 2 + (runs - rest) * each**2) / size**2
    return share


class _Noise(NamedTuple):
    prompt: Ints
    noise: Floats
    times: Ints


def _every_pair(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """The places of each entry of `first` and each equal one of `second`, which is sorted."""
    start, end = (np.searchsorted(second, first, side) for side in ("left", "right"))
    at = np.repeat(np.arange(len(first)), end - start)
    return at, start[at] + np.arange(len(at)) - np.searchsorted(at, at)


def _noise(prompt: Ints, values: Floats, share: Floats, wanted: Bools) -> _Noise:
    """For the wanted prompts, each distance from the prompt's mean, and how often it occurs."""
    size, rows = np.bincount(prompt), wanted[prompt]
    distance = (values - (np.bincount(prompt, values) / size)[prompt])[rows]
    at = prompt[rows]
    # A mean lies closer to its own runs than the expected score does.
    noise = distance * np.sqrt(size[at] * share[at] / (1 - share[at]))
    kinds = at * len(at) + pd.factorize(noise)[0]
    _, first, times = np.unique(kinds, return_index=True, return_counts=True)
    return _Noise(at[first], noise[first], times)
