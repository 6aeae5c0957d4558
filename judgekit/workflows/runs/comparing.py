"""Two stored runs side by side."""

from collections.abc import Iterator
from typing import Any

from judgekit.schema.manifest import Manifest
from judgekit.schema.runs import ManifestChange, RunComparison
from judgekit.schema.scoring import ScoreResult
from judgekit.schema.validation import ValidationResult
from judgekit.store.runs import Run
from judgekit.workflows.runs.scores import compare_scores
from judgekit.workflows.runs.validations import compare_validations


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
