"""The tags that raters pick from, and renaming them."""

from collections.abc import Iterable
from dataclasses import dataclass

from judgekit.jobs.labels.page.label_book import LabelBook
from judgekit.jobs.labels.page.raters import ConfirmationError, Rater
from judgekit.schema.errors import InputError
from judgekit.schema.tags import SEPARATOR, plain_tag

_LONGEST = 60


@dataclass(frozen=True)
class Tag:
    name: str
    count: int
    """Of items. Only the lead is told of other raters'."""
    can_rename: bool


def list_tags(book: LabelBook, rater: Rater) -> list[Tag]:
    tags = []
    for name in sorted(_names(book), key=str.casefold):
        seen = (ids for who, ids in book.tagged[name].items() if rater.is_lead or who == rater.key)
        tags.append(Tag(name, len(set().union(*seen)), _why_fixed(book, rater, name) is None))
    return tags


def spelt_as_known(book: LabelBook, typed: Iterable[str]) -> list[str]:
    """A tag that differs from a known one only in case or spacing is that one."""
    known = {name.casefold(): name for name in _names(book)}
    tags = [_checked(tag) for tag in typed if tag.strip()]
    return list(dict.fromkeys(known.setdefault(tag.casefold(), tag) for tag in tags))


def rename_tag(book: LabelBook, rater: Rater, old: str, new: str, confirmed: bool) -> None:
    """Giving it the name of another tag merges the two."""
    new, names = _checked(new), _names(book)
    if old not in names:  # renamed already, by a request that was sent twice or by somebody else
        return
    if why := _why_fixed(book, rater, old):
        raise InputError(why)
    others = {name.casefold(): name for name in names - {old}}
    if (merged := others.get(new.casefold())) and not confirmed:
        raise ConfirmationError(f'Merge "{old}" into "{merged}"? That cannot be undone.')
    book.rename_tag(old, merged or new)


def _names(book: LabelBook) -> set[str]:
    return {name for name, by in book.tagged.items() if any(by.values())}


def _why_fixed(book: LabelBook, rater: Rater, name: str) -> str | None:
    if name in book.fixed_tags:
        return f'"{name}" is also in a sheet or table, which the page never changes. Edit it there.'
    users = {who for who, ids in book.tagged[name].items() if ids}
    if users - {rater.key} and not rater.is_lead:
        return f'Others use "{name}" too. Ask the lead to rename it.'
    return None


def _checked(tag: str) -> str:
    tag = plain_tag(tag)
    if not 0 < len(tag) <= _LONGEST or SEPARATOR in tag:
        raise InputError(f'A tag has 1 to {_LONGEST} characters, and no "{SEPARATOR}".')
    return tag
