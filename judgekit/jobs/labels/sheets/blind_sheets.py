"""The sheets of one draw: where each rater's goes, and writing all of them or none."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.jobs.labels.result import SheetCounts
from judgekit.jobs.labels.sheets.dealing import Wanted, deal, mixed
from judgekit.options import SampleOptions, several
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.media import MARKER
from judgekit.schema.phrases import count
from judgekit.schema.rater_view import Order, rater_key
from judgekit.store.files import replacing, would_overwrite
from judgekit.store.page_labels import label_file
from judgekit.store.sheets import SheetRow, check_sheet_path, sheet_table, write_sheet


@dataclass(frozen=True)
class Sheets:
    """By rater, whose name is empty where none was given."""

    dataset: Dataset
    sample: str
    hands: Mapping[str, list[str]]
    paths: Mapping[str, Path]

    @classmethod
    def dealt(
        cls, wanted: Wanted, options: SampleOptions, dataset: Dataset, sample: str, folder: Path
    ) -> Self:
        raters = named_raters(options)
        hands = {rater: ids for rater, ids in deal(wanted, raters or [""]).items() if ids}
        paths = {}
        for rater in hands:
            name = label_file(Path(), rater).stem.removeprefix("human") if rater else ""
            path = (
                options.out or folder / f"human-{sample}{name}.{'csv' if options.csv else 'xlsx'}"
            )
            if options.out and len(raters) > 1:
                path = path.with_stem(path.stem + name)
            if would_overwrite(path, (file.path for file in dataset.files)):
                raise InputError(
                    f"{path} exists, and is part of the dataset. Choose another with --out."
                )
            check_sheet_path(path, options.force)
            paths[rater] = path
        return cls(dataset, sample, hands, paths)

    @property
    def first(self) -> Path:
        return next(iter(self.paths.values()))

    @property
    def counts(self) -> tuple[SheetCounts, ...]:
        """Of the raters who were named."""
        return tuple(
            SheetCounts(rater=rater, sheet=str(self.paths[rater]), items=len(hand))
            for rater, hand in self.hands.items()
            if rater
        )

    @contextmanager
    def writing(
        self, items: BlindItems, in_order: Collection[str], seed: int, hide_ids: bool = False
    ) -> Iterator[list[Finding]]:
        """They get their names when the block ends, so that it can store the draw first."""
        rng = np.random.default_rng([seed, int(self.sample, 16)])
        rows = {
            rater: _sheet_rows(mixed(ids, in_order, rng), self.dataset, items, rng)
            for rater, ids in self.hands.items()
        }
        with ExitStack() as drafts:
            for rater, own in rows.items():
                # With ids, a sheet of pairs that lost its keys would be read, half of it wrongly.
                is_blind = hide_ids or items.ids_name_systems(self.hands[rater])
                with_ids = not (own[0].order or is_blind)
                table = sheet_table(own, self.dataset.rubric, self.sample, rater or None, with_ids)
                draft = drafts.enter_context(replacing(self.paths[rater]))
                _write_draft(table, self.dataset, draft, self.paths[rater])
            yield [*_unseen_images(row for own in rows.values() for row in own)]


def named_raters(options: SampleOptions) -> list[str]:
    raters = list({rater_key(name): name for name in several(options.rater) if name}.values())
    if (options.raters_per_item or 1) > 1 and not raters:
        raise InputError("--raters-per-item needs to know who labels. Name each with --rater.")
    return raters


def _unseen_images(rows: Iterable[SheetRow]) -> Iterator[Finding]:
    if unseen := len({row.id for row in rows if any(MARKER.search(t.text) for t in row.texts)}):
        message = (
            f"A sheet cannot show the images or other attachments of {count(unseen, 'item')}. "
            "Label with `judgekit labels serve`, where raters see the images."
        )
        yield Finding.warning("images_not_on_sheet", message, items=unseen)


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
