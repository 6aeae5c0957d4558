"""The patterns that find the names of an item's systems in its texts."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from judgekit.judging.introductions import EVERYDAY_MODELS, introduced_names

# Latin letters and digits only: Chinese puts no space between a name and the next word.
LETTERS = "A-Za-z0-9\u00c0-\u024f"

_NO_SURNAME = "(?! [A-Z][a-z])"  # Claude, but not Claude Monet
_MOST_INTRODUCED = 32  # keeps the time linear in the text's length
# These name a system only with a capital.
_EVERYDAY = re.compile(f"{EVERYDAY_MODELS}|opus|sonnet|haiku|nova|titan|palm|bloom|command|flash")
# What teams call the arms of an experiment. In a text, such a word is just a word.
_GENERIC = re.compile(
    r"v?[\W\d_]*|[a-z]{1,2}|base(line)?|new|old|control|treatment|candidate|current|previous|human"
    r"|default|test|prod(uction)?|staging|model|system|reference|gold|small|medium|large|ours"
    r"|before|after|first|second|left|right|good|bad|best|weak|strong|fast|slow|long|short|other"
    r"|main|latest|original|unknown|none|assistant|agent|bot|one|two|alpha|beta|terse|verbose"
    r"|concise|detailed|simple|search|support|chat"
)


def system_patterns(systems: Iterable[str], texts: Collection[str]) -> list[str]:
    """For the item's own system names, and the names in any self-introduction; longest first.

    A name that one text introduces is hidden in all, so that it still equals the reference.
    """
    introduced = dict.fromkeys(name for text in texts for name in introduced_names(text))
    patterns = [(name, _as_introduced(name)) for name in list(introduced)[:_MOST_INTRODUCED]]
    if own := [spelling for system in systems for spelling in _spellings(system)]:
        lowered = " ".join(texts).lower()
        patterns += [(name, pattern) for name, sign, pattern in own if sign in lowered]
    return [
        f"(?<![{LETTERS}]){pattern}(?![{LETTERS}])"
        for _, pattern in sorted(patterns, key=lambda named: -len(named[0]))
    ]


def _as_introduced(name: str) -> str:
    return re.escape(name) + (_NO_SURNAME if _EVERYDAY.fullmatch(name.lower()) else "")


@lru_cache(maxsize=1024)
def _spellings(system: str) -> list[tuple[str, str, str]]:
    """A name with and without its provider, each with a word that it must hold and its pattern."""
    spellings = []
    for name in dict.fromkeys([system.lower(), system.lower().rsplit("/", 1)[-1]]):
        words = re.findall(r"[^\W_]+", name)
        if _GENERIC.fullmatch(name):
            continue
        if _EVERYDAY.fullmatch(name):
            pattern = f"(?:{name.title()}|{name.upper()}){_NO_SURNAME}"
        else:
            # "model-a" must not match the "model a" of a sentence.
            gap = "[ _./:-]?" if min(map(len, words)) > 1 or re.search(r"\d", name) else "[_./:-]"
            pattern = rf"(?i:{re.escape(name)}|{gap.join(words)})"
        spellings.append((name, max(words, key=len), pattern))
    return spellings
