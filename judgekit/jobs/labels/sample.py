"""`labels sample`."""

from dataclasses import replace

from judgekit.calibration.groups import find_groups
from judgekit.commands import ANY_JUDGE, has_name, spell
from judgekit.data.tidy.side_files import join_hard_cases
from judgekit.jobs.labels.pool import Pool, on_data, open_pool, read_with, working_folder
from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.jobs.labels.result import SampleResult, StratumCounts
from judgekit.jobs.labels.sheets.blind_sheets import Sheets, named_raters
from judgekit.jobs.labels.sheets.dealing import Wanted
from judgekit.jobs.labels.sheets.hard_cases import keep_hard_cases, read_hard_cases
from judgekit.jobs.labels.sheets.sample_round import draw_round
from judgekit.jobs.labels.sheets.settling_sheet import draw_to_settle
from judgekit.jobs.labels.team import raters_for
from judgekit.jobs.labels.weekly import monitor_run, sample_week
from judgekit.jobs.validate.stored import latest_validation
from judgekit.options import (
    DatasetOptions,
    RubricOptions,
    SampleOptions,
    ScoreOptions,
    ServeOptions,
    ValidateOptions,
    several,
    shared,
)
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from judgekit.schema.sample_design import RaterSheet, SampleDesign, Stratum
from judgekit.store.samples import write_design


def draw_sample(options: SampleOptions) -> SampleResult:
    """Nothing is written until all is known to be right, and the design before its sheets."""
    if monitored := monitor_run(options.dataset):
        return sample_week(monitored, options)
    warnings: list[Finding] = []
    pool, raters = open_pool(options, warnings), named_raters(options)
    sources, dataset = pool.sources, pool.dataset
    notes: list[str] = []
    added = read_hard_cases(options.hard, sources, dataset, notes) if options.hard else None
    if added is not None:
        dataset = replace(dataset, items=join_hard_cases(dataset.items, added))
        pool = replace(pool, dataset=dataset)
    home, blind_items = working_folder(sources), BlindItems(dataset)
    folder = options.out.parent if options.out else home
    repeat = _run_to_repeat(pool, options.split == "dev", warnings)
    again: Wanted = {}
    if settling := draw_to_settle(pool, options, (home, folder), warnings):
        blind_items, design = BlindItems(settling[0]), settling[1]
    else:
        design, again = draw_round(pool, options, raters, repeat, (home, folder), notes, warnings)

    wanted = _wanted(design, again, options.raters_per_item)
    dealt = Sheets.dealt(wanted, options, dataset, design.id, home)
    hands, sheets, sheet = dealt.hands, dealt.paths, dealt.first
    shares = (
        RaterSheet(rater=rater, sheet=sheets[rater].name, items=tuple(hands[rater]))
        for rater in filter(None, hands)
    )
    design = updated(design, sheet=sheet.name, raters=tuple(shares))
    first = {*design.drawn, *(id_ for id_, (_, have) in again.items() if not have)}
    with dealt.writing(blind_items, first, options.seed, bool(design.hard_cases)) as unseen:
        warnings += unseen
        if added is not None:
            keep_hard_cases(added, sources)
        if design.test or design.raters:  # the next draw goes on from it, wherever its sheet goes
            write_design(design, home)
        design_file = write_design(design, folder)

    read = sources
    for each in sheets.values():
        read = read_with(read, dataset, each)
    unnamed = [table for table in several(pool.data.human) if not has_name(table)]
    data = replace(pool.data, human=[*unnamed, *read.human])
    # The design has the rubric, for a dataset that names none.
    rubric = pool.data.rubric if has_name(pool.data.rubric) else None
    on_page = replace(data, human=[*read.human], verdicts=None, rubric=rubric)
    serve = ServeOptions(**shared(on_page, DatasetOptions), sample=design.id)
    return SampleResult(
        dataset=dataset.name,
        sample=design.id,
        sheet=str(sheet),
        design=str(design_file),
        run=pool.run,
        judge=design.judge,
        n=len({*design.drawn, *again}),
        hard_cases=len(design.hard_cases),
        unanswered=len(design.unanswered),
        top_up=bool(design.drawn and design.labelled_before),
        method="betting" if design.test and not design.test.ran_out else "interval",
        sheets=dealt.counts,
        strata=_count_strata(design.strata, {*dataset.labels["id"]}),
        serve_command=spell(ServeOptions(pool.run, human=[*read.human]) if settling else serve),
        next_command=spell(_with_new_labels(repeat, data, options.split == "dev")),
        findings=(
            *dataset.findings,
            *warnings,
            *(Finding.note("draw", note) for note in (*notes, *blind_items.notes)),
            *find_groups(dataset.items, dataset.rubric.show, dataset.labels).findings,
        ),
    )


def _wanted(design: SampleDesign, again: Wanted, raters_per_item: int | None) -> Wanted:
    new = {id_: raters_for(place, raters_per_item) for place, id_ in enumerate(design.in_order)}
    apart = (*design.hard_cases, *design.unanswered)
    new |= {id_: raters_per_item or 1 for id_ in apart if id_ not in new}
    return {**again, **{id_: (raters, set[str]()) for id_, raters in new.items()}}


def _run_to_repeat(
    pool: Pool, on_dev: bool, damaged: list[Finding]
) -> ValidateOptions | ScoreOptions:
    """Once the sheet is filled: the run that was named, or the latest validation."""
    if pool.repeat:
        return pool.repeat
    if earlier := latest_validation(pool.dataset, on_dev, damaged):
        return earlier.options
    return ValidateOptions(judge=ANY_JUDGE if pool.dataset.verdicts.empty else None)


def _with_new_labels(
    run: ValidateOptions | ScoreOptions, data: DatasetOptions, on_dev: bool
) -> ValidateOptions | ScoreOptions:
    if isinstance(run, ScoreOptions):
        items = data.dataset if data.items is None else data.items
        return replace(run, **shared(data, RubricOptions), items=items)
    return replace(on_data(run, data), split="dev" if on_dev else None)


def _count_strata(strata: tuple[Stratum, ...], labelled: set[str]) -> tuple[StratumCounts, ...]:
    return tuple(
        StratumCounts(
            system=stratum.system,
            verdict=stratum.verdict,
            items=len(stratum.items),
            labelled=len(labelled.intersection(stratum.items)),
            drawn=len(stratum.drawn),
        )
        for stratum in strata
    )
