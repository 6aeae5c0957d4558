"""How models mark their thinking within a reply."""

import re

MARKERS = (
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
"""Patterns for its start and its end, to be matched in any case."""
_OPENS, _CLOSES = (re.compile(rf"(?i){'|'.join(side)}") for side in zip(*MARKERS, strict=True))
# A chat template may hold the opening marker, and the log then has only this line.
_LONE_END = re.compile(r"(?m)^</think>\s*$")


def without_thinking(reply: str) -> str:
    """What follows the thinking that a reply begins with. A marker further on is only quoted."""
    while opening := _OPENS.match(text := reply.lstrip()):
        if not (end := _CLOSES.search(text, opening.end())):
            return reply if opening[0].isalpha() else ""  # a mere word, or it never answered
        reply = text[end.end() :].lstrip()
    if "</think>" in reply and (end := _LONE_END.search(reply)):
        before = reply[: end.start()]
        if not (_OPENS.search(before) or before.count("```") % 2):
            return reply[end.end() :].lstrip()
    return reply
