"""Labels on the items that the judge left unanswered. They fill gaps, and are no sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.labelled_items import designs_of
from judgekit.jobs.score.releases.sides import counted_rows
from judgekit.schema.dataset import Dataset
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Bools


def open_gaps(rows: pd.DataFrame, rubric: Rubric) -> list[str]:
    """The ids of the items that have neither a verdict nor a label on some criterion."""
    unanswered, labelled = _states(rows, rubric)
    return list(rows["id"][unanswered & ~labelled].unique())


def keep_to_gaps(
    comparisons: Sequence[Comparison], rows: pd.DataFrame, dataset: Dataset
) -> list[Comparison] | None:
    """Without the labels that came along with a gap's. `None` where there are none of those.

    A rater who fills a gap on one criterion labels the item on all of them. On the others, a few
    such labels would be taken for a random sample.
    """
    if dataset.labels.empty:
        return None
    items, unanswered = comparisons[0].items, _states(rows, dataset.rubric)[0]
    on_sheets = [
        id_ for d in designs_of(dataset) if d.id in dataset.samples for id_ in d.unanswered
    ]
    labelled, picked = among(items, dataset.labels["id"]), among(items, on_sheets)
    for_gaps = picked | among(items, rows["id"][unanswered])
    if not (labelled & ~for_gaps).any() and not labelled.all():
        picked = for_gaps

    def spare(each: Comparison) -> Bools:
        gaps = rows["id"][unanswered & (rows["criterion"] == each.criterion.name).to_numpy()]
        return picked & labelled & ~among(items, gaps)

    def without(each: Comparison, dropped: Bools) -> Comparison:
        own = each.references
        code, aside = np.where(dropped, ABSENT, own.code), own.set_aside & ~dropped
        return replace(each, references=replace(own, code=code, set_aside=aside))

    spares = list(map(spare, comparisons))
    return list(map(without, comparisons, spares)) if np.any(spares) else None


def without_leftovers(
    rows: pd.DataFrame, old_rows: pd.DataFrame, dataset: Dataset
) -> tuple[pd.DataFrame, list[Finding]]:
    """The new rows, without those labels on gaps that may have been given to the old outputs.

    Labels that only an id ties to an output fill gaps if they were plainly made for them: they
    lie on this release's gaps alone, and these are not just the gaps of the old one.
    """
    if not dataset.joined_by_id or "raters_label" not in rows:
        return rows, []
    (unanswered, labelled), then = (_states(each, dataset.rubric) for each in (rows, old_rows))
    if (labelled & ~unanswered).any() and (then[1] & ~then[0]).any():
        return rows, []  # two samples: the corrected change decides, and checks their agreement
    gaps, old_gaps = set(rows["id"][unanswered]), set(old_rows["id"][then[0]])
    findings, judged = [], set(rows["id"])
    for name, column in dataset.joined_by_id.items():
        ids = set(column) & judged
        doubted = rows["id"].isin(ids).to_numpy() & unanswered & labelled
        if doubted.any() and (ids == judged or not ids <= gaps or ids <= old_gaps):
            rows = rows.assign(raters_label=rows["raters_label"].mask(doubted))
            items = rows["id"][doubted].nunique()
            message = (
                f"The labels in {name} do not fill the {count(items, 'gap')} that they fall on: "
                "only ids tie them to these outputs, so they may be the old release's. If they are "
                "not, add the output that each was given for, in a column named output."
            )
            findings.append(Finding.warning("gap_labels_may_be_stale", message, items=items))
    return rows, findings


def _states(rows: pd.DataFrame, rubric: Rubric) -> tuple[Bools, Bools]:
    """For each row of a score, whether it lacks a verdict that counts, and if raters saw it."""
    unanswered, labelled = np.zeros((2, len(rows)), dtype=bool)
    for criterion in rubric.criteria:
        if (own := (rows["criterion"] == criterion.name).to_numpy()).any():
            scored = counted_rows(rows[own], criterion)
            unanswered[own], labelled[own] = ~scored.answered, scored.labelled
    return unanswered, labelled
