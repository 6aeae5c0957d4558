"""The command line. Each command takes options, makes one call and prints the result."""

import atexit
import gc

import typer

from judgekit.cli import jobs, labels, runs, starting
from judgekit.cli.output import Commands

app = typer.Typer(
    name="judgekit",
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a pretty traceback prints local variables, keys among them
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        import judgekit

        typer.echo(f"judgekit {judgekit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Validate an LLM judge against human labels, improve and audit it, score and monitor with it.

    Exit codes: 0 pass, stable, scored or learning; 1 fail, drift, alarm or refused; 2 bad input;
    3 inconclusive; 4 incomplete (the same command resumes); 70 an unexpected error.
    """


app.add_typer(jobs.app)
app.add_typer(labels.app, name="labels")
app.add_typer(runs.app, name="runs")
app.add_typer(starting.app)


def main() -> None:
    # Importing pandas and litellm makes many objects that live to the end. Sweeping them again and
    # again, and once more at exit, would take a good part of a short command's time. Rarer sweeps
    # than these let litellm's calls pile up, each with its prompt.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    app(prog_name="judgekit")
