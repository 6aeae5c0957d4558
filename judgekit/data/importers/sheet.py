"""A filled sheet of `labels sample`, read from its own content alone."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from judgekit.schema.errors import InputError, name_some
from judgekit.schema.label_words import read_label
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import LABEL_COLUMNS, fields_in_order, label_in_order
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.store.sheet_keys import KEY_COLUMN, RowKey, bare_header, label_headers

_OF_A_RATING = ("rater", "note", "tags")
_PAIR = Criterion(scale="pairwise")
_MASKED = re.compile(r"\[[^\[\]]+_\d+\]")


def is_sheet(frame: pd.DataFrame) -> bool:
    return bare_header(KEY_COLUMN) in map(bare_header, map(str, frame.columns))


def read_sheet(frame: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """`id`, `criterion`, `label` and any `rater` of the filled cells, and the sample's id.

    Rows keep their index, by which errors name them. Pairs name the item's own `a` and `b`.
    What a label is about comes with it: the order `shown`, and a digest or else the outputs.
    """
    frame = frame.rename(columns=lambda header: bare_header(str(header)))
    rows, index, samples = [], [], set()
    for row, cells in zip(frame.index, frame.fillna("").to_dict("records"), strict=True):
        key = RowKey.decode(cells[bare_header(KEY_COLUMN)])
        if key is None:
            if any(text.strip() for name, text in cells.items() if str(name).startswith("label")):
                raise InputError(
                    f'row {row}: the "{KEY_COLUMN}" cell is empty or was changed, so this label '
                    "fits no item. Copy the cell from the sheet as it was written."
                )
            continue
        samples.add(key.sample)
        for criterion, header in zip(key.criteria, label_headers(key.criteria), strict=True):
            if bare_header(header) not in cells:
                raise InputError(f'the sheet has lost its "{header}" column. Restore that header.')
            if text := cells[bare_header(header)].strip():
                label = _own_side(text, key.order, row) if key.order else text
                rating = {"id": key.id} | {n: cells.get(n, "").strip() for n in _OF_A_RATING}
                rows.append(rating | {"criterion": criterion, "label": label} | _about(key, cells))
                index.append(row)
    if len(samples) != 1:
        found = (
            f"rows of the samples {name_some(sorted(samples))}" if samples else "no sample's row"
        )
        raise InputError(
            f"the sheet has {found}. Keep each sheet in a file of its own, as written."
        )
    labels = pd.DataFrame(rows, index, None if rows else list(LABEL_COLUMNS), dtype="str")
    return _name_raters(labels), samples.pop()


def _about(key: RowKey, cells: Mapping[Any, str]) -> dict[str, str]:
    if key.text_digest:
        return {"shown": key.order, TEXT_DIGEST: key.text_digest}
    names = ("output_a", "output_b") if key.order else ("output",)
    outputs = fields_in_order({name: cells.get(bare_header(name), "") for name in names}, key.order)
    # A text that blinding has changed cannot be compared.
    return {"shown": key.order} | {n: "" if _MASKED.search(t) else t for n, t in outputs.items()}


def _own_side(text: str, order: str, row: object) -> str:
    label = read_label(text, _PAIR)
    if label is None:
        raise InputError(
            f'row {row}: "{text}" is not a label of a pair. '
            "Write A, B, tie, insufficient, ambiguous, invalid or na."
        )
    return label_in_order(label, order)


def _name_raters(labels: pd.DataFrame) -> pd.DataFrame:
    """A name that was typed in only some rows stands for all, unless there are several."""
    names = sorted(set(labels["rater"]) - {""})
    if not names:
        return labels.drop(columns="rater")
    return labels.assign(
        rater=labels["rater"].replace("", names[0] if len(names) == 1 else "human")
    )
