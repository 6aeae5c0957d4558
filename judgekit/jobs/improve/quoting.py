"""Whether guidelines repeat an item's text, in any script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Tibetan, Burmese, Khmer and kana: no spaces either, but several letters to a word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff"
_TOKEN = re.compile(rf"[{_HAN}{_UNSPACED}]|[^\W{_HAN}{_UNSPACED}]+")
_WORD = 8
_QUOTATION = 5 * _WORD
_WHOLE_TEXT = 3 * _WORD
"""A shorter text, such as "Yes" or "No idea", is an ordinary phrase."""
_LONGEST_WORD = 24

_Tokens = tuple[str, ...]


def quotes(guidelines: Iterable[str], texts: Iterable[str], known: str) -> bool:
    """Whether a guideline has five words' worth of a text, or all of it, that `known` lacks."""
    said, allowed = [_joined(_tokens(each)) for each in guidelines], _joined(_tokens(known))
    passages = (_joined(run) for text in texts for run in _passages(_tokens(text)))
    return any(any(run in each for each in said) and run not in allowed for run in passages)


def _tokens(text: str) -> _Tokens:
    # Vowel signs are no word characters, and would cut a word of Hindi into several.
    letters = unicodedata.normalize("NFKC", text).casefold()
    return tuple(_TOKEN.findall("".join(c for c in letters if unicodedata.category(c)[0] != "M")))


def _passages(tokens: _Tokens) -> Iterator[_Tokens]:
    """The shortest runs that are a quotation, and the whole of a text that is shorter."""
    weights = list(map(_weight, tokens))
    if _WHOLE_TEXT <= sum(weights) < _QUOTATION:
        yield tokens
    start = total = 0
    for end, weight in enumerate(weights, 1):
        total += weight
        while total >= _QUOTATION:
            yield tokens[start:end]
            total, start = total - weights[start], start + 1


def _weight(token: str) -> int:
    """In eighths of a word. One far longer than any word is a key or the like, and is quoted."""
    if len(token) > 1:
        return _WORD if len(token) <= _LONGEST_WORD else _QUOTATION
    return _weight_of_letter(token)


@cache
def _weight_of_letter(letter: str) -> int:
    if re.match(f"[{_HAN}]", letter):
        return 5
    return 3 if re.match(f"[{_UNSPACED}]", letter) else _WORD


def _joined(tokens: _Tokens) -> str:
    return f" {' '.join(tokens)} "
