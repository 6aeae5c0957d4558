"""Finds who wrote a text: its systems' names, "I am Claude", "You are ChatGPT", a logged model."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from judgekit.judging.blinding.escapes import unescaped

EVERYDAY_MODELS = (
    "claude|gemini|gemma|bard|llama|mistral|falcon|vicuna|alpaca|grok|phi|kimi|copilot"
)
"""Model names that are also people, animals or things."""

_VERSION = (
    r"(?:[ \u2011-]?v?\d{1,4}(?:\.\d{1,2})?[a-z]?\b"
    r"|[ -](?:opus|sonnet|haiku|pro|flash|ultra|mini|turbo|large|instruct|chat|code|r1)\b){0,4}"
)
_MODEL = (
    rf"(?i:(?:{EVERYDAY_MODELS}|chatgpt|gpt|mixtral|qwen|deepseek|chatglm|meta ai|bing chat"
    rf"|le chat){_VERSION})\b"
)
_MAKER = (
    "(?i:anthropic|openai|google deepmind|google|deepmind|meta ai|meta|mistral ai|microsoft|xai"
    r"|alibaba cloud|alibaba|deepseek|cohere|amazon|nvidia|ibm|moonshot ai|hugging face|lmsys)\b"
)
_OWNED = rf"(?:{_MAKER}(?:['\u2019]s)? )?"
_ANY_NAME = r"(?!AI\b)[A-Z][\w-]{1,30}+(?:\.\d{1,2})?(?: (?!AI\b)[A-Z0-9][\w-]{1,30}+){0,2}"
_MADE = "(?:made|created|developed|trained|built|designed|powered)"
# "a large language model", but not "an AI researcher"
_ROLE = (
    rf"(?:an?|the|your|{_MAKER}['\u2019]s) (?:{_MAKER} )?"
    r"(?:(?:helpful|friendly|large|conversational|advanced|official),? ){0,3}"
    r"(?:AI|LLM|chatbot|artificial intelligence|language model|virtual assistant)"
    r"(?: (?:language|model|assistant|system|chatbot)){0,2}+"
    rf"(?= ?[^\w -]|$| (?:{_MADE}|by|from|at|called|named|based|and|that|which|with|here|I)\b)"
)
_WHO = (
    rf"\**(?:{_OWNED}{_MODEL}(?! [A-Z][a-z]|['\u2019]s)"  # Claude 3 Opus, but not Claude Monet
    rf"|(?:(?P<name>{_ANY_NAME})\**, )?{_ROLE}"
    rf"|(?:{_MADE} by|based on(?: the)?) (?:{_MAKER}|{_MODEL}))\**"
)
# "named Zorb, made by Acme": a name that is on no list counts only this close
_UNLISTED = (
    rf"(?:,? (?:called|named) \**(?P<alias>{_ANY_NAME})\**)?"
    rf"(?:,? (?:(?:that|which) was )?(?:{_MADE} by|from) \**(?P<firm>{_ANY_NAME}))?"
)
# The rest describes the speaker, until the sentence ends or turns to something else.
_TURN = rf"\b(?:I|my|me|it|there|but|so|not|cannot|can|to|if|about|and(?! {_MADE}| was))\b"
_DESCRIPTION = rf"(?:\.\d|(?!{_TURN})[^.!?:;\n]){{0,120}}+"
_INTRODUCTION = (  # compiled at first use, since that takes longer than importing the rest
    r"\b(?:(?i:i am|i['\u2019]m|i was|i have been|i['\u2019]ve been|my name(?: is|['\u2019]s))"
    r"(?: (?:just|only|actually|simply|called|named))?"
    rf"|This is(?= \**{_ANY_NAME}\**, {_ROLE})"
    # "As Gemini, I think", but neither "As Gemini neared the dock" nor "such as Gemini, "
    rf"|(?:As|(?<=, )as|(?<=but )as)(?= an? | \**{_OWNED}{_MODEL}\**,))"
    rf" {_WHO}{_UNLISTED}{_DESCRIPTION}"
)
# A system prompt goes on to name its subject, such as Amazon's refunds, so only a maker counts.
_CREDIT = (
    rf"(?:, {_MAKER}['\u2019]s"
    r"|(?:(?!\b(?:that|which|who|to|for|about)\b(?! was))[^.!?:;\n]){0,80}?"
    rf" (?:{_MADE} by|from|based on(?: the)?) \**(?:{_MAKER}|{_MODEL}))"
)
_ADDRESS = (
    r"\b(?i:you are|you['\u2019]re|you were|your name is|the assistant is)"
    rf"(?: (?:now|called|named))? {_WHO}{_UNLISTED}{_CREDIT}{{0,2}}"
)
_KNOWN_NAME = re.compile(rf"\b(?:{_MODEL}|(?=[A-Z]|xAI|anthropic|openai){_MAKER})")
_OPENINGS = {
    _INTRODUCTION: (
        *("I am", "I'", "I\u2019", "I was", "I have been", "i am", "i'm"),
        *("My name", "my name", "As ", "as ", "This is"),
    ),
    _ADDRESS: (
        *("You are", "you are", "YOU ARE", "You'", "you'", "You\u2019", "you\u2019", "You were"),
        *("Your name", "your name", "The assistant is"),
    ),
}
_MODEL_KEYS = ("model", "model_name", "model_id", "modelId", "modelVersion", "model_version")
# What stands beside a language model's name, and not beside a car's.
_LOGGED_KEYS = {
    *("messages", "contents", "input", "prompt", "instructions"),
    *("choices", "candidates", "output", "role", "usage", "finish_reason", "max_tokens"),
}


def introduced_names(text: str) -> list[str]:
    """The speaker's names and its maker's, as the text spells them."""
    names: list[str] = []
    for found in _introductions(text):
        names += [*filter(None, found.groups()), *_KNOWN_NAME.findall(found[0])]
    return names


def _introductions(text: str) -> Iterator[re.Match[str]]:
    """Plain searches find where one may start, many times faster than the pattern would."""
    for pattern, openings in _OPENINGS.items():
        for opening in openings:
            start = text.find(opening)
            while start >= 0:
                if found := re.compile(pattern).match(text, start):
                    yield found
                start = text.find(opening, start + 1)


def logged_models(text: str) -> Iterator[str]:
    """The models that a text names, where the whole of it is a logged request or response."""
    pending = [_structure(text)] if "model" in text and text.lstrip()[0] in "[{" else []
    for value in pending:
        if isinstance(value, dict) and value.keys() & _LOGGED_KEYS:
            names = (value.get(key) for key in _MODEL_KEYS)
            yield from (name for name in names if isinstance(name, str) and 0 < len(name) <= 200)
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


def _structure(text: str) -> object:
    """JSON, or what Python prints."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    unreadable = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*unreadable), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text.strip())
    return None


# Latin letters and digits only: Chinese puts no space between a name and the next word.
LETTERS = "A-Za-z0-9\u00c0-\u024f"

_NO_SURNAME = "(?! [A-Z][a-z])"  # Claude, but not Claude Monet
_MOST_INTRODUCED = 32  # keeps the time linear in the text's length
# These name a system only with a capital.
_EVERYDAY = re.compile(f"{EVERYDAY_MODELS}|opus|sonnet|haiku|nova|titan|palm|bloom|command|flash")
_NO_WORD = re.compile(  # names that mean the same in any case
    rf"(?!(?:meta|cohere|amazon)$){_MAKER}|claude|gemini|gemma|kimi|.*(?:\d|gpt).*"
    rf"|(?!(?:{EVERYDAY_MODELS})$){_MODEL}"
)
# What teams call the arms of an experiment. In a text, such a word is just a word.
_GENERIC = re.compile(
    r"v?[\W\d_]*|[a-z]{1,2}|base(line)?|new|old|control|treatment|candidate|current|previous|human"
    r"|default|test|prod(uction)?|staging|model|system|reference|gold|small|medium|large|ours"
    r"|before|after|first|second|left|right|good|bad|best|weak|strong|fast|slow|long|short|other"
    r"|main|latest|original|unknown|none|assistant|agent|bot|one|two|alpha|beta|terse|verbose"
    r"|concise|detailed|simple|search|support|chat"
)


def system_patterns(systems: Iterable[str], texts: Collection[str]) -> list[str]:
    """Patterns for the item's system names and those in any self-introduction, longest first.

    A name that one text introduces is hidden in all, so that it still equals the reference.
    """
    read = [unescaped(text).text for text in texts]
    introduced = dict.fromkeys(name for text in read for name in introduced_names(text))
    patterns = [(name, _as_introduced(name)) for name in list(introduced)[:_MOST_INTRODUCED]]
    logged = dict.fromkeys(name for text in texts for name in logged_models(text))
    named = [*systems, *list(logged)[:_MOST_INTRODUCED]]
    if own := [spelling for system in named for spelling in _spellings(system)]:
        lowered = " ".join(read).lower()
        patterns += [(name, pattern) for name, sign, pattern in own if sign in lowered]
    return [
        f"(?<![{LETTERS}]){pattern}(?![{LETTERS}])"
        for _, pattern in sorted(patterns, key=lambda named: -len(named[0]))
    ]


def plain_name(name: str) -> str:
    """The same for `claude-3-5` and `Claude 3.5`, and not for `Claude 35`."""
    return re.sub(r"(?<=\d) (?=\d)", ".", " ".join(_words(name.lower()))).replace(" ", "")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]{3,}+(?=\d)|[^\W_]+|\++", name)


def _as_introduced(name: str) -> str:
    lowered = name.lower()
    pattern = _any_spelling(lowered) if _NO_WORD.fullmatch(lowered) else _as_a_name(name)
    return pattern + (_NO_SURNAME if _EVERYDAY.fullmatch(lowered) else "")


def _as_a_name(word: str) -> str:
    """A name that is also a word: with a capital, or in any case if it is the whole answer."""
    capitals = "|".join(map(re.escape, dict.fromkeys([word, word.title(), word.upper()])))
    return rf"(?:{capitals}|\A(?i:{re.escape(word)})(?=\W{{0,3}}\Z))"


def _any_spelling(name: str) -> str:
    words = _words(name)
    # "model-a" must not match the "model a" of a sentence.
    is_distinct = min(map(len, words)) > 1 or re.search(r"\d", name)
    gap = "[ _./:\u2011-]?" if is_distinct else "[_./:\u2011-]"
    return rf"(?i:{re.escape(name)}|{gap.join(map(re.escape, words))})"


@lru_cache(maxsize=1024)
def _spellings(system: str) -> list[tuple[str, str, str]]:
    """A name with and without its provider, each with a word that it must hold and its pattern."""
    spellings = []
    for name in dict.fromkeys([system.lower(), system.lower().rsplit("/", 1)[-1]]):
        if not _GENERIC.fullmatch(name):
            is_everyday = _EVERYDAY.fullmatch(name)
            pattern = _as_introduced(name.title()) if is_everyday else _any_spelling(name)
            spellings.append((name, max(_words(name), key=len), pattern))
    return spellings
