"""From an audit's findings to its decision, and the words that go with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judgekit.calibration.drift.anchor_audit import AnchorAudit, baseline_runs, examine
from judgekit.commands import FRESH_VERDICTS, spell
from judgekit.schema.auditing import AuditResult, CriterionAudit, HumanShift
from judgekit.schema.base import updated
from judgekit.schema.calling import Delivery
from judgekit.schema.certificate import (
    ALLOWED_AUDITS,
    AuditDecision,
    AuditRecord,
    Certificate,
    DriftCause,
    Served,
)
from judgekit.schema.phrases import listed
from judgekit.schema.validation import GateDecision
from judgekit.store.certificates import read_certificate
from judgekit.workflows.audit.fresh_labels import FreshLabels
from judgekit.workflows.audit.inputs import AuditInputs
from judgekit.workflows.audit.own_changes import change_in_calls
from judgekit.workflows.certificates.sources import (
    advised_on_drift,
    improve_command,
    validate_command,
)
from judgekit.workflows.certificates.status import RENEW

NOT_DRIFT = f"This is not drift, but scoring needs a new certificate. {RENEW}."
_FEW_AUDITS_LEFT = 4


def conclude(
    audit: AnchorAudit,
    blank: AuditResult,
    humans: Mapping[str, HumanShift | None],
    delivery: Delivery,
) -> tuple[AuditResult, AuditRecord, str | None]:
    """The result, what the certificate keeps of it, and any change of judgekit's that voids it.

    `blank` is the result so far, with all that needs no verdict.
    """
    certificate, record = audit.certificate, audit.record
    results = tuple(
        examine(audit, criterion).model_copy(update={"humans": humans.get(criterion.name)})
        for criterion in certificate.instrument.rubric.criteria
    )
    decision, cause = _decide(results, blank.gate_decision)
    causes: list[DriftCause] = ["verdicts_changed"] if any(row.signals for row in results) else []
    own_change = None
    if blank.gate_decision == "fail":
        causes.append("failed_fresh_labels")
    elif causes and not audit.is_replacement:
        own_change = change_in_calls(certificate.baseline, delivery, results)
    if own_change:
        decision, cause, causes = "inconclusive", f"The verdicts differ, but {own_change}.", []
        results = tuple(updated(row, decision=decision) if row.signals else row for row in results)
    drifted = certificate.drifted
    if not audit.is_replacement:
        if drifted and decision != "drift":
            decision, cause = "drift", "Another audit found drift while this one ran."
            causes = ["verdicts_changed"]
        drifted = drifted or (record.time if decision == "drift" else None)
    renews = audit.renews and not any(each.uneven_gap for each in results)
    added = record.joins_baseline and decision == "stable" and not audit.is_copy
    advice = NOT_DRIFT if own_change else _advice(decision, audit, blank.gate_decision, results)
    result = blank.model_copy(
        update={
            "decision": decision,
            "reason": cause and f"{cause} {advice}",
            "results": results,
            "drifted": drifted,
            "renews": renews,
            "audits_used": len(certificate.audits) + (not audit.is_replacement),
            "baseline_runs": blank.baseline_runs + added * len(record.runs),
            "served_now": record.served,
            "provider_changed": _provider_changed(blank.served_before, record.served),
        }
    )
    warnings = (*result.warnings, *_warnings(audit, result))
    kept = {
        "decision": decision,
        "reason": cause,
        "causes": tuple(causes),
        "renews": renews,
        "runs": () if audit.is_copy else record.runs,
    }
    return updated(result, warnings=warnings), updated(record, **kept), own_change


def _decide(
    results: Sequence[CriterionAudit], gate: GateDecision | None
) -> tuple[AuditDecision, str | None]:
    """The decision, and its cause where it is not stable."""
    causes = []
    for result in results:
        if result.signals:
            findings = list(dict.fromkeys(signal.finding for signal in result.signals))
            causes.append(f'"{result.criterion}" changed: {"; ".join(findings[:3])}.')
    if gate == "fail":
        causes.append("The judge fails its gate on the fresh labels.")
    if causes:
        return "drift", " ".join(causes)
    for result in results:
        if result.uneven_gap:
            return "inconclusive", f'"{result.criterion}": {result.uneven_gap}.'
    for result in results:
        if result.decision == "inconclusive":
            return "inconclusive", (
                f'Too few anchors to see any change in "{result.criterion}" ({result.n:,}).'
            )
    return "stable", None


def _advice(
    decision: AuditDecision,
    audit: AnchorAudit,
    gate: GateDecision | None,
    results: Sequence[CriterionAudit],
) -> str:
    if decision == "inconclusive" and any(each.uneven_gap for each in results):
        return "A change there would go unseen, so this renews nothing. Judge those anchors too."
    if decision == "inconclusive":
        return "Give verdicts for more anchors, or delete the certificate and validate on more."
    if audit.is_replacement:
        return "This judge needs a certificate of its own: run `judgekit validate` with it."
    if gate == "fail":
        return "Scoring is refused until a judge passes `judgekit validate` on labels like these."
    return f"Changed need not mean worse. {RENEW}; until then, scoring is refused."


def next_command(inputs: AuditInputs, fresh: FreshLabels | None, result: AuditResult) -> str | None:
    """What is due. After fresh labels failed, validating on the old ones would prove nothing."""
    options, renews = inputs.options, not inputs.is_replacement
    certificate, path, grader = inputs.certificate, options.path, inputs.grader
    if fresh and result.gate_decision == "fail":
        tune = improve_command(certificate, path, grader, fresh.sources, options.sampling)
        return tune if renews else None
    ended = replace(inputs.status, certificate=read_certificate(path)).why_set_aside()
    spent = renews and (ended or result.audits_used >= ALLOWED_AUDITS)
    failed = renews and any(audit.failed_labels for audit in certificate.audits)
    is_named = options.sources.verdicts or options.sources.dataset is not None
    advised = advised_on_drift(certificate, path) if renews and (failed or not is_named) else None
    if advised or failed:
        return advised
    if result.decision == "drift" or spent:
        just_read = any(each.signals for each in result.results)
        return validate_command(certificate, path, grader, options.sources, renews, just_read)
    return None


def repeat_command(inputs: AuditInputs, result: AuditResult) -> str | None:
    """For an audit that renews nothing: on the same file once its gaps are filled, or a new one."""
    if result.renews:
        return None
    has_gaps = any(each.uneven_gap for each in result.results)
    return spell(inputs.options if has_gaps else replace(inputs.options, verdicts=FRESH_VERDICTS))


def served_so_far(certificate: Certificate) -> Served:
    seen = [certificate.baseline.served, *(audit.served for audit in certificate.audits)]
    return Served(
        models=tuple(dict.fromkeys(name for each in seen for name in each.models)),
        system_fingerprints=tuple(
            dict.fromkeys(name for each in seen for name in each.system_fingerprints)
        ),
    )


def _provider_changed(before: Served, now: Served) -> bool:
    pairs = ((before.models, now.models), (before.system_fingerprints, now.system_fingerprints))
    return any(earlier and set(later) - set(earlier) for earlier, later in pairs)


def _warnings(audit: AnchorAudit, result: AuditResult) -> Iterator[str]:
    if result.sent_changes:
        yield (
            f"The requests differ from the baseline's: {'; '.join(result.sent_changes)}. That "
            "alone is not drift, but it can change verdicts."
        )
    if any(each.signals for each in result.results) and result.version_changes:
        yield (
            f"An upgrade may be the cause: {'; '.join(result.version_changes)}. To find out, "
            "install the earlier version and validate."
        )
    if audit.is_copy and audit.renews:
        yield (
            "These verdicts are the same as an earlier run's. Unless the judge gave them anew, "
            "this audit says nothing of how it behaves today. Give new ones with --verdicts."
        )
    elif not audit.renews:
        whose = " for its recorded members" * result.called
        yield f"No new verdicts were given{whose}, so this audit does not put off the next one."
    untried = audit.is_replacement or not any(each.runs for each in audit.certificate.audits)
    if untried and sum(run.counted for run in baseline_runs(audit.certificate)) == 1:
        yield (
            "The baseline has a single run, so judge noise cannot be told from change, and only "
            "direction and agreement were tested."
        )
    if gaps := [each for each in result.results if each.n < result.anchors]:
        sizes = sorted({result.anchors - each.n for each in gaps})
        size = " to ".join(dict.fromkeys(f"{each:,}" for each in (sizes[0], sizes[-1])))
        names = listed((f'"{each.criterion}"' for each in gaps), len(gaps))
        yield (
            f"{names}: {size} of {result.anchors:,} anchors have no verdict to compare, and were "
            "left out."
        )
    moved: dict[tuple[str, ...], list[str]] = {}
    for each in result.results:
        if each.humans and each.humans.findings:
            moved.setdefault(each.humans.findings, []).append(f'"{each.criterion}"')
    for findings, criteria in moved.items():
        yield f"{listed(criteria, len(criteria))}: the raters moved: {'; '.join(findings)}."
    if result.gate_decision == "inconclusive" and result.decision != "drift":
        yield "The fresh labels neither pass nor fail the gate. Label more items."
    left = ALLOWED_AUDITS - result.audits_used
    if left <= _FEW_AUDITS_LEFT and result.decision != "drift" and not audit.is_replacement:
        yield f"Audits left in this certificate's error budget: {left}. {RENEW} soon."
