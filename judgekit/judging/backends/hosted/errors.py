"""What a failed call means.

litellm's exception classes mislead: a dead endpoint is a "500", and a 400 that quotes the words
"rate limit" is a "429". So this reads the status and the body that the server really sent.
"""

import json
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from judgekit.judging.backends.hosted.parameters import SCHEMA

Kind = Literal[
    "key",  # these three are the user's to mend
    "model",
    "package",
    "quota",  # ends the run
    "rate_limit",  # these four may pass
    "unreachable",
    "timeout",
    "transient",
    "parameter",  # may pass without that parameter
    "too_long",  # these three concern one item, and will not pass
    "content_filter",
    "rejected",
]


@dataclass(frozen=True)
class Fault:
    kind: Kind
    message: str
    retry_after: float | None = None
    parameter: str | None = None
    maybe_billed: bool = False
    """The model may have done the work, though no reply arrived."""


_WORDING: dict[Kind, str] = {
    "quota": r"insufficient.(quota|credits?|balance|funds)|credit balance|billing.hard.limit",
    "too_long": r"context.(length|window|size|limit)|(prompt|input) is too long|too many tokens"
    r"|maximum (number of tokens|model length|prompt length)|string.above.max.length",
    "content_filter": r"content.(filter|policy|management policy)|invalid_prompt"
    r"|(input|prompt|content|request|message)[\w ]{0,20} flagged",
    "key": r"(invalid|incorrect|missing)[\w ]{0,20}api.?key|api.?key (is )?(not valid|must be set)"
    r"|(missing|locate|default) credentials",
    "model": r"model.not.found|(invalid|unknown|unsupported) model|not a valid model"
    r"|model \S+ (is |was )?(not found|does not exist)|provider not provided",
}
_BY_STATUS: dict[int, Kind] = {401: "key", 402: "quota", 404: "model", 413: "too_long"}
_CONNECTION_ERRORS = {"ConnectError", "ConnectTimeout", "ConnectionTimeoutError"}
_SPELLINGS = {
    SCHEMA: r"response.format|schema|structured output|grammar|tool.choice",
    "max_tokens": "max_completion_tokens",
    "logprobs": "logprobs",
}


def classify(error: BaseException, prompt: str, parameters: Collection[str]) -> Fault:
    """`prompt` and `parameters` are what was sent. The fault's message may hold a key."""
    chain = list(_chain(error))
    names = {kind.__name__ for link in chain for kind in type(link).__mro__}
    status, body, headers = _response(chain)
    cause = f"{type(chain[-1]).__name__}: {chain[-1]}".removesuffix(": ")
    message = f"HTTP {status}: {_gist(body)}" if status else f"no usable reply; {cause}"

    def says(pattern: str) -> bool:
        return _says(body if status else cause, pattern, prompt)

    if not status and names & _CONNECTION_ERRORS:
        return Fault("unreachable", cause)
    if "ImportError" in names:
        return Fault("package", cause)
    refused = _refused(parameters, says)
    if "UnsupportedParamsError" in names:  # litellm's own refusal, before anything is sent
        return Fault("parameter" if refused else "rejected", cause, parameter=refused)
    kind = _kind(status, says)
    if kind == "rejected" and not refused and SCHEMA in parameters:
        refused = SCHEMA  # many servers refuse a schema without saying so
    if refused and (kind == "rejected" or (status in (404, 500, 501) and refused == SCHEMA)):
        return Fault("parameter", message, parameter=refused)
    billed = kind == "transient" and status in (None, 504)
    return Fault(kind, message, _retry_after(headers), maybe_billed=billed)


def _kind(status: int | None, says: Callable[[str], bool]) -> Kind:
    worded = next((kind for kind, pattern in _WORDING.items() if says(pattern)), None)
    if status == 429:
        if says("request too large"):  # for the account's tokens a minute: waiting cannot help
            return "transient"
        return "quota" if worded == "quota" else "rate_limit"
    if status is None:
        return worded if worded in ("key", "model") else "transient"
    if status >= 500 or status in (408, 409, 425):
        return "too_long" if status == 500 and worded == "too_long" else "transient"
    return _BY_STATUS.get(status) or worded or ("key" if status == 403 else "rejected")


def _refused(parameters: Collection[str], says: Callable[[str], bool]) -> str | None:
    optional = [p for p in parameters if p not in ("top_logprobs", "max_completion_tokens")]
    return next((p for p in optional if says(_SPELLINGS.get(p, rf"\b{p}\b"))), None)


def _says(message: str, pattern: str, prompt: str) -> bool:
    """Whether the server says it in its own words, rather than by quoting the prompt."""
    for match in re.finditer(pattern, message, re.IGNORECASE):
        before = message[max(match.start() - 12, 0) : match.end()]
        after = message[match.start() : match.end() + 12]
        contexts = {_letters(before), _letters(after)} - {_letters(match[0])}
        if not any(context in _letters(prompt) for context in contexts):
            return True
    return False


def _letters(text: str) -> str:
    """What survives being quoted in JSON."""
    return re.sub(r"\\+(u\w{4}|[nrt])|[^A-Za-z0-9]", "", text)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _response(chain: list[BaseException]) -> tuple[int | None, str, Mapping[str, str]]:
    """The status, body and headers of a real error response. litellm makes up others."""
    for link in reversed(chain):
        response: Any = getattr(link, "response", None)
        if response is not None and not type(link).__module__.startswith("litellm.exceptions"):
            with suppress(Exception):
                if response.status_code >= 300 and (response.text or response.headers):
                    return response.status_code, response.text, response.headers
    return None, "", {}


def _gist(body: str) -> str:
    """The sentence inside a JSON error, where there is one."""
    try:
        found = json.loads(body)
    except ValueError:
        return body
    while isinstance(found, dict):
        found = found.get("error") or found.get("message") or found.get("detail")
    return found if isinstance(found, str) else body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from either form of the header."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0.0)
    except ValueError:
        return None
