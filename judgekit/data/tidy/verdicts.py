"""The table of recorded verdicts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from judgekit.data.columns import PROBABILITY
from judgekit.data.tidy.labels import BLANK, default_names, off_scale, read_labels
from judgekit.data.tidy.matching import join
from judgekit.data.tidy.numbers import read_numbers, seconds
from judgekit.data.tidy.source_table import SourceTable, recode, some
from judgekit.schema.label_words import plain_word, read_label
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import INSUFFICIENT, PROBABILITY_PREFIX, SET_ASIDE, STATUSES

_OK, _INSUFFICIENT, _INVALID, _ERROR = range(len(STATUSES))
_UNREAD = -1
_STATUS_WORDS = {
    **{status: status for status in ("", *STATUSES)},
    **dict.fromkeys(("success", "completed", "done"), "ok"),
    "insufficient evidence": "insufficient",
    "timeout": "error",
}
_TEXTS = ("reasoning", "raw", "served_model", "system_fingerprint")


def tidy_verdicts(parts: Sequence[SourceTable], rubric: Rubric, notes: list[str]) -> pd.DataFrame:
    """One table of parts whose ids are matched and whose criteria are fitted."""
    defaults = default_names(parts, "judge", "judge")
    frames = [_calls(*pair, rubric, notes) for pair in zip(parts, defaults, strict=True)]
    return join(frames, ["id", "judge", "criterion", "order", "repeat"], "verdict", notes)


def _calls(part: SourceTable, judge: str, rubric: Rubric, notes: list[str]) -> pd.DataFrame:
    status, label, reason = _outcomes(part, rubric, notes)
    frame = part.frame
    repeat = read_numbers(part, "repeat", whole=True) if "repeat" in frame else np.zeros(len(frame))
    texts = {name: frame[name] for name in _TEXTS if name in frame}
    if "reason" in frame:
        # Beside a status it says why that is not ok. Elsewhere it is the judge's reasoning.
        given = frame["reason"]
        if "status" in frame and not (given[status == _OK] != "").any():
            reason = given.mask(given == "", reason)
        else:
            texts.setdefault("reasoning", given)
    details: dict[str, Any] = {name: text.mask(text == "") for name, text in texts.items()}
    details |= {"reason": reason} | _amounts(part, rubric)
    calls = {
        "id": frame["id"],
        "judge": recode(part.column("judge"), lambda name: name.strip() or judge),
        "criterion": frame["criterion"],
        "order": _orders(part, rubric),
        "repeat": np.nan_to_num(repeat).clip(max=2**31).astype(np.int64),
        "status": pd.Categorical.from_codes(status, pd.Index(STATUSES)),
        "label": label,
    }
    calls |= {name: column for name, column in details.items() if pd.notna(column).any()}
    return pd.DataFrame({name: getattr(one, "array", one) for name, one in calls.items()})


def _outcomes(
    part: SourceTable, rubric: Rubric, notes: list[str]
) -> tuple[np.ndarray, pd.Categorical, pd.Series]:
    """Each row's status code, label and reason. A status that the file gives wins over a label."""
    stated = recode(
        part.column("status"), lambda s: _STATUS_WORDS.get(plain_word(s)), ("", *STATUSES)
    )
    if (unknown := np.asarray(stated.isna())).any():
        text = part.first(unknown, "status")
        raise part.fault(unknown, f'"{text}" is not a status. Write one of {", ".join(STATUSES)}.')
    failed = stated.codes > 1 + _OK

    label = read_labels(part, rubric, also=["error"])
    blank = np.asarray(label == BLANK) & ~failed
    off = np.asarray(label.isna() | label.isin(["ambiguous", "na"])) & ~failed
    if off.sum() > (~blank & ~failed).sum() / 2:
        raise off_scale(part, off, rubric)
    if off.any():
        notes.append(
            f"{part.name}: {count(off.sum(), 'verdict')} off the scale counted as invalid: "
            f"{some(part.frame['label'][off])} (first in {part.row(int(off.argmax()))})."
        )
    unread = blank & ("label" not in part.frame) & np.asarray(part.column("raw") != "")
    blank &= ~unread
    status = np.select(
        [
            failed,
            unread,
            label == INSUFFICIENT,
            label == "error",
            blank | off | (label == "invalid"),
        ],
        [stated.codes - 1, _UNREAD, _INSUFFICIENT, _ERROR, _INVALID],
        _OK,
    )
    label[status != _OK] = None
    label = label.remove_categories([INSUFFICIENT, *SET_ASIDE, "error", BLANK])
    reasons = pd.array(["empty", "off_scale"], dtype="str")
    reason = reasons.take(np.select([blank, off], [0, 1], -1), allow_fill=True)
    return status, label, pd.Series(reason, part.frame.index)


def _orders(part: SourceTable, rubric: Rubric) -> pd.Categorical:
    def read(text: str) -> str | None:
        letters = "".join(filter(str.isalnum, text.lower())) if rubric.mode == "pairwise" else ""
        return letters if letters in ("", "ab", "ba") else None

    orders = recode(part.column("order"), read, ("", "ab", "ba"))
    if (unknown := np.asarray(orders.isna())).any():
        text = part.first(unknown, "order")
        raise part.fault(unknown, f'"{text}" is not an order. Write ab or ba, or leave it blank.')
    return orders


def _amounts(part: SourceTable, rubric: Rubric) -> dict[str, np.ndarray]:
    amounts = seconds(part)
    for name in part.frame.columns:
        if name in ("input_tokens", "output_tokens", "cost"):
            amounts[name] = read_numbers(part, name, whole=name != "cost")
        elif match := PROBABILITY.fullmatch(name):
            labels = (read_label(match[1], criterion) for criterion in rubric.criteria)
            if label := next(filter(None, labels), None):
                amounts[PROBABILITY_PREFIX + label] = probabilities = read_numbers(part, name)
                if (beyond := probabilities > 1.000001).any():
                    raise part.fault(beyond, f'"{name}" is above 1. Write 80% as 0.8.')
    return amounts
