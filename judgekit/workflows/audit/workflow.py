"""`audit`: judge a certificate's anchors again, and tell drift from noise."""

from contextlib import nullcontext
from dataclasses import dataclass

import pandas as pd

from judgekit.calibration.drift.anchor_audit import AnchorAudit, baseline_runs
from judgekit.calibration.drift.anchors import anchor_runs
from judgekit.calibration.groups import find_groups
from judgekit.calibration.usage import summarize_usage
from judgekit.judging.judges.protocol import Grader, Judged
from judgekit.judging.session import Session
from judgekit.schema.auditing import AuditKind, AuditResult
from judgekit.schema.base import now, updated
from judgekit.schema.calling import Observer
from judgekit.schema.certificate import ALLOWED_AUDITS, AuditRecord, Certificate
from judgekit.schema.errors import IncompleteError, InputError
from judgekit.store.certificates import read_certificate, update_certificate
from judgekit.store.files import home, locked
from judgekit.store.ledger import record_drift
from judgekit.workflows.audit import conclusion
from judgekit.workflows.audit.fresh_labels import (
    FreshLabels,
    human_shifts,
    read_fresh_labels,
    rerun_gate,
)
from judgekit.workflows.audit.inputs import AuditInputs, AuditRequest, read_inputs
from judgekit.workflows.certificates.baseline import Passes, served_by
from judgekit.workflows.certificates.status import check_intact
from judgekit.workflows.evaluation import Evaluation
from judgekit.workflows.judges import open_session
from judgekit.workflows.run_writer import RunWriter


def audit(request: AuditRequest, observer: Observer) -> AuditResult:
    # Audits that share a reply cache take turns, or each would resume the other's calls.
    turn = home() / "audits" / read_certificate(request.certificate).instrument.fingerprint
    with (
        nullcontext() if request.dry_run else locked(turn),
        open_session(request.options, observer, dry_run=request.dry_run) as session,
    ):
        certificate = read_certificate(request.certificate)
        check_intact(certificate, request.certificate)
        if request.repeats not in (None, certified := certificate.instrument.repeats):
            raise InputError(
                f"{request.certificate} certifies --repeats {certified}, and an audit must ask as "
                "the baseline did. Leave --repeats out."
            )
        inputs = read_inputs(request, certificate)
        return _Auditor(inputs, read_fresh_labels(inputs), session.on(inputs.dataset)).run()


@dataclass(frozen=True)
class _Auditor:
    inputs: AuditInputs
    fresh: FreshLabels | None
    session: Session

    def run(self) -> AuditResult:
        inputs, request = self.inputs, self.inputs.request
        settled = None if inputs.is_replacement else inputs.status.why_no_audit()
        if not settled:
            for grader, items, session in self._work(self.session):
                grader.check(items, session)
        if request.dry_run:
            return self._dry_run(settled[1] if settled else None)

        options = {"baseline": request.baseline, "by": request.by, "sampling": request.sampling}
        writer = RunWriter.start(
            "audit",
            inputs.dataset,
            [inputs.grader.instrument],
            options | request.options.model_dump(),
            request.certificate,
        )
        result = self._blank(writer.run.id)
        judged, rerun = ([], None) if settled else self._collect()
        if settled:
            result = updated(result, decision=settled[0], reason=settled[1])
        elif reason := self._why_incomplete(judged):
            result = updated(result, decision="incomplete", reason=reason)
        else:
            result = self._conclude(result, writer.run.id, judged[0].calls, rerun)
        result = updated(result, next_command=conclusion.next_command(inputs, result))
        if judged:
            result = updated(result, usage=summarize_usage(pd.concat([j.calls for j in judged])))
        writer.finish(result, [j.calls for j in judged], [j.delivery for j in judged[:1]])
        return result

    @property
    def _passes(self) -> Passes:
        certificate = self.inputs.certificate
        occasion = f"audit {len(certificate.audits)} after {certificate.run}"
        return Passes(self.session, self.inputs.grader, self.inputs.anchors, occasion)

    def _work(self, session: Session) -> list[tuple[Grader, pd.DataFrame, Session]]:
        """Who judges what: the anchors, and then any freshly labelled items."""
        work = [(self._passes.judge, self.inputs.anchors, session)]
        if fresh := self.fresh:
            items = fresh.labelled.take(fresh.labelled.to_judge)
            work.append((self.inputs.grader, items, session.on(fresh.dataset)))
        return work

    def _collect(self) -> tuple[list[Judged], Evaluation | None]:
        """All the calls, those on the anchors first, and the gate on any fresh labels."""
        session = self._passes.fresh()
        anchors = self._passes.judge.grade(self.inputs.anchors, session)
        if self.fresh is None:
            return [anchors], None
        rerun = rerun_gate(self.inputs, self.fresh, session)
        return [anchors, rerun.judged], rerun

    def _why_incomplete(self, judged: list[Judged]) -> str | None:
        grader = self.inputs.grader
        if grader.traits.live:
            return next(filter(None, map(grader.why_incomplete, judged)), None)
        failed = judged[0].calls["status"] == "error"
        if 2 * failed.sum() <= len(failed):
            return None
        return (
            f"{grader.title}: {failed.sum():,} of {len(failed):,} recorded calls have no reply, "
            "which is an outage and not drift. Judge the anchors again."
        )

    def _dry_run(self, reason: str | None) -> AuditResult:
        work = [] if reason else self._work(self._passes.fresh())
        shown = (grader.preview(items, session) for grader, items, session in work)
        previews = tuple(filter(None, shown))
        return updated(self._blank(None), decision="dry-run", reason=reason, previews=previews)

    def _blank(self, run: str | None) -> AuditResult:
        inputs, certificate = self.inputs, self.inputs.certificate
        kind: AuditKind = "baseline" if inputs.request.baseline else "audit"
        return AuditResult(
            run=run,
            decision="incomplete",
            kind="replacement" if inputs.is_replacement else kind,
            certificate=str(inputs.request.certificate),
            judge=inputs.grader.title,
            certified_judge=certificate.instrument.judge.title,
            rubric=certificate.instrument.rubric.name,
            dataset=inputs.dataset.name,
            labelled_by=certificate.labelled_by,
            anchors=len(inputs.anchors),
            baseline_runs=sum(each.counted for each in baseline_runs(certificate)),
            audits_used=len(certificate.audits),
            drifted=certificate.drifted,
            served_before=conclusion.served_so_far(certificate),
            warnings=tuple(
                dict.fromkeys([*inputs.warnings, *(self.fresh or inputs).dataset.warnings])
            ),
            notes=self.fresh.labelled.notes if self.fresh else inputs.dataset.notes,
        )

    def _conclude(
        self, blank: AuditResult, run: str, calls: pd.DataFrame, rerun: Evaluation | None
    ) -> AuditResult:
        inputs = self.inputs
        if rerun:
            blank = updated(blank, gate=tuple(rerun.results), gate_decision=rerun.decision)
        record = AuditRecord(
            time=now(),
            run=run,
            decision="inconclusive",
            joins_baseline=inputs.request.baseline,
            renews=bool(inputs.request.sources.verdicts) or inputs.grader.traits.live,
            runs=anchor_runs(inputs.anchors["id"], calls, inputs.certificate.instrument.rubric),
            served=served_by(calls),
        )
        humans = human_shifts(inputs, self.fresh.labelled) if self.fresh else {}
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
        self._passes.finish()
        return result

    def _audit(self, certificate: Certificate, record: AuditRecord) -> AnchorAudit:
        inputs = self.inputs
        design = find_groups(inputs.anchors, certificate.instrument.rubric.show).design()
        return AnchorAudit(certificate, record, inputs.is_replacement, inputs.slices, design)
