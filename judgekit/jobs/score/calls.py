"""Judging the outputs, for as long as the replies come from a model that the certificate covers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import ceil

import pandas as pd

from judgekit.calibration.usage import summarize_usage
from judgekit.jobs.score.failed_traces import answered, grade_answered
from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.judging.judges.protocol import Judged
from judgekit.judging.session import Session
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview, Usage
from judgekit.schema.certificate import Certificate
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import listed
from judgekit.store.runs import find_runs

Part = tuple[ScoreInputs, ScoreSetup]
"""The new outputs, or the old ones."""
Work = Sequence[tuple[Scorer, pd.DataFrame]]
"""One scorer on each part, with the part's items."""


@dataclass(frozen=True)
class ScorerCalls:
    scorer: Scorer
    parts: Sequence[Judged] = ()
    """Its calls on each part, up to the one on which it stopped."""
    unseen: dict[str, str] = field(default_factory=dict)
    """The served models that its certificate does not cover, each with its judge."""

    @property
    def incomplete(self) -> str | None:
        return next(filter(None, map(self.scorer.runner.why_incomplete, self.parts)), None)

    def findings(self) -> Iterator[Finding]:
        """Of the judge's replies on the new outputs. A trace without an answer is no reply."""
        new = self.parts[0]
        return self.scorer.runner.findings(
            replace(new, calls=new.calls if new.asked is None else new.asked)
        )


def check_parts(parts: Sequence[Part], session: Session) -> None:
    """Raise what is wrong with any judge before another is paid."""
    for scorer, items in (each for work in _by_scorer(parts) for each in work):
        scorer.runner.check(answered(items), session.on(scorer.dataset))


def judge_parts(
    parts: Sequence[Part], session: Session, damaged: list[Finding]
) -> list[ScorerCalls]:
    return judge_works(_by_scorer(parts), session, damaged)


def judge_works(
    works: Sequence[Work], session: Session, damaged: list[Finding]
) -> list[ScorerCalls]:
    """Each scorer's calls, on one budget. None are made once a certificate proves not to hold."""
    for work in works if sum(map(len, works)) > 1 else ():
        for scorer, items in work:
            scorer.runner.send_ahead(answered(items), session.on(scorer.dataset))
    found: list[ScorerCalls] = []
    for work in works:
        if any(each.unseen for each in found):
            found.append(ScorerCalls(work[0][0]))
            continue
        calls, certificate = _judge(work, session), work[0][0].certificate
        gone = _since_gone(certificate, damaged) if calls.unseen and certificate else set()
        if gone := gone & set(calls.unseen):
            session.store.disown(gone)
            calls = _judge(work, session)
        found.append(calls)
    return found


def calls_on(judged: Sequence[ScorerCalls], part: int) -> pd.DataFrame:
    """All the scorers' calls on one part, as one table."""
    return _joined([each.parts[part].calls for each in judged])


def usage_of(judged: Sequence[ScorerCalls]) -> Usage:
    """What judging the new outputs and the old took. Their ids are alike, so they are marked."""
    tables = [
        part.made.assign(id="old " + part.made["id"].astype("str")) if is_old else part.made
        for each in judged
        for is_old, part in enumerate(each.parts)
    ]
    return summarize_usage(_joined(tables))


def preview_parts(parts: Sequence[Part], session: Session) -> list[Preview]:
    return preview_works(_by_scorer(parts), session)


def preview_works(works: Sequence[Work], session: Session) -> list[Preview]:
    """What each live judge would be sent, for the new outputs and then the old."""
    previews = []
    for is_old, (scorer, items) in (each for work in works for each in enumerate(work)):
        own = replace(session.on(scorer.dataset), reply_tokens=_reply_tokens(scorer.certificate))
        if preview := scorer.runner.preview(answered(items), own):
            name = preview.judge + (f" on {listed(scorer.criteria, 2)}" if len(works) > 1 else "")
            previews.append(updated(preview, judge=f"{name}, old outputs" if is_old else name))
    return previews


def _reply_tokens(certificate: Certificate | None) -> int | None:
    """The mean length of the judge's replies when it was certified."""
    usage = certificate.usage if certificate else None
    return ceil(usage.output_tokens / usage.calls) if usage and usage.output_tokens else None


def _joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]


def _by_scorer(parts: Sequence[Part]) -> list[Work]:
    by_part = ([(one, setup.labelled.items) for one in own.scorers] for own, setup in parts)
    return list(zip(*by_part, strict=True))


def _judge(work: Work, session: Session) -> ScorerCalls:
    scorer = work[0][0]
    served: set[tuple[str, str]] = set()

    @cache
    def why_uncovered(model: str, member: str) -> str | None:
        served.add((model, member))
        invalidity = scorer.uncovered_models([model], member)
        return invalidity.reason if invalidity else None

    session = session.stopping(
        lambda reply: (
            reply.served_model and why_uncovered(reply.served_model, scorer.runner.author_of(reply))
        )
    )
    judged, unseen = [], {}
    for own, items in work:
        one = grade_answered(own, items, session.on(own.dataset))
        judged.append(one)
        if "served_model" in one.made:  # also of recorded verdicts, which pass no stopping rule
            named = one.made[["served_model", "judge"]].dropna().drop_duplicates()
            served.update(named.itertuples(index=False, name=None))
        unseen = {model: by for model, by in sorted(served) if why_uncovered(model, by)}
        if unseen or one.stopped:
            break
    return ScorerCalls(scorer, judged, unseen)


def _since_gone(certificate: Certificate, damaged: list[Finding]) -> set[str]:
    """Models that a score was refused for, and that a later check of the judge did not meet.

    Their cached replies would otherwise block these items for good.
    """
    stable = (each.run for each in certificate.audits if each.decision == "stable" and each.renews)
    checked = max(stable, default=certificate.run)
    return {
        model
        for score in find_runs(ScoreResult, damaged=damaged)
        for judge in score.result.each_judge
        if score.run.id < checked and judge.fingerprint == certificate.fingerprint
        for model in judge.unseen_models
    }
