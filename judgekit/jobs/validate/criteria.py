"""Certifying a judge on some of a rubric's criteria."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from judgekit.calibration.evaluation import Evaluation, held_to
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count, listed


def certifiable(
    tried: Sequence[Evaluation], others: int, judges: int, by: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Where no judge passes: which of them `--criterion` would certify on what, with no overlap.

    `others` criteria were left out already, and `judges` were tried.
    """
    if any(each.decision in ("pass", "incomplete") for each in tried):
        return {}
    found: dict[str, tuple[str, ...]] = {}
    while True:
        taken = {name for names in found.values() for name in names}
        rest = (each for each in tried if each.runner.title not in found)
        offers = {each.runner.title: _passing(each, taken, others, judges, by) for each in rest}
        offers = {title: rows for title, rows in offers.items() if rows}
        if not offers:
            return found
        best = min(offers, key=lambda t: (-len(offers[t]), max(row.weakness for row in offers[t])))
        found[best] = tuple(row.criterion for row in offers[best])


def _passing(
    evaluation: Evaluation, taken: Collection[str], others: int, judges: int, by: Sequence[str]
) -> list[CriterionResult]:
    """The most criteria that still pass when the rest count as tried."""
    rows, prompts = evaluation.results, evaluation.runner.instrument.prompts
    # A joint prompt for fewer criteria is another prompt, and so one more judge.
    alpha = evaluation.alpha * judges / (judges + any(len(one.criteria) > 1 for one in prompts))
    places = [at for at, row in enumerate(rows) if row.decision == "pass"]
    places = [at for at in places if rows[at].criterion not in taken]
    while places:
        own = replace(
            evaluation,
            comparisons=[evaluation.comparisons[at] for at in places],
            results=[rows[at] for at in places],
        )
        held = held_to(own, alpha * (1 + others) / (1 + others + len(rows) - len(places)), by)
        if held.decision == "pass":
            return held.results
        still = [at for at, row in zip(places, held.results, strict=True) if row.decision == "pass"]
        places = still if still != places else []  # then something blocks the whole run
    return []


def criteria_tried(left_out: Sequence[str], others: int) -> Iterator[Finding]:
    if not others:
        return
    which = count(others, "other criterion", "other criteria")
    which += f" ({listed(left_out, 4)})" if others == len(left_out) else " of an earlier run"
    message = f"The gate is stricter for {which}, counted as tried and not certified."
    yield Finding.note("criteria_tried", message, criteria=others)
