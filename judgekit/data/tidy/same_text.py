"""A label or a verdict is about a text. Where its file has that text or a digest, it must agree."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.data.formats.cells import BATCH_ROWS, arrow
from judgekit.data.tidy.matching import id_places
from judgekit.data.tidy.source_table import SourceTable, SourceTables, holds_labels, shorten, some
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.label_words import plain_word
from judgekit.schema.output_id import OUTPUT_ID
from judgekit.schema.phrases import count
from judgekit.schema.tables import OUTPUTS
from judgekit.schema.text_digest import TEXT_DIGEST, other_texts
from judgekit.schema.thinking import without_thinking
from judgekit.store.migrations import is_of_earlier_reading

_CELL_LIMITS = (32_767, 50_000)  # Excel's and Google's, in units of UTF-16
_DEFUSED = re.compile(r"^'(?=\s|[=+\-@])")
_UNWRITABLE = re.compile(r"[\x00-\x08\x0e-\x1b\ufffd\ufeff]")
_RUN_AS_FORMULA = re.compile(r"#(NAME\?|VALUE!|ERROR!|REF!)")
_WAYS_OUT = {
    "label": "Label the present texts, and remove these rows or give new texts new ids.",
    "verdict": "Judge the present texts, and remove these rows or give new texts new ids.",
}


@dataclass(frozen=True)
class ItemTexts:
    """The items, which the other tables are compared with."""

    items: pd.DataFrame
    owner: str
    """What to call their source."""
    read_anew: Collection[str] = ()

    def check_texts(self, part: SourceTable, names: Collection[str], noun: str, ran: bool) -> None:
        """`part` has tidy texts. `ran`: one side is a tool's log, whose input is a whole prompt."""
        places = id_places(part.frame["id"], self.items["id"])
        for name in [name for name in names if name in part.frame and name in self.items]:
            theirs, ours = part.frame[name], self.items[name]
            if name == "reference" and holds_labels(theirs) and not holds_labels(ours):
                continue  # a `ground_truth` of passes and fails
            found = [
                (row, text, own)
                for row, text, own in _unequal(theirs, ours, places)
                if not (is_same_text(text, own) or is_same_text(without_thinking(text), own))
                and (name in OUTPUTS or not self._quotes(text, own, places[row], ran))
            ]
            if found:
                _, text, own = found[0]
                start = max(_first_difference(text, own) - 20, 0)
                cut = "..." if start else ""
                here, there = (f'"{cut}{shorten(t[start:])}"' for t in (text, own))
                cause = f"its {name} is {here}, but that in {self.owner} is {there}"
                hint = f" If that column is not the item's {name}, rename it."
                raise _of_other_texts(part, [row for row, _, _ in found], cause, noun, hint)

    def _quotes(self, text: str, own: str, place: int, ran: bool) -> bool:
        """A prompt or a transcript holds the question. A judge's prompt holds the output too."""
        inner, outer = sorted((text, own), key=len)
        if ran:
            return {*re.findall(r"\w+", inner)} <= {*re.findall(r"\w+", outer)}
        if not re.search(rf"(?<![a-z0-9]){re.escape(_plain(inner))}(?![a-z0-9])", _plain(outer)):
            return False
        outputs = (self.items[name].iloc[place] for name in OUTPUTS if name in self.items)
        return "\n" in outer.strip() or any(isinstance(t, str) and t in text for t in outputs if t)

    def check_digests(self, part: SourceTable, noun: str, warnings: list[Finding]) -> None:
        """`part` is a table of labels or verdicts whose ids are matched."""
        if TEXT_DIGEST not in part.frame:
            return
        digests = part.frame[TEXT_DIGEST].fillna("")
        places = part.frame["id"].cat.codes.to_numpy()
        again = part.frame.duplicated(["id", TEXT_DIGEST]).to_numpy()
        rows = np.flatnonzero(~again & (digests != "").to_numpy())
        names = [name for name in self.items.columns if self.items[name].dtype == "str"]
        found = []
        for start in range(0, len(rows), BATCH_ROWS):
            batch = rows[start : start + BATCH_ROWS]
            columns = [_take(self.items[name], places[batch]).to_pylist() for name in names]
            for row, digest, *texts in zip(batch, digests.iloc[batch], *columns, strict=True):
                fields = {n: text for n, text in zip(names, texts, strict=True) if text is not None}
                # The items may have been through a spreadsheet since.
                others = {n: _DEFUSED.sub("", fields[n]) for n in other_texts(digest, fields)}
                found += [(row, name) for name in other_texts(digest, others)[:1]]
        ids, unchecked = part.frame["id"], set()
        for row, name in found if self.read_anew else ():
            if ids.iloc[row] in self.read_anew and is_of_earlier_reading(digests.iloc[row]):
                unchecked.add((row, name))
        if items := {ids.iloc[row] for row, _ in unchecked}:
            message = (
                f"{part.name}: judgekit now reads the chats of {count(len(items), 'item')} "
                f"differently, so their {noun}s are matched by id alone. If those outputs have "
                f"changed since, remove the {noun}s."
            )
            warnings.append(Finding.warning("chats_read_anew", message, items=len(items)))
        if found := [each for each in found if each not in unchecked]:
            cause = f"its {noun} is of another {found[0][1]} than that in {self.owner}"
            raise _of_other_texts(part, [row for row, _ in found], cause, noun)


def is_beside_outputs(labels: SourceTable, held: Sequence[SourceTables]) -> bool:
    """Whether these labels came in one table with the outputs, or with the verdicts on them."""
    source = next(parts for parts in held if parts.labels is labels)
    columns = source.items.frame.columns if source.items else ()
    return bool(source.verdicts) or any(name in columns for name in OUTPUTS)


def is_by_id(verdicts: SourceTable, held: Sequence[SourceTables]) -> bool:
    """Whether these verdicts came with neither the outputs nor digests of them."""
    source = next(parts for parts in held if parts.verdicts is verdicts)
    columns = {*verdicts.frame.columns, *(source.items.frame.columns if source.items else ())}
    return not columns & {*OUTPUTS, "messages", TEXT_DIGEST}


def joined_by_id(labels: Sequence[SourceTable], beside: Sequence[bool]) -> dict[str, pd.Series]:
    """By file, the ids of the labels that are not `beside` their outputs, nor name them."""
    found: dict[str, pd.Series] = {}
    for part, is_beside in zip(labels, beside, strict=False):
        if is_beside:
            continue
        tied = np.asarray(pc.match_substring(arrow(part.column(TEXT_DIGEST)), "output"))
        for name in [name for name in OUTPUTS if name in part.frame]:
            tied = tied | np.asarray(part.frame[name].array != "")
        if len(ids := part.frame["id"][~tied & np.asarray(part.column("label").array != "")]):
            found[part.name] = pd.concat([found[part.name], ids]) if part.name in found else ids
    return found


def part_by_subject(
    labels: Sequence[SourceTable], notes: list[str]
) -> tuple[list[SourceTable], list[SourceTable]]:
    """The labels of items, and those whose id names an output of any release."""
    of_items, of_outputs = [], []
    for part in labels:
        named = np.asarray(pc.match_substring_regex(arrow(part.frame["id"]), f"^{OUTPUT_ID}$"))
        of_items.append(replace(part, frame=part.frame[~named]) if named.any() else part)
        if named.any():
            notes.append("Labels that were drawn to settle a score's gates count for those alone.")
            of_outputs.append(replace(part, frame=part.frame[named].astype({"id": "category"})))
    return of_items, of_outputs


def check_digests_agree(labels: Sequence[SourceTable], verdicts: Sequence[SourceTable]) -> None:
    """Refuse labels and verdicts whose digests differ. This is for items without texts."""
    for part in [part for part in labels if TEXT_DIGEST in part.frame]:
        for other in [other for other in verdicts if TEXT_DIGEST in other.frame]:
            theirs = other.frame[["id", TEXT_DIGEST]].drop_duplicates()
            both = part.frame[["id", TEXT_DIGEST]].assign(row=range(len(part.frame)))
            both = both.merge(theirs, on="id").fillna({f"{TEXT_DIGEST}_{s}": "" for s in "xy"})
            rows = [row for _, one, row, two in both.itertuples(index=False) if _clash(one, two)]
            if rows:
                cause = f"its label is of another text than the verdict in {other.name}"
                raise _of_other_texts(part, rows, cause, "label")


def _clash(one: str, other: str) -> bool:
    first, second = (dict(w.rpartition(":")[::2] for w in each.split()) for each in (one, other))
    return any(second.get(name, digest) != digest for name, digest in first.items())


def _of_other_texts(
    part: SourceTable, rows: Sequence[int], cause: str, noun: str, hint: str = ""
) -> InputError:
    ids = part.frame["id"].iloc[list(rows)].astype("str")
    return InputError(
        f"{part.name}, {part.row(rows[0])}: {cause}. The {noun}s of {count(ids.nunique(), 'item')} "
        f"are of other texts: {some(ids)}. {_WAYS_OUT[noun]}{hint}"
    )


def is_same_text(one: str, other: str) -> bool:
    """Whether they differ only by what saving in a spreadsheet does."""
    return _is_saved_form(one, other) or _is_saved_form(other, one)


def _is_saved_form(saved: str, original: str) -> bool:
    text, whole = _plain(saved), _plain(original)
    units = len(saved.encode("utf-16-le", "replace")) // 2
    if any(limit - 2 <= units <= limit + 1 for limit in _CELL_LIMITS):
        return whole.startswith(text[:-1])
    if _RUN_AS_FORMULA.fullmatch(text):
        return whole.startswith(("=", "+", "-", "@"))
    if "?" in text and not whole.isascii():  # what the file's encoding could not hold
        lossy = _plain(original.encode("cp1252", "replace").decode("cp1252"))
        if re.sub(r"\?+", "?", text) == re.sub(r"\?+", "?", lossy):
            return True
    return _as_value(text) == _as_value(whole)


def _plain(text: str) -> str:
    text = _UNWRITABLE.sub("", _DEFUSED.sub("", unicodedata.normalize("NFC", text)))
    return " ".join(text.split())


def _as_value(text: str) -> str | float:
    """A spreadsheet writes `007` as 7, `0.50` as 0,5 and `true` as TRUE."""
    if re.fullmatch(r"[-+]?\d{1,15}([.,]\d+)?", text):
        return float(text.replace(",", "."))
    return plain_word(text) if text.lower() in ("true", "false") else text


def _first_difference(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def _unequal(
    theirs: pd.Series, ours: pd.Series, places: np.ndarray
) -> Iterator[tuple[int, str, str]]:
    """The filled cells that are not their item's, letter for letter: the row, and both texts."""
    rows = np.flatnonzero(places >= 0)
    for start in range(0, len(rows), BATCH_ROWS):
        batch = rows[start : start + BATCH_ROWS]
        texts, own = _take(theirs, batch), _take(ours, places[batch])
        filled = pc.not_equal(pc.utf8_trim_whitespace(texts), "")
        differs = pc.and_(filled, pc.not_equal(texts, own)).fill_null(False)
        pairs = (texts.filter(differs).to_pylist(), own.filter(differs).to_pylist())
        yield from zip(batch[np.asarray(differs)].tolist(), *pairs, strict=True)


def _take(column: pd.Series, places: np.ndarray) -> Any:
    """Arrow's own `take` would first copy the whole column."""
    chunks = arrow(column).chunks
    starts = np.cumsum([0, *map(len, chunks)])
    owner = np.searchsorted(starts, places, side="right") - 1
    pieces = [chunks[each].take(places[owner == each] - starts[each]) for each in np.unique(owner)]
    back = np.argsort(np.argsort(owner, kind="stable"))
    return pa.concat_arrays(pieces).take(back)
