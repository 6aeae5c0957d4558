"""Old items that the new release lacks: when they decide, and how they are retired."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from judgekit.commands import spell
from judgekit.jobs.score.releases.comparison import Compared, Terms, hard_case_change
from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.score.releases.sides import Sides
from judgekit.options import ScoreOptions
from judgekit.schema.base import digest
from judgekit.schema.choices import STANDARD_INPUT
from judgekit.schema.errors import name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count


@dataclass(frozen=True)
class Missing:
    """All that the new release lacks, whether items or whole systems."""

    items: tuple[tuple[str, str], ...]
    """The system, or nothing, and the id of each."""
    systems: tuple[str, ...]

    @classmethod
    def among(cls, compared: Sequence[Compared]) -> "Missing":
        items = {(each.system or "", id_) for each in compared for id_ in each.missing}
        systems = {each.system or "(no name)" for each in compared if each.is_gone}
        return cls(tuple(sorted(items)), tuple(sorted(systems)))

    def __bool__(self) -> bool:
        return bool(self.items or self.systems)

    @property
    def code(self) -> str:
        """Names just these, so that a `--retire` left in a script excuses no later crash."""
        return digest(repr((self.items, self.systems)))[:8]

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(id_ for _, id_ in self.items))

    def __str__(self) -> str:
        items = f"{count(len(self.ids), 'item')} ({name_some(self.ids, 3)})"
        systems = f"every output of {name_some(self.systems)}"
        return " and ".join(
            [*([items] if self.items else []), *([systems] if self.systems else [])]
        )


def retire(compared: Sequence[Compared], code: str | None) -> tuple[list[Compared], Missing]:
    """What is left to compare, and what was retired. The code must name all that is missing."""
    missing = Missing.among(compared)
    if code != missing.code or (missing.systems and new_systems(compared)):
        return list(compared), Missing((), ())
    return [each.present for each in compared if not each.is_gone], missing


def new_systems(compared: Sequence[Compared]) -> list[str]:
    new = (each.system for each in compared if each.sides is None and not each.is_gone)
    return [name or "(no name)" for name in dict.fromkeys(new)]


def judge_missing(
    compared: Sequence[Compared], changes: Sequence[Change], terms: Terms, options: ScoreOptions
) -> tuple[list[Finding], str | None]:
    """The finding on what is missing, and where it decides, the command to run once it is there."""
    missing = Missing.among(compared)
    if not missing:
        return [], None
    effects = {effect for each in compared for effect in _effects(each, changes, terms)}
    facts = {"items": len(missing.ids), "systems": list(missing.systems)}
    message = f"The new outputs lack {missing} that the old release had."
    if cut := max((each.sides.cut for each in compared if each.sides), default=0):
        message += (
            f" That counts {count(cut, 'chat')} ending before the reply that was judged then."
        )
    if terms.drops and missing.systems and (added := new_systems(compared)):
        # To retire the old name would let its successor through with no comparison.
        message += (
            f" {name_some(added)} may have taken its place: give the two one name in both files. "
            "If they are unrelated, save a baseline without the old system."
        )
        return [Finding.blocker("missing_items", message, **facts)], None
    if options.retire:
        message += f" --retire {options.retire} names others."
    if not effects or any(one.decision == "fail" and one.decides for one in changes):
        message += " Each counts at its worst."
        return [Finding.warning("missing_items", message, **facts)], None
    message += (
        " At their worst they keep the gate from passing. Generate them again, or if they were "
        f"dropped on purpose, add --retire {missing.code}."
    )
    finding = Finding.blocker if "blocks" in effects else Finding.warning
    # Without ITEMS the command reads standard input again.
    is_piped = isinstance(options.items, str | Path) and str(options.items) == STANDARD_INPUT
    # Never with --retire: a command that is pasted unread must not waive a crash.
    command = spell(replace(options, retire=None, items=None if is_piped else options.items))
    return [finding("missing_items", message, retire=missing.code, **facts)], command


def _effects(compared: Compared, changes: Sequence[Change], terms: Terms) -> Iterator[str]:
    """`decides` where the gate would pass without them; `blocks` where they outweigh its noise."""
    for category in terms.categories(compared.criterion):
        if compared.is_gone:
            yield "blocks"
        if compared.hard and compared.hard.missing.any():
            yield from ["blocks"] if hides_shown_drop(compared.hard, category, terms) else []
        if compared.sides is None or not compared.sides.missing.any():
            continue
        key = compared.criterion.name, category, compared.system
        change = next(one for one in changes if (one.criterion, one.category, one.system) == key)
        if change.decision != "inconclusive":
            continue
        if compared.sides.missing.all():
            yield "blocks"
            continue
        without = next(terms.measure(compared.sides.present, category))
        if not change.only_noise and (without.decision == "pass" or without.only_noise):
            yield "blocks"
        elif without.decision == "pass":
            yield "decides"


def hides_shown_drop(hard: Sides, category: str | None, terms: Terms) -> bool:
    """Whether the hard cases would show a drop, if those without a new verdict had the worst."""
    labels = hard.new.criterion.labels
    worst = hard.new.worst_code if category is None else int(labels[0] == category)
    lost = ~hard.new.answered & ~hard.new.rated & ~hard.identical
    new = replace(hard.new, verdict=np.where(lost, worst, hard.new.verdict))
    assumed = replace(hard, new=new, missing=np.zeros_like(hard.missing))
    return bool(lost.any()) and hard_case_change(assumed, category, terms).decision == "fail"
