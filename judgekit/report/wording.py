"""Sentences that validate, audit and score share."""

from collections.abc import Iterator, Mapping, Sequence

from judgekit.commands import ANY_JUDGE, FRESH_VERDICTS
from judgekit.report.blocks import Step, Summary
from judgekit.report.text import money, one_line
from judgekit.schema.calling import Usage
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.findings import Finding, HasFindings
from judgekit.schema.phrases import listed
from judgekit.schema.results import Counts, Result
from judgekit.schema.rubric import Criterion

CLEAR_BLOCKERS = "Clear what blocks it, and run the same command again."
_PLACEHOLDERS = {
    "--verdicts": (FRESH_VERDICTS, "a new file of the judge's verdicts"),
    "--judge": (ANY_JUDGE, "a model, such as openai/gpt-5.4-mini"),
    "--items": ("FILE", "a file of these items"),
}
_NO_RESULT = {
    "incomplete": "The run stopped before it reached a decision.",
    "refused": "Nothing was scored, because the certificate does not hold.",
    "drift": "The certificate no longer holds: an earlier audit found drift.",
}


def labels_of(labelled_by: LabelledBy | None) -> str:
    return "model-labelled references" if labelled_by == "model" else "human labels"


def labelled_word(labelled_by: LabelledBy) -> str:
    return "model-labelled" if labelled_by == "model" else "labelled"


def question_line(criterion: Criterion, several: bool) -> str:
    """What the judge is asked, in two rows at most. With `several` criteria it is named."""
    lead = f"Question on {criterion.name}:" if several else "Question:"
    line = one_line(f"{lead} {criterion.question or 'not stated (see --rubric).'}", 150)
    # A long one is cut after the question itself, not in the middle of its notes.
    return f"{line.rpartition('? ')[0]}? ..." if line.endswith("...") and "? " in line else line


def unanswered(counts: Counts) -> str:
    """The items without a label, by cause; empty where there are none."""
    causes = {
        "with too little evidence to judge (insufficient)": counts.insufficient,
        "with no readable verdict (invalid)": counts.invalid,
        "with no reply (error)": counts.error,
    }
    return listed(f"{size:,} {cause}" for cause, size in causes.items() if size)


def warning_lines(result: HasFindings) -> tuple[str, ...]:
    """The blockers, then the warnings. One that recurs for several subjects is said once."""
    alike: dict[object, list[Finding]] = {}
    for each in sorted(result.findings, key=lambda each: each.level != "blocks"):
        if each.level != "note":
            # Messages that differ are joined only where a figure says how.
            text = None if each.subject and "figure" in each.facts else each.message
            alike.setdefault((each.code, bool(each.subject), text), []).append(each)
    lines = []
    for first, *others in alike.values():
        by_message: dict[str, list[Finding]] = {}
        for each in (first, *others):
            by_message.setdefault(each.message, []).append(each)
        same, *differing = by_message.values()
        line = f"{_subjects(same)}: {first.message}" if first.subject else first.message
        rest = [f"{_subjects(group)}: {group[0].facts['figure']}" for group in differing]
        line = f"Blocks a pass. {line}" if first.level == "blocks" else line
        lines.append(f"{line} Likewise {'; '.join(rest)}." if rest else line)
    return tuple(lines)


def masked_note(masked: Mapping[str, int]) -> Iterator[str]:
    kinds = [f"{kind.replace('_', ' ')} {size:,}" for kind, size in masked.items() if size]
    if kinds:
        yield f"Masked in the text that the judge sees: {', '.join(kinds)}."


def cost_note(usage: Usage | None) -> Iterator[str]:
    if usage and usage.cost:
        yield f"The verdicts cost {money(usage.cost)}, of which this run paid {money(usage.paid)}."


def explained_step(text: str, command: str | None) -> Step:
    """A step that says what each placeholder in its command stands for."""
    for flag, (placeholder, meaning) in _PLACEHOLDERS.items():
        if f"{flag} {placeholder} " in f"{command} ":
            text += f" {placeholder} is {meaning}."
    return Step(text, command)


def resume_step(command: str | None = None) -> Step:
    return Step("Run the same command again: it resumes, and pays for no reply twice.", command)


def unfinished(result: Result, subject: str) -> Summary:
    """A run that was cut short or refused. Its reason says why, and what to do."""
    return Summary(
        decision=result.decision,
        subject=subject,
        headline=_NO_RESULT.get(result.decision, "No test could be run."),
        blocks=(result.reason,) if result.reason else (),
        warnings=result.warnings,
        steps=(resume_step(),) if result.decision == "incomplete" and not result.reason else (),
        notes=result.notes,
        limits=("Anything about the judge or the outputs: the run reached no result.",),
    )


def _subjects(findings: Sequence[Finding]) -> str:
    return listed((each.subject for each in findings), len(findings))
