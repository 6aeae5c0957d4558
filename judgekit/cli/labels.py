"""`judgekit labels check|split|sample|serve`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from judgekit.cli import options as o
from judgekit.cli.output import console, print_json

if TYPE_CHECKING:
    from judgekit.schema.dataset import Sources
    from judgekit.schema.labels import CheckResult, SampleResult, SplitResult

app = typer.Typer(help="Check, split, sample and make human labels.", no_args_is_help=True)

_Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="Seeds the draw.")]
_Rater = Annotated[str | None, o.option("--rater", None, "Who will label.", "NAME")]


@app.command()
def check(
    context: typer.Context,
    dataset: o.DatasetArgument = None,
    items: o.Items = None,
    human: o.Human = None,
    rubric: o.Rubric = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    scale: o.Scale = None,
    by: o.By = None,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Audit the human labels, before any judge is held against them."""
    from judgekit.schema.tables import plain_header
    from judgekit.workflows.labels.check import check_labels

    _show(check_labels(_sources(context.params), [*map(plain_header, by or ())]), as_json, verbose)


@app.command()
def split(
    context: typer.Context,
    dataset: o.DatasetArgument = None,
    dev: Annotated[float, o.option("--dev", None, "The share of items for dev.", "SHARE")] = 0.3,
    seed: _Seed = 0,
    force: Annotated[bool, o.option("--force", None, "Redraw a split that exists.")] = False,
    out: Annotated[
        Path | None, o.option("--out", None, "Write a new dataset, split, here.", "FOLDER")
    ] = None,
    items: o.Items = None,
    human: o.Human = None,
    verdicts: o.Verdicts = None,
    rubric: o.Rubric = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    scale: o.Scale = None,
    as_json: o.Json = False,
) -> None:
    """Split a dataset into dev and test, keeping groups together."""
    from judgekit.workflows.labels.split import split_dataset

    _show(split_dataset(_sources(context.params), dev, seed, force, out), as_json)


@app.command()
def sample(
    context: typer.Context,
    dataset: Annotated[
        str | None,
        typer.Argument(metavar="DATASET|RUN", help="A dataset, a run's id, or last."),
    ] = None,
    n: Annotated[int, typer.Option("--n", min=0, metavar="N", help="Items to draw.")] = 100,
    judge: Annotated[
        str | None, o.option("--judge", None, "Whose verdicts make the strata.", "NAME")
    ] = None,
    criterion: Annotated[
        str | None, o.option("--criterion", None, "Which criterion's verdicts do.", "NAME")
    ] = None,
    split: Annotated[
        Literal["dev", "test", "all"] | None,
        o.option("--split", None, "Draw from here. Default: test, if any.", "dev|test|all"),
    ] = None,
    hard: Annotated[
        Path | None, o.option("--hard", None, "Hard cases to add and to label too.", "FILE")
    ] = None,
    out: Annotated[
        Path | None, o.option("--out", None, "The sheet: .xlsx or .csv.", "FILE")
    ] = None,
    csv: Annotated[bool, o.option("--csv", None, "Write CSV under the default name.")] = False,
    rater: _Rater = None,
    seed: _Seed = 0,
    items: o.Items = None,
    human: o.Human = None,
    verdicts: o.Verdicts = None,
    rubric: o.Rubric = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    scale: o.Scale = None,
    as_json: o.Json = False,
) -> None:
    """Pick the items to label next, and write them to a blind sheet."""
    from judgekit.schema.labels import SampleRequest
    from judgekit.workflows.labels.sample import draw_sample

    sources = _sources(context.params)
    request = SampleRequest(sources, n, judge, criterion, split, hard, out, csv, rater, seed)
    _show(draw_sample(request), as_json)


@app.command()
def serve(
    context: typer.Context,
    dataset: o.DatasetArgument = None,
    rater: _Rater = None,
    sample: Annotated[
        str | None, o.option("--sample", None, "Serve only this sample's items.", "ID")
    ] = None,
    out: Annotated[
        Path | None, o.option("--out", None, "Where labels go. Default: the dataset.", "FOLDER")
    ] = None,
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, metavar="N", help="0 takes a free one.")
    ] = 0,
    overlap: Annotated[
        bool, o.option("--overlap", None, "Serve only items that have a label, to a second rater.")
    ] = False,
    no_open: Annotated[bool, o.option("--no-open", None, "Do not open a browser.")] = False,
    seed: _Seed = 0,
    items: o.Items = None,
    human: o.Human = None,
    rubric: o.Rubric = None,
    column: o.Columns = None,
    encoding: o.Encoding = None,
    threshold: o.Threshold = None,
    scale: o.Scale = None,
) -> None:
    """Label items on a blind page, which only this machine can reach."""
    from judgekit.labeling.server import serve_page
    from judgekit.report.render.terminal import print_serving
    from judgekit.workflows.labels.serve import open_labelling

    session, notes = open_labelling(_sources(context.params), out, sample, seed, overlap)

    def ready(address: str) -> None:
        print_serving(address, session.folder, len(session.queue), notes, console())
        if not no_open:
            import webbrowser
            from threading import Thread

            # A text browser would hold this thread until it is closed.
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve_page(session, rater, port, ready)


def _sources(given: Mapping[str, Any]) -> "Sources":
    from judgekit.schema.dataset import Sources

    return Sources(
        dataset=given["dataset"],
        items=given["items"],
        human=given["human"] or (),
        verdicts=given.get("verdicts") or (),
        rubric=given["rubric"],
        columns=o.column_names(given["column"]),
        scale=given["scale"],
        encoding=given["encoding"],
        threshold=given["threshold"],
    )


def _show(
    result: "CheckResult | SampleResult | SplitResult", as_json: bool, verbose: bool = False
) -> None:
    from judgekit.report.content.labels.summary import summarize_labels
    from judgekit.report.render.terminal import print_summary

    if as_json:
        print_json(result)
    else:
        print_summary(summarize_labels(result), console(), verbose)
