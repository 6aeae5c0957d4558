"""What a loaded judge says of one item, and when that counts as a pass."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from judgekit.data.tidy.direction import passing_words
from judgekit.report.text import safe
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import STATUSES, Status

Label = str | int
Accept = Label | Iterable[Label] | Mapping[str, Label | Iterable[Label]] | None
"""The labels that pass; where a rubric has several criteria, by criterion."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """A judge's verdict on one item. True only for a pass.

    Where the rubric has several criteria, `verdict["name"]` is the verdict on one of them.
    """

    status: Status
    label: Label | None
    """`None` unless the status is `ok`. A whole number on an ordinal scale."""
    reasoning: str | None = None
    reason: str | None = None
    """Why the status is not `ok`."""
    unmeasured: str | None = None
    """Why the certificate says nothing of items like this one."""
    needs_review: bool = False
    """The item has `risk="high"`, which a judge alone never clears."""
    flipped: bool = False
    """The two orders of a pair disagreed, which makes a tie."""
    _criterion: Criterion | None = None
    _parts: Mapping[str, "Verdict"] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, parts: Sequence[Self]) -> Self:
        """Over all criteria: the worst status, and on pass/fail scales `pass` only if all pass."""
        if len(parts) == 1:
            return parts[0]
        named = {name: part for each in parts for name, part in each.criteria.items()}
        worst = max(parts, key=lambda part: STATUSES.index(part.status))
        labels = {part.label for part in parts}
        told = (f"{name}: {part.reasoning}" for name, part in named.items() if part.reasoning)
        return replace(
            worst,
            label=min(map(str, labels)) if labels <= {"fail", "pass"} else None,
            reasoning="\n".join(told) or None,
            flipped=any(part.flipped for part in parts),
            _criterion=None,
            _parts=named,
        )

    @property
    def criteria(self) -> Mapping[str, "Verdict"]:
        """The verdict on each criterion, by name."""
        return self._parts or {(self._criterion or Criterion()).name: self}

    def passed(self, accept: Accept = None) -> bool:
        """Whether the status is `ok` and the label is `pass`, or one of those in `accept`."""
        return not self._faults(accept)

    def assert_passed(self, accept: Accept = None) -> None:
        """Fail a test with the judge's reasoning. A pass outside the certified scope warns."""
        __tracebackhide__ = True  # so that pytest points at the caller's line
        if not self.passed(accept):
            raise AssertionError(self.explain(accept))
        for warning in self._scope_warning():
            warnings.warn(safe(warning), stacklevel=2)

    def explain(self, accept: Accept = None) -> str:
        """Why it did not pass, or else the judge's reasoning, with control codes spelt out."""
        told = self._faults(accept) or [self.reasoning or "The judge passed it."]
        return safe("\n".join([*told, *self._scope_warning()]))

    def __bool__(self) -> bool:
        return self.passed()

    def __getitem__(self, criterion: str) -> "Verdict":
        if criterion not in self.criteria:
            raise _no_criterion(criterion, self.criteria)
        return self.criteria[criterion]

    def __repr__(self) -> str:
        told = ("reason", "unmeasured", "needs_review", "flipped", "reasoning")
        names = ("status", "label", *(name for name in told if getattr(self, name)))
        return f"Verdict({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _faults(self, accept: Accept) -> list[str]:
        criteria = {name: part._criterion or Criterion() for name, part in self.criteria.items()}
        faults = []
        for name, wanted in accepted_labels(list(criteria.values()), accept).items():
            part = self.criteria[name]
            if part.status != "ok":
                why = f": {part.reason}" if part.reason else ""
                fault = f'The judge gave no label on "{name}" ({part.status}{why}).'
            elif str(part.label) not in wanted:
                needed = listed(wanted, word="or")
                fault = f'The judge says {part.label} on "{name}", not {needed}.'
            else:
                continue
            faults.append(f"{fault}\n{part.reasoning}" if part.reasoning else fault)
        if self.needs_review:
            faults.append("The item's risk is high, so a person must review it.")
        return faults

    def _scope_warning(self) -> list[str]:
        why = self.unmeasured
        return [f"The judge was not measured on items like this one: {why}."] if why else []


def chosen_criteria(rubric: Rubric, name: str | None) -> list[Criterion]:
    """The one of this name, or else all."""
    if chosen := [each for each in rubric.criteria if name in (None, each.name)]:
        return chosen
    raise _no_criterion(name, [each.name for each in rubric.criteria])


def accepted_labels(criteria: Sequence[Criterion], accept: Accept) -> dict[str, list[str]]:
    """The labels that pass, by criterion. Only a pass/fail scale has a default."""
    names = [criterion.name for criterion in criteria]
    by_name = accept if isinstance(accept, Mapping) else dict.fromkeys(names, accept)
    if unknown := [name for name in by_name if name not in names]:
        raise _no_criterion(unknown[0], names)
    accepted = {}
    for criterion in criteria:
        given, scale = by_name.get(criterion.name), ", ".join(criterion.labels)
        if given is None and criterion.kind == "binary" and criterion.better == "unknown":
            word = next(iter(passing_words(criterion)), "true")
            raise InputError(
                f'Nothing says which end of "{criterion.name}" is good: {word} was read as "pass". '
                f'If {word} is good, give accept="pass", and if it is bad, accept="fail". Or '
                "validate again with --scale."
            )
        if given is None and criterion.kind != "binary":
            best = criterion.labels[0 if criterion.better == "lower" else -1]
            example = f"[{best}]" if criterion.kind == "ordinal" else f'["{best}"]'
            if len(criteria) > 1:
                example = f'{{"{criterion.name}": {example}}}'
            raise InputError(
                f'"{criterion.name}" is not judged pass or fail, but {scale}. Say which labels '
                f"pass, as in accept={example}, which `passed` and `assert_passed` take."
            )
        if isinstance(given, str) or not isinstance(given, Iterable):
            given = ["pass" if given is None else given]
        wanted = [str(label) for label in given]
        if not wanted or not set(wanted) <= set(criterion.labels):
            raise InputError(f'accept: name some of the labels of "{criterion.name}" ({scale}).')
        accepted[criterion.name] = wanted
    return accepted


def _no_criterion(name: object, known: Iterable[str]) -> InputError:
    hint = did_you_mean(str(name), known) or f" It has {listed(known)}."
    return InputError(f'The rubric has no criterion "{name}".{hint}')
