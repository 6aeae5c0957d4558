"""The parts of a rubric that act on an item's text before any judge sees it."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, field_validator, model_validator

from judgekit.schema.base import Settings
from judgekit.schema.patterns import compiled
from judgekit.schema.tables import TOOLS_CALLED

Test = Literal[
    "equals_reference",
    "contains_reference",
    "valid_json",
    "matches",
    "contains_all",
    "contains_any",
    "calls_all",
    "calls_any",
]
Mask = Literal["system", "key", "email", "phone"]


def _compiles(pattern: str) -> str:
    try:
        compiled(pattern)
    except ValueError as error:
        raise ValueError(
            f"not a valid regular expression: {error}. Put a backslash before a literal ( [ * + "
            "or ?, and in YAML put the pattern in single quotes."
        ) from None
    return pattern


Text = Annotated[str, Field(min_length=1)]
Regex = Annotated[Text, AfterValidator(_compiles)]


class Precheck(Settings):
    """Gives `label`, with no call, `when` an item passes a test or `unless` it does."""

    when: Test | None = None
    unless: Test | None = None
    label: str
    pattern: Regex | None = None
    phrases: tuple[Text, ...] = ()
    tools: tuple[Text, ...] = ()
    separator: Text | None = None
    """What parts the answers in a reference that lists several."""

    @property
    def test(self) -> str:
        return self.when or self.unless or ""

    @property
    def needs_reference(self) -> bool:
        return self.test.endswith("_reference")

    @property
    def fields(self) -> tuple[str, ...]:
        """The item's fields that it tests."""
        if self.tools:
            return (TOOLS_CALLED,)
        return ("output", "reference") if self.needs_reference else ("output",)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.when is None) == (self.unless is None):
            tests = ", ".join(get_args(Test))
            raise ValueError(f'a check takes either "when" or "unless", with one of: {tests}.')
        needed = {
            "pattern": self.test == "matches",
            "phrases": self.test in ("contains_all", "contains_any"),
            "tools": self.test in ("calls_all", "calls_any"),
        }
        for key, is_needed in needed.items():
            if is_needed and not getattr(self, key):
                raise ValueError(f'{self.test} needs "{key}". Add it.')
            if getattr(self, key) and not is_needed:
                raise ValueError(f'{self.test} takes no "{key}". Remove it.')
        if self.separator and not self.needs_reference:
            raise ValueError(f'{self.test} takes no "separator". Remove it.')
        return self


class Blinding(Settings):
    """What is hidden inside the text that the judge is shown."""

    mask: tuple[Mask, ...] = get_args(Mask)
    patterns: dict[str, Regex] = {}
    """The team's own redactions, by the name that their placeholder carries."""
    strip_markdown: bool = False

    @field_validator("patterns", mode="before")
    @classmethod
    def _name_a_list(cls, patterns: Any) -> Any:
        if isinstance(patterns, list | tuple):
            return {f"redacted{place}": regex for place, regex in enumerate(patterns, start=1)}
        return patterns
