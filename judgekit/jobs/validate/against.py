"""Tuning by hand: what a judge still gets wrong, and what an edit fixed and broke."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.comparing_judges import paired_differences
from judgekit.calibration.agreement.metrics import main_kappa
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import difference_row
from judgekit.calibration.item_cards import reasons_for
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.outcome_codes import outcomes
from judgekit.jobs.validate.disagreements import list_disagreements
from judgekit.jobs.validate.result import Edit, ItemVerdict, ValidationResult
from judgekit.jobs.validate.stored import VALIDATIONS, StoredValidation, reference_rows
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from judgekit.schema.results import Result
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Bools
from judgekit.store.runs import FinishedRun, pick_run

_MOST_ERRORS = 20


@dataclass(frozen=True)
class EarlierRun:
    result: ValidationResult
    calls: pd.DataFrame
    """Its calls on those of today's items that it had too."""
    findings: tuple[Finding, ...]

    def edits(self, labelled: LabelledItems, now: Sequence[Comparison]) -> Iterator[Edit]:
        """Each judge meets its namesake, or else the earlier run's best, on today's labels."""
        names = {judge.judge for judge in self.result.judges if judge.decision != "incomplete"}
        for after in now:
            name = after.judge if after.judge in names else str(self.result.best)
            calls = self.calls[self.calls["judge"] == name]
            shared = among(labelled.items, calls["id"])
            for before in labelled.labelled_within(shared).compare(name, calls):
                if before.criterion.name == after.criterion.name:
                    yield self._edit(before, after, len(now))

    def _edit(self, before: Comparison, after: Comparison, comparisons: int) -> Edit:
        both, kappa = before.counted & after.counted, main_kappa(after.criterion)
        gap, criterion = paired_differences(after, before)[kappa], after.criterion.name
        names = after.judge, before.judge
        return Edit(
            run=str(self.result.run),
            judge=after.judge,
            earlier_judge=before.judge,
            criterion=criterion,
            n=int(both.sum()),
            fixed=_changed(before, after, both & after.agrees & ~before.agrees),
            broke=_changed(before, after, both & before.agrees & ~after.agrees),
            difference=difference_row(names, criterion, kappa, gap, comparisons),
        )


def read_earlier_run(name: str, labelled: LabelledItems, rubric: Rubric) -> EarlierRun:
    """`last` is the latest finished validation of these items, whatever has run since."""
    references, damaged = reference_rows(labelled, rubric.show), list[Finding]()

    def why_unfit(finished: FinishedRun[Result]) -> str | None:
        stored = StoredValidation.of(finished)
        if stored is None or stored.result.decision == "incomplete":
            return "is no finished validation"
        if not stored.manifest.judges[0].instrument.rubric.scales >= rubric.scales:
            return "has other criteria or scales"
        return stored.why_unpaired(references)

    stored = StoredValidation.of(pick_run(name, *VALIDATIONS, why_unfit=why_unfit, damaged=damaged))
    assert stored
    return EarlierRun(stored.result, stored.calls_on(references), tuple(damaged))


def _changed(before: Comparison, after: Comparison, changed: Bools) -> tuple[ItemVerdict, ...]:
    rows, names = np.flatnonzero(changed), outcomes(after.criterion)
    reasons = reasons_for(after, rows)
    return tuple(
        ItemVerdict(
            id=id_,
            judge=after.judge,
            criterion=after.criterion.name,
            reference=names[after.references.code[row]],
            verdict=names[after.verdicts.code[row]],
            before=names[before.verdicts.code[row]],
            reasoning=reasons.get(row),
        )
        for row, id_ in zip(rows.tolist(), after.items["id"].iloc[rows], strict=True)
    )


def with_lessons(
    result: ValidationResult,
    labelled: LabelledItems,
    comparisons: Sequence[Comparison],
    earlier: EarlierRun | None,
) -> ValidationResult:
    """The result with what changed since `earlier` and, on dev, the best judge's first errors."""
    best = result.best
    own = [each for each in comparisons if each.judge == best and labelled.split == "dev"]
    turns = zip_longest(*(list_disagreements(each, (), _MOST_ERRORS) for each in own))
    fields = set(ItemVerdict.model_fields)
    errors = [
        ItemVerdict(**row.model_dump(include=fields)) for turn in turns for row in turn if row
    ]
    edits = tuple(earlier.edits(labelled, comparisons)) if earlier else ()
    result = result.with_findings(*earlier.findings) if earlier else result
    return updated(result, errors=tuple(errors[:_MOST_ERRORS]), against=edits)
