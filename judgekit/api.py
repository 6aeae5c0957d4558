"""The jobs for Python: a workflow, and then its report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Unpack

from pydantic import Field, FiniteFloat, PositiveInt
from typing_extensions import TypedDict  # pydantic cannot read that of Python 3.11

from judgekit.arguments import Table, as_table, as_tables, checked, several
from judgekit.results import Audit, History, Improvement, Scores, Validation
from judgekit.schema.calling import CallOptions, Observer
from judgekit.schema.certificate import DEFAULT_BASELINE_RUNS
from judgekit.schema.dataset import Sampling, Sources
from judgekit.schema.errors import InputError
from judgekit.schema.judge import JudgeLike, Orders
from judgekit.schema.metrics import Gate
from judgekit.schema.rubric import Rubric
from judgekit.schema.scoring import ScoreRequest
from judgekit.schema.tables import plain_header
from judgekit.workflows.serving.judge import CertifiedJudge
from judgekit.workflows.validate.request import ValidateOptions, ValidateRequest

RubricLike = str | Path | Rubric
Share = Annotated[float, Field(gt=0, lt=1)]


class Calls(TypedDict, total=False):
    """How live calls are made. Each is the command-line option of the same name."""

    api_base: str | None
    api_key_env: str | None
    concurrency: int
    timeout: float
    retries: int
    rpm: float | None
    max_cost: float | None
    workers: int | None
    scheduler: str | None
    batch: bool
    seed: int
    trust: bool


@checked
def validate(
    dataset: Table | None = None,
    *,
    judge: JudgeLike | Sequence[JudgeLike] | None = None,
    rubric: RubricLike | Sequence[RubricLike] | None = None,
    items: Table | None = None,
    human: Table | Sequence[Table] | None = None,
    verdicts: Table | Sequence[Table] | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    threshold: FiniteFloat | None = None,
    scale: str | None = None,
    sampling: Sampling | None = None,
    by: str | Sequence[str] = (),
    split: Literal["dev", "test"] | None = None,
    against: str | None = None,
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    probe: bool = False,
    stop_early: bool = False,
    judged_only: bool = False,
    name: str | Path | None = None,
    baseline_runs: int = DEFAULT_BASELINE_RUNS,
    alt_epsilon: float = 0.2,
    orders: Orders = "both",
    repeats: int = 1,
    dry_run: bool = False,
    report: bool = True,
    text: bool = True,
    observer: Observer | None = None,
    **calls: Unpack[Calls],
) -> Validation:
    """Compare judges with human labels, and certify each one that passes.

    Tables are paths, DataFrames or lists of dicts. A failed gate is a result, not an error.
    """
    from judgekit.workflows.validate.workflow import validate as run

    first_rubric, *other_rubrics = several(rubric) or [None]
    choices = ValidateOptions(
        sampling=sampling,
        by=_headers(by),
        split=split,
        against=against,
        gate=Gate(min=dict(min) if min else None, max=dict(max) if max else None),
        probe=probe,
        stop_early=stop_early,
        judged_only=judged_only,
        name=name and str(name),
        baseline_runs=baseline_runs,
        alt_epsilon=alt_epsilon,
        orders=orders,
        repeats=repeats,
        dry_run=dry_run,
        text=text,
    )
    options = CallOptions(**calls)
    sources = Sources(
        as_table(dataset),
        as_table(items),
        as_tables(human),
        as_tables(verdicts),
        first_rubric,
        columns or {},
        scale,
        encoding=encoding,
        threshold=threshold,
    )
    request = ValidateRequest(sources, several(judge), other_rubrics, choices, options)
    return Validation.of(run(request, observer or Observer()), report)


@checked
def improve(
    dataset: Table | None = None,
    *,
    out: str | Path,
    judge: JudgeLike | Sequence[JudgeLike] | None = None,
    escalate_to: JudgeLike | None = None,
    margin: Share = 0.05,
    rewriter: JudgeLike | None = None,
    examples: bool = True,
    dev: Share = 0.3,
    rubric: RubricLike | None = None,
    items: Table | None = None,
    human: Table | Sequence[Table] | None = None,
    verdicts: Table | Sequence[Table] | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    threshold: FiniteFloat | None = None,
    scale: str | None = None,
    sampling: Sampling | None = None,
    by: str | Sequence[str] = (),
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    probe: bool = False,
    name: str | Path | None = None,
    baseline_runs: int = DEFAULT_BASELINE_RUNS,
    alt_epsilon: float = 0.2,
    orders: Orders = "both",
    repeats: int = 1,
    dry_run: bool = False,
    report: bool = True,
    text: bool = True,
    observer: Observer | None = None,
    **calls: Unpack[Calls],
) -> Improvement:
    """Tune a judge on dev labels, test it once, and certify it if it passes.

    The judge that is chosen is written to `out`. That nothing helped is a result, not an error.
    """
    from judgekit.workflows.improve.request import ImproveOptions, ImproveRequest
    from judgekit.workflows.improve.workflow import improve as run

    choices = ValidateOptions(
        sampling=sampling,
        by=_headers(by),
        gate=Gate(min=dict(min) if min else None, max=dict(max) if max else None),
        probe=probe,
        name=name and str(name),
        baseline_runs=baseline_runs,
        alt_epsilon=alt_epsilon,
        orders=orders,
        repeats=repeats,
        dry_run=dry_run,
        text=text,
    )
    options = CallOptions(**calls)
    sources = Sources(
        as_table(dataset),
        as_table(items),
        as_tables(human),
        as_tables(verdicts),
        rubric,
        columns or {},
        scale,
        encoding=encoding,
        threshold=threshold,
    )
    request = ImproveRequest(
        ValidateRequest(sources, several(judge), (), choices, options),
        ImproveOptions(out=Path(out), dev=dev, margin=margin, examples=examples),
        escalate_to,
        rewriter,
    )
    return Improvement.of(run(request, observer or Observer()), report)


@checked
def audit(
    certificate: str | Path,
    dataset: Table | None = None,
    *,
    judge: JudgeLike | None = None,
    baseline: bool = False,
    items: Table | None = None,
    verdicts: Table | Sequence[Table] | None = None,
    human: Table | Sequence[Table] | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    threshold: FiniteFloat | None = None,
    sampling: Sampling | None = None,
    by: str | Sequence[str] = (),
    repeats: PositiveInt | None = None,
    dry_run: bool = False,
    report: bool = True,
    observer: Observer | None = None,
    **calls: Unpack[Calls],
) -> Audit:
    """Judge a certificate's anchor items again, and add `stable` or `drift` to it.

    Another `judge` is held against the baseline as a replacement, and changes no certificate.
    """
    from judgekit.workflows.audit.inputs import AuditRequest
    from judgekit.workflows.audit.workflow import audit as run

    options = CallOptions(**calls)
    request = AuditRequest(
        certificate=Path(certificate),
        sources=Sources(
            as_table(dataset),
            as_table(items),
            as_tables(human),
            as_tables(verdicts),
            None,
            columns or {},
            encoding=encoding,
            threshold=threshold,
        ),
        judge=judge,
        baseline=baseline,
        sampling=sampling,
        by=_headers(by),
        repeats=repeats,
        dry_run=dry_run,
        options=options,
    )
    return Audit.of(run(request, observer or Observer()), report)


@checked
def score(
    items: Table | None = None,
    *,
    certificate: str | Path | None = None,
    uncalibrated: bool = False,
    judge: JudgeLike | None = None,
    rubric: RubricLike | None = None,
    human: Table | Sequence[Table] | None = None,
    verdicts: Table | Sequence[Table] | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    threshold: FiniteFloat | None = None,
    scale: str | None = None,
    sampling: Sampling | None = None,
    by: str | Sequence[str] = (),
    min: Mapping[str, float] | None = None,
    against: Table | Scores | None = None,
    max_drop: FiniteFloat | Mapping[str, FiniteFloat] | None = None,
    sample: PositiveInt | None = None,
    out: str | Path | None = None,
    orders: Orders | None = None,
    repeats: PositiveInt | None = None,
    dry_run: bool = False,
    report: bool = True,
    observer: Observer | None = None,
    **calls: Unpack[Calls],
) -> Scores:
    """Judge new outputs under a certificate, and correct the score for the judge's errors.

    A certificate that no longer holds gives the decision `refused`, and nothing is judged.
    `against` is the last release: its outputs, its result or run id, or rows that `out` wrote.
    """
    from judgekit.workflows.score.workflow import score as run

    if isinstance(against, Scores):
        if against.rows is None:
            raise InputError(f'against: this result is "{against.decision}", and scored nothing.')
        against = Path(against.rows).parent
    options = CallOptions(**calls)
    request = ScoreRequest(
        sources=Sources(
            as_table(items),
            None,
            as_tables(human),
            as_tables(verdicts),
            rubric,
            columns or {},
            scale,
            is_outputs=True,
            encoding=encoding,
            threshold=threshold,
        ),
        certificate=certificate,
        uncalibrated=uncalibrated,
        judge=judge,
        orders=orders,
        repeats=repeats,
        sampling=sampling,
        by=_headers(by),
        minimum=min or {},
        against=as_table(against),
        max_drop={"score": max_drop} if isinstance(max_drop, float) else max_drop or {},
        sample=sample,
        out=out,
        options=options,
        dry_run=dry_run,
    )
    return Scores.of(run(request, observer or Observer()), report)


@checked
def load_judge(
    certificate: str | Path,
    *,
    judge: JudgeLike | None = None,
    observer: Observer | None = None,
    **calls: Unpack[Calls],
) -> CertifiedJudge:
    """The certified judge, to call on one item at a time: `judge(input=..., output=...)`.

    Raises `CertificateError` if the certificate does not hold, as does any later call.
    """
    return CertifiedJudge(Path(certificate), judge, CallOptions(**calls), observer or Observer())


@checked
def history(
    certificate: str | Path, *, out: str | Path | None = None, report: bool = True
) -> History:
    """The scores and audits under a certificate, and under those that it replaced.

    `out` takes the table, or the page if its name ends in `.html`.
    """
    from judgekit.workflows.history import check_out, read_history

    target = None if out is None else check_out(Path(out))
    return History.of(read_history(Path(certificate)), target, report)


def _headers(names: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(plain_header, several(names)))
