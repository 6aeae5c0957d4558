"""How verdicts on the anchors moved: how much, which way, and where. Describes; tests nothing."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT, outcomes, status_code, tally
from judgekit.calibration.verdicts import ORDERS
from judgekit.certificates.drift.alarm import AnchorHistory
from judgekit.certificates.drift.anchors import Codes
from judgekit.jobs.audit.result import MovedSlice, Shift
from judgekit.schema.estimate import Estimate
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints
from judgekit.stats.means import bounded_mean

_MOST_SLICES = 20


def changed_shares(before: Codes, now: Codes) -> Floats:
    """For each anchor, how often a call now differs from one before; NaN where none compares."""
    return _ratio(*_differences(before, now))


def noise_shares(runs: Codes) -> Floats:
    """For each anchor, how often two of these runs differ."""
    differing, pairs = _differences(runs, runs)
    return _ratio(differing, pairs - (runs != ABSENT).sum(axis=(0, 1)))


def agreement_shares(runs: Codes, references: Codes) -> Floats:
    return _mean(runs == references, (runs != ABSENT) & (references != ABSENT))


def estimate_mean(
    values: Floats, design: Design, lowest: float = 0.0, highest: float = 1.0
) -> Estimate | None:
    """The mean over the anchors that have a value."""
    known = ~np.isnan(values)
    if not known.any():
        return None
    return bounded_mean(values[known], lowest, highest, design[known]).estimate()


def measure_shifts(history: AnchorHistory, design: Design) -> dict[str, Shift]:
    criterion = history.criterion
    before, now = (
        _figures(runs, history.references, criterion) for runs in (history.before, history.now)
    )
    shifts = {}
    for name in before:
        scale = criterion.values if name == "score" and criterion.values else (0.0, 1.0)
        lowest, highest = min(scale), max(scale)
        difference = now[name] - before[name]
        change = estimate_mean(difference, design, lowest - highest, highest - lowest)
        first, second = (
            estimate_mean(np.where(np.isnan(difference), np.nan, values), design, lowest, highest)
            for values in (before[name], now[name])
        )
        if first and second and change:
            shifts[name] = Shift(before=first, now=second, change=change)
    return shifts


def moved_anchors(history: AnchorHistory) -> pd.DataFrame:
    """The anchors that now get a verdict which they never got in the baseline, by their place."""
    before, now = history.before, history.now
    known = (before != ABSENT).any(axis=0)
    novel = np.array([known & (run != ABSENT) & (before != run).all(axis=0) for run in now])
    moved = np.flatnonzero(novel.any(axis=(0, 1)))
    first = novel[..., moved].reshape(len(now) * now.shape[1], -1).argmax(axis=0)
    run, order = np.divmod(first, now.shape[1])
    earlier, names = before[:, order, moved], pd.Index(outcomes(history.criterion))
    present = earlier != ABSENT
    votes = tally(np.nonzero(present)[1], earlier[present], (len(moved), len(names)))
    is_ordered = (history.codes[:, 1:, moved] != ABSENT).any(axis=(0, 1))
    columns = {
        "order": pd.Categorical.from_codes(np.where(is_ordered, order, ABSENT), pd.Index(ORDERS)),
        "before": pd.Categorical.from_codes(votes.argmax(axis=1), names),
        "now": pd.Categorical.from_codes(now[run, order, moved], names),
        "reference": pd.Categorical.from_codes(history.references[moved], names),
    }
    return pd.DataFrame(columns, index=moved)


def moved_slices(changed: Floats, columns: pd.DataFrame, design: Design) -> tuple[MovedSlice, ...]:
    """The slices that changed most, as far as their size can vouch for it."""
    slices = []
    for column in columns:
        codes, values = pd.factorize(columns[column], sort=True)
        known = (codes != ABSENT) & ~np.isnan(changed)
        moves = np.bincount(codes[known], changed[known], len(values))
        for code in np.argsort(-moves, kind="stable")[:_MOST_SLICES]:
            rows = codes == code
            if len(values) > 1 and (estimate := estimate_mean(changed[rows], design[rows])):
                name, value = str(column), str(values[code])
                slices.append(MovedSlice(column=name, value=value, n=estimate.n, changed=estimate))
    slices.sort(key=lambda each: (-each.changed.low, -each.changed.value))
    return tuple(slices[:_MOST_SLICES])


def _figures(runs: Codes, references: Codes, criterion: Criterion) -> dict[str, Floats]:
    size = len(criterion.labels)
    present = runs != ABSENT
    labelled = present & (runs < size)
    figures = {}
    if criterion.values:
        figures["score"] = _mean(np.take(criterion.values, runs, mode="clip"), labelled)
    figures["agreement"] = agreement_shares(runs, references)
    figures["insufficient_rate"] = _mean(runs == status_code("insufficient", criterion), present)
    figures["invalid_rate"] = _mean(runs == status_code("invalid", criterion), present)
    if runs.shape[1] == len(ORDERS):
        a, b, tie = (criterion.labels.index(label) for label in ("a", "b", "tie"))
        # With no call in order ba, the order was not recorded.
        sided = labelled & (runs != tie) & present[:, 1].any()
        figures["first_position_rate"] = _mean(runs == np.array([[a], [b]]), sided)
    return figures


def _differences(before: Codes, now: Codes) -> tuple[Ints, Ints]:
    """For each anchor, the pairs of calls in one order that differ, and all such pairs."""
    differing, pairs = np.zeros((2, before.shape[-1]), dtype=np.int64)
    for run in now:
        both = (before != ABSENT) & (run != ABSENT)
        differing += (both & (before != run)).sum(axis=(0, 1))
        pairs += both.sum(axis=(0, 1))
    return differing, pairs


def _mean(values: Floats | Bools, among: Bools) -> Floats:
    return _ratio((values * among).sum(axis=(0, 1)), among.sum(axis=(0, 1)))


def _ratio(part: Floats | Ints, whole: Ints) -> Floats:
    ratio: Floats = np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)
    return ratio


def changed_items(
    rubric: Rubric,
    history_of: Callable[[Criterion], AnchorHistory],
    anchors: pd.DataFrame,
    calls: pd.DataFrame,
) -> list[pd.DataFrame]:
    """A table for each criterion: the verdicts, the judge's reasoning now, and the texts."""
    tables = []
    for criterion in rubric.criteria:
        moved = moved_anchors(history_of(criterion)).rename(columns={"reference": "raters"})
        items = anchors.iloc[moved.index]
        moved.insert(0, "id", items["id"].array)
        moved.insert(1, "criterion", criterion.name)
        moved["reasoning"] = _reasoning(moved, calls[calls["criterion"] == criterion.name])
        texts = {f"text:{name}": items[name].array for name in rubric.show if name in items}
        tables.append(moved.assign(**texts))
    return tables


def in_turns(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A row of each table in turn, so that the first rows, which the page shows, are of all."""
    numbered = (table.reset_index(drop=True) for table in tables if len(table))
    return pd.concat(numbered).sort_index(kind="stable")


def _reasoning(moved: pd.DataFrame, calls: pd.DataFrame) -> list[str]:
    """For each changed anchor, the reasoning of a call that gave the new verdict."""
    calls = calls[calls["id"].isin(moved["id"])].reindex(
        columns=["id", "order", "status", "label", "reasoning"]
    )
    said, wanted = calls.astype("str"), moved[["id", "order", "now"]].astype("str")
    said["now"] = said["label"].fillna(said["status"])
    for table in (said, wanted):
        table["order"] = table["order"] == "ba"
    keys = list(wanted.columns)
    return wanted.merge(said.drop_duplicates(keys), on=keys, how="left")["reasoning"].tolist()
