"""A certified judge as a scorer for Inspect."""

import math
from pathlib import Path
from typing import Any

from judgekit.api import load_judge
from judgekit.jobs.serving.verdict import Accept, accepted_labels, chosen_criteria
from judgekit.report.text import safe
from judgekit.schema.errors import InputError, missing_extra
from judgekit.schema.judge import JudgeLike
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import INSUFFICIENT, TEXT_COLUMNS

try:
    from inspect_ai.scorer import CORRECT, INCORRECT, Score, mean, scorer, stderr
except ImportError:
    raise missing_extra("inspect", "The scorer for Inspect") from None


def certified_scorer(
    certificate: str | Path,
    *,
    criterion: str | None = None,
    accept: Accept = None,
    judge: JudgeLike | None = None,
    **calls: Any,
) -> Any:
    """Scores `C` for a pass and `I` for a fail, or an ordinal scale's number.

    A sample on which the judge gives no label is unscored. The sample's target is the
    `reference`, and its metadata gives any other field.
    """
    loaded = load_judge(certificate, judge=judge, **calls)
    if loaded.rubric.mode == "pairwise":
        raise InputError(f"{certificate} certifies a judge of pairs, and a sample has one output.")
    criteria = chosen_criteria(loaded.rubric, criterion)
    is_number = accept is None and [each.kind for each in criteria] == ["ordinal"]
    if not is_number:
        accepted_labels(criteria, accept)  # now, before any sample is paid for

    async def score(state: Any, target: Any) -> Any:
        verdict = await loaded.acall(_item(state, target, loaded.rubric))
        verdict = verdict[criterion] if criterion else verdict
        why = verdict.reasoning or verdict.reason
        told = {
            "explanation": why and safe(why),
            "metadata": {
                "status": verdict.status,
                "label": verdict.label,
                "unmeasured": verdict.unmeasured,
                "needs_review": verdict.needs_review,
            },
        }
        if verdict.status != "ok":
            reason = INSUFFICIENT if verdict.status == INSUFFICIENT else "grader_failed"
            return Score(value=math.nan, reason=reason, **told)
        if is_number:
            return Score(value=verdict.label, **told)
        return Score(value=CORRECT if verdict.passed(accept) else INCORRECT, **told)

    return scorer(metrics=[mean(), stderr()], name=criterion or loaded.rubric.name)(lambda: score)()


def _item(state: Any, target: Any, rubric: Rubric) -> dict[str, object]:
    reads_steps = not {*rubric.reads} <= {*TEXT_COLUMNS, *state.metadata}
    return {
        **({"messages": state.messages} if reads_steps else {}),
        **state.metadata,
        "id": state.sample_id,
        "input": state.input,
        "output": state.output.completion,
        "model": str(state.model),
        **({"reference": " | ".join(target.target)} if target.text else {}),
    }
