"""`judgekit history`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli import options as o
from judgekit.cli.output import console, print_json


def history(
    certificate: Annotated[Path, typer.Argument(metavar="CERTIFICATE", help="Its file.")],
    out: Annotated[
        Path | None,
        o.option("--out", o.OUTPUT, "Write the table (.csv, .jsonl, ...) or page (.html).", "FILE"),
    ] = None,
    as_json: o.Json = False,
    no_report: Annotated[bool, o.option("--no-report", o.OUTPUT, "Write no page.")] = False,
) -> None:
    """List the scores and audits under a certificate, and under those that it replaced."""
    from judgekit import api

    result = api.history(certificate, out=out, report=not no_report)
    if as_json:
        print_json(result)
    else:
        result.show(console())
