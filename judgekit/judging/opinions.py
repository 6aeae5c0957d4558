"""What one judge makes of each item, as numbers that can be cut, weighed and fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.schema.judge import Fit
from judgekit.schema.pass_mark import PassMark, split_mark
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import PROBABILITY_PREFIX, STATUSES
from judgekit.stats.bootstrap import Floats, Ints
from judgekit.stats.ensemble import lead

MISSING = -1
OK, INSUFFICIENT, INVALID, ERROR = range(len(STATUSES))

Words = tuple[float, float] | None
"""What a worded fail and pass are worth, from a judge whose numbers do not run from 0 to 1."""


@dataclass(frozen=True)
class Opinion:
    """An entry for each item: the mean over its orders and repeats, or NaN if it has no answer."""

    status: Ints
    """A place in `STATUSES`, or `MISSING`. It is ok where most calls answered and none failed."""
    score: Floats
    """The judge's number, else its expected label, else its label's worth. Categories have none."""
    votes: Floats
    """The share of its calls that gave each label."""
    confidence: Floats
    """Higher where it is further from another verdict. Its unit is the judge's own."""


def opinion_of(
    calls: pd.DataFrame,
    ids: pd.Series,
    criterion: Criterion,
    threshold: PassMark | None = None,
    words: Words = None,
) -> Opinion:
    calls = calls[calls["criterion"] == criterion.name]
    item = pd.Index(ids).get_indexer(pd.Index(calls["id"]))
    calls, item = calls[item >= 0], item[item >= 0]
    given, stated = _numbers(calls, "score"), _numbers(calls, "confidence")
    status = np.where(
        np.isnan(given), pd.Index(STATUSES).get_indexer(pd.Index(calls["status"])), OK
    )
    answered = status == OK

    worst = np.full(len(ids), MISSING)
    np.maximum.at(worst, item, status)
    answers, asked = (np.bincount(item, rows, len(ids)) for rows in (answered, None))
    is_ok = (2 * answers > asked) & (worst != ERROR)

    def mean(values: Floats) -> Floats:
        total = np.bincount(item[answered], values[answered], len(ids))
        return np.asarray(total / np.where(is_ok, answers, np.nan))

    code = pd.Index(criterion.labels).get_indexer(pd.Index(calls["label"]))
    votes = np.where(code[:, None] < 0, np.nan, np.eye(len(criterion.labels))[code])
    shares = _probabilities(calls, criterion, votes)
    worth = np.array(words or criterion.values or [np.nan] * len(criterion.labels))
    score = mean(np.where(np.isnan(given), shares @ worth, given))
    confidence = lead(np.column_stack([mean(share) for share in shares.T]))
    if threshold is not None:
        margin = np.abs(score - split_mark(threshold)[1])
        confidence = np.where(np.isnan(mean(given)), confidence, margin)
    return Opinion(
        status=np.where(is_ok, OK, worst),
        score=score,
        votes=np.column_stack([mean(vote) for vote in votes.T]),
        confidence=np.where(np.isnan(mean(stated)), confidence, mean(stated)).round(9),
    )


def words_among(calls: pd.DataFrame, criterion: Criterion) -> Words:
    """While a judge is fitted: the ends of its own numbers."""
    given = _numbers(calls, "score")[calls["criterion"] == criterion.name]
    given = given[~np.isnan(given)]
    return (given.min(), given.max()) if ((given < 0) | (given > 1)).any() else None


def words_under(fit: Fit, member: int, criterion: Criterion) -> Words:
    """Either side of its mean or the cut, so that no verdict depends on the other items."""
    if criterion.kind != "binary" or not fit.cuts:
        return None
    spread = fit.spreads[member] if fit.spreads else 1.0
    middle = fit.means[member] if fit.means else fit.cuts["pass"] * spread
    return None if 0 < middle <= 1 else (middle - spread, middle + spread)


def side_by_side(opinions: Sequence[Opinion]) -> tuple[Floats, Floats]:
    """The scores and the votes of several judges, who run along the last axis."""
    scores, votes = [one.score for one in opinions], [one.votes for one in opinions]
    return np.stack(scores, axis=-1), np.stack(votes, axis=-1)


def _probabilities(calls: pd.DataFrame, criterion: Criterion, otherwise: Floats) -> Floats:
    """Each call's probability of each label. A pass/fail judge may state only one of the two."""
    stated = np.column_stack(
        [_numbers(calls, PROBABILITY_PREFIX + one) for one in criterion.labels]
    )
    if criterion.kind == "binary":
        stated = np.where(np.isnan(stated), 1 - stated[:, ::-1], stated)
    total = np.nansum(stated, axis=1, keepdims=True)
    return np.where(total > 0, np.nan_to_num(stated) / np.where(total > 0, total, 1), otherwise)


def _numbers(calls: pd.DataFrame, column: str) -> Floats:
    if column not in calls:
        return np.full(len(calls), np.nan)
    return calls[column].to_numpy(np.float64, na_value=np.nan)
