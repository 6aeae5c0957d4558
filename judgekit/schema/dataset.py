"""A dataset, and the places that one is read from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeGuard

from judgekit.schema.base import Model, Settings
from judgekit.schema.choices import Sampling
from judgekit.schema.findings import Finding
from judgekit.schema.media import Media
from judgekit.schema.rubric import Rubric
from judgekit.schema.text_digest import ChatEnd

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = "str | Path | pd.DataFrame"
LabelledBy = Literal["human", "model"]


def names_traces(table: object) -> TypeGuard[str]:
    """Whether this is `mlflow:EXPERIMENT` or `phoenix:PROJECT`, and so no path."""
    return isinstance(table, str) and table.startswith(("mlflow:", "phoenix:"))


class Download(Settings):
    """The original files of a public set, pinned to one commit."""

    url: str
    """Where the paths start."""
    files: dict[str, str]
    """The SHA-256 of each path."""


class DatasetCard(Settings):
    """The optional `dataset.yaml`."""

    description: str = ""
    rubric: str | None = None
    labelled_by: LabelledBy = "human"
    sampling: Sampling | None = None
    source: str | None = None
    licence: str | None = None
    credit: str | None = None
    download: Download | None = None
    """Followed only for the built-in sets."""


class SourceFile(Model):
    """One table that was read. A DataFrame and standard input have no path."""

    role: Literal["dataset", "items", "human", "verdicts"]
    path: str | None
    """For a platform's traces their name, as in `mlflow:support`, which holds no address."""
    sha256: str

    @property
    def folder(self) -> Path | None:
        return None if self.path is None or names_traces(self.path) else Path(self.path).parent


def items_file(files: Sequence[SourceFile]) -> SourceFile:
    """The one that the items came from."""
    return min(files, key=lambda file: file.role != "items")


def items_folder(files: Sequence[SourceFile]) -> Path | None:
    """The folder that the paths of images start from."""
    return items_file(files).folder


@dataclass(frozen=True)
class Skipped:
    """The traces that a platform need not give: those that began in this time, but for some."""

    start: datetime | None
    end: datetime | None
    but: Collection[str]


@dataclass(frozen=True)
class Sources:
    """Where a dataset is read from. A part that is named replaces that part of `dataset`."""

    dataset: Table | None = None
    items: Table | None = None
    human: Sequence[Table] = ()
    verdicts: Sequence[Table] = ()
    rubric: str | Path | Rubric | None = None
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    scale: str | None = None
    is_outputs: bool = False
    """`dataset` is to be scored: a column such as `score` or `rating` is then no human label."""
    is_certified: bool = False
    """A certificate was issued on these files, so which columns hold the labels is settled."""
    mark_parts: bool = False
    """Put `PART_MARK` before each turn and passage, for a page that sets them apart."""
    encoding: str | None = None
    """Of the text files that are not UTF."""
    threshold: float | str | None = None
    """Which of a judge's numbers are a pass."""
    criteria: Sequence[str] = ()
    """The only criteria to read. Empty: all of them."""
    since: str | None = None
    """Only items from this time on are wanted."""
    until: str | None = None
    """And only those before this time."""
    skipped: Skipped | None = None


@dataclass(frozen=True)
class Dataset:
    """The tables of `judgekit.schema.tables`. Every id in them is an item's; any may be empty."""

    name: str
    items: pd.DataFrame
    labels: pd.DataFrame
    verdicts: pd.DataFrame
    rubric: Rubric
    media: Mapping[str, Media] = field(default_factory=dict)
    """What each marker in the items' texts stands for."""
    unread: Mapping[str, str] = field(default_factory=dict)
    """For a field that some item's chat does not yield, the refusal to whoever would see it."""
    rubric_path: Path | None = None
    """The user's own rubric file; `None` for one that is built in, inferred or passed whole."""
    rubric_inferred: bool = False
    """No rubric was given: this one has the scales of the labels, and asks no question."""
    card: DatasetCard = field(default_factory=DatasetCard)
    built_in: bool = False
    folder: Path | None = None
    files: tuple[SourceFile, ...] = ()
    numbered: bool = False
    """The items had no ids, so theirs are row numbers, which mean nothing in another file."""
    samples: tuple[str, ...] = ()
    """The ids of the `labels sample` sheets that labels came from."""
    joined_by_id: Mapping[str, pd.Series] = field(default_factory=dict)
    """By file, the ids of the labels that came with no output, nor a digest of one."""
    verdicts_by_id: bool = False
    """Whether any recorded verdicts came likewise."""
    chat_ends: Mapping[str, ChatEnd] = field(default_factory=dict)
    """By id, for the items whose output was taken from a chat."""
    read_anew: frozenset[str] = frozenset()
    """The ids of the items whose chats an earlier release may have read as other texts."""
    output_labels: pd.DataFrame | None = None
    """Labels that were drawn to settle a score. Their ids name outputs, and not items."""
    encoding: str | None = None
    """As the user named it."""
    notes: tuple[str, ...] = ()
    """What was assumed, mapped, inferred or set aside while reading."""
    warnings: tuple[Finding, ...] = ()
    """What was read in a way that could change a decision."""
    read: Finding | None = None
    """The line on how the files were read. Its facts have the role of every column."""
    advise: Callable[[], str] = field(default=str, repr=False, compare=False)

    @property
    def advice(self) -> str:
        """For an error on missing labels or verdicts: flags that were tried, and supply them."""
        return self.advise()

    @property
    def findings(self) -> tuple[Finding, ...]:
        notes = (Finding.note("reading", note) for note in self.notes)
        return (*self.warnings, *([self.read] if self.read else []), *notes)

    def under(self, rubric: Rubric) -> Dataset:
        """The same items, with only the labels and verdicts on this rubric's criteria."""
        if rubric.names == self.rubric.names:
            return replace(self, rubric=rubric)
        labels, verdicts = (
            table[table["criterion"].isin(rubric.names)].reset_index(drop=True)
            for table in (self.labels, self.verdicts)
        )
        return replace(self, rubric=rubric, labels=labels, verdicts=verdicts)
