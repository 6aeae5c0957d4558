"""What `improve` needs before its first call: the two sides of the split, and the judges."""

from dataclasses import dataclass, replace
from pathlib import Path

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.data.dataset import load_dataset
from judgekit.data.settings import built_in_file
from judgekit.jobs.dev_items import has_split, remember_dev, with_drawn_split
from judgekit.jobs.improve.files import check_out
from judgekit.jobs.improve.rewriter import Rewriter, with_guidelines
from judgekit.jobs.judges import fitted_on, named_grader
from judgekit.jobs.labelled_items import read_test_items
from judgekit.jobs.validate.absent import judged_only
from judgekit.jobs.validate.candidates import (
    check_fit_for_any_judge,
    check_validation,
    enter_grader,
)
from judgekit.judging.judges.protocol import Grader
from judgekit.judging.judges.recorded import every_recorded_judge, name_in_files, naming_verdicts
from judgekit.judging.judges.registry import under_rubric
from judgekit.judging.session import Session
from judgekit.options import ImproveOptions
from judgekit.schema.base import updated
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.judge import JudgeLike

_FEWEST_DEV_LABELS = 10


@dataclass(frozen=True)
class ImproveInputs:
    dataset: Dataset
    """Whole, and with a split."""
    dev: LabelledItems
    test: LabelledItems
    graders: list[Grader]
    """Those that were named, and last any that a cascade escalates to."""
    dear: Grader | None
    tuned: Grader | None
    """The first whose prompt could change."""
    rewriter: Rewriter | None
    rubric_source: Path | None
    fitted_on: str
    """What the judges and the rubric were tuned on before."""
    findings: tuple[Finding, ...]

    @property
    def first(self) -> Grader:
        """The judge to beat."""
        return self.dear or self.graders[0]


def read_inputs(options: ImproveOptions) -> ImproveInputs:
    dataset = load_dataset(options.sources)
    if options.escalate_to and options.rewriter:
        raise InputError(
            "--escalate-to keeps a judge's verdicts and --rewriter changes them. Improve the "
            "rubric first, and then fit the cascade under it."
        )
    named = [
        *(options.judges or every_recorded_judge(dataset)),
        *filter(None, [options.escalate_to]),
    ]
    graders = [_grader(judge, options, dataset) for judge in named]
    _check_distinct(graders)
    if len(graders) == 1:
        dataset = naming_verdicts(dataset, name_in_files(graders[0].instrument.judge))
    if options.judged_only:
        dataset = judged_only(dataset, [grader.instrument.judge for grader in graders])
    seen = fitted_on([grader.instrument.judge for grader in graders], [dataset.rubric])
    findings = []
    if not has_split(dataset.items):
        dataset = with_drawn_split(dataset, options.dev, options.seed)
        drawn = f"The dataset has no split, so one was drawn (--seed {options.seed})."
        findings.append(Finding.note("split_drawn", drawn))
    elif not options.dry_run:
        remember_dev(dataset)
    dev = read_test_items(dataset, options.sampling, "dev")
    test = read_test_items(dataset, options.sampling, "test", fitted_on=seen)
    for name, found in dev.references.items():
        if (labels := int((found.code != ABSENT).sum())) < _FEWEST_DEV_LABELS:
            raise InputError(
                f'The dev split of {dataset.name} has {labels} labelled items for "{name}", and a '
                f"fit needs at least {_FEWEST_DEV_LABELS}. Label more, or raise --dev."
            )
    tuned = None if options.escalate_to else _tuned(graders, bool(options.rewriter))
    return ImproveInputs(
        dataset=dataset,
        dev=dev,
        test=test,
        graders=graders,
        dear=graders[-1] if options.escalate_to else None,
        tuned=tuned,
        rewriter=Rewriter.named(options.rewriter, options) if options.rewriter else None,
        rubric_source=dataset.rubric_path or built_in_file(dataset.rubric),
        fitted_on=seen,
        findings=(*findings, *test.findings),
    )


def check_inputs(options: ImproveOptions, inputs: ImproveInputs, session: Session) -> None:
    """Whatever would be wrong with validating any of the judges is wrong with the one chosen."""
    dataset = inputs.dataset
    check_fit_for_any_judge(inputs.test)
    check_out(Path(options.out), [dataset.rubric_path, *(each.file for each in inputs.graders)])
    for grader in inputs.graders:
        scoring = replace(grader, gives_scores=grader is not inputs.dear)
        tested = enter_grader(scoring, dataset.rubric_path, inputs.test.sampling, options)
        check_validation(session, [tested], inputs.test, options)
    if inputs.rewriter:
        inputs.rewriter.check(session)


def _grader(judge: JudgeLike, options: ImproveOptions, dataset: Dataset) -> Grader:
    """`--threshold` goes into the judge, so that the file that is written needs no flag."""
    threshold, orders, repeats = options.threshold, options.orders, options.repeats
    grader = named_grader(judge, dataset.rubric, options, orders, repeats, threshold=threshold)
    if threshold is None:
        return grader
    return grader.changed(
        judge=updated(grader.instrument.judge, threshold=threshold), threshold=None
    )


def _check_distinct(graders: list[Grader]) -> None:
    fingerprints = [grader.instrument.fingerprint for grader in graders]
    for grader in graders:
        if fingerprints.count(grader.instrument.fingerprint) > 1:
            raise InputError(f"{grader.title} is named twice. Name each judge once.")


def _tuned(graders: list[Grader], is_rewritten: bool) -> Grader | None:
    """A function may or may not read its prompt, so it is tuned only where a rewriter is named."""
    if not is_rewritten:
        return next((grader for grader in graders if grader.traits.reads_rubric), None)
    for grader in graders:
        rewritten = under_rubric(
            grader, with_guidelines(grader.instrument.rubric, ["A guideline."])
        )
        if rewritten.instrument.prompts != grader.instrument.prompts:
            return grader
    raise InputError(
        f"--rewriter adds to the rubric's instructions, which {graders[0].title} is never sent. "
        "Name a hosted or served judge, or leave --rewriter out."
    )
