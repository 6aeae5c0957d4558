"""Finds an item's phone numbers, and then every spelling of each.

Every repetition in a pattern here is bounded or cannot be entered twice, so time is linear.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgekit.judging.blinding.escapes import Span

_TYPESET = "\u2011\u2013\u00a0\u202f"  # the hyphens and spaces that chat models like to write
_GAP = rf"[\ .{_TYPESET}-]"
_NUMBER = rf"""(?:
        \+1(?![0-9]*+\.[0-9]++(?!\.[0-9]))(?:(?:{_GAP}|[()]){{0,2}}[0-9]){{10}}
      | (?:\+(?=[1-9])|00(?=[1-9][0-9]{{0,2}}\ ))
        [1-9](?![0-9]*+\.[0-9]++(?!\.[0-9]))(?:(?:{_GAP}|[()]){{0,2}}[0-9]){{9,14}}
      | (?!(?<=[0-9]\ )[0-9]{{3}}\ )  # not the end of a row of numbers
        (?:1{_GAP})?(?:\([0-9]{{3}}\){_GAP}?|[2-9][0-9]{{2}}{_GAP})[0-9]{{3}}{_GAP}[0-9]{{4}}
      | (?<![0-9]\ )\(?0[1-9][0-9]{{0,3}}\)?[\ -](?:[0-9]{{3,4}}[\ -][0-9]{{3,4}}|[0-9]{{6,8}})
      | 0[1-9](?:[\ .][0-9]{{2}}){{4}}
    )"""
_OPENING = r"""(?=[+(0-9])(?:
        (?<![\w+/$€£-])(?<![0-9]\.)
      | (?<=[A-Za-z][a-z]-|.--) | (?<=PHONE-) | (?<=TEL-|FAX-)  # a label or a dash, but not SKU-
      | (?<=/)(?=\+|\([0-9]{3}\)|[0-9]{3}-[0-9]{3}-)
    )"""
# A comma and a digit go on with a figure, unless a hyphen came before or a number follows.
_CLOSING = rf"(?:(?=x[0-9])|(?!\w|[.,-][0-9])|(?<=-[0-9]{{4}})(?=,)|(?=,{_NUMBER}))"
_PHONE = re.compile(f"(?ax){_OPENING}{_NUMBER}{_CLOSING}")
_AFTER_A_SLASH = re.compile(f"(?ax)(?<=/){_NUMBER}{_CLOSING}")
_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_COUNTRY_CODE = re.compile(r"[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|...")
_DIGITS = re.compile("[0-9]+")
_START = re.compile(r"(?:\(?\+ ?|\((?=[0-9]{1,5}\)))?(?P<digits>[0-9]++)")
_NEXT_GROUP = re.compile(rf"(?:{_GAP}|[()/,;+]){{0,3}}+[0-9]++")
_LONGEST = 19  # fifteen digits, with 011 before them and (0) among them
_LONGEST_PREFIX = len("0113530")
_HEAD = 5
_AFTER_A_CODE = re.compile(rf"(?<![0-9])[0-9]{{1,4}}{_GAP}\Z|[0-9]\.\Z")
_ROW = re.compile(r"[1-9][0-9]{2}\s[1-9][0-9]{2}\s[1-9][0-9]{3}")
_TALK_OF_PHONES = re.compile(r"(?i)phone|\b(?:call|tel|mobile|cell|fax|dial|contact|whatsapp)\b")


class Number(NamedTuple):
    country: str
    """Its calling code. Empty for a number that was written as it is dialled at home, with a 0."""
    national: str


def find_phones(texts: Sequence[str]) -> list[list[Span]]:
    """For each of one item's texts, the spellings of numbers in it, each with its number."""
    found = [list(_matches(text)) if _may_hold_one(text) else [] for text in texts]
    if not any(found):
        return [[] for _ in texts]
    book = _PhoneBook(_without_rows([one[0] for each in found for one in each], texts))
    return [
        list(book.spans(text, {one.start() for one in own}))
        for text, own in zip(texts, found, strict=True)
    ]


def _matches(text: str) -> Iterator[re.Match[str]]:
    """A slash is part of a date or a path, unless it stands between two numbers."""
    found = _PHONE.search(text)
    while found:
        yield found
        found = _AFTER_A_SLASH.match(text, found.end() + 1) or _PHONE.search(text, found.end())


def _may_hold_one(text: str) -> bool:
    """A sign that costs a hundredth of the pattern, and that most texts lack."""
    gaps = f" ().-{_TYPESET}".encode()
    return b"0" * 9 in text.encode(errors="replace").translate(_AS_ZERO, delete=gaps)


def _without_rows(spellings: list[str], texts: Sequence[str]) -> list[str]:
    """`250 300 1200` is three numbers if they are round, or if the item also has each by itself."""
    whole = "\n".join(texts)
    if not any(map(_ROW.fullmatch, spellings)) or _TALK_OF_PHONES.search(whole):
        return spellings
    apart = set(_DIGITS.findall(_PHONE.sub(" ", whole)))

    def is_row(groups: list[str]) -> bool:
        return apart.issuperset(groups) or all(group.endswith("0") for group in groups)

    return [one for one in spellings if not (_ROW.fullmatch(one) and is_row(one.split()))]


def _digits(spelling: str) -> str:
    return "".join(_DIGITS.findall(spelling))


def _international(digits: str) -> Number:
    code = found[0] if (found := _COUNTRY_CODE.match(digits)) else digits
    return Number(code, digits[len(code) :].removeprefix("0"))  # as in +44 (0)20


def _read(spelling: str) -> Number:
    """The number in a match of the pattern."""
    digits = _digits(spelling)
    if spelling.startswith(("+", "00")):
        return _international(digits.removeprefix("00"))
    return Number("", digits[1:]) if digits.startswith("0") else Number("1", digits[-10:])


class _PhoneBook:
    """The numbers of one item. A spelling that could be two of them is taken for neither."""

    def __init__(self, spellings: list[str]) -> None:
        nationals = {_read(spelling).national for spelling in spellings}
        self._groupings = {tuple(_DIGITS.findall(spelling)) for spelling in spellings}
        self._countries: dict[str, set[str]] = {}
        for spelling in spellings:
            # The pattern runs on into the next figure, as in "+44 20 7946 0958 24 hours a day".
            gaps = re.finditer(" ", spelling) if spelling.startswith("+") else ()
            heads = (_read(spelling[: gap.start()]) for gap in gaps)
            number = next((head for head in heads if head.national in nationals), _read(spelling))
            self._countries.setdefault(number.national, set()).add(number.country)
        self._heads = {national[:_HEAD] for national in self._countries}

    def spans(self, text: str, certain: set[int]) -> Iterator[Span]:
        """`certain` are the places at which the pattern matched."""
        done = 0
        for opening in self._openings(text):
            start = opening.start()
            if start < done:
                continue
            is_certain = start in certain or text[start] in "+("
            # After "33 " or "0.", the same digits are the end of some other number.
            if not is_certain and _AFTER_A_CODE.search(text, max(done, start - 6), start):
                continue
            for end in sorted(_ends(text, opening.start("digits")), reverse=True):
                if number := self._number(text[start:end], start in certain):
                    yield Span(start, end, " ".join(number))
                    done = end
                    break

    def _openings(self, text: str) -> Iterator[re.Match[str]]:
        """The groups of digits from which a known number is at most a prefix away."""
        digits, place = _digits(text), 0
        for opening in _START.finditer(text):
            ahead = (digits[at : at + _HEAD] for at in range(place, place + _LONGEST_PREFIX + 1))
            if not self._heads.isdisjoint(ahead):
                yield opening
            place += len(opening["digits"])

    def _number(self, spelling: str, is_certain: bool) -> Number | None:
        groups = tuple(_DIGITS.findall(spelling))
        is_list = re.search("[,;]", spelling) and groups not in self._groupings
        if is_list or re.fullmatch(r"[0-9]+\.[0-9]+", spelling):
            return None
        digits = "".join(groups)
        if "+" in spelling:
            is_code = spelling.lstrip("(").rfind("+") == 0
            return self._known(_international(digits)) if is_code else None
        if is_certain and _PHONE.fullmatch(spelling) and (read := _read(spelling)).country:
            return self._known(read)
        if abroad := re.match("00|011", digits):
            return self._known(_international(digits[abroad.end() :])) or self._at_home(digits)
        return self._at_home(digits) or self._known(_international(digits))

    def _known(self, number: Number) -> Number | None:
        countries = self._countries.get(number.national, set())
        return number if number.country in countries else None

    def _at_home(self, digits: str) -> Number | None:
        """The number that these digits are without its country's code."""
        national = digits.removeprefix("0")
        countries = self._countries.get(national, set())
        if digits != national:
            countries = countries - {"1"}  # North America dials no 0
        elif "1" in countries:
            return Number("1", national)
        coded = countries - {""}
        return Number(min(coded) if len(coded) == 1 else "", national) if countries else None


def _ends(text: str, start: int) -> Iterator[int]:
    """Where a number that starts here could end."""
    end, count = start, 0
    while (group := _NEXT_GROUP.match(text, end)) and count < _LONGEST:
        end, count = group.end(), count + len(_digits(group[0]))
        if count >= 8:
            yield end
