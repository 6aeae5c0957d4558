"""A rubric: what the judge sees, what it is asked, and what it must achieve."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from judgekit.schema.base import Settings, digest, updated
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.estimate import Estimate
from judgekit.schema.gate import Gate
from judgekit.schema.pass_mark import PassMark
from judgekit.schema.rules import Blinding, Precheck, Regex, Text
from judgekit.schema.tables import (
    CALL_COLUMNS,
    DEFAULT_CRITERION,
    INSUFFICIENT,
    LABEL_COLUMNS,
    SET_ASIDE,
    SPECIAL_COLUMNS,
    SYSTEM_COLUMNS,
    TEXT_COLUMNS,
    TRACE_COLUMNS,
)
from judgekit.schema.templating import CRITERION_VARIABLES, variables

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray

    Floats = NDArray[float64]

ScaleKind = Literal["binary", "categorical", "ordinal", "pairwise"]
Direction = Literal["higher", "lower", "unknown"]
Side = Literal["human", "judge"]

_SPELT_OUT = {("fail", "pass"): "binary", ("a", "b", "tie"): "pairwise"}
_RESERVED_LABELS = {INSUFFICIENT, *SET_ASIDE, "insufficient evidence"}
_HIDDEN_COLUMNS = {*CALL_COLUMNS, *LABEL_COLUMNS, *SYSTEM_COLUMNS, *SPECIAL_COLUMNS, "verdict"}
_HIDDEN_COLUMNS -= {*TRACE_COLUMNS}  # a rubric may ask for these by name
_LONGEST_PART = 38
Scores = TypeVar("Scores", float, "Floats")
_LABEL_COLUMN = re.compile(r"(human|judge)(_.*|\d*)")


class Criterion(Settings):
    """One question, and the scale on which it is answered."""

    name: Text = DEFAULT_CRITERION
    question: str = ""
    reworded_from: tuple[str, ...] = ()
    """Earlier wordings that asked the same, so that the labels given under them still count."""
    scale: Literal["binary", "pairwise"] | tuple[str, ...] | dict[int, str] = "binary"
    words: dict[str, str] = {}
    """The team's own words for labels, such as `{good: pass}`."""
    checks: tuple[Precheck, ...] = ()
    """The first that applies settles an item."""
    better: Direction = "higher"
    """Which end of the scale is good. Only an inferred scale leaves it unknown."""
    verdicts: Literal["as given", "reversed"] = "as given"
    """Whether files of verdicts use the scale the other way round than the raters do."""
    pass_words: dict[Side, tuple[str, ...]] = {}
    """Without a rubric: which of yes, no, true, false, 1 and 0 were read as a pass."""

    @property
    def kind(self) -> ScaleKind:
        if isinstance(self.scale, str):
            return self.scale
        return "ordinal" if isinstance(self.scale, dict) else "categorical"

    @property
    def labels(self) -> tuple[str, ...]:
        """Every label; from low to high where the scale has an order."""
        if isinstance(self.scale, dict):
            return tuple(str(point) for point in sorted(self.scale))
        if isinstance(self.scale, tuple):
            return self.scale
        return ("fail", "pass") if self.scale == "binary" else ("b", "tie", "a")

    @property
    def values(self) -> tuple[float, ...] | None:
        """What each label is worth in a score (for pairs: to `a`). Categories have no worth."""
        if self.kind == "ordinal":
            return tuple(float(label) for label in self.labels)
        return {"binary": (0.0, 1.0), "pairwise": (0.0, 0.5, 1.0)}.get(self.kind)

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest score. That of a category is a share."""
        lowest, *_, highest = self.values or (0.0, 1.0)
        return lowest, highest

    @property
    def sign(self) -> int:
        """What a change is multiplied by, so that a gain is above zero."""
        return -1 if self.better == "lower" else 1

    def upright(self, score: Scores) -> Scores:
        """A score, mirrored within the scale where lower is better. It is its own inverse."""
        return sum(self.ends) - score if self.better == "lower" else score

    def natural(self, found: Estimate, is_change: bool = False) -> Estimate:
        """An estimate that was made of `upright` scores, on the scale as people read it."""
        total = 0.0 if is_change else sum(self.ends)
        return found.subtracted_from(total) if self.better == "lower" else found

    def meant_by_judge(self, label: str | None) -> str | None:
        """The raters' label for one that a file of verdicts has."""
        if self.verdicts == "as given" or label not in self.labels:
            return label
        return self.labels[-1 - self.labels.index(label)]

    @property
    def merits(self) -> tuple[float, ...] | None:
        """Like `values`, but the best label has the most."""
        return self.values and tuple(map(self.upright, self.values))

    @property
    def unsaid_pass(self) -> str | None:
        """Where the good end is unknown, the word such as `yes` that `pass` only stands for."""
        words = (word for own in self.pass_words.values() for word in own)
        return next(words, None) if self.better == "unknown" else None

    @property
    def direction(self) -> str | None:
        """Which end is good, as a phrase. Categories and pairs have no such end."""
        if self.kind in ("categorical", "pairwise"):
            return None
        if self.better == "unknown":
            return "good end not said" + (
                f" ({self.unsaid_pass} stands as pass)" if self.pass_words else ""
            )
        if self.kind == "ordinal":
            return f"{self.better} is better"
        words = dict.fromkeys(word for own in self.pass_words.values() for word in own)
        return f"{' or '.join(words) or 'pass'} is good"

    @field_validator("scale", mode="before")
    @classmethod
    def _is_a_scale(cls, scale: Any) -> Any:
        if scale in ("binary", "pairwise"):
            return scale
        spelt_out = scale.split("/") if isinstance(scale, str) else scale
        if isinstance(spelt_out, list | tuple):
            words = tuple(sorted(str(word).strip().lower() for word in spelt_out))
            if words in _SPELT_OUT:
                return _SPELT_OUT[words]
        if not isinstance(scale, list | tuple | dict) or (
            isinstance(scale, dict) and not all(re.fullmatch(r"-?\d+", str(key)) for key in scale)
        ):
            raise ValueError(
                "a scale is binary, a list of categories such as [bug, question], or whole "
                "numbers with their meanings such as {1: useless, 2: usable, 3: excellent}."
            )
        _check_labels(list(scale))
        if isinstance(scale, dict):
            return {point: "" if anchor is None else anchor for point, anchor in scale.items()}
        is_ordinal = all(isinstance(label, int) for label in scale)
        return dict.fromkeys(scale, "") if is_ordinal else scale

    @model_validator(mode="after")
    def _stays_on_the_scale(self) -> Self:
        for word, label in self.words.items():
            _check_on_scale(label, self, f'words, "{word}"', also=SET_ASIDE)
        for place, check in enumerate(self.checks, start=1):
            if self.kind == "pairwise":
                raise ValueError("checks test one output, so a pair cannot have them. Remove them.")
            _check_on_scale(check.label, self, f"check {place}")
        return self

    @model_validator(mode="after")
    def _has_ends_to_turn(self) -> Self:
        if self.better == "lower" and self.kind == "binary":
            raise ValueError(
                "pass is always the good end. Ask the question so that yes is good, or say what "
                "the files' words mean: words: {yes: fail, no: pass}, or --scale yes=fail,no=pass."
            )
        if self.better == "lower" and self.kind != "ordinal":
            raise ValueError("only a scale of numbers has a lower end. Remove better.")
        if self.verdicts == "reversed" and self.kind == "categorical":
            raise ValueError("categories have no order to reverse. Remove verdicts.")
        return self


def _check_labels(labels: list[object]) -> None:
    if any(isinstance(label, bool) for label in labels):
        raise ValueError("YAML reads yes and no as booleans. Quote them, or write scale: binary.")
    if any(not isinstance(label, str | int | float) or not str(label).strip() for label in labels):
        raise ValueError("each label must be a word or a number. Explain them in the question.")
    if len(labels) < 2:
        raise ValueError("a scale needs at least two labels. Add one, or write scale: binary.")
    spellings = Counter(" ".join(str(one).casefold().replace("_", " ").split()) for one in labels)
    for label, count in spellings.items():
        if count > 1:
            raise ValueError(f'"{label}" is on the scale {count} times. Keep one.')
        if label in _RESERVED_LABELS:
            raise ValueError(
                f'"{label}" is a status that any item can have, so it cannot be a label. '
                f'Remove it, or say what it means, as in --scale "{label}=fail".'
            )


def _check_on_scale(
    label: str, criterion: Criterion, where: str, also: tuple[str, ...] = ()
) -> None:
    allowed = (*criterion.labels, INSUFFICIENT, *also)
    if label not in allowed:
        raise ValueError(
            f'{where}: "{label}" is not a label of "{criterion.name}" ({", ".join(allowed)}).'
            + (did_you_mean(label.lower(), allowed) or " Use one of these.")
        )


class Example(Settings):
    """A worked example for the prompt."""

    id: str | None = None
    input: str | None = None
    context: str | None = None
    reference: str | None = None
    output: str | None = None
    output_a: str | None = None
    output_b: str | None = None
    columns: dict[str, str] = {}
    """Text for the team's own columns."""
    criterion: str | None = None
    label: str
    reasoning: str = ""

    def texts(self, show: tuple[str, ...]) -> dict[str, str]:
        given = self.model_dump(include=set(TEXT_COLUMNS)) | self.columns
        return {name: given.get(name) or "" for name in show}


class Rubric(Settings):
    """Everything about a judging task that does not depend on the model."""

    name: str
    description: str = ""
    mode: Literal["single", "pairwise"] = "single"
    show: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """The shown fields that a dataset need not have."""
    instructions: str = ""
    criteria: tuple[Criterion, ...] = Field(min_length=1)
    examples: tuple[Example, ...] = ()
    joint: bool = False
    template: Text | None = None
    """The team's own prompt, in place of the built-in wording."""
    verdict_pattern: Regex | None = None
    """Finds the verdict in a reply that is not JSON."""
    threshold: PassMark | None = None
    """Where a judge answers a pass/fail question with a number: which are a pass."""
    blinding: Blinding = Blinding()
    gate: Gate = Gate()
    audit_every_days: int = Field(default=30, ge=1)
    fitted_on: str = ""
    """Digests of the items that it was tuned on, which therefore certify no judge under it."""
    left_out: tuple[str, ...] = ()
    """The criteria that `only` took out. Files may still have labels and verdicts on them."""

    @model_validator(mode="before")
    @classmethod
    def _follow_the_mode(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if "show" not in fields and isinstance(fields.get("template"), str):
            used = variables(fields["template"])
            fields = {"show": [name for name in used if name not in CRITERION_VARIABLES], **fields}
        if fields.get("mode") != "pairwise":
            return {"show": ("input", "output"), **fields}
        fields = {"show": ("input", "output_a", "output_b"), **fields}
        if isinstance(fields.get("criteria"), list | tuple):
            fields["criteria"] = [
                {"scale": "pairwise", **criterion} if isinstance(criterion, dict) else criterion
                for criterion in fields["criteria"]
            ]
        return fields

    @model_validator(mode="after")
    def _criteria_are_distinct(self) -> Self:
        name, count = Counter(criterion.name for criterion in self.criteria).most_common(1)[0]
        if count > 1:
            raise ValueError(f'{count} criteria are named "{name}". Give each its own name.')
        return self

    @model_validator(mode="after")
    def _scales_fit_the_mode(self) -> Self:
        for criterion in self.criteria:
            if (criterion.kind == "pairwise") != (self.mode == "pairwise"):
                raise ValueError(
                    f'the scale of "{criterion.name}" is {criterion.kind}, but the mode is '
                    f"{self.mode}. Pairs are judged a, b or tie, and need mode: pairwise. "
                    "Change the mode, or remove the scale."
                )
        return self

    @model_validator(mode="after")
    def _shows_only_text(self) -> Self:
        if not self.show:
            raise ValueError("the judge is shown nothing. Name a field, such as output.")
        for name in self.show:
            if name.lower() in _HIDDEN_COLUMNS or _LABEL_COLUMN.fullmatch(name.lower()):
                raise ValueError(
                    f'"{name}" cannot be shown: ids, system names, labels and slices are hidden '
                    "from the judge. Remove it, or rename the column if it holds text to judge."
                )
            if self.show.count(name) > 1:
                raise ValueError(f'show names "{name}" twice. Keep one.')
        outputs = {"output", "output_a", "output_b"}.intersection(self.show)
        if self.mode == "pairwise" and outputs != {"output_a", "output_b"}:
            raise ValueError("a pairwise rubric shows output_a and output_b, and not output.")
        if self.mode == "single" and outputs - {"output"}:
            raise ValueError("output_a and output_b are for pairs. Add mode: pairwise.")
        if stray := [name for name in self.optional if name not in self.show]:
            raise ValueError(f'"{stray[0]}" is optional but not shown. Add it to show.')
        return self

    @model_validator(mode="after")
    def _examples_fit(self) -> Self:
        names = [criterion.name for criterion in self.criteria]
        for place, example in enumerate(self.examples, start=1):
            name = example.criterion or (names[0] if len(names) == 1 else "")
            if name not in names:
                raise ValueError(f"example {place}: set criterion to one of {', '.join(names)}.")
            _check_on_scale(example.label, self.criterion(name), f"example {place}")
            if not any(example.texts(self.show).values()):
                raise ValueError(f"example {place} has no text. Give it {', '.join(self.show)}.")
        return self

    @model_validator(mode="after")
    def _template_fits(self) -> Self:
        if self.joint and (self.template or self.verdict_pattern):
            raise ValueError("joint cannot go with a template or a verdict_pattern. Remove one.")
        pattern = re.compile(self.verdict_pattern or "")
        if pattern.groups > 1 and "verdict" not in pattern.groupindex:
            raise ValueError(
                "verdict_pattern has several groups. Mark the right one as (?P<verdict>...)."
            )
        if self.template is None:
            return self
        used = variables(self.template)
        if unknown := [name for name in used if name not in (*self.show, *CRITERION_VARIABLES)]:
            hint = did_you_mean(unknown[0], self.show) or " Add it to show, or remove it."
            raise ValueError(f'the template uses "{unknown[0]}", which is not shown.{hint}')
        if unused := [name for name in self.show if name not in used]:
            raise ValueError(
                f'the template leaves out "{unused[0]}". Add {{{{ {unused[0]} }}}} to it, '
                "or remove the field from show."
            )
        if len(self.criteria) > 1 and "criterion" not in used:
            raise ValueError("the template asks every criterion the same. Add {{ criterion }}.")
        return self

    @property
    def reads(self) -> tuple[str, ...]:
        """The fields that are shown, and then those that only checks test."""
        checks = (check for criterion in self.criteria for check in criterion.checks)
        return tuple(dict.fromkeys([*self.show, *(name for one in checks for name in one.fields)]))

    @property
    def scales(self) -> set[tuple[str, tuple[str, ...]]]:
        """Each criterion's name and labels. Rubrics that agree in these can share human labels."""
        return {(criterion.name, criterion.labels) for criterion in self.criteria}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(criterion.name for criterion in self.criteria)

    def title(self, name: str | None = None) -> str:
        """Its name, or this one, and the criteria that were picked. Short enough for a file's."""
        if not self.left_out:
            return name or self.name
        picked = ", ".join(self.names)
        if len(picked) > _LONGEST_PART:
            picked = f"{len(self.names)} criteria {digest(self.names)[:6]}"
        return f"{(name or self.name)[:_LONGEST_PART]} ({picked})"

    def check_names(self, names: Collection[str], flag: str) -> None:
        for name in (name for name in names if name not in self.names):
            hint = did_you_mean(name, self.names) or f" Choose from {name_some(self.names, 10)}."
            raise InputError(f'{flag}: {self.name} has no criterion "{name}".{hint}')

    def only(self, names: Collection[str]) -> Self:
        """The rubric with just these criteria, in its own order. With none named, all of it."""
        self.check_names(names, "--criterion")
        others = [name for name in self.names if name not in names]
        if not (names and others):
            return self
        return updated(
            self,
            criteria=tuple(each for each in self.criteria if each.name in names),
            examples=tuple(each for each in self.examples if each.criterion in names),
            left_out=(*self.left_out, *others),
        )

    def narrowed_like(self, certified: "Rubric") -> Self:
        """Just the certified criteria, where those were picked from a rubric that has them all."""
        fits = certified.left_out and {*certified.names} <= {*self.names}
        return self.only(certified.names) if fits else self

    def criterion(self, name: str) -> Criterion:
        by_name = {criterion.name: criterion for criterion in self.criteria}
        if name not in by_name:
            raise KeyError(f'{self.name} has no criterion "{name}".{did_you_mean(name, by_name)}')
        return by_name[name]


def join_rubrics(rubrics: Sequence[Rubric]) -> Rubric:
    """One rubric to read a dataset by, with the criteria and fields of all. It words no prompt."""
    criteria: dict[str, Criterion] = {}
    for criterion in (each for rubric in rubrics for each in rubric.criteria):
        criteria.setdefault(criterion.name, criterion)
    if len(criteria) == len(rubrics[0].criteria):
        return rubrics[0]
    show = tuple(dict.fromkeys(name for rubric in rubrics for name in rubric.show))
    needed = {name for rubric in rubrics for name in rubric.show if name not in rubric.optional}
    others = dict.fromkeys(name for rubric in rubrics for name in rubric.left_out)
    return Rubric(
        name=" + ".join(dict.fromkeys(rubric.name for rubric in rubrics)),
        mode=rubrics[0].mode,
        show=show,
        optional=tuple(name for name in show if name not in needed),
        criteria=tuple(criteria.values()),
        blinding=max((rubric.blinding for rubric in rubrics), key=lambda one: one.strip_markdown),
        left_out=tuple(name for name in others if name not in criteria),
    )
