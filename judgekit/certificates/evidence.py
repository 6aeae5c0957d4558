"""What new evidence means for the certificates that a judge has, and what theirs means for it.

Evidence is about a judge and not about a file's name, so every certificate with its fingerprint
counts: in the same folder, in `certificates/`, and among those that they superseded. So does one
on other criteria of the same rubric, as far as some of them are shared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.evaluation import Evaluation, Gates
from judgekit.calibration.gate.decision import gate_checks
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.certificates.baseline import endpoint_of, records_of
from judgekit.certificates.drift.anchors import is_whole
from judgekit.certificates.drift.baseline_checks import (
    anchor_places,
    differ,
    has_certified_labels,
    repeated,
    repeated_records,
    runs_on_anchors,
)
from judgekit.certificates.status import CertificateStatus, drift_key
from judgekit.data.tidy.direction import turned_criteria
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.session import Session
from judgekit.schema.base import instant, now, updated
from judgekit.schema.certificate import (
    AnchorRun,
    AuditRecord,
    Baseline,
    Certificate,
    Records,
    Withdrawal,
)
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding, decide
from judgekit.schema.judge import Instrument
from judgekit.store.certificates import certificates_of, is_superseded, update_certificate
from judgekit.store.ledger import record_drift


@dataclass(frozen=True)
class JudgeRecord:
    """A judge's certificates, by their paths."""

    runner: JudgeRunner
    own: Path
    """The path that the command is about."""
    certificates: dict[Path, Certificate]
    """Each as if it had only the criteria that this runner is asked too."""

    @classmethod
    def read(cls, runner: JudgeRunner, own: Path) -> "JudgeRecord":
        instrument = runner.instrument
        found = certificates_of(instrument.fingerprint, own, shares=instrument).items()
        shared = {
            path: _on_shared(each, instrument)
            for path, each in found
            # Where `--scale` has exchanged pass and fail, the same verdicts would look changed.
            if _is_whole(each) and not turned_criteria(each.instrument.rubric, instrument.rubric)
        }
        return cls(runner, own, shared)

    def refuse_old_evidence(self, labelled: LabelledItems, session: Session) -> None:
        """What an audit has overtaken would pass again, and prove nothing."""
        title = self.runner.title
        for path, certificate in self.certificates.items():
            failed: AuditRecord | Withdrawal | None
            failed = next((audit for audit in certificate.audits if audit.failed_labels), None)
            withdrawn = certificate.withdrawn
            failed = failed or (withdrawn if withdrawn and withdrawn.on_other_items else None)
            if failed and has_certified_labels(certificate, labelled):
                raise InputError(
                    f"{path}: {title} failed on fresh labels on {failed.time:%Y-%m-%d}, and these "
                    "are the older labels that it had passed. Give newer ones with --human. If "
                    "the fresh labels were wrong, delete that certificate."
                )
            changed = _found_changed(certificate)
            if not (changed and self.runner.traits.reads_files):
                continue
            dated = self._date_by(certificate, labelled, session)
            if dated and not dated[1]:
                raise InputError(
                    f"{path}: {title} was found to have changed on {changed:%Y-%m-%d}, and these "
                    "are its verdicts from before that. Judge the items again, and give the new "
                    "file with --verdicts. If it did give these anew, delete that certificate."
                )

    def verdicts_date(
        self, labelled: LabelledItems, session: Session, calls: pd.DataFrame
    ) -> datetime:
        """Recorded verdicts that a certificate holds already are as old as they were there."""
        certificates = self.certificates.values() if self.runner.traits.reads_files else ()
        found = (self._date_by(each, labelled, session, calls) for each in certificates)
        return min(max((dated[0] for dated in found if dated), default=now()), now())

    def withdraw_contradicted(self, evaluation: Evaluation, run: str) -> Iterator[Finding]:
        """Withdraw those that a validation shows to be changed or failing, and say so."""
        for path, certificate in self._standing():
            if path == self.own and evaluation.decision == "pass":
                continue  # about to be replaced
            if evidence := self._evidence_against(path, certificate, evaluation):
                changed, reason = evidence
                if changed or not certificate.withdrawn:
                    elsewhere = not (changed or _has_anchors(certificate, evaluation))
                    yield withdraw(path, run, reason, changed, elsewhere)
                # For the judges that it is a member of. A pass is about to be certified anew.
                if changed and self.runner.traits.live and evaluation.decision != "pass":
                    record_change(self.runner)

    def share_drift(self, audited: Certificate, audit: AuditRecord) -> Iterator[Finding]:
        """Withdraw the other certificates of a judge that drifted, and say so."""
        reason = f"an audit of {self.own} found drift"
        for path, certificate in self._standing():
            is_same = self.runner.traits.live or certificate.baseline.has_verdicts_of(
                audited.baseline, certificate.instrument.rubric.names
            )
            if path != self.own and is_same:
                yield withdraw(path, audit.run, reason, audit.found_change)

    def _standing(self) -> Iterator[tuple[Path, Certificate]]:
        """The certificates in use whose judge is known to be this one, and not just a namesake."""
        runner = self.runner
        for path, certificate in self.certificates.items():
            status = CertificateStatus(certificate, path, runner)
            same_place = not status.other_endpoint and (
                status.is_same_judge or certificate.baseline.endpoint in (None, endpoint_of(runner))
            )
            is_same = same_place and (path == self.own or not runner.function)
            if is_same and not is_superseded(path) and not certificate.drifted:
                yield path, certificate

    def _evidence_against(
        self, path: Path, certificate: Certificate, evaluation: Evaluation
    ) -> tuple[bool, str] | None:
        """Whether the judge has changed, and what speaks against the certificate."""
        baseline, rubric = certificate.baseline, certificate.instrument.rubric
        is_own = path == self.own
        runs = comparable_runs(baseline, evaluation)
        # Under another name, other recorded verdicts are another judge's.
        if not (is_own or self.runner.traits.live or repeated(runs, certificate.runs, rubric)):
            return None
        if differ(baseline, runs, rubric):
            return True, "a validation's verdicts differed from its baseline"
        same_items = is_own or _has_anchors(certificate, evaluation)
        same_gates = certificate.gates == evaluation.gates
        if same_items and (
            evaluation.decision == "fail"
            if same_gates
            else fails(evaluation.comparisons, certificate.gates, evaluation)
        ):
            return False, "the judge failed its gate in a later validation"
        return None

    def _date_by(
        self,
        certificate: Certificate,
        labelled: LabelledItems,
        session: Session,
        calls: pd.DataFrame | None = None,
    ) -> tuple[datetime, bool] | None:
        """If it holds most of these verdicts: since when, and whether they are those of a drift."""
        items, rubric = labelled.items, certificate.instrument.rubric
        if self.runner.traits.live:
            place = anchor_places(certificate.baseline, items, rubric)
            anchors = items.iloc[place[place != ABSENT]]
            records = records_of(self.runner, certificate.baseline, anchors, session)
            return _date_of_records(certificate, records, min(len(place), len(labelled.rows)))
        calls = self.runner.grade(items, session).calls if calls is None else calls
        runs = runs_on_anchors(certificate.baseline, items, calls, rubric)

        def copies(earlier: Sequence[AnchorRun]) -> bool:
            return 2 * repeated(runs, earlier, rubric) >= len(labelled.rows)

        for audit in certificate.audits:
            if audit.found_change and copies(audit.runs):
                return audit.time, True
        return (certificate.last_checked, False) if copies(certificate.runs) else None


def comparable_runs(baseline: Baseline, evaluation: Evaluation) -> tuple[AnchorRun, ...]:
    """The evaluation's calls on the anchors. Of a live judge, only the baseline's repeats."""
    judged, items = evaluation.judged, evaluation.comparisons[0].items
    calls = judged.without_gaps(judged.calls)
    if evaluation.runner.traits.live:
        calls = calls[calls["repeat"] < baseline.repeats]
    return runs_on_anchors(baseline, items, calls, evaluation.runner.instrument.rubric)


def _has_anchors(certificate: Certificate, evaluation: Evaluation) -> bool:
    """Whether the evaluation was on most of the certificate's anchors."""
    items, rubric = evaluation.comparisons[0].items, certificate.instrument.rubric
    return bool((anchor_places(certificate.baseline, items, rubric) != ABSENT).mean() >= 0.5)


def fails(comparisons: Sequence[Comparison], gates: Gates, evaluation: Evaluation) -> bool:
    """Whether these gates are failed, at the error rate of the evaluation."""
    alpha = min(check.alpha for result in evaluation.results for check in result.gate)
    for comparison in (each for each in comparisons if each.criterion.name in gates):
        gate = gates[comparison.criterion.name]
        known = {name: kept for name, kept in gate.slices.items() if name in comparison.items}
        checks = gate_checks(
            comparison, updated(gate, slices=known), alpha, criteria=len(comparisons)
        )
        if decide(checks) == "fail":
            return True
    return False


def record_change(runner: JudgeRunner) -> datetime:
    """Note in the ledger that a judge changed. If it has only one member, so did that."""
    if len(parts := runner.parts) == 1:
        record_change(parts[0])
    return record_drift(drift_key(runner))


def withdraw(
    path: Path, run: str, reason: str, changed: bool, on_other_items: bool = False
) -> Finding:
    """Mark a certificate as withdrawn, and return the warning that says so."""
    withdrawal = Withdrawal(
        time=instant(), run=run, changed=changed, reason=reason, on_other_items=on_other_items
    )
    update_certificate(path, lambda latest: updated(latest, withdrawn=withdrawal))
    message = f"{path} is withdrawn, as {reason}. Commit it, so that nothing is scored under it."
    return Finding.warning("certificate_withdrawn", message, path=str(path))


def _date_of_records(
    certificate: Certificate, records: Records, anchors: int
) -> tuple[datetime, bool] | None:
    """A change that was found without new verdicts is a live member's, and outdates none."""

    def copies(earlier: Records) -> bool:
        return 2 * repeated_records(records, earlier) >= anchors

    drift = next((audit for audit in certificate.audits if audit.found_change), None)
    audits = (audit.records for audit in certificate.audits if audit is not drift)
    before = [certificate.baseline.records, *audits]
    if not any(map(copies, before)):
        return (drift.time, True) if drift and copies(drift.records) else None
    if drift is None:
        return certificate.last_checked, True
    was_live = any(repeated_records(drift.records, each) for each in before)
    return certificate.last_checked, was_live and copies(drift.records)


def _found_changed(certificate: Certificate) -> datetime | None:
    withdrawn = certificate.withdrawn
    found = (audit.time for audit in certificate.audits if audit.found_change)
    return next(found, withdrawn.time if withdrawn and withdrawn.changed else None)


def _on_shared(certificate: Certificate, instrument: Instrument) -> Certificate:
    """A view for reading, never stored."""
    certified = certificate.instrument
    if certificate.fingerprint == instrument.fingerprint:
        return certificate
    names = certified.shared_criteria(instrument)
    return updated(
        certificate,
        instrument=updated(certified, rubric=certified.rubric.only(names)),
        results=tuple(row for row in certificate.results if row.criterion in names),
        gates={name: gate for name, gate in certificate.gates.items() if name in names},
    )


def _is_whole(certificate: Certificate) -> bool:
    return is_whole(certificate.baseline, certificate.runs, certificate.instrument.rubric)
