"""`cascade/confidence`: a cheap judge decides what it is sure of, and an expensive one the rest."""

from collections.abc import Iterator
from hashlib import blake2b

import numpy as np
import pandas as pd

from judgekit.judging.judges.composite import CompositeRunner
from judgekit.judging.judges.protocol import Judged
from judgekit.judging.opinions import ERROR, opinion_of
from judgekit.judging.session import Session
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.judge import Escalation, Instrument
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Bools, Floats


class CascadeRunner(CompositeRunner):
    def grade(self, items: pd.DataFrame, session: Session) -> Judged:
        """An item's rows are those of the member that decided it."""
        cheap, expensive = self.parts
        rule = self.instrument.judge.escalate or Escalation(below=0)
        first = self._ask(cheap, items, session)
        sure = confidence(first.calls, items, cheap.instrument)
        unsure = escalated(sure, items, cheap.instrument.rubric, rule)
        kept = first.calls[~first.calls["id"].isin(items["id"][unsure])]
        asked, rows = [first], [kept.assign(decided_by=cheap.title)]
        if unsure.any():
            asked.append(self._ask(expensive, items[unsure].reset_index(drop=True), session))
            rows.append(asked[1].calls.assign(decided_by=expensive.title))
        return self._concluded(rows, asked)

    def send_ahead(self, items: pd.DataFrame, session: Session) -> None:
        self.parts[0].send_ahead(items, session)

    def preview(self, items: pd.DataFrame, session: Session) -> Preview | None:
        """The calls if every item were escalated, since only the cheap judge's replies can tell."""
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
