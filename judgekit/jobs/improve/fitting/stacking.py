"""A panel by ridge stacking, adopted only where cross-validation shows it to beat one judge.

Weights are never negative: free ones invert a judge that the dev items happen to fool.
"""

from collections.abc import Collection

import numpy as np

from judgekit.jobs.improve.fitting.cuts import fit_cuts, moments, recalibrate, short
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.schema.base import updated
from judgekit.schema.judge import Fit
from judgekit.stats.bootstrap import Floats, Ints, generator
from judgekit.stats.ensemble import pooled_score

_FOLDS = 5


def best_fit(dev: DevSet, need_cuts: Collection[int] = ()) -> Fit:
    """The panel if its gain out of fold exceeds that gain's standard error; else the best judge."""
    single = best_single(dev, need_cuts)
    groups, group = np.unique(dev.groups, return_inverse=True)
    if dev.judges < 2 or len(groups) < _FOLDS or (panel := stack(dev)) is None:
        return single
    fold = generator().permutation(len(groups))[group] % _FOLDS
    together, alone = np.empty((2, len(fold)), dtype=np.int64)
    for held in (fold == number for number in range(_FOLDS)):
        one = best_single(dev[~held], need_cuts)
        together[held] = dev[held].under(stack(dev[~held]) or one)
        alone[held] = dev[held].under(one)
    gain, error = dev.gain(together, settle_ties(dev, alone))
    return panel if gain > error else single


def best_single(dev: DevSet, need_cuts: Collection[int] = ()) -> Fit:
    """Each judge is recalibrated first. Of equals, the earlier."""
    fits = [recalibrate(dev, judge, judge in need_cuts) for judge in range(dev.judges)]
    return max(fits, key=lambda fit: dev.merit(settle_ties(dev, dev.under(fit))))


def settle_ties(dev: DevSet, verdicts: Ints) -> Ints:
    """Settle ties by a coin where raters never say tie, so that a panel gains nothing there."""
    if dev.criterion.kind != "pairwise" or (dev.reference == 1).any():
        return verdicts
    return np.where(verdicts == 1, 2 * generator().integers(2, size=len(verdicts)), verdicts)


def stack(dev: DevSet) -> Fit | None:
    """`None` where no judge goes with the raters."""
    share = dev.weights / dev.weights.mean()
    if dev.criterion.values is None:
        return _stack_votes(dev, share)
    found = [_standard(score, share) for score in dev.scores.T]
    means, spreads = (tuple(each) for each in zip(*found, strict=True))
    target = np.array(dev.criterion.values)[dev.reference]
    centre = float(np.average(target, weights=share))
    weights = _ridge(np.nan_to_num((dev.scores - means) / spreads), target - centre, share)
    if not weights.any():
        return None
    fit = Fit(weights=_shares(weights), means=means, spreads=spreads)
    if dev.criterion.kind == "ordinal":
        cuts = fit_cuts(dev, pooled_score(dev.scores, fit))
    else:  # where the regression says one half
        cuts = {dev.criterion.labels[-1]: short((0.5 - centre) / weights.sum())}
    return updated(fit, cuts=cuts) if cuts else None


def _stack_votes(dev: DevSet, share: Floats) -> Fit | None:
    """Categories have no score, so each label of each item is one observation."""
    size = len(dev.criterion.labels)
    target = np.eye(size)[dev.reference]
    usual = np.average(target, axis=0, weights=share)
    votes = np.nan_to_num(dev.votes - usual[:, None]).reshape(-1, dev.judges)
    spread = votes.std() or 1.0
    weights = _ridge(votes / spread, (target - usual).ravel(), share.repeat(size))
    return Fit(weights=_shares(weights)) if weights.any() else None


def _standard(score: Floats, share: Floats) -> tuple[float, float]:
    known = ~np.isnan(score)
    mean, spread = moments(score[known], share[known]) if known.any() else (0.0, 0.0)
    return short(mean), short(spread) if spread > 1e-9 else 1.0


def _ridge(features: Floats, target: Floats, share: Floats) -> Floats:
    """Judges whose weight comes out negative are dropped, and the rest fitted again."""
    judges = features.shape[1]
    gram = (features.T * share) @ features + (20 + 2 * judges) * np.eye(judges)
    moment = features.T @ (target * share)
    kept = moment > 1e-9
    while True:
        weights = np.zeros(judges)
        weights[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], moment[kept])
        if (weights >= 0).all():
            return weights
        kept = weights > 0


def _shares(weights: Floats) -> tuple[float, ...]:
    return tuple((weights / weights.sum()).round(3).tolist())
