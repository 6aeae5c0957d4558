"""Which judges and rubric versions one validation tries, checked before a call is paid for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from judgekit.calibration.gate.thresholds import check_gate, resolve_gate
from judgekit.calibration.labels.holdout import leaked_examples
from judgekit.calibration.slices import check_slices, slice_columns
from judgekit.data.settings import load_rubric, rubric_file
from judgekit.schema.certificate import Certificate
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.metrics import PROBE_METRICS, Gate
from judgekit.schema.rubric import Rubric
from judgekit.store.certificates import certificate_path, read_certificate
from judgekit.store.files import check_writable
from judgekit.workflows.judges import Candidate, every_recorded_judge, name_candidate
from judgekit.workflows.labelled import Study
from judgekit.workflows.session import Session
from judgekit.workflows.validate.request import ValidateOptions, ValidateRequest

_PROBED_ITEMS = 100


@dataclass(frozen=True)
class JudgeUnderTest:
    candidate: Candidate
    rubric_file: Path | None
    certificate_path: Path
    earlier: Certificate | None
    """The certificate that is at that path now."""
    gates: dict[str, Gate]
    """The thresholds in force, by criterion."""
    probed_items: int
    """How many items `--probe` judges again; 0 without it."""

    @property
    def rubric(self) -> Rubric:
        return self.candidate.instrument.rubric


@dataclass(frozen=True)
class _Version:
    rubric: Rubric
    file: Path | None


def line_up(request: ValidateRequest, study: Study) -> list[JudgeUnderTest]:
    dataset = study.dataset
    judges = request.judges or every_recorded_judge(dataset)
    versions = [_Version(dataset.rubric, dataset.rubric_path)]
    versions += [_other_version(name, dataset.rubric) for name in request.other_rubrics]
    version_names = _distinct([v.rubric.name for v in versions], [v.file for v in versions])

    choices, lineup = request.choices, []
    for version, version_name in zip(versions, version_names, strict=True):
        candidates = [
            name_candidate(judge, version.rubric, request.options, choices.orders, choices.repeats)
            for judge in judges
        ]
        titles = _distinct([c.title for c in candidates], [c.judge_file for c in candidates])
        for candidate, title in zip(candidates, titles, strict=True):
            path = certificate_path(version_name, title, choices.name)
            full_title = f"{title} ({version_name})" if len(versions) > 1 else title
            named = replace(candidate, title=full_title)
            lineup.append(_enter(named, version, path, study, choices))
    _check_paths(lineup, choices.name)
    return lineup


def _enter(
    candidate: Candidate, version: _Version, path: Path, study: Study, choices: ValidateOptions
) -> JudgeUnderTest:
    earlier = read_certificate(path) if path.exists() else None
    if earlier and earlier.instrument.judge.model == candidate.instrument.judge.model:
        candidate = candidate.after(earlier.drifted, earlier.replies_since)
    gates = {
        criterion.name: resolve_gate(version.rubric.gate, criterion, study.sampling, choices.gate)
        for criterion in version.rubric.criteria
    }
    gated = {key for gate in gates.values() for key in (*(gate.min or ()), *(gate.max or ()))}
    # A gate may be too tight for any sample to decide, so then every item is probed.
    probed = len(study.labelled.rows) if gated & {*PROBE_METRICS} else _PROBED_ITEMS * choices.probe
    return JudgeUnderTest(candidate, version.file, path, earlier, gates, probed)


def _other_version(name: str | Path | Rubric, first: Rubric) -> _Version:
    rubric = load_rubric(name)
    if _scales(rubric) != _scales(first):
        raise InputError(
            f"{rubric.name} and {first.name} differ in their criteria or scales, so one set of "
            "labels cannot compare them. Validate them one at a time."
        )
    return _Version(rubric, rubric_file(name))


def _scales(rubric: Rubric) -> dict[str, tuple[str, ...]]:
    return {criterion.name: criterion.labels for criterion in rubric.criteria}


def _distinct(names: Sequence[str], files: Sequence[Path | None]) -> list[str]:
    """Things that share a name go by their file's, or else by their place."""
    counts = Counter(names)
    stems = [
        file.stem if file and counts[name] > 1 else name
        for name, file in zip(names, files, strict=True)
    ]
    counts = Counter(stems)
    return [f"{stem} #{i}" if counts[stem] > 1 else stem for i, stem in enumerate(stems, 1)]


def _check_paths(lineup: Sequence[JudgeUnderTest], name: str | None) -> None:
    path, count = Counter(tested.certificate_path for tested in lineup).most_common(1)[0]
    if count > 1:
        sharing = name_some(e.candidate.title for e in lineup if e.certificate_path == path)
        fix = "Leave --name out, or pick one with --judge" if name else "Rename one of them"
        raise InputError(f"{sharing} would all be certified as {path}. {fix}.")


def check_validation(
    session: Session, lineup: Sequence[JudgeUnderTest], study: Study, choices: ValidateOptions
) -> None:
    items = study.items(study.to_judge)
    weighs_by_verdict = study.sampling == "by-verdict" and study.weights is None
    if weighs_by_verdict and len(study.labelled.rows) == len(items):
        raise InputError(
            "Sampling is by-verdict, but every item is labelled, so how common each verdict is "
            "cannot be told. Give the whole set that the labels were drawn from."
        )
    if weighs_by_verdict and choices.stop_early:
        raise InputError(
            "Labels picked by verdict are weighted by the verdicts on all items, so the run "
            "cannot stop early. Leave --stop-early out."
        )
    check_slices(study.dataset.items, choices.by)
    for tested in lineup:
        rubric = tested.rubric
        for gate in (rubric.gate, choices.gate):
            check_gate(gate, rubric)
            _check_gated_slices(gate, study.dataset.items)
        if tested.probed_items and tested.candidate.is_recorded:
            raise InputError(
                f"Probes ask the judge again, and {tested.candidate.title} is only recorded. "
                "Name a live judge with --judge, or leave out --probe and any gate on a probe."
            )
        check_writable(tested.certificate_path)
        if study.split != "dev" and (leaked := leaked_examples(rubric, items)):
            place, item = leaked[0]
            raise InputError(
                f'{tested.rubric_file or rubric.name}, example {place}: this is item "{item}", '
                "on which the judge is about to be tested. Take examples from a dev split "
                "(`judgekit labels split`), or remove the item."
            )
        session.check(tested.candidate, study.dataset, items, choices.dry_run)


def _check_gated_slices(gate: Gate, items: pd.DataFrame) -> None:
    for column, values in gate.slices.items():
        known = slice_columns(items, [column])[column].unique().tolist()
        if unknown := [value for value in values if value not in known]:
            hint = did_you_mean(unknown[0], known) or f" Choose from {name_some(known, 10)}."
            raise InputError(f'gate.slices: no item has {column} "{unknown[0]}".{hint}')
