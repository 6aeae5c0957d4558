"""How to repeat a dataset's latest validation, so that a top-up meets the same judge and gate."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from judgekit.schema.commands import option_words
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.manifest import Manifest
from judgekit.store.runs import Run

_DEFAULTS = {
    **dict.fromkeys(("sampling", "split", "name")),
    "orders": "both",
    "repeats": 1,
    "seed": 0,
}


def latest_validation(dataset: Dataset, on_dev: bool) -> Manifest | None:
    """On the side of the split that was drawn from, since no other reads the new labels."""
    digests = {file.sha256 for file in dataset.files}
    for run in reversed(Run.all()):
        with suppress(InputError):  # another run's damaged manifest is no reason to stop
            manifest = run.read_manifest()
            is_same = manifest.command == "validate" and manifest.dataset == dataset.name
            is_same &= (manifest.options.get("split") == "dev") == on_dev
            if is_same and digests & {file.sha256 for file in manifest.files}:
                return manifest
    return None


def options_of(manifest: Manifest, dataset: Dataset) -> tuple[str, ...] | None:
    """Its options beyond the data. `None` for a live judge, which may have come from a file."""
    judges = [each.instrument.judge for each in manifest.judges]
    if any(judge.backend != "recorded" for judge in judges):
        return None
    names = list(dict.fromkeys(judge.model for judge in judges))
    named = names if len(names) < dataset.verdicts["judge"].nunique() else []
    return option_words([*(("--judge", name) for name in named), *_flags(manifest.options)])


def _flags(options: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for side in ("min", "max"):
        for metric, threshold in (options.get("gate", {}).get(side) or {}).items():
            yield f"--{side}", f"{metric}={threshold}"
    for column in options.get("by", ()):
        yield "--by", column
    for name, default in _DEFAULTS.items():
        if options.get(name, default) != default:
            yield f"--{name}", str(options[name])
