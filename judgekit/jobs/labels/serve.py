"""`labels serve`: setting up the labelling session."""

from dataclasses import replace

from judgekit.commands import quoted, spell
from judgekit.jobs.labelled_items import design_folders, designs_of
from judgekit.jobs.labels.label_book import open_book
from judgekit.jobs.labels.served_item import ServedItem
from judgekit.jobs.labels.session import LabellingSession
from judgekit.jobs.labels.team import raters_for
from judgekit.options import CheckOptions, DatasetOptions, ServeOptions, shared
from judgekit.schema.base import digest
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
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
    dataset = book.dataset
    notes += [*map(str, dataset.findings), *book.items.notes]

    ids, elsewhere = dataset.items["id"].tolist(), book.labelled_elsewhere()
    labelled = elsewhere | {row["id"] for row in book.page_rows() if row["label"]}
    if design:
        ids = sorted({*design.on_sheet} & set(ids))
        if not ids:
            raise InputError(f"Sample {sample} is of {design.dataset}. Serve that dataset.")
        if not design_path(book.folder, design.id).exists():
            write_design(design, book.folder)
    elif waiting := [d for d in designs_of(dataset, book.folder) if not labelled >= set(d.drawn)]:
        notes.append(
            f"To label only the items of a sample, add --sample {waiting[-1].id}"
            if waiting[-1].sheet or not waiting[-1].judge
            else f"To go on with the test of {waiting[-1].judge}, name that judge with --judge."
        )
    if options.overlap and not (ids := [id_ for id_ in ids if id_ in labelled]):
        raise InputError(
            f"--overlap: none of these items of {dataset.name} has a label yet. Leave it out."
        )
    human = book.to_name()
    if dataset.rubric_inferred and not human and (check := spell(_check_of(options))):
        notes.append(f"Afterwards, to count the tags: {check}")
    if human:
        files = quoted(word for file in human for word in ("--human", str(file)))
        notes.append(f"Afterwards, give validate or score each file of labels: {files}")

    # In random order, so that the labels are a random sample wherever the raters stop.
    queue = sorted(ids, key=lambda id_: (id_ in elsewhere, digest([seed, id_])))
    if design and design.test:  # it reads the labels in the order drawn
        tested = set(ids) - {*design.hard_cases, *design.unanswered}
        in_turn = (id_ for id_ in dict.fromkeys(design.on_sheet) if id_ in tested)
        queue = [next(in_turn) if id_ in tested else id_ for id_ in queue]
    if len(queue) > _MOST_SERVED:
        disputed = _disputed(dataset)
        queue[_MOST_SERVED:] = [id_ for id_ in queue[_MOST_SERVED:] if id_ in disputed]
        notes.append(
            f"Of {len(ids):,} items, a random {_MOST_SERVED:,} and any disputed are served."
        )
    one_more = options.overlap or elsewhere >= set(ids)
    if one_more and not (options.overlap or options.raters_per_item):
        notes.append("Every item has a label already, so each is served to one more rater.")

    def raters(place: int, id_: str) -> int:
        if one_more and not options.raters_per_item:
            return max(book.raters_elsewhere(id_), 1) + 1
        return raters_for(place, options.raters_per_item)

    session = LabellingSession(book)
    session.extend(
        ServedItem(book, id_, raters(place, id_), seed, sample) for place, id_ in enumerate(queue)
    )
    session.restore_history()
    return session, list(dict.fromkeys(notes))


def _check_of(options: ServeOptions) -> CheckOptions:
    return CheckOptions(**shared(options, DatasetOptions))


def _disputed(dataset: Dataset) -> set[str]:
    kinds = dataset.labels.drop_duplicates(["id", "criterion", "label"])
    return set(kinds["id"][kinds.duplicated(["id", "criterion"])])
