"""Two stored runs side by side."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from judgekit.calibration.agreement.comparing_judges import compare_judges
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.groups import stored_groups
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.schema.runs import Manifest, ManifestChange, RunComparison
from judgekit.schema.scoring import ScoreResult
from judgekit.schema.validation import ValidationResult
from judgekit.store.runs import Run
from judgekit.workflows.runs.compare_scores import compare_scores


def compare_runs(first: Run, second: Run) -> RunComparison:
    results = first.read_result(), second.read_result()
    comparison = RunComparison(
        first=first.id,
        second=second.id,
        changes=_changes(first.read_manifest(), second.read_manifest()),
    )
    match results:
        case ValidationResult() as one, ValidationResult() as other:
            return compare_validations(comparison, (first, one), (second, other))
        case ScoreResult() as one, ScoreResult() as other:
            return compare_scores(comparison, (first, one), (second, other))
    return comparison


def _changes(*manifests: Manifest) -> tuple[ManifestChange, ...]:
    always_new = {"run", "started", "finished"}
    first, second = (
        dict(_leaves(manifest.model_dump(mode="json", exclude=always_new)))
        for manifest in manifests
    )
    return tuple(
        ManifestChange(key=key, first=first.get(key), second=second.get(key))
        for key in first | second
        if first.get(key) != second.get(key)
    )


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """`{"a": [{"b": 1}]}` as `("a.0.b", 1)`. A list of plain values is one leaf."""
    if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield key, value
        return
    for name, entry in value.items():
        yield from _leaves(entry, f"{key}.{name}" if key else str(name))


_StoredValidation = tuple[Run, ValidationResult]


def compare_validations(
    comparison: RunComparison, first: _StoredValidation, second: _StoredValidation
) -> RunComparison:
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
    best = next((f"B: {each.judge}" for each in second[1].ranked()), None)
    differences = compare_judges(comparisons, best) if comparable else []
    explanation = (
        f"Differences are on the {labels['id'].nunique():,} labelled items that both runs have."
        if differences
        else "The runs share no labelled items and scale, so no difference can be paired."
    )
    return comparison.model_copy(
        update={**renamed, "differences": tuple(differences), "explanation": explanation}
    )


def _comparisons(
    side: str, stored: _StoredValidation, labels: pd.DataFrame
) -> Iterator[Comparison]:
    run, result = stored
    items = labels.drop_duplicates("id").reset_index(drop=True)
    weights = items["weight"].to_numpy(float) if "weight" in items else None
    calls = run.read_rows("verdicts")
    if calls.empty:
        return
    if weights is None and result.sampling == "by-verdict":  # the unlabelled items give the weights
        items = pd.concat([items, calls[["id"]]]).drop_duplicates("id", ignore_index=True)
        if "hard_case" in items:
            items["hard_case"] = items["hard_case"].eq(True)
    for judge, entry in zip(result.judges, run.read_manifest().judges, strict=False):
        own = calls[calls["judge"] == judge.judge]
        # A judge that was stopped early is compared on the items that it reached.
        reached = labels[labels["id"].isin(own["id"])] if judge.stopped_early_at else labels
        rubric = entry.instrument.rubric
        criteria = [each for each in rubric.criteria if (labels["criterion"] == each.name).any()]
        labelled = LabelledItems.of(
            items,
            reached.assign(rater="reference"),
            criteria,
            stored_groups(items),
            sampling=result.sampling,
            weights=weights,
        )
        yield from labelled.compare(f"{side}: {judge.judge}", own)
