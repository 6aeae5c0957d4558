"""`labels sample`."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.groups import find_groups
from judgekit.commands import ANY_JUDGE, has_name, spell
from judgekit.data.tidy.side_files import join_hard_cases
from judgekit.jobs.labels.dealing import Wanted, deal, mixed
from judgekit.jobs.labels.hard_cases import keep_hard_cases, read_hard_cases
from judgekit.jobs.labels.pool import Pool, on_data, open_pool, read_with, working_folder
from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.jobs.labels.result import SampleResult, SheetCounts, StratumCounts
from judgekit.jobs.labels.sample_round import draw_round
from judgekit.jobs.labels.settling_sheet import draw_to_settle
from judgekit.jobs.labels.team import raters_for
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
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.media import MARKER
from judgekit.schema.phrases import count
from judgekit.schema.rater_view import Order, rater_key
from judgekit.schema.sample_design import RaterSheet, SampleDesign, Stratum
from judgekit.store.files import replacing, would_overwrite
from judgekit.store.page_labels import label_file
from judgekit.store.samples import write_design
from judgekit.store.sheets import SheetRow, check_sheet_path, sheet_table, write_sheet


def draw_sample(options: SampleOptions) -> SampleResult:
    """Nothing is written until all is known to be right, and the design before its sheets."""
    warnings: list[Finding] = []
    pool, raters = open_pool(options, warnings), _raters(options)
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

    rng = np.random.default_rng([options.seed, int(design.id, 16)])
    hands = deal(_wanted(design, again, options.raters_per_item), raters or [""])
    hands = {rater: ids for rater, ids in hands.items() if ids}
    sheets = {rater: _sheet_path(options, pool, design, rater, len(raters)) for rater in hands}
    sheet = next(iter(sheets.values()))
    shares = (
        RaterSheet(rater=rater, sheet=sheets[rater].name, items=tuple(hands[rater]))
        for rater in filter(None, hands)
    )
    design = updated(design, sheet=sheet.name, raters=tuple(shares))
    first = {*design.drawn, *(id_ for id_, (_, have) in again.items() if not have)}
    rows = {
        rater: _sheet_rows(mixed(ids, first, rng), dataset, blind_items, rng)
        for rater, ids in hands.items()
    }
    warnings += _unseen_images(row for own in rows.values() for row in own)
    with ExitStack() as drafts:
        for rater, own in rows.items():
            # With ids, a sheet of pairs that lost its keys would be read, and half of it wrongly.
            is_blind = design.hard_cases or blind_items.ids_name_systems(hands[rater])
            with_ids = not (own[0].order or is_blind)
            table = sheet_table(own, dataset.rubric, design.id, rater or None, with_ids)
            draft = drafts.enter_context(replacing(sheets[rater]))
            _write_draft(table, dataset, draft, sheets[rater])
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
        sheets=tuple(
            SheetCounts(rater=each.rater, sheet=str(sheets[each.rater]), items=len(each.items))
            for each in design.raters
        ),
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


def _raters(options: SampleOptions) -> list[str]:
    raters = list({rater_key(name): name for name in several(options.rater) if name}.values())
    if (options.raters_per_item or 1) > 1 and not raters:
        raise InputError("--raters-per-item needs to know who labels. Name each with --rater.")
    return raters


def _wanted(design: SampleDesign, again: Wanted, raters_per_item: int | None) -> Wanted:
    new = {id_: raters_for(place, raters_per_item) for place, id_ in enumerate(design.in_order)}
    apart = (*design.hard_cases, *design.unanswered)
    new |= {id_: raters_per_item or 1 for id_ in apart if id_ not in new}
    return {**again, **{id_: (raters, set[str]()) for id_, raters in new.items()}}


def _sheet_path(
    options: SampleOptions, pool: Pool, design: SampleDesign, rater: str, raters: int
) -> Path:
    name = label_file(Path(), rater).stem.removeprefix("human") if rater else ""
    suffix = "csv" if options.csv else "xlsx"
    sheet = options.out or working_folder(pool.sources) / f"human-{design.id}{name}.{suffix}"
    if options.out and raters > 1:
        sheet = sheet.with_stem(sheet.stem + name)
    if would_overwrite(sheet, (file.path for file in pool.dataset.files)):
        raise InputError(f"{sheet} exists, and is part of the dataset. Choose another with --out.")
    check_sheet_path(sheet, options.force)
    return sheet


def _unseen_images(rows: Iterable[SheetRow]) -> Iterator[Finding]:
    if unseen := len({row.id for row in rows if any(MARKER.search(t.text) for t in row.texts)}):
        message = (
            f"A sheet cannot show the images or other attachments of {count(unseen, 'item')}. "
            "Label with `judgekit labels serve`, where raters see the images."
        )
        yield Finding.warning("images_not_on_sheet", message, items=unseen)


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


def _sheet_rows(
    ids: list[str], dataset: Dataset, blind_items: BlindItems, rng: np.random.Generator
) -> list[SheetRow]:
    """Half of the pairs are swapped."""
    orders: tuple[Order, Order] = ("ab", "ba") if dataset.rubric.mode == "pairwise" else ("", "")
    sides = (rng.permutation(len(ids)) + rng.integers(2)) % 2
    return [
        SheetRow(
            id_, orders[side], blind_items.show(id_, orders[side]), blind_items.text_digest(id_)
        )
        for id_, side in zip(ids, sides, strict=True)
    ]


def _write_draft(table: pd.DataFrame, dataset: Dataset, draft: Path, sheet: Path) -> None:
    try:
        write_sheet(table, dataset.rubric, draft)
    except InputError as error:
        raise InputError(str(error).replace(str(draft), str(sheet))) from None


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
