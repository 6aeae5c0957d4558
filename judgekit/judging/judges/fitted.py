"""`fitted/cuts` and `panel/`: members' scores or votes, made into labels as raters give them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.judging.judges.composite import CompositeRunner
from judgekit.judging.judges.protocol import Judged, JudgeRunner
from judgekit.judging.opinions import (
    ERROR,
    INSUFFICIENT,
    INVALID,
    MISSING,
    OK,
    opinion_of,
    side_by_side,
    words_under,
)
from judgekit.judging.scores import upright_scores
from judgekit.judging.session import Session
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.judge import Fit, Judge, Prompt
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import STATUSES
from judgekit.stats.ensemble import UNDECIDED, combine_members

_PASSED_ON = ("reasoning", "source", "served_model")


class FittedRunner(CompositeRunner):
    """A fitted judge, or with several members a panel. Without a fit, each member has one vote."""

    @classmethod
    def write_prompts(cls, judge: Judge, rubric: Rubric) -> tuple[Prompt, ...]:
        for name, fit in judge.fits.items():
            if name not in rubric.left_out:
                _check_fit(judge, name, fit, rubric)
        return ()

    @property
    def parts(self) -> tuple[JudgeRunner, ...]:
        has_cuts = any(fit.cuts for fit in self.instrument.judge.fits.values())
        return tuple(replace(part, gives_scores=has_cuts) for part in super().parts)

    def grade(self, items: pd.DataFrame, session: Session) -> Judged:
        if len(self.members) > 1:
            self.send_ahead(items, session)
        asked = [self._ask(part, items, session) for part in self.parts]
        tables = [
            upright_scores(judged.calls, part.instrument.pass_mark)
            for judged, part in zip(asked, self.parts, strict=True)
        ]
        criteria = self.instrument.rubric.criteria
        return self._concluded([self._rows(tables, items["id"], one) for one in criteria], asked)

    def _rows(
        self, tables: Sequence[pd.DataFrame], ids: pd.Series, criterion: Criterion
    ) -> pd.DataFrame:
        """One for each item that any member has a call on."""
        fit = self.instrument.judge.fits.get(criterion.name, Fit())
        weights = np.array(fit.weights or [1.0] * len(tables))
        heard: list[pd.DataFrame] = [
            tables[place][tables[place]["criterion"] == criterion.name]
            for place in np.argsort(-weights, kind="stable")
            if weights[place]
        ]
        if len(heard) == 1 and not fit.cuts:
            return heard[0]
        opinions = [
            opinion_of(table, ids, criterion, words=words_under(fit, place, criterion))
            for place, table in enumerate(tables)
        ]
        code, confidence = combine_members(*side_by_side(opinions), fit, criterion)
        worst = np.max([one.status for one, w in zip(opinions, weights, strict=True) if w], axis=0)
        # A call that failed may yet succeed, and change the verdict: so there is none.
        status = np.select(
            [worst == ERROR, code != UNDECIDED, ~np.isnan(confidence)],
            [ERROR, OK, INSUFFICIENT],
            np.where(worst == OK, INVALID, worst),
        )
        rows = pd.DataFrame(
            {
                "id": ids.array,
                "criterion": criterion.name,
                "order": "",
                "repeat": 0,
                "status": pd.array(STATUSES, dtype="str").take(status),
                "label": pd.array(criterion.labels, dtype="str").take(
                    np.where(status == OK, code, -1), allow_fill=True
                ),
                "confidence": np.where(status == OK, confidence, np.nan),
            }
        )
        return _explained(rows[worst != MISSING], pd.concat(heard, ignore_index=True))


def _explained(rows: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """The verdicts with the reasoning of the first call that agrees. A check's verdict stands."""
    if "cached" in calls:
        rows = rows.assign(cached=rows["id"].isin(calls["id"][calls["cached"].isin([True])]))
    calls = calls.reindex(columns=["id", "status", "label", "reason", *_PASSED_ON]).astype("str")
    own = rows.astype({"id": "str"}).set_index("id").reindex(calls["id"])
    unlike = [calls[name].to_numpy() != own[name].to_numpy() for name in ("label", "status")]
    order = np.lexsort([*unlike, (calls["source"] != "check").to_numpy()])
    told = calls.iloc[order].drop_duplicates("id").set_index("id").reindex(rows["id"].astype("str"))
    told = told.set_axis(rows.index)
    by_check = told["source"] == "check"
    status = rows["status"].mask(by_check, told["status"])
    return rows.assign(
        status=status,
        label=rows["label"].mask(by_check, told["label"]),
        confidence=rows["confidence"].mask(by_check),
        reason=told["reason"].where(status != "ok"),
        **{name: told[name] for name in _PASSED_ON if told[name].notna().any()},
    )


def _check_fit(judge: Judge, name: str, fit: Fit, rubric: Rubric) -> None:
    names = [criterion.name for criterion in rubric.criteria]
    where = f'{judge.title} has a fit for "{name}"'
    if name not in names:
        raise InputError(
            f"{where}, which is no criterion of {rubric.name} ({', '.join(names)})."
            + (did_you_mean(name, names) or " Give the rubric that it was fitted under.")
        )
    criterion = rubric.criterion(name)
    above_lowest = criterion.labels[1:] if criterion.values else ()
    if stray := [label for label in fit.cuts if label not in above_lowest]:
        ends = " to ".join(dict.fromkeys((*above_lowest[:1], *above_lowest[-1:])))
        fitting = f"Cuts are for {ends}" if ends else "Categories vote"
        raise InputError(
            f'{where} with a cut for "{stray[0]}". {fitting}: remove it, or give the rubric or '
            "--scale that it was fitted under."
        )
    cuts = [fit.cuts[label] for label in above_lowest if label in fit.cuts]
    if cuts != sorted(cuts):
        raise InputError(f"{where} whose cuts fall. Give a higher label a higher cut.")
