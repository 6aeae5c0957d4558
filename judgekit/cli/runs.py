"""`judgekit runs list|show|report|forget`."""

import typer

from judgekit.cli.flags import command
from judgekit.cli.help import PlainGroup
from judgekit.cli.output import JsonOutput, Output, console, present, present_summary, print_json
from judgekit.options import ForgetOptions, ListOptions, Options, ReportOptions, ShowOptions

app = typer.Typer(
    cls=PlainGroup, no_args_is_help=True, help="List, compare, report on and forget stored runs."
)


@command(app, ListOptions, JsonOutput)
def list_(_: ListOptions, output: JsonOutput) -> None:
    """List every run, failed and interrupted ones too."""
    from judgekit.jobs.runs.report import runs_table
    from judgekit.jobs.runs.stored import list_runs
    from judgekit.report.render.terminal import print_block

    runs = list_runs()
    if output.json:
        print_json(runs)
    else:
        print_block(runs_table(runs), console())


@command(app, ShowOptions, Output)
def show(options: ShowOptions, output: Output) -> None:
    """Show a run's result again, or compare two runs."""
    from judgekit.jobs.runs.compare import compare_runs
    from judgekit.jobs.runs.report import summarize_comparison
    from judgekit.results import load_run
    from judgekit.store.runs import Run

    if options.other is None:
        present(load_run(options.run), output)
    else:
        comparison = compare_runs(Run.find(options.run), Run.find(options.other), options.unpaired)
        present_summary(comparison, summarize_comparison(comparison), output)


@command(app, ReportOptions, Options)
def report(options: ReportOptions, _: Options) -> None:
    """Build a run's report.html again, and print its path."""
    from judgekit.results import load_run

    typer.echo(load_run(options.run).write_report(options.text))


@command(app, ForgetOptions, JsonOutput)
def forget(options: ForgetOptions, output: JsonOutput) -> None:
    """Delete runs, or every stored trace of some items. The ledger still counts the attempts."""
    from judgekit.jobs.runs.forget import forget_items
    from judgekit.jobs.runs.report import summarize_forgotten
    from judgekit.jobs.runs.stored import forget_runs
    from judgekit.results import load_run

    runs, items = options.runs or (), set(options.item or ())
    if not (runs or items):
        raise typer.BadParameter("name runs, or items with --item.")
    forgotten = forget_items(items, runs) if items else forget_runs(runs)
    for stale in forgotten.reports:
        load_run(stale).write_report()
    present_summary(forgotten, summarize_forgotten(forgotten, of_items=bool(items)), output)
