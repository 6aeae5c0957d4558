"""What a run noticed, as data, and the one rule that turns checks and findings into a decision."""

from collections.abc import Iterable
from typing import Any, Literal, Protocol, Self

from pydantic import JsonValue, computed_field

from judgekit.schema.base import Model, Stored, updated

Level = Literal["note", "warning", "blocks"]
GateDecision = Literal["pass", "fail", "inconclusive"]
READ = "read"
"""The code of the note that says how the files were read."""
READ_OPENING = "Read: "
WRITTEN_BACK, NOT_WRITTEN_BACK = "written_back", "not_written_back"
"""The codes of the note on what `--write-back` wrote, and of the warning that it did not finish."""


class Finding(Model):
    """Programs match on `code` and read `facts`. The message is for people, and may be reworded."""

    code: str
    level: Level
    message: str
    judge: str | None = None
    criterion: str | None = None
    """What it is about, where that is not the whole result."""
    facts: dict[str, JsonValue] = {}

    @classmethod
    def note(cls, code: str, message: str, **facts: Any) -> Self:
        """Something that was assumed, inferred or set aside."""
        return cls(code=code, level="note", message=message, facts=facts)

    @classmethod
    def warning(cls, code: str, message: str, **facts: Any) -> Self:
        """Something that weakens the result, but is no evidence that a pass is wrong."""
        return cls(code=code, level="warning", message=message, facts=facts)

    @classmethod
    def blocker(cls, code: str, message: str, **facts: Any) -> Self:
        """Evidence that a pass would be wrong. The message names the action that clears it."""
        return cls(code=code, level="blocks", message=message, facts=facts)

    @property
    def subject(self) -> str:
        return " on ".join(filter(None, [self.judge, self.criterion]))

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}" if self.subject else self.message


class HasFindings(Model):
    findings: tuple[Finding, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> tuple[str, ...]:
        """The messages of the findings that are not notes."""
        return tuple(str(each) for each in self.findings if each.level != "note")

    @property
    def blockers(self) -> tuple[Finding, ...]:
        return tuple(each for each in self.findings if each.level == "blocks")

    def with_findings(self, *findings: Finding) -> Self:
        """A copy that also has these, each once."""
        unique = {(each.code, str(each)): each for each in (*self.findings, *findings)}
        return updated(self, findings=tuple(unique.values()))


class CommandOutput(Stored, HasFindings):
    """The top of what `--json` prints."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(str(each) for each in self.findings if each.level == "note")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def read(self) -> dict[str, JsonValue] | None:
        """How the files were read: the line, its parts, and the role of every column."""
        found = next((each for each in self.findings if each.code == READ), None)
        return {"line": found.message, **found.facts} if found else None


class Check(Protocol):
    @property
    def decision(self) -> str | None: ...


def decide(checks: Iterable[Check | str], findings: Iterable[Finding] = ()) -> GateDecision:
    """Fail if any check fails. Pass if there are checks, all of them pass, and nothing blocks."""
    outcomes = {each if isinstance(each, str) else each.decision for each in checks}
    if "fail" in outcomes:
        return "fail"
    is_blocked = any(each.level == "blocks" for each in findings)
    return "pass" if outcomes == {"pass"} and not is_blocked else "inconclusive"
