"""From a pass to a certificate."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import pandas as pd

from judgekit.calibration.evaluation import Evaluation, Gates
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.scope import measure_scope, without_unnamed_values
from judgekit.calibration.usage import summarize_usage
from judgekit.calibration.verdicts import combine_calls
from judgekit.certificates.baseline import (
    NewBaseline,
    baseline_fits,
    record_baseline,
    with_references,
)
from judgekit.certificates.drift.baseline_checks import differ
from judgekit.certificates.evidence import JudgeRecord, comparable_runs, fails, record_change
from judgekit.certificates.renewal import audit_command, renewed_options
from judgekit.certificates.status import CertificateStatus, last_drift
from judgekit.commands import record
from judgekit.data.window import read_until
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.session import Session
from judgekit.options import CallOptions, GateOptions
from judgekit.schema.assessment import Attempts, CriterionResult
from judgekit.schema.base import instant, updated
from judgekit.schema.certificate import Baseline, Certificate, CertifiedDataset
from judgekit.schema.choices import Split
from judgekit.schema.dataset import Dataset, Sources, names_traces
from judgekit.schema.findings import Finding
from judgekit.store.certificates import issue_certificate, relative_to_certificate


@dataclass(frozen=True)
class Candidate:
    runner: JudgeRunner
    gates: Gates
    rubric_file: Path | None
    path: Path
    """Where its certificate goes."""
    earlier: CertificateStatus | None
    """Of the certificate that is there now."""
    record: JudgeRecord

    def continued(self, dataset: Dataset, session: Session) -> Certificate | None:
        """The earlier certificate, where its baseline and audits may still describe this judge."""
        if not (self.earlier and self.earlier.can_continue(self.runner.version(session))):
            return None
        earlier = self.earlier.certificate
        fits = baseline_fits(earlier.baseline, dataset, self.runner)
        return earlier if fits else None

    def afresh(self) -> "Candidate":
        """The same judge, once it is on record that none of its replies so far may be reused."""
        runner = self.runner.after(record_change(self.runner))
        earlier = self.earlier and replace(self.earlier, runner=runner)
        record = JudgeRecord.read(runner, self.path)
        return replace(self, runner=runner, earlier=earlier, record=record)


@dataclass(frozen=True)
class Outcome:
    """A judge's evaluation, and what came of it."""

    evaluation: Evaluation
    certificate: str | None = None
    baseline_calls: pd.DataFrame = field(default_factory=pd.DataFrame)
    findings: tuple[Finding, ...] = ()
    """On what the decision did to certificates."""
    contradicted: bool = False
    """Fresh replies did not confirm those that passed the gate."""
    discarded: "Outcome | None" = None
    """A first try that was contradicted. Its calls are on the bill."""

    @property
    def results(self) -> list[CriterionResult]:
        ending = {"decision": "incomplete"} if self.evaluation.incomplete else {}
        return [
            updated(result, certificate=self.certificate, **ending)
            for result in self.evaluation.results
        ]


@dataclass(frozen=True)
class Issuer:
    """What the certificates of one validation share."""

    dataset: Dataset
    labelled: LabelledItems
    session: Session
    run: str
    attempts: Attempts
    options: GateOptions

    def conclude(self, tested: Candidate, evaluation: Evaluation) -> Outcome:
        """Certify a pass, and withdraw the certificates that the evaluation speaks against."""
        if self.labelled.split == "dev" or evaluation.incomplete:
            return Outcome(evaluation)
        withdrawn = tuple(tested.record.withdraw_contradicted(evaluation, self.run))
        is_pass = evaluation.decision == "pass"
        outcome = self._certify(tested, evaluation) if is_pass else Outcome(evaluation)
        return replace(outcome, findings=(*withdrawn, *outcome.findings))

    def _certify(self, tested: Candidate, evaluation: Evaluation) -> Outcome:
        runner, path = tested.runner, tested.path
        continued = tested.continued(self.dataset, self.session)
        if continued and runner.traits.live and _confirms(continued.baseline, evaluation):
            recording = NewBaseline(continued.baseline)
        else:
            recording = record_baseline(evaluation, self.session, self.options.baseline_runs)
        baseline, calls = recording.baseline, recording.made
        if baseline is None:
            return Outcome(replace(evaluation, incomplete=recording.incomplete), None, calls)
        if len(calls) and not _confirms(baseline, evaluation, recording.calls):
            recording.finish()
            reason = (
                f"{runner.title} answers differently from one pass over the same items to the "
                "next, by more than its noise explains. Run the same command once it has settled."
            )
            return Outcome(replace(evaluation, incomplete=reason), None, calls, contradicted=True)
        if continued and (len(calls) or not baseline.has_verdicts_of(continued.baseline)):
            continued = None
        outcome = Outcome(evaluation, path.as_posix(), calls)
        certificate = self._draft(tested, outcome, baseline, continued)

        def issue(latest: Certificate | None) -> Certificate:
            nonlocal certificate
            _check_nothing_found(tested, latest)
            if continued and latest and latest.baseline.is_same(continued.baseline):
                certificate = updated(certificate, audits=latest.audits, endpoints=latest.endpoints)
            return certificate

        try:
            kept = issue_certificate(path, issue)
        except _OvertakenError as overtaken:
            return Outcome(replace(evaluation, incomplete=str(overtaken)), None, calls)
        recording.finish()
        findings = [*_overdue(tested, certificate)]
        if kept:
            message = f"The earlier certificate, with its audits, is kept as {kept}."
            findings.append(Finding.note("certificate_superseded", message, path=str(kept)))
        return replace(outcome, findings=tuple(findings))

    def _draft(
        self,
        tested: Candidate,
        outcome: Outcome,
        baseline: Baseline,
        continued: Certificate | None,
    ) -> Certificate:
        runner, path, evaluation = tested.runner, tested.path, outcome.evaluation
        # Old verdicts say nothing of the judge today, so they do not put off its next audit.
        if continued:
            issued, baseline = continued.issued, with_references(continued.baseline, evaluation)
        else:
            calls = evaluation.judged.calls
            issued = tested.record.verdicts_date(self.labelled, self.session, calls)
        gated = (column for gate in tested.gates.values() for column in gate.slices)
        named = {*self.options.slices, *gated}
        results = [without_unnamed_values(result, named) for result in outcome.results]
        # A judge that has gone on as it was keeps the replies that it gave under the certificate.
        kept = continued.oldest_reply if continued and not runner.oldest_reply else None
        return Certificate(
            issued=issued,
            run=self.run,
            fingerprint=runner.instrument.fingerprint,
            identity="measured" if runner.traits.live else "declared",
            instrument=runner.instrument,
            rubric_file=_relative(tested.rubric_file, path),
            judge_file=_relative(runner.file, path),
            dataset=_describe(self.dataset, self.labelled.split, self.options.sources, path),
            labelled_by=self.dataset.card.labelled_by,
            sampling=self.labelled.sampling,
            attempts=self.attempts,
            results=results,
            gates=dict(tested.gates),
            options=renewed_options(record(self.options)),
            usage=summarize_usage(evaluation.judged.made) if runner.traits.live else None,
            scope=measure_scope(evaluation.comparisons, results, runner.instrument.rubric),
            baseline=baseline,
            baseline_of=runner.version(self.session),
            audits=continued.audits if continued else (),
            oldest_reply=(kept or self.session.started) if runner.traits.live else None,
            replies_since=runner.replies_since if continued else self._since(tested, evaluation),
        )

    def _since(self, tested: Candidate, evaluation: Evaluation) -> datetime | None:
        """If the judge has changed in place, no home may reuse what it had said before."""
        runner, earlier = tested.runner, tested.record.certificates.get(tested.path)
        if earlier and earlier.fingerprint != runner.instrument.fingerprint:
            return runner.replies_since
        in_place = (
            earlier and runner.traits.live and earlier.baseline_of == runner.version(self.session)
        )
        is_news = earlier and in_place and runner.replies_since == earlier.replies_since
        if earlier and is_news and not _confirms(earlier.baseline, evaluation):
            return instant()
        return runner.replies_since


class _OvertakenError(Exception):
    """Evidence against the judge came in while it was being validated."""


def _check_nothing_found(tested: Candidate, latest: Certificate | None) -> None:
    runner, earlier = tested.runner, tested.earlier and tested.earlier.certificate
    seen = (earlier.drifted, earlier.withdrawn) if earlier else (None, None)
    is_same = latest and latest.fingerprint == runner.instrument.fingerprint
    here = latest and is_same and (latest.drifted, latest.withdrawn) not in (seen, (None, None))
    if here or runner.after(last_drift(runner)).replies_since != runner.replies_since:
        raise _OvertakenError(
            f"While this validation ran, {runner.title} was found to have drifted or to fail, and "
            "that stands. Validate again, on verdicts and labels that are newer."
        )


def _confirms(
    baseline: Baseline, evaluation: Evaluation, fresh: pd.DataFrame | None = None
) -> bool:
    """Whether the baseline and the gated replies are one judge's. `fresh`: the baseline's calls."""
    rubric, gated = evaluation.runner.instrument.rubric, evaluation.judged.calls
    if differ(baseline, comparable_runs(baseline, evaluation), rubric):
        return False
    if fresh is None:
        return True
    # The judge may also have changed while the baseline was recorded, as over an outage.
    *first, last = baseline.runs
    if first and differ(updated(baseline, runs=first), [last], rubric):
        return False
    if "cached" not in gated or not gated["cached"].any():
        return True
    # With one or two runs the test is weak, where the gate may yet be plainly failed.
    others = gated[(gated["repeat"] != 0) | ~gated["id"].isin(fresh["id"])]
    calls = pd.concat([others, fresh[fresh["repeat"] == fresh["repeat"].max()].assign(repeat=0)])
    today = [
        replace(each, verdicts=combine_calls(each.items, calls, each.criterion))
        for each in evaluation.comparisons
    ]
    return not fails(today, evaluation.gates, evaluation)


def _overdue(tested: Candidate, certificate: Certificate) -> Iterator[Finding]:
    invalidity = CertificateStatus(certificate, tested.path, tested.runner).invalidity()
    if invalidity and invalidity.remedy == "audit":
        audit = audit_command(certificate, tested.path, None, CallOptions())
        yield Finding.warning(
            "audit_overdue",
            f"These verdicts are old: the judge was last checked on "
            f"{certificate.last_checked:%Y-%m-%d}. Scoring is refused until a stable `{audit}`.",
        )


def _relative(file: str | Path | None, certificate: Path) -> str | None:
    return relative_to_certificate(file, certificate) if file else None


def _describe(
    dataset: Dataset, split: Split | None, sources: Sources, path: Path
) -> CertifiedDataset:
    files, columns = [], sources.columns
    for file in dataset.files:
        # A built-in set is found by its name; where this machine keeps it means nothing elsewhere.
        shipped = dataset.built_in and file.path and Path(file.path).parent == dataset.folder
        relative = _relative(None if shipped else file.path, path)
        files.append(file if names_traces(file.path) else updated(file, path=relative))
    return CertifiedDataset(
        name=dataset.name,
        built_in=dataset.built_in,
        folder=None if dataset.built_in else _relative(dataset.folder, path),
        files=tuple(files),
        columns={name: own if isinstance(own, str) else [*own] for name, own in columns.items()},
        encoding=dataset.encoding,
        split="test" if split else None,
        since=sources.since,
        until=sources.until or read_until(dataset),
    )
