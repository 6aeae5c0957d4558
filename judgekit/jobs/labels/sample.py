"""`labels sample`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.groups import find_groups
from judgekit.calibration.labels.sampling import among, draw_strata, systems_of
from judgekit.calibration.outcome_codes import hard_cases
from judgekit.commands import ANY_JUDGE, has_name, spell
from judgekit.data.tidy.side_files import join_hard_cases
from judgekit.jobs.dev_items import has_split
from judgekit.jobs.labelled_items import designs_of, sheet_of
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
from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.jobs.labels.result import SampleResult, StratumCounts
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
from judgekit.schema.base import digest, now
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.media import MARKER
from judgekit.schema.phrases import count
from judgekit.schema.rater_view import Order
from judgekit.schema.sample_design import SampleDesign, Stratum
from judgekit.stats.bootstrap import Bools
from judgekit.store.files import replacing, would_overwrite
from judgekit.store.samples import write_design
from judgekit.store.sheets import SheetRow, check_sheet_path, sheet_table, write_sheet


def draw_sample(options: SampleOptions) -> SampleResult:
    """Nothing is written until all is known to be right, and the design before its sheet."""
    warnings: list[Finding] = []
    pool = open_pool(options, warnings)
    sources, dataset = pool.sources, pool.dataset
    notes: list[str] = []
    added = read_hard_cases(options.hard, sources, dataset, notes) if options.hard else None
    if added is not None:
        dataset = replace(dataset, items=join_hard_cases(dataset.items, added))
        pool = replace(pool, dataset=dataset)
    items, blind_items = dataset.items, BlindItems(dataset)

    labelled, hard = among(items, dataset.labels["id"]), hard_cases(items)
    taken = labelled | _on_open_sheets(dataset, labelled, warnings)
    eligible = _split_rows(dataset, options.split, notes) & ~hard
    hard_ids = items["id"][hard & ~taken].tolist()
    gaps = unanswered_ids(pool) if options.unanswered else []
    if not options.unanswered:
        _check_room(options, dataset, int((eligible & ~taken).sum()), len(hard_ids), warnings)
    elif gaps:
        options, hard_ids = replace(options, n=0), hard_ids if options.hard else []
    else:
        raise InputError(f"Run {pool.run} has no item left without a verdict or a label.")

    # Seeded by what is taken too, so that a later round does not retrace an earlier one.
    rng = np.random.default_rng([options.seed, int(digest(items["id"][taken].tolist())[:8], 16)])
    judge, strata = _draw(pool, options, eligible, taken, rng, notes)
    drawn = [id_ for stratum in strata for id_ in stratum.drawn]
    sample = digest([options.seed, hard_ids, [stratum.model_dump() for stratum in strata]])[:8]
    sample = digest([sample, pool.run, gaps])[:8] if gaps else sample
    name = f"human-{sample}.{'csv' if options.csv else 'xlsx'}"
    sheet = options.out or working_folder(sources) / name
    if would_overwrite(sheet, (file.path for file in dataset.files)):
        raise InputError(f"{sheet} exists, and is part of the dataset. Choose another with --out.")
    check_sheet_path(sheet, options.force)
    design = SampleDesign(
        id=sample,
        created=now(),
        dataset=dataset.name,
        sheet=sheet.name,
        judge=judge,
        seed=options.seed,
        split=options.split,
        labelled_before=int((labelled & eligible).sum()),
        strata=strata,
        hard_cases=tuple(hard_ids),
        unanswered=tuple(gaps),
        rubric=None if dataset.rubric_inferred else dataset.rubric,
    )

    ids = list(dict.fromkeys(design.on_sheet))
    rows = _shuffled_rows(ids, dataset, blind_items, rng)
    if unseen := sum(any(MARKER.search(each.text) for each in row.texts) for row in rows):
        message = (
            f"A sheet cannot show the images or other attachments of {count(unseen, 'item')}. "
            "Label with `judgekit labels serve`, where raters see the images."
        )
        warnings.append(Finding.warning("images_not_on_sheet", message, items=unseen))
    # With ids, a sheet of pairs that lost its keys would be read, and half of it wrongly.
    with_ids = not (rows[0].order or hard_ids or blind_items.ids_name_systems(ids))
    table = sheet_table(rows, dataset.rubric, sample, options.rater, with_ids)
    with replacing(sheet) as draft:
        _write_draft(table, dataset, draft, sheet)
        if added is not None:
            keep_hard_cases(added, sources)
        design_file = write_design(design, sheet.parent)

    human = [*read_with(sources, dataset, sheet).human]
    unnamed = [table for table in several(pool.data.human) if not has_name(table)]
    data = replace(pool.data, human=[*unnamed, *human])
    # The design has the rubric, for a dataset that names none.
    rubric = pool.data.rubric if has_name(pool.data.rubric) else None
    on_page = replace(data, human=human, verdicts=None, rubric=rubric)
    next_command = spell(_with_new_labels(pool, data, options.split == "dev", warnings))
    return SampleResult(
        dataset=dataset.name,
        sample=sample,
        sheet=str(sheet),
        design=str(design_file),
        run=pool.run,
        judge=judge,
        n=len(drawn),
        hard_cases=len(hard_ids),
        unanswered=len(gaps),
        top_up=bool(drawn and design.labelled_before),
        strata=_count_strata(strata, set(items["id"][labelled].tolist())),
        serve_command=spell(ServeOptions(**shared(on_page, DatasetOptions), sample=sample)),
        next_command=next_command,
        findings=(
            *dataset.findings,
            *warnings,
            *(Finding.note("draw", note) for note in (*notes, *blind_items.notes)),
            *find_groups(items, dataset.rubric.show).findings,
        ),
    )


def _with_new_labels(
    pool: Pool, data: DatasetOptions, on_dev: bool, damaged: list[Finding]
) -> ValidateOptions | ScoreOptions:
    """The run to make once the sheet is filled: the one named, or the latest validation."""
    if isinstance(pool.repeat, ScoreOptions):
        items = data.dataset if data.items is None else data.items
        return replace(pool.repeat, **shared(data, RubricOptions), items=items)
    validate = pool.repeat
    if validate is None and (earlier := latest_validation(pool.dataset, on_dev, damaged)):
        validate = earlier.options
    elif validate is None:
        validate = ValidateOptions(judge=ANY_JUDGE if pool.dataset.verdicts.empty else None)
    return replace(on_data(validate, data), split="dev" if on_dev else None)


def _on_open_sheets(dataset: Dataset, labelled: Bools, warnings: list[Finding]) -> Bools:
    """Somebody may be labelling these now, so they are not drawn again."""
    waiting = np.zeros(len(labelled), dtype=np.bool_)
    for design in designs_of(dataset):
        blank = among(dataset.items, [*design.drawn, *design.hard_cases]) & ~labelled
        if blank.any() and sheet_of(design, dataset):
            waiting |= blank
            left = count(blank.sum(), "item")
            message = f"{design.sheet} still has {left} to label. None was drawn again."
            warnings.append(Finding.warning("open_sheet", message, sheet=design.sheet))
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


def _shuffled_rows(
    ids: list[str], dataset: Dataset, blind_items: BlindItems, rng: np.random.Generator
) -> list[SheetRow]:
    """Half of the pairs are swapped."""
    orders: tuple[Order, Order] = ("ab", "ba") if dataset.rubric.mode == "pairwise" else ("", "")
    sides = (rng.permutation(len(ids)) + rng.integers(2)) % 2
    shuffled = [ids[place] for place in rng.permutation(len(ids))]
    return [
        SheetRow(
            id_, orders[side], blind_items.show(id_, orders[side]), blind_items.text_digest(id_)
        )
        for id_, side in zip(shuffled, sides, strict=True)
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
