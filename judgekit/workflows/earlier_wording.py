"""A judge that the first release has asked keeps that release's wording.

New wording would make it a new judge: its replies would be paid for again, and its certificates,
drifts and looks at the labels forgotten.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from judgekit.judging.judges.registry import as_first_released, with_certified_wording, with_members
from judgekit.schema.base import updated
from judgekit.schema.calling import Reply
from judgekit.schema.judge import Instrument, Judge
from judgekit.store.certificates import certificates_of, read_certificate
from judgekit.store.ledger import read_ledger

_MOST_UNFINISHED = 0.1  # the default gate's cap on unanswered items


@dataclass(frozen=True)
class EarlierUse:
    certificate: Path
    """Where the judge's certificate is, or would be."""
    cached_replies: Callable[[Instrument], list[Reply]]

    def instrument(self, described: Judge, today: Instrument) -> Instrument:
        """`described` is the judge as its user wrote it, without today's defaults."""
        if self.certificate.is_file():
            certified = read_certificate(self.certificate).instrument
            capped = updated(today, judge=described.capped_like(certified.judge))
            if (
                same := with_certified_wording(capped, certified)
            ).fingerprint == certified.fingerprint:
                return same
        return self._as_used(described, today)

    def _as_used(self, described: Judge, today: Instrument) -> Instrument:
        if today.members:
            first = with_members(today, [*map(self._as_used, described.members, today.members)])
        else:
            first = as_first_released(described, today)
        if first.fingerprint == today.fingerprint or self._is_certified(today):
            return today
        if self._is_certified(first):
            return first
        ledger = read_ledger()
        tried = {attempt.fingerprint for attempt in ledger.attempts} | ledger.drifts.keys()
        if today.fingerprint in tried:
            return today
        if today.members:
            return first
        if replies := self.cached_replies(first):
            # Cut off or refused, they show only that the old request does not work.
            unfinished = sum(
                reply.finish_reason in ("length", "refusal", "content_filter") for reply in replies
            )
            return first if unfinished <= _MOST_UNFINISHED * len(replies) else today
        return first if first.fingerprint in tried else today

    def _is_certified(self, instrument: Instrument) -> bool:
        return bool(certificates_of(instrument.fingerprint, self.certificate))
