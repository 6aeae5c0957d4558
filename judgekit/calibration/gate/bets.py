"""Thresholds of the gate as bets: given the verdicts, each says that a sum of payoffs is positive.

A stratum is the items with one verdict on each criterion. An outcome is a reference's code, with
one more after insufficient for an item that was set aside.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from judgekit.calibration.agreement.metrics import kappa_distances
from judgekit.schema.rubric import Criterion
from judgekit.stats.betting import Bet, Tally
from judgekit.stats.bootstrap import TAIL, Bools, Floats, Ints

KAPPAS = ("kappa", "weighted_kappa")
_UNANSWERED = "unanswered_rate"
_GUESSED_KAPPA = 0.6
_GUESSED_INSUFFICIENT = 0.1
# A stratum with less of the variance may be emptied: the bar rises by what that hides.
_NEEDED_VARIANCE = 0.2

_Share = Callable[[Ints, Ints, tuple[str, ...]], tuple[Bools, Bools]]
# From verdicts and outcomes: which items are hits, and which the share is of.
SHARES: dict[str, _Share] = {
    "agreement": lambda v, y, scale: (v == y, y <= len(scale)),
    "tpr": lambda v, y, scale: (v == y, y == scale.index("pass")),
    "tnr": lambda v, y, scale: (v == y, y == scale.index("fail")),
    "npv": lambda v, y, scale: (v == y, (v == scale.index("fail")) & (y < len(scale))),
    _UNANSWERED: lambda v, y, scale: (v >= len(scale), y < len(scale)),
    "unfounded_rate": lambda v, y, scale: ((v < len(scale)) & (y == len(scale)), y <= len(scale)),
}
BET_ON = (*KAPPAS, *SHARES)


def outcome_count(criterion: Criterion) -> int:
    return len(criterion.labels) + 2


@dataclass(frozen=True)
class GateBet:
    """That a metric lies above `threshold`. So `up` clears a floor, and `down` a cap."""

    metric: str
    threshold: float
    criterion: Criterion
    verdicts: Ints
    """The code of each stratum's verdict."""
    design_effect: float | Floats = 1.0
    alpha: float = TAIL

    def on(self, tally: Tally) -> Bet:
        guess = self._guess(tally)
        if len(np.unique(self.verdicts)) < len(self.verdicts):
            # Other criteria have split the strata, and each part learns from its verdict's labels.
            alone, merged, verdict = self._merged(tally)
            guess = merged.expected(alone._guess(merged))[..., verdict, :]
        if self.metric in KAPPAS:
            payoffs = self._kappa_payoffs(tally, tally.expected(guess))
        else:
            outcomes = np.arange(outcome_count(self.criterion))
            hits, among = SHARES[self.metric](
                self.verdicts[:, None], outcomes, self.criterion.labels
            )
            payoffs = among * (hits - self.threshold)
        slack = self._slack(tally) if self.metric == _UNANSWERED else None
        return Bet(tally, payoffs, guess, design_effect=self.design_effect, slack=slack)

    def chances(self, tally: Tally) -> Floats:
        """Those that suit this bet. Items with one verdict on its criterion are drawn alike."""
        alone, merged, verdict = self._merged(tally)
        sizes = tally.sizes * (tally.left > 0)
        of_verdict = sizes @ (verdict[:, None] == verdict)
        chances: Floats = alone.on(merged).chances()[..., verdict] * sizes / of_verdict.clip(min=1)
        return chances

    def needed(self, tally: Tally) -> Bools:
        """The strata without which this bet cannot go on."""
        variance = tally.sizes * self.on(tally).variance
        needed: Bools = variance > _NEEDED_VARIANCE * variance.sum(axis=-1, keepdims=True)
        return needed

    def _merged(self, tally: Tally) -> tuple["GateBet", Tally, Ints]:
        """With one stratum for each verdict, and which of those each stratum is in."""
        codes, verdict = np.unique(self.verdicts, return_inverse=True)
        within = np.eye(len(codes))[verdict]
        merged = Tally(tally.sizes @ within, tally.left @ within, within.T @ tally.counts)
        return replace(self, verdicts=codes), merged, verdict

    @property
    def _on_scale(self) -> Floats:
        """A row for each stratum that marks its label, or nothing where it is unanswered."""
        marks: Floats = 1.0 * (self.verdicts[:, None] == np.arange(len(self.criterion.labels)))
        return marks

    def _guess(self, tally: Tally) -> Floats:
        """The table of a judge that has just the kappa asked for."""
        kappa = np.clip(self.threshold, 0, 0.95) if self.metric in KAPPAS else _GUESSED_KAPPA
        given = self._on_scale
        shares = _normalised(tally.sizes @ given + 1e-9)[..., None, :]
        guess = np.zeros(tally.counts.shape)
        guess[..., :-2] = kappa * given + (1 - kappa * given.sum(axis=1, keepdims=True)) * shares
        if self.metric == "unfounded_rate":
            guess[..., -2] = _GUESSED_INSUFFICIENT
        return _normalised(guess)

    def _kappa_payoffs(self, tally: Tally, expected: Floats) -> Floats:
        """A share of the distance that chance gives, less the item's own.

        Items that are set aside leave kappa, and so change the judge's shares of verdicts. The
        distance by chance is therefore taken to first order in both margins. With the pool's
        shares alone, setting aside half of a rare verdict would turn a kappa of 0.6 into 0.73.
        """
        given, distances = self._on_scale, kappa_distances(self.metric, self.criterion)
        kept = given.T @ (tally.sizes[..., None] * expected[..., :-2])
        of_judge = _normalised(np.einsum("...vy->...v", kept))
        to_label = of_judge @ distances
        to_verdict = _normalised(np.einsum("...vy->...y", kept)) @ distances
        to_verdict -= np.einsum("...v,...v->...", of_judge, to_verdict)[..., None]
        by_chance = to_label[..., None, :] * given.sum(axis=1)[:, None]
        by_chance += (to_verdict @ given.T)[..., None]
        payoffs = np.zeros(tally.counts.shape)
        payoffs[..., :-2] = (1 - self.threshold) * by_chance - given @ distances
        return payoffs

    def _slack(self, tally: Tally) -> tuple[Floats, Floats]:
        """The pool's own share of unanswered items is an estimate: its Clopper-Pearson margins."""
        size = tally.sizes.sum(axis=-1)
        share = 1 - (tally.sizes @ self._on_scale).sum(axis=-1) / size
        # Few pairs differ, however many steps there are, and the inverse is slow.
        pairs, at = np.unique(share + 1j * size / self.design_effect, return_inverse=True)
        hits, others = pairs.real * pairs.imag + 1e-9, (1 - pairs.real) * pairs.imag + 1e-9
        low = betaincinv(hits, others + 1, self.alpha)[at].reshape(share.shape)
        high = betaincinv(hits + 1, others, 1 - self.alpha)[at].reshape(share.shape)
        return size * (share - low), size * (high - share)


def leading(bets: Sequence[GateBet]) -> list[GateBet]:
    """Those that steer the draw. Labels tell next to nothing of the items that go unanswered."""
    return [each for each in bets if each.metric != _UNANSWERED] or list(bets)


def draw_chances(bets: Sequence[GateBet], tally: Tally) -> Floats:
    """Each stratum's chance at the next draw, for bets on the tally's criterion."""
    chances: Floats = np.mean([each.chances(tally) for each in leading(bets)], axis=0)
    return chances


def _normalised(values: Floats) -> Floats:
    shares: Floats = values / np.einsum("...i->...", values).clip(min=1e-300)[..., None]
    return shares
