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
from judgekit.jobs.judges import fitted_on, named_runner
from judgekit.jobs.labelled_items import read_test_items
from judgekit.jobs.validate.absent import judged_only
from judgekit.jobs.validate.candidates import (
    check_candidates,
    check_fit_for_any_judge,
    single_candidate,
)
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.recorded import (
    every_recorded_judge,
    name_in_files,
    naming_verdicts,
    recorded_judges,
)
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
    runners: list[JudgeRunner]
    """Those that were named, and last any that a cascade escalates to."""
    expensive: JudgeRunner | None
    tuned: JudgeRunner | None
    """The first whose prompt could change."""
    rewriter: Rewriter | None
    rubric_source: Path | None
    untried: tuple[str, ...]
    """The dataset's other recorded judges, where leaving out --judge would add just those."""
    fitted_on: str
    """What the judges and the rubric were tuned on before."""
    findings: tuple[Finding, ...]

    @property
    def first(self) -> JudgeRunner:
        """The judge to beat."""
        return self.expensive or self.runners[0]

    @property
    def reads_examples(self) -> bool:
        """Whether worked examples would reach a judge."""
        return bool(self.tuned and self.tuned.traits.reads_rubric)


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
    runners = [_runner(judge, options, dataset) for judge in named]
    _check_distinct(runners)
    if len(runners) == 1:
        dataset = naming_verdicts(dataset, name_in_files(runners[0].instrument.judge))
    if options.judged_only:
        dataset = judged_only(dataset, [runner.instrument.judge for runner in runners])
    seen = fitted_on([runner.instrument.judge for runner in runners], [dataset.rubric])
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
                f"fit needs at least {_FEWEST_DEV_LABELS}. Add labelled items, or raise --dev."
            )
    tuned = None if options.escalate_to else _tuned(runners, bool(options.rewriter))
    models, known = (
        {each.instrument.judge.model for each in runners},
        recorded_judges(dataset.verdicts),
    )
    could_add = models <= {*known} and test.sampling != "by-verdict"
    return ImproveInputs(
        dataset=dataset,
        dev=dev,
        test=test,
        runners=runners,
        expensive=runners[-1] if options.escalate_to else None,
        tuned=tuned,
        rewriter=Rewriter.named(options.rewriter, runners, options) if options.rewriter else None,
        rubric_source=dataset.rubric_path or built_in_file(dataset.rubric),
        untried=tuple(name for name in known if could_add and name not in models),
        fitted_on=seen,
        findings=(*findings, *test.findings),
    )


def check_inputs(options: ImproveOptions, inputs: ImproveInputs, session: Session) -> None:
    """Whatever would be wrong with validating any of the judges is wrong with the one chosen."""
    dataset = inputs.dataset
    check_fit_for_any_judge(inputs.test)
    files = [dataset.rubric_path, *(each.file for each in inputs.runners)]
    tunes_rubric = bool(inputs.rewriter or (options.examples and inputs.reads_examples))
    check_out(Path(options.out), files, tunes_rubric, options.force)
    for runner in inputs.runners:
        scoring = replace(runner, gives_scores=runner is not inputs.expensive)
        tested = single_candidate(scoring, dataset.rubric_path, inputs.test.sampling, options)
        check_candidates(session, [tested], inputs.test, options)
    if inputs.rewriter:
        inputs.rewriter.check(session)


def _runner(judge: JudgeLike, options: ImproveOptions, dataset: Dataset) -> JudgeRunner:
    """`--threshold` goes into the judge, so that the file that is written needs no flag."""
    threshold, orders, repeats = options.threshold, options.orders, options.repeats
    runner = named_runner(judge, dataset.rubric, options, orders, repeats, threshold=threshold)
    if threshold is None:
        return runner
    return runner.changed(
        judge=updated(runner.instrument.judge, threshold=threshold), threshold=None
    )


def _check_distinct(runners: list[JudgeRunner]) -> None:
    fingerprints = [runner.instrument.fingerprint for runner in runners]
    for runner in runners:
        if fingerprints.count(runner.instrument.fingerprint) > 1:
            raise InputError(f"{runner.title} is named twice. Name each judge once.")


def _tuned(runners: list[JudgeRunner], is_rewritten: bool) -> JudgeRunner | None:
    """A function may or may not read its prompt, so it is tuned only where a rewriter is named."""
    if not is_rewritten:
        return next((runner for runner in runners if runner.traits.reads_rubric), None)
    for runner in runners:
        rewritten = under_rubric(
            runner, with_guidelines(runner.instrument.rubric, ["A guideline."])
        )
        if rewritten.instrument.prompts != runner.instrument.prompts:
            return runner
    raise InputError(
        f"--rewriter adds to the rubric's instructions, which {runners[0].title} is never sent. "
        "Name a hosted or served judge, or leave --rewriter out."
    )
