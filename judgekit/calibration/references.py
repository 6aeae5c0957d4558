"""From the raters' labels to one reference for each item."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT, hard_cases, middle_codes, places, take, tally
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import ADJUDICATOR, INSUFFICIENT, SET_ASIDE
from judgekit.stats.bootstrap import Bools, Ints


@dataclass(frozen=True)
class Ratings:
    """Single ratings, one entry each, without the adjudicator's and those that set aside."""

    item: Ints
    rater: Ints
    code: Ints
    rater_names: tuple[str, ...]


@dataclass(frozen=True)
class References:
    """What the raters made of each item on one criterion."""

    code: Ints
    """A label or insufficient; `ABSENT` where the item is unlabelled or set aside."""
    set_aside: Bools
    contested: Bools
    votes: Ints
    """Ratings by item and code, insufficient last."""
    ratings: Ratings
    adjudicated: Bools
    inapplicable: Bools | None = None
    """Of the items that are set aside, those that the criterion is said not to apply to."""

    def counted(self, items: pd.DataFrame) -> Bools:
        """The items that estimates rest on: labelled, not set aside, and not picked as hard."""
        counted: Bools = (self.code != ABSENT) & ~hard_cases(items)
        return counted


def find_references(items: pd.DataFrame, labels: pd.DataFrame, criterion: Criterion) -> References:
    """The adjudicator's label, else the majority (on an ordinal scale, the median).

    An even split is settled by a hash of the id, since dropping hard items flatters the judge.
    """
    aside = len(criterion.labels) + 1
    labels = take(labels, (labels["criterion"] == criterion.name).to_numpy())
    item = places(labels["id"], items["id"])
    code = places(labels["label"], (*criterion.labels, INSUFFICIENT, *SET_ASIDE)).clip(max=aside)
    final = (labels["rater"] == ADJUDICATOR).to_numpy()
    rated, ruled = (item != ABSENT) & ~final, (item != ABSENT) & final

    votes = tally(item[rated], code[rated], (len(items), aside + 1))
    candidates = _candidates(votes, criterion)
    candidates[item[ruled]] = tally(item[ruled], code[ruled], votes.shape)[item[ruled]] > 0
    reference = np.where(candidates.any(axis=1), candidates.argmax(axis=1), ABSENT)
    contested = candidates.sum(axis=1) > 1
    if contested.any():
        tied = (item != ABSENT) & contested[item] & candidates[item, code]
        ids, raters = items["id"][contested], labels["rater"][tied]
        reference[contested] = _settle(ids, item[tied], raters, code[tied])

    is_na = (item != ABSENT) & (labels["label"] == "na").to_numpy(np.bool_, na_value=False)
    kept = rated & (code != aside)
    rater, names = pd.factorize(labels["rater"][kept], sort=True)
    return References(
        code=np.where(reference == aside, ABSENT, reference),
        set_aside=reference == aside,
        contested=contested,
        votes=votes[:, :aside],
        ratings=Ratings(item[kept], rater.astype(np.int64), code[kept], tuple(names)),
        adjudicated=np.bincount(item[ruled], minlength=len(items)) > 0,
        inapplicable=(reference == aside) & (np.bincount(item[is_na], minlength=len(items)) > 0),
    )


def _candidates(votes: Ints, criterion: Criterion) -> Bools:
    """The codes with an equal claim to be each item's reference."""
    size = len(criterion.labels)
    claims = votes.copy()
    if criterion.kind == "ordinal":
        # Points of the scale vote as one block, for their median.
        claims[:, :size] = 0
        for middle in middle_codes(votes[:, :size]):
            claims[np.arange(len(votes)), middle] = votes[:, :size].sum(axis=1)
    candidates: Bools = (claims == claims.max(axis=1, keepdims=True)) & (claims > 0)
    # Half of the raters cannot set an item aside.
    candidates[:, -1] &= ~candidates[:, :-1].any(axis=1)
    return candidates


def _settle(ids: pd.Series, item: Ints, raters: pd.Series, code: Ints) -> Ints:
    """Pick one of each item's tied labels.

    They are lined up by their raters' names, so that calling a pair's sides the other way round
    picks the same output.
    """
    claims = pd.DataFrame({"item": item, "rater": raters.astype(str).array, "code": code})
    claims = claims.sort_values(["item", "rater", "code"]).drop_duplicates(["item", "code"])
    _, starts, counts = np.unique(claims["item"], return_index=True, return_counts=True)
    hashes = np.array([zlib.crc32(id_.encode()) >> 8 for id_ in ids.tolist()], dtype=np.int64)
    chosen: Ints = claims["code"].to_numpy()[starts + hashes % counts]
    return chosen
