"""The table of recorded verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from judgekit.data.columns import PROBABILITY
from judgekit.data.tidy.labels import BLANK, default_names, off_scale, read_labels
from judgekit.data.tidy.matching import join
from judgekit.data.tidy.numbers import read_numbers, seconds
from judgekit.data.tidy.source_table import SourceTable, categorical, coded, is_among, some, without
from judgekit.schema.label_words import (
    RESIDUE,
    SCORE,
    plain_word,
    read_label,
    read_score,
    without_residue,
)
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion, Rubric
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
    status, label, reason, score = _outcomes(part, rubric, notes)
    frame = part.frame
    repeat = (
        read_numbers(part, "repeat", None, whole=True)
        if "repeat" in frame
        else np.zeros(len(frame))
    )
    if "score" in frame:  # an export's number beside its pass or fail, for another threshold
        beside = pd.to_numeric(frame["score"], errors="coerce").to_numpy(float, na_value=np.nan)
        score = np.where(label.isin(["pass", "fail"]) & ~np.isnan(beside), beside, score)
    texts = {name: frame[name] for name in _TEXTS if name in frame}
    if "reason" in frame:
        # Beside a status it says why that is not ok. Elsewhere it is the judge's reasoning.
        given = frame["reason"]
        if "status" in frame and not (given[status == _OK] != "").any():
            reason = given.mask(given == "", reason)
        else:
            texts.setdefault("reasoning", given)
    details: dict[str, Any] = {name: text.mask(text == "") for name, text in texts.items()}
    details |= {"reason": reason, "score": score} | _amounts(part, rubric, notes)
    calls = {
        "id": frame["id"],
        "judge": part.recode("judge", lambda name: name.strip() or judge),
        "criterion": frame["criterion"],
        "order": _orders(part, rubric),
        "repeat": np.nan_to_num(repeat).clip(max=2**31).astype(np.int64),
        "status": coded(status, STATUSES),
        "label": label,
    }
    calls |= {name: column for name, column in details.items() if pd.notna(column).any()}
    return pd.DataFrame({name: getattr(one, "array", one) for name, one in calls.items()})


def _outcomes(
    part: SourceTable, rubric: Rubric, notes: list[str]
) -> tuple[np.ndarray, pd.Categorical, pd.Series, np.ndarray]:
    """Each row's status code, label, reason and score. A stated status wins over a label."""
    stated = part.recode("status", lambda s: _STATUS_WORDS.get(plain_word(s)), ("", *STATUSES))
    if (unknown := np.asarray(stated.isna())).any():
        text = part.first(unknown, "status")
        raise part.fault(unknown, f'"{text}" is not a status. Write one of {", ".join(STATUSES)}.')
    failed = stated.codes > 1 + _OK

    score = np.where(failed, np.nan, _scores(part, rubric))
    # These wait for the judge's threshold. They may be as many as the rows, so none is looked up.
    is_score = ~np.isnan(score) & ~(np.abs(score - (score > 0.5)) < RESIDUE)
    words = part.frame
    if is_score.any():
        words = words.assign(label=words["label"].mask(is_score, "na"))
    label = read_labels(replace(part, frame=words), rubric, also=["error"])
    blank = is_among(label, BLANK) & ~failed
    off = is_among(label, None, "ambiguous", "na") & ~failed
    given = ~blank & ~failed
    if (off & ~is_score).sum() > given.sum() / 2:
        raise off_scale(part, off & ~is_score, rubric)
    if (stray := off & ~_mostly(is_score, given, part)).any():
        unless = (
            " With --threshold or a fitted cut, numbers are scores."
            if is_score[stray].any()
            else ""
        )
        notes.append(
            f"{part.name}: {count(stray.sum(), 'verdict')} off the scale counted as invalid: "
            f"{some(part.frame['label'][stray])} (first in {part.row(int(stray.argmax()))})."
            + unless
        )
    with_errors = [each.name for each in rubric.criteria if "error" in each.labels]
    may_be_label = is_among(categorical(part.frame, "criterion"), *with_errors)
    unread = np.zeros_like(blank)
    if "label" not in part.frame:
        unread = blank & np.asarray(part.column("raw") != "")
    blank &= ~unread
    status = np.select(
        [
            failed,
            unread,
            is_among(label, INSUFFICIENT),
            is_among(label, "error") & ~may_be_label,
            blank | off | is_among(label, "invalid"),
        ],
        [stated.codes - 1, _UNREAD, _INSUFFICIENT, _ERROR, _INVALID],
        _OK,
    )
    unused = {INSUFFICIENT, *SET_ASIDE, BLANK, *([] if with_errors else ["error"])}
    label = without(label, unused, status != _OK)
    for criterion in (each for each in rubric.criteria if each.verdicts == "reversed"):
        own = (part.frame["criterion"] == criterion.name).to_numpy()
        label[own] = [*map(criterion.meant_by_judge, label[own])]
    reasons = pd.array(["empty", "off_scale"], dtype="str")
    reason = reasons.take(np.select([blank, off], [0, 1], -1), allow_fill=True)
    return status, label, pd.Series(reason, part.frame.index), score


def _scores(part: SourceTable, rubric: Rubric) -> np.ndarray:
    """The number that each row gives on a pass/fail criterion, as `read_score` has it, or NaN."""
    scores = np.full(len(part.frame), np.nan)
    binary = [criterion for criterion in rubric.criteria if criterion.kind == "binary"]
    if not binary or "label" not in part.frame:
        return scores
    codes, distinct = part.frame["label"].array.factorize()
    if not any(map(str.isnumeric, chain.from_iterable(distinct))):
        return scores
    texts = pd.Series(distinct, dtype="str").str.normalize("NFKC").str.strip()
    numbers = texts.where(texts.str.fullmatch(SCORE)).str.replace(",", ".").astype(float).to_numpy()
    for criterion in binary if not np.isnan(numbers).all() else ():
        words = [read_score(word, Criterion()) for word in criterion.words]
        known = np.array([word for word in words if word is not None])
        is_word = (np.abs(numbers[:, None] - known) < RESIDUE).any(axis=1)
        own = np.where(is_word, np.nan, without_residue(numbers))
        rows = (part.frame["criterion"] == criterion.name).to_numpy()
        scores[rows] = own[codes[rows]]
    return scores


def _mostly(marked: np.ndarray, among: np.ndarray, part: SourceTable) -> np.ndarray:
    """The marked rows of the judges that have mostly such rows."""
    if not marked.any():
        return marked
    judge = part.distinct("judge")[0]
    return np.asarray(marked & (2 * np.bincount(judge, marked) > np.bincount(judge, among))[judge])


def _orders(part: SourceTable, rubric: Rubric) -> pd.Categorical:
    def read(text: str) -> str | None:
        letters = "".join(filter(str.isalnum, text.lower())) if rubric.mode == "pairwise" else ""
        return letters if letters in ("", "ab", "ba") else None

    orders = part.recode("order", read, ("", "ab", "ba"))
    if (unknown := np.asarray(orders.isna())).any():
        text = part.first(unknown, "order")
        raise part.fault(unknown, f'"{text}" is not an order. Write ab or ba, or leave it blank.')
    return orders


def _amounts(part: SourceTable, rubric: Rubric, notes: list[str]) -> dict[str, np.ndarray]:
    amounts = seconds(part, notes)
    for name in part.frame.columns:
        if name in ("input_tokens", "output_tokens", "cost"):
            amounts[name] = read_numbers(part, name, notes, whole=name != "cost")
        elif match := PROBABILITY.fullmatch(name):
            labels = (one.meant_by_judge(read_label(match[1], one)) for one in rubric.criteria)
            if label := next(filter(None, labels), None):
                amounts[PROBABILITY_PREFIX + label] = probabilities = read_numbers(
                    part, name, notes
                )
                if (beyond := probabilities > 1.000001).any():
                    raise part.fault(beyond, f'"{name}" is above 1. Write 80% as 0.8.')
    return amounts
