"""`judgekit init`."""

import typer

from judgekit.cli.flags import command
from judgekit.cli.output import console
from judgekit.commands import spell
from judgekit.options import InitOptions, Options, ValidateOptions

app = typer.Typer()


@command(app, InitOptions, Options)
def init(options: InitOptions, _: Options) -> None:
    """Write a rubric, a judge file and a tiny dataset to edit."""
    from judgekit.jobs.init.run import init_project
    from judgekit.report.blocks import Step, Summary
    from judgekit.report.render.terminal import print_summary

    written = init_project(options.folder)
    validate = spell(
        ValidateOptions(options.folder / "dataset", judge=options.folder / "judge.yaml")
    )
    summary = Summary(
        decision="written",
        subject=f"{len(written)} files to edit",
        headline="The twelve items are model-labelled examples. A decision takes about 100 labels.",
        observations=tuple(str(path) for path in written),
        steps=(
            Step(
                "See the prompt and the likely cost, with no key:",
                f"{validate} --dry-run --verbose",
            ),
            Step("Then set the provider's key, and validate:", validate),
        ),
    )
    print_summary(summary, console())
