"""What a validation says: the decision, why, and what to do next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import METRICS, is_share
from judgekit.calibration.slices import FEW_GROUPS
from judgekit.jobs.labelled_items import NOISY_ELSEWHERE
from judgekit.jobs.validate.report.clearing import with_poor_raters
from judgekit.jobs.validate.report.criteria import (
    certify_steps,
    criteria_table,
    narrow_passes,
    passes_in_part,
)
from judgekit.jobs.validate.report.items import edit_items, edit_sentence, item_list
from judgekit.jobs.validate.report.judges import (
    JudgeRow,
    criteria_of,
    differences_from,
    featured,
    judge_rows,
    judges_table,
)
from judgekit.jobs.validate.report.more_labels import leans_to_fail
from judgekit.jobs.validate.report.next_steps import is_blocked, next_steps
from judgekit.jobs.validate.report.paraphrases import paraphrase_lines
from judgekit.jobs.validate.result import ValidationResult
from judgekit.report import mistakes
from judgekit.report.blocks import Block, Detail, Step, Summary, Table, shown, top
from judgekit.report.gates import (
    bounds_caption,
    checks_decided,
    gate_block,
    needs,
    slice_words,
    where,
)
from judgekit.report.text import interval, money, sentence
from judgekit.report.wording import (
    labelled_word,
    labels_of,
    masked_note,
    question_line,
    unfinished,
    warning_lines,
)
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.phrases import count, listed
from judgekit.schema.runs import Manifest

_MOST_ROWS = 6


def summarize_validation(result: ValidationResult, manifest: Manifest | None) -> Summary:
    judges = judge_rows(result)
    if not judges:
        return unfinished(result, result.dataset)
    best = featured(result, judges)
    who = best.name if len(judges) == 1 else f"{len(judges)} judges"
    kind = f"{labelled_word(result.labelled_by)} item"
    items = count(max(row.n for row in result.results), kind)
    groups = f" in {count(result.groups, 'group')}" if result.groups else ""
    picked = listed((row.criterion for row in best.criteria), 3)
    rubric = f"{best.judge.rubric} ({picked})" if result.left_out_criteria else best.judge.rubric
    return Summary(
        decision=result.decision,
        subject=f"{who} on {rubric}, {items}{groups}",
        headline=_headline(result, judges, best)
        + (passes_in_part(result) or _worse_than(result, best)),
        context=tuple(_context(result, best, manifest)),
        blocks=tuple(_blocks(result, judges, best)),
        observations=(*narrow_passes(result, judges), *_observations(result, best)),
        warnings=warning_lines(result.with_findings(*result.criterion_findings)),
        steps=_steps(result, best, manifest),
        notes=(*(Detail(each, if_room=each) for each in (*result.notes, *_notes(result, best))),),
        limits=tuple(_limits(result, best)),
    )


def _context(result: ValidationResult, best: JudgeRow, manifest: Manifest | None) -> Iterator[str]:
    """Of several criteria, the weakest speaks here. The page has the others."""
    if best.judge.decision == "incomplete":
        return
    row, several = best.weakest, len(best.criteria) > 1
    criterion = criteria_of(best, manifest).get(row.criterion)
    if criterion:
        yield question_line(criterion, several and bool(criterion.question))
    who = best.name if len(result.judges) > 1 else "it"
    who = f"on {row.criterion}, {who}" if several else who
    yield mistakes.beside_a_person(row, who, "rater" if result.labelled_by == "model" else "person")


def _steps(
    result: ValidationResult, best: JudgeRow, manifest: Manifest | None
) -> tuple[Step | Detail[Step], ...]:
    """A certificate that can be had now comes before the work on the other criteria."""
    certify, others = tuple(certify_steps(result, manifest)), next_steps(result, best, manifest)
    return (*certify, *map(Detail, shown(others))) if certify else tuple(others)


def _blocks(
    result: ValidationResult, judges: Sequence[JudgeRow], best: JudgeRow
) -> Iterator[Block | Detail[Block]]:
    if result.reason:
        yield result.reason
    if len(judges) > 1:
        table = judges_table(judges)
        brief = _brief(table, [one.weakest for one in judges])
        if len(best.criteria) > 1 and any(row.decision == "pass" for row in result.results):
            grid = criteria_table(result, judges)
            yield Detail(grid, top(grid, _MOST_ROWS), if_room=grid)
            yield Detail(table, if_room=brief)
        else:
            yield Detail(table, brief)
    if best.judge.decision == "incomplete":
        return
    several = len(best.criteria) > 1
    if len(judges) > 1:
        role = "Best on its weakest criterion" if several else "Best"
        role = "Cheapest that passes" if best.name == result.cheapest_passing else role
        yield Detail(gate_block(best.criteria, f"{role}: {best.name}", explain=False))
    elif isinstance(gate := gate_block(best.criteria, ""), Table):
        worst = sorted(best.criteria, key=lambda row: row.weakness, reverse=True)
        short = gate_block(worst, "")  # so that the worst stay where rows must go
        yield Detail(gate, _brief(short, worst) if isinstance(short, Table) else short)
    else:
        yield gate
    if edits := [edit for edit in result.against if edit.judge == best.name]:
        yield from edit_items(edits, best.criteria)
    if result.errors:
        tables = (row.confusion.counts for row in best.criteria)
        wrong = sum(sum(row) - row[place] for each in tables for place, row in enumerate(each))
        errors = item_list("Where it is wrong", result.errors, wrong, best.criteria)
        yield Detail(errors.full) if edits else errors


def _brief(table: Table, rows: Sequence[CriterionResult]) -> Table:
    """The table's first rows, with a caption that says only what decided."""
    checks = [check for row in rows if (check := row.lead_check)]
    parts = [f"{check.metric} {needs(check, is_share(check.metric))}." for check in checks]
    if bounds_caption(checks):
        parts.append("Intervals are wider than 95%.")
    return top(replace(table, caption=" ".join(dict.fromkeys(parts))), _MOST_ROWS)


def _headline(result: ValidationResult, judges: Sequence[JudgeRow], best: JudgeRow) -> str:
    labels = labels_of(result.labelled_by)
    if result.decision == "incomplete":
        return unfinished(result, "").headline
    poor = with_poor_raters(result, best)
    noisy = [row.criterion for row in best.criteria if row.raters_too_noisy]
    is_sure = noisy or any(each.code == NOISY_ELSEWHERE for each in result.blockers)
    if poor and result.decision != "pass" and (is_sure or is_blocked(result, best)):
        on = _on(noisy or poor, best) if len(noisy or poor) < len(best.criteria) else ""
        return f"The raters {'' if is_sure else 'may '}agree too little to certify anything{on}."
    if is_blocked(result, best):
        return f"{best.name} cannot pass until what blocks it is cleared."
    few = "groups" if result.groups and result.groups < FEW_GROUPS else "labels"
    if len(judges) == 1:
        return f"{best.name} {_standing(best, labels, few)}."
    passing = [one for one in judges if one.judge.decision == "pass"]
    if result.certifiable:
        return "No judge passes on every criterion."
    if not passing:
        if result.decision == "fail":
            return (
                f"{_how_many(len(judges), len(judges))} fail the gate; {best.name} comes closest."
            )
        return f"No judge passes yet: {best.name} may be good enough, but there are too few {few}."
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


def _standing(judge: JudgeRow, labels: str, few: str) -> str:
    decision = judge.judge.decision
    if decision == "pass":
        return f"matches the {labels} closely enough to pass the gate"
    named = [row.criterion for row in judge.criteria if row.decision == decision]
    on = _on(named, judge)
    if decision != "fail" and (short := [r.criterion for r in judge.criteria if leans_to_fail(r)]):
        return f"falls short{_on(short, judge)}, though on so few {few} that could be chance"
    if decision != "fail":
        return f"may or may not be good enough{on}: there are too few {few} to tell"
    is_unsaid = any(row.pass_stands_for for row in judge.criteria)

    def shortfall(name: str) -> str:
        said = None if is_unsaid and METRICS[name].only_on == "binary" else METRICS[name].shortfall
        return said.format(labels=labels) if said else f"misses the threshold for {name}"

    faults = dict.fromkeys(
        shortfall(check.metric) + where(check) for check in checks_decided(judge.criteria, "fail")
    )
    return f"fails the gate{on}" + (f": it {listed(faults, 3)}" if faults else "")


def _on(criteria: Sequence[str], judge: JudgeRow) -> str:
    """A phrase such as " on tone", if the judge has several criteria."""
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


def _worse_than(result: ValidationResult, best: JudgeRow) -> str:
    """Being the best overall can hide being worse on a criterion."""
    behind: dict[str, list[str]] = {}
    for gap in differences_from(best.name, result.differences):
        if (
            gap.established
            and gap.metric != "agreement"
            and gap.estimate
            and gap.estimate.value < 0
        ):
            behind.setdefault(gap.criterion, []).append(gap.second)
    if not behind:
        return ""
    rivals = listed(dict.fromkeys(name for names in behind.values() for name in names), 3)
    if len(behind) > 1:
        return f" Others are better on {listed(behind, 3)}."
    return f" It is worse than {rivals}{_on(list(behind), best)}."


def _lead_over_others(result: ValidationResult, best: JudgeRow) -> Iterator[str]:
    gaps = [gap for gap in differences_from(best.name, result.differences) if gap.estimate]
    rivals = list(dict.fromkeys(gap.second for gap in gaps))
    parted = {gap.second for gap in gaps if gap.established}
    if level := [rival for rival in rivals if rival not in parted]:
        yield f"A difference between {best.name} and {listed(level)} is not established."
    elif rivals and len(best.criteria) == 1:
        yield f"{best.name} differs from every other judge by more than noise explains."


def _observations(result: ValidationResult, judge: JudgeRow) -> Iterator[str | Detail[str]]:
    """What goes wrong, in counts, and then as much more as there is room for."""
    if judge.judge.decision == "incomplete":
        return
    several, weakest = len(judge.criteria) > 1, judge.weakest

    def about(criterion: str, phrase: str, name: str = judge.name) -> str:
        names = ([name] if len(result.judges) > 1 else []) + ([criterion] if several else [])
        return f"{' on '.join(names)}: {phrase}." if names else sentence(phrase)

    for edit in result.against:
        said = about(edit.criterion, f"the edit {edit_sentence(edit)}", edit.judge)
        is_main = (edit.judge, edit.criterion) == (judge.name, weakest.criterion)
        yield said if is_main else Detail(said, if_room=said)
    yield about(weakest.criterion, mistakes.in_counts(weakest))
    if why := mistakes.why_kappa_is_low(weakest):
        yield about(weakest.criterion, why)
    unsure = max(judge.criteria, key=lambda row: (row.counts.insufficient, row.n - row.counts.ok))
    on = f" on {unsure.criterion}" if several and unsure.counts.ok < unsure.n else ""
    yield mistakes.without_verdict(unsure, on)
    yield from paraphrase_lines(result, judge.name)
    others = [row for row in judge.criteria if row is not weakest]
    more = [
        *_lead_over_others(result, judge),
        *(about(row.criterion, mistakes.in_counts(row)) for row in others),
        *(about(row.criterion, habit) for row in judge.criteria for habit in mistakes.habits(row)),
        *_slices(judge),
        *(about(row.criterion, fact) for row in judge.criteria for fact in _apart(row)),
    ]
    yield from (Detail(each, if_room=each) for each in more)
    if not several and (agreement := weakest.metrics.get("agreement")):
        share = f"{interval(agreement, share=True)} of {count(agreement.n, 'item')}"
        yield Detail(f"{judge.name} agrees with the reference on {share}.")
    if thin := [part for part in weakest.slices if part.too_small and not part.flagged]:
        names = (slice_words(part.column, part.value) for part in thin)
        yield Detail(f"Too few items to say anything where {listed(names, 3)}.")


def _slices(judge: JudgeRow) -> Iterator[str]:
    flagged = (part for row in judge.criteria for part in row.slices if part.flagged)
    values: dict[str, dict[str, None]] = {}
    for part in flagged:
        values.setdefault(part.column, {})[part.value] = None
    if weak := [slice_words(column, listed(own, 4, "or")) for column, own in values.items()]:
        yield f"Agreement is lower where {listed(weak, 4)}."


def _apart(row: CriterionResult) -> Iterator[str]:
    if row.set_aside:
        yield f"the raters set {count(row.set_aside, 'more item')} aside"
    if row.hard_cases:
        hard = interval(row.hard_cases, share=True)
        yield f"on {count(row.hard_cases.n, 'hard case')}, counted apart, agreement is {hard}"


def _notes(result: ValidationResult, best: JudgeRow) -> Iterator[str]:
    judge = best.judge
    named = judge.certificate if result.decision == "pass" else None  # by the next step
    others = [one.certificate for one in result.judges if one.certificate not in (None, named)]
    if others:
        yield f"{'Also written' if named else 'Certificates'}: {listed(map(str, others))}."
    if judge.stopped_early_at:
        yield f"Stopped early: {count(judge.stopped_early_at, 'item')} decided the gate."
    if result.calls_made:
        price = f", for {money(result.paid)}" if result.paid else ""
        yield f"This run made {count(result.calls_made, 'call')} in all{price}."
    if result.against:
        yield f"The edit is against run {result.against[0].run}."
    if result.split != "dev" and result.attempts.judges_tried > len(result.judges):
        yield f"{count(result.attempts.judges_tried, 'judge')} tried on these labels so far."
    if result.split != "dev" and judge.look > 1:
        yield "This judge was tried on some of these labels before, so the gate is stricter."
    if settled := max(row.settled_by_checks for row in best.criteria):
        yield f"The rubric's checks settled {count(settled, 'item')} without a call."
    yield from masked_note(judge.masked)
    yield from filter(None, [mistakes.tie_breaks_note(best.weakest.tie_breaks)])


def _limits(result: ValidationResult, best: JudgeRow) -> Iterator[str]:
    if result.decision == "incomplete":
        yield from unfinished(result, "").limits
        return
    if result.labelled_by == "model":
        yield "That the judge agrees with people. The reference is model-labelled."
    else:
        yield "That the judge is right. It is compared with the human labels, errors included."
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
    if result.left_out_criteria:
        yield f"Anything about {listed(result.left_out_criteria)}, which --criterion left out."
    if result.split == "dev":
        yield "How it does on unseen items. The dev split is for tuning."
    elif result.attempts.judges_tried > 1:
        yield (
            "That the best judge will measure as well again. The best of "
            f"{result.attempts.judges_tried:,} tries tends to have had some luck."
        )
