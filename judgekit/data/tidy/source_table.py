"""The long tables that one source holds, still as text, and how to point at their rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from judgekit.data.formats.cells import repeated, text_column
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.label_words import is_label_word


@dataclass(frozen=True)
class SourceTable:
    """Items, labels or verdicts of one source. The index holds the source's own row numbers."""

    name: str
    frame: pd.DataFrame
    headers: Mapping[str, str] = field(default_factory=dict)
    """The source's own header for each column that was renamed."""
    names_criteria: bool = False
    """See `Export.names_criteria`."""

    def header(self, name: str) -> str:
        return self.headers.get(name, name)

    @property
    def stem(self) -> str:
        return Path(self.name).stem

    def row(self, place: int) -> str:
        return f"{self.frame.index.name or 'row'} {self.frame.index[place]}"

    def fault(self, rows: np.ndarray | pd.Series, cause: str) -> InputError:
        """The error for the first of these rows."""
        return InputError(f"{self.name}, {self.row(int(np.argmax(rows)))}: {cause}")

    def first(self, rows: np.ndarray | pd.Series, column: str) -> str:
        """The first of these rows' cells, short enough for a message."""
        return shorten(self.frame[column].iloc[int(np.argmax(rows))])

    def column(self, name: str) -> pd.Series:
        """The column, or blanks where the source has none."""
        if name in self.frame:
            return self.frame[name]
        return pd.Series(constant("", len(self.frame)), self.frame.index)

    def distinct(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Each row's code, and the text of each code."""
        if name in self.frame:
            codes, texts = self.frame[name].array.factorize()
            return codes, texts.tolist()
        return np.zeros(len(self.frame), np.intp), [""][: len(self.frame)]

    def recode(
        self, name: str, read: Callable[[str], str | None], names: Iterable[str] | None = None
    ) -> pd.Categorical:
        """Read each distinct value of a column once. `None` becomes NA."""
        codes, texts = self.distinct(name)
        return _recoded(codes, [*map(read, texts)], names)


@dataclass(frozen=True)
class SourceTables:
    """All that one source holds."""

    items: SourceTable | None = None
    labels: SourceTable | None = None
    verdicts: SourceTable | None = None
    sample: str | None = None
    lists_every_item: bool = False
    """An evaluation's log does; a file of labels may carry the texts of only some."""
    named: SourceTable | None = None
    """The first rows of a plain table, under judgekit's names."""
    headers: tuple[str, ...] = ()
    """All of a plain table's headers, as the source has them."""
    fields: Mapping[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    """For "label" or "verdict" and a column of `named`: its long column, and its criterion."""

    @property
    def claimed(self) -> list[str]:
        """The columns of `named` that say whose labels they hold."""
        return [name for _, name in self.fields if name != "label"]

    def has_several_criteria(self, noun: str) -> bool:
        return len({one for (own, _), (_, one) in self.fields.items() if own == noun and one}) > 1


def constant(text: str, count: int) -> pd.api.extensions.ExtensionArray:
    array: pd.api.extensions.ExtensionArray = text_column([repeated(text, count)])
    return array


def recode(column: pd.Series, read: Callable[[str], str | None]) -> pd.Categorical:
    return SourceTable("", column.to_frame("cells")).recode("cells", read)


def _recoded(
    codes: np.ndarray, values: Sequence[str | None], names: Iterable[str] | None
) -> pd.Categorical:
    names = sorted({v for v in values if v is not None}) if names is None else names
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    table = np.array([-1 if value is None else places[value] for value in values], dtype=np.int32)
    return coded(table[codes], tuple(places))


def coded(codes: np.ndarray, names: tuple[str, ...]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_categories(names), validate=False)


@lru_cache(maxsize=64)
def _categories(names: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(names, dtype="str"))


def categorical(frame: pd.DataFrame, name: str) -> pd.Categorical:
    return cast("pd.Categorical", frame[name].array)


def is_among(column: pd.Categorical, *names: str | None) -> np.ndarray:
    """`None` stands for NA."""
    return np.take([each in names for each in (*column.categories.tolist(), None)], column.codes)


def without(column: pd.Categorical, names: Collection[str], rows: Any = False) -> pd.Categorical:
    """Less these categories, with the others sorted, and with NA in these rows too."""
    kept = [None if each in names else each for each in column.categories.tolist()]
    return _recoded(np.where(rows, -1, column.codes), [*kept, None], None)


def holds_labels(column: pd.Series) -> bool:
    sample = [text for text in column.iloc[:1000].dropna().tolist() if text.strip()]
    return sum(map(is_label_word, sample)) > len(sample) / 2


def shorten(text: str) -> str:
    text = " ".join(text[:200].split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def some(values: pd.Series) -> str:
    """A few of the distinct values, for a message."""
    distinct = values.drop_duplicates()
    shown = name_some(map(shorten, distinct.iloc[:5].tolist()))
    return shown if len(distinct) <= 5 else f"{shown} and {len(distinct) - 5:,} more"
