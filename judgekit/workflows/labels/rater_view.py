"""An item as a rater sees it: just what the judge would, under the same blinding."""

from collections import Counter
from functools import cached_property

import pandas as pd

from judgekit.judging.prompts.present import present
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.rater_view import Order, Text
from judgekit.schema.tables import SYSTEM_COLUMNS, TEXT_COLUMNS, fields_in_order

_TITLES = {"output_a": "Output A", "output_b": "Output B"}


class BlindItems:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        rubric = dataset.rubric
        self._fields = [name for name in rubric.show if name in dataset.items]
        missing = [name for name in rubric.show if name not in (*self._fields, *rubric.optional)]
        if not self._fields or {"output", *_TITLES} & set(missing):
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
    def _by_id(self) -> pd.DataFrame:
        return self._dataset.items.set_index("id", drop=False)

    def show(self, id_: str, order: Order) -> list[Text]:
        item = self._by_id.loc[[id_]].iloc[0].dropna()
        rubric = self._dataset.rubric
        # Swapped first, or the numbers of the placeholders would give the order away.
        texts = fields_in_order({name: str(item.get(name, "")) for name in rubric.show}, order)
        systems = {name: item[name] for name in SYSTEM_COLUMNS if name in item}
        blinded = present(texts | systems, rubric, [""], Counter())[""]
        return [
            Text(name, _TITLES.get(name, name.replace("_", " ").capitalize()), text)
            for name, text in blinded.items()
            if name in self._fields
        ]

    def ids_name_systems(self, ids: list[str]) -> bool:
        """Whether one of these ids, as `gpt-4o/17` would, tells who wrote its output."""
        return any(
            system.casefold().rpartition("/")[2] in item["id"].casefold()
            for _, item in self._by_id.loc[ids].iterrows()
            for system in self._systems(item.dropna())
        )

    @staticmethod
    def _systems(item: pd.Series) -> list[str]:
        return [item[column] for column in SYSTEM_COLUMNS if column in item]
