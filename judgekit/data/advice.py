"""Flags that are suggested only after the files have been read with them.

A reader that cannot settle something raises `AmbiguousInputError` with the readings that it can
think of. `load_dataset` tries each, and the message keeps those that work.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from judgekit.commands import quoted
from judgekit.options import several
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError

UNUSED = "unused"
"""`--column unused=HEADER` leaves a column out."""
_MOST_TRIALS = 12
_MOST_SHOWN = 4


@dataclass(frozen=True)
class Suggestion:
    """Flags that might read the files."""

    when: str
    """A clause that follows "If", and says when they are right."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    scale: str | None = None
    is_fallback: bool = False
    """It is tried only where no earlier suggestion reads the files."""

    def applied(self, sources: Sources) -> Sources:
        columns = {**sources.columns, **self.columns}
        if UNUSED in self.columns:
            columns[UNUSED] = [*several(sources.columns.get(UNUSED)), *self.columns[UNUSED]]
        return replace(sources, columns=columns, scale=self.scale or sources.scale)

    def then(self, later: "Suggestion") -> "Suggestion":
        """Both at once, where this one alone leaves another doubt."""
        both = later.applied(self.applied(Sources()))
        columns = {name: several(headers) for name, headers in both.columns.items()}
        return Suggestion(f"{self.when}, and {later.when}", columns, both.scale)

    def spelt(self, sources: Sources) -> str:
        flags = [column_flag(name, one) for name, each in self.columns.items() for one in each]
        replaced = [name for name in self.columns if name in sources.columns and name != UNUSED]
        instead = f", in place of your flag for {' and '.join(replaced)}" if replaced else ""
        scale = [scale_flag(self.scale)] if self.scale else []
        return f"If {self.when}{instead}: {' '.join([*flags, *scale])}"


class AmbiguousInputError(InputError):
    """Input that a flag might settle. `otherwise` is the way out where no suggestion reads it."""

    def __init__(self, cause: str, suggestions: Sequence[Suggestion] = (), otherwise: str = ""):
        super().__init__(f"{cause} {otherwise}".strip())
        self.cause, self.suggestions = cause, suggestions


@dataclass
class Adviser:
    """Tries suggestions. Each trial reads the files again, so there are only a few."""

    load: Callable[[Sources], Dataset]
    sources: Sources
    is_enough: Callable[[Dataset], bool] = lambda _: True
    trials: int = 0
    other_fault: str = ""

    def advise(self, error: AmbiguousInputError) -> str:
        """The error's message, with a line for each suggestion that reads the files."""
        working = list(self._working(error.suggestions))[:_MOST_SHOWN]
        if working:
            return "\n".join([error.cause, *(each.spelt(self.sources) for each in working)])
        return f"{error}{self.other_fault}"

    def _working(
        self, suggestions: Sequence[Suggestion], earlier: Suggestion | None = None
    ) -> Iterator[Suggestion]:
        found: list[Suggestion] = []
        for each in suggestions:
            if self.trials < _MOST_TRIALS and not (found and each.is_fallback):
                found += self._tried(earlier.then(each) if earlier else each)
        return iter(found)

    def _tried(self, suggestion: Suggestion) -> Iterator[Suggestion]:
        self.trials += 1
        try:
            if self.is_enough(self.load(suggestion.applied(self.sources))):
                yield suggestion
        except AmbiguousInputError as error:
            new = [each for each in error.suggestions if _adds_to(each, suggestion)]
            yield from self._working(new, suggestion)
        except InputError as error:
            fault = f"\nIf {suggestion.when}, there is another fault to fix first. {error}"
            self.other_fault = self.other_fault or fault


def _adds_to(later: Suggestion, earlier: Suggestion) -> bool:
    """One that takes back what the earlier said would contradict its clause."""
    return not (later.columns.keys() & earlier.columns.keys()) - {UNUSED, "id"}


def column_flag(name: str, header: str = "HEADER") -> str:
    """`--column NAME=HEADER`, ready to paste. Only a `Suggestion` may fill in a file's header."""
    return quoted(["--column", f"{name}={header}"])


def scale_flag(scale: str) -> str:
    return f"--scale{'=' if scale.startswith('-') else ' '}{quoted([scale])}"
