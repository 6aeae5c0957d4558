"""A result on the terminal: the decision first, then what matters."""

from rich.console import Console
from rich.text import Text

from judgekit.report.blocks import TONES, Summary
from judgekit.report.console import STYLES, plain, print_block, print_list, print_wrapped
from judgekit.report.summary import summarize
from judgekit.report.text import one_line
from judgekit.schema.results import Result


def print_result(result: Result, console: Console) -> None:
    print_summary(summarize(result), console)


def print_summary(summary: Summary, console: Console) -> None:
    """All of a summary but its limits, which the page and the Markdown have room for."""
    style = f"bold {STYLES[TONES.get(summary.decision, 'plain')]}"
    decision = Text.assemble((summary.decision.upper().replace("-", " "), style), "  ")
    print_wrapped(plain(one_line(summary.subject, 500), console, "bold"), console, decision)
    print_wrapped(plain(summary.headline, console), console)
    for block in summary.blocks:
        console.line()
        print_block(block, console)
    if summary.findings or summary.warnings or summary.notes:
        console.line()
    print_list(summary.findings, console)
    print_list(summary.warnings, console, "!", STYLES["unsure"])
    print_list(summary.notes, console, style=STYLES["faint"])
    if summary.steps:
        console.line()
    for step in summary.steps:
        print_wrapped(plain(step.text, console), console)
        if step.command:  # never wrapped, so that it can be pasted
            console.print(plain(f"  {step.command}", console, "cyan"), soft_wrap=True)
