"""The jobs as Python functions. Each imports its job when it is called, to start quickly."""

from dataclasses import replace
from pathlib import Path

from judgekit.arguments import takes
from judgekit.jobs.serving.judge import CertifiedJudge
from judgekit.options import (
    AuditOptions,
    HistoryOptions,
    ImproveOptions,
    LoadOptions,
    MonitorOptions,
    ScoreOptions,
    ValidateOptions,
)
from judgekit.results import Audit, History, Improvement, Monitoring, Scores, Validation
from judgekit.schema.errors import InputError


@takes(ValidateOptions)
def validate(options: ValidateOptions) -> Validation:
    """Compare judges with human labels, and certify each one that passes.

    Tables are paths, DataFrames or lists of dicts. A failed gate is a result, not an error.
    """
    from judgekit.jobs.validate.run import validate as run

    return Validation.of(run(options), options.report)


@takes(ImproveOptions)
def improve(options: ImproveOptions) -> Improvement:
    """Tune a judge on dev labels, test it once, and certify it if it passes.

    The judge that is chosen is written to `out`. That nothing helped is a result, not an error.
    """
    from judgekit.jobs.improve.run import improve as run

    return Improvement.of(run(options), options.report)


@takes(AuditOptions)
def audit(options: AuditOptions) -> Audit:
    """Judge a certificate's anchor items again, and add `stable` or `drift` to it."""
    from judgekit.jobs.audit.run import audit as run

    return Audit.of(run(options), options.report)


@takes(ScoreOptions)
def score(options: ScoreOptions) -> Scores:
    """Judge new outputs under a certificate, and correct the score for the judge's errors.

    A certificate that no longer holds gives the decision `refused`, and nothing is judged.
    """
    from judgekit.jobs.score.run import score as run

    if isinstance(old := options.against, Scores):
        if old.rows is None:
            raise InputError(f'against: this result is "{old.decision}", and scored nothing.')
        options = replace(options, against=Path(old.rows).parent)
    return Scores.of(run(options), options.report)


@takes(MonitorOptions)
def monitor(options: MonitorOptions) -> Monitoring:
    """Judge timestamped traffic under a certificate, and raise an alarm when something changes.

    An alarm is a result, not an error. To continue a series, give back the rows that `out` wrote.
    """
    from judgekit.jobs.monitor.run import monitor as run

    return Monitoring.of(run(options), options.report)


@takes(LoadOptions)
def load_judge(options: LoadOptions) -> CertifiedJudge:
    """The certified judge, to call on one item at a time: `judge(input=..., output=...)`.

    Raises `CertificateError` if the certificate does not hold, as does any later call.
    """
    return CertifiedJudge(options)


@takes(HistoryOptions)
def history(options: HistoryOptions) -> History:
    """The scores and audits under a certificate, and under those that it replaced."""
    from judgekit.jobs.history.run import check_out, read_history

    out = None if options.out is None else check_out(Path(options.out), options.force)
    return History.of(read_history(Path(options.certificate)), out, options.report)
