"""`judgekit runs`."""

from typing import Annotated

import typer

from judgekit.cli import options as o
from judgekit.cli.output import console, present, print_json

app = typer.Typer(no_args_is_help=True, help="List, compare, report on and forget stored runs.")

_RUN = "A run's id, a part of it, or last."
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help=_RUN)]


@app.command("list")
def list_(as_json: o.Json = False) -> None:
    """List every run, failed and interrupted ones too."""
    from judgekit.report.content.runs import runs_table
    from judgekit.report.render.terminal import print_block
    from judgekit.workflows.runs.listing import list_runs

    runs = list_runs()
    if as_json:
        print_json(runs)
    else:
        print_block(runs_table(runs), console())


@app.command()
def show(
    run: RunArgument = "last",
    other: Annotated[
        str | None, typer.Argument(metavar="OTHER", help="A run to compare it with.")
    ] = None,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Show a run's result again, or compare two runs."""
    from judgekit.report.content.runs import summarize_comparison
    from judgekit.report.render.terminal import print_summary
    from judgekit.results import load_run
    from judgekit.store.runs import Run
    from judgekit.workflows.runs.compare import compare_runs

    if other is None:
        present(load_run(run), as_json, verbose=verbose)
        return
    comparison = compare_runs(Run.find(run), Run.find(other))
    if as_json:
        print_json(comparison)
    else:
        print_summary(summarize_comparison(comparison), console(), verbose)


@app.command()
def report(run: RunArgument = "last", no_text: o.NoText = False) -> None:
    """Build a run's report.html again, and print its path."""
    from judgekit.results import load_run

    typer.echo(load_run(run).write_report(text=not no_text))


@app.command()
def forget(
    runs: Annotated[list[str] | None, typer.Argument(metavar="RUN", help=_RUN)] = None,
    item: Annotated[
        list[str] | None,
        o.option("--item", None, "Forget this item in all runs and the cache. Repeatable.", "ID"),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Delete runs, or every stored trace of some items. The ledger still counts the attempts."""
    from judgekit.report.content.runs import describe_forgotten
    from judgekit.results import load_run
    from judgekit.workflows.runs.forget import forget_items, forget_runs

    if bool(runs) == bool(item):
        raise typer.BadParameter("name either runs, or items with --item.")
    forgotten = forget_runs(runs) if runs else forget_items(set(item or ()))
    for stale in forgotten.reports:
        load_run(stale).write_report()
    if as_json:
        print_json(forgotten)
    else:
        console().print(describe_forgotten(forgotten, of_items=not runs))
