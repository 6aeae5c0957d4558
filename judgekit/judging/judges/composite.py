"""What all judges made of judges share: they ask their members, and answer for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from judgekit.judging.backends.protocol import StopRule
from judgekit.judging.judges.protocol import Judged, JudgeRunner, MemberReply, Traits
from judgekit.judging.session import Session
from judgekit.options import CallOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Delivery, Preview, Reply

_MEASURES = ["input_tokens", "output_tokens", "cost", "latency"]


class CompositeRunner(JudgeRunner):
    @property
    def traits(self) -> Traits:
        traits = [member.traits for member in self.members]
        return Traits(
            live=any(each.live for each in traits),
            deterministic=all(each.deterministic or not each.live for each in traits),
            billed=any(each.billed for each in traits),
            reads_files=any(each.reads_files for each in traits),
            reads_rubric=any(each.reads_rubric for each in traits),
            packages=tuple(dict.fromkeys(name for each in traits for name in each.packages)),
        )

    def check(self, items: pd.DataFrame, session: Session) -> None:
        for part in self.parts:
            part.check(items, session)

    def preview(self, items: pd.DataFrame, session: Session) -> Preview | None:
        return self._summed([part.preview(items, session) for part in self.parts])

    def needs_trust(self, options: CallOptions) -> str | None:
        wishes = dict.fromkeys(part.needs_trust(options) for part in self.parts)
        return ", and ".join(filter(None, wishes)) or None

    def _answering(self, session: Session | None) -> object:
        return [part.version(session) for part in self.parts]

    def _ask(self, part: JudgeRunner, items: pd.DataFrame, session: Session) -> Judged:
        rules = tuple(_naming(part, rule) for rule in session.stop_rules)
        judged = part.grade(items, replace(session, stop_rules=rules))
        # A verdict file may speak of more items than these.
        calls, made = (rows[rows["id"].isin(items["id"])] for rows in (judged.calls, judged.made))
        if part.gives_scores and "score" in made:  # these replies were read, and are of use
            scored = made["score"].notna()
            made = made.assign(status=made["status"].astype("str").mask(scored, "ok"))
            made = made.assign(reason=made["reason"].mask(scored)) if "reason" in made else made
        gaps = judged.gaps
        if len(self.members) > 1 and not part.traits.live:
            ids, failed = items["id"], calls["id"][calls["status"] == "error"]
            gaps |= set(ids[ids.isin(failed) | ~ids.isin(calls["id"])])
        if self.traits.live and not part.traits.live:
            # An error would call for another try, and no try fixes a recorded one.
            calls = calls.assign(status=calls["status"].astype("str").replace("error", "invalid"))
        return replace(judged, calls=calls, member_calls=made, gaps=gaps)

    def _concluded(self, rows: Sequence[pd.DataFrame], asked: Sequence[Judged]) -> Judged:
        """The composite's own rows. They carry no cost, which stays with the members' calls."""
        calls = _stacked(rows).drop(columns=_MEASURES, errors="ignore").assign(judge=self.title)
        deliveries = [judged.delivery for judged in asked]
        united = {
            name: tuple(sorted({word for each in deliveries for word in getattr(each, name)}))
            for name in ("left_out", "served_models", "system_fingerprints")
        }
        masked = sum((Counter(each.masked) for each in deliveries), Counter[str]())
        delivery = Delivery.model_validate({**united, "masked": masked})
        stopped = next(filter(None, (judged.stopped for judged in asked)), None)
        gaps = frozenset(id_ for judged in asked for id_ in judged.gaps)
        made = _stacked([judged.made for judged in asked])
        of_members = {
            f"{place}.{within}": own
            for place, judged in enumerate(asked)
            for within, own in judged.of_members.items()
        }
        return Judged(calls, delivery, stopped, made, gaps, of_members)

    def _summed(self, previews: Sequence[Preview | None]) -> Preview | None:
        shown = [preview for preview in previews if preview]
        return updated(Preview.total(shown), judge=self.title) if shown else None


def _naming(part: JudgeRunner, rule: StopRule) -> StopRule:
    """The same rule, told which member gave each reply."""

    def named(reply: Reply) -> str | None:
        return rule(MemberReply.model_validate({**dict(reply), "member": part.author_of(reply)}))

    return named


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
