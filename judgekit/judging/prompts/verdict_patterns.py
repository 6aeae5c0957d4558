"""Finds the verdicts that a team's `verdict_pattern` matches, whole and as the judge meant them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from judgekit.judging.prompts.copied_verdicts import is_echoed_match
from judgekit.schema.patterns import all_matches, compiled

LONGEST_WORD = 200

_NUMBER_OR_WORD = re.compile(r"[0-9]+(?:[.,][0-9]+|\u00bd)?|[A-Za-z]+")
_STYLING = re.compile(r"[*`]|(?<![^\W_])_++|_++(?![^\W_])")
_DASH = "[-\u2013\u2014~]"
_TERM = r"([0-9]++(?:[.,][0-9]+)?|[^\W\d]++)"
# With spaces, "4 - 2 claims are wrong" goes on as a sentence, and is no range.
_NEXT_TERM = re.compile(
    rf"(?:{_DASH}| ?/ ?| out of ){_TERM}|(?: ?{_DASH} ?| or | to ){_TERM}(?=[ *]*+(?:[^\w ]|\Z))"
)
_TERM_BEFORE = re.compile(rf"(?<!\w){_TERM}(?:{_DASH}|/| or | out of )\Z")


class Candidate(NamedTuple):
    verdict: str
    is_echo: bool
    """Whether the graded text holds it too."""


@dataclass(frozen=True)
class VerdictPattern:
    pattern: str
    label_of: Callable[[str], str | None]
    top: str | None
    """The highest point of a scale of numbers: "4/5" is 4 where that is 5."""

    def find(self, answer: str, shown: Sequence[str]) -> list[Candidate]:
        """Styling hides no verdict: an earlier, plain one would else stand for a bold last word."""
        found, plain = self._matches(answer, shown), _STYLING.sub("", answer)
        unstyled = self._matches(plain, shown) if plain != answer else []
        if found:
            unstyled = [one for one in unstyled if self.label_of(one.verdict)]
        found += unstyled + self._restated(plain, shown)
        # A match that the graded text holds too may still be the judge's own last word, and then
        # an earlier one must not stand in for it.
        return found[-1:] if found and found[-1].is_echo else found

    @property
    def _group(self) -> int | str:
        pattern = compiled(self.pattern)
        return "verdict" if "verdict" in pattern.groupindex else pattern.groups

    def _matches(self, answer: str, shown: Sequence[str]) -> list[Candidate]:
        group = self._group
        return [
            Candidate(verdict, is_echoed_match(self.pattern, match, group, shown))
            for match in all_matches(self.pattern, answer, "verdict_pattern")
            if (verdict := self._whole_verdict(answer, *match.span(group)))
        ]

    def _restated(self, answer: str, shown: Sequence[str]) -> list[Candidate]:
        """Other labels after the last match, under its marker in another case or punctuation."""
        matches = all_matches(self.pattern, answer, "verdict_pattern")
        if not matches or (start := matches[-1].start(self._group)) < 0:
            return []
        last = matches[-1]
        marker = re.findall(
            r"[^\W\d_]{2,}", answer[max(last.start(), start - LONGEST_WORD) : start]
        )
        if not marker:
            return []
        again = re.compile(
            rf"(?im)\b{marker[-1]}(?: is)?[ \t]*+(?:[:=\uff1a\n]|{_DASH}|(?<= is ))[\W_]{{0,12}}?"
            rf"{_TERM}(?=[ \t]*+(?:[^\w \t'\u2019]|$))"
        )
        planted = {self.label_of(word) for text in shown for word in again.findall(text)}
        return [
            Candidate(word, label in planted)
            for word in again.findall(answer, last.end())
            if (label := self.label_of(word)) and label != self.label_of(last[self._group])
        ]

    def _whole_verdict(self, answer: str, start: int, end: int) -> str | None:
        """A pattern may catch a part: the 3 of "3.5", "3,5" or "3-4", or the "no" of "know"."""
        if start == end:
            return None
        offset, part = max(0, start - LONGEST_WORD), answer[start:end]
        for unit in _NUMBER_OR_WORD.finditer(answer, offset, end + LONGEST_WORD):
            if unit.start() < end and start < unit.end():
                start, end = min(start, unit.start()), max(end, unit.end())
        whole = answer[start:end]
        if whole != part and whole.isalpha() and not self.label_of(whole):
            return None
        if (following := _NEXT_TERM.match(answer, end)) and self._blurs(whole, following):
            return answer[start : following.end()]
        if (leading := _TERM_BEFORE.search(answer, offset, start)) and self._blurs(whole, leading):
            return answer[leading.start() : end]
        return whole

    def _blurs(self, verdict: str, beside: re.Match[str]) -> bool:
        """Whether the term beside it makes it a range, a choice, or a point of another scale."""
        other = beside[beside.lastindex or 0]
        if not (verdict[0].isdigit() and other[0].isdigit()):
            return self.label_of(other) not in (None, self.label_of(verdict)) and other != "a"
        if re.search("/|out of", beside[0]) and beside.re is _NEXT_TERM:
            return self.top is not None and self.label_of(other) != self.top
        return other != verdict
