"""`judgekit improve`."""

from pathlib import Path
from typing import Annotated

import typer

import judgekit
from judgekit.cli import options as o
from judgekit.cli.output import conclude, working


def improve(
    context: typer.Context,
    out: Annotated[
        Path, o.option("--out", None, "The folder for the judge file, and any new rubric.", "DIR")
    ],
    dataset: o.DatasetArgument = None,
    judge: Annotated[
        list[str] | None,
        o.option(
            "--judge",
            None,
            "The judge to improve. Repeat it to try a panel. Default: every recorded judge.",
            "JUDGE",
        ),
    ] = None,
    escalate_to: Annotated[
        str | None,
        o.option("--escalate-to", None, "Fit a cascade from --judge to this dearer one.", "JUDGE"),
    ] = None,
    margin: Annotated[
        float, o.option("--margin", None, "The agreement that a cascade may lose.", "X")
    ] = 0.05,
    rewriter: Annotated[
        str | None,
        o.option("--rewriter", None, "A model that writes guidelines from the errors.", "MODEL"),
    ] = None,
    no_examples: Annotated[
        bool, o.option("--no-examples", None, "Try no worked examples, which take calls.")
    ] = False,
    dev: Annotated[
        float, o.option("--dev", None, "The share to tune on, where there is no split.", "SHARE")
    ] = 0.3,
    rubric: o.Rubric = None,
    items: o.Items = None,
    human: o.Human = None,
    verdicts: o.Verdicts = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    scale: o.Scale = None,
    sampling: o.Sampling = None,
    by: o.By = None,
    minimum: o.Floors = None,
    maximum: o.Caps = None,
    probe: o.Probe = False,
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
    """Make a judge better or cheaper on dev labels, test it once, and certify it if it passes."""
    with working() as observer:
        result = judgekit.improve(
            dataset,
            out=out,
            judge=judge,
            escalate_to=escalate_to,
            margin=margin,
            rewriter=rewriter,
            examples=not no_examples,
            dev=dev,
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
            min=o.thresholds("--min", minimum, "kappa=0.5"),
            max=o.thresholds("--max", maximum, "flip_rate=0.1"),
            probe=probe,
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
