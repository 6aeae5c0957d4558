"""`judgekit validate`, `improve`, `audit`, `score`, `monitor` and `history`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import typer

import judgekit
from judgekit.cli.flags import command
from judgekit.cli.output import JobOutput, JsonOutput, console, present, print_json, working
from judgekit.options import (
    AuditOptions,
    HistoryOptions,
    ImproveOptions,
    MonitorOptions,
    RunOptions,
    ScoreOptions,
    ValidateOptions,
    several,
)
from judgekit.schema.choices import STANDARD_INPUT

app = typer.Typer()


@command(app, ValidateOptions, JobOutput)
def validate(options: ValidateOptions, output: JobOutput) -> None:
    """Compare a judge with human labels, and certify it if it passes."""
    _run(judgekit.validate, options, output)


@command(app, ImproveOptions, JobOutput)
def improve(options: ImproveOptions, output: JobOutput) -> None:
    """Make a judge better or cheaper on dev labels, test it once, and certify it if it passes."""
    _run(judgekit.improve, options, output)


@command(app, AuditOptions, JobOutput)
def audit(options: AuditOptions, output: JobOutput) -> None:
    """Judge a certificate's anchor items again, and tell drift from noise."""
    from judgekit.store.certificates import names_certificate

    *others, last = several(options.certificate)
    if others and not names_certificate(last):
        options = replace(options, certificate=others, dataset=last)
    _run(judgekit.audit, options, output)


@command(app, ScoreOptions, JobOutput)
def score(options: ScoreOptions, output: JobOutput) -> None:
    """Judge new outputs under a certificate, and correct the score for the judge's errors."""
    if options.items is None and not options.verdicts:
        if sys.stdin is None or sys.stdin.isatty():
            raise typer.BadParameter("name a file of outputs, or pipe one in.", param_hint="ITEMS")
        options = replace(options, items=STANDARD_INPUT)
    _run(judgekit.score, options, output)


@command(app, MonitorOptions, JobOutput)
def monitor(options: MonitorOptions, output: JobOutput) -> None:
    """Judge production traffic day by day, and raise an alarm when something changes."""
    _run(judgekit.monitor, options, output)


@command(app, HistoryOptions, JsonOutput)
def history(options: HistoryOptions, output: JsonOutput) -> None:
    """List the scores and audits under a certificate, and under those that it replaced."""
    result = judgekit.history(**vars(options))
    if output.json:
        print_json(result)
    else:
        result.show(console())


def _run(job: Callable[..., Any], options: RunOptions, output: JobOutput) -> None:
    with working() as observer:
        result = job(**vars(replace(options, observer=observer)))
    present(result, output)
    raise typer.Exit(result.exit_code)
