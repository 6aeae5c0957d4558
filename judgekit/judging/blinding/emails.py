"""Finds e-mail addresses, and where they end in the prose around them.

Every repetition in a pattern here is bounded, so time is linear.
"""

import re
from collections.abc import Iterator

from judgekit.judging.blinding.escapes import Span
from judgekit.judging.blinding.system_names import LETTERS

_LABEL = rf"(?:[{LETTERS}-]{{1,63}}+\.)"
_NEXT_SENTENCE = r"(?<=[a-z]\.)(?!(?:Com|Org|Net|Edu|Gov|Uk|Au)\b)[A-Z][a-z]"  # shop.com.Thanks
_DOMAIN = re.compile(
    r"@(?!\dx\.|\d++\.\d)"  # not icon@2x.png or package@1.0.0-rc.final
    rf"{_LABEL}(?:{_LABEL}{{1,7}}(?!{_NEXT_SENTENCE}))?"
    r"[A-Za-z]{2,24}+(?!\(\))"  # nor W@x.transpose()
)
_LONGEST_NAME = 64
# Read backwards from the @, as far as an ellipsis, a dash or a quote that is not inside a word.
_NAME = re.compile(
    rf"(?:[{LETTERS}_%+]|\.(?!\.)|-(?!-)|(?<=[{LETTERS}])['\u2019](?=[{LETTERS}]))*+"
)
_CLOSING_QUOTE = re.compile(r"'(?!\w)")
_BEFORE_A_QUOTE = re.compile(r"[^']*+(?<!(?<![a-z])[od])'", re.IGNORECASE)  # not o'neil or d'arcy


def find_emails(text: str) -> Iterator[Span]:
    done = 0
    for domain in _DOMAIN.finditer(text):
        at, end = domain.span()
        backwards = _NAME.match(text[max(done, at - _LONGEST_NAME) : at][::-1])
        name = backwards[0][::-1] if backwards else ""
        # In b'ann@shop.com', the apostrophe opens what the next one closes.
        is_unopened = _CLOSING_QUOTE.match(text, end) and not text.endswith("'", 0, at - len(name))
        if is_unopened and (opening := _BEFORE_A_QUOTE.match(name)):
            name = name[opening.end() :]
        name = name.lstrip("_.-")  # italics or a bullet
        if name not in ("", "git"):
            yield Span(at - len(name), end, name + domain[0])
            done = end
