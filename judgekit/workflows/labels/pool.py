"""What `labels sample` draws from, and the validation that its labels will top up."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.verdicts import combine_calls
from judgekit.data.dataset import load_dataset
from judgekit.data.locating import built_in_datasets, locate
from judgekit.data.settings import shipped
from judgekit.judging.judges.recorded import read_recorded, recorded_calls
from judgekit.judging.judges.registry import grader_for
from judgekit.judging.scores import apply_threshold, check_on_scale
from judgekit.schema.commands import option_words
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.runs import Manifest
from judgekit.store.runs import Run

NOT_JUDGED = "not judged"
_REPEATED = ("by", "sampling", "split", "name", "orders", "repeats", "seed")


@dataclass(frozen=True)
class Pool:
    sources: Sources
    dataset: Dataset
    calls: pd.DataFrame
    run: str | None = None


def open_pool(sources: Sources) -> Pool:
    run = _find_run(sources)
    if run is None:
        dataset = load_dataset(sources)
        return Pool(sources, dataset, dataset.verdicts)
    manifest = run.read_manifest()
    if manifest.command not in ("validate", "score") or not manifest.judges:
        raise InputError(f"Run {run.id} is no validate or score run. Name one, or a dataset.")
    run.read_result()  # an interrupted run says so
    sources = _sources_of(manifest, sources)
    dataset = load_dataset(sources)
    # A validation keeps the calls on labelled items only, but a recorded judge's file has all.
    calls = recorded_calls(dataset.verdicts, _only_recorded(manifest))
    return Pool(sources, dataset, calls if len(calls) else run.read_rows("verdicts"), run.id)


def verdicts_of(
    pool: Pool, judge: str | None, criterion: str | None, notes: list[str]
) -> tuple[str, pd.Series] | None:
    """A judge's name, and its verdict or status on each item."""
    rubric, calls = pool.dataset.rubric, pool.calls
    judges = [] if calls.empty else list(calls["judge"].unique())
    judge = judge and judge.removeprefix("recorded/")
    name = _choose("--criterion", criterion, [each.name for each in rubric.criteria])
    if not (judges or judge):
        return None
    chosen = _choose("--judge", judge, judges)
    if len(judges) > 1 and not judge:
        notes.append(f"Of {len(judges)} judges, {chosen} made the strata; --judge picks another.")
    if len(rubric.criteria) > 1 and not criterion:
        notes.append(f'The verdicts are those on "{name}"; --criterion picks another.')
    threshold = rubric.threshold if pool.sources.threshold is None else pool.sources.threshold
    own = calls[calls["judge"] == chosen]
    calls = read_recorded(own, rubric, pool.dataset.items, scored=threshold is not None)
    check_on_scale(calls := apply_threshold(calls, threshold), chosen)
    verdicts = combine_calls(pool.dataset.items, calls, rubric.criterion(name))
    names = np.array(outcomes(rubric.criterion(name)), dtype=object)[verdicts.code]
    return chosen, pd.Series(np.where(verdicts.missing, NOT_JUDGED, names), dtype="str")


def _choose(flag: str, asked: str | None, known: list[str]) -> str:
    if asked and asked not in known:
        found = f"There are {name_some(known, 12)}." if known else "There are no verdicts."
        raise InputError(f'{flag}: no "{asked}" here. {found}{did_you_mean(asked, known)}')
    return asked or known[0]


def _find_run(sources: Sources) -> Run | None:
    if not isinstance(sources.dataset, str | Path):
        return None
    path = Path(sources.dataset)
    is_folder = (path / "manifest.json").is_file() and path.parent.name == "runs"
    is_id = not path.exists() and re.fullmatch(r"last|[0-9a-f-]{3,}", str(path))
    return Run.find(str(path)) if is_folder or is_id else None


def _sources_of(manifest: Manifest, given: Sources) -> Sources:
    """The run's files. A folder is read as it is now, with any labels that came since."""
    files: dict[str, list[Path]] = {"dataset": [], "items": [], "human": [], "verdicts": []}
    for file in manifest.files:
        if file.path is not None and Path(file.path).is_file():
            files[file.role].append(Path(file.path))
        elif file.role != "human" and not given.items:
            raise InputError(
                f"Run {manifest.run} read {file.path or 'a table that was no file'}, which is not "
                "here. Run this where that run was made, or name the items with --items FILE."
            )
    named: str | Path | None = next(iter(files["dataset"]), None)
    homes = [path.parent for paths in files.values() for path in paths]
    folder = next((each for each in homes if _is_folder_of(each, manifest.dataset)), None)
    if named is None and folder:
        is_own = folder.resolve().name == manifest.dataset
        named = folder if is_own and folder.parent != shipped("human_labels") else manifest.dataset
        own = {Path(str(table)) for _, table in locate(Sources(named), []).tables}
        files = {role: [] if own >= set(paths) else paths for role, paths in files.items()}
    instrument = manifest.judges[0].instrument
    return Sources(
        dataset=named,
        items=given.items or next(iter(files["items"]), None),
        human=given.human or files["human"],
        verdicts=given.verdicts or files["verdicts"],
        rubric=given.rubric or instrument.rubric,
        columns=given.columns or cast("dict[str, str]", manifest.options.get("columns") or {}),
        encoding=given.encoding or cast("str | None", manifest.options.get("encoding")),
        threshold=instrument.pass_mark if given.threshold is None else given.threshold,
    )


def _is_folder_of(folder: Path, dataset: str) -> bool:
    """A public set lies in the cache under its name and a digest."""
    digest = "(-[0-9a-f]{8})?" if dataset in built_in_datasets() else ""
    return bool(re.fullmatch(re.escape(dataset) + digest, folder.resolve().name))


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
    if not (names := _only_recorded(manifest)):
        return None
    options: dict[str, Any] = manifest.options
    return option_words(
        judge=names if len(names) < dataset.verdicts["judge"].nunique() else (),
        **{side: options.get("gate", {}).get(side) for side in ("min", "max")},
        **{name: options.get(name) for name in _REPEATED},
    )


def _only_recorded(manifest: Manifest) -> list[str]:
    """The models of the run's judges, if each is no more than a name in the verdict files."""
    instruments = [each.instrument for each in manifest.judges]
    if any(grader_for(each).traits.live or each.members for each in instruments):
        return []
    return list(dict.fromkeys(each.judge.model for each in instruments))
