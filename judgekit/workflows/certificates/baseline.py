"""Recording the anchor verdicts that later audits are held against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.drift.anchors import (
    MOST_ANCHORS,
    anchor_runs,
    choose_anchors,
    encode,
    is_whole,
    match_anchors,
    order_count,
    text_checksums,
)
from judgekit.schema.base import digest, now
from judgekit.schema.certificate import DEFAULT_BASELINE_RUNS, AnchorRun, Baseline, Served
from judgekit.schema.dataset import Dataset
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import CALL_COLUMNS
from judgekit.stats.bootstrap import Bools, Ints
from judgekit.workflows.judges import Candidate
from judgekit.workflows.session import Session, why_incomplete


def record_baseline(
    session: Session,
    candidate: Candidate,
    dataset: Dataset,
    comparisons: Sequence[Comparison],
    runs: int = DEFAULT_BASELINE_RUNS,
    seed: int = 0,
) -> tuple[Baseline | None, pd.DataFrame, str | None]:
    """The baseline of a judge that passed, the calls made for it, and why it is incomplete."""
    rubric = candidate.instrument.rubric
    if candidate.is_recorded:
        return _from_records(comparisons, rubric), pd.DataFrame(columns=CALL_COLUMNS), None

    chosen = choose_anchors(comparisons, rubric, seed)
    swapped = comparisons[0].verdicts.by_order[0][chosen] == ABSENT
    anchors = in_fixed_orders(comparisons[0].items.iloc[chosen], candidate, swapped)
    passes = Passes(session, candidate, anchors, "baseline")
    count = _pass_count(candidate, runs)
    session.observer.note(_announce(passes, count))
    recorded: list[AnchorRun] = []
    calls = []
    for index in range(count):
        judged = session.collect(passes.judge, dataset, anchors, passes.scope(index))
        calls.append(judged.calls.assign(repeat=index))
        if reason := why_incomplete(f"The baseline of {candidate.title}", judged):
            return None, pd.concat(calls, ignore_index=True), reason
        recorded += anchor_runs(anchors["id"], judged.calls, rubric)
    passes.finish()

    if _is_deterministic(candidate):
        recorded = [recorded[0].model_copy(update={"counted": DEFAULT_BASELINE_RUNS})]
    made = pd.concat(calls, ignore_index=True)
    return _baseline(comparisons, chosen, rubric, recorded, served_by(made)), made, None


def baseline_size(candidate: Candidate, labelled_items: int, runs: int) -> int:
    """The most calls that `record_baseline` would make."""
    instrument = candidate.instrument
    if candidate.is_recorded:
        return 0
    orders = order_count(instrument.rubric) if instrument.orders == "both" else 1
    prompts = len(instrument.prompts) or len(instrument.rubric.criteria)
    return min(labelled_items, MOST_ANCHORS) * orders * prompts * _pass_count(candidate, runs)


def baseline_fits(baseline: Baseline, dataset: Dataset, rubric: Rubric) -> bool:
    """Whether the dataset still has every anchor, with the texts that were judged."""
    if not is_whole(baseline, (), rubric):
        return False
    place, changed = match_anchors(baseline, dataset.items, rubric)
    same_texts = not baseline.checksums if changed is None else not changed.any()
    return same_texts and bool((place != ABSENT).all())


@dataclass(frozen=True)
class Passes:
    """Passes of a live judge over some items, which share no reply with any other pass.

    An interrupted command finds its own replies again, until `finish`.
    """

    session: Session
    candidate: Candidate
    items: pd.DataFrame
    occasion: str

    @property
    def judge(self) -> Candidate:
        """Every pass sends the very same requests, once each, whatever the judge's repeats."""
        once = self.candidate.instrument.model_copy(update={"repeats": 1})
        return replace(self.candidate, instrument=once)

    def scope(self, index: int = 0) -> str:
        return f"{self.caller.cache.fresh_scope(self._purpose)} {index}"

    def finish(self) -> None:
        self.session.cache.finish_scope(self._purpose)

    @property
    def _purpose(self) -> str:
        since = str(self.candidate.replies_since)
        what = [self.candidate.instrument.fingerprint, since, self.items["id"].tolist()]
        return f"{self.occasion} {digest(what)}"


def in_fixed_orders(anchors: pd.DataFrame, candidate: Candidate, swapped: Bools) -> pd.DataFrame:
    """A judge that sees each pair in one order must see it in the same order in every run."""
    instrument = candidate.instrument
    if instrument.orders == "one" and instrument.rubric.mode == "pairwise":
        anchors = anchors.assign(order=np.where(swapped, "ba", "ab"))
    return anchors.reset_index(drop=True)


def served_by(calls: pd.DataFrame) -> Served:
    models, fingerprints = (
        tuple(sorted(calls[column].dropna().astype(str).unique())) if column in calls else ()
        for column in ("served_model", "system_fingerprint")
    )
    return Served(models=models, system_fingerprints=fingerprints)


def _announce(passes: Passes, count: int) -> str:
    previews = [
        passes.session.preview(passes.judge, passes.items, passes.scope(index))
        for index in range(count)
    ]
    calls = sum(preview.calls - preview.cached for preview in previews)
    costs = [preview.likely_cost for preview in previews if preview.likely_cost is not None]
    price = ""
    if passes.candidate.instrument.judge.backend == "litellm":
        known = f"about ${sum(costs):,.2f}" if sum(costs) >= 0.01 else "under $0.01"
        price = f", {known if costs else 'at an unknown price'}"
    runs = "one run" if count == 1 else f"{count} runs"
    return (
        f"Recording the baseline of {passes.candidate.title} for later audits: {runs} of "
        f"{len(passes.items):,} anchors, {calls:,} calls{price}."
    )


def _is_deterministic(candidate: Candidate) -> bool:
    """A local model scores the label words by probability, and so samples nothing."""
    return candidate.instrument.judge.backend == "local"


def _pass_count(candidate: Candidate, runs: int) -> int:
    return 1 if _is_deterministic(candidate) else runs


def _from_records(comparisons: Sequence[Comparison], rubric: Rubric) -> Baseline:
    chosen = np.flatnonzero(np.any([~each.verdicts.missing for each in comparisons], axis=0))
    calls = pd.concat([each.verdicts.calls for each in comparisons])
    runs = anchor_runs(comparisons[0].items["id"].iloc[chosen], calls, rubric)
    return _baseline(comparisons, chosen, rubric, runs, served_by(calls))


def _baseline(
    comparisons: Sequence[Comparison],
    chosen: Ints,
    rubric: Rubric,
    runs: Sequence[AnchorRun],
    served: Served,
) -> Baseline:
    anchors = comparisons[0].items.iloc[chosen]
    references = {
        each.criterion.name: encode(
            np.where(each.counted, each.references.code, ABSENT)[chosen], each.criterion
        )
        for each in comparisons
    }
    return Baseline(
        recorded=now(),
        ids=anchors["id"].tolist(),
        checksums=text_checksums(anchors, rubric),
        references=references,
        runs=tuple(runs),
        served=served,
    )
