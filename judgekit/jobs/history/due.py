"""What a history leaves to do."""

from collections.abc import Sequence
from pathlib import Path

from judgekit.certificates.renewal import advised_on_drift, audit_command, validate_command
from judgekit.certificates.status import CertificateStatus
from judgekit.commands import spell
from judgekit.judging.judges.registry import runner_for
from judgekit.options import CallOptions, ShowOptions
from judgekit.schema.base import now
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Sources
from judgekit.schema.history import HistoryEntry
from judgekit.schema.results import EXIT_CODES
from judgekit.store.certificates import is_superseded
from judgekit.store.runs import Run

_Due = tuple[str, str | None]


def what_is_due(
    certificate: Certificate, path: Path, entries: Sequence[HistoryEntry]
) -> _Due | None:
    """A sentence and its command. The judge is never loaded, since nobody has trusted it."""
    if is_superseded(path):
        return None
    own = [each for each in entries if each.certificate_run == certificate.run]
    return _renewal(certificate, path) or _unsettled_run(own)


def _renewal(certificate: Certificate, path: Path) -> _Due | None:
    runner = runner_for(certificate.instrument)
    status, needs_trust = (
        CertificateStatus(certificate, path, runner),
        runner.needs_trust(CallOptions()),
    )
    audit = audit_command(certificate, path, None, CallOptions())
    trust = " Add --trust if you trust the certificate's judge." if needs_trust else ""
    if settled := status.why_no_audit():
        if advised := advised_on_drift(certificate, path):
            return settled[1], advised
        withdrawn = certificate.withdrawn
        if any(a.failed_labels for a in certificate.audits) or (
            withdrawn and withdrawn.on_other_items
        ):
            return settled[1], None  # only its user knows where the newer labels are
        if needs_trust:  # a validation would take its code and endpoint as the user's own
            return f"{settled[1]} An audit gives the command, and makes no call.{trust}", audit
        return settled[1], validate_command(certificate, path, runner, Sources())
    if now() > status.audit_due:
        return f"Scoring is refused: an audit was due on {status.audit_due:%Y-%m-%d}.{trust}", audit
    return None


def _unsettled_run(entries: Sequence[HistoryEntry]) -> _Due | None:
    """The latest audit, score or monitor, if it was no pass. Its own result has the next step."""
    latest, stored = {each.event: each for each in entries}, {run.id for run in Run.all()}
    for entry in sorted(latest.values(), key=lambda each: each.run, reverse=True):
        is_cleared = entry.decision == "refused" and entry is not entries[-1]
        if EXIT_CODES.get(entry.decision) and entry.run in stored and not is_cleared:
            text = f'The latest {entry.event} ended in "{entry.decision}". See why, and what to do.'
            return text, spell(ShowOptions(entry.run))
    return None
