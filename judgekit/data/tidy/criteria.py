"""Fitting the criteria that files name to a rubric, and inferring one where none is given."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from judgekit.data.advice import scale_flag
from judgekit.data.tidy.direction import with_direction
from judgekit.data.tidy.labels import NO_VALUE
from judgekit.data.tidy.scales import (
    NONE,
    NoScaleError,
    describe,
    infer_scale,
    read_scale,
    says_direction,
    split_scales,
)
from judgekit.data.tidy.source_table import SourceTable, categorical, recode
from judgekit.schema.base import updated
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.label_words import captioned_point, plain_word
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import DEFAULT_CRITERION


def criteria_of(parts: Iterable[SourceTable]) -> list[str]:
    """The criteria that these parts name, each in its first spelling."""
    names: dict[str, str] = {}
    for part in parts:
        for name in part.frame["criterion"].unique().tolist() if "criterion" in part.frame else []:
            names.setdefault(plain_word(name), name.strip())
    return [name for name in names.values() if name]


def fit_criteria(
    part: SourceTable,
    names: Sequence[str],
    notes: list[str],
    left_out: Sequence[str] = (),
    elsewhere: Sequence[str] = (),
) -> SourceTable:
    """The part with the rubric's names in `criterion`, less the rows of other criteria.

    Those that the user `left_out`, or that are named `elsewhere`, are known to be others: neither a
    mistake nor another spelling. The first kind needs no note.
    """
    own, aside = criteria_of([part]), {*map(plain_word, [*left_out, *elsewhere])}
    known = {plain_word(name): name for name in names}
    if len(names) == 1:
        known[""] = names[0]
        if len(own) == 1 and plain_word(own[0]) not in {*known, *aside}:
            known[plain_word(own[0])] = names[0]
            notes.append(f'{part.name}: its one criterion, "{own[0]}", was read as "{names[0]}".')
    fitted = part.recode("criterion", lambda name: known.get(plain_word(name)), names)
    others = np.asarray(fitted.isna())
    frame = part.frame.assign(criterion=fitted)
    if not others.any():
        return replace(part, frame=frame)
    if not own:
        raise InputError(
            f"{part.name}: it does not say which criterion its labels are for "
            f'({name_some(names)}). Add a "criterion" column, or give a rubric that has just one.'
        )
    column = part.column("criterion")
    if (blank := column.str.strip() == "").any() and len(names) > 1:
        raise part.fault(blank, f"the criterion is empty. Write one of {name_some(names)}.")
    if others.all() and not aside >= {*map(plain_word, own)}:
        raise InputError(
            f"{part.name}: its criteria ({name_some(own)}) are not those being judged "
            f"({name_some(names)}). Use the same names in the files and in the rubric."
        )
    asked = [name for name in own if plain_word(name) in map(plain_word, left_out)]
    if left := [name for name in own if plain_word(name) not in known and name not in asked]:
        rows = (others & ~column.str.strip().isin(asked).to_numpy()).sum()
        notes.append(f"{part.name}: left out {count(rows, 'row')} on {name_some(left)}.")
    return replace(part, frame=frame[~others])


def choose_criteria(labels: Sequence[SourceTable], verdicts: Sequence[SourceTable]) -> list[str]:
    """The criteria of a dataset without a rubric: those with both labels and verdicts, if any."""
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
    sources: Sources,
    notes: list[str],
    warnings: list[Finding],
) -> Rubric:
    """A rubric with no questions, from labels and verdicts whose criteria are fitted."""
    # Scores that a threshold reads say nothing of the scale.
    has_threshold = sources.threshold is not None
    tables = tables[0], () if has_threshold else tables[1]
    human, judged = (_count_labels(parts) for parts in tables)
    for name in names:
        _drop_captions([side[name] for side in (human, judged) if name in side])
    where = name_some(dict.fromkeys(part.name for part in tables[0] or tables[1]))
    scales = split_scales(sources.scale, names)

    def inferred(name: str) -> Criterion:
        found = infer_scale(name, human.get(name, {}), judged.get(name, {}), pairs, where)
        if found.kind == "ordinal":
            return updated(found, better="unknown")
        said = {plain_word(text) for text in judged.get(name, ())}
        if NONE in found.labels and said and NONE not in said:
            return _settle_none(found, tables[0], where, warnings)
        return found

    criteria, unfit = [], []
    for name in names:
        scale = scales.get(name, "")
        try:
            criterion = read_scale(scale, name, partial(inferred, name))
        except NoScaleError as error:
            # A form's side question, which no judge answers, is left out and noted as that.
            if judged.get(name) or name in sources.criteria:
                raise
            unfit.append(error)
            continue
        counts = human.get(name, Counter()), judged.get(name, Counter())
        is_given = says_direction(scale)
        criteria.append(with_direction(criterion, counts, tables, is_given, has_threshold))
    if not criteria:
        raise unfit[0]
    # A form may ask which is better and also rate one of the two. A rubric has one mode.
    of_pairs = [criterion for criterion in criteria if criterion.kind == "pairwise"]
    if pairs and not (of_pairs or scales):
        raise InputError(
            f"{where}: the items are pairs, but the labels are not a, b or tie. Numbers are never "
            "guessed. Say what the labels mean, as in --scale 1=a,2=b,0=tie"
        )
    if not scales and any([*human.values(), *judged.values()]):
        notes.append(f"No rubric, so scales were inferred: {describe(of_pairs or criteria)}.")
    mode = "pairwise" if of_pairs else "single"
    return Rubric.model_validate({"name": title, "mode": mode, "criteria": of_pairs or criteria})


def _settle_none(
    criterion: Criterion, labels: Sequence[SourceTable], where: str, warnings: list[Finding]
) -> Criterion:
    """Raters wrote `None`, and the judge never does. It is a gap if it is no item's only label."""
    rows = pd.concat(part.frame[part.frame["criterion"] == criterion.name] for part in labels)
    words = recode(rows["label"], plain_word)
    is_gap = rows["id"][words == NONE].isin(rows["id"][~words.isin(NO_VALUE)]).all()
    others = [label for label in criterion.labels if label != NONE]
    opening = f'{where}: raters gave "None" for "{criterion.name}", which the judge never does.'
    if is_gap and len(others) > 1:
        flag = scale_flag(",".join(criterion.labels))
        message = f"{opening} It was read as not labelled. If it is a label, give {flag}"
        warnings.append(Finding.warning("none_read_as_blank", message))
        return Criterion(name=criterion.name, scale=tuple(others))
    flag = scale_flag(",".join(others))
    message = f"{opening} It was read as a label. If it means not labelled, give {flag}"
    warnings.append(Finding.warning("none_read_as_label", message))
    return criterion


def _count_labels(parts: Sequence[SourceTable]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {}
    for part in parts:
        (codes, texts), criterion = part.distinct("label"), categorical(part.frame, "criterion")
        for place, name in enumerate(criterion.categories):
            tally = np.bincount(codes[criterion.codes == place], minlength=len(texts)).tolist()
            used = {text: rows for text, rows in zip(texts, tally, strict=True) if rows}
            counts.setdefault(name, Counter()).update(used)
    return counts


def _drop_captions(sides: Sequence[Counter[str]]) -> None:
    """`3 - Good` is a 3 beside bare numbers. Alone, such answers may be numbered categories."""
    if any(plain_word(text).lstrip("-").isdigit() for counts in sides for text in counts):
        for counts in sides:
            for text in filter(captioned_point, list(counts)):
                counts[str(captioned_point(text))] += counts.pop(text)
