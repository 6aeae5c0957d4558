"""Are the cached replies still the judge's? A few are asked again before they decide anything.

A name, and even a function's code, can stay the same while what answers behind it changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from judgekit.calibration.evaluation import Evaluation, Gates, gated_probes
from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import call_codes, places
from judgekit.calibration.slices import slice_columns
from judgekit.certificates.baseline import served_by
from judgekit.judging.judges.protocol import Judged, JudgeRunner, Recalled
from judgekit.judging.session import Session
from judgekit.schema.base import instant
from judgekit.schema.findings import Finding
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Floats, Ints

RECHECKED_ITEMS = 20
# The second sample is taken only where the first leaves a doubt.
_SAMPLES = (slice(RECHECKED_ITEMS), slice(RECHECKED_ITEMS, 100))
# A false alarm costs calls and no certificate, so this may be far laxer than an audit's.
_ALPHA = 0.04


@dataclass
class Recheck:
    runner: JudgeRunner
    """The judge, which reuses no older reply if it has changed."""
    made: list[pd.DataFrame] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    incomplete: str | None = None

    def applied_to(self, evaluation: Evaluation) -> Evaluation:
        return replace(evaluation, findings=(*evaluation.findings, *self.findings))

    def unjudged(self, labelled: LabelledItems, gates: Gates, look: int) -> Evaluation:
        """Cached replies that could not be checked decide nothing, so no further call is paid."""
        ids = labelled.take(labelled.to_judge)["id"]
        failed = ids.to_frame().assign(judge=self.runner.title, order="ab", repeat=0)
        tables = (failed.assign(criterion=name, status="error") for name in gates)
        calls = pd.concat(tables, ignore_index=True).assign(label=pd.Series(dtype="str"))
        comparisons, alpha = labelled.compare(self.runner.title, calls), look_alpha(look, 1)
        results = [assess(each, gates[each.criterion.name], alpha, ()) for each in comparisons]
        judged = Judged(calls, stopped=self.incomplete, member_calls=calls[:0])
        return Evaluation(
            self.runner,
            gates,
            look,
            alpha,
            judged,
            comparisons,
            results,
            incomplete=self.incomplete,
        )


class _UnansweredError(Exception):
    """A call failed, so nothing shows whether the cached replies hold."""


def recheck(
    runner: JudgeRunner, labelled: LabelledItems, gates: Gates, session: Session
) -> Recheck:
    """Confirm the cached replies of a judge and of each member, or else drop them all."""
    result = Recheck(runner)
    if not runner.traits.live:
        return result
    items = _in_turns(labelled, gates, session.options.seed)
    recalled = [
        (part, old, asked, scope)
        for asked, scope in [(items, session), *gated_probes(runner, items, gates, session)]
        for part, old in _recalled(runner, asked, scope)
    ]
    try:
        outdated = (
            part.title
            for part, old, asked, scope in recalled
            if not part.traits.deterministic and _has_changed(part, old, asked, scope, result.made)
        )
        changed = next(outdated, None)
    except _UnansweredError as error:
        result.incomplete = str(error)
        return result
    for _, old, _, _ in recalled:
        if changed:
            for key in old.keys:
                old.cache.drop(key)
        else:
            old.cache.confirm(old.keys, instant().timestamp())
    if changed:
        message = (
            f"{changed} no longer answers as in its cached replies, so the items are judged afresh."
        )
        session.observer.note(message)
        result.runner = replace(runner, oldest_reply=session.started)
        result.findings.append(Finding.note("cache_outdated", message))
    return result


def will_recheck(runner: JudgeRunner, labelled: LabelledItems, session: Session) -> bool:
    recalled = _recalled(runner, labelled.take(labelled.to_judge), session)
    return any(not part.traits.deterministic for part, _ in recalled)


def _recalled(
    runner: JudgeRunner, items: pd.DataFrame, session: Session
) -> Iterator[tuple[JudgeRunner, Recalled]]:
    for part in runner.walk():
        if old := part.recall(items, session):
            yield part, old


def _in_turns(labelled: LabelledItems, gates: Gates, seed: int) -> pd.DataFrame:
    """The items at random, but with labels and gated slices taking turns, so that rare ones show.

    To go by the cached verdicts instead would pick those that were noise, and call that a change.
    """
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(labelled.to_judge))
    turns = []
    for name, references in labelled.references.items():
        strata = pd.DataFrame({0: references.code})
        for column, values in gates[name].slices.items():
            strata[column] = places(slice_columns(labelled.items, [column])[column], values)
        turns.append(strata.iloc[rows].groupby(list(strata)).cumcount())
    turn = np.min(turns, axis=0)
    return labelled.items.iloc[rows[np.argsort(turn, kind="stable")]].reset_index(drop=True)


def _has_changed(
    runner: JudgeRunner,
    old: Recalled,
    items: pd.DataFrame,
    session: Session,
    made: list[pd.DataFrame],
) -> bool:
    """Two fresh passes tell noise from change: with noise, any of the three is the odd one out."""
    runner, rubric = runner.changed(repeats=1), runner.instrument.rubric
    cached = old.calls[old.calls["repeat"] == 0]
    known = items[items["id"].isin(cached["id"])]
    # Never as a batch, which would put a day's wait before every other call.
    session = replace(session, options=replace(session.options, batch=False)).proven()

    def ask(sample: pd.DataFrame, turn: int) -> pd.DataFrame:
        judged = runner.grade(sample, session.scoped(f"recheck {session.started} {turn}"))
        made.append(judged.made)
        if reason := runner.why_incomplete(
            judged, f"Checking the cached replies of {runner.title}"
        ):
            raise _UnansweredError(reason)
        return judged.calls

    odd = np.zeros(3, np.int64)
    for rows in _SAMPLES:
        if (sample := known.iloc[rows].reset_index(drop=True)).empty:
            break
        first = ask(sample, 0)
        if {*served_by(first, runner).models} - {*served_by(old.calls, runner).models}:
            return True
        if not _distances(cached, first, sample["id"], rubric).any():
            break
        odd += _odd_ones_out([cached, first, ask(sample, 1)], sample["id"], rubric)
        if odd[0] and bdtrc(odd[0] - 1, int(odd.sum()), 1 / 3) <= _ALPHA:
            return True
        if odd[0] == len(known):  # too few for the test, and so cheap to judge afresh
            return True
        if odd[1:].any():
            break
    return False


def _odd_ones_out(passes: Sequence[pd.DataFrame], ids: pd.Series, rubric: Rubric) -> Ints:
    """For each of three passes, on how many items the other two are the closest pair."""
    others = ((1, 2), (0, 2), (0, 1))
    apart = np.array([_distances(passes[a], passes[b], ids, rubric) for a, b in others])
    closest = apart == apart.min(axis=0)
    return np.asarray((closest & (closest.sum(axis=0) == 1)).sum(axis=1))


def _distances(one: pd.DataFrame, other: pd.DataFrame, ids: pd.Series, rubric: Rubric) -> Floats:
    """How far apart two passes are on each item, over its criteria and orders."""
    apart = (_outcomes(one, rubric) - _outcomes(other, rubric)).abs().dropna()
    item = places(apart.index.to_frame()["id"], ids)
    return np.bincount(item, apart.to_numpy(), len(ids)).astype(np.float64)


def _outcomes(calls: pd.DataFrame, rubric: Rubric) -> pd.Series:
    """Each call's number where the judge gives one, and else the code of its verdict."""
    values = pd.Series(np.nan, calls.index)
    for criterion in rubric.criteria:
        rows = calls["criterion"] == criterion.name
        values[rows] = call_codes(calls[rows], criterion)
    if "score" in calls:
        values = calls["score"].fillna(values)
    return values.set_axis(pd.MultiIndex.from_frame(calls[["id", "criterion", "order"]]))
