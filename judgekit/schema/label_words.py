"""The words that people and tools use for labels."""

import re
import unicodedata

from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import INSUFFICIENT

SCORE = r"[-+]?(?:[0-9]{1,20}(?:[.,][0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"


def _table(**spellings: str) -> dict[str, str]:
    return {word: label for label, words in spellings.items() for word in words.split(", ")}


_SCALE_WORDS = {
    "binary": _table(
        **{
            "pass": "passed, yes, y, true, 1, correct, wahr, vrai",
            "fail": "failed, no, n, false, 0, incorrect, falsch, faux",
        }
    ),
    "pairwise": _table(
        a="model a, output a, response a, answer a, assistant a, a is better, a wins",
        b="model b, output b, response b, answer b, assistant b, b is better, b wins",
        tie="draw, equal, same, tied",
    ),
}
# As arenas write a pair's label: `A>>B`, `[[B>A]]`, `A=B`, `tie (both bad)`.
_OF_A_PAIR = {
    "a": re.compile(r"\[*(a ?>+ ?b|b ?<+ ?a)\]*"),
    "b": re.compile(r"\[*(b ?>+ ?a|a ?<+ ?b)\]*"),
    "tie": re.compile(
        r"\[*(a ?[=~≈]+ ?b|b ?[=~≈]+ ?a)\]*|tie ?\([^()]*\)|(tie,? )?both ?(bad|good)"
    ),
}
_ANY_SCALE_WORDS = {"pass", "fail", "a", "b", "tie"}.union(*_SCALE_WORDS.values())
_OTHER_WORDS = _table(
    insufficient=f"{INSUFFICIENT}, insufficient evidence, can't tell, cant tell, cannot tell",
    ambiguous="ambiguous",
    invalid="invalid",
    na="na, n/a, not applicable",
)


def plain_word(text: str) -> str:
    """One spelling for all that differ only in case, spacing, a full stop, or `4.0` for `4`."""
    text = unicodedata.normalize("NFKC", text).casefold()
    word = " ".join(text.replace("_", " ").replace("\u2019", "'").split()).removesuffix(".")
    if re.fullmatch(r"[-+]?\d{1,9}([.,]0+)?(e\+?0\d)?", word):
        return str(int(float(word.replace(",", "."))))
    return word


def read_label(text: str, criterion: Criterion) -> str | None:
    """A label of the scale, `insufficient` or a word that sets the item aside; else `None`."""
    own = {plain_word(label): label for label in criterion.labels}
    own |= {plain_word(word): label for word, label in criterion.words.items()}
    word = plain_word(text)
    label = (_OTHER_WORDS | _SCALE_WORDS.get(criterion.kind, {}) | own).get(word)
    return label or (_label_of_pair(word) if criterion.kind == "pairwise" else None)


def _label_of_pair(word: str) -> str | None:
    return next((label for label, form in _OF_A_PAIR.items() if form.fullmatch(word)), None)


def read_score(text: str, criterion: Criterion) -> float | None:
    """A number in answer to a pass/fail question, unless the rubric makes it a word for a label."""
    if criterion.kind != "binary" or not re.fullmatch(SCORE, word := plain_word(text)):
        return None
    return None if word in map(plain_word, criterion.words) else float(word.replace(",", "."))


def is_label_word(text: str) -> bool:
    """Whether this is a label of some usual scale: a known word, or a small whole number."""
    word = plain_word(text)
    is_known = word in _ANY_SCALE_WORDS or word in _OTHER_WORDS
    return is_known or bool(re.fullmatch(r"-?\d\d?", word) or _label_of_pair(word))
