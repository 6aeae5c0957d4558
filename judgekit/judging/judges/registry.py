"""Which kind of judge a model's name stands for."""

from collections.abc import Callable
from typing import Any

from judgekit.judging.judges.function import FunctionJudge
from judgekit.judging.judges.hosted import HostedJudge
from judgekit.judging.judges.local import LocalJudge
from judgekit.judging.judges.protocol import Grader
from judgekit.judging.judges.recorded import RecordedJudge
from judgekit.schema.base import updated
from judgekit.schema.calling import CallOptions
from judgekit.schema.judge import Instrument, Judge, Orders
from judgekit.schema.rubric import Rubric

KINDS: dict[str, type[Grader]] = {
    "local/": LocalJudge,
    "python:": FunctionJudge,
    "recorded/": RecordedJudge,
}
"""By the prefix of the name. Any other name is one of litellm's."""


def kind_of(judge: Judge) -> type[Grader]:
    found = (kind for prefix, kind in KINDS.items() if judge.model.startswith(prefix))
    return next(found, HostedJudge)


def build_instrument(
    judge: Judge, rubric: Rubric, orders: Orders = "both", repeats: int = 1
) -> Instrument:
    """A judge together with every word that it will be sent."""
    return Instrument(
        judge=judge,
        rubric=rubric,
        prompts=kind_of(judge).write_prompts(judge, rubric),
        orders=orders if rubric.mode == "pairwise" else "both",
        repeats=repeats,
    )


def grader_for(instrument: Instrument, function: Callable[..., Any] | None = None) -> Grader:
    return kind_of(instrument.judge)(instrument, instrument.judge.title, function)


def with_certified_wording(instrument: Instrument, certified: Instrument) -> Instrument:
    """An upgrade may word prompts anew; what was certified keeps its wording."""
    same_rubric = updated(certified, rubric=instrument.rubric).fingerprint == certified.fingerprint
    if same_rubric and kind_of(instrument.judge) is kind_of(certified.judge):
        return updated(instrument, prompts=certified.prompts)
    return instrument


def reached_by(judge: Judge, options: CallOptions) -> Judge:
    return kind_of(judge).reached_by(judge, options)
