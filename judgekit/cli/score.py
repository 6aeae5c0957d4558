"""`judgekit score`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import judgekit
from judgekit.cli import options as o
from judgekit.cli.output import conclude, working


def score(
    context: typer.Context,
    items: Annotated[
        str | None,
        typer.Argument(
            metavar="ITEMS", help="The outputs: a table, a dataset, or - for standard input."
        ),
    ] = None,
    certificate: Annotated[
        Path | None, o.option("--certificate", None, "The judge's certificate.", "FILE")
    ] = None,
    uncalibrated: Annotated[
        bool, o.option("--uncalibrated", None, "Score without a valid one, and mark every row.")
    ] = False,
    judge: Annotated[
        str | None, o.option("--judge", None, "Default: the certified judge.", "JUDGE")
    ] = None,
    minimum: Annotated[
        list[str] | None,
        o.option(
            "--min",
            None,
            "A release gate on each system's corrected score, as in score=0.8; also CRITERION=X "
            "or SYSTEM:score=X. Needs --human. Repeatable.",
            "score=X",
        ),
    ] = None,
    against: Annotated[
        str | None,
        o.option(
            "--against",
            None,
            "Compare with the last release: its outputs, its run, or rows that --out wrote.",
            "OLD",
        ),
    ] = None,
    max_drop: Annotated[
        list[str] | None,
        o.option(
            "--max-drop",
            None,
            "A gate: pass only if the score has fallen by less, as in 0.02; also CRITERION=X. "
            "Needs --against. Repeatable.",
            "X",
        ),
    ] = None,
    sample: Annotated[
        int | None, o.option("--sample", None, "Judge a random sample of so many items.", "N")
    ] = None,
    rubric: o.Rubric = None,
    human: o.Human = None,
    verdicts: o.Verdicts = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    scale: o.Scale = None,
    sampling: o.Sampling = None,
    by: o.By = None,
    orders: Annotated[
        Literal["both", "one"] | None,
        o.option("--orders", o.CALLS, "For pairs. Default: as certified, else both.", "both|one"),
    ] = None,
    repeats: Annotated[
        int | None, o.option("--repeats", o.CALLS, "Default: as certified, else 1.", "N")
    ] = None,
    api_base: o.ApiBase = None,
    api_key_env: o.ApiKeyEnv = None,
    concurrency: o.Concurrency = 16,
    timeout: o.Timeout = 120,
    retries: o.Retries = 4,
    rpm: o.Rpm = None,
    max_cost: o.MaxCost = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    batch: o.Batch = False,
    seed: o.Seed = 0,
    trust: o.Trust = False,
    dry_run: o.DryRun = False,
    out: Annotated[
        Path | None,
        o.option("--out", o.OUTPUT, "Write a row for each item and criterion.", "FILE"),
    ] = None,
    as_json: o.Json = False,
    markdown: o.Markdown = False,
    verbose: o.Verbose = False,
    no_report: o.NoReport = False,
) -> None:
    """Judge new outputs under a certificate, and correct the score for the judge's errors."""
    if items is None and not verdicts:
        if sys.stdin is None or sys.stdin.isatty():
            raise typer.BadParameter("name a file of outputs, or pipe one in.", param_hint="ITEMS")
        items = "-"
    drops = [word if "=" in word else f"score={word}" for word in max_drop or ()]
    with working() as observer:
        result = judgekit.score(
            items,
            certificate=certificate,
            uncalibrated=uncalibrated,
            judge=judge,
            rubric=rubric,
            human=human,
            verdicts=verdicts,
            columns=o.column_names(column),
            encoding=encoding,
            threshold=threshold,
            scale=scale,
            sampling=sampling,
            by=by or (),
            min=o.thresholds("--min", minimum, "score=0.8"),
            against=against,
            max_drop=o.thresholds("--max-drop", drops, "0.02"),
            sample=sample,
            out=out,
            orders=orders,
            repeats=repeats,
            dry_run=dry_run,
            report=not no_report,
            observer=observer,
            **o.call_options(context.params),
        )
    conclude(result, as_json, markdown, verbose)
