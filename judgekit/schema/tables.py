"""The tidy tables that travel between the parts. Ids and labels are always text.

items   one row an item, on a RangeIndex: `id` (unique), any of `TEXT_COLUMNS`, `SYSTEM_COLUMNS`
        and `SPECIAL_COLUMNS`, and any other column as a possible slice. `cost` and `latency` are
        floats, `hard_case` is boolean, the rest is text. What is absent is NA.

labels  one row a rating: `id`, `rater`, `criterion`, `label`. The label is on the criterion's
        scale, or is `INSUFFICIENT`, or is one of `SET_ASIDE`. Where some rating has them, also
        `note` and `tags` (see `schema/tags.py`), NA for the others.

calls   one row a judge call and criterion. Always `CALL_COLUMNS`:
            order    "ab" or "ba" as shown; "" for single items and where it was not recorded
            repeat   from 0
            label    on the scale where the status is "ok", else NA. A pair's label names the
                     item's own "a" or "b", never the position shown
        and, only where there is something to say:
            reason         why the status is not "ok": "missing", "cut_off", "too_long", ...
            reasoning, raw the judge's explanation, and its whole reply
            source         "model", or "check" where a deterministic check settled the item
            cached         true where the reply came from an earlier run
            input_tokens, output_tokens, cost (US dollars), latency (seconds)
                           NA where unknown. A call that serves several rows is counted on one
            served_model, system_fingerprint
            p:<label>      the judge's probability of that label, one column a label
            score          the number that the judge gave on a pass/fail criterion
            confidence     how far a fitted judge or a panel was from another verdict
            decided_by     the member of a cascade whose verdict this is
            lenient_label  what a lenient reading finds in an "invalid" reply; never scored

The text columns of `labels` and `calls` may be categorical.
"""

import unicodedata
from collections.abc import Mapping
from typing import Literal, TypeVar, get_args

Status = Literal["ok", "insufficient", "invalid", "error"]
STATUSES: tuple[Status, ...] = get_args(Status)  # from best to worst

INSUFFICIENT = "insufficient"
SET_ASIDE = ("ambiguous", "invalid", "na")
ADJUDICATOR = "adjudicated"
DEFAULT_CRITERION = "overall"

TEXT_COLUMNS = ("input", "context", "reference", "output", "output_a", "output_b")
OUTPUTS = ("output", "output_a", "output_b")
TOOLS_CALLED = "tools_called"
"""The names of the tools that an item called, as a JSON list. Made where a check needs it."""
PART_MARK = "\x1e"
SYSTEM_COLUMNS = ("model", "model_a", "model_b")
LOGGED_MODEL = "logged_model"
"""The model that an item's chat names. It is masked, but is no system to compare or slice by."""
NAME_COLUMNS = (*SYSTEM_COLUMNS, LOGGED_MODEL)
"""Those whose values blinding hides in an item's texts."""
TRACE_COLUMNS = ("timestamp", "link")
"""When an item was made, as text as it was written, and the address of its trace."""
TRACE_FAULT = "trace_fault"
"""Why an item's trace has no answer. No judge sees such an item, and it counts as unanswered."""
SPECIAL_COLUMNS = (
    TRACE_FAULT,
    "group",
    "split",
    "risk",
    "hard_case",
    "cost",
    "latency",
    LOGGED_MODEL,
    *TRACE_COLUMNS,
)
LABEL_COLUMNS = ("id", "rater", "criterion", "label")
NOTE_COLUMNS = ("note", "notes", "comment", "comments", "tag", "tags")
"""What a rater writes beside a label. They follow from the label, and so make no slice."""
CALL_COLUMNS = ("id", "judge", "criterion", "order", "repeat", "status", "label")
PROBABILITY_PREFIX = "p:"

_Label = TypeVar("_Label", str, str | None)


def label_in_order(label: _Label, order: str) -> _Label:
    """Translate a label from a pair's own side to the side shown, or back."""
    return {"a": "b", "b": "a"}.get(label, label) if label and order == "ba" else label


def fields_in_order(fields: Mapping[str, str], order: str) -> dict[str, str]:
    """In order ba each pair of fields trades places: `output_a` and `output_b`, `steps_a` and
    `steps_b`.
    """
    shown = dict(fields)
    for name in fields if order == "ba" else ():
        if name.endswith("_a") and (other := f"{name[:-1]}b") in fields:
            shown[name], shown[other] = fields[other], fields[name]
    return shown


def plain_header(header: str) -> str:
    """One spelling for all headers that differ only in case, spacing or invisible marks."""
    if not header.isascii():
        letters = unicodedata.normalize("NFC", header)
        header = "".join(c for c in letters if unicodedata.category(c) not in ("Cf", "Cs"))
    return "_".join(header.lower().split())


TABLE_NAME = "judgekit_name"
"""The key in a DataFrame's `attrs` for what messages call it, if the user gave another form."""
