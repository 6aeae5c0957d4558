"""What the results of all jobs share."""

from judgekit.schema.base import Model
from judgekit.schema.calling import Preview
from judgekit.schema.findings import NOT_WRITTEN_BACK, CommandOutput

EXIT_CODES = {
    "pass": 0,
    "stable": 0,
    "scored": 0,
    "learning": 0,
    "dry-run": 0,
    "fail": 1,
    "drift": 1,
    "alarm": 1,
    "refused": 1,
    "inconclusive": 3,
    "incomplete": 4,
}


class Counts(Model):
    """Items by the status of their verdict."""

    ok: int = 0
    insufficient: int = 0
    invalid: int = 0
    error: int = 0


class Result(CommandOutput):
    """The top of `result.json`, which is also what `--json` prints."""

    command: str
    run: str | None
    """The run's id; `None` for a dry run, which stores nothing."""
    decision: str
    reason: str | None = None
    """Why the run is incomplete or was refused, and what to do."""
    previews: tuple[Preview, ...] = ()
    """What a dry run would have sent."""

    @property
    def exit_code(self) -> int:
        return self.decision_code or (EXIT_CODES["incomplete"] if self.is_unwritten else 0)

    @property
    def decision_code(self) -> int:
        return EXIT_CODES[self.decision]

    @property
    def is_unwritten(self) -> bool:
        """Whether `--write-back` left some verdicts off their traces."""
        return any(each.code == NOT_WRITTEN_BACK for each in self.findings)


class ResultWithCommand(Result):
    next_command: str | None = None
    """What to run next, such as the validation that is due. `None` where nothing is due, or a
    part of it was passed in Python and has no name."""
