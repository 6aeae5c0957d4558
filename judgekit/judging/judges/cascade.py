"""`cascade/confidence`: a cheap judge decides what it is sure of, and an expensive one the rest."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import pandas as pd

from judgekit.judging.judges.composite import CompositeRunner
from judgekit.judging.judges.protocol import Judged, JudgeRunner
from judgekit.judging.opinions import ERROR, opinion_of
from judgekit.judging.session import Session
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.judge import Escalation, Instrument
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Bools, Floats


class CascadeRunner(CompositeRunner):
    @property
    def anchored_members(self) -> dict[str, JudgeRunner]:
        """Few anchors may reach the second member, though much of tomorrow's traffic does."""
        called = {
            str(place): part for place, part in enumerate(self.parts) if not part.traits.reads_files
        }
        return called | super().anchored_members

    @property
    def _asks_both(self) -> bool:
        return self.asks_every_member and "1" in self.anchored_members

    def grade(self, items: pd.DataFrame, session: Session) -> Judged:
        """An item's rows are those of the member that decided it."""
        cheap, expensive = self.parts
        rule = self.instrument.judge.escalate or Escalation(below=0)
        first = self._ask(cheap, items, session)
        sure = confidence(first.calls, items, cheap.instrument)
        unsure = escalated(sure, items, cheap.instrument.rubric, rule)
        kept = first.calls[~first.calls["id"].isin(items["id"][unsure])]
        asked, rows = [first], [kept.assign(decided_by=cheap.title)]
        if unsure.any() or self._asks_both:
            shown = items if self._asks_both else items[unsure].reset_index(drop=True)
            asked.append(second := self._ask(expensive, shown, session))
            handed_on = second.calls[second.calls["id"].isin(items["id"][unsure])]
            rows.append(handed_on.assign(decided_by=expensive.title))
        judged = self._concluded(rows, asked)
        if not self.asks_every_member:
            return judged
        anchored = self.anchored_members
        own = {str(at): each.calls for at, each in enumerate(asked) if str(at) in anchored}
        return replace(judged, of_members={**own, **judged.of_members})

    def send_ahead(self, items: pd.DataFrame, session: Session) -> None:
        for part in self.parts if self._asks_both else self.parts[:1]:
            part.send_ahead(items, session)

    def preview(self, items: pd.DataFrame, session: Session) -> Preview | None:
        """The calls if every item were escalated, since only the cheap judge's replies can tell."""
        if self._asks_both:
            return super().preview(items, session)
        cheap, expensive = (part.preview(items, session) for part in self.parts)
        return self._summed(
            [
                cheap,
                expensive and updated(expensive, if_escalated=expensive.calls - expensive.cached),
            ]
        )


def confidence(calls: pd.DataFrame, items: pd.DataFrame, instrument: Instrument) -> Floats:
    """A judge's confidence on each item's least sure criterion; -1 where it has no verdict.

    An item is not escalated for a call that failed, which is tried again, nor against a check.
    """
    criteria, ids = instrument.rubric.criteria, items["id"]
    sure = []
    for criterion in criteria:
        opinion = opinion_of(calls, ids, criterion, instrument.pass_mark)
        own = calls[calls["criterion"] == criterion.name]
        checked = ids.isin(own["id"][own["source"] == "check"]) if "source" in own else False
        stays = (opinion.status == ERROR) | checked
        sure.append(np.where(stays, np.inf, np.nan_to_num(opinion.confidence, nan=-1.0)))
    least: Floats = np.min(sure, axis=0)
    return least


def escalated(sure: Floats, items: pd.DataFrame, rubric: Rubric, rule: Escalation) -> Bools:
    unsure, tied = sure < rule.below, sure == rule.below
    unsure[tied] = tie_breaks(items, np.flatnonzero(tied), rubric) < rule.ties
    return unsure


def tie_breaks(items: pd.DataFrame, rows: np.ndarray, rubric: Rubric) -> Floats:
    """For these rows, a number from 0 to 1 that follows from the text shown, or else the id."""
    columns = [items[name].array for name in rubric.show if name in items]
    ids = items["id"].array

    def keys() -> Iterator[bytes]:
        for row in rows.tolist():
            texts = [text for column in columns if isinstance(text := column[row], str) and text]
            yield "\n".join(texts or [ids[row]]).encode(errors="replace")

    hashes = (int.from_bytes(blake2b(key, digest_size=6).digest()) for key in keys())
    return np.fromiter(hashes, np.float64, len(rows)) / 2**48
