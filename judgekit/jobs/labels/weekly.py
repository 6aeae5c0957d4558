"""`labels sample` and `labels serve` after `monitor`: the week's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from judgekit.commands import has_name, restore, spell
from judgekit.jobs.labels.page.label_book import LabelBook, prepare_folder
from judgekit.jobs.labels.page.served_item import ServedItem
from judgekit.jobs.labels.page.session import LabellingSession
from judgekit.jobs.labels.pool import DRAWS_FROM, refuse_flags, why_unfit
from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.jobs.labels.result import SampleResult, StratumCounts
from judgekit.jobs.labels.sheets.blind_sheets import Sheets
from judgekit.jobs.labels.team import raters_for
from judgekit.jobs.monitor.draws import (
    POOL_TIME,
    WEEKLY_LABELS,
    WeekPool,
    draw_path,
    read_draws,
    weekly_folder,
    write_draw,
)
from judgekit.jobs.monitor.inputs import read_texts
from judgekit.jobs.monitor.result import MonitorResult
from judgekit.options import MonitorOptions, SampleOptions, ServeOptions, several
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.results import Result
from judgekit.schema.sample_design import SampleDesign, Stratum
from judgekit.schema.weekly_draw import DrawnSheet, WeeklyDraw
from judgekit.store.certificates import read_certificate
from judgekit.store.files import from_here, home
from judgekit.store.runs import FinishedRun, Run, names_run, pick_run
from judgekit.store.samples import write_design

_OF_BOTH = {"dataset", "items", "seed", "rater", "raters_per_item"}
_OF_A_SHEET = {*_OF_BOTH, "n", "out", "force", "csv"}
_OF_THE_PAGE = {*_OF_BOTH, "sample", "port", "open"}


@dataclass(frozen=True)
class _Week:
    options: MonitorOptions
    pool: WeekPool
    folder: Path
    draws: Sequence[WeeklyDraw]
    """The earlier ones from these items."""

    @classmethod
    def of(cls, run: FinishedRun[Result], given: SampleOptions | ServeOptions) -> Self:
        on_page = isinstance(given, ServeOptions)
        why = "does not apply to the labels of a monitor. Leave it out."
        refuse_flags(given, _OF_THE_PAGE if on_page else _OF_A_SHEET, why)
        options = restore(MonitorOptions, run.manifest.options)
        rows = {file.path for file in run.manifest.files if file.role == "verdicts"}
        tables = [each for each in several(options.traffic) if has_name(each) and each not in rows]
        if not (tables := several(given.items) or tables):
            raise InputError(
                f"Run {run.run.id} read a table that was no file. Name its items with --items FILE."
            )
        scores = run.run.read_rows("scores")
        dataset = read_texts(replace(options, traffic=tables), run.manifest.rubric, scores, on_page)
        certificates = [*map(read_certificate, options.certificates)]
        pool = WeekPool.of(dataset, certificates, scores)
        folder = weekly_folder(options.certificates)
        return cls(options, pool, folder, pool.own(read_draws(folder)))

    def draw(self, size: int, seed: int) -> tuple[WeeklyDraw, SampleDesign]:
        """With a design, by which `audit` and `validate` can weight the same labels."""
        pool = self.pool.newer_than(self.draws, size)
        draw = pool.draw(self.draws, size, seed)
        drawn = {*draw.ids}
        strata = (
            Stratum(
                verdict=", ".join(stratum.verdicts.values()),
                items=tuple(ids),
                drawn=tuple(id_ for id_ in ids if id_ in drawn),
            )
            for stratum, ids in zip(draw.strata, pool.strata()[1], strict=True)
        )
        known = {"id": draw.id, "created": draw.created, "strata": tuple(strata)}
        return draw, SampleDesign.unbegun(pool.dataset.name, seed, **known)

    def keep(self, draw: WeeklyDraw, design: SampleDesign) -> None:
        write_draw(draw, self.folder)
        write_design(design, home() / "samples")  # it lists the whole pool, so is not for git


def monitor_run(name: object) -> FinishedRun[Result] | None:
    """The run that is named, if it is one of `monitor`."""
    if not names_run(name):
        return None
    try:
        found = pick_run(str(name), *DRAWS_FROM, why_unfit=why_unfit, damaged=[])
    except InputError as error:
        if Run.all():
            raise
        raise InputError(
            f"{error} Runs stay on the machine that made them. For a monitor in CI, first run its "
            "command here, with the latest traces and the rows: it judges nothing twice."
        ) from None
    return found if isinstance(found.result, MonitorResult) else None


def sample_week(run: FinishedRun[Result], options: SampleOptions) -> SampleResult:
    if not options.n:
        raise InputError("--n 0 draws nothing. Ask for 20 to 50 items a week.")
    week = _Week.of(run, options)
    dataset, (draw, design) = week.pool.dataset, week.draw(options.n, options.seed)
    before = {id_ for each in week.draws for id_ in each.ids}
    ids = [id_ for id_ in draw.ids if id_ not in before]
    wanted = {
        id_: (raters_for(at, options.raters_per_item), set[str]()) for at, id_ in enumerate(ids)
    }
    items, sheets = BlindItems(dataset), Sheets.dealt(wanted, options, dataset, draw.id, Path())
    files = (
        DrawnSheet(file=Path(from_here(sheets.paths[rater])).as_posix(), items=tuple(hand))
        for rater, hand in sheets.hands.items()
    )
    with sheets.writing(items, ids, options.seed) as unseen:
        week.keep(updated(draw, sheets=tuple(files)), design)
    notes = [_span(draw), *items.notes]
    return SampleResult(
        dataset=dataset.name,
        sample=draw.id,
        sheet=str(sheets.first),
        design=from_here(draw_path(week.folder, draw.id)),
        run=run.run.id,
        judge=None,
        n=len(ids),
        hard_cases=0,
        top_up=False,
        method="monitor",
        sheets=sheets.counts,
        strata=tuple(
            StratumCounts(
                system=None,
                verdict=each.verdict,
                items=len(each.items),
                labelled=len(before.intersection(each.items)),
                drawn=len({*each.drawn} - before),
            )
            for each in design.strata
        ),
        serve_command=spell(ServeOptions(run.run.id, items=options.items, sample=draw.id)),
        next_command=spell(
            replace(week.options, human=[*several(week.options.human), *sheets.paths.values()])
        ),
        findings=(*unseen, *(Finding.note("draw", note) for note in notes)),
    )


def serve_week(
    run: FinishedRun[Result], options: ServeOptions
) -> tuple[LabellingSession, list[str], str]:
    """This week's draw while it lacks labels, else a new one of its size; and the next command."""
    week, notes = _Week.of(run, options), list[str]()
    dataset = week.pool.dataset
    prepare_folder(week.options.sources, week.folder, notes)
    # Raters label blind, whatever a platform has on these items already.
    book = LabelBook(week.options.sources, replace(dataset, labels=dataset.labels[:0]), week.folder)

    def queue(draw: WeeklyDraw) -> list[ServedItem]:
        ids = (id_ for id_ in draw.ids if id_ in week.pool.items.index)
        return [
            ServedItem(book, id_, raters_for(at, options.raters_per_item), options.seed, draw.id)
            for at, id_ in enumerate(ids)
        ]

    draw = next((each for each in reversed(week.draws) if options.sample in (None, each.id)), None)
    if options.sample and draw is None:
        raise InputError(
            f"--sample {options.sample}: {from_here(week.folder)} has no such draw from the items "
            f"of run {run.run.id}. Leave it out for this week's."
        )
    is_recent = draw and week.pool.times.max() - draw.until < POOL_TIME / 2
    if not (
        draw
        and (options.sample or (is_recent and not all(e.times_labelled() for e in queue(draw))))
    ):
        last = read_draws(week.folder)[-1:]
        draw, design = week.draw(len(last[0].ids) if last else WEEKLY_LABELS, options.seed)
        week.keep(draw, design)
    session = LabellingSession(book)
    session.extend(queue(draw))
    session.restore_history()
    again = spell(week.options) or "judgekit.monitor"
    then = f"Skip no item. Afterwards commit {from_here(week.folder)}, and run the monitor again."
    return session, [_span(draw), *notes, *book.items.notes, then], again


def _span(draw: WeeklyDraw) -> str:
    pool = count(sum(each.size for each in draw.strata), "judged item")
    return f"Drawn from the {pool} of {draw.start.date()} to {draw.until.date()}."
