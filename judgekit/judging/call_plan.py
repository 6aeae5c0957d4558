"""The calls that judging some items takes, worded one at a time as they are needed."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from judgekit.judging.backends.protocol import Request
from judgekit.judging.prompts.build import verdict_words
from judgekit.judging.prompts.prechecks import settle
from judgekit.judging.prompts.present import present, renderer_of
from judgekit.judging.sight import TEXT_ONLY, Sight, check_in_prompt
from judgekit.schema.judge import Instrument, Prompt
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import NAME_COLUMNS
from judgekit.stats.bootstrap import Bools

Items = pd.DataFrame | dict[str, list[str]]
"""A table, or plain columns, which cost far less for one item."""


class Call(NamedTuple):
    item_id: str
    request: Request
    order: str
    rows: dict[str, int]
    """For each criterion that awaits this call, its row in the table of calls."""
    is_twin: bool
    """Whether an earlier call of this run asks exactly the same."""


class CallPlan:
    """Rows run over items, criteria, orders and repeats, the last changing fastest."""

    def __init__(
        self, instrument: Instrument, items: Items, seed: int, sight: Sight = TEXT_ONLY
    ) -> None:
        self.instrument, self.items, self._seed, self._sight = instrument, items, seed, sight
        self.masked: Counter[str] = Counter()
        self.orders = _orders(instrument, items, seed)
        self.settled = settled_by_checks(instrument.rubric, items)
        criteria = instrument.rubric.criteria
        self.shape: tuple[int, ...] = (
            len(self.orders),
            len(criteria),
            self.orders.shape[1],
            instrument.repeats,
        )
        self._places = {criterion.name: place for place, criterion in enumerate(criteria)}

    def __len__(self) -> int:
        idle = sum(
            all((item, name) in self.settled for name in prompt.criteria)
            for item in {item for item, _ in self.settled}
            for prompt in self.instrument.prompts
        )
        return (self.shape[0] * len(self.instrument.prompts) - idle) * self.rows_a_verdict

    @property
    def rows_a_verdict(self) -> int:
        return self.shape[2] * self.shape[3]

    def first_row(self, item: int, criterion: str) -> int:
        return (item * self.shape[1] + self._places[criterion]) * self.rows_a_verdict

    def __iter__(self) -> Iterator[Call]:
        """Items in random order, and each item's calls too; a run cut short has whole items."""
        rubric, repeats = self.instrument.rubric, self.instrument.repeats
        wordings = [_Wording(prompt, rubric) for prompt in self.instrument.prompts]
        shuffler, asked = random.Random(self._seed), set()
        for item, cells in self._shuffled_items():
            open_criteria = {name for name in self._places if (item, name) not in self.settled}
            if not open_criteria:
                continue
            shown = present(cells, rubric, self.orders[item], self.masked)
            images = self._sight.data_uris(cells["id"], shown[self.orders[item][0]].values())
            slots = list(product(wordings, enumerate(self.orders[item]), range(repeats)))
            shuffler.shuffle(slots)
            for wording, (place, order), repeat in slots:
                rows = {
                    name: self.first_row(item, name) + place * repeats + repeat
                    for name in wording.prompt.criteria
                    if name in open_criteria
                }
                if rows:
                    request = wording.request(shown[order], repeat, images)
                    check_in_prompt(cells["id"], images, request.messages[-1]["content"])
                    mark = hash((id(wording), repeat, *request.fields.values()))
                    yield Call(cells["id"], request, order, rows, is_twin=mark in asked)
                    asked.add(mark)

    def _shuffled_items(self) -> Iterator[tuple[int, dict[str, str]]]:
        names = ("id", *self.instrument.rubric.show, *NAME_COLUMNS)
        # Cell by cell: taking many rows from a chunked column would copy all of it.
        items, count = self.items, self.shape[0]
        columns = {
            name: items[name] if isinstance(items, dict) else items[name].array
            for name in names
            if name in items
        }
        order = np.random.default_rng(self._seed).permutation(count) if count > 1 else range(count)
        for item in map(int, order):
            yield item, {name: cell_text(column[item]) for name, column in columns.items()}


class _Wording:
    def __init__(self, prompt: Prompt, rubric: Rubric) -> None:
        self.prompt = prompt
        self._renderer = renderer_of(prompt.template)
        self._fixed = ({"role": "system", "content": prompt.system},) if prompt.system else ()
        criteria = [rubric.criterion(name) for name in prompt.criteria]
        schema = _reply_schema(criteria, prompt.explanation_key)
        self._schema = None if rubric.verdict_pattern else schema
        spoken = verdict_words(criteria[0]) if len(criteria) == 1 else {}
        self._choices = prompt.choices or {word: word for word in spoken}

    def request(self, fields: dict[str, str], repeat: int, images: dict[str, str]) -> Request:
        messages = (*self._fixed, {"role": "user", "content": self._renderer.render(fields)})
        criteria = self.prompt.criteria
        return Request(
            messages, repeat, self._schema, self._choices, fields, criteria, images=images
        )


def _reply_schema(criteria: Sequence[Criterion], explanation_key: str) -> dict[str, Any]:
    answers = {
        criterion.name: _object(
            **{explanation_key: {"type": "string"}},
            verdict={"type": "string", "enum": list(verdict_words(criterion))},
        )
        for criterion in criteria
    }
    return _object(**answers) if len(criteria) > 1 else answers[criteria[0].name]


def _object(**properties: object) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def cell_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if pd.isna(cell) else str(cell)


def random_half(ids: pd.Series, seed: int) -> Bools:
    """Chosen by a hash of each id, so that neither the order of rows nor a top-up moves many."""
    keys = pd.util.hash_array((f"{seed}:" + ids.astype("str")).to_numpy(dtype=object))
    return keys.argsort().argsort() < len(ids) // 2


def in_fixed_orders(items: pd.DataFrame, instrument: Instrument, swapped: Bools) -> pd.DataFrame:
    """A judge that sees each pair in one order must see it in the same order in every run."""
    if instrument.orders == "one" and instrument.rubric.mode == "pairwise":
        items = items.assign(order=np.where(swapped, "ba", "ab"))
    return items.reset_index(drop=True)


def _orders(instrument: Instrument, items: Items, seed: int) -> np.ndarray:
    """For each item, the orders in which it is shown."""
    if instrument.rubric.mode == "single" or instrument.orders == "both":
        orders = [""] if instrument.rubric.mode == "single" else ["ab", "ba"]
        return np.tile(np.array(orders, dtype=object), (len(items["id"]), 1))
    items = pd.DataFrame(items)
    chosen: np.ndarray = np.array(["ab", "ba"], dtype=object)[
        random_half(items["id"], seed).astype(int)
    ]
    if "order" in items:
        is_given = items["order"].isin(["ab", "ba"]).to_numpy()
        chosen[is_given] = items["order"].to_numpy()[is_given]
    return chosen[:, None]


def settled_by_checks(rubric: Rubric, items: Items) -> dict[tuple[int, str], tuple[str, str]]:
    """The labels that checks give, by item and criterion. Checks see the text unblinded."""
    checked = [criterion for criterion in rubric.criteria if criterion.checks]
    if not checked:
        return {}
    tested = {name for criterion in checked for check in criterion.checks for name in check.fields}
    names = [name for name in tested if name in items]
    rows = zip(*(map(cell_text, items[name]) for name in names), strict=True)
    return {
        (item, criterion.name): verdict
        for item, row in enumerate(rows)
        for criterion in checked
        if (verdict := settle(criterion, dict(zip(names, row, strict=True))))
    }
