"""Tuning by hand: what a judge still gets wrong, and what an edit fixed and broke."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.comparing_judges import paired_differences
from judgekit.calibration.agreement.disagreements import list_disagreements, reasons_for
from judgekit.calibration.agreement.metrics import main_kappa
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import difference_row
from judgekit.calibration.groups import text_keys
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.labels.tuned_on import MAIN_TEXTS
from judgekit.calibration.outcome_codes import outcomes
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.validation import Edit, ItemVerdict, ValidationResult
from judgekit.stats.bootstrap import Bools
from judgekit.store.runs import Run

_MOST_ERRORS = 20


def text_marks(items: pd.DataFrame) -> pd.Series:
    """Kept with a dev run's references, so that an id is not taken for another text's."""
    return pd.Series(text_keys(items, MAIN_TEXTS), items.index).astype("str")


@dataclass(frozen=True)
class EarlierRun:
    result: ValidationResult
    calls: pd.DataFrame
    shared: Bools
    """Which of today's items it was held against too, with the same text."""

    def edits(self, labelled: LabelledItems, now: Sequence[Comparison]) -> Iterator[Edit]:
        """Each judge meets its namesake, or else the earlier run's best, on today's labels."""
        names = {judge.judge for judge in self.result.judges if judge.decision != "incomplete"}
        for after in now:
            name = after.judge if after.judge in names else str(self.result.best)
            calls = self.calls[self.calls["judge"] == name]
            shared = self.shared & among(labelled.items, calls["id"])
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


def read_earlier_run(name: str, labelled: LabelledItems) -> EarlierRun:
    """`last` is the latest finished validation of these items, whatever has run since."""
    fault = "there is no earlier validation of these items. Run once without --against"
    for run in reversed(Run.all()) if name == "last" else [Run.find(name)]:
        found = _earlier(run, labelled)
        if isinstance(found, EarlierRun):
            return found
        fault = fault if name == "last" else f"run {run.id} {found}. `judgekit runs list` shows all"
    raise InputError(f"--against {name}: {fault}.")


def _earlier(run: Run, labelled: LabelledItems) -> EarlierRun | str:
    result = run.read_result() if run.has_result else None
    if not isinstance(result, ValidationResult) or result.decision == "incomplete":
        return "is no finished validation"
    rubric = run.read_manifest().judges[0].instrument.rubric
    scales = {(each.name, each.labels) for each in rubric.criteria}
    if not scales >= {(each.name, each.labels) for each in labelled.criteria}:
        return "has other criteria or scales"
    items, then = labelled.items, run.read_rows("references")
    if "text" in then:
        now = pd.DataFrame({"id": items["id"], "text": text_marks(items)})
        then = then.merge(now, on=["id", "text"])
    if then.empty or not (shared := among(items, then["id"]))[labelled.rows].any():
        return "shares no labelled item with this one"
    return EarlierRun(result, run.read_rows("verdicts"), shared)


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
    """With what changed since the `earlier` run and, on dev, the best judge's first errors."""
    best = result.best
    own = [each for each in comparisons if each.judge == best and labelled.split == "dev"]
    turns = zip_longest(*(list_disagreements(each, (), _MOST_ERRORS) for each in own))
    fields = set(ItemVerdict.model_fields)
    errors = [
        ItemVerdict(**row.model_dump(include=fields)) for turn in turns for row in turn if row
    ]
    edits = tuple(earlier.edits(labelled, comparisons)) if earlier else ()
    return updated(result, errors=tuple(errors[:_MOST_ERRORS]), against=edits)
