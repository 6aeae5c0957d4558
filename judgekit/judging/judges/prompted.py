"""A judge that is sent prompts: check, blind, word, call, read."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from judgekit.judging.backends.dispatcher import Dispatcher
from judgekit.judging.backends.protocol import Backend, Failure, Request
from judgekit.judging.call_plan import Call, CallPlan, Items
from judgekit.judging.judges.protocol import Judged, JudgeRunner, Recalled
from judgekit.judging.scores import apply_threshold, threshold_columns
from judgekit.judging.session import Session
from judgekit.judging.sight import Sight
from judgekit.judging.tabulation import CallColumns, Tabulation
from judgekit.judging.unusable import FirstReplies, explain, why_unusable
from judgekit.schema.base import updated
from judgekit.schema.calling import Delivery, Preview, Reply
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.rubric import Rubric


class PromptedRunner(JudgeRunner):
    """A kind of it says how its prompts are worded, and which back end carries them."""

    bare_replies = True
    """Whether a reply that is only a label counts."""

    @abstractmethod
    def connect(self, session: Session) -> Backend: ...

    @property
    def why_no_images(self) -> str | None:
        """The way out, where it cannot be shown an image."""
        return "It reads only text. Choose a remote judge that takes images."

    def check(self, items: pd.DataFrame, session: Session) -> None:
        rubric = self.instrument.rubric
        if session.dataset:
            for name in rubric.reads:
                if refusal := session.dataset.unread.get(name):
                    raise InputError(refusal)
        _check_fields(rubric, items)
        with_images = self._sight(session).check(items.filter(["id", *rubric.show]))
        # A template can fail on any real text, which had better happen before the first call.
        next(iter(self._plan(items.head(1), session)), None)
        if with_images.any():
            deque(self._plan(items[with_images], session), maxlen=0)
        if not session.dry_run:
            self._dispatcher(session).backend.check()

    def grade(self, items: pd.DataFrame, session: Session) -> Judged:
        """A row for each item, criterion, order and repeat, in that order."""
        plan = self._plan(items, session)
        tabulation, stopped = self._call(plan, session)
        calls = apply_threshold(tabulation.table(self.title), self.instrument.pass_mark)
        delivery = updated(self._dispatcher(session).delivery, masked=dict(plan.masked))
        return Judged(calls, delivery, stopped)

    def grade_one(self, item: Mapping[str, str], session: Session) -> CallColumns:
        plan = self._plan({name: [text] for name, text in item.items()}, session)
        tabulation, _ = self._call(plan, session)
        return threshold_columns(tabulation.columns(), self.instrument.pass_mark)

    def send_ahead(self, items: pd.DataFrame, session: Session) -> None:
        if session.options.batch and self.traits.billed:
            plan = self._plan(items, session)
            jobs = ((call.item_id, call.request) for call in plan)
            cache, rules = session.cache(self.replies_since), session.stop_rules
            self._dispatcher(session).run(
                jobs, cache, lambda *_: None, rules, ahead=True, oldest=self.oldest_reply
            )

    def recall(self, items: pd.DataFrame, session: Session) -> Recalled | None:
        dispatcher, cache = self._dispatcher(session), session.cache(self.replies_since)
        plan, keys = self._plan(items, session), set()
        tabulation = Tabulation(plan, self.bare_replies, self.reads_scores)
        for call in plan if dispatcher.backend.cacheable else ():
            reply = dispatcher.cached(call.item_id, call.request, cache, self.oldest_reply)
            if reply and reply.is_before(session.started):
                tabulation.add(call, reply, cached=True)
                keys.add(dispatcher.backend.key(call.request))
        if not keys:
            return None
        tabulation.close("not_called")
        calls = apply_threshold(tabulation.table(self.title), self.instrument.pass_mark)
        return Recalled(calls[calls["cached"]], cache, keys)

    def _plan(self, items: Items, session: Session) -> CallPlan:
        return CallPlan(self.instrument, items, session.options.seed, self._sight(session))

    def _sight(self, session: Session) -> Sight:
        media = session.media or (session.dataset.media if session.dataset else {})
        return Sight(self.title, media, lambda: self.why_no_images)

    def _call(self, plan: CallPlan, session: Session) -> tuple[Tabulation, str | None]:
        """The outcomes, and why the run ended early, if it did."""
        dispatcher = self._dispatcher(session)
        tabulation = Tabulation(plan, self.bare_replies, self.reads_scores)
        awaited: dict[int, Call] = {}
        first = FirstReplies(plan.shape[0])

        def jobs() -> Iterator[tuple[str, Request]]:
            for index, call in enumerate(plan):
                awaited[index] = call
                first.expect(call)
                yield call.item_id, call.request

        with session.observer.progress(self.instrument.judge.title, len(plan)) as advance:

            def receive(index: int, outcome: Reply | Failure, cached: bool) -> None:
                call = awaited.pop(index)
                tabulation.add(call, outcome, cached)
                if first.watches(call) and (
                    cause := self._fixable_cause(outcome, call.request, session)
                ):
                    first.add(cause)
                advance(1)

            cache = session.cache(self.replies_since)
            rules = session.stopping(lambda _: "unusable" if first.failing() else None).stop_rules
            stopped = dispatcher.run(jobs(), cache, receive, rules, oldest=self.oldest_reply)
        if failing := first.failing():
            cause, share = failing
            raise InputError(
                f"{self.title} was stopped early, for a setting and not for its judgement: {share} "
                f"{explain(cause, self._fix(cause, dispatcher.delivery))}"
            )
        tabulation.close(stopped or "not_called")
        return tabulation, stopped

    def preview(self, items: pd.DataFrame, session: Session) -> Preview:
        """A call that repeats another counts as cached."""
        plan = self._plan(items, session)
        dispatcher, cache = self._dispatcher(session), session.cache(self.replies_since)
        messages: tuple[dict[str, str], ...] = ()
        cached = input_tokens = 0
        likely_cost: float | None = 0.0
        for call in plan:
            messages = messages or call.request.messages
            if call.is_twin or dispatcher.cached(
                call.item_id, call.request, cache, self.oldest_reply
            ):
                cached += 1
                continue
            request = replace(call.request, reply_tokens=session.reply_tokens)
            tokens, cost = dispatcher.backend.estimate(request)
            input_tokens += tokens
            likely_cost = None if likely_cost is None or cost is None else likely_cost + cost
        return Preview(
            judge=self.title,
            calls=len(plan),
            cached=cached,
            settled_by_checks=len(plan.settled) * plan.rows_a_verdict,
            input_tokens=input_tokens,
            likely_cost=likely_cost,
            messages=messages,
            masked=dict(plan.masked),
        )

    def findings(self, judged: Judged) -> Iterator[Finding]:
        asked_for_json = not self.bare_replies and not self.instrument.rubric.verdict_pattern
        fix = partial(self._fix, delivery=judged.delivery)
        if why := why_unusable(judged.calls, asked_for_json, fix):
            yield updated(Finding.warning("unusable_replies", why), judge=self.title)

    def _fixable_cause(
        self, outcome: Reply | Failure, request: Request, session: Session
    ) -> str | None:
        """Why a reply is unusable, where a setting would fix that."""
        return None

    def _fix(self, cause: str, delivery: Delivery) -> str | None:
        """This kind of judge's advice, if any, for replies that are unusable for this cause."""
        return None

    def _dispatcher(self, session: Session) -> Dispatcher:
        judge = self.instrument.judge
        key = judge.model_dump_json(), id(self.function), session.options.batch
        return session.dispatcher(key, judge.title, lambda: self.connect(session))


def needed_fields(rubric: Rubric) -> dict[str, str]:
    """The fields without which no item can be judged, and what the rubric does with each."""
    needs = {name: "shows the judge" for name in rubric.show if name not in rubric.optional}
    for check in (check for criterion in rubric.criteria for check in criterion.checks):
        needs = dict.fromkeys(check.fields, "has a check on") | needs
    return needs


def _check_fields(rubric: Rubric, items: pd.DataFrame) -> None:
    present = [str(name) for name in items if items[name].notna().any()]
    for name, use in needed_fields(rubric).items():
        if len(items) and name not in present:
            raise InputError(
                f'Rubric {rubric.name} {use} "{name}", but no item has it. The items have '
                f"{name_some(present, 12)}.{did_you_mean(name, present)} Add that column, or use "
                "a rubric that does without it."
            )
