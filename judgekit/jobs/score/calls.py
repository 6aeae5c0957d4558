"""Judging the outputs, for as long as the replies come from a model that the certificate covers."""

from collections.abc import Sequence
from functools import cache

from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.judging.judges.protocol import Judged
from judgekit.judging.session import Session
from judgekit.schema.certificate import Certificate
from judgekit.schema.findings import Finding
from judgekit.store.runs import find_runs

Part = tuple[ScoreInputs, ScoreSetup]
"""The new outputs, or the old ones."""


def judge_parts(
    parts: Sequence[Part], session: Session, damaged: list[Finding]
) -> tuple[list[Judged], dict[str, str]]:
    """The parts' calls until one stops, and any uncovered served models, each with its judge."""
    judged, unseen = _judge(parts, session)
    certificate = parts[0][0].certificate
    if unseen and certificate and (gone := _since_gone(certificate, damaged) & set(unseen)):
        session.store.disown(gone)
        return _judge(parts, session)
    return judged, unseen


def _judge(parts: Sequence[Part], session: Session) -> tuple[list[Judged], dict[str, str]]:
    inputs = parts[0][0]
    served: set[tuple[str, str]] = set()

    @cache
    def why_uncovered(model: str, member: str) -> str | None:
        served.add((model, member))
        invalidity = inputs.uncovered_models([model], member)
        return invalidity.reason if invalidity else None

    session = session.stopping(
        lambda reply: (
            reply.served_model and why_uncovered(reply.served_model, inputs.runner.author_of(reply))
        )
    )
    for own, setup in parts if len(parts) > 1 else ():
        inputs.runner.send_ahead(setup.labelled.items, session.on(own.dataset))
    judged, unseen = [], {}
    for own, setup in parts:
        one = inputs.runner.grade(setup.labelled.items, session.on(own.dataset))
        judged.append(one)
        if "served_model" in one.made:  # also of recorded verdicts, which pass no stopping rule
            named = one.made[["served_model", "judge"]].dropna().drop_duplicates()
            served.update(named.itertuples(index=False, name=None))
        unseen = {model: by for model, by in sorted(served) if why_uncovered(model, by)}
        if unseen or one.stopped:
            break
    return judged, unseen


def _since_gone(certificate: Certificate, damaged: list[Finding]) -> set[str]:
    """Models that a score was refused for, and that a later check of the judge did not meet.

    Their cached replies would otherwise block these items for good.
    """
    stable = (each.run for each in certificate.audits if each.decision == "stable" and each.renews)
    checked = max(stable, default=certificate.run)
    return {
        model
        for score in find_runs(ScoreResult, damaged=damaged)
        if score.run.id < checked and score.result.fingerprint == certificate.fingerprint
        for model in score.result.unseen_models
    }
