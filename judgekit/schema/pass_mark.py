"""A judge's threshold: which of its numbers are a pass."""

import math
import operator
import re
from typing import Annotated, Any

from pydantic import BeforeValidator

_TESTS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<="}


def split_mark(mark: float | str) -> tuple[str, float]:
    """The comparison that a pass meets, and its number. A bare number is the least that passes."""
    sign, number = re.split(r"(?<=[<>=])(?![<>=])|^(?![<>=])", str(mark).strip(), maxsplit=1)
    try:
        if sign in ("", *_TESTS) and math.isfinite(float(number)):
            return sign or ">=", float(number)
    except ValueError:
        pass
    raise ValueError("write the least score that is a pass, as in 0.5, or the most, as in '<=0.5'.")


def _joined(sign: str, number: float) -> float | str:
    return number if sign == ">=" else sign + repr(number).removesuffix(".0")


def _spelt(mark: object) -> object:
    return _joined(*split_mark(mark)) if isinstance(mark, str) else mark


PassMark = Annotated[float | str, BeforeValidator(_spelt)]
"""In one spelling, so that it has one fingerprint: `0.5`, or such as `<=0.5`."""


def passes(scores: Any, mark: float | str) -> Any:
    sign, number = split_mark(mark)
    return _TESTS[sign](scores, number)


def is_ceiling(mark: float | str | None) -> bool:
    """Whether it says that lower is better."""
    return mark is not None and split_mark(mark)[0].startswith("<")


def opposite_mark(mark: float | str) -> float | str:
    """The one that passes just what this fails."""
    sign, number = split_mark(mark)
    return _joined(_OPPOSITES[sign], number)
