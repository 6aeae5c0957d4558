"""Answers on the form of a labelling tool, whose export does not say what each question takes."""

from collections.abc import Iterable, Mapping, Sequence

from judgekit.data.columns import words_of
from judgekit.schema.label_words import is_label_word

_REMARKS = {
    *("note", "notes", "comment", "comments", "remark", "remarks", "feedback", "critique"),
    *("why", "reason", "reasons", "reasoning", "rationale", "explanation", "justification"),
}
_LONGEST_CHOICE = 100


def is_free_text(question: str, answers: Sequence[object]) -> bool:
    """Whether raters typed these answers. Choices are short, and they recur."""
    texts = [answer for answer in answers if isinstance(answer, str)]
    if len(texts) < len(answers) or all(map(is_label_word, texts)):
        return False
    if is_named_as_remark(question):
        return True
    distinct = set(texts)
    is_prose = 2 * sum(len(text.split()) > 2 for text in distinct) > len(distinct)
    return max(map(len, texts)) > _LONGEST_CHOICE or (is_prose and 2 * len(distinct) > len(texts))


def is_named_as_remark(question: str) -> bool:
    return not _REMARKS.isdisjoint(words_of(question.lower())[-1:])


def choices_label(choices: Iterable[str]) -> str:
    """Several ticked choices as one label, whatever the order in which they were ticked."""
    return ", ".join(sorted(choices))


def note_of(texts: Mapping[str, str]) -> str:
    """What a rater typed, as one note. Of several boxes, each is named."""
    filled = {name: text for name, text in texts.items() if text.strip()}
    return "\n".join(f"{n}: {text}" if len(filled) > 1 else text for n, text in filled.items())
