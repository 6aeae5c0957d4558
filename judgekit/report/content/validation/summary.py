"""What a validation says: the decision, why, and what to do next."""

from collections.abc import Iterator, Sequence

from judgekit.report.content.blocks import Block, Summary
from judgekit.report.content.gates import checks_decided, gate_block
from judgekit.report.content.text import interval, is_share, money
from judgekit.report.content.validation.judges import (
    JudgeRow,
    differences_from,
    featured,
    judge_rows,
    judges_table,
)
from judgekit.report.content.validation.next_steps import next_steps
from judgekit.report.content.wording import (
    labelled_word,
    labels_of,
    masked_note,
    unanswered,
    unfinished,
)
from judgekit.schema.phrases import count, listed
from judgekit.schema.validation import CriterionResult, ValidationResult

_MOST_WARNINGS = 2
_SHORTFALLS = {
    "tpr": "fails too many items that should pass",
    "tnr": "passes too many items that should fail",
    "unanswered_rate": "leaves too many items without a verdict",
    "flip_rate": "changes its verdict with the order too often",
} | dict.fromkeys(
    ("kappa", "weighted_kappa", "alpha", "agreement"), "disagrees with the {labels} too often"
)


def summarize_validation(result: ValidationResult) -> Summary:
    judges = judge_rows(result)
    if not judges:
        return unfinished(result, result.dataset)
    best = featured(result, judges)
    who = best.name if len(judges) == 1 else f"{len(judges)} judges"
    kind = f"{labelled_word(result.labelled_by)} item"
    items = count(max(row.n for row in result.results), kind)
    blocks: list[Block] = [result.reason] if result.reason else []
    if len(judges) > 1:
        blocks.append(judges_table(judges))
    if best.judge.decision != "incomplete":
        role = "Cheapest that passes" if best.name == result.cheapest_passing else "Best"
        alone = len(judges) == 1
        blocks.append(gate_block(best.criteria, "" if alone else f"{role}: {best.name}", alone))
    return Summary(
        decision=result.decision,
        subject=f"{who} on {best.judge.rubric}, {items}",
        headline=_headline(result, judges, best),
        blocks=tuple(blocks),
        findings=(*_lead_over_others(result, best), *_findings(best)),
        warnings=tuple(dict.fromkeys(_warnings(result, best))),
        steps=tuple(next_steps(result, best)),
        notes=(*_notes(result, best), *result.notes),
        limits=tuple(_limits(result, best)),
    )


def _headline(result: ValidationResult, judges: Sequence[JudgeRow], best: JudgeRow) -> str:
    labels = labels_of(result.labelled_by)
    if result.decision == "incomplete":
        return unfinished(result, "").headline
    noisy = [row.criterion for row in best.criteria if row.raters_too_noisy]
    if noisy and result.decision != "pass":
        where = _on(noisy, best) if len(noisy) < len(best.criteria) else ""
        return f"The raters agree too little to certify anything{where}."
    if len(judges) == 1:
        return f"{best.name} {_standing(best, labels)}."
    passing = [one for one in judges if one.judge.decision == "pass"]
    if not passing:
        if result.decision == "fail":
            return (
                f"{_how_many(len(judges), len(judges))} fail the gate; {best.name} comes closest."
            )
        return f"No judge passes yet: {best.name} may be good enough, but there are too few labels."
    if len(passing) == 1:
        return f"Of {len(judges)} judges, only {best.name} passes the gate."
    role = f"is closest to the {labels}"
    if result.cheapest_passing:
        priced = all(one.judge.usage.cost_per_verdict is not None for one in passing)
        role = "is the cheapest of " + ("them" if priced else "those whose cost is known")
    return f"{_how_many(len(passing), len(judges))} pass the gate, and {best.name} {role}."


def _how_many(some: int, judges: int) -> str:
    if some < judges:
        return f"{some} of {judges} judges"
    return "Both judges" if judges == 2 else f"All {judges} judges"


def _standing(judge: JudgeRow, labels: str) -> str:
    decision = judge.judge.decision
    if decision == "pass":
        return f"matches the {labels} closely enough to pass the gate"
    named = [row.criterion for row in judge.criteria if row.decision == decision]
    where = _on(named, judge)
    if decision != "fail":
        return f"may or may not be good enough{where}: there are too few labels to tell"
    faults = dict.fromkeys(
        _SHORTFALLS.get(check.metric, f"misses the threshold for {check.metric}").format(
            labels=labels
        )
        + (f" where {check.slice}" if check.slice else "")
        for check in checks_decided(judge.criteria, "fail")
    )
    return f"fails the gate{where}" + (f": it {listed(faults, 3)}" if faults else "")


def _on(criteria: Sequence[str], judge: JudgeRow) -> str:
    """Where something holds, if the judge has several criteria."""
    total = len(judge.criteria)
    if total == 1 or not criteria:
        return ""
    if len(criteria) == total:
        return " on every criterion"
    return (
        f" on {listed(criteria)}"
        if len(criteria) <= 3
        else f" on {len(criteria)} of {total} criteria"
    )


def _lead_over_others(result: ValidationResult, best: JudgeRow) -> Iterator[str]:
    gaps = [gap for gap in differences_from(best.name, result.differences) if gap.estimate]
    rivals = list(dict.fromkeys(gap.second for gap in gaps))
    parted = {gap.second for gap in gaps if gap.established}
    if level := [rival for rival in rivals if rival not in parted]:
        yield f"A difference between {best.name} and {listed(level)} is not established."
    elif rivals and len(best.criteria) == 1:
        yield f"{best.name} differs from every other judge by more than noise explains."


def _findings(judge: JudgeRow) -> Iterator[str]:
    """Where the judge goes wrong, a line for each kind."""
    if judge.judge.decision == "incomplete":
        return
    several = len(judge.criteria) > 1
    if not several:
        yield from _overview(judge.criteria[0])
    weak = dict.fromkeys(
        f"{part.column}={part.value}"
        for row in judge.criteria
        for part in row.slices
        if part.flagged
    )
    if weak:
        yield f"Agreement is lower than elsewhere on {listed(weak)}."
    thin = dict.fromkeys(
        f"{part.column}={part.value}"
        for part in judge.weakest.slices
        if part.too_small and not part.flagged
    )
    if thin:
        yield f"Too few items to say anything of {listed(thin, 3)}."
    biases = dict.fromkeys(
        found.title for row in judge.criteria for found in row.diagnostics if found.flagged
    )
    if biases:
        yield f"Flagged among its biases and habits: {'; '.join(biases)}."


def _overview(row: CriterionResult) -> Iterator[str]:
    if agreement := row.metrics.get("agreement"):
        yield (
            f"{row.judge} agrees with the reference on {interval(agreement, share=True)} "
            f"of {count(agreement.n, 'item')}."
        )
    if missing := unanswered(row.counts):
        yield f"Items without a verdict: {missing}."
    if row.set_aside:
        yield f"The raters set {count(row.set_aside, 'more item')} aside."
    if row.hard_cases:
        hard = interval(row.hard_cases, share=True)
        yield f"On {count(row.hard_cases.n, 'hard case')}, counted apart, agreement is {hard}."


def _warnings(result: ValidationResult, best: JudgeRow) -> Iterator[str]:
    if result.split == "dev":
        yield "This is the dev split: the result is exploratory, and certifies nothing."
    if result.attempts.gate_changed:
        yield "The gate was changed after the first look at these labels."
    yield from result.warnings
    if any(
        check.side == "min" and check.threshold <= 0 and not is_share(check.metric)
        for check in checks_decided(best.criteria, "pass")
    ):
        yield "The gate is set so low that a judge which guesses could pass it."
    own = list(dict.fromkeys(warning for row in best.criteria for warning in row.warnings))
    crowded = len(best.criteria) > 1 and len(own) > _MOST_WARNINGS + 1
    for warning in own[:_MOST_WARNINGS] if crowded else own:
        where = [row.criterion for row in best.criteria if warning in row.warnings]
        yield warning if len(where) == len(best.criteria) else f"{listed(where)}: {warning}"
    if crowded:
        yield f"The report has {len(own) - _MOST_WARNINGS} more warnings, each with its criterion."


def _notes(result: ValidationResult, best: JudgeRow) -> Iterator[str]:
    judge = best.judge
    tried = count(result.attempts.judges_tried, "judge")
    gate = "changed" if result.attempts.gate_changed else "unchanged"
    split = f"the {result.split} split of these labels" if result.split else "these labels"
    look = "first look" if judge.look == 1 else f"look {judge.look}"
    yield f"{tried} tried on {split}; gate {gate}; {look} at this judge."
    named = best.judge.certificate if result.decision == "pass" else None  # by the next steps
    others = [one.certificate for one in result.judges if one.certificate not in (None, named)]
    if others:
        yield f"{'Also written' if named else 'Certificates'}: {listed(map(str, others))}."
    if named:
        yield f"Certificate: {named}"
    if judge.stopped_early_at:
        yield f"Stopped early: {count(judge.stopped_early_at, 'item')} decided the gate."
    if settled := max(row.settled_by_checks for row in best.criteria):
        yield f"The rubric's checks settled {count(settled, 'item')} without a call."
    yield from masked_note(judge.masked)
    if result.calls_made:
        price = f", for {money(result.paid)}" if result.paid else ""
        yield f"This run made {count(result.calls_made, 'call')} in all{price}."


def _limits(result: ValidationResult, best: JudgeRow) -> Iterator[str]:
    if result.decision == "incomplete":
        yield from unfinished(result, "").limits
        return
    if result.labelled_by == "model":
        yield "That the judge agrees with people. The reference is model-labelled."
    else:
        yield "That the judge is right. It is held against the human labels, errors included."
    yield {
        "random": "How it does on other kinds of item. The labelled items are taken to be a "
        "random sample of what it will score.",
        "by-verdict": "How it does on other kinds of item. The labelled items were drawn by "
        "verdict, and are weighted back to the set that they came from.",
        "by-label": "Its agreement or kappa on real traffic. The items were picked by label, "
        "so only the error rates (tpr, tnr) carry over.",
    }[result.sampling]
    yield "That it will stay as it is. Hosted models change; audits find that."
    yield "That an unflagged slice or bias is clear. A small sample can hide a real weakness."
    if not any(row.metrics.get("human_alpha") for row in best.criteria):
        yield "How far raters agree with one another. That takes several raters on each item."
    if result.split == "dev":
        yield "How it does on unseen items. The dev split is for tuning."
    elif result.attempts.judges_tried > 1:
        yield (
            "That the best judge will measure as well again. The best of "
            f"{result.attempts.judges_tried:,} tries tends to have had some luck."
        )
