"""Which judges and rubric versions one validation tries, checked before a call is paid for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from judgekit.calibration.evaluation import probed_items
from judgekit.calibration.gate.thresholds import (
    check_gate,
    check_sampling,
    resolve_gate,
    tells_classes_apart,
)
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.holdout import leaked_examples
from judgekit.calibration.slices import check_slices, slice_columns
from judgekit.certificates.evidence import JudgeRecord
from judgekit.certificates.issue import Candidate
from judgekit.certificates.status import CertificateStatus
from judgekit.data.settings import load_rubric, rubric_file
from judgekit.data.tidy.direction import require_direction
from judgekit.jobs.judges import named_runner
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.recorded import every_recorded_judge
from judgekit.judging.session import Session
from judgekit.options import GateOptions, ValidateOptions, several
from judgekit.schema.base import is_ahead
from judgekit.schema.choices import Sampling
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Rubric
from judgekit.store.certificates import certificate_path, read_certificate
from judgekit.store.files import check_writable


@dataclass(frozen=True)
class _Version:
    rubric: Rubric
    file: Path | None


def list_candidates(
    options: ValidateOptions, dataset: Dataset, sampling: Sampling
) -> list[Candidate]:
    judges = options.judges or every_recorded_judge(dataset)
    versions = [_Version(dataset.rubric, dataset.rubric_path)]
    versions += [_other_version(name, dataset.rubric) for name in several(options.rubric)[1:]]
    version_names = _distinct([v.rubric.name for v in versions], [v.file for v in versions])

    candidates = []
    for version, version_name in zip(versions, version_names, strict=True):
        runners = [
            named_runner(
                judge,
                version.rubric,
                options,
                options.orders,
                options.repeats,
                threshold=options.threshold,
            )
            for judge in judges
        ]
        titles = _distinct([c.title for c in runners], [c.file for c in runners])
        for runner, title in zip(runners, titles, strict=True):
            path = certificate_path(version.rubric.title(version_name), title, options.name)
            full_title = f"{title} ({version_name})" if len(versions) > 1 else title
            named = replace(runner, title=full_title)
            candidates.append(_enter(named, version.file, path, sampling, gate_overrides(options)))
    _check_paths(candidates, options.name)
    return candidates


def single_candidate(
    runner: JudgeRunner, rubric_file: Path | None, sampling: Sampling, options: GateOptions
) -> Candidate:
    """One judge that is tried alone."""
    path = certificate_path(runner.instrument.rubric.title(), runner.title, options.name)
    return _enter(runner, rubric_file, path, sampling, gate_overrides(options))


def _enter(
    runner: JudgeRunner, rubric_file: Path | None, path: Path, sampling: Sampling, overrides: Gate
) -> Candidate:
    rubric = runner.instrument.rubric
    earlier = read_certificate(path) if path.exists() else None
    if earlier and earlier.instrument.judge.model == runner.instrument.judge.model:
        times = (earlier.drifted, earlier.replies_since)
        runner = runner.after(*(time for time in times if time and not is_ahead(time)))
    gates = {
        criterion.name: resolve_gate(rubric.gate, criterion, sampling, overrides)
        for criterion in rubric.criteria
    }
    status = CertificateStatus(earlier, path, runner) if earlier else None
    return Candidate(runner, gates, rubric_file, path, status, JudgeRecord.read(runner, path))


def _other_version(name: str | Path | Rubric, first: Rubric) -> _Version:
    rubric = load_rubric(name).narrowed_like(first)
    if rubric.scales != first.scales:
        raise InputError(
            f"{rubric.name} and {first.name} differ in their criteria or scales, so one set of "
            "labels cannot compare them. Validate them one at a time."
        )
    return _Version(rubric, rubric_file(name))


def _distinct(names: Sequence[str], files: Sequence[Path | None]) -> list[str]:
    """Things that share a name go by their file's, or else by their place."""
    counts = Counter(names)
    stems = [
        file.stem if file and counts[name] > 1 else name
        for name, file in zip(names, files, strict=True)
    ]
    counts = Counter(stems)
    return [f"{stem} #{i}" if counts[stem] > 1 else stem for i, stem in enumerate(stems, 1)]


def _check_paths(candidates: Sequence[Candidate], name: object) -> None:
    path, count = Counter(tested.path for tested in candidates).most_common(1)[0]
    if count > 1:
        sharing = name_some(e.runner.title for e in candidates if e.path == path)
        fix = "Leave --name out, or pick one with --judge" if name else "Rename one of them"
        raise InputError(f"{sharing} would all be certified as {path}. {fix}.")


def check_fit_for_any_judge(labelled: LabelledItems) -> None:
    if labelled.weighs_by_verdict:
        raise InputError(
            "Labels picked by one judge's verdicts, with no record of their weights, would flatter "
            "any other judge. Validate that judge alone, with --judge. To compare or improve "
            "judges, draw labels with `judgekit labels sample`, which records the weights."
        )


def check_candidates(
    session: Session,
    candidates: Sequence[Candidate],
    labelled: LabelledItems,
    options: GateOptions,
) -> None:
    items = labelled.take(labelled.to_judge)
    if labelled.weighs_by_verdict and len(labelled.rows) == len(items):
        raise InputError(
            "Sampling is by-verdict, but every item is labelled, so how common each verdict is "
            "cannot be told. Give the whole set that the labels were drawn from."
        )
    if len(candidates) > 1:
        check_fit_for_any_judge(labelled)
    if labelled.weighs_by_verdict and stops_early(options):
        raise InputError(
            "Labels picked by verdict are weighted by the verdicts on all items, so the run "
            "cannot stop early. Leave --stop-early out."
        )
    check_slices(labelled.items, options.slices)
    for tested in candidates:
        rubric = tested.runner.instrument.rubric
        for gate in (rubric.gate, gate_overrides(options)):
            if not (rubric.left_out and gate is rubric.gate):  # it may be for those left out
                check_gate(gate, rubric)
            _check_gated_slices(gate, labelled.items)
        lopsided = [name for name, gate in tested.gates.items() if tells_classes_apart(gate)]
        require_direction(rubric, lopsided, "A gate on the rate of one class", options.scale)
        for criterion in rubric.criteria:
            check_sampling(tested.gates[criterion.name], criterion, labelled.sampling)
        if probed_items(labelled, tested.gates, options.probe) and tested.runner.traits.reads_files:
            raise InputError(
                f"Probes ask the judge again, and {tested.runner.title} is only recorded. "
                "Name a live judge with --judge, or leave out --probe, --paraphraser and any gate "
                "on a probe."
            )
        check_writable(tested.path)
        if labelled.split != "dev" and (leaked := leaked_examples(rubric, items)):
            place, item = leaked[0]
            raise InputError(
                f'{tested.rubric_file or rubric.name}, example {place}: this is item "{item}", '
                "on which the judge is about to be tested. Take examples from a dev split "
                "(`judgekit labels split`), or remove the item."
            )
        tested.runner.check(items, session)
        if labelled.split != "dev":
            tested.record.refuse_old_evidence(labelled, session)


def _check_gated_slices(gate: Gate, items: pd.DataFrame) -> None:
    for column, values in gate.slices.items():
        known = slice_columns(items, [column])[column].unique().tolist()
        if unknown := [value for value in values if value not in known]:
            hint = did_you_mean(unknown[0], known) or f" Choose from {name_some(known, 10)}."
            raise InputError(f'gate.slices: no item has {column} "{unknown[0]}".{hint}')


def gate_overrides(options: GateOptions) -> Gate:
    """The thresholds that replace the rubric's."""
    return Gate(min=dict(options.min or {}) or None, max=dict(options.max or {}) or None)


def stops_early(options: GateOptions) -> bool:
    return isinstance(options, ValidateOptions) and options.stop_early
