"""`labels serve` with a judge or a run: what is to be decided, and the loop that decides it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from decimal import ROUND_DOWN, Context

import pandas as pd

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.certificates.issue import Candidate
from judgekit.commands import parameters, spell
from judgekit.data.dataset import load_dataset
from judgekit.data.locating import labels_folder
from judgekit.data.settings import read_judge
from judgekit.jobs.judges import open_session
from judgekit.jobs.labelled_items import without_side
from judgekit.jobs.labels.goals.certifying import certifying, drawable_items
from judgekit.jobs.labels.goals.goal import Goal
from judgekit.jobs.labels.goals.settling import open_settling
from judgekit.jobs.labels.page.judged_pool import AT_A_TIME, JudgedPool
from judgekit.jobs.labels.page.label_book import LabelBook, open_book, prepare_folder
from judgekit.jobs.labels.page.loop import LabellingLoop
from judgekit.jobs.labels.pool import Pool, on_data, open_pool, refuse_flags
from judgekit.jobs.validate.candidates import check_candidates, list_candidates
from judgekit.jobs.validate.result import ValidationResult
from judgekit.judging.backends.budget import Budget
from judgekit.judging.judges.recorded import name_in_files, naming_verdicts
from judgekit.judging.session import Session
from judgekit.options import (
    DatasetOptions,
    GateOptions,
    Options,
    RubricOptions,
    RunOptions,
    SampleOptions,
    ScoreOptions,
    ServeOptions,
    ValidateOptions,
    shared,
)
from judgekit.schema.base import digest
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.store.files import locked
from judgekit.store.runs import names_run

NEEDS_A_JUDGE = "is for labelling until a gate is decided. Add --judge, or leave it out."
_OF_THE_PAGE = {"raters_per_item", "rater", "out", "port", "open", "seed"}


@dataclass
class Decision:
    """A loop, and the ordinary run that has the last word once it stops."""

    loop: LabellingLoop
    run: ValidateOptions | ScoreOptions
    notes: list[str]
    budget: Budget = field(default_factory=Budget)
    tested: str | None = None
    """A digest of the judge, its code and the rubric with which a validation's loop began."""

    def last_run(self) -> ValidateOptions | ScoreOptions:
        """It reads the new labels, and spends only what judging the pool left."""
        if self.loop.standing.obstacle and self.loop.book.labels().empty:
            raise InputError(self.loop.standing.obstacle)
        run = self.run
        if isinstance(run, ValidateOptions) and _version(_read(run)[1]) != self.tested:
            raise InputError(
                "The rubric or the judge was edited during the labelling, so nothing is certified. "
                "Undo the edit or keep it, and run the same command again."
            )
        with self.loop.lock:
            self.loop.book.compact()  # now, since the run records the files' checksums
        run = replace(self.run, human=self.loop.book.to_name(later=False) or self.run.human)
        if run.max_cost is None:
            return run
        # Short, since the commands that are suggested after this run repeat it.
        left = Context(3, ROUND_DOWN).create_decimal(f"{run.max_cost - self.budget.spent:.9f}")
        return replace(run, max_cost=max(float(left), 0))


def wants_loop(options: ServeOptions) -> bool:
    return options.judge is not None or names_run(options.dataset)


def refuse_loop_flags(options: ServeOptions) -> None:
    usable = {*_names(DatasetOptions), *_OF_THE_PAGE, "criterion", "sample", "overlap"}
    refuse_flags(options, usable, NEEDS_A_JUDGE)


def run_to_decide(options: ServeOptions) -> ValidateOptions | Pool:
    """The validation of the judge or run that is named; or a score's run, with its outputs."""
    why = "picks items itself, and with a judge or a run the test does. Leave it out."
    refuse_flags(options, _names(ServeOptions) - {"sample", "overlap"}, why)
    if not names_run(options.dataset):
        return ValidateOptions(**shared(options, GateOptions))
    pool = open_pool(SampleOptions(**shared(options, DatasetOptions)), [])
    assert pool.repeat is not None
    given = {
        each.name: getattr(options, each.name)
        for each in parameters(ServeOptions)
        if each.name in _names(GateOptions) - _names(DatasetOptions)
        and getattr(options, each.name) != each.default
    }
    if isinstance(pool.repeat, ValidateOptions):
        run = replace(on_data(pool.repeat, pool.data), split=None, stop_early=False)
        return replace(run, **given)
    usable = {*_names(DatasetOptions), *_names(RunOptions), *_OF_THE_PAGE} - {"dry_run"}
    why = f"does not apply to settling run {pool.run}. Give it to `judgekit score`, and serve that."
    refuse_flags(options, usable, why)
    items = pool.data.dataset if pool.data.items is None else pool.data.items
    repeat = replace(pool.repeat, **shared(pool.data, RubricOptions), items=items)
    return replace(pool, repeat=replace(repeat, **given))


def preview_pool(run: ValidateOptions) -> ValidationResult:
    """What judging the first part of the pool would send."""
    dataset, tested = _read(run)
    items = drawable_items(dataset, run)
    with open_session(run, dataset, dry_run=True) as session:
        _check(session, tested, items, run)
        preview = JudgedPool(tested.runner, items, dataset.labels["id"], session).preview()
    findings = [*dataset.findings, *without_side(dataset)]
    if preview and len(items) > AT_A_TIME:
        message = (
            f"These are for a random {AT_A_TIME:,} of the {len(items):,} items. As many again are "
            "judged whenever the test runs short of one verdict."
        )
        findings.append(Finding.note("part_of_pool", message))
    return ValidationResult(
        run=None,
        decision="dry-run",
        dataset=dataset.name,
        labelled_by=dataset.card.labelled_by,
        sampling="by-verdict",
        previews=(preview,) if preview else (),
        findings=tuple(findings),
    )


@contextmanager
def open_loop(subject: ValidateOptions | Pool, options: ServeOptions) -> Iterator[Decision]:
    folder = options.out or labels_folder(subject.sources)
    taken = f"Another `labels serve` is drawing labels into {folder}. Use its address, or stop it."
    with locked(folder / "loop", if_taken=taken):
        if isinstance(subject, Pool):
            yield _settling(subject, options)
        else:
            with _certifying(subject, options) as decision:
                yield decision


@contextmanager
def _certifying(run: ValidateOptions, options: ServeOptions) -> Iterator[Decision]:
    notes: list[str] = []
    book = open_book(run.sources, options.out, notes)
    # The judge reads the texts without the page's marks, and with every label there is.
    run = replace(run, human=book.to_name(later=False) or run.human)
    dataset, tested = _read(run)
    items = drawable_items(dataset, run)
    with open_session(run, dataset) as session:
        _check(session, tested, items, run)
        pool = JudgedPool(tested.runner, items, dataset.labels["id"], session)

        def grow() -> Goal | None:
            if pool.beyond.empty:
                return None
            pool.judge_more()
            return certifying(run, dataset, tested, pool.calls, book.folder)

        version, goal = _version(tested), grow()
        assert goal is not None
        while pool.beyond.isin(list(goal.drawn)).any():  # the pool had grown before a restart
            goal = grow() or goal
        more = None if pool.beyond.empty else grow
        loop = LabellingLoop(book, goal, options.raters_per_item, run.seed, more)
        notes += [*map(str, (*dataset.findings, *without_side(dataset))), *book.items.notes]
        yield Decision(loop, run, notes, session.budget, version)


def _settling(pool: Pool, options: ServeOptions) -> Decision:
    assert isinstance(pool.repeat, ScoreOptions)
    notes: list[str] = []
    findings: list[Finding] = []
    folder = prepare_folder(pool.sources, options.out, notes)
    goal = open_settling(pool, folder, options.seed, findings, on_page=True)
    if goal is None:
        plain = spell(ServeOptions(**shared(pool.data, DatasetOptions)))
        why = " ".join(map(str, findings)) or "Score with --min or --max-drop first."
        other = f" To label its outputs at random: {plain}" if plain else ""
        raise InputError(f"Run {pool.run} has no gate that labels could settle. {why}{other}")
    book = LabelBook(pool.sources, goal.dataset, folder)
    loop = LabellingLoop(book, goal, options.raters_per_item, options.seed)
    return Decision(loop, pool.repeat, [*notes, *map(str, findings), *book.items.notes])


def _read(run: ValidateOptions) -> tuple[Dataset, Candidate]:
    dataset = load_dataset(run.sources)
    if not callable(judge := run.judges[0]):
        dataset = naming_verdicts(dataset, name_in_files(read_judge(judge)))
    return dataset, list_candidates(run, dataset, "by-verdict")[0]


def _version(tested: Candidate) -> str:
    runner = tested.runner
    return digest([runner.instrument.fingerprint, [each.code for each in runner.leaves]])


def _check(session: Session, tested: Candidate, items: pd.DataFrame, run: ValidateOptions) -> None:
    """Whatever `validate` would refuse, were all these items labelled. Labels are expensive."""
    assert session.dataset is not None
    if items.empty:
        raise InputError(f"{session.dataset.name} has only dev items and hard cases. Add others.")
    criteria, none = session.dataset.rubric.criteria, session.dataset.labels[:0]
    pool = LabelledItems.of(items, none, criteria, sampling="by-verdict")
    check_candidates(session, [tested], pool, run)


def _names(options: type[Options]) -> set[str]:
    return {each.name for each in fields(options)}
