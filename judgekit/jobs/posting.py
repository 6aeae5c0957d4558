"""A result as it may be posted: without what comes from the items' own text."""

from collections.abc import Collection
from typing import Any, TypeVar

from judgekit.calibration.slices import LENGTH
from judgekit.jobs.audit.result import MovedSlice
from judgekit.jobs.monitor.result import AlarmSlice
from judgekit.jobs.score.releases.result import Change, WorseItem
from judgekit.jobs.score.result import SliceScore
from judgekit.jobs.validate.result import ItemVerdict
from judgekit.schema.assessment import Slice
from judgekit.schema.base import Model, updated
from judgekit.schema.calling import Preview
from judgekit.schema.findings import Finding
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.schema.tables import SYSTEM_COLUMNS, plain_header

_Result = TypeVar("_Result", bound=Result)
_NOT_RANDOM = (
    'The labelled items are not a random sample: they differ from the rest in "{}". Label a random '
    "sample in their place, from `judgekit labels sample`."
)
_UNFINISHED = (
    "The run did not finish. The reason may quote a judge's error, and with it an item, so only "
    "the terminal and --verbose show it."
)
_BUDGET = " If the budget is used up, raise --max-cost."


def without_quotations(result: _Result, manifest: Manifest | None) -> _Result:
    """Without reasoning, prompts, a judge's errors, and the values of columns that nobody named."""
    options = manifest.options if manifest else {}
    by, has_budget = options.get("by"), options.get("max_cost") is not None
    named = {plain_header(str(name)) for name in (by if isinstance(by, list) else ())}
    cleaned: _Result = _Cleaner({*named, LENGTH, *SYSTEM_COLUMNS}, has_budget).clean(result)
    return cleaned


class _Cleaner:
    def __init__(self, named: Collection[str], has_budget: bool) -> None:
        self._named, self._has_budget = named, has_budget
        self._numbers: dict[str, dict[str, int]] = {}

    def clean(self, part: Any) -> Any:
        if type(part) is tuple:
            return tuple(map(self.clean, part))
        if not isinstance(part, Model):
            return part
        fields = {name: self.clean(value) for name, value in part}
        return updated(part, **fields | self._own(part))

    def _own(self, part: Model) -> dict[str, Any]:
        match part:
            case WorseItem() | ItemVerdict():
                return {"reasoning": None}
            case Preview():
                return {"messages": ()}
            case Slice() | SliceScore() | MovedSlice() | AlarmSlice():
                return {"value": self._value(part.column, part.value)}
            case Change(slice=str(where)):
                column, _, value = where.partition("=")
                return {"slice": f"{column}={self._value(column, value)}"}
            case Finding(code="labels_not_random", facts={"column": str(column)}):
                return {} if column in self._named else {"message": _NOT_RANDOM.format(column)}
            # A run that raised an alarm may be unfinished too.
            case Result(decision="incomplete" | "alarm", reason=str()):
                return {"reason": _UNFINISHED + (_BUDGET if self._has_budget else "")}
        return {}

    def _value(self, column: str, value: str) -> str:
        """Unless its column was named, a number that still tells it from the others."""
        if column in self._named:
            return value
        numbers = self._numbers.setdefault(column, {})
        return f"value {numbers.setdefault(value, len(numbers) + 1)}"
