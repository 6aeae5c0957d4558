"""The markers with which models set their thinking apart from their answer."""

import re
from functools import lru_cache

_MARKERS = (
    (r"<(?:\w{1,12}:)?think(?:ing)?>", r"</(?:\w{1,12}:)?think(?:ing)?>"),
    (
        r"<\|channel\|>\s*(?:analysis|commentary)",
        r"<\|channel\|>\s*final[^\n{]{0,40}?<\|message\|>",
    ),
    (r"(?-i:\Aanalysis(?=[A-Z]))", "assistantfinal"),  # gpt-oss again, its special tokens stripped
    (r"(?-i:\[THINK\])", r"(?-i:\[/THINK\])"),  # Magistral
    (r"<\|channel>\s*thought", r"<channel\|>"),  # Gemma
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),  # Kimi
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
)
_PLAIN_TAG = re.compile(r"\s*+<(thought|reasoning)>", re.IGNORECASE)

END_TOKEN = re.compile(r"(?:<\|(?:return|end|END_RESPONSE|end_of_solution)\|>|<turn\|>)\s*\Z")


def thinking_markers(reply: str, prompt: str) -> str:
    """A pattern with the groups `opens` and `closes`, to be matched in any case.

    A closing marker counts alone too, since a chat template may hold the opening one. A plain tag
    such as `<reasoning>` marks thinking only where it opens a reply and was not asked for.
    """
    opening = _PLAIN_TAG.match(reply)
    is_unasked = opening and opening[0].strip().lower() not in prompt.lower()
    return _either(opening[1].lower() if opening and is_unasked else None)


@lru_cache
def _either(tag: str | None) -> str:
    markers = [*_MARKERS, *([(rf"\A\s*<{tag}>", f"</{tag}>")] if tag else [])]
    opens, closes = ("|".join(side) for side in zip(*markers, strict=True))
    return f"(?P<opens>{opens})|(?P<closes>{closes})"
