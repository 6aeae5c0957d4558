"""Which judge scores which items, and whether its certificate still lets it."""

from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from shlex import quote

from judgekit.data.dataset import load_dataset
from judgekit.schema.base import now
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.scoring import ScoreRequest
from judgekit.store.certificates import read_certificate
from judgekit.store.ledger import read_ledger
from judgekit.workflows.judges import (
    Candidate,
    JudgeLike,
    certified_candidate,
    every_recorded_judge,
    name_candidate,
    naming_verdicts,
    recorded_judges,
    why_void,
)


@dataclass(frozen=True)
class Permit:
    dataset: Dataset
    candidate: Candidate
    path: Path | None = None
    certificate: Certificate | None = None
    lapse: str | None = None
    """Why the certificate no longer holds, and what would mend that."""
    calibrated: bool = False


def seek_permit(request: ScoreRequest) -> Permit:
    if request.certificate is None:
        return _without_certificate(request)
    path, sources = Path(request.certificate), request.sources
    certificate = read_certificate(path)
    dataset = load_dataset(replace(sources, rubric=sources.rubric or certificate.instrument.rubric))
    judge = request.judge
    if judge is None:
        dataset = naming_verdicts(dataset, certificate.instrument.judge)
    if judge is None and (sources.verdicts or certificate.identity == "declared"):
        known = recorded_judges(dataset.verdicts)
        # Verdicts of another judge are not scored under the certified one's name.
        if known and certificate.instrument.judge.model not in known:
            judge = _only_recorded_judge(dataset)
    candidate = certified_candidate(certificate, path, request.options, judge, dataset.rubric)
    asked = {"orders": request.orders, "repeats": request.repeats}
    changes = {name: value for name, value in asked.items() if value is not None}
    candidate = replace(candidate, instrument=candidate.instrument.model_copy(update=changes))
    lapse = _why_lapsed(certificate, path, candidate)
    return Permit(dataset, candidate, path, certificate, lapse, not (lapse or request.uncalibrated))


def _without_certificate(request: ScoreRequest) -> Permit:
    if not request.uncalibrated:
        raise InputError(
            "Scoring needs a certificate: give --certificate FILE, which `judgekit validate` "
            "writes. To score with a judge that nobody has checked, add --uncalibrated."
        )
    dataset = load_dataset(request.sources)
    judge = request.judge or _only_recorded_judge(dataset)
    orders, repeats = request.orders or "both", request.repeats or 1
    return Permit(dataset, name_candidate(judge, dataset.rubric, request.options, orders, repeats))


def _only_recorded_judge(dataset: Dataset) -> JudgeLike:
    known = every_recorded_judge(dataset)
    if len(known) > 1:
        raise InputError(
            f"{dataset.name} has verdicts of {name_some(known, 12)}. Pick one with --judge."
        )
    return known[0]


def _why_lapsed(certificate: Certificate, path: Path, candidate: Candidate) -> str | None:
    if void := why_void(certificate, path, candidate):
        return (
            f"The fingerprint no longer matches: {void}. Go back to what was certified "
            f"({certificate.instrument.judge.title}), or run `judgekit validate` on the change."
        )
    drifted = certificate.drifted
    if drifted is None and certificate.identity == "measured":
        # The drift may have been found under another certificate, or another copy of this one.
        known = read_ledger().drifts.get(certificate.fingerprint)
        drifted = known if known and known > certificate.issued else None
    if drifted:
        return (
            f"An audit found drift on {drifted:%Y-%m-%d}: the judge is no longer the one that "
            f"{path} certifies. Run `judgekit validate` again."
        )
    days = candidate.instrument.rubric.audit_every_days
    if (age := now() - certificate.last_checked) > timedelta(days=days):
        fresh = " --verdicts FILE" if certificate.identity == "declared" else ""
        return (
            f"The audit is overdue: the judge was last checked {age.days:,} days ago, and the "
            f"rubric allows {days}. Run `judgekit audit {quote(str(path))}{fresh}`."
        )
    return None
