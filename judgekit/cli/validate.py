"""`judgekit validate`."""

from typing import Annotated, Literal

import typer

import judgekit
from judgekit.cli import options as o
from judgekit.cli.output import conclude, working


def validate(
    context: typer.Context,
    dataset: o.DatasetArgument = None,
    judge: Annotated[
        list[str] | None,
        o.option(
            "--judge",
            None,
            "A litellm model, local/MODEL, recorded/NAME, python:MODULE:FUNCTION or a judge "
            "file. Repeatable. Default: every recorded judge.",
            "JUDGE",
        ),
    ] = None,
    rubric: Annotated[
        list[str] | None,
        o.option(
            "--rubric",
            None,
            "A rubric file, or a built-in one's name. Repeat it to compare versions.",
            "RUBRIC",
        ),
    ] = None,
    items: o.Items = None,
    human: o.Human = None,
    verdicts: o.Verdicts = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    scale: o.Scale = None,
    sampling: o.Sampling = None,
    by: o.By = None,
    split: Annotated[
        Literal["dev", "test"] | None,
        o.option("--split", o.DATA, "dev explores and never certifies.", "dev|test"),
    ] = None,
    against: Annotated[
        str | None,
        o.option("--against", o.DATA, "Show what was fixed and broken since a run.", "RUN|last"),
    ] = None,
    minimum: o.Floors = None,
    maximum: o.Caps = None,
    probe: o.Probe = False,
    judged_only: Annotated[
        bool, o.option("--judged-only", o.DATA, "Leave out labels that have no recorded verdict.")
    ] = False,
    stop_early: Annotated[
        bool, o.option("--stop-early", o.GATE, "Stop at the first planned size that decides.")
    ] = False,
    name: o.CertificateName = None,
    baseline_runs: o.BaselineRuns = 5,
    alt_epsilon: o.AltEpsilon = 0.2,
    orders: o.Orders = "both",
    repeats: o.Repeats = 1,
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
    no_text: o.NoText = False,
) -> None:
    """Compare a judge with human labels, and certify it if it passes."""
    with working() as observer:
        result = judgekit.validate(
            dataset,
            judge=judge,
            rubric=rubric,
            items=items,
            human=human,
            verdicts=verdicts,
            columns=o.column_names(column),
            encoding=encoding,
            threshold=threshold,
            scale=scale,
            sampling=sampling,
            by=by or (),
            split=split,
            against=against,
            min=o.thresholds("--min", minimum, "kappa=0.5"),
            max=o.thresholds("--max", maximum, "flip_rate=0.1"),
            probe=probe,
            stop_early=stop_early,
            judged_only=judged_only,
            name=name,
            baseline_runs=baseline_runs,
            alt_epsilon=alt_epsilon,
            orders=orders,
            repeats=repeats,
            dry_run=dry_run,
            report=not no_report,
            text=not no_text,
            observer=observer,
            **o.call_options(context.params),
        )
    conclude(result, as_json, markdown, verbose)
