"""Sentences that validate, audit and score share."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from judgekit.commands import ANY_JUDGE, FRESH_VERDICTS
from judgekit.report.content.blocks import Step, Summary
from judgekit.report.content.text import money
from judgekit.schema.calling import Usage
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.phrases import listed
from judgekit.schema.results import Counts, Result

_FIGURE = re.compile(r"(?<![\w-])-?\d(?:[\d,.]*\d)?%?(?: \[[^]]*\])?(?: \(n=[\d,]+\))?")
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


def unanswered(counts: Counts) -> str:
    """The items without a label, by cause; empty where there are none."""
    causes = {
        "with too little evidence to judge (insufficient)": counts.insufficient,
        "with no readable verdict (invalid)": counts.invalid,
        "with no reply (error)": counts.error,
    }
    return listed(f"{size:,} {cause}" for cause, size in causes.items() if size)


def merged(warnings: Iterable[str], names: Collection[str]) -> Iterator[str]:
    """Warnings as `name: text` that differ only in figures are said once, with each figure."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for warning in dict.fromkeys(warnings):
        name, _, text = warning.partition(": ")
        if name in names or set(re.split(", | and | on ", name)) <= set(names):
            alike.setdefault(_FIGURE.sub("0", text), []).append((name, text))
        else:
            alike[f"whole {warning}"] = [("", warning)]
    for (name, text), *others in alike.values():
        same = listed([name, *(other for other, said in others if said == text)], len(names) + 1)
        rest = [f"{other}: {_differing(said, text)}" for other, said in others if said != text]
        likewise = f" Likewise {'; '.join(rest)}." if rest else ""
        yield f"{same}: {text}{likewise}" if name else text


def _differing(text: str, first: str) -> str:
    """From its first figure to the last that is not as in `first`."""
    own = list(_FIGURE.finditer(text))
    changed = [new for new, old in zip(own, _FIGURE.findall(first), strict=True) if new[0] != old]
    part, rest = text[own[0].start() : changed[-1].end()], text[changed[-1].end() :]
    return part + rest.partition(". ")[0].rstrip(".") if ". " in part else part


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
