"""Hides who wrote a text, and personal data, and leaves ordinary content as it is.

Every repetition in a pattern here is bounded or cannot be entered twice, so time is linear.
"""

import re
import string
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

from judgekit.judging.blinding.system_names import LETTERS, system_patterns
from judgekit.schema.media import MARKER
from judgekit.schema.patterns import AnyMatch, replace_matches
from judgekit.schema.rules import Blinding

_KEY = r"""(?ax)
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
"""
_EMAIL = (
    rf"(?<![{LETTERS}_.%+-])(?!git@)[{LETTERS}_.%+-]{{1,64}}+"
    r"@(?!\dx\.|\d++\.\d)"  # not icon@2x.png or package@1.0.0-rc.final
    rf"(?:[{LETTERS}-]{{1,63}}+\.){{1,8}}[A-Za-z]{{2,24}}+(?!\(\))"  # nor W@x.transpose()
)
_TYPESET = "\u2011\u2013\u00a0\u202f"  # the hyphens and spaces that chat models like to write
_GAP = rf"[\ .{_TYPESET}-]"
_PHONE = rf"""(?ax)
    (?=[+(0-9])(?<![\w+/$€£-])(?<![0-9]\.)(?:
        \+[1-9](?![0-9]*+\.[0-9]++(?!\.[0-9]))(?:(?:{_GAP}|[()]){{0,2}}[0-9]){{9,14}}
      | (?!(?<=[0-9]\ )[0-9]{{3}}\ )  # not the end of a row of numbers
        (?:1{_GAP})?(?:\([0-9]{{3}}\){_GAP}?|[2-9][0-9]{{2}}{_GAP})[0-9]{{3}}{_GAP}[0-9]{{4}}
      | (?<![0-9]\ )\(?0[1-9][0-9]{{0,3}}\)?[\ -](?:[0-9]{{3,4}}[\ -][0-9]{{3,4}}|[0-9]{{6,8}})
      | 0[1-9](?:[\ .][0-9]{{2}}){{4}}
    )(?:(?=x[0-9])|(?!\w|[.,-][0-9]))
"""
_BUILT_IN = {"key": re.compile(_KEY), "email": re.compile(_EMAIL), "phone": re.compile(_PHONE)}

_TOKEN_CHARACTERS = f"{string.ascii_letters}{string.digits}_/+-".encode()
_AS_X = bytes.maketrans(_TOKEN_CHARACTERS, b"x" * len(_TOKEN_CHARACTERS))
_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_CODE = re.compile(r"(^```.*?(?:^```|\Z)|`[^`\n]{1,200}+`)", re.DOTALL | re.MULTILINE)
_RULE_HEADING_OR_QUOTE = re.compile(r"\n(?:[-*_]{3,}+ *+(?=\n|\Z)| {0,3}(?:#{1,6}|>) ++)")
_BULLET = re.compile(r"\n( {0,12})[*+] ")
# Not inside a word, and not around one with underscores: 2*3*4 and __init__ are content.
_EMPHASIS = re.compile(
    r"(?=[*_~])(?<![\w*])(?:(\*{1,3}|~~)(?=\S)([^*~\n]{1,500}+)(?<=\S)\1"
    r"|(_|__(?![a-z]{1,40}__))(?=\S)([^_\n]{1,500}+)(?<=\S)\3)(?![\w*])"
)


def _may_hold(text: str) -> dict[str, bool]:
    """Signs that cost a hundredth of the patterns, and that most texts lack."""
    encoded = text.encode(errors="replace")
    return {
        "key": b"x" * 19 in encoded.translate(_AS_X) or "eyJ" in text or "PRIVATE KEY" in text,
        "email": "@" in text,
        "phone": b"0" * 9 in encoded.translate(_AS_ZERO, delete=f" ().-{_TYPESET}".encode()),
    }


class _Placeholders:
    """Numbers one item's hidden values, so that equal values still compare as equal."""

    def __init__(self, texts: Iterable[str], masked: Counter[str]) -> None:
        self._texts = list(texts)
        self._masked = masked
        self._given: dict[tuple[str, str], str] = {}
        self._numbers: Counter[str] = Counter()
        self._taken: set[str] | None = None

    def _give(self, kind: str, value: str) -> str:
        self._masked[kind] += 1
        key = (kind, _canonical(kind, value))
        if key not in self._given:
            self._given[key] = self._next(kind)
        return self._given[key]

    def replace(self, kind: str, found: AnyMatch) -> str:
        """Hides a pattern's `value` group where it has one, and else the whole match."""
        group = "value" if found.groupdict().get("value") else 0
        if not found[group]:
            return ""
        before, after = found.start(group) - found.start(), found.end(group) - found.start()
        return found[0][:before] + self._give(kind, found[group]) + found[0][after:]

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
    if kind == "phone":
        return re.sub(r"\D", "", value)[-10:]  # with or without the country's code
    if kind == "system":
        return re.sub(r"[\W_]", "", value.casefold())
    return value.casefold() if kind == "email" else value


def blind(
    fields: Mapping[str, str], systems: Iterable[str], rules: Blinding, masked: Counter[str]
) -> dict[str, str]:
    """One item's fields as a judge may see them. Adds what was hidden to `masked`."""
    placeholders = _Placeholders(fields.values(), masked)
    names = system_patterns(systems, fields.values()) if "system" in rules.mask else []
    blinded = {}
    for name, text in fields.items():
        if rules.strip_markdown and name in ("output", "output_a", "output_b"):
            text = strip_markdown(text)
        pieces = MARKER.split(text)  # an image's marker must stay whole
        pieces[::2] = [_mask(piece, names, rules, placeholders) for piece in pieces[::2]]
        blinded[name] = "".join(pieces)
    return blinded


def _mask(text: str, names: list[str], rules: Blinding, placeholders: _Placeholders) -> str:
    for kind, own in sorted(rules.patterns.items()):
        where = f'blinding pattern "{kind}"'
        text = replace_matches(own, partial(placeholders.replace, kind), text, where)
    for kind, is_possible in _may_hold(text).items():
        if is_possible and kind in rules.mask:
            text = _BUILT_IN[kind].sub(partial(placeholders.replace, kind), text)
    return re.sub("|".join(names), partial(placeholders.replace, "system"), text) if names else text


def strip_markdown(text: str) -> str:
    """Drops headings, emphasis, rules and quote marks. Code, links and lists keep their content."""
    parts = _CODE.split(f"\n{text}")
    for place in range(0, len(parts), 2):
        prose = _BULLET.sub(r"\n\1- ", _RULE_HEADING_OR_QUOTE.sub("\n", parts[place]))
        for _ in range(2):  # italics may sit inside bold
            prose = _EMPHASIS.sub(lambda found: found[2] or found[4], prose)
        parts[place] = prose
    return "".join(parts)[1:]
