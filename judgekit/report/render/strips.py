"""Places on the strip that shows one interval against its threshold.

`blocks.html` draws the strips itself: hundreds of images would be slow to open.
"""

from functools import lru_cache
from math import ceil, floor, log10

from judgekit.report.blocks import Axis
from judgekit.report.text import threshold

_MARGIN = 0.06
_MOST_STEPS = 5


def across(axis: Axis, value: float) -> str:
    """Where a value lies in a strip, as a share of its width."""
    return f"{_MARGIN + (1 - 2 * _MARGIN) * axis.place(value):.2%}"


@lru_cache(maxsize=256)
def ticks(axis: Axis) -> list[tuple[str, str]]:
    """The place and the label of each, at round values."""
    least = round((axis.high - axis.low) / _MOST_STEPS, 12) or 1
    unit = 10.0 ** floor(log10(least))
    step = next(size * unit for size in (1, 2, 2.5, 5, 10) if size * unit >= least)
    first, last = ceil(round(axis.low / step, 9)), floor(round(axis.high / step, 9))
    values = [round(number * step, 9) for number in range(first, last + 1)]
    return [
        (across(axis, value), threshold(value, share=True) if axis.share else f"{value:zg}")
        for value in values
    ]
