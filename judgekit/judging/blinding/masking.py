"""Hides who wrote a text, and personal data, and leaves ordinary content as it is.

A value that is found in one of an item's texts is hidden in all of them, under one placeholder
that no other value gets. So a judge can still compare an output with its reference.

Every repetition in a pattern here is bounded or cannot be entered twice, so time is linear.
"""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from judgekit.judging.blinding.emails import find_emails
from judgekit.judging.blinding.escapes import Span, unescaped
from judgekit.judging.blinding.phones import find_phones
from judgekit.judging.blinding.system_names import LETTERS, plain_name, system_patterns
from judgekit.schema.media import MARKER
from judgekit.schema.patterns import AnyMatch, all_matches
from judgekit.schema.rules import Blinding

_KEY = re.compile(r"""(?ax)
    -----BEGIN[A-Z\ ]{1,20}PRIVATE\ KEY-----[A-Za-z0-9+/=\s]*+(?:-----END[A-Z\ ]{1,32}-----)?
  | (?<![\w-])(?:
        (?:sk-|[spr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|xai-|gsk_|AIza)
        (?=[\w-]{0,80}?(?:[0-9]|[A-Za-z]{20}))[\w-]{16,}+
      | hf_[A-Za-z0-9]{24,}+
      | A[KS]IA[A-Z0-9]{16}\b
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+
    )
  | (?i:bearer\ |(?:api[_\ -]?key|access[_\ -]?key|secret|token)["']?\ ?[:=]\ ?["']?)
    (?P<value>(?=[\w/+-]{0,40}?[0-9])[\w/+-]{20,}+)(?![(.]\w)
""")

_WORD_START = re.compile(rf"(?<![{LETTERS}_])\S")
_IN_A_WORD = re.compile(rf"[{LETTERS}_]")
_SHORTEST_COPY = 4  # a shorter value, such as 12, turns up elsewhere by chance
_TOKEN_CHARACTERS = f"{string.ascii_letters}{string.digits}_/+-".encode()
_AS_X = bytes.maketrans(_TOKEN_CHARACTERS, b"x" * len(_TOKEN_CHARACTERS))
_CODE = re.compile(r"(^```.*?(?:^```|\Z)|`[^`\n]{1,200}+`)", re.DOTALL | re.MULTILINE)
_RULE_HEADING_OR_QUOTE = re.compile(r"\n(?:[-*_]{3,}+ *+(?=\n|\Z)| {0,3}(?:#{1,6}|>) ++)")
_BULLET = re.compile(r"\n( {0,12})[*+] ")
# Not inside a word, and not around one with underscores: 2*3*4 and __init__ are content.
_EMPHASIS = re.compile(
    r"(?=[*_~])(?<![\w*])(?:(\*{1,3}|~~)(?=\S)([^*~\n]{1,500}+)(?<=\S)\1"
    r"|(_|__(?![a-z]{1,40}__))(?=\S)([^_\n]{1,500}+)(?<=\S)\3)(?![\w*])"
)


def _spans(matches: Iterable[AnyMatch]) -> Iterator[Span]:
    """A pattern's `value` group where it has one, and else the whole match."""
    for found in matches:
        group = "value" if found.groupdict().get("value") else 0
        if found[group]:
            yield Span(*found.span(group), found[group])


def _find_keys(text: str) -> Iterable[Span]:
    # Signs that cost a hundredth of the pattern, and that most texts lack.
    has_token = b"x" * 19 in text.encode(errors="replace").translate(_AS_X)
    may_hold_one = has_token or "eyJ" in text or "PRIVATE KEY" in text
    return _spans(_KEY.finditer(text)) if may_hold_one else ()


def _find_own(kind: str, pattern: str, text: str) -> list[Span]:
    """A rubric's pattern may be written for the text with its escapes, or without them."""
    where, reading = f'blinding pattern "{kind}"', unescaped(text)
    spans = reading.as_written(_spans(all_matches(pattern, reading.text, where)))
    if reading.text != text:
        ends = {span.end for span in spans}
        spans += [one for one in _spans(all_matches(pattern, text, where)) if one.end not in ends]
    return sorted(spans, key=lambda span: (span.start, -span.end))


def _find_copies(values: set[str], text: str) -> Iterator[Span]:
    heads = {value[:_SHORTEST_COPY] for value in values}
    lengths = sorted(set(map(len, values)), reverse=True)
    done = 0
    for start in (word.start() for word in _WORD_START.finditer(text)):
        if start < done or text[start : start + _SHORTEST_COPY] not in heads:
            continue
        for end in (start + length for length in lengths if start + length <= len(text)):
            if text[start:end] in values and not _IN_A_WORD.match(text, end):
                yield Span(start, end, text[start:end])
                done = end
                break


class _Placeholders:
    """Numbers one item's hidden values, so that equal values still compare as equal."""

    def __init__(self, texts: Iterable[str], masked: Counter[str]) -> None:
        self._texts = list(texts)
        self._masked = masked
        self._given: dict[tuple[str, str], str] = {}
        self._numbers: Counter[str] = Counter()
        self._taken: set[str] | None = None
        self._values: dict[str, set[str]] = {}

    def _give(self, kind: str, value: str) -> str:
        self._values.setdefault(kind, set()).add(value)
        self._masked[kind] += 1
        key = (kind, _canonical(kind, value))
        if key not in self._given:
            self._given[key] = self._next(kind)
        return self._given[key]

    def replace(self, kind: str, text: str, spans: Iterable[Span]) -> str:
        pieces, done = [], 0
        for start, end, value in spans:
            if end > done:
                pieces += [text[done:start], self._give(kind, value)]
                done = end
        return "".join([*pieces, text[done:]])

    def hide(self, kind: str, find: Callable[[str], Iterable[Span]], texts: list[str]) -> list[str]:
        """`find` reads each text without its escapes. What it leaves stays as it was written."""
        return [
            self.replace(kind, text, reading.as_written(find(reading.text)))
            for text, reading in zip(texts, map(unescaped, texts), strict=True)
        ]

    def hide_copies(self, kind: str, texts: list[str]) -> list[str]:
        """Hides the values found so far where they lack the words that the pattern needs."""
        values = {value for value in self._values.get(kind, ()) if len(value) >= _SHORTEST_COPY}
        return self.hide(kind, partial(_find_copies, values), texts) if values else texts

    def _next(self, kind: str) -> str:
        # An output that spells out a placeholder must not come to equal a hidden reference.
        if self._taken is None:
            self._taken = set(re.findall(r"\[[^\[\]]{1,80}_\d{1,9}\]", " ".join(self._texts)))
        while True:
            self._numbers[kind] += 1
            placeholder = f"[{kind.upper()}_{self._numbers[kind]}]"
            if placeholder not in self._taken:
                return placeholder


def _canonical(kind: str, value: str) -> str:
    if kind == "system":
        return plain_name(value)
    if kind == "key":
        return "".join(value.split())  # a private key is the same however its lines are wrapped
    return value.lower().replace("\u2019", "'") if kind == "email" else value


def blind(
    fields: Mapping[str, str], systems: Iterable[str], rules: Blinding, masked: Counter[str]
) -> dict[str, str]:
    """One item's fields as a judge may see them. Adds what was hidden to `masked`."""
    placeholders = _Placeholders(fields.values(), masked)
    names = system_patterns(systems, fields.values()) if "system" in rules.mask else []
    pieces = {}
    for name, text in fields.items():
        if rules.strip_markdown and name in ("output", "output_a", "output_b"):
            text = strip_markdown(text)
        pieces[name] = MARKER.split(text)  # an image's marker must stay whole
    prose = [text for own in pieces.values() for text in own[::2]]
    hidden = iter(_mask(prose, names, rules, placeholders))
    for own in pieces.values():
        own[::2] = [next(hidden) for _ in own[::2]]
    return {name: "".join(own) for name, own in pieces.items()}


def _mask(
    texts: list[str], names: list[str], rules: Blinding, placeholders: _Placeholders
) -> list[str]:
    for kind, own in sorted(rules.patterns.items()):
        texts = [placeholders.replace(kind, text, _find_own(kind, own, text)) for text in texts]
        texts = placeholders.hide_copies(kind, texts)
    for kind, find in (("key", _find_keys), ("email", find_emails)):
        if kind in rules.mask:
            texts = placeholders.hide_copies(kind, placeholders.hide(kind, find, texts))
    if "phone" in rules.mask:
        readings = [unescaped(text) for text in texts]
        found = find_phones([reading.text for reading in readings])
        texts = [
            placeholders.replace("phone", text, reading.as_written(spans))
            for text, reading, spans in zip(texts, readings, found, strict=True)
        ]
    if names:
        any_name = re.compile("|".join(names))
        texts = placeholders.hide("system", lambda text: _spans(any_name.finditer(text)), texts)
    return texts


def strip_markdown(text: str) -> str:
    """Drops headings, emphasis, rules and quote marks. Code, links and lists keep their content."""
    parts = _CODE.split(f"\n{text}")
    for place in range(0, len(parts), 2):
        prose = _BULLET.sub(r"\n\1- ", _RULE_HEADING_OR_QUOTE.sub("\n", parts[place]))
        for _ in range(2):  # italics may sit inside bold
            prose = _EMPHASIS.sub(lambda found: found[2] or found[4], prose)
        parts[place] = prose
    return "".join(parts)[1:]
