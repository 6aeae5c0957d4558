"""What to do after `improve`. A judge is offered for use only once it has a certificate."""

from collections.abc import Iterator
from dataclasses import replace

from judgekit.commands import ANY_JUDGE, IN_MEMORY, quoted, restore, spell
from judgekit.jobs.improve.result import EXAMPLES_NOT_TRIED, ImproveResult
from judgekit.jobs.validate.report.criteria import certify_steps
from judgekit.jobs.validate.report.judges import judge_rows
from judgekit.jobs.validate.report.next_steps import next_steps
from judgekit.options import ImproveOptions
from judgekit.report.blocks import Detail, Step, shown
from judgekit.report.wording import explained_step, resume_step
from judgekit.schema.base import updated
from judgekit.schema.runs import Manifest

_MOST_NAMED = 6


def improve_steps(
    result: ImproveResult, manifest: Manifest | None
) -> tuple[Step | Detail[Step], ...]:
    recorded = manifest.options if manifest else {"dataset": IN_MEMORY, "out": ""}
    options = restore(ImproveOptions, recorded)
    if result.validation is None or result.decision == "incomplete":
        return (resume_step(spell(options)),)
    validation = result.validation
    (judge,) = judge_rows(validation)
    if result.decision == "pass":
        more = shown(next_steps(validation, judge, manifest))
        files = filter(None, [result.certificate, result.judge_file, result.rubric_file])
        text = "Commit the certificate and its judge. `judgekit score` takes it as --certificate."
        return (Step(text, quoted(["git", "add", *files])), *map(Detail, more))
    # More labels are for the judge that was written, but a fault in the data is tuned on anew.
    as_written = manifest and _as_validation(result, manifest)
    lacks_labels = result.decision == "inconclusive" and not validation.blockers
    better, *others = _other_tries(result, options)
    usual = next_steps(validation, judge, as_written if lacks_labels else manifest, better)
    steps = [explained_step(s.text, s.command) if isinstance(s, Step) else s for s in usual]
    later = [explained_step(f"Or {step.text}.", step.command) for step in others]
    if certify := tuple(certify_steps(validation, as_written)):
        return (*certify, *map(Detail, shown(steps) + later))
    return (*steps, *map(Detail, later))


def _as_validation(result: ImproveResult, manifest: Manifest) -> Manifest:
    """As if `validate` had been given the files that were written, which hold any threshold."""
    own = {"judge": result.judge_file, "threshold": None}
    own |= {"rubric": result.rubric_file} if result.rubric_file else {}
    return updated(manifest, command="validate", options=manifest.options | own)


def _other_tries(result: ImproveResult, options: ImproveOptions) -> Iterator[Step]:
    """Each as a phrase and its command. Those that run as printed come first."""
    tried = {trial.method for trial in result.trials}
    if options.escalate_to:
        is_cheap = not result.escalate and result.judge != result.first_judge
        named = options.judge if is_cheap else options.escalate_to
        text = f"improve {result.judge if is_cheap else result.first_judge} without a cascade"
        yield Step(text, spell(replace(options, judge=named, escalate_to=None)))
        return
    if offers := any(each.code == EXAMPLES_NOT_TRIED for each in result.findings):
        text = "try dev items as worked examples, which puts their text in the rubric, its "
        yield Step(f"{text}certificate and every prompt", spell(replace(options, examples=True)))
    if result.untried_judges:
        text = "try all the dataset's recorded judges, alone and as a panel"
        every = [*options.judges, *result.untried_judges]  # so that the judge to beat stays first
        yield Step(text, spell(replace(options, judge=None if every[_MOST_NAMED:] else every)))
    if (offers or "examples" in tried) and "guidelines" not in tried:
        text = "let a strong model, MODEL, write guidelines from the judge's errors"
        yield Step(text, spell(replace(options, rewriter="MODEL")))
    more = replace(options, judge=[*options.judges, ANY_JUDGE])
    yield Step("try another judge, alone and in a panel", spell(more))
