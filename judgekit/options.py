"""The options of every job, each declared once.

A field here becomes the command's flag, the Python keyword, the entry in the run's manifest and a
part of every suggested command; its docstring is the help of both. `commands.py` reads them.
Nothing slow is imported, so that `--help` is instant.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeAlias

from annotated_types import Ge, Gt, Interval

from judgekit.schema.choices import DEFAULT_BASELINE_RUNS, Orders, Sampling, Split

if TYPE_CHECKING:
    import pandas as pd

    from judgekit.schema.calling import Endpoint, KeyVariable, Observer
    from judgekit.schema.dataset import Sources
    from judgekit.schema.judge import JudgeLike
    from judgekit.schema.pass_mark import PassMark
    from judgekit.schema.results import Result as Scores
    from judgekit.schema.rubric import Rubric

    TableLike: TypeAlias = str | Path | pd.DataFrame | Sequence[Mapping[str, Any]]
    RubricLike: TypeAlias = str | Path | Rubric


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line, where its name and type do not say."""

    metavar: str | None = None
    name: str | None = None
    heading: str | None = None
    """Its part of `--help`, if that is not the one of its class."""
    default_key: str | None = None
    """For a mapping, the key of a value that is given without one."""
    repeated_keys: tuple[str, ...] = ()
    """For a mapping, the keys that may be given several times, and then hold a list."""
    transient: bool = False
    """It is about one invocation, so no manifest or suggested command repeats it."""
    python_only: bool = False
    negatable: bool = False
    """For a switch that is off by default: `--no-NAME` is taken too."""


_FILE, _JUDGE = Flag("FILE"), Flag("JUDGE")
_COLUMN = Flag("NAME=HEADER", "--column", repeated_keys=("human", "judge", "unused"))
Share = Annotated[float, Interval(gt=0, lt=1)]
Force = Annotated[bool, Flag(transient=True)]


@dataclass(frozen=True)
class Options:
    command: ClassVar[str]
    heading: ClassVar[str] = "Options"
    """The part of `--help` for the fields that a class declares itself."""


@dataclass(frozen=True, kw_only=True)
class CallOptions(Options):
    """Options that change how fast and how far a run goes, but not what the judge is."""

    heading = "Judge calls"
    in_service: ClassVar[bool] = False
    """Whether the calls run beside those of a host program, which may use litellm too."""

    api_base: Annotated[Endpoint | None, Flag("URL")] = None
    """The judge's endpoint."""
    api_key_env: Annotated[KeyVariable | None, Flag("NAME")] = None
    """The environment variable whose key goes to that endpoint."""
    concurrency: Annotated[int, Ge(1)] = 16
    """The most calls in flight at once."""
    timeout: Annotated[float, Gt(0), Flag("SECONDS")] = 120
    """The deadline of one attempt at a call, in seconds."""
    retries: Annotated[int, Ge(0)] = 4
    """Further attempts at a failed call."""
    rpm: Annotated[float | None, Gt(0), Flag("N")] = None
    """The most requests in a minute."""
    max_cost: Annotated[float | None, Ge(0), Flag("DOLLARS")] = None
    """Stop before spending more than this many US dollars."""
    workers: Annotated[int | None, Ge(1)] = None
    """Spread calls over this many local Dask processes."""
    scheduler: Annotated[str | None, Flag("ADDRESS")] = None
    """Spread calls over the Dask cluster at this address."""
    batch: bool = False
    """Use the provider's batch API: half the price, within 24 hours."""
    seed: Annotated[int, Ge(0)] = 0
    """Seeds every random order and sample."""
    trust: bool = False
    """Let a certificate run its code, or pick an endpoint or key."""
    observer: Annotated[Observer | None, Flag(transient=True, python_only=True)] = None
    """Is told of progress and costs while the job runs."""


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    heading = "Data"

    human: Annotated[TableLike | Sequence[TableLike] | None, _FILE] = None
    """Human labels."""
    verdicts: Annotated[TableLike | Sequence[TableLike] | None, _FILE] = None
    """Recorded judge verdicts."""
    columns: Annotated[Mapping[str, str | Sequence[str]] | None, _COLUMN] = None
    """Name a column: input=frage, id=question+turn, unused=draft, or human=ann for each rater."""
    encoding: Annotated[str | None, Flag("NAME")] = None
    """The encoding of CSV files that are not UTF, such as cp1252."""
    threshold: Annotated[PassMark | None, Flag("X")] = None
    """For a judge that gives numbers: the lowest that is a pass, or '<=X' if low is good."""
    since: Annotated[str | None, Flag("WHEN")] = None
    """Read only the traces from this time on, as in 2026-03-04."""

    @property
    def sources(self) -> Sources:
        """Where the data is read from."""
        from judgekit.schema.dataset import Sources

        given: dict[str, Any] = vars(self)  # not every job has every part
        return Sources(
            dataset=given.get("dataset"),
            items=given.get("items"),
            human=several(self.human),
            verdicts=several(self.verdicts),
            rubric=next(iter(several(given.get("rubric"))), None),
            columns=self.columns or {},
            scale=given.get("scale"),
            encoding=self.encoding,
            threshold=self.threshold,
            since=self.since,
            until=given.get("until"),
        )


@dataclass(frozen=True, kw_only=True)
class RubricOptions(TableOptions):
    heading = "Data"

    rubric: RubricLike | None = None
    """A rubric file, or a built-in rubric's name."""
    scale: str | None = None
    """The scale and its good end, where there is no rubric: binary, yes=fail,no=pass, 1-5,
    1-5,better=lower, pairwise or low,mid,high."""


@dataclass(frozen=True)
class DatasetOptions(RubricOptions):
    heading = "Data"

    dataset: TableLike | None = None
    """A folder, one table, or a built-in set such as nq301."""
    _: KW_ONLY
    items: Annotated[TableLike | None, _FILE] = None
    """The items to judge."""
    until: Annotated[str | None, Flag("WHEN", heading="Data")] = None
    """Read only the traces before this time."""


@dataclass(frozen=True, kw_only=True)
class SliceOptions(Options):
    heading = "Data"

    by: Annotated[str | Sequence[str] | None, Flag("COLUMN")] = None
    """A column to slice by."""

    @property
    def slices(self) -> tuple[str, ...]:
        """The columns of `by`, spelt as a dataset's headers are."""
        from judgekit.schema.tables import plain_header

        return tuple(map(plain_header, several(self.by)))


@dataclass(frozen=True, kw_only=True)
class RunOptions(CallOptions, SliceOptions):
    """What every job takes that calls a judge and stores a run."""

    sampling: Annotated[Sampling | None, Flag("HOW", heading="Data")] = None
    """How the labelled items were picked: random (assumed), by-verdict or by-label."""
    dry_run: Annotated[bool, Flag(transient=True)] = False
    """Show the prompt, the calls and their likely cost, and call nothing."""
    report: Annotated[bool, Flag(heading="Output", transient=True)] = True
    """Write report.html."""


@dataclass(frozen=True, kw_only=True)
class GateOptions(DatasetOptions, RunOptions):
    """What `validate` and `improve` share."""

    heading = "Gate and certificate"

    judge: Annotated[JudgeLike | Sequence[JudgeLike] | None, Flag(heading="Options")] = None
    """A litellm model, local/MODEL, recorded/NAME, python:MODULE:FUNCTION or a judge file.
    Default: every recorded judge."""
    criterion: Annotated[str | Sequence[str] | None, Flag("NAME")] = None
    """Test and certify only this criterion. The others count as tried."""
    min: Annotated[Mapping[str, float] | None, Flag("METRIC=X")] = None
    """Override a floor, as in kappa=0.5."""
    max: Annotated[Mapping[str, float] | None, Flag("METRIC=X")] = None
    """Override a cap, as in flip_rate=0.1."""
    probe: bool = False
    """Judge a sample again after changes that must not matter."""
    judged_only: bool = False
    """Leave out labels that have no recorded verdict."""
    name: str | Path | None = None
    """The certificate's name or path."""
    baseline_runs: Annotated[int, Ge(1)] = DEFAULT_BASELINE_RUNS
    """Runs over the anchor items after a pass, for later audits."""
    alt_epsilon: Annotated[float, Interval(ge=0, le=1)] = 0.2
    """The judge's allowance in the alt-test."""
    orders: Orders = "both"
    """Show pairs in both orders, or in one seeded order."""
    repeats: Annotated[int, Ge(1)] = 1
    """Calls for each item and order."""
    text: Annotated[bool, Flag(heading="Output")] = True
    """Put item text in the report."""

    @property
    def judges(self) -> list[JudgeLike]:
        return several(self.judge)

    @property
    def sources(self) -> Sources:
        return replace(super().sources, criteria=several(self.criterion))


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(GateOptions):
    command = "validate"

    rubric: Annotated[RubricLike | Sequence[RubricLike] | None, Flag(heading="Data")] = None  # type: ignore[assignment]
    """A rubric file, or a built-in rubric's name. Several versions are compared."""
    split: Split | None = None
    """The side of the dataset's split. dev explores, and never certifies."""
    against: Annotated[str | None, Flag("RUN|last")] = None
    """Show what was fixed and broken since this run."""
    stop_early: bool = False
    """Stop at the first planned size that decides the gate."""
    paraphraser: Annotated[JudgeLike | None, Flag("MODEL", heading=GateOptions.heading)] = None
    """Add a probe in which this model rewords the outputs and the question. Implies --probe."""


@dataclass(frozen=True, kw_only=True)
class ImproveOptions(GateOptions):
    command = "improve"

    out: Annotated[str | Path, Flag("DIR")]
    """The folder for the judge file, and any new rubric."""
    force: Force = False
    """Replace files in that folder that improve did not write, or that were edited."""
    judge: JudgeLike | Sequence[JudgeLike] | None = None
    """The judge to improve. Several are tried as a panel. Default: every recorded judge."""
    escalate_to: Annotated[JudgeLike | None, _JUDGE] = None
    """Fit a cascade from the judge to this more expensive one."""
    margin: Share = 0.05
    """The agreement that a cascade may lose."""
    rewriter: Annotated[JudgeLike | None, Flag("MODEL")] = None
    """A model that writes guidelines from the judge's errors."""
    examples: Annotated[bool, Flag(negatable=True)] = False
    """Try dev items as worked examples. Their text then goes into the new rubric, its certificate
    and every prompt."""
    dev: Annotated[Share, Flag("SHARE")] = 0.3
    """The share of items to tune on, where the dataset has no split."""


@dataclass(frozen=True)
class AuditOptions(TableOptions, RunOptions):
    command = "audit"

    certificate: Annotated[str | Path | Sequence[str | Path], Flag("CERTIFICATE")]
    """A file that validate wrote. After the last may come a dataset, if the anchors have moved."""
    # On the command line it is the last of the words above, since Click cannot tell them apart.
    dataset: Annotated[TableLike | None, Flag(python_only=True)] = None
    """Where the anchor items are, if they have moved."""
    _: KW_ONLY
    judge: JudgeLike | Sequence[JudgeLike] | None = None
    """Compare a replacement with the baseline, or one for each certificate in their order. The
    certificate stays as it is."""
    baseline: bool = False
    """If this audit is stable, add its run to the baseline."""
    items: Annotated[TableLike | None, _FILE] = None
    """The items that hold the anchors."""
    human: Annotated[TableLike | Sequence[TableLike] | None, _FILE] = None
    """Fresh labels to rerun the gate on."""
    repeats: Annotated[int | None, Gt(0)] = None
    """Must be as certified, if given."""

    @property
    def certificates(self) -> list[Path]:
        return [*map(Path, several(self.certificate))]

    @property
    def path(self) -> Path:
        """The certificate, where there is one."""
        return self.certificates[0]


@dataclass(frozen=True)
class ScoreOptions(RubricOptions, RunOptions):
    command = "score"

    items: TableLike | None = None
    """The outputs: a table, a dataset, or - for standard input."""
    _: KW_ONLY
    certificate: Annotated[str | Path | Sequence[str | Path] | None, _FILE] = None
    """The judge's certificate. Several each score their own criteria."""
    uncalibrated: bool = False
    """Score without a valid certificate, and mark every row."""
    assume_error_rates: bool = False
    """Without labels, correct a pass rate by the certificate's error rates. That is right only if
    the judge errs on these outputs as it did on those."""
    judge: JudgeLike | Sequence[JudgeLike] | None = None
    """The judge, or one for each certificate in their order. Default: the certified one."""
    min: Annotated[Mapping[str, float] | None, Flag("score=X")] = None
    """A release gate on each system's corrected score, as in score=0.8; also CRITERION=X or
    SYSTEM:score=X. Where lower is better, X is the most allowed. Needs human labels."""
    against: Annotated[TableLike | Scores | None, Flag("OLD")] = None
    """The last release to compare with: its outputs, its run, or rows that --out wrote."""
    max_drop: Annotated[float | Mapping[str, float] | None, Flag("X", default_key="score")] = None
    """A gate: pass only if the score got worse by less, as in 0.02; also CRITERION=X."""
    ungated: Annotated[str | Sequence[str] | None, Flag("CRITERION")] = None
    """Score this criterion, but leave it out of --min and --max-drop."""
    unpaired: bool = False
    """Compare the releases as whole files, where they answered different inputs."""
    retire: Annotated[str | None, Flag("CODE")] = None
    """Leave out the old items that the new release lacks. The gate prints their code."""
    fixed_suite: bool = False
    """Claim only the score on these prompts, from two or more runs of each on both sides."""
    allow_inconclusive: bool = False
    """Exit 0 where nothing is wrong but too little data."""
    sample: Annotated[int | None, Gt(0)] = None
    """Judge a random sample of this many items."""
    until: Annotated[str | None, Flag("WHEN", heading="Data")] = None
    """Read only the traces before this time."""
    out: Annotated[str | Path | None, _FILE] = None
    """Write a row for each item and criterion to this file."""
    save_baseline: Annotated[str | Path | None, _FILE] = None
    """Write only what a later --against needs, with no text, to this file."""
    write_back: Annotated[bool, Flag(transient=True)] = False
    """Put the verdicts and their reasons on the traces in MLflow or Phoenix."""
    force: Force = False
    """Replace those files even if they hold more than rows that score wrote."""
    orders: Orders | None = None
    """The orders in which pairs are shown. Default: as certified, else both."""
    repeats: Annotated[int | None, Gt(0)] = None
    """Calls for each item and order. Default: as certified, else 1."""

    @property
    def sources(self) -> Sources:
        named = super().sources
        return replace(named, dataset=named.items, items=None, is_outputs=True)

    @property
    def certificates(self) -> list[Path]:
        return [*map(Path, several(self.certificate))]

    @property
    def judges(self) -> list[JudgeLike]:
        return several(self.judge)

    @property
    def drops(self) -> Mapping[str, float]:
        """`max_drop` by name. A bare number is for every criterion."""
        drop = self.max_drop
        return {"score": drop} if isinstance(drop, float | int) else drop or {}


@dataclass(frozen=True)
class MonitorOptions(RubricOptions, RunOptions):
    command = "monitor"

    traffic: TableLike | Sequence[TableLike]
    """Items with a timestamp, and the rows that --out wrote for earlier ones."""
    _: KW_ONLY
    certificate: Annotated[str | Path | Sequence[str | Path], _FILE]
    """The judge's certificate. Several each watch their own criteria."""
    judge: JudgeLike | Sequence[JudgeLike] | None = None
    """The judge, or one for each certificate in their order. Default: the certified one."""
    min: Annotated[Mapping[str, float] | None, Flag("score=X")] = None
    """Raise an alarm when the raters' score falls below this, as in score=0.8; also CRITERION=X.
    Where lower is better, X is the most allowed. Needs a few labels a week."""
    sample: Annotated[int | None, Gt(0)] = None
    """Judge a random sample of this many items for each day."""
    since: Annotated[str | None, Flag("WHEN")] = None
    """Start the series anew on this day, as in 2026-03-04, after a change that you accept."""
    until: Annotated[str | None, Flag("WHEN")] = None
    """Test the series as it stood at this time. The days since count as stopped traffic."""
    out: Annotated[str | Path | None, _FILE] = None
    """Write the rows of the whole series, with no text, to give back as TRAFFIC next time."""
    write_back: Annotated[bool, Flag(transient=True)] = False
    """Put the verdicts and their reasons on the traces in MLflow or Phoenix."""
    force: Force = False
    """Replace that file even if it holds something else, or rows that were not given back."""

    @property
    def certificates(self) -> list[Path]:
        return [*map(Path, several(self.certificate))]


@dataclass(frozen=True)
class LoadOptions(CallOptions):
    in_service = True
    certificate: str | Path
    """The judge's certificate."""
    _: KW_ONLY
    judge: JudgeLike | None = None
    """Needed only where the certified judge is a function that was passed whole."""


@dataclass(frozen=True)
class HistoryOptions(Options):
    command = "history"

    certificate: str | Path
    """A file that validate wrote."""
    _: KW_ONLY
    out: Annotated[str | Path | None, _FILE] = None
    """Write the table (.csv, .jsonl, ...) or the page (.html) to this file."""
    force: Force = False
    """Replace that file even if it holds more than history wrote."""
    report: Annotated[bool, Flag(transient=True)] = True
    """Write the page."""


@dataclass(frozen=True, kw_only=True)
class CheckOptions(DatasetOptions, SliceOptions):
    command = "labels check"


@dataclass(frozen=True, kw_only=True)
class DrawOptions(DatasetOptions):
    seed: Annotated[int, Ge(0)] = 0
    """Seeds the draw."""


@dataclass(frozen=True, kw_only=True)
class SplitOptions(DrawOptions):
    command = "labels split"

    dev: Annotated[float, Flag("SHARE")] = 0.3
    """The share of items for dev."""
    force: bool = False
    """Redraw a split that exists."""
    out: Annotated[Path | None, Flag("FOLDER")] = None
    """Write a new dataset, split, to this folder."""


@dataclass(frozen=True)
class SampleOptions(DrawOptions):
    command = "labels sample"

    dataset: Annotated[TableLike | None, Flag("DATASET|RUN")] = None
    """A dataset, a run's id, or last."""
    _: KW_ONLY
    n: Annotated[int, Ge(0)] = 100
    """How many items to draw."""
    judge: Annotated[str | None, Flag("NAME")] = None
    """The judge whose verdicts make the strata."""
    criterion: Annotated[str | None, Flag("NAME")] = None
    """The criterion whose verdicts make the strata."""
    split: Literal["dev", "test", "all"] | None = None
    """The side to draw from. Default: test, if there is a split."""
    hard: Annotated[Path | None, _FILE] = None
    """Hard cases to add to the dataset, and to label too."""
    unanswered: bool = False
    """Draw nothing, and take the items of a score that have no verdict. Labels fill those gaps."""
    out: Annotated[Path | None, _FILE] = None
    """The sheet: .xlsx or .csv."""
    force: Force = False
    """Replace a file of that name, and any labels in it."""
    csv: bool = False
    """Write CSV under the default name."""
    rater: Annotated[str | Sequence[str] | None, Flag("NAME")] = None
    """Who will label. Each rater gets a sheet, and they share the items."""
    raters_per_item: Annotated[int | None, Ge(1), Flag("N")] = None
    """How many people label each item. Default: one, and two for a fifth of the items."""


@dataclass(frozen=True, kw_only=True)
class ServeOptions(GateOptions):
    command = "labels serve"
    heading = "Options"

    dataset: Annotated[TableLike | None, Flag("DATASET|RUN")] = field(default=None, kw_only=False)
    """A dataset, a run's id, or last."""
    judge: JudgeLike | None = None
    """The judge to certify. Its verdicts pick the items, and labelling stops once it is decided."""
    raters_per_item: Annotated[int | None, Ge(1), Flag("N")] = None
    """How many people label each item. Default: one, and two for a fifth of the items."""

    rater: Annotated[str | None, Flag("NAME")] = None
    """Your name, for the first browser at your own address."""
    sample: Annotated[str | None, Flag("ID")] = None
    """Serve only this sample's items."""
    out: Annotated[Path | None, Flag("FOLDER")] = None
    """Where labels go. Default: the dataset's folder, or TABLE.labels beside a table."""
    port: Annotated[int, Interval(ge=0, le=65535)] = 0
    """The port on this machine. 0 takes the last one, or any free one."""
    overlap: bool = False
    """Serve only items that have a label, to a second rater."""
    open: bool = True
    """Open a browser."""


def several(value: object) -> list[Any]:
    """The values of an option that takes one or more."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]


def shared(options: Options, base: type[Options]) -> dict[str, Any]:
    """The values of the fields that `base` declares, to give to another job's options."""
    return {each.name: getattr(options, each.name) for each in fields(base)}


@dataclass(frozen=True)
class ListOptions(Options):
    command = "runs list"


@dataclass(frozen=True)
class ShowOptions(Options):
    command = "runs show"

    run: str = "last"
    """A run's id, a part of it, or last."""
    other: str | None = None
    """A run to compare it with."""
    _: KW_ONLY
    unpaired: bool = False
    """Compare two scores as wholes, where they are of different inputs."""


@dataclass(frozen=True)
class ReportOptions(Options):
    command = "runs report"

    run: str = "last"
    """A run's id, a part of it, or last."""
    _: KW_ONLY
    text: bool = True
    """Put item text in the report."""


@dataclass(frozen=True)
class ForgetOptions(Options):
    command = "runs forget"

    runs: Annotated[Sequence[str] | None, Flag("RUN")] = None
    """A run's id, a part of it, or last."""
    _: KW_ONLY
    item: Annotated[Sequence[str] | None, Flag("ID")] = None
    """Forget this item in all runs and the cache; with RUN, only in the runs of that one's file."""


@dataclass(frozen=True)
class InitOptions(Options):
    command = "init"

    folder: Path = Path()
    """Where to write."""
    _: KW_ONLY
    dataset: Annotated[TableLike | None, Flag("DATASET", "--from")] = None
    """Write a criterion for each common tag that raters gave in this dataset."""
    human: Annotated[TableLike | Sequence[TableLike] | None, _FILE] = None
    """Its labels, if they are in a file of their own."""
    columns: Annotated[Mapping[str, str | Sequence[str]] | None, _COLUMN] = None
    """Name one of its columns, as in input=frage."""
    encoding: Annotated[str | None, Flag("NAME")] = None
    """The encoding of its CSV files that are not UTF, such as cp1252."""


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Options):
    command = "demo"

    judge: Sequence[str] | None = None
    """The judge. Default: flan-t5-base, on this machine."""
