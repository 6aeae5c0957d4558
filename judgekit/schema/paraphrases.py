"""What came of rewording the outputs or the question. The texts are in `paraphrases.jsonl`."""

from typing import Literal

from judgekit.schema.base import Model

Kind = Literal["output", "question"]
KINDS: tuple[Kind, ...] = ("output", "question")
EFFECTS: dict[Kind, str] = {
    "output": "output_paraphrase_effect",
    "question": "question_paraphrase_effect",
}
"""The key of each kind's diagnostic."""

Outcome = Literal[
    "reworded",
    "unchanged",
    "altered",
    "cut_off",
    "empty",
    "refused",
    "unreadable",
    "failed",
    "too_long",
    "not_prose",
    "masked",
]
REWORDED: Outcome = "reworded"
"""The only outcome that is shown to the judge."""


class ParaphraseProbe(Model):
    """One judge on one criterion, under one kind of paraphrase. Its effect is a diagnostic."""

    judge: str
    criterion: str
    kind: Kind
    paraphraser: str
    outcomes: dict[Outcome, int]
    """How many texts had each."""
    compared: int
    """Items with a readable verdict at first, on the repeat and after rewording."""
    changed: int
    changed_on_repeat: int
    """Of those compared: how many verdicts changed after rewording, and with no change at all."""
    unreadable: int
    """Items that are not compared, because one of the judge's three replies was invalid."""
