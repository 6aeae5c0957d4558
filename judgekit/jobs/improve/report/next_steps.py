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


def improve_steps(
    result: ImproveResult, manifest: Manifest | None
) -> tuple[Step | Detail[Step], ...]:
    recorded = manifest.options if manifest else {"dataset": IN_MEMORY, "out": ""}
    options = restore(ImproveOptions, recorded)
    if result.validation is None or result.decision == "incomplete":
        return (resume_step(spell(options)),)
    validation = updated(result.validation, command=result.command)
    (judge,) = judge_rows(validation)
    if result.decision == "pass":
        return (*next_steps(validation, judge, manifest), *_commit(result))
    # More labels are for the judge that was written, but a fault in the data is tuned on anew.
    as_written = manifest and _as_validation(result, manifest)
    lacks_labels = result.decision == "inconclusive" and not validation.blockers
    usual = shown(next_steps(validation, judge, as_written if lacks_labels else manifest))
    tries = list(_other_tries(result, options))
    if usual and not usual[0].command:
        first = tries.pop(0) if lacks_labels else Step("", spell(options))
        usual[0] = Step(f"{usual[0].text} {first.text}".strip(), first.command)
    read = Step("Read the report's disagreements: some may be errors in the labels.")
    step, *others = (*shown(certify_steps(validation, as_written)), *usual, *tries, read)
    return (step, *map(Detail, others))


def _commit(result: ImproveResult) -> Iterator[Step]:
    if any(gain.method != "none" for gain in result.results):
        files = filter(None, [result.certificate, result.judge_file, result.rubric_file])
        yield Step("Commit the new judge together with it.", quoted(["git", "add", *files]))


def _as_validation(result: ImproveResult, manifest: Manifest) -> Manifest:
    """As if `validate` had been given the files that were written, which hold any threshold."""
    own = {"judge": result.judge_file, "threshold": None}
    own |= {"rubric": result.rubric_file} if result.rubric_file else {}
    return updated(manifest, command="validate", options=manifest.options | own)


def _other_tries(result: ImproveResult, options: ImproveOptions) -> Iterator[Step]:
    """Those that run as printed come first."""
    tried = {trial.method for trial in result.trials}
    if options.escalate_to:
        alone = replace(options, judge=options.escalate_to, escalate_to=None)
        yield Step(f"Improve {result.first_judge} by itself, before any cascade.", spell(alone))
        return
    offers = [each.message for each in result.findings if each.code == EXAMPLES_NOT_TRIED]
    yield from (Step(offer, spell(replace(options, examples=True))) for offer in offers)
    if result.untried_judges:
        text = "Try all the dataset's recorded judges, alone and as a panel."
        yield Step(text, spell(replace(options, judge=None)))
    if (offers or "examples" in tried) and "guidelines" not in tried:
        text = "Let a strong model, MODEL, write guidelines from the judge's errors."
        yield Step(text, spell(replace(options, rewriter="MODEL")))
    more = replace(options, judge=[*options.judges, ANY_JUDGE])
    yield explained_step("Try another judge, alone and in a panel.", spell(more))
