"""One audit's runs held against a certificate's, criterion by criterion."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT, count_statuses, outcomes
from judgekit.certificates.drift.alarm import (
    AUDIT_ALPHA,
    AnchorHistory,
    Signal,
    could_alarm,
    find_signals,
    smallest_detectable,
)
from judgekit.certificates.drift.anchors import Codes, decode, run_codes
from judgekit.certificates.drift.baseline_checks import repeated, repeated_records
from judgekit.certificates.drift.exact_tests import overlap_p_value
from judgekit.jobs.audit.effect_sizes import (
    agreement_shares,
    changed_shares,
    estimate_mean,
    measure_shifts,
    moved_anchors,
    moved_slices,
    noise_shares,
)
from judgekit.jobs.audit.result import CriterionAudit, HumanShift
from judgekit.schema.base import updated
from judgekit.schema.certificate import (
    FALSE_ALARM_RATE,
    AnchorRun,
    AuditDecision,
    AuditRecord,
    Certificate,
)
from judgekit.schema.history import HistoryPoint
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Design

_ALPHA = 0.01
_MOST_VALUES = 20


@dataclass(frozen=True)
class AnchorAudit:
    """New runs on the anchors. `record` holds them; its decision is yet to be made."""

    certificate: Certificate
    record: AuditRecord
    is_replacement: bool
    slices: pd.DataFrame
    """The anchors' slice columns."""
    design: Design
    members: Mapping[str, str] = field(default_factory=dict)
    """The titles of a cascade's members that are tested too, by place."""

    @property
    def is_copy(self) -> bool:
        """Whether a verdict file only repeats earlier runs, which would hide the judge's noise."""
        certificate = self.certificate
        if self.is_replacement or certificate.identity != "declared":
            return False
        return all(run in certificate.runs for run in self.record.runs)

    @property
    def renews(self) -> bool:
        """Verdicts that are not known to be new put off no audit, if they are in an earlier run."""
        record, certificate = self.record, self.certificate
        if record.records:
            copies = (repeated_records(record.records, each) for each in certificate.records)
            return record.renews or not any(copies)
        rubric = certificate.instrument.rubric
        return record.renews or not repeated(record.runs, certificate.runs, rubric)

    @property
    def alpha(self) -> float:
        whole = FALSE_ALARM_RATE if self.is_replacement else AUDIT_ALPHA
        return whole / len(self.certificate.instrument.rubric.criteria) / (1 + len(self.members))

    def history(self, criterion: Criterion, member: str | None = None) -> AnchorHistory:
        """The judge's verdicts, or those of the member at this place."""
        earlier = [a.runs for a in self.certificate.audits if a.runs and not _in_baseline(a)]
        audits = [self.record.runs, *([] if self.is_replacement else reversed(earlier))]
        groups = [
            run_codes([run.of_member(member) if member else run for run in runs], criterion)
            for runs in (baseline_runs(self.certificate), *audits)
        ]
        age = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        if self.is_copy:
            age[age > 1] = -1  # a window must not hold a run together with its copy
        references = decode(self.certificate.baseline.references[criterion.name], criterion)
        return AnchorHistory(criterion, references, np.concatenate(groups), age)


def baseline_runs(certificate: Certificate) -> list[AnchorRun]:
    added = [run for audit in certificate.audits if _in_baseline(audit) for run in audit.runs]
    return [*certificate.baseline.runs, *added]


def _in_baseline(audit: AuditRecord) -> bool:
    return audit.joins_baseline and audit.decision == "stable"


def examine(audit: AnchorAudit, criterion: Criterion) -> CriterionAudit:
    history, design = audit.history(criterion), audit.design
    signals = [*find_signals(history, audit.alpha), *_member_signals(audit, criterion)]
    decision: AuditDecision = "drift"
    gap = uneven_gap(history, audit.slices)
    if not signals:
        decision = "stable" if not gap and could_alarm(history, audit.alpha) else "inconclusive"
    changed = changed_shares(history.before, history.now)
    size, noise = (estimate_mean(each, design) for each in (changed, noise_shares(history.before)))
    detectable = None
    if decision == "stable" and size:
        unseen = size.value - (noise.value if noise else 0.0)
        detectable = smallest_detectable(history, audit.alpha, unseen)
    worst_now = history.now.max(axis=(0, 1))[history.compared]
    record = updated(audit.record, decision=decision)
    return CriterionAudit(
        criterion=criterion.name,
        scale=criterion.kind,
        n=len(worst_now),
        decision=decision,
        counts=count_statuses(worst_now.astype(np.int64), criterion),
        signals=tuple(signals),
        uneven_gap=gap,
        changed=size,
        noise=noise,
        shifts=measure_shifts(history, design),
        detectable=detectable,
        moved=len(moved_anchors(history)),
        slices=moved_slices(changed, audit.slices, design) if np.nansum(changed) else (),
        history=_points(audit, record, history),
    )


def _member_signals(audit: AnchorAudit, criterion: Criterion) -> Iterator[Signal]:
    for place, title in audit.members.items():
        for signal in find_signals(audit.history(criterion, place), audit.alpha):
            yield updated(signal, finding=f"{signal.finding} from {title}")


def _points(
    audit: AnchorAudit, latest: AuditRecord, history: AnchorHistory
) -> tuple[HistoryPoint, ...]:
    """Each audit against the baseline as it was then."""
    certificate, design = audit.certificate, audit.design
    baseline = run_codes(certificate.baseline.runs, history.criterion)
    points = [
        HistoryPoint(
            time=certificate.baseline.recorded,
            run=certificate.run,
            decision="baseline",
            agreement=estimate_mean(agreement_shares(baseline, history.references), design),
            changed=estimate_mean(noise_shares(baseline), design),
        )
    ]
    for record in (*(each for each in certificate.audits if each.runs), latest):
        runs = run_codes(record.runs, history.criterion)
        points.append(
            HistoryPoint(
                time=record.time,
                run=record.run,
                decision=record.decision,
                agreement=estimate_mean(agreement_shares(runs, history.references), design),
                changed=estimate_mean(changed_shares(baseline, runs), design),
            )
        )
        if _in_baseline(record):
            baseline = np.concatenate([baseline, runs])
    return tuple(points)


def compare_humans(
    before: Codes, now: Codes, criterion: Criterion, design: Design
) -> HumanShift | None:
    """Two rounds of references on the same items, tested as two runs of one judge would be."""
    unknown = np.full_like(before, ABSENT)
    history = AnchorHistory(criterion, unknown, np.array([[before], [now]]), np.arange(2))
    changed = estimate_mean(changed_shares(history.before, history.now), design)
    if changed is None:
        return None
    return HumanShift(
        n=changed.n,
        changed=changed,
        score=measure_shifts(history, design).get("score"),
        findings=tuple(signal.finding for signal in find_signals(history, FALSE_ALARM_RATE)),
    )


def uneven_gap(history: AnchorHistory, slices: pd.DataFrame) -> str | None:
    """The kind of anchor that lacks verdicts most clearly beyond chance, in words.

    A change on such anchors would go unseen, however stable the others are.
    """
    known = (history.before != ABSENT).any(axis=(0, 1))
    lacking = ~history.compared[known]
    if not lacking.any():
        return None
    kinds = [(words, rows[known]) for words, rows in _kinds(history, slices) if rows[known].any()]
    tests = [(overlap_p_value(lacking, rows), words, rows) for words, rows in kinds]
    p, words, rows = min(tests, key=lambda test: test[0])
    if p > _ALPHA / len(tests):
        return None
    return (
        f"{lacking[rows].sum():,} of the {rows.sum():,} anchors {words} have no verdict, against "
        f"{lacking[~rows].sum():,} of the other {(~rows).sum():,}"
    )


def _kinds(history: AnchorHistory, slices: pd.DataFrame) -> Iterator[tuple[str, Bools]]:
    names = outcomes(history.criterion)
    certified = history.before[0].max(axis=0)
    for words, codes in (("labelled", history.references), ("first judged", certified)):
        for code in np.unique(codes[codes != ABSENT]):
            yield f'{words} "{names[code]}"', codes == code
        if len(history.criterion.labels) > _MOST_VALUES:  # each point alone has too few anchors
            middle = int(np.median(codes))
            yield f"{words} below {names[middle]}", (codes != ABSENT) & (codes < middle)
            yield f"{words} above {names[middle]}", codes > middle
    for column in slices:
        for value in slices[column].value_counts().index[:_MOST_VALUES]:
            yield f"with {column}={value}", slices[column].isin([value]).to_numpy()
