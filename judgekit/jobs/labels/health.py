"""How far the labels themselves can be trusted, before any judge is compared with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import kappa_distances, main_kappa
from judgekit.calibration.agreement.raters import (
    LEAST_RATER_ALPHA,
    measure_raters,
    pair_agreement,
    tie_breaks,
    too_noisy,
)
from judgekit.calibration.estimates import estimates_of, reasons_of
from judgekit.calibration.gate.decision import decide_threshold
from judgekit.calibration.groups import Grouping
from judgekit.calibration.item_key import text_keys
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.outcome_codes import ABSENT, outcomes
from judgekit.calibration.references import References, find_references
from judgekit.jobs.labels.result import (
    ContestedItem,
    CriterionHealth,
    Duplicate,
    LabelShare,
    Outlook,
    RaterHealth,
    ThinSlice,
)
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import ADJUDICATOR
from judgekit.stats.bootstrap import TAIL, Bools, Design, Ints, generator
from judgekit.stats.kappa import cohen_kappa
from judgekit.stats.means import bounded_mean, proportion

THIN = 20
_MOST_LISTED = 200
_ACCURACIES = (0.7, 0.8, 0.9, 0.95, 1.0)
# A gap that is sure but smaller than this is not worth a word with the rater.
_MARGIN = 0.05
_LEAST_PAIRS = 20


@dataclass(frozen=True)
class CriterionLabels:
    """The labels of one criterion."""

    items: pd.DataFrame
    labels: pd.DataFrame
    criterion: Criterion
    design: Design

    @cached_property
    def references(self) -> References:
        return find_references(self.items, self.labels, self.criterion)

    @cached_property
    def counted(self) -> Bools:
        return self.references.counted(self.items)


def check_criterion(labelled: CriterionLabels, slices: pd.DataFrame, gate: Gate) -> CriterionHealth:
    """`slices` has each item's slices, and `gate` is resolved."""
    items, criterion, references = labelled.items, labelled.criterion, labelled.references
    metrics = measure_raters(references, criterion, labelled.design, labelled.counted)
    alpha = metrics["human_alpha"]
    labels = labelled.labels[labelled.labels["criterion"] == criterion.name]
    final = labels["rater"] == ADJUDICATOR
    adjudicated, labels = among(items, labels["id"][final]), labels[~final]
    kinds = labels.drop_duplicates(["id", "label"])["id"]
    disputed = among(items, kinds[kinds.duplicated()]) & ~adjudicated
    return CriterionHealth(
        criterion=criterion.name,
        scale=criterion.kind,
        n=int(labelled.counted.sum()),
        ratings=len(labels),
        set_aside=int(references.set_aside.sum()),
        adjudicated=int(adjudicated.sum()),
        metrics=estimates_of(metrics),
        unavailable=reasons_of(metrics),
        raters_too_noisy=too_noisy(alpha),
        tie_breaks=tie_breaks(references, labelled.design, labelled.counted),
        raters_in_doubt=not isinstance(alpha, str) and alpha.bounds()[0] < LEAST_RATER_ALPHA,
        raters=rate_raters(references, labelled.design, labelled.counted),
        balance=_balance(labelled),
        disputed=int(disputed.sum()),
        evenly_split=int((disputed & references.contested).sum()),
        contested=_contested(labelled, labels, disputed),
        thin_slices=_thin_slices(slices, labelled.counted),
        outlook=_outlook(labelled, gate),
        pass_stands_for=criterion.unsaid_pass,
    )


def find_duplicates(
    items: pd.DataFrame, grouping: Grouping, criteria: Sequence[CriterionLabels]
) -> tuple[Duplicate, ...]:
    """The sets of items that count as copies, those with conflicting labels first."""
    if grouping.copies is None:
        return ()
    copies = pd.Series(grouping.copies, items.index)
    twins = copies[copies.duplicated(keep=False)]
    kind = twins.groupby(twins, sort=False).ngroup()

    def differ(values: pd.Series) -> pd.Series:
        distinct: pd.Series = values[kind.index].groupby(kind).nunique()
        return distinct > 1

    def labels(each: CriterionLabels) -> pd.Series:
        """A pair with its sides swapped is a copy too, and rightly has the mirrored label."""
        code, size = each.references.code, len(each.criterion.labels)
        if each.criterion.kind == "pairwise":
            is_swapped = text_keys(items, ["output_a"]) > text_keys(items, ["output_b"])
            code = np.where(is_swapped & (code != ABSENT) & (code < size), size - 1 - code, code)
        return pd.Series(code).where(code != ABSENT)

    conflicting = np.any([differ(labels(each)) for each in criteria], axis=0)
    across = differ(items.get("split", pd.Series("", items.index)))
    sets = items["id"][kind.index].astype(object).groupby(kind).agg(tuple)
    found = (
        Duplicate(ids=ids, conflicting=bool(conflict), across_split=leak)
        for ids, conflict, leak in zip(sets, conflicting, across, strict=True)
    )
    return tuple(sorted(found, key=lambda duplicate: not duplicate.conflicting))


def _balance(labelled: CriterionLabels) -> tuple[LabelShare, ...]:
    codes, design = labelled.references.code[labelled.counted], labelled.design[labelled.counted]
    size = len(labelled.criterion.labels)
    return tuple(
        LabelShare(
            label=label,
            items=int((codes == code).sum()),
            share=proportion(codes == code, design).estimate(),
        )
        for code, label in enumerate(outcomes(labelled.criterion)[: size + 1])
        if len(codes) and (code < size or code in codes)
    )


def _contested(
    labelled: CriterionLabels, labels: pd.DataFrame, disputed: Bools
) -> tuple[ContestedItem, ...]:
    even = labelled.references.contested
    rows = np.flatnonzero(disputed)
    rows = rows[np.argsort(~even[rows], kind="stable")[:_MOST_LISTED]]
    ratings: dict[str, list[tuple[str, str]]] = {id_: [] for id_ in labelled.items["id"].iloc[rows]}
    theirs = labels[labels["id"].isin(ratings)]
    for id_, rater, label in zip(theirs["id"], theirs["rater"], theirs["label"], strict=True):
        ratings[id_].append((rater, label))
    return tuple(
        ContestedItem(id=id_, ratings=tuple(sorted(given)), even=bool(even[row]))
        for row, (id_, given) in zip(rows, ratings.items(), strict=True)
    )


def _thin_slices(slices: pd.DataFrame, counted: Bools) -> tuple[ThinSlice, ...]:
    found = []
    for column, values in slices.items():
        counts = pd.Series(counted, slices.index).groupby(values).agg(["size", "sum"])
        found += [
            ThinSlice(column=str(column), value=str(value), items=size, labelled=labelled)
            for value, size, labelled in counts[counts["sum"] < THIN].itertuples()
        ]
    return tuple(sorted(found, key=lambda thin: thin.labelled))


def _outlook(labelled: CriterionLabels, gate: Gate) -> tuple[Outlook, ...]:
    """Imagined judges err as often on every label, by a neighbouring label or the other side."""
    criterion, code = labelled.criterion, labelled.references.code
    size, metric = len(criterion.labels), main_kappa(criterion)
    # Shuffled, or errors would fall more evenly on the groups than a real judge's do.
    rows = generator().permutation(np.flatnonzero(labelled.counted & (code < size)))
    rows = rows[np.argsort(code[rows], kind="stable")]
    truth, threshold = code[rows], (gate.min or {}).get(metric)
    if len(np.unique(truth)) < 2:
        return ()
    found = {}
    for accuracy in _ACCURACIES:
        errors = np.floor(np.arange(len(rows) + 1) * (1 - accuracy) + 0.5)
        verdict = np.where(np.diff(errors) > 0, _mistaken(truth, criterion), truth)
        kappa = cohen_kappa(
            truth, verdict, kappa_distances(metric, criterion), labelled.design[rows]
        )
        if kappa is not None:
            found[errors[-1]] = Outlook(
                accuracy=float(1 - errors[-1] / len(rows)),
                metric=metric,
                estimate=kappa.estimate(),
                threshold=threshold,
                decision=None if threshold is None else decide_threshold(kappa, "min", threshold),
            )
    return tuple(found.values())


def _mistaken(truth: Ints, criterion: Criterion) -> Ints:
    size = len(criterion.labels)
    if criterion.kind == "pairwise":
        return np.where(truth == 0, size - 1, 0)
    return np.where(truth == size - 1, truth - 1, truth + 1)


def rate_raters(references: References, design: Design, counted: Bools) -> tuple[RaterHealth, ...]:
    """A rater is outlying who agrees with the others less than they do among themselves.

    The others are measured on the same item where two of them rated it, so that a rater who was
    only given the hard items is not blamed for them. An item with just two ratings is held
    against other raters' such items; where those are too few, it counts as no difference.
    """
    ratings, votes = references.ratings, references.votes
    total = votes.sum(axis=1)
    pairs = pair_agreement(votes[counted & (total == 2)])
    found = []
    for rater, name in enumerate(ratings.rater_names):
        own = np.flatnonzero(ratings.rater == rater)
        shared = own[counted[ratings.item[own]] & (total[ratings.item[own]] >= 2)]
        item, code = ratings.item[shared], ratings.code[shared]
        agrees = (votes[item, code] - 1) / (total[item] - 1)

        others, paired = (
            votes[item] - np.eye(votes.shape[1], dtype=np.int64)[code],
            total[item] == 2,
        )
        baseline, other_pairs = agrees.copy(), len(pairs) - paired.sum()
        baseline[~paired] = pair_agreement(others[~paired])
        if other_pairs >= _LEAST_PAIRS:
            baseline[paired] = (pairs.sum() - agrees[paired].sum()) / other_pairs
        comparable = len(item) and (other_pairs >= _LEAST_PAIRS or not paired.all())
        gap = bounded_mean(agrees - baseline, -1, 1, design[item]) if comparable else None
        agreement = bounded_mean(agrees, 0, 1, design[item]) if len(item) else None
        found.append(
            RaterHealth(
                rater=name,
                ratings=len(own),
                agreement=agreement.estimate() if agreement else None,
                gap=gap.estimate() if gap else None,
                outlying=bool(gap and gap.bounds(TAIL / len(ratings.rater_names))[1] < -_MARGIN),
            )
        )
    return tuple(found)
