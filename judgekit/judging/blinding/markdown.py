"""Takes Markdown styling off a text, so that a judge cannot reward it."""

import re

_CODE = re.compile(r"(^```.*?(?:^```|\Z)|`[^`\n]{1,200}+`)", re.DOTALL | re.MULTILINE)
_RULE_HEADING_OR_QUOTE = re.compile(r"\n(?:[-*_]{3,}+ *+(?=\n|\Z)| {0,3}(?:#{1,6}|>) ++)")
_BULLET = re.compile(r"\n( {0,12})[*+] ")
# Not inside a word, and not around one with underscores: 2*3*4 and __init__ are content.
_EMPHASIS = re.compile(
    r"(?=[*_~])(?<![\w*])(?:(\*{1,3}|~~)(?=\S)([^*~\n]{1,500}+)(?<=\S)\1"
    r"|(_|__(?![a-z]{1,40}__))(?=\S)([^_\n]{1,500}+)(?<=\S)\3)(?![\w*])"
)


def strip_markdown(text: str) -> str:
    """Drops headings, emphasis, rules and quote marks. Code, links and lists keep their content."""
    parts = _CODE.split(f"\n{text}")
    for place in range(0, len(parts), 2):
        prose = _BULLET.sub(r"\n\1- ", _RULE_HEADING_OR_QUOTE.sub("\n", parts[place]))
        for _ in range(2):  # italics may sit inside bold
            prose = _EMPHASIS.sub(lambda found: found[2] or found[4], prose)
        parts[place] = prose
    return "".join(parts)[1:]
