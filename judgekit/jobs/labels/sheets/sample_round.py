"""Which items `labels sample` draws."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.sampling import among, draw_strata, systems_of
from judgekit.calibration.outcome_codes import hard_cases
from judgekit.jobs.dev_items import has_split
from judgekit.jobs.labelled_items import design_folders, designs_of
from judgekit.jobs.labels.goals.progress import next_look, read_pool
from judgekit.jobs.labels.pool import NOT_JUDGED, Pool, verdicts_of
from judgekit.jobs.labels.sheets.dealing import Wanted, due_again
from judgekit.jobs.labels.sheets.gaps import unanswered_ids
from judgekit.jobs.labels.sheets.sheet_draw import draw_from_test, progress_of
from judgekit.jobs.validate.attempts import attempts_on
from judgekit.options import SampleOptions, ScoreOptions, ValidateOptions
from judgekit.schema.base import digest, updated
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.rater_view import rater_key
from judgekit.schema.sample_design import RaterSheet, SampleDesign, Stratum
from judgekit.stats.bootstrap import Bools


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

    look = progress.next_look(is_looking=False) if progress else None
    if tested and not progress:
        look = next_look(designs, tested, attempts_on(tested))
    template = SampleDesign.unbegun(
        dataset.name,
        options.seed,
        sheet="to be named",
        split=options.split,
        look=look,
        again=tuple(again),
        labelled_before=int((labelled & eligible).sum()),
        hard_cases=tuple(hard_ids),
        unanswered=tuple(gaps),
        rubric=None if dataset.rubric_inferred else dataset.rubric,
    )
    taken_ids = items["id"][taken].tolist()
    design = draw_from_test(progress, template, {*taken_ids}, options.n) if progress else None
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
        later = [id_ for other in designs if other.created >= design.created for id_ in other.drawn]
        whole = RaterSheet(rater="", sheet=design.sheet, items=tuple(design.on_sheet))
        for each in design.raters or [whole]:
            is_anothers = bool(keys and each.rater) and rater_key(each.rater) not in keys
            is_here = any((folder / each.sheet).is_file() for folder in places)
            blank = among(dataset.items, each.items) & ~labelled
            is_own = not each.rater or rater_key(each.rater) in keys
            is_begun = (among(dataset.items, [*{*each.items} - {*design.again}]) & labelled).any()
            is_overtaken = not is_here and (among(dataset.items, later) & labelled).any()
            if design.test and ((is_own and is_begun) or is_overtaken):
                continue  # its rater has stopped, and the test cannot get past the rest
            if blank.any() and (is_here or is_anothers):
                waiting |= blank
            if blank.any() and is_here and not is_anothers:
                left = count(blank.sum(), "item")
                message = f"{each.sheet} still has {left} to label. None was drawn again."
                message += " The test needs them first." if design.test else ""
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
