"""Preference data, where `chosen` and `rejected` are a pair and its human label."""

import hashlib
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.data.columns import LABEL_NAMES, usual_name
from judgekit.data.tidy.source_table import SourceTable, holds_labels, recode
from judgekit.data.tidy.wide import find_rater_columns
from judgekit.schema.errors import InputError
from judgekit.schema.label_words import plain_word, read_label
from judgekit.schema.rubric import Criterion

_OPPOSITES = {"chosen": "rejected", "preferred": "dispreferred"}
_TEXTS = ("", "response", "output", "answer", "completion", "text", "messages")


def as_pairs(table: SourceTable, labelled: bool, notes: list[str]) -> SourceTable | None:
    """The table with `output_a`, `output_b` and, if `labelled`, `human`, if it holds pairs."""
    frame, twins = table.frame, dict(_twins(list(table.frame.columns)))
    text = next((name for name in _TEXTS if name in twins), None)
    if text is None or any(usual_name(name) in ("output_a", "output_b") for name in frame.columns):
        return None
    chosen, rejected = twins.pop(text)
    if holds_labels(frame[chosen]) and frame[chosen].nunique() <= 2 < len(frame):
        return None  # marks on one output each
    asked = next((frame[name] for name in frame.columns if usual_name(name) == "input"), None)
    is_a = _chosen_is_a(
        table.column("input") if asked is None else asked, frame[chosen], frame[rejected]
    )
    sides = {"chosen": np.where(is_a, "a", "b"), "rejected": np.where(is_a, "b", "a")}
    made, headers = {}, dict(table.headers)
    for name, pair in {"output": (chosen, rejected), "model": twins.get("model")}.items():
        for side, (one, other) in zip("ab", (pair, pair[::-1]), strict=True) if pair else ():
            made[f"{name}_{side}"] = frame[one].where(is_a, frame[other])
            headers[f"{name}_{side}"] = table.header(one)
    raters = [each.columns["label"] for each in find_rater_columns(frame.columns, ())]
    for name in raters:
        made[name] = _by_side(table, name, sides)
    if labelled and "human" not in frame:
        made["human"] = pd.Series(sides["chosen"], frame.index, "str")
        made["human"] = made["human"].mask(frame[chosen] == frame[rejected], "tie")
        headers["human"] = table.header(chosen)
    # Whatever else is said of the chosen or the rejected would give the label away.
    telling = [name for pair in twins.values() for name in pair]
    telling += [name for name in frame.columns if name in ("label", *LABEL_NAMES["label"])]
    notes.append(
        f'{table.name}: read "{chosen}" and "{rejected}" as a pair and its human label. A hash of '
        "the texts decides which is a."
    )
    frame = frame.drop(columns=[chosen, rejected, *telling]).assign(**made)
    return SourceTable(table.name, frame, headers)


def _twins(headers: list[str]) -> Iterator[tuple[str, tuple[str, str]]]:
    """`model` for `chosen_model` beside `rejected_model`, with those two headers."""
    for good, bad in _OPPOSITES.items():
        word = re.compile(rf"(?<![a-z]){good}(?![a-z])")
        for header in filter(word.search, headers):
            if (other := word.sub(bad, header)) in headers:
                yield word.sub("", header).strip("_-."), (header, other)


def _chosen_is_a(asked: pd.Series, chosen: pd.Series, rejected: pd.Series) -> np.ndarray:
    """The text with the lower hash is a, whichever was chosen and wherever its row is."""

    def key(*texts: str) -> bytes:
        return hashlib.blake2b("\0".join(texts).encode(errors="replace"), digest_size=8).digest()

    rows = zip(asked, chosen, rejected, strict=True)
    return np.array([key(q, one, other) <= key(q, other, one) for q, one, other in rows], bool)


def _by_side(table: SourceTable, name: str, sides: dict[str, np.ndarray]) -> pd.Series:
    """Labels that say "chosen" or "rejected", as a or b."""
    column, pairwise = table.frame[name], Criterion(scale="pairwise")
    if recode(column, lambda text: read_label(text, pairwise)).isin(["a", "b"]).any():
        raise InputError(
            f'{table.name}: "{table.header(name)}" says a or b, but nothing says which of the '
            'chosen and the rejected was a. Write "chosen" or "rejected" there, or name the sides '
            "with --column output_a=HEADER --column output_b=HEADER"
        )
    words = recode(column, plain_word)
    for word, side in sides.items():
        column = column.mask(np.asarray(words == word), pd.Series(side, column.index, "str"))
    return column
