"""Deterministic checks, which settle an item before any judge is asked."""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import NoReturn

from judgekit.schema.patterns import has_match
from judgekit.schema.rubric import Criterion
from judgekit.schema.rules import Precheck
from judgekit.schema.tables import TOOLS_CALLED

# Scripts that put no spaces between words have no word edges to look for.
_WORD_EDGE = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_NUMBER_BEFORE = re.compile(r"(?:\d[.,]|(?<!\w)-)\Z")
_NUMBER_AFTER = re.compile(r"[.,]\d")


def settle(criterion: Criterion, item: Mapping[str, str]) -> tuple[str, str] | None:
    """The label that the first applicable check gives, and a line that says why."""
    for place, check in enumerate(criterion.checks, start=1):
        if not all(item.get(name, "").strip() for name in check.fields if name != "output"):
            continue
        holds = _holds(check, item, f'pattern in check {place} of "{criterion.name}"')
        if holds == (check.when is not None):
            return check.label, f"Check {place}: {check.test} is {str(holds).lower()}."
    return None


def _holds(check: Precheck, item: Mapping[str, str], where: str) -> bool:
    if check.tools:
        called = {*json.loads(item[TOOLS_CALLED])} & {*check.tools}
        return called == {*check.tools} if check.test == "calls_all" else bool(called)
    output, reference = item["output"], item.get("reference", "")
    if check.test == "valid_json":
        return _is_json(output)
    if check.pattern:
        return has_match(check.pattern, output, where)
    text = _plain(output)
    if check.phrases:
        found = [_contains(text, _plain(phrase)) for phrase in check.phrases]
        return all(found) if check.test == "contains_all" else any(found)
    listed = reference.split(check.separator) if check.separator else [reference]
    answers = [answer for one in listed if (answer := _plain(one).removesuffix("."))]
    if check.test == "equals_reference":
        return text.removesuffix(".") in answers
    return any(_contains(text, answer) for answer in answers)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'").split())


def _contains(text: str, phrase: str) -> bool:
    """Whether the text has the phrase as whole words: "12" is not in "120", "3.12" or "-12"."""
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        end = start + len(phrase)
        before, after = text[max(0, start - 2) : start], text[end : end + 2]
        runs_on = (
            (_WORD_EDGE.match(phrase[0]) and _WORD_EDGE.match(before[-1:]))
            or (_WORD_EDGE.match(phrase[-1]) and _WORD_EDGE.match(after))
            or (phrase[0].isdigit() and _NUMBER_BEFORE.search(before))
            or (phrase[-1].isdigit() and _NUMBER_AFTER.match(after))
        )
        if not runs_on:
            return True
        start = text.find(phrase, start + 1)
    return False


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=_refuse, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
