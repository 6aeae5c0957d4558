"""The words that people and tools use for labels."""

import re
import unicodedata
from typing import Any

from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import INSUFFICIENT

SCORE = r"[-+]?(?:[0-9]{1,20}(?:[.,][0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"


RESIDUE = 1e-7
"""A number this close to a whole one is that, but for floating point."""


def _table(**spellings: str) -> dict[str, str]:
    return {word: label for label, words in spellings.items() for word in words.split(", ")}


OPPOSITES = {"yes": "no", "true": "false", "1": "0", "no": "yes", "false": "true", "0": "1"}
"""The words that answer a question, and do not say which answer is the good one."""
AFFIRMING = ("yes", "true", "1")
_NEUTRAL = {word: word for word in OPPOSITES} | _table(
    yes="y", no="n", true="wahr, vrai", false="falsch, faux"
)
_SCALE_WORDS = {
    "binary": _table(**{"pass": "passed, correct", "fail": "failed, incorrect"})
    | {word: "pass" if usual in AFFIRMING else "fail" for word, usual in _NEUTRAL.items()},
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
_CAPTIONED = re.compile(r"(-?\d{1,3}) ?[-\u2013\u2014:.)=(] ?[^\W\d]\D*|[^\W\d]\D* \((-?\d{1,3})\)")
_ANY_SCALE_WORDS = {"pass", "fail", "a", "b", "tie"}.union(*_SCALE_WORDS.values())
_OTHER_WORDS = _table(
    insufficient=f"{INSUFFICIENT}, insufficient evidence, can't tell, cant tell, cannot tell",
    ambiguous="ambiguous",
    invalid="invalid",
    na="na, n/a, not applicable",
)


def plain_word(text: str) -> str:
    """One spelling for all that differ only in case, spacing, a full stop, or `4.0` for `4`.

    Floating point leaves 0.9999999999 where a metric means 1, so that is the whole number too.
    """
    text = unicodedata.normalize("NFKC", text).casefold()
    word = " ".join(text.replace("_", " ").replace("\u2019", "'").split()).removesuffix(".")
    if re.fullmatch(r"[-+]?\d{1,9}([.,]0+)?(e\+?0\d)?", word):
        return str(int(float(word.replace(",", "."))))
    if re.fullmatch(SCORE, word):
        number = float(word.replace(",", "."))
        return str(round(number)) if 0 < abs(number - round(number)) < RESIDUE else word
    return word


def neutral_word(text: str) -> str | None:
    """The usual spelling of a word such as `Y` or `1.0`, if it is one of `OPPOSITES`."""
    return _NEUTRAL.get(plain_word(text))


def captioned_point(text: str) -> str | None:
    """The number of a form's answer such as `3 - Good` or `Good (3)`."""
    found = _CAPTIONED.fullmatch(plain_word(text))
    return found and (found[1] or found[2])


def read_label(text: str, criterion: Criterion) -> str | None:
    """A label of the scale, `insufficient` or a word that sets the item aside; else `None`."""
    own = {plain_word(label): label for label in criterion.labels}
    said = {plain_word(word): label for word, label in criterion.words.items()}
    own |= said
    word = plain_word(text)
    if word not in own and word in _NEUTRAL:  # `y` means what `yes` is said to
        word = next((each for each in said if _NEUTRAL.get(each) == _NEUTRAL[word]), word)
    label = (_OTHER_WORDS | _SCALE_WORDS.get(criterion.kind, {}) | own).get(word)
    return label or (_label_of_pair(word) if criterion.kind == "pairwise" else None)


def _label_of_pair(word: str) -> str | None:
    return next((label for label, form in _OF_A_PAIR.items() if form.fullmatch(word)), None)


def read_score(text: str, criterion: Criterion) -> float | None:
    """A number in answer to a pass/fail question, unless the rubric makes it a word for a label."""
    if criterion.kind != "binary" or not re.fullmatch(SCORE, word := plain_word(text)):
        return None
    if word in map(plain_word, criterion.words):
        return None
    exact = text.strip() if re.fullmatch(SCORE, text.strip()) else word
    return float(without_residue(float(exact.replace(",", "."))))


def without_residue(scores: Any) -> Any:
    """A full score meets a threshold of 1, though it was divided by 1 + 1e-10."""
    return scores + (1 - scores) * (abs(scores - 1) < 1e-9)


def is_label_word(text: str) -> bool:
    """Whether this is a label of some usual scale: a known word, or a small whole number."""
    word = plain_word(text)
    is_known = word in _ANY_SCALE_WORDS or word in _OTHER_WORDS
    return is_known or bool(re.fullmatch(r"-?\d\d?", word) or _label_of_pair(word))


def own_word(label: str, yes: str | None) -> str:
    """A label as the files have it, where `pass` only stands for their word `yes`."""
    return {"pass": yes, "fail": OPPOSITES[yes]}.get(label, label) if yes else label
