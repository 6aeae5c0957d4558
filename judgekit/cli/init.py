"""`judgekit init`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.output import console


def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write.")] = Path(),
) -> None:
    """Write a rubric, a judge file and a tiny dataset to edit."""
    from judgekit.report.content.blocks import Step, Summary
    from judgekit.report.render.terminal import print_summary
    from judgekit.schema.commands import command
    from judgekit.workflows.init import init_project

    written = init_project(folder)
    validate = command("validate", folder / "dataset", "--judge", folder / "judge.yaml")
    summary = Summary(
        decision="written",
        subject=f"{len(written)} files to edit",
        headline="The twelve items are model-labelled examples. A decision takes about 100 labels.",
        findings=tuple(str(path) for path in written),
        steps=(
            Step(
                "See the prompt and the likely cost, with no key:",
                f"{validate} --dry-run --verbose",
            ),
            Step("Then set the provider's key, and validate:", validate),
        ),
    )
    print_summary(summary, console())
