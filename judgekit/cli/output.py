"""Where results and errors leave the program: printing, and exit codes."""

import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from judgekit.cli.help import PlainGroup
from judgekit.options import Options

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.console import Console

    from judgekit.report.blocks import Summary
    from judgekit.results import AnyResult
    from judgekit.schema.calling import Observer

_UNEXPECTED = 70  # EX_SOFTWARE of sysexits.h


@dataclass(frozen=True, kw_only=True)
class JsonOutput(Options):
    heading = "Output"

    json: bool = False
    """Print one JSON object and nothing else."""


@dataclass(frozen=True, kw_only=True)
class Output(JsonOutput):
    heading = "Output"

    verbose: bool = False
    """Print the details too."""


@dataclass(frozen=True, kw_only=True)
class JobOutput(Output):
    heading = "Output"

    markdown: bool = False
    """Print a summary for a pull request. It quotes items or reasoning only with --verbose."""


class Commands(PlainGroup):
    """Turns judgekit's errors into a message and an exit code, for every command."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _stop("Interrupted. Every reply so far is kept; the same command resumes.", 130)
        except (Exception, SystemExit) as error:
            from judgekit.schema.errors import JudgekitError

            if isinstance(error, JudgekitError):
                _stop(f"Error: {error}", error.exit_code)
            if hasattr(error, "exit_code"):  # typer's own exits and usage errors
                raise
            _stop(*_explain(error))


def _explain(error: BaseException) -> tuple[str, int]:
    """Python would exit with 1, which reads as "fail", and a judge's own `exit()` with 0."""
    if BrokenPipeError in (type(error), type(error.__context__)):
        return "The output was closed before it was all written.", 141
    if isinstance(error, OSError) and error.filename:
        return f"Error: {error.filename}: {error.strerror}.", 2
    trace = "".join(traceback.format_exception(error))
    return f"{trace}\nError: judgekit did not expect this, and reached no decision.", _UNEXPECTED


def _stop(message: str, code: int) -> NoReturn:
    from judgekit.report.text import safe

    typer.echo(safe(message), err=True)
    raise typer.Exit(code)


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


@contextmanager
def working() -> Iterator["Observer"]:
    """Progress goes to standard error, and so does whatever a judge's own code prints."""
    from judgekit.report.render.progress import TerminalObserver

    with redirect_stdout(sys.stderr):
        yield TerminalObserver(console(stderr=True))


def print_json(model: "BaseModel") -> None:
    typer.echo(json.dumps(model.model_dump(mode="json"), indent=2, allow_nan=False))


def present(result: "AnyResult", output: Output) -> None:
    if output.json:
        print_json(result)
    elif isinstance(output, JobOutput) and output.markdown:
        # As bytes, since Windows gives a redirected stream its own narrow encoding.
        typer.echo(result.markdown(output.verbose).encode(errors="replace"))
    else:
        result.show(console(), output.verbose)


def present_summary(result: "BaseModel", summary: "Summary", output: JsonOutput) -> None:
    """Print a result that has no run and no page."""
    from judgekit.report.render.terminal import print_summary

    if output.json:
        print_json(result)
    else:
        print_summary(summary, console(), isinstance(output, Output) and output.verbose)
