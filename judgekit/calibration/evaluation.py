"""Holding one judge against labelled items. It keeps no run folder and no ledger."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import PROBE_METRICS
from judgekit.calibration.agreement.probe_effects import Probed
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.diagnosis import diagnose
from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.decision import gate_checks
from judgekit.calibration.gate.findings import gate_findings
from judgekit.calibration.gate.sequential import Looks, Method
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.judging.call_plan import in_fixed_orders
from judgekit.judging.judges.protocol import Judged, JudgeRunner
from judgekit.judging.paraphrases import Paraphrase, Paraphraser, not_reworded, reworded_runs
from judgekit.judging.probes import PROBES, perturb
from judgekit.judging.scores import check_on_scale
from judgekit.judging.session import Session
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import updated
from judgekit.schema.calling import Delivery, Preview
from judgekit.schema.findings import Finding, GateDecision, decide
from judgekit.schema.gate import Gate
from judgekit.schema.paraphrases import EFFECTS
from judgekit.stats.bootstrap import Bools, Ints

# Each stop costs a share of the error rate, so there are few, each three times the last.
_STOPS = (40, 120, 360, 1080)
_PROBED_ITEMS = 100
# A scope of its own, or the control would read back the very replies that it checks.
_PROBE_SCOPE = "probes"
_CONTROL = "control"

Gates = Mapping[str, Gate]
"""The thresholds in force, by criterion."""


@dataclass(frozen=True)
class Evaluation:
    runner: JudgeRunner
    gates: Gates
    look: int
    alpha: float
    """The chance of a false pass that it spent."""
    judged: Judged
    comparisons: list[Comparison]
    """One for each criterion, as are the `results`."""
    results: list[CriterionResult]
    probed: Probed | None = None
    stopped_early_at: int | None = None
    incomplete: str | None = None
    """Why calls are missing, so that the results decide nothing."""
    probe_calls: Sequence[pd.DataFrame] = ()
    """The calls that were really made for the probes."""
    findings: Sequence[Finding] = ()
    """On the data, the judge and the run. Each criterion's are in its result."""
    method: Method | None = None

    @property
    def test_entry(self) -> dict[str, Any]:
        """What the ledger keeps of the betting test that was replayed, if one was."""
        if not (self.method and (log := self.method.log)):
            return {}
        bets = (check for row in self.results for check in row.gate if check.method == "betting")
        is_open = any(check.decision == "inconclusive" for check in bets)
        return {"test": log.last.id, "pool": log.part.pool, "open_test": is_open}

    @property
    def decision(self) -> GateDecision | Literal["incomplete"]:
        return "incomplete" if self.incomplete else decide(self.results, self.findings)


def evaluate(
    runner: JudgeRunner,
    labelled: LabelledItems,
    gates: Gates,
    session: Session,
    *,
    look: int = 1,
    looks: Looks | None = None,
    judges: int = 1,
    by: Sequence[str] = (),
    probe: bool = False,
    paraphraser: Paraphraser | None = None,
    stop_early: bool = False,
    diagnostics: bool = True,
) -> Evaluation:
    """Measure a judge against its gates. All the `judges` of this `look` share one error rate.

    With `looks`, a betting test that drew the labels for this judge is replayed.
    """
    # Another version of the rubric has the same scales, under questions of its own.
    if labelled.criteria != runner.instrument.rubric.criteria:
        labelled = replace(labelled, criteria=runner.instrument.rubric.criteria)
    stages = _stages(labelled, stop_early, session.options.seed)
    alpha = look_alpha(look, judges, len(stages))
    judged, comparisons, stopped_at = _judge(runner, labelled, stages, gates, alpha, session)
    made: list[pd.DataFrame] = []
    probed, incomplete = None, runner.why_incomplete(judged)
    check_on_scale(judged.calls, runner.title)
    if (size := probed_items(labelled, gates, probe)) and not incomplete:
        probed, incomplete = _probe(runner, comparisons, size, paraphraser, session, made)
    method = None
    if looks and not (stop_early or incomplete) and labelled.allows_test:
        method = looks.method(comparisons)
        look, alpha = method.look, look_alpha(method.look, judges)
    results = _assess_all(comparisons, gates, alpha, by, probed, method)
    for place, comparison in enumerate(comparisons if diagnostics else ()):
        found = diagnose(comparison, runner.instrument.judge.model, len(comparisons), probed)
        results[place] = updated(
            results[place], diagnostics=found.diagnostics, reliability=found.reliability
        )
    findings = (*labelled.findings, *runner.findings(judged), *(method.findings if method else ()))
    return Evaluation(
        runner,
        gates,
        look,
        alpha,
        judged,
        comparisons,
        results,
        probed,
        stopped_at,
        incomplete,
        made,
        findings,
        method,
    )


def held_to(evaluation: Evaluation, alpha: float, by: Sequence[str]) -> Evaluation:
    """The same verdicts, decided at another error rate."""
    again = _assess_all(
        evaluation.comparisons, evaluation.gates, alpha, by, evaluation.probed, evaluation.method
    )
    results = [
        updated(new, diagnostics=old.diagnostics, reliability=old.reliability)
        for new, old in zip(again, evaluation.results, strict=True)
    ]
    return replace(evaluation, alpha=alpha, results=results)


def _assess_all(
    comparisons: Sequence[Comparison],
    gates: Gates,
    alpha: float,
    by: Sequence[str],
    probed: Probed | None,
    method: Method | None,
) -> list[CriterionResult]:
    return [
        assess(each, gates[each.criterion.name], alpha, by, probed, len(comparisons), method)
        for each in comparisons
    ]


def preview_evaluation(
    runner: JudgeRunner,
    labelled: LabelledItems,
    gates: Gates,
    session: Session,
    probe: bool = False,
    paraphrases: Sequence[Paraphrase] = (),
) -> Preview | None:
    """What `evaluate` would send to the judge, probes included."""
    size = probed_items(labelled, gates, probe)
    if (plain := runner.preview(labelled.take(labelled.to_judge), session)) is None:
        return None
    sample, scoped = foreseen_sample(labelled, session, size), session.scoped(_PROBE_SCOPE)
    runs = _probe_runs(runner, sample, paraphrases) if size else ()
    probes = [found for _, judge, items in runs if (found := judge.preview(items, scoped))]
    total = Preview.total([plain, *probes])
    probe_calls = sum(each.calls for each in probes)
    return updated(total, probe_calls=probe_calls, settled_by_checks=plain.settled_by_checks)


def foreseen_sample(
    labelled: LabelledItems, session: Session, size: int = _PROBED_ITEMS
) -> pd.DataFrame:
    """The items that will be probed, unless the run stops early."""
    counted = [each.counted(labelled.items) for each in labelled.references.values()]
    return labelled.items.iloc[_sampled(counted, size, session)].reset_index(drop=True)


def _sampled(counted: Sequence[Bools], size: int, session: Session) -> Ints:
    rows = np.flatnonzero(np.any(counted, axis=0))
    return np.random.default_rng(session.options.seed).permutation(rows)[:size]


def probed_items(labelled: LabelledItems, gates: Gates, probe: bool) -> int:
    """How many items are judged again after each probe."""
    # A gate may be too tight for any sample to decide, so then every item is probed.
    return len(labelled.rows) if _gates_a_probe(gates) else _PROBED_ITEMS * probe


def gated_probes(
    runner: JudgeRunner, items: pd.DataFrame, gates: Gates, session: Session
) -> Iterator[tuple[pd.DataFrame, Session]]:
    """The items after each probe, if the gates rest on probes, and the session for them."""
    for _, variant in _probe_variants(items, runner) if _gates_a_probe(gates) else ():
        yield variant, session.scoped(_PROBE_SCOPE)


def _gates_a_probe(gates: Gates) -> bool:
    gated = {key for gate in gates.values() for key in (*(gate.min or ()), *(gate.max or ()))}
    return bool(gated & {*PROBE_METRICS})


def _stages(labelled: LabelledItems, stop_early: bool, seed: int) -> list[Bools]:
    """The items judged by the end of each stage. The last stage has them all."""
    stages = []
    if stop_early:
        shuffled = np.random.default_rng(seed).permutation(labelled.rows)
        for size in (size for size in _STOPS if size <= 0.75 * len(shuffled)):
            stages.append(np.isin(np.arange(len(labelled.items)), shuffled[:size]))
    return [*stages, labelled.to_judge]


def _judge(
    runner: JudgeRunner,
    labelled: LabelledItems,
    stages: list[Bools],
    gates: Gates,
    alpha: float,
    session: Session,
) -> tuple[Judged, list[Comparison], int | None]:
    """Judge stage by stage until the gate is decided, a call fails, or no item is left."""
    everything = np.ones(len(labelled.items), dtype=np.bool_)
    done, parts = ~everything, []
    for rows in stages:
        is_last = rows is stages[-1]
        # Recorded verdicts on unlabelled items cost nothing, and tell how often the judge abstains.
        wanted = everything if is_last and not runner.traits.live else rows
        parts.append(runner.grade(labelled.take(wanted & ~done), session))
        done, judged = rows, _joined(parts)
        reached = labelled if is_last else labelled.labelled_within(rows)
        comparisons = reached.compare(runner.title, judged.calls)
        if is_last or runner.why_incomplete(judged):
            break
        if _is_decided(comparisons, gates, alpha):
            return judged, comparisons, int(rows.sum())
    return judged, comparisons, None


def _is_decided(comparisons: Sequence[Comparison], gates: Gates, alpha: float) -> bool:
    decisions = []
    for comparison in comparisons:
        gate = gates[comparison.criterion.name]
        checks = gate_checks(comparison, gate, alpha, criteria=len(comparisons))
        decisions.append(decide(checks, gate_findings(comparison, gate, checks)))
    return decide(decisions) != "inconclusive"


def _joined(parts: list[Judged]) -> Judged:
    if len(parts) == 1:
        return parts[0]
    masked = pd.DataFrame([part.delivery.masked for part in parts]).sum().astype(int).to_dict()
    delivery = Delivery.model_validate(parts[-1].delivery.model_dump() | {"masked": masked})
    calls = pd.concat([part.calls for part in parts], ignore_index=True)
    has_members = parts[0].member_calls is not None
    made = pd.concat([part.made for part in parts], ignore_index=True) if has_members else None
    gaps = frozenset(id_ for part in parts for id_ in part.gaps)
    return Judged(calls, delivery, parts[-1].stopped, member_calls=made, gaps=gaps)


def _probe_variants(
    sample: pd.DataFrame, runner: JudgeRunner
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The sample unchanged, then after each probe that fits the rubric."""
    yield _CONTROL, sample
    for probe in PROBES:
        if (changed := perturb(sample, runner.instrument.rubric, probe)) is not None:
            yield probe, changed


def _probe_runs(
    runner: JudgeRunner, sample: pd.DataFrame, paraphrases: Sequence[Paraphrase]
) -> Iterator[tuple[str, JudgeRunner, pd.DataFrame]]:
    """Each probe's name, who judges, and what."""
    yield from ((name, runner, items) for name, items in _probe_variants(sample, runner))
    for kind, judge, items in reworded_runs(runner, sample[:_PROBED_ITEMS], paraphrases):
        yield EFFECTS[kind], judge, items


def _probe(
    runner: JudgeRunner,
    comparisons: Sequence[Comparison],
    size: int,
    paraphraser: Paraphraser | None,
    session: Session,
    made: list[pd.DataFrame],
) -> tuple[Probed | None, str | None]:
    """The calls, or else why they are incomplete. Adds to `made` those that were really made."""
    rows = _sampled([each.counted for each in comparisons], size, session)
    swapped = comparisons[0].verdicts.by_order[0][rows] == ABSENT
    sample = in_fixed_orders(comparisons[0].items.iloc[rows], runner.instrument, swapped)
    paraphrases, written = list[Paraphrase](), Judged(pd.DataFrame())
    if paraphraser:
        paraphrases, written = paraphraser.reword(runner, sample[:_PROBED_ITEMS], session)
        made.append(_billed(written))
        # A few failed calls are counted. Where none succeeds, the paraphraser is out of order.
        if written.stopped or set(written.calls["status"]) == {"error"}:
            title = f"The paraphraser {paraphraser.runner.title}"
            return None, paraphraser.runner.why_incomplete(written, title)
    session = session.scoped(_PROBE_SCOPE)
    for _, judge, items in (
        _probe_runs(runner, sample, paraphrases) if session.options.batch else ()
    ):
        judge.send_ahead(items, session)
    calls = {}
    for name, judge, items in _probe_runs(runner, sample, paraphrases):
        judged = judge.grade(items, session)
        made.append(_billed(judged))
        if reason := judge.why_incomplete(judged, f"The probes of {runner.title}"):
            return None, reason
        calls[name] = judged.calls
    reasons = not_reworded(runner) if paraphraser else {}
    return Probed(calls.pop(_CONTROL), calls, paraphrases, reasons, written.calls), None


def _billed(judged: Judged) -> pd.DataFrame:
    """A run that was stopped has rows for calls that it never made."""
    return judged.made[judged.made["status"] != "error"] if judged.stopped else judged.made
