"""Two stored runs side by side."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

import pandas as pd

from judgekit.calibration.agreement.comparing_judges import compare_judges
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.groups import stored_groups
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.pairing import pair_items
from judgekit.commands import spell
from judgekit.jobs.runs.compare_scores import compare_scores
from judgekit.jobs.runs.result import ManifestChange, RunComparison
from judgekit.jobs.runs.stored import RESULTS
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.validate.stored import StoredValidation
from judgekit.options import ListOptions
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.phrases import listed
from judgekit.schema.runs import Manifest
from judgekit.store.runs import FinishedRun, Run


def compare_runs(first: Run, second: Run, unpaired: bool = False) -> RunComparison:
    old, new = (
        FinishedRun(run, run.read_manifest(), run.read_result(*RESULTS)) for run in (first, second)
    )
    changes = _changes(old.manifest, new.manifest)
    comparison = RunComparison(first=first.id, second=second.id, changes=changes)
    if (one := StoredValidation.of(old)) and (other := StoredValidation.of(new)):
        return compare_validations(comparison, one, other)
    if isinstance(old.result, ScoreResult) and isinstance(new.result, ScoreResult):
        scores = cast("list[FinishedRun[ScoreResult]]", [old, new])
        return compare_scores(comparison, scores[0], scores[1], unpaired)
    return _incomparable(comparison)


def _incomparable(comparison: RunComparison) -> RunComparison:
    step = "To compare results, pick two validations of the same items, or two scores."
    return updated(comparison, next_step=step, next_command=spell(ListOptions()))


def _changes(*manifests: Manifest) -> tuple[ManifestChange, ...]:
    always_new = {"run", "started", "finished", "rows", "forgotten"}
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


def compare_validations(
    comparison: RunComparison, first: StoredValidation, second: StoredValidation
) -> RunComparison:
    """Both runs' judges are compared with the second run's references, on the items they share."""
    sides = {"A": first, "B": second}
    renamed = {
        field: tuple(
            updated(row, judge=f"{side}: {row.judge}")
            for side, stored in sides.items()
            for row in getattr(stored.result, field)
        )
        for field in ("judges", "results")
    }
    earlier, later, comparisons = first.references, second.references, []
    ids = pair_items(earlier, later) if len(earlier) and len(later) else {}
    judges = (*first.manifest.judges, *second.manifest.judges)
    scales = {(c.name, c.labels) for judge in judges for c in judge.instrument.rubric.criteria}
    rescaled = sorted(name for name, size in Counter(n for n, _ in scales).items() if size > 1)
    if ids:
        labels = later[later["id"].isin(ids.values()) & ~later["criterion"].isin(rescaled)]
        comparisons = [*_comparisons("A", first, labels), *_comparisons("B", second, labels)]
    elif len(earlier) and len(later) and earlier["id"].isin(later["id"]).any():
        raise InputError(
            f"Run {first.run.id} {first.why_unpaired(later)}. Name two runs on the same items."
        )
    best = next((f"B: {each.judge}" for each in second.result.ranked()), None)
    differences = compare_judges(comparisons, best)
    comparison = updated(comparison, **renamed, differences=tuple(differences))
    if not differences:
        explanation = "The runs share no labelled items and scale, so no difference can be paired."
        return _incomparable(updated(comparison, explanation=explanation))
    explanation = f"Differences are on the {len(ids):,} labelled items that both runs have."
    if rescaled:
        explanation += f" There are none on {listed(rescaled)}, whose scale differs."
    return updated(comparison, explanation=explanation)


def _comparisons(side: str, stored: StoredValidation, labels: pd.DataFrame) -> Iterator[Comparison]:
    result = stored.result
    items = labels.drop_duplicates("id").reset_index(drop=True)
    weights = items["weight"].to_numpy(float) if "weight" in items else None
    if labels.empty or (calls := stored.calls_on(labels)).empty:
        return
    if weights is None and result.sampling == "by-verdict":  # the unlabelled items give the weights
        rest = stored.run.read_rows("verdicts")
        rest = rest[~rest["id"].isin(stored.references["id"])]
        calls = pd.concat([calls, rest.assign(id="unlabelled " + rest["id"])], ignore_index=True)
        items = pd.concat([items, calls[["id"]]]).drop_duplicates("id", ignore_index=True)
        if "hard_case" in items:
            items["hard_case"] = items["hard_case"].eq(True)
    for judge, entry in zip(result.judges, stored.manifest.judges, strict=False):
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
