"""Reads the verdict of an object whose other entries break its JSON, as LaTeX or quotes do.

Nothing is repaired: the object must be whole, and its verdict must be the only one in the answer.
"""

import re

_KEY = r"""(?<!\\)["']{}["']\s*+:\s*+"""
_VERDICT_KEY = re.compile(_KEY.format("verdict"), re.IGNORECASE)
_EXPLANATION_KEY = re.compile(_KEY.format("(?:reasoning|explanation)"), re.IGNORECASE)
_ANY_KEY = _KEY.format(r"[\w -]{1,80}+")
_OPENING = re.compile(rf"\{{\s*+(?={_ANY_KEY})")
_VALUE = re.compile(
    rf"""(?:(["'])([^"'\n]{{0,200}}+)\1|([\w.+-]{{1,200}}+))\s*+(?=,?\s*+(?:\}}|{_ANY_KEY}))"""
)
_CLOSING = re.compile(rf"""(?:["'\]]|{_ANY_KEY}[\w.+-]++)[\s,]*+\Z""")
_CRITERION = re.compile(
    r"""["']([^"'\n]{1,200}+)["']\s*+:\s*+(?=\{\s*+["'](?:verdict|reasoning|explanation)["'])""",
    re.IGNORECASE,
)


def lone_verdict(answer: str) -> tuple[str, str | None] | None:
    """The verdict and the explanation, where the answer is one whole object with one verdict."""
    opening, end = _OPENING.search(answer), answer.rfind("}")
    keys = list(_VERDICT_KEY.finditer(answer))
    if not opening or len(keys) != 1 or len(_EXPLANATION_KEY.findall(answer)) > 1:
        return None
    value = _VALUE.match(answer, keys[0].end())
    if not value or not opening.end() <= keys[0].start() < end or '"' in answer[end:]:
        return None
    before, after = answer[opening.end() : keys[0].start()], answer[value.end() : end]
    starts_an_entry = not before or before.rstrip()[-1] in ",\"'"
    is_last = not after.strip(", \t\r\n")
    ends_whole = is_last or (not after.lstrip(", \t\r\n").startswith("}") and _ends_an_entry(after))
    if not (starts_an_entry and ends_whole) or _is_inside_an_object(before):
        return None
    return value[3] or value[2], _explanation(before) or _explanation(after)


def part_on(answer: str, criterion: str) -> str:
    """One criterion's object in an answer on several. Nothing, unless it is there just once."""
    heads = list(_CRITERION.finditer(answer))
    own = [place for place, head in enumerate(heads) if head[1].casefold() == criterion.casefold()]
    end = answer.rfind("}")
    if len(own) != 1 or not answer[:end].rstrip(", \t\r\n").endswith("}") or '"' in answer[end:]:
        return ""
    ends = [*(head.start() for head in heads[1:]), end]
    return answer[heads[own[0]].end() : ends[own[0]]]


def _ends_an_entry(text: str) -> bool:
    return bool(_CLOSING.search(text[-300:])) and not _is_inside_an_object(text)


def _is_inside_an_object(text: str) -> bool:
    """Whether it opens a quoted object and leaves it open, so that what follows may be quoted."""
    depth = 0
    for brace in re.finditer(r"""\{(\s*+\\?["']|\s*+\Z)?|\}""", text):
        if brace[0] == "}":
            depth = max(0, depth - 1)
        elif depth or brace[1] is not None:
            depth += 1
    return depth > 0


def _explanation(text: str) -> str | None:
    key = _EXPLANATION_KEY.search(text)
    return key and re.sub(r"""\A["']|["']\Z""", "", text[key.end() :].rstrip(", \t\r\n"))
