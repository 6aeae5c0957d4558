"""`audit`: judge a certificate's anchors again, and tell drift from noise."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Self

import pandas as pd

from judgekit.calibration.evaluation import Evaluation, preview_evaluation
from judgekit.calibration.groups import Grouping, find_groups
from judgekit.calibration.usage import summarize_usage
from judgekit.certificates.baseline import AnchorPasses, code_of, records_of, served_by
from judgekit.certificates.evidence import JudgeRecord, record_change, withdraw
from judgekit.certificates.renewal import successor_advice
from judgekit.certificates.status import check_intact, drift_key
from judgekit.jobs.audit import conclusion
from judgekit.jobs.audit.anchor_audit import AnchorAudit, baseline_runs
from judgekit.jobs.audit.conclusion import NOT_DRIFT
from judgekit.jobs.audit.effect_sizes import changed_items, in_turns
from judgekit.jobs.audit.fresh_labels import (
    FreshLabels,
    human_shifts,
    read_fresh_labels,
    rerun_gate,
)
from judgekit.jobs.audit.gated_probes import GatedProbes, is_probe
from judgekit.jobs.audit.inputs import AuditInputs, read_inputs
from judgekit.jobs.audit.own_changes import sent_changes, version_changes
from judgekit.jobs.audit.result import AuditKind, AuditResult
from judgekit.jobs.audit.several import combined, options_for_each
from judgekit.jobs.judges import open_session
from judgekit.jobs.run_writer import RunWriter
from judgekit.judging.judges.protocol import Judged, JudgeRunner
from judgekit.judging.session import Session
from judgekit.options import AuditOptions
from judgekit.schema.base import instant, updated
from judgekit.schema.calling import Delivery
from judgekit.schema.certificate import ALLOWED_AUDITS, AuditDecision, AuditRecord, Certificate
from judgekit.schema.errors import IncompleteError, InputError, JudgekitError, ModelNotFoundError
from judgekit.store.certificates import read_certificate, update_certificate
from judgekit.store.files import from_here, home, locked
from judgekit.store.ledger import record_drift
from judgekit.store.runs import Run


def audit(options: AuditOptions) -> AuditResult:
    """Several certificates share one run and one budget. Each is tested as it would be alone."""
    if not (paths := options.certificates):
        raise InputError("Name a certificate, which `judgekit validate` writes.")
    with ExitStack() as stack:
        # Audits that share a reply cache take turns, or each would resume the other's calls.
        turns = {read_certificate(path).instrument.fingerprint for path in paths}
        for turn in () if options.dry_run else sorted(turns):
            stack.enter_context(locked(home() / "audits" / turn))
        session = stack.enter_context(open_session(options, dry_run=options.dry_run))
        certificates = list(map(read_certificate, paths))
        criteria = [name for each in certificates for name in each.instrument.rubric.names]
        auditors = [
            _Auditor.of(own, certificate, criteria, session)
            for own, certificate in zip(
                options_for_each(options, certificates), certificates, strict=True
            )
        ]
        if options.dry_run:
            return combined([each.dry_run() for each in auditors])
        return _run_all(options, auditors)


def _run_all(options: AuditOptions, auditors: Sequence["_Auditor"]) -> AuditResult:
    instruments = [each.inputs.runner.instrument for each in auditors]
    writer = RunWriter.start(options, auditors[0].inputs.dataset, instruments, options.certificates)
    for auditor in auditors if len(auditors) > 1 else ():
        auditor.send_ahead()
    audited = []
    for auditor in auditors:
        try:
            with _advising_a_successor(auditor.inputs):
                audited.append(auditor.run(writer.run))
        except JudgekitError as error:
            if len(auditors) == 1:
                raise
            # One judge that cannot be reached must not hide another's drift.
            failed = updated(auditor.blank(writer.run.id), reason=str(error))
            again = conclusion.repeat_command(auditor.inputs, failed)
            audited.append(_Audited(updated(failed, repeat_command=again)))
    result = combined([each.result for each in audited])
    if len(audited) > 1:
        made = [
            calls.assign(id=f"{place} " + calls["id"].astype("str"))
            for place, each in enumerate(audited)
            for calls in each.made
        ]
        result = updated(result, usage=summarize_usage(pd.concat(made)) if made else None)
    if changed := [table for each in audited for table in each.changed]:
        writer.run.write_rows("changed", [in_turns(changed)])
    judged = [one for each in audited for one in each.judged]
    writer.keep_members(judged)
    deliveries = [each.judged[0].delivery if each.judged else Delivery() for each in audited]
    writer.finish(result, [each.calls for each in judged], deliveries)
    return result


@contextmanager
def _advising_a_successor(inputs: AuditInputs) -> Iterator[None]:
    try:
        yield
    except ModelNotFoundError as error:
        if not inputs.can_withdraw:
            raise
        advice = successor_advice(inputs.stored, inputs.options.path, inputs.runner)
        raise ModelNotFoundError(f"{error} {advice}") from None


@dataclass(frozen=True)
class _Audited:
    """One certificate's result, and what the run keeps of it."""

    result: AuditResult
    judged: Sequence[Judged] = ()
    made: Sequence[pd.DataFrame] = ()
    changed: Sequence[pd.DataFrame] = ()


@dataclass(frozen=True)
class _Auditor:
    inputs: AuditInputs
    fresh: FreshLabels | None
    probes: GatedProbes | None
    session: Session

    @classmethod
    def of(
        cls,
        options: AuditOptions,
        certificate: Certificate,
        criteria: Sequence[str],
        session: Session,
    ) -> Self:
        """Raises whatever can be known to be wrong before a call is paid for."""
        check_intact(certificate, options.path)
        if options.repeats not in (None, certified := certificate.instrument.repeats):
            raise InputError(
                f"{options.path} certifies --repeats {certified}, and an audit must ask as "
                "the baseline did. Leave --repeats out."
            )
        inputs = read_inputs(options, certificate, criteria)
        with _advising_a_successor(inputs):
            fresh, probes = read_fresh_labels(inputs), GatedProbes.of(inputs)
            auditor = cls(inputs, fresh, probes, session.on(inputs.dataset))
            for runner, items, own in () if auditor._settled() else auditor._work(auditor.session):
                runner.check(items, own)
        return auditor

    def send_ahead(self) -> None:
        """With `--batch`, so that several certificates wait for their batches together."""
        if self.inputs.options.batch and not self._settled():
            for runner, items, own in self._work(self._passes.fresh()):
                runner.send_ahead(items, own)

    def run(self, run: Run) -> _Audited:
        inputs, options, settled = self.inputs, self.inputs.options, self._settled()
        result, made, changed = self.blank(run.id), [], list[pd.DataFrame]()
        judged, rerun = ([], None) if settled else self._collect()
        reason, probed = self._why_incomplete(judged) if judged else None, []
        reason = reason or (rerun.incomplete if rerun else None)
        if judged:
            result = result.with_findings(*inputs.runner.findings(judged[0]))
        if judged and self.probes and not reason:
            probed = self.probes.run(self._passes.fresh().proven())
            checks = {row.criterion: (*filter(is_probe, row.gate),) for row in probed[-1].results}
            result, reason = updated(result, probes=checks), probed[-1].incomplete
        if settled:
            result = updated(result, decision=settled[0], reason=settled[1])
            if inputs.own_change and inputs.can_withdraw and not inputs.status.why_no_audit():
                withdraw(options.path, run.id, inputs.own_change, changed=False)
        elif reason:
            result = updated(result, decision="incomplete", reason=reason)
        else:
            result, changed = self._conclude(result, run, judged[0], rerun)
        result = updated(result, next_command=conclusion.next_command(inputs, self.fresh, result))
        result = updated(result, repeat_command=conclusion.repeat_command(inputs, result))
        if judged:
            made = [*(each.made for each in judged), *(rerun.probe_calls if rerun else ())]
            made += [calls for each in probed for calls in (each.judged.made, *each.probe_calls)]
            result = updated(result, usage=summarize_usage(pd.concat(made)))
        return _Audited(result, judged, made, changed)

    def _settled(self) -> tuple[AuditDecision, str] | None:
        """The decision and its reason, where no call could change them."""
        inputs = self.inputs
        settled = None if inputs.is_replacement else inputs.status.why_no_audit()
        if settled or not inputs.own_change:
            return settled
        path = inputs.options.path
        return "inconclusive", f"{path} cannot be audited, as {inputs.own_change}. {NOT_DRIFT}"

    @property
    def _passes(self) -> AnchorPasses:
        inputs, certificate = self.inputs, self.inputs.certificate
        occasion = f"audit {len(certificate.audits)} after {certificate.run}"
        if endpoint := inputs.status.other_endpoint:
            occasion += f" at {endpoint}"
        repeats, with_members = certificate.baseline.repeats, bool(self._members)
        return AnchorPasses(
            self.session, inputs.runner, inputs.anchors, occasion, repeats, with_members
        )

    @property
    def _members(self) -> dict[str, str]:
        """The titles of the members that the baseline has verdicts of, by place."""
        inputs = self.inputs
        anchored = {} if inputs.is_replacement else inputs.runner.anchored_members
        recorded = inputs.certificate.baseline.runs[0].members
        return {place: member.title for place, member in anchored.items() if place in recorded}

    def _work(self, session: Session) -> list[tuple[JudgeRunner, pd.DataFrame, Session]]:
        """Who judges what: the anchors, and then any freshly labelled items."""
        work = [(self._passes.judge, self.inputs.anchors, session)]
        if fresh := self.fresh:
            items = fresh.labelled.take(fresh.labelled.to_judge)
            work.append((self.inputs.runner, items, session.on(fresh.dataset)))
        return work

    def _collect(self) -> tuple[list[Judged], Evaluation | None]:
        """All the calls, those on the anchors first, and the gate on any fresh labels."""
        session = self._passes.fresh()
        if not self.inputs.is_replacement:  # so that a judge that turned to garbage has drifted
            session = session.proven()
        for runner, items, own in self._work(session) if self.fresh else ():
            runner.send_ahead(items, own)
        anchors = self._passes.judge.grade(self.inputs.anchors, session)
        if self.fresh is None:
            return [anchors], None
        rerun = rerun_gate(self.inputs, self.fresh, session)
        return [anchors, rerun.judged], rerun

    def _why_incomplete(self, judged: list[Judged]) -> str | None:
        runner = self.inputs.runner
        if reason := next(filter(None, map(runner.why_incomplete, judged)), None):
            return reason
        calls = judged[0].calls
        failed = (calls["status"] == "error") | calls["id"].isin(judged[0].gaps)
        if 2 * failed.sum() <= len(failed):
            return None
        return (
            f"{runner.title}: {failed.sum():,} of {len(failed):,} recorded calls have no reply, "
            "which is an outage and not drift. Judge the anchors again."
        )

    def dry_run(self) -> AuditResult:
        reason = settled[1] if (settled := self._settled()) else None
        work = [] if reason else self._work(self._passes.fresh())
        shown = [runner.preview(items, session) for runner, items, session in work[:1]]
        if work and (fresh := self.fresh):
            runner, _, session = work[1]
            shown.append(preview_evaluation(runner, fresh.labelled, fresh.gates, session))
        if work and self.probes:
            shown.append(self.probes.preview(self._passes.fresh()))
        previews = tuple(filter(None, shown))
        return updated(self.blank(None), decision="dry-run", reason=reason, previews=previews)

    def blank(self, run: str | None) -> AuditResult:
        inputs, certificate = self.inputs, self.inputs.certificate
        kind: AuditKind = "baseline" if inputs.options.baseline else "audit"
        of_data = (*inputs.dataset.findings, *self._grouping.findings)
        return AuditResult(
            run=run,
            decision="incomplete",
            kind="replacement" if inputs.is_replacement else kind,
            certificate=str(inputs.options.path),
            judge=inputs.runner.title,
            certified_judge=certificate.instrument.judge.title,
            endpoint=inputs.status.addresses if inputs.status.other_endpoint else None,
            rubric=certificate.instrument.rubric.name,
            dataset=inputs.dataset.name,
            labelled_by=certificate.labelled_by,
            called=inputs.runner.traits.live,
            anchors=len(inputs.anchors),
            baseline_runs=sum(each.counted for each in baseline_runs(certificate)),
            audits_used=len(certificate.audits),
            drifted=inputs.stored.drifted or certificate.drifted,
            served_before=conclusion.served_so_far(certificate),
            findings=(*inputs.findings, *(self.fresh.labelled.findings if self.fresh else of_data)),
        )

    def _conclude(
        self, blank: AuditResult, run: Run, judged: Judged, rerun: Evaluation | None
    ) -> tuple[AuditResult, list[pd.DataFrame]]:
        """The result, and the rows of the anchors whose verdict changed."""
        inputs, calls = self.inputs, judged.without_gaps(judged.calls)
        if not inputs.is_replacement:
            baseline = inputs.certificate.baseline
            blank = updated(
                blank,
                sent_changes=sent_changes(baseline, judged.delivery),
                version_changes=version_changes(baseline, inputs.runner),
            )
        if rerun:
            blank = updated(blank, gate=tuple(rerun.results), gate_decision=rerun.decision)
        record = AuditRecord(
            time=instant(),
            run=run.id,
            decision="inconclusive",
            joins_baseline=inputs.options.baseline,
            renews=inputs.names_new_verdicts or not inputs.runner.traits.reads_files,
            runs=self._passes.runs(judged),
            served=served_by(judged.made, inputs.runner),
            code=code_of(inputs.runner),
            records=records_of(
                inputs.runner, inputs.certificate.baseline, inputs.anchors, self.session
            ),
        )
        humans = human_shifts(inputs, self.fresh.labelled) if self.fresh else {}
        conclude = partial(
            conclusion.conclude,
            blank=blank,
            humans=humans,
            delivery=judged.delivery,
            masking_doubt=inputs.masking_doubt,
        )
        result, own_change, endpoint = blank, None, inputs.status.other_endpoint

        def add(stored: Certificate) -> Certificate:
            """Test against the certificate as it is now, which another audit may have added to."""
            nonlocal result, own_change
            latest = stored.at(endpoint)
            spent = len(latest.audits) >= ALLOWED_AUDITS
            if spent or not latest.baseline.is_same(inputs.certificate.baseline):
                raise IncompleteError(
                    f"{blank.certificate} changed while this audit ran. Run the audit again."
                )
            result, decided, own_change = conclude(self._audit(latest, record))
            return stored.with_audit(decided, endpoint)

        if inputs.is_replacement:
            result, *_ = conclude(self._audit(inputs.certificate, record))
        elif endpoint:
            update_certificate(inputs.options.path, add)
        else:
            certificate = update_certificate(inputs.options.path, add)
            if own_change:
                withdraw(inputs.options.path, run.id, own_change, changed=False)
            if result.decision == "drift":
                if certificate.audits[-1].found_change:
                    record_change(inputs.runner)
                else:
                    record_drift(drift_key(inputs.runner))
                others = JudgeRecord.read(inputs.runner, inputs.options.path)
                withdrawn = others.share_drift(certificate, certificate.audits[-1])
                result = result.with_findings(*withdrawn)
        self._passes.finish()
        if not any(each.moved for each in result.results):
            return result, []
        history_of = self._audit(inputs.certificate, record).history
        changed = changed_items(
            inputs.certificate.instrument.rubric, history_of, inputs.anchors, calls
        )
        changed = [table.assign(certificate=result.certificate) for table in changed]
        return updated(result, changed_file=from_here(run.folder / "changed.jsonl")), changed

    @property
    def _grouping(self) -> Grouping:
        return find_groups(self.inputs.anchors, self.inputs.certificate.instrument.rubric.show)

    def _audit(self, certificate: Certificate, record: AuditRecord) -> AnchorAudit:
        inputs = self.inputs
        design = self._grouping.design()
        return AnchorAudit(
            certificate, record, inputs.is_replacement, inputs.slices, design, self._members
        )
