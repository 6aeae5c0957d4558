"""What to do after a validation: one command that runs as printed, and then the details."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.commands import FRESH_VERDICTS, IN_MEMORY, restore, spell
from judgekit.jobs.validate.report.clearing import clearing_steps, raters_step, with_poor_raters
from judgekit.jobs.validate.report.judges import JudgeRow
from judgekit.jobs.validate.report.more_labels import (
    another_judge,
    is_not_worth_labels,
    more_labels,
)
from judgekit.jobs.validate.result import JudgeResult, ValidationResult
from judgekit.jobs.validate.reversal import LOOKS_REVERSED
from judgekit.jobs.validate.stored import options_for
from judgekit.options import (
    AuditOptions,
    GateOptions,
    ImproveOptions,
    ScoreOptions,
    TableOptions,
    ValidateOptions,
    several,
    shared,
)
from judgekit.report.blocks import Detail, Step
from judgekit.report.text import sentence
from judgekit.report.wording import explained_step, resume_step
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.findings import decide
from judgekit.schema.phrases import listed
from judgekit.schema.runs import Manifest
from judgekit.store.page_labels import is_page_file

_FEWEST_TO_TUNE = 50  # improve takes 30% as dev, and needs ten labels there
_MOST_UNUSABLE = 0.1  # beyond which they, and not the judgement, are the likely cause


def next_steps(
    result: ValidationResult, best: JudgeRow, manifest: Manifest | None, better: Step | None = None
) -> Iterator[Step | Detail[Step]]:
    """`better` is the way to a better judge, as a phrase and a command, if the caller knows it."""
    options = _options(result, best, manifest)
    whole = restore(type(options), manifest.options) if manifest else options
    better = better or _better_judge(result, best, whole, options)
    if result.decision == "incomplete":
        yield resume_step(spell(whole))
    elif best.judge.certificate:
        yield from _certified(best.judge, best.judge.certificate, options, _is_tuned(manifest))
    elif step := _turn_round(result, best, options):
        yield step
    elif not (poor := with_poor_raters(result, best)):
        yield from _for_the_judge(result, best, options, whole, manifest, better)
    elif result.decision == "fail" and 2 * len(poor) <= len(best.criteria):
        yield from _for_the_judge(result, best, options, whole, manifest, better)
        yield raters_step(result, options, f"On {listed(poor, 3)}, fix the rubric too")
    else:  # against raters who disagree, a fail says as little as a pass
        yield raters_step(result, options, "Fix the rubric and the labels first")


def _for_the_judge(
    result: ValidationResult,
    best: JudgeRow,
    options: GateOptions,
    whole: GateOptions,
    manifest: Manifest | None,
    better: Step,
) -> Iterator[Step | Detail[Step]]:
    if is_blocked(result, best):
        yield from clearing_steps(result, best, options, whole)
    elif step := _fix_verdicts(result, best, options) or _after_dev(result, options):
        yield step
    elif result.decision == "inconclusive":
        labels = (file.path for file in manifest.files if file.role == "human") if manifest else ()
        on_page = any(is_page_file(Path(path)) for path in labels if path)
        if is_not_worth_labels(result, best):
            first, *others = another_judge(result, best, options, better, on_page)
            yield first
            yield from map(Detail, others)
        else:
            yield more_labels(result, best, options, better, on_page)
    elif result.decision == "fail":
        yield Step(sentence(better.text), better.command)
        yield Detail(Step("Read the report's disagreements: some may be errors in the labels."))


def is_blocked(result: ValidationResult, best: JudgeRow) -> bool:
    """Whether a blocker is what to see to. On dev it waits until the judge is good enough."""
    is_tuning = result.split == "dev" and decide(c for r in best.criteria for c in r.gate) != "pass"
    return bool(result.blockers) and result.decision == "inconclusive" and not is_tuning


def _turn_round(result: ValidationResult, best: JudgeRow, options: GateOptions) -> Step | None:
    for finding in result.findings:
        if (finding.code, finding.judge) == (LOOKS_REVERSED, best.name):
            fix: dict[str, Any] = finding.facts
            text = "Turn its verdicts round as the warning says, and validate again. Tuning cannot."
            return Step(text, spell(replace(options, **fix)))
    return None


def _fix_verdicts(result: ValidationResult, best: JudgeRow, options: GateOptions) -> Step | None:
    if result.decision == "pass":
        return None
    if best.judge.recorded and any(map(_lacks_many, best.criteria)):
        text = "Add the absent verdicts, or validate on the items that have one."
        return Step(text, spell(replace(options, judged_only=True)))
    if not best.judge.recorded and any(map(_is_often_unusable, best.criteria)):
        text = "Fix the unusable replies first, as the warning says, and validate again."
        return Step(text, spell(options))
    return None


def _after_dev(result: ValidationResult, options: GateOptions) -> Step | None:
    if result.split != "dev" or not isinstance(options, ValidateOptions):
        return None
    if result.decision == "pass":
        return Step("When the judge is final, test it, once.", spell(replace(options, split=None)))
    text = "Edit the rubric or the judge, then see what that fixed and broke."
    return Step(text, spell(replace(options, against="last")))


def _better_judge(
    result: ValidationResult, best: JudgeRow, whole: GateOptions, options: GateOptions
) -> Step:
    """A phrase and its command. `improve` is named only where it has something to work with."""
    if not isinstance(options, ValidateOptions):
        return Step("try a stronger judge")
    by_hand = Step("change the judge's prompt or model, and validate it again", spell(options))
    has_designs = any(each.code == "sampling" for each in result.findings)
    is_unweighted = result.sampling == "by-verdict" and not has_designs
    if is_unweighted or (not result.split and min(r.n for r in best.criteria) < _FEWEST_TO_TUNE):
        return by_hand
    improve = ImproveOptions(**shared(options, GateOptions), out=f"{result.dataset}-improved")
    has_scores = options.threshold is not None or any(
        row.scale == "ordinal" or row.reliability for row in best.criteria
    )
    if has_scores or not best.judge.recorded:
        return Step("tune it on some of the labels, and test it on the rest", spell(improve))
    if len(result.judges) > max(len(several(whole.rubric)), 1):
        panel = replace(improve, judge=whole.judge)
        return Step("try the judges as a panel, fitted on some of the labels", spell(panel))
    return by_hand


def _options(result: ValidationResult, best: JudgeRow, manifest: Manifest | None) -> GateOptions:
    """The run's options, for this judge alone."""
    if manifest is None:
        return restore(ValidateOptions, {"dataset": IN_MEMORY})
    if manifest.command == "improve":
        return restore(ImproveOptions, manifest.options)
    return options_for(result, manifest, best.name)


def _lacks_many(row: CriterionResult) -> bool:
    """Whether it misses a cap on unanswered items, and most of those are absent."""
    caps = (check for check in row.gate if check.metric in ("unanswered_rate", "invalid_rate"))
    # A few absent ones are not what leaves a cap open: too few labels are.
    missed = any(c.decision != "pass" and 2 * row.absent > c.threshold * row.n for c in caps)
    return missed and 2 * row.absent > row.n - row.counts.ok


def _is_often_unusable(row: CriterionResult) -> bool:
    counts = row.counts
    return counts.invalid > _MOST_UNUSABLE * (counts.ok + counts.insufficient + counts.invalid)


def _is_tuned(manifest: Manifest | None) -> bool:
    instruments = [each.instrument for each in manifest.judges] if manifest else []
    return any(each.judge.fitted_on or each.rubric.fitted_on for each in instruments)


def _certified(
    judge: JudgeResult, certificate: str, options: GateOptions, is_tuned: bool
) -> Iterator[Step | Detail[Step]]:
    items = [table for table in (options.dataset, options.items) if table is not None]
    scoring = None
    # `score` takes one source of items, and those that a judge was tuned on would flatter it.
    if len(items) < 2 and isinstance(options, ValidateOptions) and not is_tuned:
        tables = shared(options, TableOptions)
        score = ScoreOptions(*items, certificate=certificate, trust=judge.needs_trust, **tables)
        scoring = spell(replace(score, threshold=None))  # the certificate has it
    audit = AuditOptions(certificate, trust=judge.needs_trust)
    text = "Commit the certificate. Check on a schedule that the judge has not changed."
    if judge.recorded:
        audit = replace(audit, verdicts=FRESH_VERDICTS)
        text = "With fresh verdicts on these items, check that the judge has not changed."
    auditing = explained_step(text, spell(audit))
    if scoring:
        yield Step("Commit the certificate. Score these outputs under it, or any others.", scoring)
    elif is_tuned:
        score = ScoreOptions("OUTPUTS", certificate=certificate, trust=judge.needs_trust)
        scoring = spell(score)
        yield Step("Commit the certificate. Score a file of new OUTPUTS under it.", scoring)
    elif judge.recorded:
        yield Step(f"Commit {certificate}, and give it to `judgekit score` as --certificate.")
    yield Detail(auditing) if scoring or judge.recorded else auditing
