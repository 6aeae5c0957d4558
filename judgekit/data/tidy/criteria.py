"""Fitting the criteria that files name to a rubric, and inferring one where none is given."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import ValidationError

from judgekit.data.tidy.source_table import SourceTable, recode
from judgekit.schema.errors import InputError, invalid_fields, name_some
from judgekit.schema.label_words import plain_word, read_label
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import DEFAULT_CRITERION

_MOST_CATEGORIES = 20
_MOST_POINTS = 101
_HIGHEST_SHORT_SCALE = 3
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
            + ("" if human else " If a judge's scores stand for pass or fail, give --threshold X.")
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
    if len(points) < 3 or max(points) - min(points) >= _MOST_POINTS:
        raise InputError(
            f'{where}: the labels of "{name}" are {name_some(sorted(points), 8)}, which do not '
            "show their scale. Give it, as in --scale 1-5, --scale 1=fail,2=pass or --scale 1=a,2=b"
        )
    return Criterion(name=name, scale=_points(min(points), max(points)))


def _points(lowest: int, highest: int) -> dict[int, str]:
    return dict.fromkeys(range(lowest, highest + 1), "")


def criteria_of(parts: Iterable[SourceTable]) -> list[str]:
    """The criteria that these parts name, each in its first spelling."""
    names: dict[str, str] = {}
    for part in parts:
        for name in part.frame["criterion"].unique().tolist() if "criterion" in part.frame else []:
            names.setdefault(plain_word(name), name.strip())
    return [name for name in names.values() if name]


def fit_criteria(part: SourceTable, names: Sequence[str], notes: list[str]) -> SourceTable:
    """The part with the rubric's names in `criterion`, less the rows of other criteria."""
    own = criteria_of([part])
    known = {plain_word(name): name for name in names}
    if len(names) == 1:
        known[""] = names[0]
        if len(own) == 1 and plain_word(own[0]) not in known:
            known[plain_word(own[0])] = names[0]
            notes.append(f'{part.name}: its one criterion, "{own[0]}", was read as "{names[0]}".')
    column = part.column("criterion")
    fitted = recode(column, lambda name: known.get(plain_word(name)), names)
    others = np.asarray(fitted.isna())
    frame = part.frame.assign(criterion=fitted)
    if not others.any():
        return replace(part, frame=frame)
    if not own:
        raise InputError(
            f"{part.name}: it does not say which criterion its labels are for "
            f'({name_some(names)}). Add a "criterion" column, or give a rubric that has just one.'
        )
    if (blank := column.str.strip() == "").any() and len(names) > 1:
        raise part.fault(blank, f"the criterion is empty. Write one of {name_some(names)}.")
    if others.all():
        raise InputError(
            f"{part.name}: its criteria ({name_some(own)}) are not those being judged "
            f"({name_some(names)}). Use the same names in the files and in the rubric."
        )
    left = [name for name in own if plain_word(name) not in known]
    notes.append(f"{part.name}: left out {count(others.sum(), 'row')} on {name_some(left)}.")
    return replace(part, frame=frame[~others])


def choose_criteria(labels: Sequence[SourceTable], verdicts: Sequence[SourceTable]) -> list[str]:
    """Without a rubric: the criteria that have both labels and verdicts, where any do."""
    human, judged = criteria_of(labels), criteria_of(verdicts)
    if len(human) <= 1 and len(judged) <= 1:
        return [*human, *judged, DEFAULT_CRITERION][:1]
    shared = [name for name in human if plain_word(name) in map(plain_word, judged)]
    return shared or max(human, judged, key=len)


def infer_rubric(
    title: str,
    names: Sequence[str],
    tables: tuple[Sequence[SourceTable], Sequence[SourceTable]],
    pairs: bool,
    scale: str | None,
    notes: list[str],
) -> Rubric:
    """A rubric with no questions, from labels and verdicts whose criteria are fitted."""
    human, judged = (_count_labels(parts) for parts in tables)
    where = name_some(dict.fromkeys(part.name for part in tables[0] or tables[1]))
    criteria = [
        read_scale(scale, name)
        if scale
        else infer_scale(name, human.get(name, {}), judged.get(name, {}), pairs, where)
        for name in names
    ]
    # A form may ask which is better and also rate one of the two. A rubric has one mode.
    of_pairs = [criterion for criterion in criteria if criterion.kind == "pairwise"]
    if pairs and not (of_pairs or scale):
        raise InputError(
            f"{where}: the items are pairs, but the labels are not a, b or tie. Numbers are never "
            "guessed. Say what the labels mean, as in --scale 1=a,2=b,0=tie"
        )
    if not scale and any([*human.values(), *judged.values()]):
        notes.append(f"No rubric, so scales were inferred: {describe(of_pairs or criteria)}.")
    mode = "pairwise" if of_pairs else "single"
    return Rubric.model_validate({"name": title, "mode": mode, "criteria": of_pairs or criteria})


def _count_labels(parts: Sequence[SourceTable]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {}
    for part in parts:
        codes, texts = pd.factorize(part.column("label"))
        criterion = part.frame["criterion"].cat
        for place, name in enumerate(criterion.categories):
            tally = np.bincount(codes[criterion.codes.to_numpy() == place], minlength=len(texts))
            used = dict(zip(texts[tally > 0].tolist(), tally[tally > 0].tolist(), strict=True))
            counts.setdefault(name, Counter()).update(used)
    return counts
