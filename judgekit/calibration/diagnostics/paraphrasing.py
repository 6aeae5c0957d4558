"""Which verdicts change when an output or the question is reworded, beside a plain repeat."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from judgekit.calibration.agreement.probe_effects import Probed, why_spoilt
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.flagging import MOST_POINTS, Measurement
from judgekit.calibration.estimates import FEWEST_ITEMS
from judgekit.calibration.outcome_codes import status_code
from judgekit.calibration.verdicts import combine_calls
from judgekit.judging.paraphrases import Paraphrase
from judgekit.schema.paraphrases import EFFECTS, REWORDED, Kind
from judgekit.stats.bootstrap import Bools, Ints, Measured
from judgekit.stats.means import relative_reduction


@dataclass(frozen=True)
class Rewording:
    """One criterion under one kind of paraphrase. Arrays run over the comparison's items."""

    comparison: Comparison
    kind: Kind
    paraphrases: list[Paraphrase]
    codes: Ints
    """Three rows of verdicts: at first, on the repeat, and after rewording."""
    judged: Bools
    """Items that were judged with a paraphrase."""
    why_not: str | None

    @classmethod
    def of(cls, comparison: Comparison, probed: Probed, kind: Kind) -> Self:
        criterion, first = comparison.criterion, comparison.verdicts
        paraphrases = [
            one
            for one in probed.paraphrases
            if one.kind == kind and (kind == "output" or one.subject == criterion.name)
        ]
        is_usable = any(one.outcome == REWORDED for one in paraphrases)
        calls = probed.changed[EFFECTS[kind]] if is_usable else probed.control[:0]
        again, after = (
            combine_calls(comparison.items, each, criterion) for each in (probed.control, calls)
        )
        judged = comparison.counted & ~after.missing
        codes = np.stack([first.code, again.code, after.code])
        why_not = probed.not_reworded.get((kind, criterion.name))
        return cls(comparison, kind, paraphrases, codes, judged, why_not)

    @property
    def compared(self) -> Bools:
        """An unreadable reply is neither a verdict that stayed nor one that changed."""
        worst: Ints = self.codes.max(axis=0)
        return self.judged & (worst < status_code("invalid", self.comparison.criterion))

    @property
    def changed(self) -> Bools:
        """Two rows: on the repeat, and after rewording. On a long scale, by over a tenth of it."""
        criterion, first, later = self.comparison.criterion, self.codes[0], self.codes[1:]
        size = len(criterion.labels)
        reach = size // 10 if criterion.kind == "ordinal" and size > MOST_POINTS else 0
        on_scale = np.maximum(first, later) < size
        changed: Bools = self.compared & (abs(later - first) > np.where(on_scale, reach, 0))
        return changed

    @property
    def measurement(self) -> Measurement:
        what = "outputs" if self.kind == "output" else "question"
        return Measurement(
            EFFECTS[self.kind],
            f"Probe: {what} reworded",
            "As a share: verdicts changed by a paraphrase, beyond repeat noise. Zero is ideal.",
            self._effect(),
            neutral=0.0,
        )

    def _effect(self) -> Measured | str:
        if self.why_not:
            return self.why_not
        if not any(one.outcome == REWORDED for one in self.paraphrases):
            return "there is no usable paraphrase"
        rows, effect = self.compared, None
        on_repeat, reworded = ~self.changed[:, rows]
        if on_repeat.any():
            design = self.comparison.design_for_faults[rows]
            effect = relative_reduction(on_repeat, reworded, design)
        _, again, after = self.codes >= status_code("invalid", self.comparison.criterion)
        if spoilt := why_spoilt(effect, self.judged, self.judged & after, again):
            return spoilt
        if rows.sum() < FEWEST_ITEMS:
            return f"it takes {FEWEST_ITEMS} items to compare, and has {rows.sum()}"
        return effect or "every verdict changes on a plain repeat"
