"""`audit`: judge a certificate's anchors again, and tell drift from noise."""

from contextlib import nullcontext
from dataclasses import dataclass

import pandas as pd

from judgekit.calibration.coding import group_codes
from judgekit.calibration.drift.anchor_audit import AnchorAudit, baseline_runs
from judgekit.calibration.drift.anchors import anchor_runs
from judgekit.calibration.gate.assessment import decide
from judgekit.calibration.usage import summarize_usage
from judgekit.judging.judges.prompted import Judged
from judgekit.schema.auditing import AuditKind, AuditResult
from judgekit.schema.base import now, updated
from judgekit.schema.calling import Observer
from judgekit.schema.certificate import ALLOWED_AUDITS, AuditRecord, Certificate
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import IncompleteError, InputError
from judgekit.stats.bootstrap import Design
from judgekit.store.certificates import read_certificate, update_certificate
from judgekit.store.files import home, locked
from judgekit.store.ledger import record_drift
from judgekit.workflows.audit import conclusion
from judgekit.workflows.audit.fresh_labels import human_shifts, read_fresh_labels, rerun_gate
from judgekit.workflows.audit.inputs import (
    AuditInputs,
    AuditRequest,
    check_certificate,
    read_inputs,
)
from judgekit.workflows.certificates.baseline import Passes, served_by
from judgekit.workflows.judges import Candidate
from judgekit.workflows.labelled import Study
from judgekit.workflows.run_writer import RunWriter
from judgekit.workflows.session import Session, why_incomplete

__all__ = ["AuditRequest", "audit"]


def audit(request: AuditRequest, observer: Observer) -> AuditResult:
    # Audits that share a reply cache take turns, or each would resume the other's calls.
    turn = home() / "audits" / read_certificate(request.certificate).instrument.fingerprint
    with (
        nullcontext() if request.dry_run else locked(turn),
        Session(request.options, observer) as session,
    ):
        certificate = read_certificate(request.certificate)
        check_certificate(certificate, request.certificate)
        if request.repeats not in (None, certified := certificate.instrument.repeats):
            raise InputError(
                f"{request.certificate} certifies --repeats {certified}, and an audit must ask as "
                "the baseline did. Leave --repeats out."
            )
        inputs = read_inputs(request, certificate)
        return _Auditor(inputs, read_fresh_labels(inputs), session).run()


@dataclass(frozen=True)
class _Auditor:
    inputs: AuditInputs
    fresh: Study | None
    session: Session

    def run(self) -> AuditResult:
        inputs, request = self.inputs, self.inputs.request
        settled = None if inputs.is_replacement else conclusion.why_no_audit(inputs.certificate)
        if not settled:
            for work in self._work():
                self.session.check(*work, request.dry_run)
        if request.dry_run:
            return self._dry_run(settled[1] if settled else None)

        options = {"baseline": request.baseline, "by": request.by, "sampling": request.sampling}
        writer = RunWriter.start(
            "audit",
            inputs.dataset,
            [inputs.candidate.instrument],
            options | request.options.model_dump(),
            request.certificate,
        )
        result = self._blank(writer.run.id)
        judged = [] if settled else self._collect()
        if settled:
            result = updated(result, decision=settled[0], reason=settled[1])
        elif reason := self._why_incomplete(judged):
            result = updated(result, decision="incomplete", reason=reason)
        else:
            result = self._conclude(result, writer.run.id, judged)
        result = updated(result, next_command=conclusion.next_command(inputs, result))
        if judged:
            result = updated(result, usage=summarize_usage(pd.concat([j.calls for j in judged])))
        writer.finish(result, [j.calls for j in judged], [j.delivery for j in judged[:1]])
        return result

    @property
    def _passes(self) -> Passes:
        certificate = self.inputs.certificate
        occasion = f"audit {len(certificate.audits)} after {certificate.run}"
        return Passes(self.session, self.inputs.candidate, self.inputs.anchors, occasion)

    def _work(self) -> list[tuple[Candidate, Dataset, pd.DataFrame]]:
        """Who judges what: the anchors, and then any freshly labelled items."""
        inputs, fresh = self.inputs, self.fresh
        work = [(self._passes.judge, inputs.dataset, inputs.anchors)]
        if fresh:
            work.append((inputs.candidate, fresh.dataset, fresh.items(fresh.to_judge)))
        return work

    def _collect(self) -> list[Judged]:
        scope = None if self.inputs.candidate.is_recorded else self._passes.scope()
        return [self.session.collect(*work, scope) for work in self._work()]

    def _why_incomplete(self, judged: list[Judged]) -> str | None:
        title = self.inputs.candidate.title
        if not self.inputs.candidate.is_recorded:
            return next(filter(None, (why_incomplete(title, each) for each in judged)), None)
        failed = judged[0].calls["status"] == "error"
        if 2 * failed.sum() <= len(failed):
            return None
        return (
            f"{title}: {failed.sum():,} of {len(failed):,} recorded calls have no reply, which is "
            "an outage and not drift. Judge the anchors again."
        )

    def _dry_run(self, reason: str | None) -> AuditResult:
        calls_nothing = reason or self.inputs.candidate.is_recorded
        previews = tuple(
            self.session.preview(judge, items, self._passes.scope())
            for judge, _, items in ([] if calls_nothing else self._work())
        )
        return updated(self._blank(None), decision="dry-run", reason=reason, previews=previews)

    def _blank(self, run: str | None) -> AuditResult:
        inputs, certificate = self.inputs, self.inputs.certificate
        kind: AuditKind = "baseline" if inputs.request.baseline else "audit"
        return AuditResult(
            run=run,
            decision="incomplete",
            kind="replacement" if inputs.is_replacement else kind,
            certificate=str(inputs.request.certificate),
            judge=inputs.candidate.title,
            certified_judge=certificate.instrument.judge.title,
            rubric=certificate.instrument.rubric.name,
            dataset=inputs.dataset.name,
            labelled_by=certificate.labelled_by,
            anchors=len(inputs.anchors),
            baseline_runs=sum(each.counted for each in baseline_runs(certificate)),
            audits_used=len(certificate.audits),
            drifted=certificate.drifted,
            served_before=conclusion.served_so_far(certificate),
            warnings=inputs.warnings,
            notes=self.fresh.notes if self.fresh else inputs.dataset.notes,
        )

    def _conclude(self, blank: AuditResult, run: str, judged: list[Judged]) -> AuditResult:
        inputs, calls = self.inputs, judged[0].calls
        if self.fresh:
            gate = rerun_gate(inputs, self.fresh, judged[1].calls)
            blank = updated(blank, gate=gate, gate_decision=decide(gate))
        record = AuditRecord(
            time=now(),
            run=run,
            decision="inconclusive",
            joins_baseline=inputs.request.baseline,
            renews=bool(inputs.request.sources.verdicts) or not inputs.candidate.is_recorded,
            runs=anchor_runs(inputs.anchors["id"], calls, inputs.certificate.instrument.rubric),
            served=served_by(calls),
        )
        humans = human_shifts(inputs, self.fresh) if self.fresh else {}
        result = blank

        def add(latest: Certificate) -> Certificate:
            """Test against the certificate as it is now, which another audit may have added to."""
            nonlocal result
            spent = len(latest.audits) >= ALLOWED_AUDITS
            if spent or latest.baseline != inputs.certificate.baseline:
                raise IncompleteError(
                    f"{blank.certificate} changed while this audit ran. Run the audit again."
                )
            result, decided = conclusion.conclude(self._audit(latest, record), blank, humans)
            return latest.model_copy(update={"audits": (*latest.audits, decided)})

        if inputs.is_replacement:
            result, _ = conclusion.conclude(self._audit(inputs.certificate, record), blank, humans)
        else:
            certificate = update_certificate(inputs.request.certificate, add)
            if result.decision == "drift":
                record_drift(certificate.fingerprint)
        if not inputs.candidate.is_recorded:
            self._passes.finish()
        return result

    def _audit(self, certificate: Certificate, record: AuditRecord) -> AnchorAudit:
        inputs = self.inputs
        design = Design(group_codes(inputs.anchors))
        return AnchorAudit(certificate, record, inputs.is_replacement, inputs.slices, design)
