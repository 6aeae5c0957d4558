"""Sentences that validate, audit and score share."""

from collections.abc import Iterator, Mapping

from judgekit.report.content.blocks import Step, Summary
from judgekit.report.content.text import money
from judgekit.schema.calling import Usage
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.phrases import listed
from judgekit.schema.results import Counts, Result

_NO_RESULT = {
    "incomplete": "The run stopped before it reached a decision.",
    "refused": "Nothing was scored, because the certificate does not hold.",
    "drift": "The certificate no longer holds: an earlier audit found drift.",
}


def labels_of(labelled_by: LabelledBy | None) -> str:
    return "model-labelled references" if labelled_by == "model" else "human labels"


def labelled_word(labelled_by: LabelledBy) -> str:
    return "model-labelled" if labelled_by == "model" else "labelled"


def unanswered(counts: Counts) -> str:
    """The items without a label, by cause; empty where there are none."""
    causes = {
        "with too little evidence to judge (insufficient)": counts.insufficient,
        "with no readable verdict (invalid)": counts.invalid,
        "with no reply (error)": counts.error,
    }
    return listed(f"{size:,} {cause}" for cause, size in causes.items() if size)


def masked_note(masked: Mapping[str, int]) -> Iterator[str]:
    kinds = [f"{kind.replace('_', ' ')} {size:,}" for kind, size in masked.items() if size]
    if kinds:
        yield f"Masked in the text that the judge sees: {', '.join(kinds)}."


def cost_note(usage: Usage | None) -> Iterator[str]:
    if usage and usage.cost:
        yield f"The verdicts cost {money(usage.cost)}, of which this run paid {money(usage.paid)}."


def unfinished(result: Result, subject: str) -> Summary:
    """A run that was cut short or refused. Its reason says why, and what to do."""
    resume = Step("Run the same command again: it resumes, and pays for no reply twice.")
    return Summary(
        decision=result.decision,
        subject=subject,
        headline=_NO_RESULT.get(result.decision, "No test could be run."),
        blocks=(result.reason,) if result.reason else (),
        warnings=result.warnings,
        steps=(resume,) if result.decision == "incomplete" and not result.reason else (),
        notes=result.notes,
        limits=("Anything about the judge or the outputs: the run reached no result.",),
    )
