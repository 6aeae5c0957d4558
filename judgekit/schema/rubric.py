"""A rubric: what the judge sees, what it is asked, and what it must achieve."""

from collections import Counter
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from judgekit.schema.base import Settings
from judgekit.schema.errors import did_you_mean
from judgekit.schema.metrics import Gate
from judgekit.schema.tables import DEFAULT_CRITERION

ScaleKind = Literal["binary", "categorical", "ordinal", "pairwise"]


class Criterion(Settings):
    """One question, and the scale on which it is answered."""

    name: str = DEFAULT_CRITERION
    question: str = ""
    scale: Literal["binary", "pairwise"] | tuple[str, ...] | dict[int, str] = "binary"
    words: dict[str, str] = {}
    """The team's own words for labels, such as `{good: pass}`."""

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


class Example(Settings):
    """A worked example for the prompt."""

    id: str | None = None
    input: str | None = None
    context: str | None = None
    reference: str | None = None
    output: str | None = None
    output_a: str | None = None
    output_b: str | None = None
    criterion: str | None = None
    label: str
    reasoning: str = ""


class Rubric(Settings):
    """Everything about a judging task that does not depend on the model."""

    name: str
    description: str = ""
    mode: Literal["single", "pairwise"] = "single"
    show: tuple[str, ...] = ()
    criteria: tuple[Criterion, ...] = Field(min_length=1)
    examples: tuple[Example, ...] = ()
    joint: bool = False
    gate: Gate = Gate()
    audit_every_days: int = Field(default=30, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _follow_the_mode(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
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

    def criterion(self, name: str) -> Criterion:
        by_name = {criterion.name: criterion for criterion in self.criteria}
        if name not in by_name:
            raise KeyError(f'{self.name} has no criterion "{name}".{did_you_mean(name, by_name)}')
        return by_name[name]
