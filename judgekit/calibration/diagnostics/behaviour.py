"""Figures that describe a judge without a fair value to hold them against."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.flagging import Measurement, short_scale
from judgekit.calibration.estimates import FEWEST_ITEMS, TOO_LITTLE_DATA
from judgekit.calibration.outcome_codes import outcomes, tally
from judgekit.calibration.verdicts import combine_calls
from judgekit.stats.association import rank_correlation, stratified_difference
from judgekit.stats.means import bounded_mean


def describe_behaviour(comparison: Comparison) -> Iterator[Measurement]:
    for describe in (_self_consistency, _abstention, _ordinal_fit, _lenient_reading):
        yield from describe(comparison)


def _self_consistency(comparison: Comparison) -> Iterator[Measurement]:
    calls, count = comparison.verdicts.calls, len(comparison.items)
    if calls["repeat"].nunique() < 2:
        return
    size = len(outcomes(comparison.criterion))
    shown = 2 * calls["item"].to_numpy() + (calls["order"] == "ba").to_numpy()
    # A call with no reply says nothing about the judge.
    votes = tally(shown, calls["code"].to_numpy(), (2 * count, size))[:, :-1]
    alike = (votes * (votes - 1)).sum(axis=1).reshape(count, 2).sum(axis=1)
    pairs = (votes.sum(axis=1) * (votes.sum(axis=1) - 1)).reshape(count, 2).sum(axis=1)
    rows = comparison.counted & (pairs > 0)
    yield Measurement(
        "self_consistency",
        "Self-consistency",
        "The chance that two repeats of the same call give the same verdict.",
        bounded_mean(alike[rows] / pairs[rows], 0.0, 1.0, comparison.design[rows])
        if rows.sum() >= FEWEST_ITEMS
        else TOO_LITTLE_DATA,
    )


def _abstention(comparison: Comparison) -> Iterator[Measurement]:
    rows, insufficient = comparison.counted, len(comparison.criterion.labels)
    by_raters = comparison.references.code[rows] == insufficient
    by_judge = (comparison.verdicts.code[rows] == insufficient).astype(np.int64)
    if not by_raters.any():
        return
    one_stratum = np.zeros_like(by_judge)
    measured = stratified_difference(
        by_judge, np.array([0.0, 1.0]), by_raters, one_stratum, comparison.design[rows]
    )
    yield Measurement(
        "abstention_match",
        "Abstains where the raters do",
        "How much more often the judge says insufficient where the raters did. One is perfect.",
        measured if measured and by_raters.sum() >= FEWEST_ITEMS else TOO_LITTLE_DATA,
    )


def _ordinal_fit(comparison: Comparison) -> Iterator[Measurement]:
    if comparison.criterion.kind != "ordinal":
        return
    rows = comparison.both_labelled
    reference, verdict = comparison.references.code[rows], comparison.verdicts.code[rows]
    values, design = np.array(comparison.criterion.values), comparison.design[rows]
    correlation = error = None
    if rows.sum() >= FEWEST_ITEMS:
        points, short = short_scale(comparison.criterion)
        correlation = rank_correlation(points[reference], points[verdict], len(short), design)
        distances = np.abs(values[verdict] - values[reference])
        error = bounded_mean(distances, 0.0, float(np.ptp(values)), design)
    yield Measurement(
        "rank_correlation",
        "Rank correlation",
        "Spearman's correlation of verdict and reference. One is the same ordering.",
        correlation or ("one side gave the same score throughout" if error else TOO_LITTLE_DATA),
    )
    yield Measurement(
        "mean_absolute_error",
        "Mean absolute error",
        "How many points of the scale a verdict lies from the reference, on average.",
        error or TOO_LITTLE_DATA,
    )


def _lenient_reading(comparison: Comparison) -> Iterator[Measurement]:
    calls, rows = comparison.verdicts.calls, comparison.counted
    if "lenient_label" not in calls or not (calls["status"] == "invalid").any() or not rows.any():
        return
    found = calls["lenient_label"].isin(comparison.criterion.labels)
    reread = calls.assign(
        status=calls["status"].astype(object).mask(found, "ok"),
        label=calls["label"].astype(object).mask(found, calls["lenient_label"].astype(object)),
    )
    lenient = combine_calls(comparison.items, reread, comparison.criterion)
    gain = (lenient.code == comparison.references.code).astype(np.float64) - comparison.agrees
    yield Measurement(
        "lenient_reading_gain",
        "Gain from lenient reading",
        "How much agreement would rise if a verdict were guessed from each unreadable reply.",
        bounded_mean(gain[rows], -1.0, 1.0, comparison.design[rows]),
    )
