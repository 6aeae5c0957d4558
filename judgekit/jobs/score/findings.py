"""What a score notices about its judges, its labels and its items."""

from collections.abc import Collection, Iterable, Iterator

from judgekit.calibration.labels.tuned_on import among_digests
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.scope import plain_reasons
from judgekit.jobs.judges import fitted_on
from judgekit.jobs.score.comparing_systems import MOST_COMPARED
from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count, listed


def before_judging(inputs: ScoreInputs, setup: ScoreSetup) -> Iterator[Finding]:
    for scorer in inputs.scorers:
        yield from about(scorer, inputs, _of_judge(scorer, setup))
    yield from _of_labels(inputs)
    yield from setup.labelled.findings
    yield from _notes(inputs, setup)


def about(scorer: Scorer, inputs: ScoreInputs, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Among several scorers, each finding says which criteria it concerns."""
    names = scorer.criteria if len(inputs.scorers) > 1 else ()
    for finding in findings:
        is_placed = finding.criterion or not names or finding.level == "note"
        yield from [finding] if is_placed else (updated(finding, criterion=n) for n in names)


def without_blocking(result: ScoreResult, ungated: Collection[str]) -> ScoreResult:
    """What speaks against a criterion that is in no gate only warns."""

    def eased(findings: Iterable[Finding], criterion: str | None = None) -> tuple[Finding, ...]:
        return tuple(
            updated(each, level="warning")
            if each.level == "blocks" and (each.criterion or criterion) in ungated
            else each
            for each in findings
        )

    rows = (updated(row, findings=eased(row.findings, row.criterion)) for row in result.results)
    return updated(result, findings=eased(result.findings), results=tuple(rows))


def uncovered_items(result: ScoreResult, inputs: ScoreInputs) -> Iterator[Finding]:
    """The items for which the judge's verdict is not enough."""
    if result.needs_review:
        items = count(result.needs_review, "high-risk item")
        message = f"Have a person review the {items}: a judge alone never clears one."
        yield Finding.warning("needs_review", message, items=result.needs_review)
    if result.unmeasured:
        scopes = (each.certificate.scope for each in inputs.scorers if each.certificate)
        words = {why: said for scope in scopes for why, said in plain_reasons(scope).items()}
        reasons = (f"{count(n, 'item')} ({words.get(w, w)})" for w, n in result.unmeasured.items())
        message = f"Unmeasured, outside the certificate's scope: {listed(reasons, 3)}."
        yield Finding.warning("unmeasured", message, items=sum(result.unmeasured.values()))


def _of_judge(scorer: Scorer, setup: ScoreSetup) -> Iterator[Finding]:
    if scorer.invalidity:
        yield Finding.warning("certificate_invalid", scorer.invalidity)
    if fitted := _labelled_and_fitted(scorer, setup):
        # Where every item has a label, the judge's verdicts stand in for none.
        labelled = setup.labelled
        is_gated = any(criterion in scorer.criteria for criterion, _ in setup.gate)
        decides = is_gated and len(labelled.rows) < len(labelled.items)
        yield (Finding.blocker if decides else Finding.warning)(
            "labels_were_fitted_on",
            f"The judge was fitted on {count(fitted, 'labelled item')}, where it errs less than "
            "on others. That flatters the agreement, and can bias the corrected score and a "
            "gate. Label a new random sample in their place.",
            items=fitted,
        )


def _labelled_and_fitted(scorer: Scorer, setup: ScoreSetup) -> int:
    instrument, labelled = scorer.runner.instrument, setup.labelled
    digests = fitted_on([instrument.judge], [instrument.rubric])
    if not (digests and len(labelled.rows)):
        return 0
    items = labelled.items.iloc[labelled.rows].reset_index(drop=True)
    return int(among_digests(items, instrument.rubric.show, digests).sum())


def _of_labels(inputs: ScoreInputs) -> Iterator[Finding]:
    if not inputs.dataset.labels.empty and inputs.dataset.card.labelled_by == "model":
        yield Finding.warning(
            "model_labelled",
            "These items are model-labelled, so the corrected score is what that model would say.",
        )
        return
    message = "The certificate rests on model-labelled items, so it shows agreement with a model."
    for each in inputs.scorers:
        if each.calibrated and each.certificate and each.certificate.labelled_by == "model":
            yield from about(each, inputs, [Finding.warning("model_labelled", message)])


def _notes(inputs: ScoreInputs, setup: ScoreSetup) -> Iterator[Finding]:
    dataset, systems = inputs.dataset, setup.systems
    if dataset.labels.empty and "label" in dataset.items:
        message = 'The column "label" is not read as labels. If raters gave them, name it "human".'
        yield Finding.note("reading", message)
    for scorer in inputs.scorers:
        judge = scorer.runner.title if len(inputs.scorers) > 1 else None
        yield from (updated(note, judge=judge) for note in _of_files(scorer))
    if systems.names and (unnamed := int((systems.sides == ABSENT).all(axis=0).sum())):
        message = f"Items that name no system ({unnamed:,}) count only in the overall score."
        yield Finding.note("items_without_system", message, items=unnamed)
    if len(systems.names) > MOST_COMPARED:
        message = (
            f"With over {MOST_COMPARED} systems, each is compared only with the commonest one."
        )
        yield Finding.note("many_systems", message)


def _of_files(scorer: Scorer) -> Iterator[Finding]:
    traits = scorer.runner.traits
    if scorer.calibrated and not traits.live:
        message = "The judge is known only from verdict files: nothing but its name was checked."
        yield Finding.note("known_by_name", message)
    elif scorer.calibrated and traits.reads_files:
        message = "Its recorded members are known only from verdict files, and by their names."
        yield Finding.note("known_by_name", message)
    if not (traits.reads_files or scorer.dataset.verdicts.empty):
        message = "The recorded verdicts were not used: the judge was called."
        yield Finding.note("recorded_verdicts_unused", message)
