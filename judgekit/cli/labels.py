"""`judgekit labels check|split|sample|serve`."""

import time
from contextlib import suppress

import typer

from judgekit.cli.flags import command
from judgekit.cli.output import JsonOutput, Output, console, present_summary
from judgekit.options import CheckOptions, Options, SampleOptions, ServeOptions, SplitOptions

app = typer.Typer(help="Check, split, sample and make human labels.", no_args_is_help=True)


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


@command(app, ServeOptions, Options)
def serve(options: ServeOptions, _: Options) -> None:
    """Label items on a blind page, which only this machine can reach."""
    from judgekit.jobs.labels.serve import open_labelling
    from judgekit.labeling.app import serving
    from judgekit.report.render.terminal import print_serving

    session, notes = open_labelling(options)

    with (
        serving(session, options.rater, options.port) as (address, team),
        suppress(KeyboardInterrupt),
    ):
        print_serving(address, team, session.folder, len(session.queue), notes, console())
        if options.open:
            import webbrowser
            from threading import Thread

            # A text browser would hold this thread until it is closed.
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()

        while True:
            time.sleep(60)
