"""The probability of each verdict, from the alternatives to the token that begins it."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from judgekit.judging.backends.protocol import Request

_VERDICT_FIELD = re.compile(r'(?<!\\)"verdict"\s*:\s*"?')
_PADDING = " \t\r\n\"'*.,}"


def offered_verdicts(request: Request) -> list[str]:
    """Empty for a request about several criteria, whose reply has no one verdict."""
    verdict = (request.schema or {}).get("properties", {}).get("verdict", {})
    return [str(word) for word in verdict.get("enum", request.choices)]


def verdict_probabilities(
    tokens: Sequence[Mapping[str, Any]], verdicts: Collection[str]
) -> dict[str, float] | None:
    """`None` unless the reply has one verdict, and its first token tells the verdicts apart."""
    text = "".join(token["token"] for token in tokens)
    starts = [match.end() for match in _VERDICT_FIELD.finditer(text)]
    if not starts and text.strip(_PADDING).casefold() in map(str.casefold, verdicts):
        starts = [len(text) - len(text.lstrip(_PADDING))]
    if len(starts) != 1:
        return None
    offset = starts[0]
    for token in tokens:
        if offset < len(token["token"]):
            return _share_out(token, verdicts)
        offset -= len(token["token"])
    return None


def _share_out(token: Mapping[str, Any], verdicts: Collection[str]) -> dict[str, float] | None:
    if not token.get("top_logprobs") or len(_begun_by(token["token"], verdicts)) != 1:
        return None
    mass = dict.fromkeys(verdicts, 0.0)
    for text, logprob in {
        t["token"]: t["logprob"] for t in [token, *token["top_logprobs"]]
    }.items():
        begun = _begun_by(text, verdicts)
        if len(begun) > 1:
            return None
        if begun:
            mass[begun[0]] += math.exp(min(logprob, 0.0))
    total = sum(mass.values())
    return {verdict: share / total for verdict, share in mass.items()} if total > 0 else None


def _begun_by(token: str, verdicts: Collection[str]) -> list[str]:
    start = token.strip(_PADDING + ":").casefold()
    return [verdict for verdict in verdicts if start and verdict.casefold().startswith(start)]
