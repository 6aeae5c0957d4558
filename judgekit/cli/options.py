"""Options that several commands share. Imports nothing heavy, so that `--help` is instant."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

DATA = "Data"
GATE = "Gate and certificate"
CALLS = "Judge calls"
OUTPUT = "Output"


def option(name: str, panel: str | None, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, metavar=metavar or " ")


DatasetArgument = Annotated[
    str | None,
    typer.Argument(metavar="DATASET", help="A folder, one table, or a built-in set such as nq301."),
]
Items = Annotated[Path | None, option("--items", DATA, "The items to judge.", "FILE")]
Human = Annotated[list[Path] | None, option("--human", DATA, "Human labels. Repeatable.", "FILE")]
Verdicts = Annotated[
    list[Path] | None, option("--verdicts", DATA, "Recorded judge verdicts. Repeatable.", "FILE")
]
Rubric = Annotated[
    str | None, option("--rubric", DATA, "A rubric file, or a built-in one's name.", "RUBRIC")
]
Columns = Annotated[
    list[str] | None,
    option(
        "--column",
        DATA,
        "Name a column: input=frage, or id=question+turn. Repeatable.",
        "NAME=HEADER",
    ),
]
Threshold = Annotated[
    float | None,
    option("--threshold", DATA, "For a judge that gives numbers: the least that is a pass.", "X"),
]
Encoding = Annotated[
    str | None, option("--encoding", DATA, "Of the files that are not UTF, as in cp1250.", "NAME")
]
Scale = Annotated[
    str | None,
    option("--scale", DATA, "With no rubric: binary, pairwise, 1-5 or low,mid,high.", "SCALE"),
]
Sampling = Annotated[
    Literal["random", "by-verdict", "by-label"] | None,
    option(
        "--sampling",
        DATA,
        "How the labelled items were picked: random (assumed), by-verdict or by-label.",
        "HOW",
    ),
]
By = Annotated[
    list[str] | None, option("--by", DATA, "A column to slice by. Repeatable.", "COLUMN")
]

Floors = Annotated[
    list[str] | None,
    option("--min", GATE, "Override a floor, as in kappa=0.5. Repeatable.", "METRIC=X"),
]
Caps = Annotated[
    list[str] | None,
    option("--max", GATE, "Override a cap, as in flip_rate=0.1. Repeatable.", "METRIC=X"),
]
Probe = Annotated[
    bool, option("--probe", GATE, "Re-judge a sample after changes that must not matter.")
]
CertificateName = Annotated[
    str | None, option("--name", GATE, "The certificate's name or path.", "NAME")
]
BaselineRuns = Annotated[
    int, option("--baseline-runs", GATE, "Runs over the anchors after a pass.", "N")
]
AltEpsilon = Annotated[
    float, option("--alt-epsilon", GATE, "The judge's handicap in the alt-test.", "X")
]

Orders = Annotated[
    Literal["both", "one"],
    option("--orders", CALLS, "Show pairs in both orders, or in one seeded order.", "both|one"),
]
Repeats = Annotated[int, option("--repeats", CALLS, "Calls for each item and order.", "N")]
ApiBase = Annotated[str | None, option("--api-base", CALLS, "The judge's endpoint.", "URL")]
ApiKeyEnv = Annotated[
    str | None, option("--api-key-env", CALLS, "The variable whose key goes to it.", "NAME")
]
Concurrency = Annotated[int, option("--concurrency", CALLS, "Calls in flight at most.", "N")]
Timeout = Annotated[float, option("--timeout", CALLS, "The deadline of one try.", "SECONDS")]
Retries = Annotated[int, option("--retries", CALLS, "Further tries of a failed call.", "N")]
Rpm = Annotated[float | None, option("--rpm", CALLS, "Requests a minute at most.", "N")]
MaxCost = Annotated[
    float | None, option("--max-cost", CALLS, "Stop before spending more.", "DOLLARS")
]
Workers = Annotated[
    int | None, option("--workers", CALLS, "Spread calls over local Dask processes.", "N")
]
Scheduler = Annotated[
    str | None, option("--scheduler", CALLS, "Spread calls over a Dask cluster.", "ADDRESS")
]
Batch = Annotated[
    bool, option("--batch", CALLS, "Use the batch API: half the price, within 24 hours.")
]
Seed = Annotated[int, option("--seed", CALLS, "Seeds every random order and sample.", "N")]
Trust = Annotated[
    bool, option("--trust", CALLS, "Let a certificate run its code, or pick an endpoint or key.")
]
DryRun = Annotated[
    bool, option("--dry-run", CALLS, "Show the prompt, calls and likely cost; call nothing.")
]

Json = Annotated[bool, option("--json", OUTPUT, "Print one JSON object and nothing else.")]
Markdown = Annotated[bool, option("--markdown", OUTPUT, "Print a summary for a pull request.")]
Verbose = Annotated[bool, option("--verbose", OUTPUT, "Print the details too.")]
NoReport = Annotated[bool, option("--no-report", OUTPUT, "Write no report.html.")]
NoText = Annotated[bool, option("--no-text", OUTPUT, "Leave item text out of the report.")]


def call_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's `context.params` that say how judge calls are made."""
    from judgekit.schema.calling import CallOptions

    return {name: parameters[name] for name in CallOptions.model_fields if name in parameters}


def assignments(flag: str, words: list[str] | None, example: str) -> dict[str, str]:
    """`["a=b"]` as `{"a": "b"}`."""
    pairs = [word.partition("=") for word in words or ()]
    for name, sign, value in pairs:
        if not (name.strip() and value.strip()):
            raise typer.BadParameter(
                f'"{name}{sign}{value}" is not of the form {example}.', param_hint=flag
            )
    return {name.strip(): value.strip() for name, _, value in pairs}


def column_names(words: list[str] | None) -> dict[str, str]:
    return assignments("--column", words, "input=frage")


def thresholds(flag: str, words: list[str] | None, example: str) -> dict[str, float]:
    named = assignments(flag, words, example)
    try:
        return {name: float(value) for name, value in named.items()}
    except ValueError as error:
        raise typer.BadParameter(
            f"a threshold is a number, as in {example}.", param_hint=flag
        ) from error
