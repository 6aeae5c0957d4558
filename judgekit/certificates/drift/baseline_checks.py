"""A validation's verdicts and labels beside a baseline: the same judge, and the same evidence?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.certificates.drift.alarm import AUDIT_ALPHA, AnchorHistory, find_signals
from judgekit.certificates.drift.anchors import (
    anchor_ids,
    anchor_runs,
    combined_run,
    decode,
    match_anchors,
    run_codes,
)
from judgekit.schema.certificate import AnchorRun, Baseline, Certificate, Records
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Ints

# Labels are still the certified ones after a few were corrected, or a few items added.
_MOST_CORRECTED = 0.02
_MOST_ADDED = 0.1


def anchor_places(baseline: Baseline, items: pd.DataFrame, rubric: Rubric) -> Ints:
    """Each anchor's place among `items`; `ABSENT` where it is gone, or has another text."""
    place, changed = match_anchors(baseline, items, rubric)
    return place if changed is None else np.where(changed, ABSENT, place)


def runs_on_anchors(
    baseline: Baseline, items: pd.DataFrame, calls: pd.DataFrame, rubric: Rubric
) -> tuple[AnchorRun, ...]:
    """The calls on those of `items` that are anchors, as an audit would keep them."""
    ids = anchor_ids(baseline, items)
    other = ids[anchor_places(baseline, items, rubric) == ABSENT]
    calls = calls[~calls["id"].isin(other)] if len(other) else calls
    if baseline.repeats > 1:
        return (combined_run(ids, calls, rubric),)
    return anchor_runs(ids, calls, rubric)


def differ(baseline: Baseline, runs: Sequence[AnchorRun], rubric: Rubric) -> bool:
    """Whether an audit of these runs would find drift. An unchanged judge has an audit's risk."""
    for criterion in rubric.criteria if runs else ():
        before, now = run_codes(baseline.runs, criterion), run_codes(runs, criterion)
        age = np.repeat([0, 1], [len(before), len(now)])
        references = decode(baseline.references[criterion.name], criterion)
        history = AnchorHistory(criterion, references, np.concatenate([before, now]), age)
        if find_signals(history, AUDIT_ALPHA / len(rubric.criteria)):
            return True
    return False


def repeated(runs: Sequence[AnchorRun], earlier: Sequence[AnchorRun], rubric: Rubric) -> int:
    """On how many anchors each of `runs` is a copy of an earlier run; 0 if one of them is not."""

    def shared(run: AnchorRun, other: AnchorRun) -> int:
        sizes = []
        for criterion in rubric.criteria:
            now, then = (run_codes([each], criterion)[0] for each in (run, other))
            both = (now != ABSENT) & (then != ABSENT)
            if (now != then)[both].any():
                return 0
            sizes.append(int(both.any(axis=0).sum()))
        return max(sizes)

    return min((max((shared(run, old) for old in earlier), default=0) for run in runs), default=0)


def repeated_records(records: Records, earlier: Records) -> int:
    """On how many anchors they are a copy; 0 if they differ anywhere that both have a verdict."""
    shared = set()
    for name in records.keys() & earlier.keys():
        pairs = zip(records[name].split(), earlier[name].split(), strict=False)
        for anchor, (now, then) in enumerate(pairs):
            if "." in (now, then):
                continue
            if now != then:
                return 0
            shared.add(anchor)
    return len(shared)


def has_certified_labels(certificate: Certificate, labelled: LabelledItems) -> bool:
    """Whether these are, but for a few, the labels that the certificate rests on."""
    baseline, rubric = certificate.baseline, certificate.instrument.rubric
    place = anchor_places(baseline, labelled.items, rubric)
    for result in certificate.results:
        then = decode(baseline.references[result.criterion], rubric.criterion(result.criterion))
        references = labelled.references[result.criterion]
        now = np.where(place == ABSENT, ABSENT, references.code[place])
        both = (then != ABSENT) & (now != ABSENT)
        if not both.any() or (now != then)[both].mean() > _MOST_CORRECTED:
            return False
        kept = result.n * both.sum() / (then != ABSENT).sum()
        if kept < (1 - _MOST_ADDED) * references.counted(labelled.items).sum():
            return False
    return True
