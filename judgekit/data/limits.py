"""How much judgekit reads: far above real use, and checked before the work is done."""

from collections.abc import Iterator
from contextlib import contextmanager

from judgekit.schema.errors import InputError

MEGABYTE = 1_000_000

FILE_BYTES = 4_000 * MEGABYTE
DOCUMENT_BYTES = 1_000 * MEGABYTE  # what must be parsed whole: JSON, and an archive unpacked
LINE_BYTES = 100 * MEGABYTE
CELL_BYTES = 10 * MEGABYTE
COLUMNS = 2_000
NESTING = 50
YAML_BYTES = 1 * MEGABYTE
YAML_VALUES = 100_000  # counted with every alias expanded


def check_size(where: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{where}: larger than the limit of {limit // MEGABYTE:,} MB. Split or shorten it."
        )


def check_width(where: str, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(
            f"{where}: more columns than the limit of {COLUMNS:,}. Give each item a row of its own."
        )


class _TooDeepError(InputError):
    """Raised far down, where it may not be known which item is being read."""


def too_deep(where: str) -> InputError:
    return _TooDeepError(f"{where}: nested deeper than the limit of {NESTING} levels. Flatten it.")


@contextmanager
def nesting_at(where: str) -> Iterator[None]:
    """Names this place, whichever step in the block finds a value too deep."""
    try:
        yield
    except (_TooDeepError, RecursionError):
        raise too_deep(where) from None
