"""Recording the anchor verdicts that later audits are compared with."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.evaluation import Evaluation
from judgekit.calibration.outcome_codes import ABSENT, places
from judgekit.certificates.drift.anchors import (
    MOST_ANCHORS,
    anchor_ids,
    anchor_runs,
    choose_anchors,
    combined_run,
    encode,
    is_whole,
    match_anchors,
    order_count,
    record_lines,
    text_checksums,
)
from judgekit.certificates.drift.masking import masks_as_before
from judgekit.judging.call_plan import in_fixed_orders
from judgekit.judging.judges.protocol import Judged, JudgeRunner
from judgekit.judging.prompts.present import masking_digest
from judgekit.judging.session import Session
from judgekit.schema.base import digest, now, updated
from judgekit.schema.calling import Preview
from judgekit.schema.certificate import AnchorRun, Baseline, Records, Served
from judgekit.schema.choices import DEFAULT_BASELINE_RUNS
from judgekit.schema.dataset import Dataset
from judgekit.schema.phrases import likely_price
from judgekit.schema.tables import CALL_COLUMNS
from judgekit.stats.bootstrap import Ints
from judgekit.store.versions import PACKAGE, installed_versions


@dataclass(frozen=True)
class NewBaseline:
    """A new baseline, or why it is incomplete, and the calls that were made for it."""

    baseline: Baseline | None
    calls: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CALL_COLUMNS))
    incomplete: str | None = None
    made: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The same calls; or for a judge made of judges, its members'."""
    finish: Callable[[], None] = lambda: None
    """Call it once the baseline is stored. Until then the same command finds its replies again."""


def record_baseline(evaluation: Evaluation, session: Session, runs: int) -> NewBaseline:
    """The baseline of a judge that passed."""
    runner, comparisons = evaluation.runner, evaluation.comparisons
    if not runner.traits.live:
        return NewBaseline(_from_records(evaluation))
    chosen = choose_anchors(comparisons, runner.instrument.rubric, session.options.seed)
    swapped = comparisons[0].verdicts.by_order[0][chosen] == ABSENT
    anchors = in_fixed_orders(comparisons[0].items.iloc[chosen], runner.instrument, swapped)
    passes = AnchorPasses(session, runner, anchors, "baseline", runner.instrument.repeats)
    count = _pass_count(runner, runs)
    session.observer.note(_announce(passes, count))
    recorded: list[AnchorRun] = []
    own, calls = [], []
    for index in range(count):
        passes.judge.send_ahead(anchors, passes.fresh(index))
    for index in range(count):
        judged = passes.judge.grade(anchors, passes.fresh(index))
        own.append(judged.calls.assign(repeat=index))
        calls.append(judged.made.assign(repeat=index * passes.repeats + judged.made["repeat"]))
        if reason := runner.why_incomplete(judged, f"The baseline of {runner.title}"):
            return NewBaseline(None, incomplete=reason, made=pd.concat(calls, ignore_index=True))
        recorded += passes.runs(judged)
    if runner.traits.deterministic:
        recorded = [updated(recorded[0], counted=DEFAULT_BASELINE_RUNS)]
    made = pd.concat(calls, ignore_index=True)
    # The gated replies are compared with these, and so their models are covered as by an audit.
    served = served_by(made, runner)
    both = served_by(pd.concat([made, evaluation.judged.made]), runner)
    served = updated(served, models=both.models, members=both.members)
    baseline = _baseline(evaluation, chosen, recorded, served)
    baseline = updated(
        baseline,
        delivery=judged.delivery,
        masking=masking_digest(anchors, runner.instrument.rubric, Counter()),
        records=records_of(runner, baseline, anchors, session),
        repeats=passes.repeats,
        endpoint=endpoint_of(runner),
        code=code_of(runner),
    )
    return NewBaseline(baseline, pd.concat(own, ignore_index=True), made=made, finish=passes.finish)


def with_references(baseline: Baseline, evaluation: Evaluation) -> Baseline:
    """The same baseline, with the references of today. The dataset has all of its anchors."""
    items = evaluation.comparisons[0].items
    chosen = places(anchor_ids(baseline, items), items["id"])
    return updated(baseline, references=_references(evaluation.comparisons, chosen))


def records_of(
    runner: JudgeRunner, baseline: Baseline, items: pd.DataFrame, session: Session
) -> Records:
    """A live member's noise hides whether the recorded ones beside it gave new verdicts.

    `items` are the anchors that are at hand.
    """
    if not (runner.traits.live and runner.traits.reads_files):
        return {}
    ids = baseline.ids_among(items["id"])
    recorded = (each for each in runner.walk() if not (each.members or each.traits.live))
    return {
        f"{place} {name}": line
        for place, member in enumerate(recorded)
        for name, line in record_lines(ids, member.grade(items, session).calls).items()
    }


def endpoint_of(runner: JudgeRunner) -> str:
    """A digest of the servers that its calls go to, whose addresses may be private."""
    return digest([(leaf.endpoint or "").rstrip("/") for leaf in runner.leaves])[:16]


def code_of(runner: JudgeRunner) -> tuple[str | None, ...]:
    return tuple(leaf.code for leaf in runner.leaves) if runner.traits.live else ()


def versions_behind(runner: JudgeRunner) -> dict[str, str]:
    """The versions of the packages that write a judge's requests and read its replies."""
    return installed_versions([PACKAGE, *runner.traits.packages])


def baseline_size(runner: JudgeRunner, labelled_items: int, runs: int) -> int:
    """The most calls that `record_baseline` would make of a live judge."""
    instrument = runner.instrument
    orders = order_count(instrument.rubric) if instrument.orders == "both" else 1
    prompts = len(instrument.prompts) or len(instrument.rubric.criteria)
    calls = orders * prompts * instrument.repeats
    return min(labelled_items, MOST_ANCHORS) * calls * _pass_count(runner, runs)


def baseline_fits(baseline: Baseline, dataset: Dataset, runner: JudgeRunner) -> bool:
    """Whether the dataset still has every anchor, with the texts that were judged."""
    rubric = runner.instrument.rubric
    if not is_whole(baseline, (), rubric):
        return False
    place, changed = match_anchors(baseline, dataset.items, rubric)
    same_texts = not baseline.checksums if changed is None else not changed.any()
    if not same_texts or (place == ABSENT).any():
        return False
    anchors = dataset.items.iloc[place]
    return not runner.traits.live or bool(masks_as_before(baseline, anchors, runner.instrument))


@dataclass(frozen=True)
class AnchorPasses:
    """Passes of a judge over some items, which share no reply with any other pass.

    An interrupted command finds its own replies again, until `finish`.
    """

    session: Session
    runner: JudgeRunner
    items: pd.DataFrame
    occasion: str
    repeats: int
    with_members: bool = True
    """Whether each member of a cascade is asked about every item."""

    @property
    def judge(self) -> JudgeRunner:
        asking = self.with_members and self.runner.traits.live
        return replace(self.runner.changed(repeats=self.repeats), asks_every_member=asking)

    def runs(self, judged: Judged) -> tuple[AnchorRun, ...]:
        """What a certificate keeps of one pass: a run, or one for each repeat in a verdict file."""
        ids, rubric = self.items["id"], self.runner.instrument.rubric
        calls = judged.without_gaps(judged.calls)
        if not self.runner.traits.live:
            return anchor_runs(ids, calls, rubric)
        return (combined_run(ids, calls, rubric, judged.of_members),)

    def fresh(self, index: int = 0) -> Session:
        """The session of one pass."""
        if not self.runner.traits.live:
            return self.session
        return self.session.scoped(f"{self.session.store.fresh_scope(self._purpose)} {index}")

    def finish(self) -> None:
        if self.runner.traits.live:
            self.session.store.finish_scope(self._purpose)

    @property
    def _purpose(self) -> str:
        since = str(self.runner.replies_since)
        what = [self.runner.instrument.fingerprint, since, self.items["id"].tolist()]
        return f"{self.occasion} {digest(what)}"


def served_by(calls: pd.DataFrame, runner: JudgeRunner) -> Served:
    """What answered the calls that were really made."""

    def named(rows: pd.DataFrame, column: str) -> tuple[str, ...]:
        return tuple(sorted(rows[column].dropna().astype(str).unique())) if column in rows else ()

    leaves = runner.leaves if runner.members else ()
    return Served(
        models=named(calls, "served_model"),
        system_fingerprints=named(calls, "system_fingerprint"),
        members=tuple(named(calls[calls["judge"] == one.title], "served_model") for one in leaves),
    )


def _announce(passes: AnchorPasses, count: int) -> str:
    previews: list[Preview] = []
    while len(previews) < count and (
        preview := passes.judge.preview(passes.items, passes.fresh(len(previews)))
    ):
        # Passes are made in order, so those after an untouched one are untouched too.
        previews += [preview] * (1 if preview.cached else count - len(previews))
    calls = sum(preview.calls - preview.cached for preview in previews)
    costs = [preview.likely_cost for preview in previews if preview.likely_cost is not None]
    price = ""
    if passes.runner.traits.billed:
        price = f", {likely_price(sum(costs))}" if costs else f", at {likely_price(None)}"
    runs = "one run" if count == 1 else f"{count} runs"
    return (
        f"Recording the baseline of {passes.runner.title} for later audits: {runs} of "
        f"{len(passes.items):,} anchors, {calls:,} calls{price}."
    )


def _pass_count(runner: JudgeRunner, runs: int) -> int:
    return 1 if runner.traits.deterministic else runs


def _from_records(evaluation: Evaluation) -> Baseline:
    comparisons, rubric = evaluation.comparisons, evaluation.runner.instrument.rubric
    chosen = np.flatnonzero(np.any([~each.verdicts.missing for each in comparisons], axis=0))
    calls = evaluation.judged.without_gaps(pd.concat([each.verdicts.calls for each in comparisons]))
    runs = anchor_runs(comparisons[0].items["id"].iloc[chosen], calls, rubric)
    members = evaluation.judged.member_calls
    served = served_by(calls if members is None else members, evaluation.runner)
    return _baseline(evaluation, chosen, runs, served)


def _baseline(
    evaluation: Evaluation, chosen: Ints, runs: Sequence[AnchorRun], served: Served
) -> Baseline:
    anchors = evaluation.comparisons[0].items.iloc[chosen]
    return Baseline(
        recorded=now(),
        ids=anchors["id"].tolist(),
        checksums=text_checksums(anchors, evaluation.runner.instrument.rubric),
        references=_references(evaluation.comparisons, chosen),
        runs=tuple(runs),
        served=served,
        versions=versions_behind(evaluation.runner),
    )


def _references(comparisons: Sequence[Comparison], chosen: Ints) -> dict[str, str]:
    return {
        each.criterion.name: encode(
            np.where(each.counted, each.references.code, ABSENT)[chosen], each.criterion
        )
        for each in comparisons
    }
