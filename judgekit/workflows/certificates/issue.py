"""From a pass to a certificate."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from judgekit.calibration.scope import measure_scope
from judgekit.judging.backends.function import PythonFunction
from judgekit.schema.base import digest, now
from judgekit.schema.certificate import ALLOWED_AUDITS, Certificate, CertifiedDataset
from judgekit.schema.dataset import Dataset
from judgekit.schema.validation import Attempts
from judgekit.store.certificates import issue_certificate, relative_to_certificate
from judgekit.workflows.certificates.baseline import baseline_fits, record_baseline
from judgekit.workflows.evaluation import Evaluation
from judgekit.workflows.judges import Candidate, code_digest
from judgekit.workflows.labelled import Study
from judgekit.workflows.session import Session
from judgekit.workflows.validate.lineup import JudgeUnderTest
from judgekit.workflows.validate.request import ValidateRequest


@dataclass(frozen=True)
class Certified:
    evaluation: Evaluation
    baseline_calls: pd.DataFrame = field(default_factory=pd.DataFrame)
    note: str | None = None


def continued_certificate(tested: JudgeUnderTest, dataset: Dataset) -> Certificate | None:
    """The earlier certificate, where its baseline and audits still describe this judge."""
    earlier, candidate = tested.earlier, tested.candidate
    if earlier is None or earlier.fingerprint != candidate.instrument.fingerprint:
        return None
    drifted_since = candidate.replies_since != earlier.replies_since
    if earlier.drifted or drifted_since or len(earlier.audits) >= ALLOWED_AUDITS:
        return None
    if earlier.baseline_of != _answering(candidate, dataset):
        return None
    return earlier if baseline_fits(earlier.baseline, dataset, tested.rubric) else None


def _answering(candidate: Candidate, dataset: Dataset) -> str:
    """A judge keeps its fingerprint when these change, but an old baseline would read as drift."""
    judge = candidate.instrument.judge
    parts: object = judge.api_base
    if candidate.is_recorded:
        parts = [file.sha256 for file in dataset.files if file.role != "human"]
    elif judge.backend == "python":
        function = candidate.function
        parts = code_digest(function) if function else PythonFunction(judge).identity
    return digest(parts)[:16]


def certify(
    session: Session,
    request: ValidateRequest,
    study: Study,
    evaluation: Evaluation,
    run: str,
    attempts: Attempts,
) -> Certified:
    """Record the baseline and write the certificate. A baseline cut short makes no certificate."""
    tested, comparisons = evaluation.tested, evaluation.trial.comparisons
    candidate, path = tested.candidate, tested.certificate_path
    continued, calls = continued_certificate(tested, study.dataset), pd.DataFrame()
    baseline = continued and continued.baseline
    if baseline is None:
        runs, seed = request.choices.baseline_runs, request.options.seed
        baseline, calls, reason = record_baseline(
            session, candidate, study.dataset, comparisons, runs, seed
        )
        if baseline is None:
            return Certified(replace(evaluation, incomplete=reason), calls)

    evaluation = replace(evaluation, certificate=path.as_posix())
    certificate = Certificate(
        # Old verdicts say nothing of the judge today, so they do not put off its next audit.
        issued=continued.issued if continued else now(),
        run=run,
        fingerprint=candidate.instrument.fingerprint,
        identity="declared" if candidate.is_recorded else "measured",
        instrument=candidate.instrument,
        rubric_file=_relative(tested.rubric_file, path),
        judge_file=_relative(candidate.judge_file, path),
        dataset=_describe(study, request.sources.columns, path),
        labelled_by=study.dataset.card.labelled_by,
        sampling=study.sampling,
        attempts=attempts,
        results=evaluation.criterion_results(),
        scope=measure_scope(comparisons, evaluation.results, tested.rubric),
        baseline=baseline,
        baseline_of=_answering(candidate, study.dataset),
        audits=continued.audits if continued else (),
        replies_since=candidate.replies_since,
    )
    kept = issue_certificate(path, certificate)
    note = f"The earlier certificate, with its audits, is kept as {kept}." if kept else None
    return Certified(evaluation, calls, note)


def _relative(file: str | Path | None, certificate: Path) -> str | None:
    return relative_to_certificate(file, certificate) if file else None


def _describe(study: Study, columns: Mapping[str, str], path: Path) -> CertifiedDataset:
    dataset = study.dataset
    files = []
    for file in dataset.files:
        # A built-in set is found by its name; where this machine keeps it means nothing elsewhere.
        shipped = dataset.built_in and file.path and Path(file.path).parent == dataset.folder
        files.append(
            file.model_copy(update={"path": _relative(None if shipped else file.path, path)})
        )
    return CertifiedDataset(
        name=dataset.name,
        built_in=dataset.built_in,
        folder=None if dataset.built_in else _relative(dataset.folder, path),
        files=tuple(files),
        columns=dict(columns),
        split="test" if study.split else None,
    )
