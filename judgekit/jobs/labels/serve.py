"""`labels serve`: setting up the labelling session."""

from dataclasses import replace

import pandas as pd

from judgekit.commands import quoted, spell
from judgekit.jobs.labelled_items import design_folders, designs_of
from judgekit.jobs.labels.page.label_book import LabelBook, open_book
from judgekit.jobs.labels.page.served_item import ServedItem
from judgekit.jobs.labels.page.session import LabellingSession
from judgekit.jobs.labels.team import raters_for
from judgekit.options import CheckOptions, DatasetOptions, ServeOptions, shared
from judgekit.schema.base import digest
from judgekit.schema.errors import InputError
from judgekit.schema.sample_design import SampleDesign
from judgekit.store.samples import design_path, read_design, write_design

# Dealing an item goes through all that are left, and must feel instant.
_MOST_SERVED = 5000


def open_labelling(options: ServeOptions) -> tuple[LabellingSession, list[str]]:
    """The labelling session, and what the user should know of it."""
    sources, sample, seed = options.sources, options.sample, options.seed
    notes: list[str] = []
    book = open_book(sources, options.out, notes)
    design = read_design(sample, [book.folder, *design_folders(book.dataset)]) if sample else None
    if design and design.rubric and book.dataset.rubric_inferred:
        book = open_book(replace(sources, rubric=design.rubric, scale=None), options.out, notes)
    notes += [*map(str, book.dataset.findings), *book.items.notes]
    queue = _in_order(book, _chosen(book, design, options.overlap, notes), design, seed, notes)
    if design and not design_path(book.folder, design.id).exists():
        write_design(design, book.folder)

    one_more = not options.raters_per_item and (
        options.overlap or book.labelled_elsewhere() >= set(queue)
    )
    if one_more and not options.overlap:
        notes.append("Every item has a label already, so each is served to one more rater.")

    def raters(place: int, id_: str) -> int:
        if one_more:
            return max(book.raters_elsewhere(id_), 1) + 1
        return raters_for(place, options.raters_per_item)

    session = LabellingSession(book)
    session.extend(
        ServedItem(book, id_, raters(place, id_), seed, sample) for place, id_ in enumerate(queue)
    )
    session.restore_history()
    return session, [*dict.fromkeys(notes), *_afterwards(book, options)]


def _chosen(
    book: LabelBook, design: SampleDesign | None, overlap: bool, notes: list[str]
) -> set[str]:
    dataset, ids = book.dataset, set(book.dataset.items["id"].tolist())
    labelled = set(book.labels()["id"].tolist())
    if design and not (ids := ids & set(design.on_sheet)):
        raise InputError(f"Sample {design.id} is of {design.dataset}. Serve that dataset.")
    designs = [] if design else designs_of(dataset, book.folder)
    if waiting := [each for each in designs if each.sheet and not labelled >= set(each.drawn)]:
        notes.append(f"To label only the items of a sample, add --sample {waiting[-1].id}")
    elif tests := [each for each in designs if each.test and each.judge]:
        notes.append(f"To go on with the test of {tests[-1].judge}, name it with --judge.")
    if overlap and not (ids := ids & labelled):
        raise InputError(
            f"--overlap: none of these items of {dataset.name} has a label yet. Leave it out."
        )
    return ids


def _in_order(
    book: LabelBook, ids: set[str], design: SampleDesign | None, seed: int, notes: list[str]
) -> list[str]:
    """At random, so that the labels are a random sample wherever the raters stop."""
    elsewhere = book.labelled_elsewhere()
    queue = sorted(ids, key=lambda id_: (id_ in elsewhere, digest([seed, id_])))
    if design and design.test:  # it reads the labels in the order drawn
        tested = ids - {*design.hard_cases, *design.unanswered}
        in_turn = (id_ for id_ in dict.fromkeys(design.on_sheet) if id_ in tested)
        queue = [next(in_turn) if id_ in tested else id_ for id_ in queue]
    if len(queue) > _MOST_SERVED:
        disputed = _disputed(book.labels())
        queue[_MOST_SERVED:] = [id_ for id_ in queue[_MOST_SERVED:] if id_ in disputed]
        notes.append(
            f"Of {len(ids):,} items, a random {_MOST_SERVED:,} and any disputed are served."
        )
    return queue


def _afterwards(book: LabelBook, options: ServeOptions) -> list[str]:
    if human := book.to_name():
        files = quoted(word for file in human for word in ("--human", str(file)))
        return [f"Afterwards, give the next command each file of labels: {files}"]
    check = book.dataset.rubric_inferred and spell(CheckOptions(**shared(options, DatasetOptions)))
    return [f"Afterwards, to count the labels and tags: {check}"] if check else []


def _disputed(labels: pd.DataFrame) -> set[str]:
    kinds = labels.drop_duplicates(["id", "criterion", "label"])
    return set(kinds["id"][kinds.duplicated(["id", "criterion"])])
