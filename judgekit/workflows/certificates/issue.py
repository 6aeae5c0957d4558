"""From a pass to a certificate."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.scope import measure_scope
from judgekit.judging.judges.protocol import Grader
from judgekit.judging.session import Session
from judgekit.schema.base import now, updated
from judgekit.schema.certificate import Certificate, CertifiedDataset
from judgekit.schema.dataset import Dataset, Split
from judgekit.schema.validation import Attempts, CriterionResult
from judgekit.store.certificates import issue_certificate, relative_to_certificate
from judgekit.workflows.certificates.baseline import baseline_fits, record_baseline
from judgekit.workflows.certificates.status import CertificateStatus
from judgekit.workflows.evaluation import Evaluation, Gates


@dataclass(frozen=True)
class JudgeUnderTest:
    grader: Grader
    gates: Gates
    rubric_file: Path | None
    path: Path
    """Where its certificate goes."""
    earlier: CertificateStatus | None
    """Of the certificate that is there now."""

    def continued(self, dataset: Dataset, session: Session) -> Certificate | None:
        """The earlier certificate, where its baseline and audits still describe this judge."""
        if not (self.earlier and self.earlier.can_continue(self.grader.version(session))):
            return None
        earlier = self.earlier.certificate
        fits = baseline_fits(earlier.baseline, dataset, self.grader.instrument.rubric)
        return earlier if fits else None


@dataclass(frozen=True)
class Outcome:
    """A judge's evaluation, and what came of it."""

    evaluation: Evaluation
    certificate: str | None = None
    baseline_calls: pd.DataFrame = field(default_factory=pd.DataFrame)
    note: str | None = None

    @property
    def results(self) -> list[CriterionResult]:
        ending = {"decision": "incomplete"} if self.evaluation.incomplete else {}
        return [
            updated(result, certificate=self.certificate, **ending)
            for result in self.evaluation.results
        ]


def certify(
    tested: JudgeUnderTest,
    evaluation: Evaluation,
    dataset: Dataset,
    labelled: LabelledItems,
    session: Session,
    *,
    run: str,
    attempts: Attempts,
    columns: Mapping[str, str],
    baseline_runs: int,
) -> Outcome:
    """Record the baseline and write the certificate. A baseline cut short makes no certificate."""
    grader, path, comparisons = tested.grader, tested.path, evaluation.comparisons
    continued, calls = tested.continued(dataset, session), pd.DataFrame()
    baseline = continued and continued.baseline
    if baseline is None:
        baseline, calls, reason = record_baseline(grader, comparisons, session, baseline_runs)
        if baseline is None:
            return Outcome(replace(evaluation, incomplete=reason), baseline_calls=calls)
    outcome = Outcome(evaluation, path.as_posix(), calls)
    certificate = Certificate(
        # Old verdicts say nothing of the judge today, so they do not put off its next audit.
        issued=continued.issued if continued else now(),
        run=run,
        fingerprint=grader.instrument.fingerprint,
        identity="measured" if grader.traits.live else "declared",
        instrument=grader.instrument,
        rubric_file=_relative(tested.rubric_file, path),
        judge_file=_relative(grader.file, path),
        dataset=_describe(dataset, labelled.split, columns, path),
        labelled_by=dataset.card.labelled_by,
        sampling=labelled.sampling,
        attempts=attempts,
        results=outcome.results,
        gates=dict(tested.gates),
        scope=measure_scope(comparisons, evaluation.results, grader.instrument.rubric),
        baseline=baseline,
        baseline_of=grader.version(session),
        audits=continued.audits if continued else (),
        replies_since=grader.replies_since,
    )
    kept = issue_certificate(path, certificate)
    note = f"The earlier certificate, with its audits, is kept as {kept}." if kept else None
    return replace(outcome, note=note)


def _relative(file: str | Path | None, certificate: Path) -> str | None:
    return relative_to_certificate(file, certificate) if file else None


def _describe(
    dataset: Dataset, split: Split | None, columns: Mapping[str, str], path: Path
) -> CertifiedDataset:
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
        encoding=dataset.encoding,
        split="test" if split else None,
    )
