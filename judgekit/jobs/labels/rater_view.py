"""An item as a rater sees it: just what the judge would, under the same blinding."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

import pandas as pd

from judgekit.judging.prompts.present import present
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.rater_view import Order, Text
from judgekit.schema.rubric import Example
from judgekit.schema.tables import NAME_COLUMNS, PART_MARK, TEXT_COLUMNS, fields_in_order
from judgekit.schema.text_digest import READING, text_digest


class BlindItems:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self.media = dataset, dataset.media
        self._columns = {name: cells.array for name, cells in dataset.items.items()}
        rubric = dataset.rubric
        if unread := [dataset.unread[name] for name in rubric.show if name in dataset.unread]:
            raise InputError(unread[0])
        self._fields = [name for name in rubric.show if name in dataset.items]
        missing = [name for name in rubric.show if name not in (*self._fields, *rubric.optional)]
        if not self._fields or {"output", "output_a", "output_b"} & set(missing):
            raise InputError(
                f"{dataset.name} has no {name_some(missing)} to show a rater. Give the items' "
                "texts with --items FILE, or name their columns with --column."
            )
        unseen = [
            name for name in TEXT_COLUMNS if name in dataset.items and name not in rubric.show
        ]
        self.notes = (
            *(f'The items have no "{name}", which the rubric shows.' for name in missing),
            *(
                f'"{name}" is hidden from raters, as the rubric does not show it.'
                for name in unseen
            ),
        )

    @cached_property
    def _places(self) -> dict[str, int]:
        return {id_: place for place, id_ in enumerate(self._dataset.items["id"].tolist())}

    def show(self, id_: str, order: Order) -> list[Text]:
        # Swapped first, or the numbers of the placeholders would give the order away.
        texts = fields_in_order(self._texts(id_), order)
        systems = self._cells(id_, NAME_COLUMNS)
        return [text for text in self._blinded(texts | systems) if text.field in self._fields]

    def text_digest(self, id_: str) -> str:
        texts = self._texts(id_)
        digest = text_digest({name: texts[name].replace(PART_MARK, "") for name in self._fields})
        return f"{digest} {READING}" if id_ in self._dataset.read_anew else digest

    def show_example(self, example: Example) -> list[Text]:
        return [
            text for text in self._blinded(example.texts(self._dataset.rubric.show)) if text.text
        ]

    def _texts(self, id_: str) -> dict[str, str]:
        shown = self._dataset.rubric.show
        return dict.fromkeys(shown, "") | self._cells(id_, shown)

    def _cells(self, id_: str, names: Iterable[str]) -> dict[str, str]:
        columns, place = self._columns, self._places[id_]
        cells = {name: columns[name][place] for name in names if name in columns}
        return {name: str(cell) for name, cell in cells.items() if pd.notna(cell)}

    def _blinded(self, item: Mapping[str, str]) -> list[Text]:
        blinded = present(item, self._dataset.rubric, [""], Counter())[""]
        return [Text(name, _title(name), text) for name, text in blinded.items()]

    def ids_name_systems(self, ids: list[str]) -> bool:
        """Whether one of these ids, as `gpt-4o/17` would, tells who wrote its output."""
        return any(
            system.casefold().rpartition("/")[2] in id_.casefold()
            for id_ in ids
            for system in self._cells(id_, NAME_COLUMNS).values()
        )


def _title(field: str) -> str:
    """`steps_a` as "Steps A"."""
    title = field.replace("_", " ").capitalize()
    return title[:-1] + title[-1].upper() if field.endswith(("_a", "_b")) else title
