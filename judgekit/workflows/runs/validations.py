"""Paired differences between the judges of two stored validations, from their stored rows."""

from collections.abc import Iterator

import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.differences import compare_judges
from judgekit.calibration.references import find_references
from judgekit.calibration.verdicts import combine_calls
from judgekit.schema.runs import RunComparison
from judgekit.schema.validation import ValidationResult
from judgekit.store.runs import Run

Stored = tuple[Run, ValidationResult]


def compare_validations(comparison: RunComparison, first: Stored, second: Stored) -> RunComparison:
    """Both runs' judges are held against the second run's references, on the items they share."""
    sides = {"A": first, "B": second}
    renamed = {
        field: tuple(
            row.model_copy(update={"judge": f"{side}: {row.judge}"})
            for side, (_, result) in sides.items()
            for row in getattr(result, field)
        )
        for field in ("judges", "results")
    }
    earlier, later = (run.read_rows("references") for run, _ in sides.values())
    labels = later[later["id"].isin(earlier["id"])] if len(earlier) and len(later) else later[:0]
    comparisons = [
        each
        for side, stored in sides.items()
        for each in (_comparisons(side, stored, labels) if len(labels) else ())
    ]
    scales = {(each.criterion.name, each.criterion.labels) for each in comparisons}
    comparable = len(scales) == len({name for name, _ in scales})
    differences = compare_judges(comparisons) if comparable else []
    explanation = (
        f"Differences are on the {labels['id'].nunique():,} labelled items that both runs have."
        if differences
        else "The runs share no labelled items and scale, so no difference can be paired."
    )
    return comparison.model_copy(
        update={**renamed, "differences": tuple(differences), "explanation": explanation}
    )


def _comparisons(side: str, stored: Stored, labels: pd.DataFrame) -> Iterator[Comparison]:
    run, result = stored
    items = labels.drop_duplicates("id").reset_index(drop=True)
    weights = items["weight"].to_numpy(float) if "weight" in items else None
    calls = run.read_rows("verdicts")
    if weights is None and result.sampling == "by-verdict":  # the unlabelled items give the weights
        items = pd.concat([items, calls[["id"]]]).drop_duplicates("id", ignore_index=True)
        if "hard_case" in items:
            items["hard_case"] = items["hard_case"].eq(True)
    for judge, entry in zip(result.judges, run.read_manifest().judges, strict=False):
        own = calls[calls["judge"] == judge.judge]
        # A judge that was stopped early is compared on the items that it reached.
        reached = labels[labels["id"].isin(own["id"])] if judge.stopped_early_at else labels
        for criterion in entry.instrument.rubric.criteria:
            if (labels["criterion"] == criterion.name).any():
                yield Comparison(
                    f"{side}: {judge.judge}",
                    criterion,
                    items,
                    find_references(items, reached.assign(rater="reference"), criterion),
                    combine_calls(items, own, criterion),
                    result.sampling,
                    weights,
                )
