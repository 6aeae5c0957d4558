"""Which kind of judge a model's name stands for."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from judgekit.judging.judges.cascade import CascadeRunner
from judgekit.judging.judges.fitted import FittedRunner
from judgekit.judging.judges.function import FunctionRunner
from judgekit.judging.judges.hosted import HostedRunner
from judgekit.judging.judges.local import LocalRunner
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.recorded import RecordedRunner
from judgekit.options import CallOptions
from judgekit.schema.base import updated
from judgekit.schema.choices import Orders
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Instrument, Judge, Prompt
from judgekit.schema.rubric import Rubric

KINDS: dict[str, type[JudgeRunner]] = {
    "local/": LocalRunner,
    "python:": FunctionRunner,
    "recorded/": RecordedRunner,
    "fitted/": FittedRunner,
    "panel/": FittedRunner,
    "cascade/": CascadeRunner,
}
"""By the prefix of the name. Any other name is one of litellm's."""


def kind_of(judge: Judge) -> type[JudgeRunner]:
    found = (kind for prefix, kind in KINDS.items() if judge.model.startswith(prefix))
    return next(found, HostedRunner)


def build_instrument(
    judge: Judge,
    rubric: Rubric,
    orders: Orders = "both",
    repeats: int = 1,
    threshold: float | str | None = None,
) -> Instrument:
    """A judge together with every word that it will be sent."""
    judge = _with_defaults(judge)
    instrument = Instrument(
        judge=judge,
        rubric=rubric,
        prompts=_prompts(judge, rubric),
        orders=orders if rubric.mode == "pairwise" else "both",
        repeats=repeats,
        threshold=threshold,
    )
    may_be_read = rubric.left_out or any(one.kind == "binary" for one in rubric.criteria)
    if instrument.pass_mark is not None and not may_be_read:
        raise InputError(
            f"A threshold reads a judge's numbers as pass or fail, but {rubric.name} has no "
            "pass/fail criterion. Leave the threshold out; `judgekit improve` can remap a scale."
        )
    return instrument


def _with_defaults(judge: Judge) -> Judge:
    members = tuple(map(_with_defaults, judge.members))
    return kind_of(judge).with_defaults(updated(judge, members=members))


def _prompts(judge: Judge, rubric: Rubric) -> tuple[Prompt, ...]:
    of_members = (
        updated(prompt, member=(place, *prompt.member))
        for place, member in enumerate(judge.members)
        for prompt in _prompts(member, rubric)
    )
    return (*kind_of(judge).write_prompts(judge, rubric), *of_members)


def runner_for(instrument: Instrument, function: Callable[..., Any] | None = None) -> JudgeRunner:
    members = [runner_for(member) for member in instrument.members]
    titles = Counter(member.title for member in members)
    named = (
        replace(member, title=f"{member.title} #{place}") if titles[member.title] > 1 else member
        for place, member in enumerate(members, 1)
    )
    kind = kind_of(instrument.judge)
    return kind(instrument, instrument.judge.title, function, members=tuple(named))


def made_of(model: str, members: Sequence[JudgeRunner], **settings: object) -> JudgeRunner:
    """A judge made of these, which share a rubric, and keep any function that they were given."""
    described = [member.instrument.judge for member in members]
    judge = Judge.model_validate({"model": model, "members": described, **settings})
    first = members[0].instrument
    instrument = build_instrument(judge, first.rubric, first.orders, first.repeats)
    whole = runner_for(with_members(instrument, [member.instrument for member in members]))
    named = (replace(own, title=its.title) for own, its in zip(members, whole.members, strict=True))
    return replace(whole, members=tuple(named)).after(*(each.replies_since for each in members))


def under_rubric(runner: JudgeRunner, rubric: Rubric) -> JudgeRunner:
    old = runner.instrument
    new = build_instrument(old.judge, rubric, old.orders, old.repeats, old.threshold)
    return replace(runner, instrument=new)


def with_members(instrument: Instrument, members: Sequence[Instrument]) -> Instrument:
    """A judge made of judges, each worded as it is here."""
    prompts = (
        updated(prompt, member=(place, *prompt.member))
        for place, member in enumerate(members)
        for prompt in member.prompts
    )
    judge = updated(instrument.judge, members=tuple(member.judge for member in members))
    return updated(instrument, judge=judge, prompts=tuple(prompts))


def with_certified_wording(instrument: Instrument, certified: Instrument) -> Instrument:
    """An upgrade may word prompts anew; what was certified keeps its wording."""
    same_rubric = updated(certified, rubric=instrument.rubric).fingerprint == certified.fingerprint
    if same_rubric and _kinds(instrument.judge) == _kinds(certified.judge):
        return updated(instrument, prompts=certified.prompts)
    return instrument


def _kinds(judge: Judge) -> list[object]:
    return [kind_of(judge), *map(_kinds, judge.members)]


def reached_by(judge: Judge, options: CallOptions) -> Judge:
    members = tuple(reached_by(member, options) for member in judge.members)
    return kind_of(judge).reached_by(updated(judge, members=members), options)
