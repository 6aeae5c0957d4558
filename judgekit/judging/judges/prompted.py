"""Judges items: check, blind, word, call, read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from judgekit.judging.backends.protocol import Cache, Failure, Request
from judgekit.judging.call_plan import Call, CallPlan
from judgekit.judging.tabulation import Tabulation
from judgekit.schema.calling import Delivery, Observer, Preview, Reply
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.judge import Instrument

if TYPE_CHECKING:
    from judgekit.judging.backends.dispatcher import Dispatcher


@dataclass(frozen=True)
class Judged:
    calls: pd.DataFrame
    delivery: Delivery
    stopped: str | None
    """Why the run ended early. The calls that it never made are errors."""


def check_items(instrument: Instrument, items: pd.DataFrame) -> None:
    """Raises `InputError` where these items cannot be put to the judge."""
    rubric = instrument.rubric
    needs = {name: "shows the judge" for name in rubric.show if name not in rubric.optional}
    for check in (check for criterion in rubric.criteria for check in criterion.checks):
        tested = ("output", "reference") if check.needs_reference else ("output",)
        needs = dict.fromkeys(tested, "has a check on") | needs
    present = [str(name) for name in items if items[name].notna().any()]
    for name, use in needs.items():
        if len(items) and name not in present:
            raise InputError(
                f'Rubric {rubric.name} {use} "{name}", but no item has it. The items have '
                f"{name_some(present, 12)}.{did_you_mean(name, present)} Add that column, or use "
                "a rubric that does without it."
            )
    # A template can fail on any real text, which had better happen before the first call.
    next(iter(CallPlan(instrument, items.head(1), seed=0)), None)


def judge_items(
    instrument: Instrument,
    items: pd.DataFrame,
    dispatcher: Dispatcher,
    cache: Cache,
    observer: Observer,
    seed: int,
) -> Judged:
    """A row for each item, criterion, order and repeat, in that order."""
    plan = CallPlan(instrument, items, seed)
    tabulation = Tabulation(plan)
    awaited: dict[int, Call] = {}

    def jobs() -> Iterator[tuple[str, Request]]:
        for index, call in enumerate(plan):
            awaited[index] = call
            yield call.item_id, call.request

    with observer.progress(instrument.judge.title, len(plan)) as advance:

        def receive(index: int, outcome: Reply | Failure, cached: bool) -> None:
            tabulation.add(awaited.pop(index), outcome, cached)
            advance(1)

        stopped = dispatcher.run(jobs(), cache, receive)
    delivery = dispatcher.delivery.model_copy(update={"masked": dict(plan.masked)})
    return Judged(tabulation.table(stopped or "not_called"), delivery, stopped)


def preview(
    instrument: Instrument, items: pd.DataFrame, dispatcher: Dispatcher, cache: Cache, seed: int
) -> Preview:
    """What `judge_items` would send. A call that repeats another counts as cached."""
    plan = CallPlan(instrument, items, seed)
    messages: tuple[dict[str, str], ...] = ()
    cached = input_tokens = 0
    likely_cost: float | None = 0.0
    for call in plan:
        messages = messages or call.request.messages
        if call.is_twin or dispatcher.is_cached(call.item_id, call.request, cache):
            cached += 1
            continue
        tokens, cost = dispatcher.estimate(call.request)
        input_tokens += tokens
        likely_cost = None if likely_cost is None or cost is None else likely_cost + cost
    return Preview(
        judge=instrument.judge.title,
        calls=len(plan),
        cached=cached,
        settled_by_checks=len(plan.settled) * plan.rows_a_verdict,
        input_tokens=input_tokens,
        likely_cost=likely_cost,
        messages=messages,
        masked=dict(plan.masked),
    )
