"""Which items to label next, and how much the labels of such samples weigh."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT, hard_cases, places
from judgekit.calibration.slices import NO_VALUE
from judgekit.schema.base import digest, updated
from judgekit.schema.sample_design import SampleDesign, Stratum
from judgekit.stats.bootstrap import Bools, Floats, Ints
from judgekit.stats.sampling import Round, draw, label_weights

_LEAST_LABELS = 2


def among(items: pd.DataFrame, ids: "Sequence[str] | pd.Series") -> Bools:
    """Whether each item is one of `ids`."""
    found = places(pd.Series(ids), items["id"])
    return np.bincount(found[found != ABSENT], minlength=len(items)) > 0


def systems_of(items: pd.DataFrame) -> pd.Series | None:
    """Each item's system; for a pair, both, in an order that does not depend on their sides."""
    if "model_a" in items and "model_b" in items:
        a, b = (items[side].fillna(NO_VALUE) for side in ("model_a", "model_b"))
        return a.where(a <= b, b) + " vs " + b.where(a <= b, a)
    return items["model"].fillna(NO_VALUE) if "model" in items else None


def draw_strata(
    ids: pd.Series, traits: pd.DataFrame, taken: Bools, count: int, rng: np.random.Generator
) -> tuple[Stratum, ...]:
    """Draw `count` items that are not taken, by the `system` and `verdict` among `traits`.

    Where that leaves a stratum with fewer than two labels, fewer traits are used.
    """
    for names in (("system", "verdict"), ("verdict",), ("system",), ()):
        used = [name for name in names if name in traits]
        if len(used) < len(names):
            continue
        stratum = _number_strata(traits[used])
        sizes, held = np.bincount(stratum), np.bincount(stratum, taken)
        if (np.minimum(sizes, _LEAST_LABELS) - held).clip(min=0).sum() <= count:
            break
    drawn = np.zeros(len(ids), dtype=np.bool_)
    drawn[draw(stratum, taken, count, rng)] = True
    members = np.split(np.argsort(stratum, kind="stable"), sizes.cumsum()[:-1])
    return tuple(
        Stratum(
            **{name: traits[name].iloc[rows[0]] for name in used},
            items=tuple(ids.iloc[rows].tolist()),
            drawn=tuple(ids.iloc[rows[drawn[rows]]].tolist()),
        )
        for rows in members
    )


def top_up(
    strata: Sequence[Stratum], taken: Collection[str], count: int, seed: int
) -> tuple[Stratum, ...]:
    """The same strata with `count` more items drawn, of those that are not taken."""
    ids = [id_ for each in strata for id_ in each.items]
    stratum = np.repeat(np.arange(len(strata)), [len(each.items) for each in strata])
    gone = {*taken, *(id_ for each in strata for id_ in each.drawn)}
    rng = np.random.default_rng([seed, int(digest(sorted(gone))[:8], 16)])
    new = {ids[at] for at in draw(stratum, np.array([id_ in gone for id_ in ids]), count, rng)}
    return tuple(
        updated(each, drawn=(*each.drawn, *(id_ for id_ in each.items if id_ in new)))
        for each in strata
    )


def _number_strata(traits: pd.DataFrame) -> Ints:
    if traits.columns.empty:
        return np.zeros(len(traits), dtype=np.int64)
    return traits.groupby(list(traits.columns)).ngroup().to_numpy().astype(np.int64)


def weigh_labels(
    items: pd.DataFrame, labelled: Bools, designs: Sequence[SampleDesign]
) -> tuple[Floats | None, int]:
    """A weight for each item, or `None` if all labels weigh alike; and the items out of reach."""
    usual = ~hard_cases(items)
    if not (labelled & usual).any():
        return None, 0
    # A pool that grew at random is one pool: its first labels stand for the later items too.
    grown = {each.test.pool: each for each in designs if each.test and each.test.random_part}
    rounds = [
        _as_round(items[["id"]][usual], each, grown.get(each.test.pool if each.test else "", each))
        for each in designs
    ]
    weights = np.ones(len(items))
    weights[usual], unreached = label_weights(rounds, labelled[usual])
    alike = np.ptp(weights[labelled & usual]) < 1e-9
    return None if alike else weights, 0 if grown else int(unreached.sum())


def count_top_ups(designs: Sequence[SampleDesign]) -> int:
    """Every round but the first adds to earlier labels, and the first may too. Dev is no look."""
    # Nor is a sheet that was thrown away, and whose items a later one took over.
    moved = {id_ for design in designs if not design.raters for id_ in design.again}
    designs = [d for d in designs if d.split != "dev" and not moved.issuperset(d.drawn)]
    return len(designs) - any(design.labelled_before == 0 for design in designs)


def last_look(designs: Sequence[SampleDesign]) -> int:
    """Where a design does not say which look it is for, each round was one."""
    unsaid = [each for each in designs if each.look is None]
    return max([1 + count_top_ups(unsaid), *(each.look or 1 for each in designs)])


def _as_round(items: pd.DataFrame, design: SampleDesign, pool: SampleDesign) -> Round:
    ids = [id_ for stratum in pool.strata for id_ in stratum.items]
    sizes = [len(stratum.items) for stratum in pool.strata]
    stratum = np.append(np.repeat(np.arange(len(sizes)) + 1, sizes), 0)[places(items["id"], ids)]
    if design.test is None:
        return Round(stratum, among(items, design.drawn))
    in_test = {*design.test.items}
    draws = np.array([len({*each.drawn} - in_test) for each in design.strata], dtype=np.float64)
    for each in design.test.rounds:
        draws += len(each.items) * np.array(each.chances)
    expected = dict(zip((each.verdicts for each in design.strata), draws, strict=True))
    chances = [0.0, *(expected.get(each.verdicts, 0) / len(each.items) for each in pool.strata)]
    return Round(stratum, among(items, design.drawn), np.array(chances)[stratum])
