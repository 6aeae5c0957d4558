"""The data that new labels are for: a dataset or a run's, and where the labels go."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.verdicts import combine_calls
from judgekit.commands import has_name, parameters, restore
from judgekit.data.dataset import load_dataset
from judgekit.data.locating import locate
from judgekit.jobs.monitor.result import MonitorResult
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.validate.result import TunedValidation
from judgekit.jobs.validate.stored import VALIDATIONS, StoredValidation
from judgekit.judging.judges.recorded import read_recorded, recorded_calls
from judgekit.judging.judges.registry import runner_for
from judgekit.judging.scores import apply_threshold, check_on_scale
from judgekit.options import (
    DatasetOptions,
    Options,
    RubricOptions,
    SampleOptions,
    ScoreOptions,
    ValidateOptions,
    several,
    shared,
)
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.store.runs import FinishedRun, names_run, pick_run

NOT_JUDGED = "not judged"
_NO_TEXTS = "judged no traces, and rows have no text: give `judgekit monitor` the latest traces too"
DRAWS_FROM: tuple[type[Result], ...] = (*VALIDATIONS, ScoreResult, MonitorResult)


@dataclass(frozen=True)
class Pool:
    data: DatasetOptions
    """How a command names the dataset."""
    sources: Sources
    """How it was read. A run's rubric and threshold are those that the run itself stored."""
    dataset: Dataset
    calls: pd.DataFrame
    run: str | None = None
    repeat: ValidateOptions | ScoreOptions | None = None
    """The run's options."""


def open_pool(options: SampleOptions, damaged: list[Finding]) -> Pool:
    """The dataset that is named, or that of a run. A folder is read as it is now."""
    data = DatasetOptions(**shared(options, DatasetOptions))
    if not names_run(options.dataset):
        dataset = load_dataset(data.sources)
        return Pool(data, data.sources, dataset, dataset.verdicts)
    kinds: tuple[type[Result], ...] = (*VALIDATIONS, ScoreResult)
    found = pick_run(str(options.dataset), *kinds, why_unfit=why_unfit, damaged=damaged)
    manifest, validation = found.manifest, StoredValidation.of(found)
    repeat = validation.options if validation else restore(ScoreOptions, manifest.options)
    # Labels are drawn from the traces that the run read, and so must be used with the same.
    repeat = replace(repeat, until=repeat.until or manifest.until)
    data = _data_of(repeat, manifest, data)
    # A score may have a judge for each criterion, whose stored verdicts need no threshold.
    is_joined = validation is None and len(manifest.judges) > 1
    instrument = manifest.judges[0].instrument
    rubric = manifest.rubric if is_joined else instrument.rubric
    pass_mark = None if is_joined else instrument.pass_mark
    sources = replace(
        data.sources,
        human=[table for table in data.sources.human if has_name(table)],
        rubric=data.sources.rubric if options.rubric else rubric,
        scale=None,
        threshold=pass_mark if options.threshold is None else options.threshold,
    )
    dataset = load_dataset(sources)
    # A validation keeps the calls on labelled items only, but a recorded judge's file has all.
    calls = recorded_calls(dataset.verdicts, [] if is_joined else _only_recorded(manifest))
    calls = calls if len(calls) else found.run.read_rows("verdicts")
    return Pool(data, sources, dataset, calls, found.run.id, repeat)


def why_unfit(found: FinishedRun[Result]) -> str | None:
    if isinstance(found.result, MonitorResult):
        return None if found.run.first_rows("scores", 1) else _NO_TEXTS
    is_untested = isinstance(found.result, TunedValidation) and not found.result.validation
    return "stopped before it tested a judge" if is_untested else None


def _data_of(
    run: ValidateOptions | ScoreOptions, manifest: Manifest, given: DatasetOptions
) -> DatasetOptions:
    """The run's data, with any part that the user names instead."""
    parts = shared(run, DatasetOptions if isinstance(run, ValidateOptions) else RubricOptions)
    parts["until"] = run.until
    if isinstance(run, ScoreOptions) and not given.items:
        is_bare = any(file.role == "items" and file.path == run.items for file in manifest.files)
        parts["items" if is_bare else "dataset"] = run.items
    named = {name: value for name, value in vars(given).items() if value is not None}
    data = DatasetOptions(**parts | named | {"dataset": parts.get("dataset")})
    if all(map(has_name, (data.dataset, data.items, *several(data.verdicts)))):
        return data
    if not given.items:
        raise InputError(
            f"Run {manifest.run} read a table that was no file. Name its items with --items FILE."
        )
    dataset = data.dataset if has_name(data.dataset) else None
    return replace(data, dataset=dataset, verdicts=[*filter(has_name, several(data.verdicts))])


def verdicts_of(
    pool: Pool, judge: str | None, criterion: str | None, notes: list[str]
) -> tuple[str, pd.Series] | None:
    """A judge's name, and its verdict or status on each item."""
    rubric, calls = pool.dataset.rubric, pool.calls
    name = _choose("--criterion", criterion, [each.name for each in rubric.criteria])
    judges = [] if calls.empty else list(calls["judge"][calls["criterion"] == name].unique())
    judge = judge and judge.removeprefix("recorded/")
    if not (judges or judge):
        return None
    chosen = _choose("--judge", judge, judges)
    if len(judges) > 1 and not judge:
        notes.append(f"Of {len(judges)} judges, {chosen} made the strata; --judge picks another.")
    if len(rubric.criteria) > 1 and not criterion:
        notes.append(f'The verdicts are those on "{name}"; --criterion picks another.')
    verdicts = combine_calls(pool.dataset.items, calls_of(pool, chosen), rubric.criterion(name))
    names = np.array(outcomes(rubric.criterion(name)), dtype=object)[verdicts.code]
    return chosen, pd.Series(np.where(verdicts.missing, NOT_JUDGED, names), dtype="str")


def calls_of(pool: Pool, judge: str) -> pd.DataFrame:
    rubric, own = pool.dataset.rubric, pool.calls[pool.calls["judge"] == judge]
    threshold = rubric.threshold if pool.sources.threshold is None else pool.sources.threshold
    calls = read_recorded(own, rubric, pool.dataset.items, scored=threshold is not None)
    check_on_scale(calls := apply_threshold(calls, threshold), judge)
    return calls


def _choose(flag: str, asked: str | None, known: list[str]) -> str:
    if asked and asked not in known:
        found = f"There are {name_some(known, 12)}." if known else "There are no verdicts."
        raise InputError(f'{flag}: no "{asked}" here. {found}{did_you_mean(asked, known)}')
    return asked or known[0]


def _only_recorded(manifest: Manifest) -> list[str]:
    """The models of the run's judges, if each is no more than a name in the verdict files."""
    instruments = [each.instrument for each in manifest.judges]
    if any(runner_for(each).traits.live or each.members for each in instruments):
        return []
    return list(dict.fromkeys(each.judge.model for each in instruments))


def own_folder(sources: Sources) -> Path | None:
    """The dataset's folder, where it is the user's own."""
    named = sources.dataset
    if not (isinstance(named, str | Path) and Path(named).is_dir()):
        return None
    return None if locate(sources, []).built_in else Path(named)


def working_folder(sources: Sources) -> Path:
    """The dataset's folder, else that of its table, else the current one."""
    named = (sources.dataset, sources.items)
    files = [Path(each) for each in named if isinstance(each, str | Path) and Path(each).is_file()]
    return own_folder(sources) or (files[0].parent if files else Path())


def read_with(sources: Sources, dataset: Dataset, file: Path) -> Sources:
    """Sources that take in this file of labels too; the same, where they find it unasked."""
    folder = own_folder(sources)
    is_inside = folder is not None and file.parent.resolve() == folder.resolve()
    if is_inside and file.name.lower().startswith("human") and not sources.human:
        return sources
    role = "human" if any(each.role == "human" for each in dataset.files) else "dataset"
    files = dataset.files if len(dataset.labels) or role == "human" else ()
    present = [each.path for each in files if each.role == role and each.path]
    return replace(sources, human=(*(sources.human or present), file))


def on_data(options: ValidateOptions, data: DatasetOptions) -> ValidateOptions:
    """The same validation on these data. Its rubric and threshold stay, unless they have one."""
    given = shared(data, DatasetOptions)
    if data.scale is None:
        given["rubric"] = data.rubric or options.rubric
    if data.threshold is None:
        given["threshold"] = options.threshold
    return replace(options, **given)


def refuse_flags(options: Options, but: set[str], why: str) -> None:
    """A flag that would be ignored is an error."""
    for each in parameters(type(options)):
        if each.name not in but and getattr(options, each.name) != each.default:
            raise InputError(f"{each.flag} {why}")
