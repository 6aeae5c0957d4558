"""From an audit's findings to its decision, and the words that go with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judgekit.certificates.renewal import (
    advised_on_drift,
    endpoint_command,
    improve_command,
    validate_command,
)
from judgekit.certificates.status import OWN_CERTIFICATE, RENEW
from judgekit.commands import ANY_JUDGE, FRESH_VERDICTS, spell
from judgekit.jobs.audit.anchor_audit import AnchorAudit, baseline_runs, examine
from judgekit.jobs.audit.fresh_labels import FreshLabels
from judgekit.jobs.audit.inputs import AuditInputs
from judgekit.jobs.audit.own_changes import change_in_calls
from judgekit.jobs.audit.result import AuditResult, CriterionAudit, HumanShift
from judgekit.report.gates import where
from judgekit.report.text import measured
from judgekit.schema.assessment import GateCheck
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
from judgekit.schema.findings import Finding, GateDecision, decide
from judgekit.schema.phrases import listed
from judgekit.store.certificates import read_certificate

NOT_DRIFT = f"This is not drift, but scoring needs a new certificate. {RENEW}."
_FEW_AUDITS_LEFT = 4
_DECISIONS: dict[GateDecision, AuditDecision] = {
    "pass": "stable",
    "fail": "drift",
    "inconclusive": "inconclusive",
}


def conclude(
    audit: AnchorAudit,
    blank: AuditResult,
    humans: Mapping[str, HumanShift | None],
    delivery: Delivery,
    masking_doubt: str | None,
) -> tuple[AuditResult, AuditRecord, str | None]:
    """The result, what the certificate keeps of it, and any change of judgekit's that voids it.

    `blank` is the result so far, with all that needs no verdict.
    """
    certificate, record = audit.certificate, audit.record
    results = tuple(
        updated(examine(audit, criterion), humans=humans.get(criterion.name))
        for criterion in certificate.instrument.rubric.criteria
    )
    causes: dict[DriftCause, str] = {}
    if changes := " ".join(f'"{r.criterion}" changed: {r.ways}.' for r in results if r.signals):
        causes["verdicts_changed"] = changes
    if failed := " ".join(_failed_probes(blank)):
        causes["failed_probes"] = failed
    own_change = None
    if blank.gate_decision == "fail":
        causes["failed_fresh_labels"] = "The judge fails its gate on the fresh labels."
    elif changes and not (failed or audit.is_replacement):
        own_change = change_in_calls(certificate.baseline, delivery, results) or masking_doubt
    result = blank.with_findings(*_blockers(results, own_change), *_doubtful_gates(blank))
    if own_change:
        results = tuple(updated(r, decision="inconclusive") if r.signals else r for r in results)
        causes.clear()
    drifted = certificate.drifted
    if drifted and not (causes or audit.is_replacement):
        causes["verdicts_changed"] = "Another audit found drift while this one ran."

    renews = audit.renews and not any(each.uneven_gap for each in results)
    audits_used = len(certificate.audits) + (not audit.is_replacement)
    result = updated(result, results=results, renews=renews, audits_used=audits_used)
    result = result.with_findings(*_warnings(audit, result, has_drifted=bool(causes)))
    decision = _DECISIONS[decide(["fail" if causes else "pass"], result.findings)]
    cause = reason = " ".join(causes.values()) or next(map(str, result.blockers), None)
    if causes:
        reason = f"{cause} {_advice_on_drift(audit, blank)}"
        drifted = drifted or (None if audit.is_replacement else record.time)
    added = record.joins_baseline and decision == "stable" and not audit.is_copy
    result = updated(
        result,
        decision=decision,
        reason=reason,
        drifted=drifted,
        baseline_runs=blank.baseline_runs + added * len(record.runs),
        served_now=record.served,
        provider_changed=_provider_changed(blank.served_before, record.served),
    )
    runs = () if audit.is_copy else record.runs
    kept = updated(
        record, decision=decision, reason=cause, causes=tuple(causes), renews=renews, runs=runs
    )
    return result, kept, own_change


def _failed_probes(result: AuditResult) -> Iterator[str]:
    for criterion, checks in result.probes.items():
        for check in (each for each in checks if each.decision == "fail"):
            yield f'"{criterion}" now fails its gate: {_stated(check)}.'


def _doubtful_gates(result: AuditResult) -> Iterator[Finding]:
    """An undecided threshold speaks against the judge where the estimate itself misses it."""
    for criterion, checks in result.probes.items():
        for check in checks:
            if check.estimate is None or check.leans_to_fail:
                yield Finding.blocker(
                    "probe_in_doubt",
                    f'"{criterion}" may no longer pass its gate: {_stated(check)}. Audit again, '
                    "or run `judgekit validate` on more items.",
                )
    if result.gate_decision != "inconclusive":
        return
    missed = [
        _stated(check, f' on "{row.criterion}"' if len(result.gate) > 1 else "")
        for row in result.gate
        for check in row.gate
        if check.leans_to_fail
    ]
    if missed:
        yield Finding.blocker(
            "fresh_labels_in_doubt",
            f"The fresh labels neither pass nor fail the gate, but {listed(missed, 3)}. Label "
            "more items, and audit again.",
        )
    else:
        yield from (blocker for row in result.gate for blocker in row.blockers)


def _stated(check: GateCheck, on: str = "") -> str:
    name = f"{check.metric}{on}{where(check)}"
    if check.estimate is None:
        return f"{name} was not measured ({check.reason})"
    needs = f"at {'least' if check.side == 'min' else 'most'} {check.threshold:g}"
    return f"{name} is {measured(check.estimate, against=check.threshold)}, and must be {needs}"


def _blockers(results: Sequence[CriterionAudit], own_change: str | None) -> Iterator[Finding]:
    """What keeps an audit that found no drift from being stable."""
    if own_change:
        yield Finding.blocker("own_change", f"The verdicts differ, but {own_change}. {NOT_DRIFT}")
    for result in results:
        if result.uneven_gap:
            yield Finding.blocker(
                "uneven_gaps",
                f'"{result.criterion}": {result.uneven_gap}. A change there would go unseen, so '
                "this renews nothing. Judge those anchors too.",
            )
    if few := [each for each in results if each.decision == "inconclusive" and not each.uneven_gap]:
        named = listed(f'"{each.criterion}" ({each.n:,})' for each in few)
        yield Finding.blocker(
            "too_few_anchors",
            f"Too few anchors to see any change in {named}. Give verdicts for more anchors, or "
            "delete the certificate and validate on more.",
            anchors=min(each.n for each in few),
        )


def _advice_on_drift(audit: AnchorAudit, result: AuditResult) -> str:
    if audit.is_replacement:
        return "This judge needs a certificate of its own: run `judgekit validate` with it."
    if result.endpoint:
        return f"Only scoring at {result.endpoint} is refused. {OWN_CERTIFICATE}"
    if result.gate_decision == "fail":
        return "Scoring is refused until a judge passes `judgekit validate` on labels like these."
    return f"Changed need not mean worse. {RENEW}; until then, scoring is refused."


def next_command(inputs: AuditInputs, fresh: FreshLabels | None, result: AuditResult) -> str | None:
    """What is due. After fresh labels failed, validating on the old ones would prove nothing."""
    options, renews = inputs.options, not inputs.is_replacement
    certificate, path, runner = inputs.certificate, options.path, inputs.runner
    if result.endpoint and not inputs.stored.drifted and result.decision == "drift":
        failed = any(audit.failed_labels for audit in certificate.audits)
        is_unfit = failed or result.gate_decision == "fail"
        return None if is_unfit else endpoint_command(inputs.status, options.sources)
    if fresh and result.gate_decision == "fail":
        tune = improve_command(certificate, path, runner, fresh.sources, options.sampling)
        return tune if renews else spell(replace(inputs.with_traffic or options, judge=ANY_JUDGE))
    ended = replace(inputs.status, certificate=read_certificate(path)).why_set_aside()
    spent = renews and (ended or result.audits_used >= ALLOWED_AUDITS)
    failed = renews and any(audit.failed_labels for audit in certificate.audits)
    is_named = options.sources.verdicts or options.sources.dataset is not None
    advised = advised_on_drift(certificate, path) if renews and (failed or not is_named) else None
    if advised or failed:
        return advised
    if result.decision == "drift" or spent:
        just_read = any(each.signals for each in result.results)
        return validate_command(certificate, path, runner, options.sources, renews, just_read)
    return None


def repeat_command(inputs: AuditInputs, result: AuditResult) -> str | None:
    """The same audit, once what stopped it is cleared; or after old verdicts, one of new ones."""
    if result.decision in ("incomplete", "inconclusive"):
        return None if result.next_command else spell(inputs.with_traffic or inputs.options)
    if result.renews:
        return None
    # Labels of other items would find no verdicts in a file of the anchors'.
    options = replace(inputs.options, human=None) if inputs.with_traffic else inputs.options
    return spell(replace(options, verdicts=FRESH_VERDICTS))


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


def _warnings(audit: AnchorAudit, result: AuditResult, has_drifted: bool) -> Iterator[Finding]:
    if result.sent_changes:
        yield Finding.warning(
            "requests_changed",
            f"The requests differ from the baseline's: {'; '.join(result.sent_changes)}. That "
            "alone is not drift, but it can change verdicts.",
        )
    if any(each.signals for each in result.results) and result.version_changes:
        yield Finding.warning(
            "packages_upgraded",
            f"An upgrade may be the cause: {'; '.join(result.version_changes)}. To find out, "
            "install the earlier version and validate.",
        )
    yield from _thin_evidence(audit, result)
    moved: dict[tuple[str, ...], list[str]] = {}
    for each in result.results:
        if each.humans and each.humans.findings:
            moved.setdefault(each.humans.findings, []).append(f'"{each.criterion}"')
    for ways, criteria in moved.items():
        message = f"{listed(criteria, len(criteria))}: the raters moved: {'; '.join(ways)}."
        yield Finding.warning("raters_moved", message)
    if result.gate_decision == "inconclusive" and not (has_drifted or result.blockers):
        message = "The fresh labels neither pass nor fail the gate. That takes more items."
        yield Finding.warning("fresh_labels_inconclusive", message)
    left = ALLOWED_AUDITS - result.audits_used
    if left <= _FEW_AUDITS_LEFT and not (has_drifted or audit.is_replacement):
        message = f"Audits left in this certificate's error budget: {left}. {RENEW} soon."
        yield Finding.warning("few_audits_left", message, audits=left)


def _thin_evidence(audit: AnchorAudit, result: AuditResult) -> Iterator[Finding]:
    if audit.is_copy and audit.renews:
        yield Finding.warning(
            "verdicts_repeated",
            "These verdicts are the same as an earlier run's. Unless the judge gave them anew, "
            "this audit says nothing of how it behaves today. Give new ones with --verdicts.",
        )
    elif not audit.renews:
        whose = " for its recorded members" if result.called else ""
        message = f"No new verdicts were given{whose}, so this audit does not put off the next one."
        yield Finding.warning("no_new_verdicts", message)
    untried = audit.is_replacement or not any(each.runs for each in audit.certificate.audits)
    if untried and sum(run.counted for run in baseline_runs(audit.certificate)) == 1:
        yield Finding.warning(
            "single_baseline_run",
            "The baseline has a single run, so judge noise cannot be told from change, and only "
            "direction and agreement were tested.",
        )
    if gaps := [each for each in result.results if each.n < result.anchors]:
        sizes = sorted({result.anchors - each.n for each in gaps})
        size = " to ".join(dict.fromkeys(f"{each:,}" for each in (sizes[0], sizes[-1])))
        names = listed((f'"{each.criterion}"' for each in gaps), len(gaps))
        yield Finding.warning(
            "anchors_without_verdict",
            f"{names}: {size} of {result.anchors:,} anchors have no verdict to compare, and were "
            "left out.",
            anchors=sizes[-1],
        )
