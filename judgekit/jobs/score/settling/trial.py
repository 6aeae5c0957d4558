"""One pool's betting test: where it stands, and its next draws."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from judgekit.calibration.labels.draws import DrawLog
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.settling.pools import OutputPool, outputs_of
from judgekit.jobs.score.settling.replay import Replay
from judgekit.jobs.score.settling.strata import FIRST, Scale, stratify
from judgekit.schema.assessment import LabelsNeeded
from judgekit.schema.base import updated
from judgekit.schema.findings import GateDecision, decide
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Rubric
from judgekit.schema.sample_design import SampleDesign, TestPart
from judgekit.stats.bootstrap import Bools, Floats, Ints

_HOPELESS = 0.05


@dataclass(frozen=True)
class Trial:
    pool: OutputPool
    scales: tuple[Scale, ...]
    log: DrawLog
    """Before the first draw it holds one design, which is not stored."""
    codes: tuple[Ints, ...]
    """For each scale, the labels by release and unit."""

    @classmethod
    def of(
        cls, pool: OutputPool, rubric: Rubric, designs: Iterable[SampleDesign], labels: pd.DataFrame
    ) -> Self:
        scales = tuple(Scale(pool, each, rubric.criterion(each.criterion)) for each in pool.targets)
        codes = tuple(each.codes(labels) for each in scales)
        if logs := DrawLog.all_in(designs, pool.goal, None):
            return cls(pool, scales, logs[-1], codes)
        return cls(pool, scales, DrawLog(), codes)._on(SampleDesign.unbegun())

    def with_labels(self, labels: pd.DataFrame) -> Self:
        return replace(self, codes=tuple(each.codes(labels) for each in self.scales))

    @cached_property
    def replays(self) -> list[Replay]:
        pairs = zip(self.scales, self.codes, strict=True)
        return [Replay(scale, self.log, scale.outcomes(codes)) for scale, codes in pairs]

    @property
    def decision(self) -> GateDecision:
        return decide(self.replays)

    @property
    def has_begun(self) -> bool:
        return bool(self.log.last.id)

    @property
    def has_labels(self) -> bool:
        return self.has_begun and any(each.labelled for each in self.replays)

    @cached_property
    def handed_out(self) -> dict[str, SampleDesign]:
        """The units so far in their order, the unanswered first, each with its design."""
        designs = {each.id: each for each in self.log.designs}
        first = {unit: each for each in self.log.designs for unit in each.unanswered}
        return first | {unit: designs[id_] for unit, id_ in self.log.drawn.items()}

    def unlabelled(self, units: Iterable[str]) -> list[str]:
        """Those outputs of these units that lack a label on some criterion."""
        blank, place = self._is_blank, self.pool.places
        return [id_ for unit in units for id_ in compress(outputs_of(unit), blank[place[unit]])]

    def to_label(self, unit: str) -> list[str]:
        """Its outputs, but for any whose item had a label anyway. Their order tells nothing."""
        at = self.pool.places[unit]
        blank = (any(own[at] == ABSENT for own in e.labels.values()) for e in self.pool.releases)
        return sorted(compress(outputs_of(unit), blank))

    @property
    def left(self) -> int:
        """The units that are yet to be handed out."""
        return len(self.pool.units) - len(self.handed_out)

    @cached_property
    def needed(self) -> LabelsNeeded:
        """How many more units would decide it: by the test, or at one of its looks."""
        first = sum(bool(self.unlabelled([unit])) for unit in self.log.strata.get(FIRST, ()))
        most = len(self.pool.units) - min(each.labelled for each in self.replays)
        more = np.unique(np.geomspace(1, max(most - first, 1), 40).round())
        all_pass, none_fails = np.zeros(len(more)), np.ones(len(more))
        if self.replays[0].tally.left.any():
            passes, fails = np.swapaxes([e.forecast(self._chances, more) for e in self._open], 0, 1)
            all_pass, none_fails = passes.prod(axis=0), (1 - fails).prod(axis=0)
        sizes, decided = [*(first + more).clip(max=most)], [*(all_pass + 1 - none_fails)]
        looks = self.replays[0].looks
        for look, (draws, _) in enumerate(looks):
            if (size := most - (looks[-1][0] - draws)) >= max(first, 1):
                sizes.append(size)
                decided.append(min(e.chance_at_look(look, self._chances) for e in self._open))
        even_chance, likely = (
            min((int(n) for n, p in zip(sizes, decided, strict=True) if p >= chance), default=None)
            for chance in (0.5, 0.8)
        )
        return LabelsNeeded(even_chance=even_chance, likely=likely)

    @property
    def labels_left(self) -> int | None:
        """About how many; `None` where it is too close to call."""
        units = self.needed.even_chance
        return units and units * len(self.pool.releases)

    @cached_property
    def obstacle(self) -> str | None:
        """Why labels on the rest of the pool would not decide it, as a clause."""
        if self.decision != "inconclusive":
            return None
        pool = self.pool
        is_spent = all(each.labelled == len(pool.units) for each in self.replays)
        in_the_end = max(each.chance_at_look(-1, self._chances) for each in self._open)
        if not is_spent and in_the_end >= _HOPELESS:
            return None
        if any(each.rests_on_scored for each in self._open):
            return "it holds only without the outputs that raters could not score"
        if pool.missing:
            return f"the {count(pool.missing, 'missing item')} could hide a larger drop"
        if pool.claim == "these items":
            return "the raters' score lies at the threshold itself"
        size = count(len(pool.units) + pool.identical, "item")
        return (
            f"even labels on all {size} leave it too close to call for items like these. Add "
            "items, or claim only these with --fixed-suite"
        )

    def with_draws(self, template: SampleDesign, wanted: int) -> Self:
        """With more units, the unanswered first, until `wanted` outputs are new to label.

        A draw whose outputs have labels already costs nothing. Store `log.last` before use.
        """
        trial = self._on(template)
        chances, asked = trial._chances, set(self.unlabelled(self.handed_out))
        wanted += len(asked)
        log, given = trial.log, self.handed_out
        first: list[str] = []
        for unit in (each for each in log.strata.get(FIRST, ()) if each not in given):
            if len(asked) < wanted:
                first.append(unit)
                asked.update(self.unlabelled([unit]))
        last = updated(log.last, unanswered=(*log.last.unanswered, *first))
        log = DrawLog((*log.designs[:-1], last))
        while True:
            before = len(log.drawn)
            log = log.draw(chances, max(-((len(asked) - wanted) // len(self.pool.releases)), 0))
            asked.update(self.unlabelled(list(log.drawn)[before:]))
            if len(asked) >= wanted or len(log.drawn) == before:
                return replace(self, log=log)

    def _on(self, template: SampleDesign) -> Self:
        """A test keeps the strata that it began with, whatever the judge says later."""
        strata = self.log.strata if self.log.designs else stratify(self.pool, self.scales)
        criteria = tuple(dict.fromkeys(each.criterion for each in self.pool.targets))
        part = TestPart(goal=self.pool.goal, criteria=criteria)
        log = self.log if self.log.designs and self.has_begun else DrawLog()
        template = updated(template, test=part, look=self.pool.look)
        return replace(self, log=log.on(template, strata, set(strata.get(FIRST, ()))))

    @property
    def _open(self) -> list[Replay]:
        if len(self.replays) == 1:
            return self.replays
        return [each for each in self.replays if each.decision == "inconclusive"] or self.replays

    @cached_property
    def _chances(self) -> Floats:
        chances: Floats = np.mean([each.chances() for each in self._open], axis=0)
        return chances

    @cached_property
    def _is_blank(self) -> Bools:
        """By unit and release."""
        blank: Bools = np.any([codes == ABSENT for codes in self.codes], axis=0).T
        return blank
