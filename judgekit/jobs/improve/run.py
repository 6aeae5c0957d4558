"""`improve`: tune on dev, compare once on test, and validate the judge that was chosen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from judgekit.calibration.evaluation import Evaluation, preview_evaluation
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labels.tuned_on import item_digests
from judgekit.calibration.usage import bill
from judgekit.certificates.baseline import baseline_size
from judgekit.data.settings import load_rubric
from judgekit.jobs.improve import files
from judgekit.jobs.improve.dev import DevCalls, Graded
from judgekit.jobs.improve.gains import (
    detectable_gain,
    is_improved,
    losses,
    measure_gains,
    measure_saving,
    never_given,
    settled_flips,
)
from judgekit.jobs.improve.inputs import ImproveInputs, check_inputs, read_inputs
from judgekit.jobs.improve.prompts import PromptSearch
from judgekit.jobs.improve.result import EXAMPLES_NOT_TRIED, ImproveResult
from judgekit.jobs.improve.rewriter import added_guidelines
from judgekit.jobs.improve.search import Winner, choose_cascade, choose_judge
from judgekit.jobs.judges import open_session
from judgekit.jobs.run_writer import RunWriter
from judgekit.jobs.validate.attempts import read_attempts
from judgekit.jobs.validate.candidates import check_candidates, single_candidate
from judgekit.jobs.validate.run import try_candidates
from judgekit.jobs.validate.stored import store_validation
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.registry import under_rubric
from judgekit.judging.scores import check_on_scale
from judgekit.judging.session import Session
from judgekit.options import ImproveOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.errors import IncompleteError
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count, likely_price
from judgekit.store.certificates import certificate_path

_WHERE_EXAMPLES_GO = (
    "Worked examples that are kept put the text of dev items in the new rubric, in its "
    "certificate and in every prompt."
)


def improve(options: ImproveOptions) -> ImproveResult:
    inputs = read_inputs(options)
    result = ImproveResult(
        run=None,
        decision="dry-run",
        dataset=inputs.dataset.name,
        first_judge=inputs.first.title,
        untried_judges=inputs.untried,
        dev_items=len(inputs.dev.rows),
        test_items=len(inputs.test.rows),
        detectable_gain=detectable_gain(len(inputs.test.rows)),
        margin=options.margin if inputs.expensive else None,
        findings=(*inputs.findings, *_on_examples(options, inputs)),
    )
    with open_session(options, inputs.dataset, options.dry_run) as session:
        check_inputs(options, inputs, session)
        dev_calls = DevCalls(session)
        search = _prompt_search(options, inputs, dev_calls)
        foreseen = previews(inputs, search, session, options)
        if options.dry_run:
            return updated(result, previews=foreseen)
        session.observer.note(announce(result, foreseen, inputs.test.groups is not None))
        if search and search.examples:
            session.observer.note(_WHERE_EXAMPLES_GO)
        instruments = [runner.instrument for runner in inputs.runners]
        writer = RunWriter.start(options, inputs.dataset, instruments)
        result = updated(result, run=writer.run.id)
        try:
            winner = _choose(options, inputs, search, dev_calls)
            return _test(options, inputs, winner, result, dev_calls, writer)
        except IncompleteError as error:
            result = updated(
                result, decision="incomplete", reason=str(error), **bill(dev_calls.made)
            )
            writer.finish(result, [], [])
            return result


def _on_examples(options: ImproveOptions, inputs: ImproveInputs) -> Iterator[Finding]:
    if options.examples and inputs.reads_examples:
        yield Finding.note("examples_hold_text", _WHERE_EXAMPLES_GO)
    elif inputs.reads_examples:
        message = f"Add --examples to try dev items in the prompt. {_WHERE_EXAMPLES_GO}"
        yield Finding.note(EXAMPLES_NOT_TRIED, message)
    elif options.examples:
        why = "a cascade keeps its judges' prompts" if inputs.expensive else "no judge reads them"
        yield Finding.note("examples_unused", f"--examples had no effect: {why}.")


def _prompt_search(
    options: ImproveOptions, inputs: ImproveInputs, dev_calls: DevCalls
) -> PromptSearch | None:
    examples = options.examples and inputs.reads_examples
    if inputs.tuned is None or not (examples or inputs.rewriter):
        return None
    labels = inputs.dataset.labels
    return PromptSearch(inputs.tuned, inputs.dev, labels, dev_calls, examples, inputs.rewriter)


def _choose(
    options: ImproveOptions, inputs: ImproveInputs, search: PromptSearch | None, dev_calls: DevCalls
) -> Winner:
    """First the rubric, and then the judges under it."""
    rubric, trials = search.run() if search else (inputs.dataset.rubric, [])
    graded = [dev_calls.grade(under_rubric(each, rubric), inputs.dev) for each in inputs.runners]
    if inputs.expensive:
        *cheap, expensive = graded
        check_on_scale(expensive.judged.calls, expensive.runner.title)
        return choose_cascade(cheap, expensive, inputs.dev, dev_calls, options.margin)
    winner = choose_judge(graded)
    if not winner.runner.instrument.prompts:  # it is sent no rubric, so the old one will do
        unused = "the judge that was chosen is sent no prompt"
        trials = [updated(each, kept=False, reason=each.reason or unused) for each in trials]
        winner = replace(winner, runner=under_rubric(winner.runner, inputs.dataset.rubric))
    kept = [trial.method for trial in trials if trial.kept]
    methods = {name: [*kept, *own] for name, own in winner.methods.items()}
    return replace(winner, methods=methods, trials=[*trials, *winner.trials])


def _write(
    options: ImproveOptions, inputs: ImproveInputs, runner: JudgeRunner, result: ImproveResult
) -> tuple[JudgeRunner, ImproveResult, dict[str, files.Draft]]:
    """The judge as its files have it, which is what is tested; and those, by their result key."""
    dataset, dev, rubric = inputs.dataset, inputs.dev, runner.instrument.rubric
    seen = item_digests(dev.take(dev.to_judge), dataset.rubric.show)
    fitted_on = " ".join(dict.fromkeys(f"{inputs.fitted_on} {seen}".split()))
    is_new_rubric, drafts = rubric != dataset.rubric, {}
    if is_new_rubric:
        # Under a name of its own, its certificate does not replace that of the old rubric.
        rubric = updated(rubric, name=f"{rubric.name.removesuffix('-improved')}-improved")
    certificate = certificate_path(rubric.title(), runner.title, options.name)
    out = Path(options.out)
    is_needed = partial(files.is_certified_elsewhere, certificate=certificate)
    if is_new_rubric:
        text, diff = files.rubric_texts(dataset.rubric, rubric, inputs.rubric_source, fitted_on)
        drafts["rubric_file"] = draft = files.Draft.write(out / files.RUBRIC_FILE, text, is_needed)
        rubric = load_rubric(draft.path).narrowed_like(rubric)
        result = updated(
            result,
            rubric_diff=diff,
            guidelines=added_guidelines(dataset.rubric, rubric),
            examples=len(rubric.examples) - len(dataset.rubric.examples),
        )
    judge = runner.instrument.judge
    text = files.judge_text(judge, fitted_on)
    drafts["judge_file"] = draft = files.Draft.write(out / files.JUDGE_FILE, text, is_needed)
    if any(each.function for each in runner.walk()):
        message = "The judge file names a function as its module does, so that must be importable."
        result = result.with_findings(Finding.note("files_written", message))
    if runner.instrument == inputs.first.instrument and judge.threshold is None:
        return inputs.first, result, drafts  # its certificate need not depend on these files
    runner = under_rubric(runner, rubric).changed(judge=updated(judge, fitted_on=fitted_on))
    return replace(runner, file=draft.target), result, drafts


def _with_files(
    result: ImproveResult, drafts: Mapping[str, files.Draft], is_certified: bool
) -> ImproveResult:
    """Only a judge that was certified takes the place of the files that were there."""
    paths, notes = {}, []
    for key, draft in drafts.items():
        paths[key] = str(path := draft.target if is_certified else draft.path)
        notes.append(draft.adopt() if is_certified else None)
        if path.name not in (files.JUDGE_FILE, files.RUBRIC_FILE):
            why = "another certificate rests on it" if is_certified else "this judge did not pass"
            notes.append(f"Wrote {path}, and left the earlier file as it is: {why}.")
    written = (Finding.note("files_written", note) for note in notes if note)
    return updated(result, **paths).with_findings(*written)


def _test(
    options: ImproveOptions,
    inputs: ImproveInputs,
    winner: Winner,
    result: ImproveResult,
    dev_calls: DevCalls,
    writer: RunWriter,
) -> ImproveResult:
    test, session = inputs.test, dev_calls.session
    runner, result, drafts = _write(options, inputs, winner.runner, result)
    new_rubric = drafts.get("rubric_file")
    rubric_file = new_rubric.target if new_rubric else inputs.dataset.rubric_path
    dataset = replace(inputs.dataset, rubric=runner.instrument.rubric, rubric_path=rubric_file)
    candidates = [single_candidate(runner, rubric_file, test.sampling, options)]
    check_candidates(session, candidates, test, options)
    # The first judge goes first: if its calls fail, no look at the test labels has been spent.
    before = dev_calls.grade(inputs.first, test)
    look = read_attempts(test, False, 0, candidates[0]).tuning_look(runner, inputs.first)
    validation, ended = try_candidates(options, dataset, test, candidates, session, writer.run.id)
    result = _with_files(result, drafts, is_certified=bool(ended[0].certificate))
    after, earlier = ended[0].evaluation, bill(dev_calls.made)
    paid = (earlier["paid"], validation.paid)
    result = updated(
        result,
        decision=validation.decision,
        reason=validation.reason,
        judge=runner.title,
        certificate=ended[0].certificate,
        trials=tuple(winner.trials),
        validation=validation,
        calls_made=earlier["calls_made"] + validation.calls_made,
        paid=None if None in paid else float(sum(filter(None, paid))),
    ).with_findings(*validation.findings)
    if not after.incomplete:
        result = _compared(result, before, after, winner, look)
    store_validation(writer.of([runner.instrument]), result, test, ended, options)
    return result


def _compared(
    result: ImproveResult, before: Graded, after: Evaluation, winner: Winner, look: int
) -> ImproveResult:
    changed = sum(map(bool, winner.methods.values()))
    alpha = look_alpha(look, max(changed, 1))
    gains = measure_gains(before, after, winner, alpha)
    saving = measure_saving(before.judged, after) if result.margin is not None and changed else None
    costs_more = saving is not None and saving.saved is not None and saving.saved <= 0
    result = updated(
        result,
        results=tuple(gains),
        improved=is_improved(gains, result.margin) and not costs_more,
        look=look,
        alpha=alpha,
        saving=saving,
    )
    if saving and (rule := after.runner.instrument.judge.escalate):
        result = updated(result, escalate=rule, cheap_judge=after.runner.parts[0].title)
    return result.with_findings(
        *never_given(gains, after), *settled_flips(before, gains), *losses(result)
    )


def previews(
    inputs: ImproveInputs, search: PromptSearch | None, session: Session, options: ImproveOptions
) -> tuple[Preview, ...]:
    """The most that the run could call: as if every judge were chosen, and every prompt tried."""
    dev, test, parts = inputs.dev, inputs.test, []
    for runner in inputs.runners:
        parts.append(runner.preview(dev.take(dev.to_judge), session))
        if tested := preview_evaluation(runner, test, {}, session, options.probe):
            baseline = baseline_size(runner, int(test.to_judge.sum()), options.baseline_runs)
            parts.append(updated(tested, baseline_calls=baseline))
    by_judge: dict[str, list[Preview]] = {}
    for part in filter(None, [*parts, *(search.previews(test) if search else ())]):
        by_judge.setdefault(part.judge, []).append(part)
    return tuple(map(Preview.total, by_judge.values()))


def announce(result: ImproveResult, foreseen: Sequence[Preview], is_grouped: bool) -> str:
    paying = [each for each in foreseen if each.calls > each.cached]
    price = "It takes no new call."
    if paying:
        total = Preview.total(paying)
        cost = likely_price(total.likely_cost)
        price = (
            f"It takes at most {count(total.calls - total.cached, 'call')}, at {cost}, and a "
            "baseline if the judge passes."
        )
    groups = ", or more since the items come in groups" if is_grouped else ""
    return (
        f"Tuning on {result.dev_items:,} dev items, and testing once on {result.test_items:,}, "
        f"which can show a gain of about {100 * result.detectable_gain:.0f} points of "
        f"agreement{groups}. {price}"
    )
