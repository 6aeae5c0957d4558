"""Finds where a text gives away the system that wrote it."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

# Latin letters and digits only: Chinese puts no space between a name and the next word.
LETTERS = "A-Za-z0-9\u00c0-\u024f"

# Model names that are also people, animals or things.
_EVERYDAY = "claude|gemini|gemma|bard|llama|mistral|falcon|vicuna|alpaca|grok|phi|kimi|copilot"
_MODELS = rf"{_EVERYDAY}|chatgpt|gpt|mixtral|qwen|deepseek|chatglm|meta ai|bing chat|le chat"
_VERSION = (
    r"(?:[ -]?v?\d{1,4}(?:\.\d{1,2})?[a-z]?\b"
    r"|[ -](?:opus|sonnet|haiku|pro|flash|ultra|mini|turbo|large|instruct|chat|r1)\b){0,4}"
)
_MAKERS = (
    "anthropic|openai|google deepmind|google|deepmind|meta ai|meta|mistral ai|microsoft|xai"
    "|alibaba cloud|alibaba|deepseek|cohere|amazon|nvidia|ibm|moonshot ai|hugging face|lmsys"
)
_NAME = r"[A-Z][\w-]{1,30}+(?:\.\d{1,2})?(?: [A-Z0-9][\w-]{1,30}+){0,2}"
_OPENINGS = (
    "I am",
    "I'm",
    "I\u2019m",
    "I was",
    "i am",
    "i'm",
    "My name",
    "my name",
    "As ",
    "This is",
)
_INTRODUCTION = re.compile(
    rf"\b(?:(?i:i am|i['\u2019]m|i was|my name is)|(?P<aside>As|This is))(?: called| named)?"
    # OpenAI's
    rf"(?: (?P<owner>(?i:{_MAKERS}))['\u2019]s)?"
    # Claude 3 Opus (but not Claude Monet), or any name at all
    rf"(?: \*{{0,2}}(?:(?P<model>(?i:(?:{_MODELS}){_VERSION}))\b(?! [A-Z][a-z]|['\u2019]s)"
    rf"|(?P<name>(?!AI\b){_NAME}))\*{{0,2}})?"
    # , a large language model
    r"(?P<role>,?(?: (?:an?|the|your))?"
    r"(?: (?:helpful|friendly|large|conversational|advanced),?){0,3}"
    r" (?:AI|LLM|chatbot|artificial intelligence|language model|virtual assistant)\b"
    r"(?: (?:language|model|assistant|system|chatbot)){0,2}(?![ -](?:researcher|engineer)))?"
    rf"(?: (?:called|named) (?P<alias>{_NAME}))?"
    # made by Anthropic
    r"(?:,?(?: (?:and|that|which|I|was|an?|helpful|assistant|model)){0,4}"
    r" (?:(?P<made>made|created|developed|trained|built|designed) by|from|by)"
    r"(?: (?:the team|researchers) at)?"
    rf" \*{{0,2}}(?:(?P<maker>(?i:{_MAKERS}))\b|(?P<firm>{_NAME})))?"
    # and a maker that comes later in the sentence
    rf"(?:[^.!?\n]{{0,100}}? (?:by|from|at) (?P<later>(?i:{_MAKERS}))\b)?"
)
# What teams call the arms of an experiment. In a text, such a word is just a word.
_GENERIC = re.compile(
    r"[\W\d_]*|[a-z]{1,2}|base(line)?|new|old|control|treatment|candidate|current|previous|human"
    r"|default|test|prod(uction)?|staging|model|system|reference|gold|small|medium|large|ours"
    r"|before|after|first|second|left|right|good|bad|best|weak|strong|fast|slow|long|short|other"
    r"|main|latest|original|unknown|none|assistant|agent|bot|one|two|alpha|beta|terse|verbose"
)


def mask_systems(text: str, systems: Iterable[str], hide: Callable[[str], str]) -> str:
    """Replaces the item's own system names, and the names in a self-introduction."""
    pieces, position = [], 0
    for found in _introductions(text):
        for group in ("owner", "model", "name", "alias", "maker", "firm", "later"):
            if found.start(group) >= position:
                pieces += [text[position : found.start(group)], hide(found[group])]
                position = found.end(group)
    text = "".join(pieces) + text[position:]

    lowered = text.lower()
    for system in sorted(systems, key=len, reverse=True):
        for sign, pattern in _spellings(system):
            if sign in lowered:
                text = re.sub(pattern, lambda found: hide(found[0]), text)
    return text


def _introductions(text: str) -> list[re.Match[str]]:
    """Plain searches find where one may start, many times faster than the pattern would."""
    starts = []
    for opening in _OPENINGS:
        start = text.find(opening)
        while start >= 0:
            starts.append(start)
            start = text.find(opening, start + 1)
    found = (_INTRODUCTION.match(text, start) for start in sorted(starts))
    return [one for one in found if one and _speaks_as_a_model(one)]


def _speaks_as_a_model(found: re.Match[str]) -> bool:
    is_named = found["model"] and (not found["aside"] or _ends_clause(found))
    has_maker = found["made"] and found["maker"] and not found["aside"]
    return bool(is_named or has_maker or found["role"])


def _ends_clause(found: re.Match[str]) -> bool:
    """Tells "As Gemini, I think" from "As Gemini neared the dock"."""
    return found.string[found.end("model") : found.end("model") + 1] in ",.!*"


@lru_cache(maxsize=1024)
def _spellings(system: str) -> list[tuple[str, str]]:
    """Patterns for a name with and without its provider, each after a word that it must hold."""
    spellings = []
    for name in dict.fromkeys([system.lower(), system.lower().rsplit("/", 1)[-1]]):
        words = re.findall(r"[^\W_]+", name)
        if _GENERIC.fullmatch(name):
            continue
        if re.fullmatch(_EVERYDAY, name):
            pattern = rf"(?:{name.title()}|{name.upper()})(?! [A-Z][a-z])"
        else:
            # "model-a" must not match the "model a" of a sentence.
            gap = "[ _./:-]?" if min(map(len, words)) > 1 or re.search(r"\d", name) else "[_./:-]"
            pattern = rf"(?i:{re.escape(name)}|{gap.join(words)})"
        spellings.append((max(words, key=len), f"(?<![{LETTERS}]){pattern}(?![{LETTERS}])"))
    return spellings
