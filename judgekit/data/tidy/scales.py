"""A criterion's scale without a rubric: as `--scale` gives it, or as the labels show it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from pydantic import ValidationError

from judgekit.data.advice import AmbiguousInputError, Suggestion
from judgekit.data.tidy.labels import NO_VALUE
from judgekit.schema.errors import InputError, invalid_fields, name_some
from judgekit.schema.label_words import OPPOSITES, neutral_word, plain_word, read_label
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import DEFAULT_CRITERION

_MOST_CATEGORIES = 20
_MOST_POINTS = 101
_HIGHEST_SHORT_SCALE = 3
NONE = "none"
"""How Python writes a gap, and also a usual name for a category."""
_NO_LABEL = {*NO_VALUE} - {NONE}
_SETTINGS = {"better": ("higher", "lower", "unknown"), "verdicts": ("reversed",)}
# Beside its opposite, the word for a status is a label.
_NOT_THAT = {
    "error": ("no error", "no errors", "not error", "non error", "noerror", "error free"),
    "invalid": ("valid",),
    "ambiguous": ("unambiguous", "not ambiguous", "clear"),
    "insufficient": ("sufficient",),
}
_FINE = ("ok", "correct", "success")  # from a judge, `error` beside these may be a failed call
_INTEGER = re.compile(r"-?[0-9]{1,6}")
_FORMS = "binary, pairwise, a range such as 1-5, or a list such as low,mid,high"


class NoScaleError(InputError):
    """The labels are too many, or too few, to show their scale."""


def read_scale(text: str, name: str, inferred: Callable[[], Criterion] = Criterion) -> Criterion:
    """`binary`, `pairwise`, `1-5` or `low,mid,high`, and what words mean: `99=na`, `1=a,2=b`.

    `better=lower` and `verdicts=reversed` may follow. Alone, they keep the `inferred` scale.
    """
    entries = [entry.strip() for entry in text.split(",") if entry.strip()]
    meanings = [entry.rpartition("=") for entry in entries if "=" in entry]
    words = {word.strip(): label.strip() for word, _, label in meanings}
    if len(words) < len(meanings):
        raise InputError(f'--scale: "{text.strip()}" gives a word two meanings. Keep one.')
    settings = {key: words.pop(key) for key, own in _SETTINGS.items() if words.get(key) in own}
    labels = [entry for entry in entries if "=" not in entry]
    span = re.fullmatch(r"(-?\d{1,6})\s*(?:-|\.\.|to)\s*(-?\d{1,6})", ",".join(labels))
    scale: object
    if not (labels or words):
        return _checked("--scale", inferred().model_dump() | {"name": name} | settings)
    if not labels:
        scale = "pairwise" if {"a", "b"} & {*words.values()} else "binary"
    elif ",".join(labels).lower() in ("binary", "pairwise"):
        scale = labels[0].lower()
    elif span and 0 < int(span[2]) - int(span[1]) < _MOST_POINTS:
        scale = _points(int(span[1]), int(span[2]))
    elif len(labels) > 1:
        numbered = all(_INTEGER.fullmatch(label) for label in labels)
        scale = dict.fromkeys(map(int, labels), "") if numbered else labels
    else:
        raise InputError(
            f'--scale: "{text.strip()}" is not a scale. Write {_FORMS}. If low is good, add '
            "better=lower after a comma."
        )
    for word, label in [*words.items()] if scale == "binary" else ():
        other = {"pass": "fail", "fail": "pass"}.get(label)
        is_turned = other == read_label(word, Criterion())
        if (usual := neutral_word(word)) and other and is_turned and other not in words.values():
            words.setdefault(OPPOSITES[usual], other)  # else `yes=fail` would fail everything
    return _checked("--scale", {"name": name, "scale": scale, "words": words, **settings})


def says_direction(scale: str) -> bool:
    """Any scale does: pass, or else the top, is good unless it says otherwise."""
    return "".join(scale.split()).strip(",") not in ("", "verdicts=reversed")


def split_scales(text: str | None, names: Sequence[str]) -> dict[str, str]:
    """By criterion, its part of `NAME:SCALE;NAME:SCALE`. A part without a name is for the rest."""
    known, found = {plain_word(name): name for name in names}, dict[str | None, str]()
    for part in filter(str.strip, (text or "").split(";")):
        prefixes = (part[: colon.start()] for colon in re.finditer(":", part))
        prefix = next((each for each in prefixes if plain_word(each) in known), None)
        if prefix is None and re.match(r"[^,=:]+:[^:]*$", part):
            given = part.partition(":")[0].strip()
            raise InputError(f'--scale: "{given}" is no criterion. Choose from {name_some(names)}.')
        name = None if prefix is None else known[plain_word(prefix)]
        if name in found:
            raise InputError(f"--scale gives {name or 'every criterion'} two scales. Keep one.")
        found[name] = part if prefix is None else part[len(prefix) + 1 :]
    return {name: own for name in names if (own := found.get(name) or found.get(None))}


def given_scales(text: str | None) -> list[Criterion]:
    """The labels that `--scale` lists, before the criteria are known. Faults are reported then."""
    found = []
    for part in filter(str.strip, (text or "").split(";")):
        scale = re.sub(r"^[^,=]+:(?=[^:]*$)", "", part)
        if not re.fullmatch(rf"(\s*({'|'.join(_SETTINGS)})\s*=[^,]*,?)+", scale):
            with suppress(InputError):
                found.append(read_scale(scale, DEFAULT_CRITERION))
    return found


def join_scales(scales: Mapping[str, str], names: Sequence[str]) -> str:
    """What `split_scales` reads as these."""
    if len(scales) == len(names) and len(distinct := {*scales.values()}) == 1:
        return distinct.pop()
    return ";".join(f"{name}:{scale}" for name, scale in scales.items())


def spell_scale(criterion: Criterion) -> str:
    """What `read_scale` reads as this criterion's scale and words."""
    labels = criterion.labels
    scale = criterion.scale if isinstance(criterion.scale, str) else ",".join(labels)
    if criterion.kind == "ordinal" and int(labels[-1]) - int(labels[0]) == len(labels) - 1:
        scale = f"{labels[0]}-{labels[-1]}"
    said = criterion.words | criterion.model_dump(include={*_SETTINGS}, exclude_defaults=True)
    return ",".join([scale, *(f"{word}={label}" for word, label in said.items())])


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
    rated = _on_some_scale(human)
    if words := _status_pair(human, _FINE) or ({} if rated else _status_pair(judged)):
        return Criterion(name=name, words=words)
    judged = _on_some_scale(judged)
    failed = judged.pop("error", 0)  # a rater makes no call, so only a judge's can be a status
    seen = rated or judged.copy()
    if "error" in seen:
        judged["error"] = failed
    numbers = Counter({word: count for word, count in seen.items() if _INTEGER.fullmatch(word)})
    nones = seen.pop(NONE, 0)
    if not seen:
        return Criterion(name=name, scale="pairwise" if pairs else "binary")
    if numbers.total() > seen.total() / 2:
        return _numbered(name, [*map(int, numbers)], judged, where)
    for criterion in (Criterion(name=name), Criterion(name=name, scale="pairwise")):
        fitting = sum(count for word, count in seen.items() if read_label(word, criterion))
        if fitting > seen.total() / 2 and not (len(seen) == 1 and nones and judged[NONE]):
            return criterion
    seen += {NONE: nones}
    found = sorted(seen if len(seen) > 1 else seen + judged)
    if not 1 < len(found) <= _MOST_CATEGORIES or any(re.fullmatch(r"[-\d.,%]+", w) for w in found):
        raise NoScaleError(
            f'{where}: no scale fits the labels of "{name}" ({name_some(w[:30] for w in found)}). '
            f"Use whole numbers or a few words, and give a rubric or --scale: {_FORMS}."
            + ("" if human else " If a judge's scores stand for pass or fail, give --threshold X.")
        )
    return _checked(where, {"name": name, "scale": found})


def _status_pair(counts: Mapping[str, int], fine: Sequence[str] = ()) -> dict[str, str]:
    """What the words mean, where they are only such as `error` and `no_error`."""
    written = {plain_word(text) for text in counts} - {*NO_VALUE}
    for status, opposites in _NOT_THAT.items():
        others = [word for word in written - {status} if _on_some_scale({word: 1})]
        known = (*opposites, *(fine if status == "error" else ()))
        is_opposite = (word.replace("-", " ") in known for word in others)
        if status in written and others and all(is_opposite):
            return {status: "fail"} | dict.fromkeys(sorted(others), "pass")
    return {}


def describe(criteria: Sequence[Criterion]) -> str:
    """`fluency, coherence: ordinal, 1 to 5; correct: binary`."""
    by_scale: dict[str, list[str]] = {}
    for criterion in criteria:
        labels = criterion.labels
        extent = f"{labels[0]} to {labels[-1]}" if criterion.kind == "ordinal" else "/".join(labels)
        by_scale.setdefault(f"{criterion.kind}, {extent}", []).append(criterion.name)
    return "; ".join(f"{', '.join(names)} ({scale})" for scale, names in by_scale.items())


def _on_some_scale(counts: Mapping[str, int]) -> Counter[str]:
    """The labels in plain spelling, without blanks and the words that every scale has."""
    words: Counter[str] = Counter()
    for text, rows in counts.items():
        word = plain_word(text)
        if word not in _NO_LABEL and read_label(word, Criterion()) in (None, "pass", "fail"):
            words[word] += rows
    return words


def _numbered(name: str, numbers: list[int], judged: Counter[str], where: str) -> Criterion:
    others = {int(word): count for word, count in judged.items() if _INTEGER.fullmatch(word)}
    beyond_binary = sum(count for number, count in others.items() if number not in (0, 1))
    # Beside raters who say 0 or 1, a judge that goes up to 5, 10 or 100 gives scores.
    gives_scores = max(others, default=0) > _HIGHEST_SHORT_SCALE
    if set(numbers) <= {0, 1} and (gives_scores or beyond_binary <= judged.total() / 10):
        return Criterion(name=name)
    points = {*numbers, *(number for number in others if 0 <= number <= 10)}
    if strays := _strays(sorted(points)):
        raise _stray_values(name, sorted(points - {*strays}), strays, where)
    # Raters seldom reach the ends of 0 to 100, and a judge that does is not off the scale.
    if len(points) > 11 and 50 < max(points) <= 100:
        points |= {number for number in others if 0 <= number <= 100}
    if len(points) < 3 or max(points) - min(points) >= _MOST_POINTS:
        raise NoScaleError(
            f'{where}: the labels of "{name}" are {name_some(sorted(points), 8)}, which do not '
            "show their scale. Give it, as in --scale 1-5, --scale 1=fail,2=pass or --scale 1=a,2=b"
        )
    return Criterion(name=name, scale=_points(min(points), max(points)))


def _strays(points: list[int]) -> list[int]:
    """Codes such as 99 or -1 beside a scale. Read as points, they would dwarf every difference."""
    above = _far_above([point for point in points if point >= 0])
    scale = [point for point in points if point not in above]
    if scale[-1] <= 0:
        return above
    # A scale that goes below zero goes about as far above it.
    ends = [high for low, high in pairwise(scale) if -low > scale[-1] + 3 and high - low > 3]
    lowest = max(ends, default=scale[0])
    lowest = 0 if -2 * lowest < scale[-1] else lowest
    below = [point for point in scale if point < min(lowest, 0)]
    return (below if len(below) < len(scale) - 1 else []) + above


def _far_above(points: list[int]) -> list[int]:
    for size in range(2, len(points)):
        scale, beyond = points[:size], points[size:]
        gap = beyond[0] - scale[-1]
        is_far = gap >= max(scale[-1] - min(scale[0], 1), 4)
        is_far &= gap > 2 * max(high - low for low, high in pairwise(scale))
        # Labels on a long scale may bunch at both of its ends.
        is_end = len(beyond) > 1 and (beyond[-1] <= 10 or beyond[-1] == 100)
        is_few = len(beyond) <= min(size, 3) and (scale[-1] <= 10 or beyond[0] > 100)
        if is_far and is_few and not is_end:
            return beyond
    return []


def _stray_values(name: str, points: list[int], strays: list[int], where: str) -> InputError:
    scale = "binary" if points == [0, 1] else f"{points[0]}-{points[-1]}"
    meanings = {"na": "not applicable", "insufficient": "cannot tell"}
    suggestions = [
        Suggestion(
            f'that means "{meaning}"', scale=",".join([scale, *(f"{n}={to}" for n in strays)])
        )
        for to, meaning in meanings.items()
    ]
    low, high = min(points[0], strays[0]), max(points[-1], strays[-1])
    return AmbiguousInputError(
        f'{where}: the labels of "{name}" run from {points[0]} to {points[-1]}, but for '
        f"{name_some(strays)}.",
        [*suggestions, Suggestion("it is a rating", scale=f"{low}-{high}")],
        otherwise="Correct them, or say what they mean with --scale or a rubric.",
    )


def _points(lowest: int, highest: int) -> dict[int, str]:
    return dict.fromkeys(range(lowest, highest + 1), "")
