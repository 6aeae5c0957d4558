"""Numbers as spreadsheets of any country write them."""

import math
import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.data.formats.cells import arrow
from judgekit.data.tidy.source_table import SourceTable
from judgekit.schema.phrases import count

_UNKNOWN = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_DECORATION = re.compile(r"us\$|usd|[$\s']|(?<=\d)\s*s$")
_GROUPED = r"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+"
_FORMS = {
    decimal: re.compile(
        rf"\+?(?:\d*|{_GROUPED.format(mark=re.escape(other))})"
        rf"(?:{re.escape(decimal)}\d*)?(?<=\d)(?:e[-+]?\d{{1,2}})?"
    )
    for decimal, other in (".,", ",.")
}


def read_numbers(
    part: SourceTable, name: str, notes: list[str] | None, whole: bool = False
) -> np.ndarray:
    """A column of amounts, none below zero. What is blank is NaN.

    So is an odd cell, where the column is optional and there are `notes` to say so.
    """
    column = part.frame[name]
    with suppress(pa.ArrowInvalid):
        texts = arrow(column)
        numbers = np.asarray(pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64()))
        pointed = whole and pc.any(pc.match_substring_regex(texts, "[.eE]")).as_py()
        if not (pointed or np.isinf(numbers).any() or (numbers < 0).any()):
            return numbers
    codes, distinct = pd.factorize(column)
    words = [unicodedata.normalize("NFKC", text).strip().lower() for text in distinct.tolist()]
    readings = np.array([[_read(word, mark, whole) for word in words] for mark in ".,"])
    # The decimal mark is the one that reads more of the column. Where both do, they must agree.
    read = (readings != -1).sum(axis=1)
    first, last = readings[read == read.max()][[0, -1]]
    numbers = np.asarray(first[codes])
    is_unclear = ((first != last) & ~np.isnan(first))[codes]
    if not (odd := (numbers == -1) | is_unclear).any():
        return numbers
    text = f'"{part.first(odd, name)}" under "{name}"'
    kind = "whole number" if whole else "number"
    cause = f"{text} is not a {kind} of zero or more, written like the others."
    if is_unclear[odd.argmax()] and (numbers != -1)[odd.argmax()]:
        cause = f"{text} could have a decimal mark or a thousands separator."
    if notes is None:
        raise part.fault(odd, f"{cause} Correct it, or leave it blank.")
    notes.append(f"{part.fault(odd, cause)} Left unknown: {count(odd.sum(), 'such cell')}.")
    return np.where(odd, np.nan, numbers)


def _read(word: str, decimal: str, whole: bool) -> float:
    """The number if `decimal` is the decimal mark, else -1."""
    if word in _UNKNOWN:
        return math.nan
    word = _DECORATION.sub("", word)
    if not _FORMS[decimal].fullmatch(word):
        return -1
    number = float(word.replace("," if decimal == "." else ".", "").replace(",", "."))
    is_whole = number % 1 == 0 and not re.search(rf"{re.escape(decimal)}\d{{3}}$", word)
    return -1 if math.isinf(number) or (whole and not is_whole) else number


def seconds(part: SourceTable, notes: list[str]) -> dict[str, np.ndarray]:
    """`latency`, from a column in seconds or in milliseconds."""
    if "latency" in part.frame:
        return {"latency": read_numbers(part, "latency", notes)}
    if "latency_ms" in part.frame:
        return {"latency": read_numbers(part, "latency_ms", notes) / 1000}
    return {}
