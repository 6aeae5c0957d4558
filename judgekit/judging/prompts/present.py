"""An item as judge, sheet and page show it, and its text in a template, where it stays text."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

import pandas as pd

from judgekit.judging.blinding.masking import blind
from judgekit.schema.base import digest
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import NAME_COLUMNS, fields_in_order
from judgekit.schema.templating import sandbox

_CLOSING_TAG = re.compile(r"</([\w-]+)>")
_MARKER_LINE = re.compile(r"^[ \t]*(\[[^\[\]{}\n]{3,80}\]|```|\"\"\"|''')[ \t]*$", re.MULTILINE)


def present(
    item: Mapping[str, str], rubric: Rubric, orders: Iterable[str], masked: Counter[str]
) -> dict[str, dict[str, str]]:
    """For each order, the blinded fields that the rubric shows. Adds what it hid to `masked`."""
    systems = [item[name] for name in NAME_COLUMNS if item.get(name)]
    texts = {name: item.get(name, "") for name in rubric.show}
    blinded = blind(texts, systems, rubric.blinding, masked)
    return {order: fields_in_order(blinded, order) for order in orders}


def masking_digest(items: pd.DataFrame, rubric: Rubric, masked: Counter[str]) -> str:
    """Of these items as blinding leaves them, which an upgrade can change. Line ends do not count.

    Adds what it hid to `masked`.
    """
    cells = items.filter([*rubric.show, *NAME_COLUMNS]).astype("string").fillna("")
    rows = (
        {str(name): text.replace("\r\n", "\n") for name, text in row.items()}
        for row in cells.to_dict("records")
    )
    return digest([present(row, rubric, [""], masked) for row in rows])[:16]


class Renderer:
    """One template. Whatever delimits its sections is escaped where a field holds it."""

    def __init__(self, template: str) -> None:
        self._template = sandbox().template(template)
        delimiters = [re.escape(marker) for marker in sorted(set(_MARKER_LINE.findall(template)))]
        if tags := "|".join(sorted(set(_CLOSING_TAG.findall(template)))):
            delimiters.append(rf"<\s*+(?i:/\s*+(?:{tags})(?![\w-])|(?:{tags})\s*+>)")
        self._delimiter = re.compile("|".join(delimiters)) if delimiters else None

    def render(self, fields: Mapping[str, str]) -> str:
        from judgekit.schema.template_limits import LimitError, render

        if self._delimiter:
            fields = {name: self._delimiter.sub(_escape, text) for name, text in fields.items()}
        try:
            return render(self._template, {"fields": fields, **fields}).strip()
        except LimitError as error:
            raise InputError(
                f"The rubric's template was stopped: {error}. Look for a loop inside a loop, or a "
                "macro that calls itself. A loop over a field takes it character by character."
            ) from None
        except Exception as error:  # a team's expression can raise anything
            raise InputError(
                f"The rubric's template cannot be filled in: {error}. Its fields are plain text; "
                "use them as in {{ output }}."
            ) from None


@lru_cache(maxsize=256)
def renderer_of(template: str) -> Renderer:
    """Compiling takes as long as a call, and a service plans its calls item by item."""
    return Renderer(template)


def _escape(found: re.Match[str]) -> str:
    first, rest = found[0][0], found[0][1:]
    return ("&lt;" if first == "<" else f"&#{ord(first)};") + rest
