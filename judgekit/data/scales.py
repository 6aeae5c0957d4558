"""The rubric of recorded labels that come without one."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from judgekit.schema.errors import InputError, invalid_fields, name_some
from judgekit.schema.rubric import Criterion
from judgekit.schema.words import plain_word, read_label

_MOST_CATEGORIES = 20
_MOST_POINTS = 101
_NO_LABEL = ("", "error", "nan", "null", "-")
_INTEGER = re.compile(r"-?[0-9]{1,6}")
_FORMS = "binary, pairwise, a range such as 1-5, or a list such as low,mid,high"


def read_scale(text: str, name: str) -> Criterion:
    """`binary`, `pairwise`, `1-5`, `low,mid,high`, or words for labels: `1=a,2=b,0=tie`."""
    text = text.strip()
    span = re.fullmatch(r"(-?\d{1,6})\s*(?:-|\.\.|to)\s*(-?\d{1,6})", text)
    entries = [entry.strip() for entry in text.split(",")]
    fields: dict[str, object]
    if text.lower() in ("binary", "pairwise"):
        fields = {"scale": text.lower()}
    elif span and 0 < int(span[2]) - int(span[1]) < _MOST_POINTS:
        fields = {"scale": _points(int(span[1]), int(span[2]))}
    elif all(entry.count("=") == 1 for entry in entries):
        words = {word.strip(): label.strip() for word, label in (e.split("=") for e in entries)}
        fields = {"scale": "pairwise" if "a" in words.values() else "binary", "words": words}
    elif len(entries) > 1:
        numbered = all(_INTEGER.fullmatch(entry) for entry in entries)
        fields = {"scale": dict.fromkeys(map(int, entries), "") if numbered else entries}
    else:
        raise InputError(f'--scale: "{text}" is not a scale. Write {_FORMS}.')
    return _checked("--scale", {"name": name, **fields})


def _checked(where: str, fields: Mapping[str, object]) -> Criterion:
    try:
        return Criterion.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(where, error) from None


def infer_scale(
    name: str, human: Mapping[str, int], judged: Mapping[str, int], pairs: bool, where: str
) -> Criterion:
    """The scale that explains most of the labels, given how often each was written.

    The humans' labels decide, since a judge's may be noise. A stray label does not widen the
    scale: it is reported with its row when the labels are read.
    """
    judged = _on_some_scale(judged)
    seen = _on_some_scale(human) or judged
    numbers = Counter({word: count for word, count in seen.items() if _INTEGER.fullmatch(word)})
    if not seen:
        return Criterion(name=name, scale="pairwise" if pairs else "binary")
    if numbers.total() > seen.total() / 2:
        return _numbered(name, [*map(int, numbers)], judged, where)
    for criterion in (Criterion(name=name), Criterion(name=name, scale="pairwise")):
        fitting = sum(count for word, count in seen.items() if read_label(word, criterion))
        if fitting > seen.total() / 2:
            return criterion
    words = sorted(seen if len(seen) > 1 else seen + judged)
    if not 1 < len(words) <= _MOST_CATEGORIES or any(re.fullmatch(r"[-\d.,%]+", w) for w in words):
        raise InputError(
            f'{where}: no scale fits the labels of "{name}" ({name_some(w[:30] for w in words)}). '
            f"Use whole numbers or a few words, and give a rubric or --scale: {_FORMS}."
        )
    return _checked(where, {"name": name, "scale": words})


def describe(criteria: Sequence[Criterion]) -> str:
    """`fluency, coherence: ordinal, 1 to 5; correct: binary`."""
    by_scale: dict[str, list[str]] = {}
    for criterion in criteria:
        labels = criterion.labels
        extent = f"{labels[0]} to {labels[-1]}" if criterion.kind == "ordinal" else "/".join(labels)
        by_scale.setdefault(f"{criterion.kind}, {extent}", []).append(criterion.name)
    return "; ".join(f"{', '.join(names)} ({scale})" for scale, names in by_scale.items())


def _on_some_scale(counts: Mapping[str, int]) -> Counter[str]:
    """By plain spelling, without blanks and the words that every scale has."""
    words: Counter[str] = Counter()
    for text, count in counts.items():
        word = plain_word(text)
        if word not in _NO_LABEL and read_label(word, Criterion()) in (None, "pass", "fail"):
            words[word] += count
    return words


def _numbered(name: str, numbers: list[int], judged: Counter[str], where: str) -> Criterion:
    others = {int(word): count for word, count in judged.items() if _INTEGER.fullmatch(word)}
    beyond_binary = sum(count for number, count in others.items() if number not in (0, 1))
    if set(numbers) <= {0, 1} and beyond_binary <= judged.total() / 10:
        return Criterion(name=name)
    points = {*numbers, *(number for number in others if 0 <= number <= 10)}
    if len(points) < 3 or max(points) - min(points) >= _MOST_POINTS:
        raise InputError(
            f'{where}: the labels of "{name}" are {name_some(sorted(points), 8)}, which do not '
            "show their scale. Give it, as in --scale 1-5, --scale 1=fail,2=pass or --scale 1=a,2=b"
        )
    return Criterion(name=name, scale=_points(min(points), max(points)))


def _points(lowest: int, highest: int) -> dict[int, str]:
    return dict.fromkeys(range(lowest, highest + 1), "")
