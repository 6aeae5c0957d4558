from rich.console import Console

from judgekit.report.blocks import Detail, Step, Summary
from judgekit.report.render.terminal import print_summary

SUMMARY = Summary(
    "pass",
    "subject",
    "Headline.",
    blocks=(Detail("Long block.", brief="Short block."),),
    observations=("Main finding.", Detail("Minor finding.")),
    warnings=("A warning.",),
    steps=(Step("First step."), Detail(Step("Later step."))),
    notes=(Detail("A note."),),
)


def printed(summary, verbose):
    console = Console(width=80, color_system=None)
    with console.capture() as captured:
        print_summary(summary, console, verbose)
    return [line for line in captured.get().splitlines()[2:] if line]


def test_details_wait_for_verbose_and_warnings_do_not():
    brief = ["Short block.", "- Main finding.", "! A warning.", "First step.", "More: --verbose."]
    assert printed(SUMMARY, verbose=False) == brief
    assert printed(SUMMARY, verbose=True) == [
        *("Long block.", "- Main finding.", "- Minor finding.", "! A warning.", "- A note."),
        *("First step.", "Later step."),
    ]


def test_a_summary_without_details_does_not_offer_more():
    assert printed(SUMMARY.in_full(), verbose=False) == printed(SUMMARY, verbose=True)


def test_blank_lines_make_way_for_warnings():
    warnings = tuple(f"Warning {n}." for n in range(20))
    console = Console(width=80, color_system=None)
    with console.capture() as captured:
        print_summary(
            Summary("pass", "subject", "Headline.", ("One.", "Two."), (), warnings), console
        )
    assert captured.get().splitlines()[2:] == ["One.", "Two.", *(f"! {each}" for each in warnings)]
