"""Finds where a text gives away the system that wrote it."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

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
_INTRODUCTION = re.compile(
    rf"""(?=[IiMmAT])\b
    (?: (?i:i\ am|i['\u2019]m|i\ was|my\ name\ is|my\ name['\u2019]s) | (?P<aside>As|This\ is) )
    (?:\ called|\ named)?
    (?:\ (?P<owner>(?i:{_MAKERS.replace(" ", "[ ]")}))['\u2019]s)?
    (?:\ \*{{0,2}}
        (?: (?P<model>(?i:(?:{_MODELS})(?:{_VERSION})))\b(?!\ [A-Z][a-z]|['\u2019]s)
          | (?P<name>{_NAME}) )
        \*{{0,2}} )?
    (?P<role>,?(?:\ (?:an?|the|your))?(?:\ [a-z-]{{2,16}},?){{0,3}}?
        \ (?:AI|LLM|chatbot|artificial\ intelligence|language\ model|virtual\ assistant)\b
        (?:\ (?:language|model|assistant|system|chatbot)){{0,2}} )?
    (?: ,?(?:\ (?:and|that|which|I|was|an?|helpful|assistant|model)){{0,4}}
        \ (?: (?P<made>made|created|developed|trained|built|designed)\ (?:by|at) | from | by )
        (?:\ (?:the\ team|researchers)\ at)?
        \ \*{{0,2}}(?: (?P<maker>(?i:{_MAKERS.replace(" ", "[ ]")}))\b | (?P<firm>{_NAME}) ) )?
    """.replace(_MODELS, _MODELS.replace(" ", "[ ]")).replace(_NAME, _NAME.replace(" ", "[ ]")),
    re.VERBOSE,
)
# What teams call the arms of an experiment. In a text, such a word is just a word.
_GENERIC = re.compile(
    r"[\W\d_]*|[a-z]{1,2}|base(line)?|new|old|control|treatment|candidate|current|previous|human"
    r"|default|test|prod(uction)?|staging|model|system|reference|gold|small|medium|large|ours"
    r"|before|after|first|second|left|right|good|bad|best|weak|strong|fast|slow|long|short|other"
    r"|main|latest|original|unknown|none|assistant|agent|bot|one|two"
)


def mask_systems(text: str, systems: Iterable[str], hide: Callable[[str], str]) -> str:
    """Replaces the item's own system names, and the names in a self-introduction."""
    text = _INTRODUCTION.sub(lambda found: _mask_introduction(found, hide), text)
    lowered = text.lower()
    for system in sorted(systems, key=len, reverse=True):
        for sign, pattern in _spellings(system):
            if sign in lowered:
                text = re.sub(pattern, lambda found: hide(found[0]), text)
    return text


def _mask_introduction(found: re.Match[str], hide: Callable[[str], str]) -> str:
    is_named = found["model"] and (not found["aside"] or _ends_clause(found))
    if not (is_named or found["role"] or (found["made"] and found["maker"] and not found["aside"])):
        return found[0]
    pieces, position = [], found.start()
    for group in ("owner", "model", "name", "maker", "firm"):
        if found[group]:
            pieces += [found.string[position : found.start(group)], hide(found[group])]
            position = found.end(group)
    return "".join(pieces) + found.string[position : found.end()]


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
            pattern = rf"\b(?:{name.title()}|{name.upper()})\b(?! [A-Z][a-z])"
        else:
            # "model-a" must not match the "model a" of a sentence.
            gap = "[ _./:-]?" if min(map(len, words)) > 1 or re.search(r"\d", name) else "[_./:-]"
            pattern = rf"(?i)(?<![^\W_])(?:{re.escape(name)}|{gap.join(words)})(?![^\W_])"
        spellings.append((max(words, key=len), pattern))
    return spellings
