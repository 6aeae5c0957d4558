"""Counts, prices and lists in words, for messages and reports alike."""

from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 item`, `1,490 items`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def likely_price(dollars: float | None) -> str:
    """`about $1.20`, `under $0.01`, `no cost` or `an unknown price`."""
    if dollars is None:
        return "an unknown price"
    if not dollars:
        return "no cost"
    return f"about ${dollars:,.2f}" if dollars >= 0.01 else "under $0.01"


def listed(names: Iterable[str], most: int = 5, word: str = "and") -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
