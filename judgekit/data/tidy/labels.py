"""The table of human labels."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.data.tidy.matching import join
from judgekit.data.tidy.source_table import SourceTable, categorical, coded, is_among, without
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.findings import Finding
from judgekit.schema.label_words import captioned_point, plain_word, read_label
from judgekit.schema.rater_view import rater_key
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import ADJUDICATOR, INSUFFICIENT, SET_ASIDE
from judgekit.schema.tags import join_tags, split_tags
from judgekit.schema.text_digest import TEXT_DIGEST

BLANK = ""
NO_VALUE = ("", "nan", "null", "none", "nil", "undefined", "<na>", "#n/a", "-", "\u2013", "\u2014")
_KEY = ("id", "criterion")
_FEW_RATINGS = 20
_FIRST_RATINGS = 1_000


def tidy_labels(parts: Sequence[SourceTable], rubric: Rubric, notes: list[str]) -> pd.DataFrame:
    """One table of parts whose ids are matched and whose criteria are fitted."""
    defaults = default_names(parts, "rater", "human")
    frames = [_ratings(*pair, rubric, notes) for pair in zip(parts, defaults, strict=True)]
    labels = join(frames, ["id", "rater", "criterion"], "rating", notes)
    labels["label"] = label = without(categorical(labels, "label"), [BLANK])
    return labels[label.codes >= 0].reset_index(drop=True) if label.isna().any() else labels


def copied_labels(
    labels: pd.DataFrame, verdicts: pd.DataFrame, parts: Sequence[SourceTable]
) -> Iterator[Finding]:
    """Warnings of judges that never differ from a rater, as when one column was read as both."""
    for part in parts:
        if {"rater", "time", TEXT_DIGEST} <= {*part.frame}:  # made on the page, which is blind
            labels = labels[~labels["rater"].isin(part.frame["rater"].unique())]
    if labels.empty or verdicts.empty:
        return
    item, criterion, rater, label = (categorical(labels, n) for n in (*_KEY, "rater", "label"))
    judged, asked, judge, verdict = (categorical(verdicts, n) for n in (*_KEY, "judge", "label"))
    as_label = label.categories.get_indexer(verdict.categories)
    shape = len(judge.categories), len(rater.categories)
    # The first items nearly always settle it.
    for ids in (item.codes[:_FIRST_RATINGS], item.codes):
        ratings = _keyed(item, criterion, np.isin(item.codes, ids))
        calls = _keyed(judged, asked, np.isin(judged.codes, ids) & (verdict.codes >= 0))
        key, rating, call = ratings.merge(calls, on="key").to_numpy().T
        pair = np.ravel_multi_index((judge.codes[call], rater.codes[rating]), shape)
        sizes = np.bincount(pair)
        sizes[pair[as_label[verdict.codes[call]] != label.codes[rating]]] = 0
        if len(pair) and not sizes.any():
            return
        if len(ids) == len(labels):
            break
    # One of many raters, with a few items each, may well agree by chance.
    copies = np.flatnonzero(sizes >= max(_FEW_RATINGS, len(pd.unique(key)) / 2))
    for copy in copies[np.unique(copies // shape[1], return_index=True)[1]]:
        (whose, of), size = divmod(int(copy), shape[1]), int(sizes[copy])
        yield Finding.warning(
            "verdicts_equal_labels",
            f'All {size:,} verdicts of "{judge.categories[whose]}" equal the labels of '
            f'"{rater.categories[of]}". Check that both were not read from the same column, or a '
            "copy of it. --column judge=HEADER names the verdicts.",
            items=size,
        )


def _keys(item: pd.Categorical, criterion: pd.Categorical, rows: np.ndarray) -> np.ndarray:
    """For these rows, a number for each item and criterion."""
    first = item.codes[rows].astype(np.int64) * len(criterion.categories)
    return np.asarray(first + criterion.codes[rows])


def _keyed(item: pd.Categorical, criterion: pd.Categorical, rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"key": _keys(item, criterion, rows), "row": np.flatnonzero(rows)})


def standing_labels(log: pd.DataFrame) -> pd.DataFrame:
    """The labels of a file of the labelling page, where a later line replaces an earlier one."""
    rows = log.drop_duplicates(["id", "rater", "criterion"], keep="last")
    of_the_page = ["replaces", "by", "sample", "asked"]
    return rows[rows["label"] != BLANK].drop(columns=of_the_page, errors="ignore")


def _ratings(part: SourceTable, rater: str, rubric: Rubric, notes: list[str]) -> pd.DataFrame:
    label = read_labels(part, rubric)
    if (off := np.asarray(label.isna())).any():
        raise off_scale(part, off, rubric)
    is_rated = ~is_among(label, BLANK)
    if "time" in part.frame:  # the page once took "Ann" and "ann" for two people
        raters = part.column("rater").groupby(part.recode("rater", rater_key).codes)
        part = replace(part, frame=part.frame.assign(rater=raters.transform("first")))
    elif (
        "rater" not in part.frame and (turns := _unnamed_raters(part, label, is_rated)) is not None
    ):
        part = replace(part, frame=part.frame.assign(rater=f"{rater}_" + turns.astype("str")))
        notes.append(
            f"{part.name}: most items have several labels and no rater is named, so an item's "
            'rows were read as those of different raters. If they are not, add a "rater" column.'
        )
    item, criterion = (categorical(part.frame, name) for name in _KEY)
    who = part.recode("rater", lambda name: _rater(name) or rater)
    columns = {"id": item, "rater": who, "criterion": criterion, "label": label}
    frame = pd.DataFrame(columns, part.frame.index)
    for name in ("reasoning", "note"):  # the first is what a wide table calls a rater's note
        if name in part.frame and (is_noted := part.frame[name] != "").any():
            frame["note"] = part.frame[name].where(is_noted, frame.get("note"))
    if "tags" in part.frame:
        tags = part.recode("tags", lambda cell: join_tags(split_tags(cell)) or None)
        if len(tags.categories):
            frame["tags"] = pd.Series(tags, frame.index).astype("str")
    # In the labelling page's log a blank takes a label back. Elsewhere it is no rating.
    return frame if "time" in part.frame or is_rated.all() else frame[is_rated]


def _unnamed_raters(part: SourceTable, label: pd.Categorical, rows: np.ndarray) -> pd.Series | None:
    """Each row's number within its item, where the repeats are too many to be corrections."""
    keys = _keys(categorical(part.frame, "id"), categorical(part.frame, "criterion"), rows)
    if len(keys) - len(pd.unique(keys)) < _FEW_RATINGS / 2:
        return None
    by_item = pd.Series(label.codes[rows]).groupby(keys)
    if (by_item.size() > 1).mean() <= 0.5 or by_item.nunique().max() < 2:
        return None
    turns = np.ones(len(label), np.int64)
    turns[rows] += by_item.cumcount().to_numpy()
    return pd.Series(turns, part.frame.index)


def _rater(name: str) -> str:
    if plain_word(name) in (ADJUDICATOR, "adjudicator"):
        return ADJUDICATOR
    return unicodedata.normalize("NFC", name.strip())


def default_names(parts: Sequence[SourceTable], column: str, name: str) -> list[str]:
    """Who speaks in a file that does not say. Of several such files, each is named for itself."""
    if sum(column not in part.frame for part in parts) < 2:
        return [name] * len(parts)
    stems = [re.sub(r"^(human|judges?)[-_.](?=.)", "", part.stem) for part in parts]
    for names in (stems, [part.name for part in parts]):
        if len(set(names)) == len(parts):
            return names
    return [f"{name}_{number}" for number in range(1, len(parts) + 1)]


def read_labels(part: SourceTable, rubric: Rubric, also: Sequence[str] = ()) -> pd.Categorical:
    """Each row's label on its criterion's scale: `BLANK` where it has none, NA where it is off."""
    names = [label for criterion in rubric.criteria for label in criterion.labels]
    names = list(dict.fromkeys([*names, INSUFFICIENT, *SET_ASIDE, *also, BLANK]))
    places = {name: place for place, name in enumerate(names)}

    def read(text: str, criterion: Criterion) -> int:
        word = plain_word(text)
        other = BLANK if word in NO_VALUE else word if word in also else None
        label = read_label(text, criterion) or other
        if label is None and (point := captioned_point(text)):
            label = read_label(point, criterion)
        return -1 if label is None else places[label]

    codes, texts = part.distinct("label")
    table = np.array([[read(text, one) for text in texts] for one in rubric.criteria], np.int32)
    return coded(table[categorical(part.frame, "criterion").codes, codes], tuple(names))


def off_scale(part: SourceTable, rows: np.ndarray, rubric: Rubric) -> InputError:
    text = part.first(rows, "label")
    criterion = rubric.criterion(part.frame["criterion"].iloc[int(rows.argmax())])
    labels = criterion.labels if criterion.kind != "binary" else ("pass", "fail")
    allowed = (*labels, INSUFFICIENT)
    if criterion.kind == "pairwise" and plain_word(text).lstrip("-").isdigit():
        fix = " Numbers for pairs are never guessed: add words: {1: a, 2: b, 0: tie} to the rubric."
    else:
        fix = did_you_mean(text.lower(), allowed) or (
            " Correct it, add it to the criterion's words in the rubric, or give another --scale, "
            "such as 1-5,99=na or good=pass,bad=fail."
        )
    more = f" In all, {rows.sum():,} labels are off the scale." if rows.sum() > 1 else ""
    cause = f'"{text}" is not a label of "{criterion.name}" ({", ".join(allowed)}).{fix}{more}'
    return part.fault(rows, cause)
