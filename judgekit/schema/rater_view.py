"""What a rater is shown, on a sheet and on the page alike."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import DEFAULT_CRITERION

Order = Literal["", "ab", "ba"]

_NO_NAMES = {DEFAULT_CRITERION, "acceptable", "better", "preference", "winner"}
_MEANINGS = {
    "binary": {"pass": "the answer is yes", "fail": "the answer is no"},
    "pairwise": {"a": "output A is better", "tie": "neither is better", "b": "output B is better"},
}
_OFF_SCALE = {
    "insufficient": "what is shown is not enough to decide",
    "ambiguous": "the item can be read in several ways; it is set aside",
    "invalid": "the item is broken; it is set aside",
    "na": "the question does not apply; the item is set aside",
}


@dataclass(frozen=True)
class Text:
    """One blinded field of an item."""

    field: str
    title: str
    text: str


@dataclass(frozen=True)
class LabelChoice:
    label: str
    word: str
    """How it is spelled for the rater."""
    meaning: str = ""
    anchor: str = ""
    on_scale: bool = True


def rater_key(name: str) -> str:
    """One spelling for the names that one person might type."""
    return unicodedata.normalize("NFC", name).casefold().replace("\u2019", "'")


def question_of(criterion: Criterion) -> str:
    """The rubric's question, or a plain one where it has none."""
    if criterion.question.strip():
        return criterion.question
    name = criterion.name.replace("_", " ")
    is_unnamed = name.casefold() in _NO_NAMES
    topic = "" if is_unnamed else f' on "{name}"'
    if criterion.kind == "pairwise":
        return f"Which output is better{topic}?"
    if criterion.kind == "binary":
        return "Is the output acceptable?" if is_unnamed else f"Does the output pass{topic}?"
    if criterion.kind == "ordinal":
        return f"How do you rate the output{topic}?"
    return f"Which label fits the output{topic}?"


def choices_of(criterion: Criterion) -> list[LabelChoice]:
    """Every label that a rater may give, in the order offered."""
    if isinstance(criterion.scale, dict):
        points = sorted(criterion.scale.items())
        scale = [LabelChoice(str(point), str(point), text, text) for point, text in points]
    elif isinstance(criterion.scale, tuple):
        scale = [LabelChoice(label, label) for label in criterion.scale]
    else:
        scale = [
            LabelChoice(label, label.upper() if len(label) == 1 else label, meaning)
            for label, meaning in _MEANINGS[criterion.kind].items()
        ]
    return scale + [
        LabelChoice(label, "n/a" if label == "na" else label, meaning, on_scale=False)
        for label, meaning in _OFF_SCALE.items()
        if label not in criterion.labels
    ]


def guide_of(rubric: Rubric) -> str:
    """What the rubric says beyond its questions."""
    return "\n\n".join(filter(None, (rubric.description.strip(), rubric.instructions.strip())))
