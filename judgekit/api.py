"""The three jobs for Python: a workflow, and then its report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypedDict, TypeVar, Unpack

from pydantic import ValidationError

from judgekit.results import Audit, Scores, Validation
from judgekit.schema.baseline import DEFAULT_BASELINE_RUNS
from judgekit.schema.calling import CallOptions, Observer
from judgekit.schema.dataset import Sampling, Sources, Table
from judgekit.schema.errors import invalid_fields
from judgekit.schema.judge import Orders
from judgekit.schema.metrics import Gate
from judgekit.schema.rubric import Rubric
from judgekit.schema.scoring import ScoreRequest
from judgekit.schema.tables import plain_header
from judgekit.workflows.judges import JudgeLike
from judgekit.workflows.validation.request import Choices, ValidateRequest

RubricLike = str | Path | Rubric
One = TypeVar("One")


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
    seed: int
    trust: bool


def validate(
    dataset: "Table | None" = None,
    *,
    judge: JudgeLike | Sequence[JudgeLike] | None = None,
    rubric: RubricLike | Sequence[RubricLike] | None = None,
    items: "Table | None" = None,
    human: "Table | Sequence[Table] | None" = None,
    verdicts: "Table | Sequence[Table] | None" = None,
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    sampling: Sampling | None = None,
    by: str | Sequence[str] = (),
    split: Literal["dev", "test"] | None = None,
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    probe: bool = False,
    stop_early: bool = False,
    name: str | None = None,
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

    Tables are paths or DataFrames. A failed gate is a result; only bad input raises.
    """
    from judgekit.workflows.validate import validate as run

    first_rubric, *other_rubrics = _several(rubric) or [None]
    with _checking_options():
        choices = Choices(
            sampling=sampling,
            by=_headers(by),
            split=split,
            gate=Gate(min=dict(min) if min else None, max=dict(max) if max else None),
            probe=probe,
            stop_early=stop_early,
            name=name,
            baseline_runs=baseline_runs,
            alt_epsilon=alt_epsilon,
            orders=orders,
            repeats=repeats,
            dry_run=dry_run,
            text=text,
        )
        options = CallOptions(**calls)
    sources = Sources(
        dataset, items, _several(human), _several(verdicts), first_rubric, columns or {}, scale
    )
    request = ValidateRequest(sources, _several(judge), other_rubrics, choices, options)
    return Validation.of(run(request, observer or Observer()), report)


def audit(
    certificate: str | Path,
    dataset: "Table | None" = None,
    *,
    judge: JudgeLike | None = None,
    baseline: bool = False,
    items: "Table | None" = None,
    verdicts: "Table | Sequence[Table] | None" = None,
    human: "Table | Sequence[Table] | None" = None,
    columns: Mapping[str, str] | None = None,
    sampling: Sampling | None = None,
    by: str | Sequence[str] = (),
    dry_run: bool = False,
    report: bool = True,
    observer: Observer | None = None,
    **calls: Unpack[Calls],
) -> Audit:
    """Judge a certificate's anchor items again, and add `stable` or `drift` to it.

    Another `judge` is held against the baseline as a replacement, and changes no certificate.
    """
    from judgekit.workflows.audit import audit as run
    from judgekit.workflows.auditing.request import AuditRequest

    with _checking_options():
        Choices(sampling=sampling)
        options = CallOptions(**calls)
    request = AuditRequest(
        certificate=Path(certificate),
        sources=Sources(dataset, items, _several(human), _several(verdicts), None, columns or {}),
        judge=judge,
        baseline=baseline,
        sampling=sampling,
        by=_headers(by),
        dry_run=dry_run,
        options=options,
    )
    return Audit.of(run(request, observer or Observer()), report)


def score(
    items: "Table | None" = None,
    *,
    certificate: str | Path | None = None,
    uncalibrated: bool = False,
    judge: JudgeLike | None = None,
    rubric: RubricLike | None = None,
    human: "Table | Sequence[Table] | None" = None,
    verdicts: "Table | Sequence[Table] | None" = None,
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    sampling: Sampling | None = None,
    by: str | Sequence[str] = (),
    min: Mapping[str, float] | None = None,
    out: str | Path | None = None,
    orders: Orders | None = None,
    repeats: int | None = None,
    dry_run: bool = False,
    report: bool = True,
    observer: Observer | None = None,
    **calls: Unpack[Calls],
) -> Scores:
    """Judge new outputs under a certificate, and correct the score for the judge's errors.

    A certificate that no longer holds gives the decision `refused`, and nothing is judged.
    """
    from judgekit.workflows.score import score as run

    with _checking_options():
        Choices(
            sampling=sampling, orders=orders or "both", repeats=1 if repeats is None else repeats
        )
        options = CallOptions(**calls)
    request = ScoreRequest(
        sources=Sources(
            items,
            None,
            _several(human),
            _several(verdicts),
            rubric,
            columns or {},
            scale,
            is_outputs=True,
        ),
        certificate=certificate,
        uncalibrated=uncalibrated,
        judge=judge,
        orders=orders,
        repeats=repeats,
        sampling=sampling,
        by=_headers(by),
        minimum=min or {},
        out=out,
        options=options,
        dry_run=dry_run,
    )
    return Scores.of(run(request, observer or Observer()), report)


def _several(value: One | Sequence[One] | None) -> list[One]:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(value)
    return [] if value is None else [value]  # type: ignore[list-item]


def _headers(names: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(plain_header, _several(names)))


@contextmanager
def _checking_options() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise invalid_fields("Options", error) from error
