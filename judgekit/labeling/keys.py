"""The rubric as the page shows it, with a key for every label."""

import string
from dataclasses import asdict
from typing import Any

from judgekit.schema.rater_view import LabelChoice, choices_of, guide_of, question_of
from judgekit.schema.rubric import Criterion, Rubric

_OFF_SCALE = {"insufficient": "i", "ambiguous": "m", "invalid": "x", "na": "-"}
# Those above are left out, and so are the page's own: j, k, n, u and v.
_SPARE = "1234567890qwertyopasdfghlzcb"


def describe_rubric(rubric: Rubric) -> dict[str, Any]:
    criteria = [
        {"name": each.name, "question": question_of(each), "choices": _with_keys(each)}
        for each in rubric.criteria
    ]
    return {"name": rubric.name, "description": guide_of(rubric), "criteria": criteria}


def _with_keys(criterion: Criterion) -> list[dict[str, Any]]:
    choices = choices_of(criterion)
    keys = _OFF_SCALE | _scale_keys([choice for choice in choices if choice.on_scale])
    return [asdict(choice) | {"key": keys[choice.label]} for choice in choices]


def _scale_keys(scale: list[LabelChoice]) -> dict[str, str]:
    """Initials where they tell the labels apart. Else a digit is its own key, and others follow."""
    initials = {choice.label: choice.label[:1].lower() for choice in scale}
    if len(set(initials.values()) & set(_SPARE)) == len(scale):
        return initials
    digits = set(initials) & set(string.digits)
    spare = (key for key in _SPARE if key not in digits)
    return {label: label if label in digits else next(spare, "") for label in initials}
