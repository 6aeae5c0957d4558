"""Stored rows have pass and fail where the files had yes and no, which `--scale` may turn round."""

from collections.abc import Collection

import pandas as pd

from judgekit.jobs.score.releases.written_rows import AGAIN
from judgekit.schema.errors import InputError
from judgekit.schema.label_words import AFFIRMING, OPPOSITES, read_label
from judgekit.schema.rubric import Criterion, Rubric

READ_AS_PASS = "read_as_pass"
_COLUMNS = {"judge": "label", "human": "raters_label"}
_TURNED = {"pass": "fail", "fail": "pass"}


def spell_pass_words(criterion: Criterion) -> str:
    """Such as `human:yes judge:1`."""
    return " ".join(f"{side}:{word}" for side, own in criterion.pass_words.items() for word in own)


def read_alike(rows: pd.DataFrame, rubric: Rubric, name: str) -> pd.DataFrame:
    """An old release's rows, with its words read as this run reads them."""
    cells = rows.reindex(columns=[READ_AS_PASS])[READ_AS_PASS].astype("str").fillna("")
    # A rubric says what the words mean for every release.
    for criterion in (one for one in rubric.criteria if one.kind == "binary" and not one.question):
        own = rows["criterion"] == criterion.name
        if not own.any():
            continue
        then, *others = cells[own].unique()
        known = {f"{side}:{word}" for side in _COLUMNS for word in OPPOSITES}
        if others or not {*then.split()} <= known:
            raise InputError(f"{name}: the column {READ_AS_PASS} was changed. {AGAIN}")
        if not then and _turns(criterion, AFFIRMING) != {False}:
            raise _unclear(name, criterion)
        for side, column in _COLUMNS.items():
            words = [each.partition(":")[2] for each in then.split() if each.startswith(side)]
            if len(turns := _turns(criterion, words)) > 1:
                raise _unclear(name, criterion)
            if True in turns and column in rows:
                labels = rows[column].astype(object)
                turned = labels[own].str.strip().str.casefold().replace(_TURNED)
                rows = rows.assign(**{column: labels.mask(own, turned)})
    return rows


def _turns(criterion: Criterion, passed: Collection[str]) -> set[bool]:
    return {read_label(word, criterion) == "fail" for word in passed}


def _unclear(name: str, criterion: Criterion) -> InputError:
    return InputError(
        f'--against: {name} may have pass and fail on "{criterion.name}" the other way round than '
        f"this run reads them. {AGAIN} Give the same --scale for both."
    )
