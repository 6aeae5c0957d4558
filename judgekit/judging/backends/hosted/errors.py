"""What a failed call means.

litellm's exception classes mislead: a dead endpoint is a "500", and a 400 that quotes the words
"rate limit" is a "429". So this reads the status and the body that the server really sent.
"""

import json
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from judgekit.judging.backends.hosted.cost import BYTES_A_TOKEN
from judgekit.judging.backends.hosted.credentials import Access
from judgekit.judging.backends.hosted.parameters import SCHEMA, Parameters, optional
from judgekit.judging.backends.hosted.replies import BrokenOffError
from judgekit.schema.errors import InputError, ModelNotFoundError

Kind = Literal[
    "key",  # these four are the user's to fix
    "setting",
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
    """The one that was refused or, for a call rejected without a reason, may have been."""
    maybe_billed: bool = False
    """The model may have done the work, though no reply arrived."""

    def ends_run(self, access: Access) -> InputError | str | None:
        """Why no other call is worth making: an error if the user must change the command."""
        where, said = access.where, self.message.rstrip(".")
        match self.kind:
            case "key":
                return InputError(f"{where} refused access ({said}). {access.key_advice()}")
            case "model":
                advice = "Check the model's name, and the endpoint's path (often /v1)."
                return ModelNotFoundError(f"{where} was not found ({said}). {advice}")
            case "package":
                return InputError(f"{where} needs a package ({said}). Install it.")
            case "setting":
                advice = "Change it" if self.parameter == "max_tokens" else "Remove or change it"
                return InputError(
                    f"{where} refuses the judge's {self.parameter} ({said}). {advice} under "
                    "decoding, in a judge file."
                )
            case "quota":
                return f"{where} has no quota left ({said}). Add credit, or wait until it renews."
        return None


_WORDING: dict[Kind, str] = {
    # Before the rest, since these speak of schemas, contexts and sizes too.
    "transient": r"json_validate_failed|tool_use_failed|failed.generation|failed to generate json"
    r"|schema_enforcement_failed|context size has been exceeded|tokens per min",
    "quota": r"insufficient.(quota|credits?|balance|funds)|credit balance|billing.hard.limit"
    r"|(api usage|spend(ing)?) limit|(requests|tokens)\w* ?per.?day|per-day",
    "too_long": r"context.(length|window|size|limit)|(prompt|input) is too long|too many tokens"
    r"|maximum (number of tokens|model length|prompt length)|string.above.max.length",
    "content_filter": r"content.(filter|policy|management policy)|invalid_prompt"
    r"|(input|prompt|content|request|message)[\w ]{0,20} flagged",
    "key": r"(invalid|incorrect|missing|expired)[\w ]{0,20}api.?key"
    r"|api.?key (is |has )?(not valid|must be set|expired)|(missing|locate|default) credentials",
    "model": r"model.not.found|(invalid|unknown|unsupported) model|not a valid model"
    r"|model \S+ (is |was )?(not found|does not exist)|provider not provided"
    r"|model.decommissioned|model \S+ has been (decommissioned|deprecated|retired)",
}
_BY_STATUS: dict[int, Kind] = {401: "key", 402: "quota", 404: "model", 413: "too_long"}
_CONNECTION_ERRORS = {"ConnectError", "ConnectTimeout", "ConnectionTimeoutError"}
_SPELLINGS = {
    SCHEMA: r"response.format|output.format|schema|structured output|grammar|tool.choice"
    r"|support tools",
    "max_tokens": "max_completion_tokens",
    "logprobs": "logprobs",
    "think": r"\bthink(ing)?\b",
}
_CAP = r"max.?(completion|output|new)?.?tokens"

Says = Callable[[str], bool]


def classify(
    error: BaseException,
    answer: Mapping[str, Any],
    prompt: str,
    sent: Collection[str],
    parameters: Parameters,
) -> Fault:
    """`answer` is the body of any 200, and `sent` names parameters. The message may hold a key."""
    if isinstance(error, BrokenOffError):
        return Fault("transient", f"the server broke off its reply: {error}", maybe_billed=True)
    chain = list(_chain(error))
    names = {kind.__name__ for link in chain for kind in type(link).__mro__}
    status, body, headers = _error_within(answer) or _response(chain)
    cause = f"{type(chain[-1]).__name__}: {chain[-1]}".removesuffix(": ")

    def says(pattern: str) -> bool:
        return _says(body if status else cause, pattern, prompt)

    if not status and names & _CONNECTION_ERRORS:
        return Fault("unreachable", cause)
    if "ImportError" in names:
        return Fault("package", cause)
    if "UnsupportedParamsError" in names:  # litellm's own refusal, before anything is sent
        gist = re.split(r"\s*To drop", str(chain[-1]).rpartition("Error: ")[2])[0]
        return refusal(gist, _named(sent, says), parameters) or Fault("rejected", cause)
    if not status:
        kind = _kind(None, says)
        return Fault(kind, f"no usable reply; {cause}", maybe_billed=kind == "transient")
    fault = http_fault(status, body, headers, prompt)
    return _about_parameters(fault, status, says, len(prompt), sent, parameters) or fault


def http_fault(status: int, body: str, headers: Mapping[str, str], prompt: str = "") -> Fault:
    """What an error response means, parameters aside."""
    kind = _kind(status, lambda pattern: _says(body, pattern, prompt))
    message = f"HTTP {status}: {_gist(body)}"
    return Fault(kind, message, _retry_after(headers, body), maybe_billed=status == 504)


def _kind(status: int | None, says: Says) -> Kind:
    worded = next((kind for kind, pattern in _WORDING.items() if says(pattern)), None)
    if status in (429, 529):
        if says("request too large"):  # for the account's tokens a minute: waiting cannot help
            return "transient"
        return "quota" if says(_WORDING["quota"]) else "rate_limit"
    if status is None:
        return worded if worded in ("key", "model") else "transient"
    if status >= 500 or status in (408, 409, 425):
        return "too_long" if status == 500 and worded == "too_long" else "transient"
    if worded == "transient":
        return worded
    return _BY_STATUS.get(status) or worded or ("key" if status == 403 else "rejected")


def _about_parameters(
    fault: Fault, status: int, says: Says, size: int, sent: Collection[str], parameters: Parameters
) -> Fault | None:
    """The same fault, where its cause is a parameter and not the item or the server."""
    named, cap = _named(sent, says), Fault("setting", fault.message, parameter="max_tokens")
    if fault.kind == "too_long":
        # Both count against the context, and the larger is to blame.
        takes_most = parameters.judge.decoding.max_tokens > size / BYTES_A_TOKEN
        return cap if takes_most and says(_CAP) else None
    if fault.kind != "rejected":
        is_schema = (
            status in (404, 500, 501) and SCHEMA in named and not says(_WORDING["transient"])
        )
        return Fault("parameter", fault.message, parameter=SCHEMA) if is_schema else None
    if not named and says(_CAP):
        return cap
    if not named and SCHEMA in sent:
        return replace(fault, parameter=SCHEMA)
    return refusal(fault.message, named, parameters)


def _named(sent: Collection[str], says: Says) -> list[str]:
    return [name for name in optional(sent) if says(_SPELLINGS.get(name, rf"\b{name}\b"))]


def refusal(message: str, named: list[str], parameters: Parameters) -> Fault | None:
    """The fault for refused parameters. Of several, one that the user did not write is dropped."""
    if dropped := next(filter(parameters.is_ours, named), None):
        return Fault("parameter", message, parameter=dropped)
    return Fault("setting", message, parameter=named[0]) if named else None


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


def _error_within(answer: Mapping[str, Any]) -> tuple[int, str, Mapping[str, str]] | None:
    """OpenRouter answers 200 before it knows how the call will end."""
    match answer:
        case {"error": dict(error)} | {"choices": [{"error": dict(error)}, *_]}:
            code = str(error.get("code"))
            return int(code) if re.fullmatch(r"[45]\d\d", code) else 502, json.dumps(error), {}
    return None


def _gist(body: str) -> str:
    """The sentence inside a JSON error, where there is one."""
    try:
        found = json.loads(body)
    except ValueError:
        return body
    while isinstance(found, dict):
        found = found.get("error") or found.get("message") or found.get("detail")
    return found if isinstance(found, str) else body


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Seconds, from OpenAI's header, Gemini's body, or either form of the standard header."""
    number = r"\d+(?:\.\d+)?"
    if re.fullmatch(number, milliseconds := headers.get("retry-after-ms", "").strip()):
        return float(milliseconds) / 1000
    if delay := re.search(rf'"retryDelay"\s*:\s*"({number})s"', body):
        return float(delay[1])
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(number, value):
        return float(value)
    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0.0)
    except ValueError:
        return None
