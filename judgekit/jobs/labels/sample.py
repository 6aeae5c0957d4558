"""`labels sample`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.groups import find_groups
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.sampling import among, draw_strata, systems_of
from judgekit.calibration.outcome_codes import hard_cases
from judgekit.commands import ANY_JUDGE, has_name, spell
from judgekit.data.tidy.side_files import join_hard_cases
from judgekit.jobs.dev_items import has_split
from judgekit.jobs.labelled_items import design_folders, designs_of
from judgekit.jobs.labels.dealing import Wanted, deal, due_again, mixed
from judgekit.jobs.labels.gaps import unanswered_ids
from judgekit.jobs.labels.hard_cases import keep_hard_cases, read_hard_cases
from judgekit.jobs.labels.pool import (
    NOT_JUDGED,
    Pool,
    on_data,
    open_pool,
    read_with,
    verdicts_of,
    working_folder,
)
from judgekit.jobs.labels.progress import next_look, read_pool
from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.jobs.labels.result import SampleResult, SheetCounts, StratumCounts
from judgekit.jobs.labels.sheet_draw import draw_from_test, progress_of
from judgekit.jobs.labels.team import raters_for
from judgekit.jobs.validate.attempts import attempts_on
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
from judgekit.schema.base import digest, now, updated
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.media import MARKER
from judgekit.schema.phrases import count
from judgekit.schema.rater_view import Order, rater_key
from judgekit.schema.sample_design import RaterSheet, SampleDesign, Stratum
from judgekit.stats.bootstrap import Bools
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
        serve_command=spell(ServeOptions(**shared(on_page, DatasetOptions), sample=design.id)),
        next_command=spell(_with_new_labels(repeat, data, options.split == "dev")),
        findings=(
            *dataset.findings,
            *warnings,
            *(Finding.note("draw", note) for note in (*notes, *blind_items.notes)),
            *find_groups(dataset.items, dataset.rubric.show).findings,
        ),
    )


def _raters(options: SampleOptions) -> list[str]:
    raters = list({rater_key(name): name for name in several(options.rater) if name}.values())
    if (options.raters_per_item or 1) > 1 and not raters:
        raise InputError("--raters-per-item needs to know who labels. Name each with --rater.")
    return raters


def draw_round(
    pool: Pool,
    options: SampleOptions,
    raters: Sequence[str],
    repeat: ValidateOptions | ScoreOptions,
    folders: Sequence[Path],
    notes: list[str],
    warnings: list[Finding],
) -> tuple[SampleDesign, Wanted]:
    """The new design, and the items of earlier ones that go on its sheets too."""
    dataset, items = pool.dataset, pool.dataset.items
    designs = designs_of(dataset, *folders)
    labelled, hard = among(items, dataset.labels["id"]), hard_cases(items)
    taken = labelled | _on_open_sheets(dataset, designs, raters, folders, labelled, warnings)
    eligible = _split_rows(dataset, options.split, notes) & ~hard
    hard_ids = items["id"][hard & ~taken].tolist()
    gaps = unanswered_ids(pool) if options.unanswered else []
    if options.unanswered and not gaps:
        raise InputError(f"Run {pool.run} has no item left without a verdict or a label.")
    if gaps:
        options, hard_ids = replace(options, n=0), hard_ids if options.hard else []
    tested = _tested_items(dataset, options)
    progress = None
    if tested and isinstance(repeat, ValidateOptions) and options.split != "all":
        progress = progress_of(pool, tested, options, repeat, designs)

    again: dict[str, tuple[int, set[str]]] = {}
    if progress and (log := progress.running):
        free = {*items["id"][~taken]}
        again = {id_: (1, set()) for id_ in [i for i in log.drawn if i in free][: options.n]}
        taken = taken | among(items, [*log.drawn])
    if again:
        notes.append(f"{count(len(again), 'item')} drawn earlier and never labelled come first.")
    room, usable = options.n - len(again), {*items["id"][eligible]} - {*again}
    if due := due_again(designs, dataset.labels, usable, raters, options.raters_per_item, room):
        notes.append(f"{count(len(due), 'item')} are on another rater's sheet too, to compare.")
    again |= due
    options = replace(options, n=options.n - len(again))
    if not gaps:
        free_items = int((eligible & ~taken).sum())
        _check_room(options, dataset, free_items, len(hard_ids) + len(again), warnings)

    template = SampleDesign(
        id="",
        created=now(),
        dataset=dataset.name,
        sheet="to be named",
        seed=options.seed,
        split=options.split,
        labelled_before=int((labelled & eligible).sum()),
        strata=(),
        hard_cases=tuple(hard_ids),
        unanswered=tuple(gaps),
        rubric=None if dataset.rubric_inferred else dataset.rubric,
    )
    if progress:
        template = updated(template, look=progress.next_look(is_looking=False))
    elif tested:
        template = updated(template, look=next_look(designs, tested, attempts_on(tested)))
    taken_ids = items["id"][taken].tolist()
    design = progress and draw_from_test(progress, template, {*taken_ids}, options.n)
    if design is None:
        # Seeded by what is taken too, so that a later round does not retrace an earlier one.
        rng = np.random.default_rng([options.seed, int(digest(taken_ids)[:8], 16)])
        judge, strata = _draw(pool, options, eligible, taken, rng, notes)
        design = updated(template, judge=judge, strata=strata)
    drawn = [each.model_dump(exclude={"verdicts"}) for each in design.strata]
    sample = digest([options.seed, hard_ids, drawn])[:8]
    more = [design.id, pool.run if gaps else None, gaps, [*again], raters]
    return updated(design, id=digest([sample, more])[:8] if any(more) else sample), again


def _tested_items(dataset: Dataset, options: SampleOptions) -> LabelledItems | None:
    """Those that `validate` would test on, if the draw adds to them."""
    if options.n and options.split != "dev":
        with suppress(InputError):  # then it tests on none, and the labels are for a score
            return read_pool(dataset)
    return None


def _wanted(design: SampleDesign, again: Wanted, raters_per_item: int | None) -> Wanted:
    new = {id_: raters_for(place, raters_per_item) for place, id_ in enumerate(design.in_order)}
    new |= {id_: raters_per_item or 1 for id_ in design.on_sheet if id_ not in new}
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


def _on_open_sheets(
    dataset: Dataset,
    designs: Sequence[SampleDesign],
    raters: Sequence[str],
    folders: Sequence[Path],
    labelled: Bools,
    warnings: list[Finding],
) -> Bools:
    """Somebody may be labelling these now, so they are not drawn again.

    A sheet that is gone frees its items, unless it was another rater's, who has it elsewhere.
    """
    waiting, keys = np.zeros(len(labelled), dtype=np.bool_), {*map(rater_key, raters)}
    places = [*design_folders(dataset), *folders]
    for design in designs:
        whole = RaterSheet(rater="", sheet=design.sheet, items=(*design.drawn, *design.hard_cases))
        for each in design.raters or [whole]:
            is_anothers = bool(keys and each.rater) and rater_key(each.rater) not in keys
            is_here = any((folder / each.sheet).is_file() for folder in places)
            blank = among(dataset.items, each.items) & ~labelled
            if blank.any() and (is_here or is_anothers):
                waiting |= blank
            if blank.any() and is_here and not is_anothers:
                left = count(blank.sum(), "item")
                message = f"{each.sheet} still has {left} to label. None was drawn again."
                warnings.append(Finding.warning("open_sheet", message, sheet=each.sheet))
    return waiting


def _split_rows(dataset: Dataset, asked: str | None, notes: list[str]) -> Bools:
    items = dataset.items
    if asked in ("dev", "test") and not has_split(items):
        raise InputError(f"{dataset.name} has no split. Make one with `judgekit labels split`.")
    if asked == "all" or not has_split(items):
        return np.ones(len(items), dtype=np.bool_)
    if asked is None:
        notes.append("Drawn from the test split, which validate uses; see --split.")
    return (items["split"] == (asked or "test")).to_numpy(np.bool_, na_value=False)


def _check_room(
    options: SampleOptions, dataset: Dataset, free: int, hard: int, warnings: list[Finding]
) -> None:
    if options.n and dataset.card.sampling == "by-label":
        raise InputError(
            f"{dataset.name} was balanced by label, and a random sample cannot be mixed into "
            "that. Add items of each label by hand, or sample from a new dataset."
        )
    if not (hard or options.n):
        raise InputError("--n 0 draws nothing. Give a number of items, or add --hard FILE.")
    if not (hard or free):
        raise InputError(
            f"{dataset.name} has no item left to draw: each is labelled or on a sheet already. "
            "Add items, or delete a sheet that nobody will fill."
        )
    if free < options.n:
        message = f"Only {free:,} items were left to draw, not {options.n:,}."
        warnings.append(Finding.warning("pool_exhausted", message, items=free))


def _draw(
    pool: Pool,
    options: SampleOptions,
    eligible: Bools,
    taken: Bools,
    rng: np.random.Generator,
    notes: list[str],
) -> tuple[str | None, tuple[Stratum, ...]]:
    """The judge whose verdicts made the strata, if any, and the strata."""
    items = pool.dataset.items
    if not (options.n and (eligible & ~taken).any()):
        return None, ()
    traits = pd.DataFrame(index=items.index)
    if (systems := systems_of(items)) is not None and systems[eligible].nunique() > 1:
        traits["system"] = systems
    judge, verdicts = verdicts_of(pool, options.judge, options.criterion, notes) or (None, None)
    # Were only the labelled items judged, the strata would just part old labels from new.
    if verdicts is not None and (verdicts[eligible & ~taken] == NOT_JUDGED).mean() > 0.5:
        notes.append(f"{judge} has not judged most unlabelled items, so its verdicts are unused.")
    elif verdicts is not None:
        traits["verdict"] = verdicts
    strata = draw_strata(items["id"][eligible], traits[eligible], taken[eligible], options.n, rng)
    if unused := [name for name in traits.columns if getattr(strata[0], name) is None]:
        notes.append(f"{options.n:,} items are too few to stratify by {' or '.join(unused)}.")
    return judge if strata[0].verdict else None, strata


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
