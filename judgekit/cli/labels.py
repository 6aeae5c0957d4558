"""`judgekit labels check|split|sample|serve`."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

import typer

import judgekit
from judgekit.cli.flags import command
from judgekit.cli.help import PlainGroup
from judgekit.cli.output import (
    JobOutput,
    JsonOutput,
    Output,
    console,
    present,
    present_summary,
    working,
)
from judgekit.options import (
    CheckOptions,
    SampleOptions,
    ServeOptions,
    SplitOptions,
    ValidateOptions,
)
from judgekit.schema.phrases import count

if TYPE_CHECKING:
    from rich.console import Console

    from judgekit.jobs.labels.page.session import Outcome
    from judgekit.results import Scores, Validation

app = typer.Typer(
    cls=PlainGroup,
    help="Make human labels, and check, split and sample them.",
    no_args_is_help=True,
)


@command(app, CheckOptions, Output)
def check(options: CheckOptions, output: Output) -> None:
    """Audit the human labels, before any judge is compared with them."""
    from judgekit.jobs.labels.check import check_labels
    from judgekit.jobs.labels.report import summarize_check

    result = check_labels(options)
    present_summary(result, summarize_check(result), output)


@command(app, SplitOptions, JsonOutput)
def split(options: SplitOptions, output: JsonOutput) -> None:
    """Split a dataset into dev and test, keeping groups together."""
    from judgekit.jobs.labels.report import summarize_split
    from judgekit.jobs.labels.split import split_dataset

    result = split_dataset(options)
    present_summary(result, summarize_split(result), output)


@command(app, SampleOptions, JsonOutput)
def sample(options: SampleOptions, output: JsonOutput) -> None:
    """Pick the items to label next, and write them to a blind sheet."""
    from judgekit.jobs.labels.report import summarize_sample
    from judgekit.jobs.labels.sample import draw_sample

    result = draw_sample(options)
    present_summary(result, summarize_sample(result), output)


@command(app, ServeOptions, JobOutput)
def serve(options: ServeOptions, output: JobOutput) -> None:
    """Label items on a blind page. With a judge or a run, stop once its gate is decided."""
    from judgekit.jobs.labels.page.open_loop import NEEDS_A_JUDGE, refuse_loop_flags, wants_loop
    from judgekit.jobs.labels.pool import refuse_flags
    from judgekit.jobs.labels.serve import open_labelling
    from judgekit.jobs.labels.weekly import monitor_run, serve_week
    from judgekit.labeling.app import serving

    next_command = None
    if monitored := monitor_run(options.dataset):
        refuse_flags(output, set(), "does not apply to the labels of a monitor. Leave it out.")
        session, notes, next_command = serve_week(monitored, options)
    elif wants_loop(options):
        raise typer.Exit(_label_until_decided(options, output))
    else:
        refuse_loop_flags(options)
        refuse_flags(output, set(), NEEDS_A_JUDGE)
        session, notes = open_labelling(options)
    with serving(session, options.rater, options.port) as addresses, suppress(KeyboardInterrupt):
        what = f"Serving {count(len(session.queue), 'item')}."
        _invite(what, addresses, session.folder, notes, options.open, console())
        while True:
            time.sleep(60)
    if next_command:
        console().print(f"To count the labels:\n  {next_command}", markup=False, soft_wrap=True)


def _label_until_decided(options: ServeOptions, output: JobOutput) -> int:
    """Returns the exit code of the run that has the last word."""
    from judgekit.jobs.labels.page.open_loop import open_loop, preview_pool, run_to_decide
    from judgekit.labeling.app import serving
    from judgekit.results import Validation

    with ExitStack() as stack:
        with working() as observer:
            subject = run_to_decide(replace(options, observer=observer))
            preview = None
            if isinstance(subject, ValidateOptions) and subject.dry_run:
                preview = preview_pool(subject)
        if preview:
            present(Validation.of(preview), output)
            return preview.exit_code
        with working():
            decision = stack.enter_context(open_loop(subject, options))
        loop = decision.loop
        addresses = stack.enter_context(serving(loop, options.rater, options.port))
        if loop.takes_labels:
            what = f"Serving items until the gate is decided. {loop.forecast}"
            screen = console(stderr=output.json or output.markdown)
            _invite(what, addresses, loop.folder, decision.notes, options.open, screen)
        with loop.ending_on_error(), working():
            loop.run(observer.note)
            run = decision.last_run()
            job = judgekit.validate if isinstance(run, ValidateOptions) else judgekit.score
            result = job(**vars(run))
        present(result, output)
        outcome, obstacle = _outcome(result), loop.standing.obstacle
        if obstacle and not any(obstacle in line for line in outcome.lines):
            observer.note(f"Labelling has stopped. {obstacle}")
            outcome = replace(outcome, lines=[obstacle, *outcome.lines])
        loop.end(outcome)
    return result.exit_code


def _outcome(result: "Validation | Scores") -> "Outcome":
    from judgekit.jobs.labels.page.session import Outcome
    from judgekit.jobs.reports import summarize
    from judgekit.report.blocks import shown
    from judgekit.results import Validation
    from judgekit.store.files import from_here
    from judgekit.store.runs import Run

    summary = summarize(result, Run.find(result.run).read_manifest() if result.run else None)
    steps = (f"{step.text}\n{step.command or ''}".strip() for step in shown(summary.steps, False))
    return Outcome(
        result.decision,
        summary.headline,
        [*summary.warnings, *steps],
        result.certificate if isinstance(result, Validation) else None,
        from_here(result.report_path) if result.report_path else None,
    )


def _invite(
    what: str,
    addresses: tuple[str, str],
    folder: Path,
    notes: Sequence[str],
    opens: bool,
    screen: "Console",
) -> None:
    from judgekit.report.render.terminal import print_serving

    print_serving(what, *addresses, folder, notes, screen)
    if opens:
        import webbrowser

        # A text browser would hold this thread until it is closed.
        Thread(target=webbrowser.open, args=addresses[:1], daemon=True).start()
