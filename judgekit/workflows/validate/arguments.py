"""The words with which another command takes up a judge of this validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from judgekit.schema.base import updated
from judgekit.schema.calling import CallOptions
from judgekit.schema.commands import option_words
from judgekit.schema.validation import JudgeResult
from judgekit.workflows.certificates.issue import JudgeUnderTest
from judgekit.workflows.validate.request import ValidateRequest


def with_arguments(
    judges: Sequence[JudgeResult], lineup: Sequence[JudgeUnderTest], request: ValidateRequest
) -> Iterator[JudgeResult]:
    """The lineup has every judge under the first rubric, then under the second, and so on."""
    choices, rubrics = request.choices, [request.sources.rubric, *request.other_rubrics]
    recorded = [
        each.grader.instrument.judge.model for each in lineup[: len(lineup) // len(rubrics)]
    ]
    shared = option_words(
        **choices.gate.model_dump(include={"min", "max"}),
        **choices.model_dump(include={"sampling", "orders", "repeats"}),
        **{name: value for name, value in request.options if value != getattr(CallOptions(), name)},
    )
    for judge, (rubric, name) in zip(
        judges, product(rubrics, request.judges or recorded), strict=True
    ):
        is_spelt = isinstance(name, str | Path) and isinstance(rubric, str | Path | None)
        yield updated(
            judge,
            arguments=replace(request.sources, rubric=rubric).arguments(),
            options=("--judge", str(name), *shared) if is_spelt else None,
        )
