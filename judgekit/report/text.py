"""Text that stays text, and numbers as people read them."""

import re

from judgekit.schema.estimate import Estimate
from judgekit.schema.rounding import decimals, rounded

UNKNOWN = "unknown"

# Control codes, marks that reorder or break a line, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MOST_DIGITS = 6


def safe(text: object) -> str:
    """Spell out what a terminal would obey. Line breaks and tabs stay.

    Markup is not escaped: hand Rich a `Text`, never a `str`.
    """
    lines = str(text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], lines)


def one_line(text: object, most: int = 200) -> str:
    """Safe text for a name or a cell: on one line, and at most `most` characters."""
    line = " ".join(safe(text).split())
    return line if len(line) <= most else f"{line[: most - 3]}..."


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """A phrase of ours with a capital and a full stop."""
    return capitalised(text) + ("" if text.endswith((".", "?", "!")) else ".")


def money(dollars: float | None) -> str:
    """Small amounts keep two significant digits, so that a cheap call never reads as free."""
    return UNKNOWN if dollars is None else f"${dollars:,.{_significant(dollars)}f}"


def _significant(size: float) -> int:
    """The decimals that show two significant digits, and at least two."""
    return max(2, 1 - int(f"{size:.1e}".partition("e")[2]))


def seconds(duration: float | None) -> str:
    if duration is None:
        return UNKNOWN
    if duration < 0.001:
        return "<1 ms"
    return f"{duration * 1000:.0f} ms" if duration < 1 else f"{duration:,.1f} s"


def number(
    value: float,
    share: bool = False,
    digits: int = 2,
    signed: bool = False,
    against: float | None = None,
) -> str:
    """`0.66`, or for a share `66.2%`, which has one decimal fewer.

    It takes more digits where rounding would put it on or across 0, 100% or `against`.
    """
    figure, places = rounded(value, digits + share, against)
    sign = "+" if signed and figure else ""
    return f"{figure:{sign}z.{places - 2}%}" if share else f"{figure:{sign}z,.{places}f}"


def percent(share: float, against: float | None = None) -> str:
    """`66%`, or `99.7%` where a whole number would mislead."""
    return number(share, share=True, digits=1, against=against)


def threshold(value: float, share: bool = False) -> str:
    """A threshold as it was set, never rounded."""
    if share:
        return f"{value * 100:zg}%"
    return f"{value:z.2f}" if round(value, 2) == value else f"{value:g}"


def digits_to_part(first: float, second: float, share: bool = False) -> int:
    """The fewest digits at which two different numbers read differently."""
    apart = (
        digits
        for digits in range(2, _MOST_DIGITS)
        if number(first, share, digits) != number(second, share, digits)
    )
    return 2 if first == second else next(apart, _MOST_DIGITS)


def interval(
    estimate: Estimate, share: bool = False, against: float | None = None, signed: bool = False
) -> str:
    """`0.66 [0.51, 0.78]`, with more digits where rounding would hide the width or a near miss.

    A signed share is a difference between two, and so is in points.
    """
    figures = estimate.value, estimate.low, estimate.high
    digits = digits_to_part(estimate.low, estimate.high, share)
    size = max(abs(estimate.low), abs(estimate.high))
    if not share and size < 0.01:  # such as a mean cost
        digits = max(digits, _significant(size))
    if against:  # each figure sees to its own side of zero
        digits = decimals(figures, against, digits + share) - share
    value, low, high = (number(each, share, digits, signed, against) for each in figures)
    value = value.replace("%", " points") if signed else value
    return f"{value} [{low.removesuffix('%')}, {high.removesuffix('%')}]"


def measured(
    estimate: Estimate, share: bool = False, signed: bool = False, against: float | None = None
) -> str:
    """An estimate inside a sentence: `66.2% [51.0, 78.3] n=120`."""
    return f"{interval(estimate, share, against, signed)} n={estimate.n:,}"
