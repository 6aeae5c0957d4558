"""`judgekit audit`."""

from pathlib import Path
from typing import Annotated

import typer

import judgekit
from judgekit.cli import options as o
from judgekit.cli.output import conclude, working


def audit(
    context: typer.Context,
    certificate: Annotated[
        Path, typer.Argument(metavar="CERTIFICATE", help="A file that validate wrote.")
    ],
    dataset: Annotated[
        str | None,
        typer.Argument(metavar="DATASET", help="Where the anchors are, if they have moved."),
    ] = None,
    judge: Annotated[
        str | None,
        o.option(
            "--judge",
            None,
            "Hold a replacement against the baseline. The certificate stays as it is.",
            "JUDGE",
        ),
    ] = None,
    baseline: Annotated[
        bool,
        o.option("--baseline", None, "If this audit is stable, add its run to the baseline."),
    ] = False,
    items: o.Items = None,
    verdicts: o.Verdicts = None,
    human: Annotated[
        list[Path] | None,
        o.option("--human", o.DATA, "Fresh labels to rerun the gate on. Repeatable.", "FILE"),
    ] = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    sampling: o.Sampling = None,
    by: o.By = None,
    repeats: Annotated[
        int | None, o.option("--repeats", o.CALLS, "Must be as certified, if given.", "N")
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
    as_json: o.Json = False,
    markdown: o.Markdown = False,
    verbose: o.Verbose = False,
    no_report: o.NoReport = False,
) -> None:
    """Judge a certificate's anchor items again, and tell drift from noise."""
    with working() as observer:
        result = judgekit.audit(
            certificate,
            dataset,
            judge=judge,
            baseline=baseline,
            items=items,
            verdicts=verdicts,
            human=human,
            columns=o.column_names(column),
            encoding=encoding,
            threshold=threshold,
            sampling=sampling,
            by=by or (),
            repeats=repeats,
            dry_run=dry_run,
            report=not no_report,
            observer=observer,
            **o.call_options(context.params),
        )
    conclude(result, as_json, markdown, verbose)
