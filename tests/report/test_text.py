import shlex

import pytest

from judgekit.commands import spell
from judgekit.options import CheckOptions
from judgekit.report import text
from judgekit.report.wording import warning_lines
from judgekit.schema.findings import Finding, HasFindings
from judgekit.schema.phrases import likely_price, listed
from tests.report.examples import estimate


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("\x1b[31mred", "\\x1b[31mred"),
        ("\x9b2J", "\\x9b2J"),
        ("over\rwritten", "over\\rwritten"),
        ("\u202etxt", "\\u202etxt"),
        ("half \ud83d", "half \\ud83d"),
        ("two\r\nlines\tcafé 日本", "two\nlines\tcafé 日本"),
    ],
)
def test_control_codes_are_spelled_out(given, shown):
    assert text.safe(given) == shown


@pytest.mark.parametrize(
    ("dollars", "shown"),
    [
        (None, "unknown"),
        (0, "$0.00"),
        (0.000042, "$0.000042"),
        (0.016, "$0.016"),
        (1234.5, "$1,234.50"),
    ],
)
def test_money_tells_unknown_from_free_from_cheap(dollars, shown):
    assert text.money(dollars) == shown


@pytest.mark.parametrize(
    ("numbers", "options", "shown"),
    [
        ((0.661, 0.512, 0.784), {}, "0.66 [0.51, 0.78]"),
        ((0.661, 0.512, 0.784), {"share": True}, "66.1% [51.2, 78.4]"),
        ((0.7, 0.5981, 0.8), {"against": 0.6}, "0.700 [0.598, 0.800]"),
        ((0.7, 0.6991, 0.7009), {}, "0.700 [0.699, 0.701]"),
        ((-0.001, -0.1, 0.1), {}, "-0.001 [-0.10, 0.10]"),
        ((0.05, -0.003, 0.1), {"signed": True}, "+0.05 [-0.003, +0.10]"),
        ((1e-17, -0.1, 0.1), {"signed": True}, "0.00 [-0.10, +0.10]"),
        ((0.398, 0.3, 0.5), {"against": 0.4}, "0.398 [0.300, 0.500]"),
        ((0.7, 0.6262, 0.8), {"against": 0.627}, "0.700 [0.626, 0.800]"),
        ((0.99, 0.9451, 0.99978), {"share": True}, "99.0% [94.5, 99.98]"),
        ((1, 0.96, 1), {"share": True}, "100.0% [96.0, 100.0]"),
        ((0.00042, 0.00031, 0.00055), {}, "0.00042 [0.00031, 0.00055]"),
        ((0.05, -0.02, 0.12), {"share": True, "signed": True}, "+5.0 points [-2.0, +12.0]"),
    ],
)
def test_rounding_hides_neither_a_near_miss_nor_the_width(numbers, options, shown):
    assert text.interval(estimate(*numbers), **options) == shown


@pytest.mark.parametrize("mark", [0, 1, 0.4, 0.625, -0.05, 0.8995])
def test_a_figure_is_printed_on_its_own_side_of_a_threshold(mark):
    for gap in (sign * 4 * 10.0**-power for sign in (-1, 1) for power in range(1, 8)):
        plain = float(text.number(mark + gap, against=mark))
        share = float(text.percent(mark + gap, against=mark).removesuffix("%"))
        in_a_finding = float(estimate(mark + gap, -2, 2).beside(mark).split()[0])
        for shown in (plain, round(share / 100, 12), in_a_finding):
            assert (shown - mark) * gap > 0


def test_a_command_survives_the_shell():
    name = "my data/it's $HOME; `x`"
    assert shlex.split(spell(CheckOptions(name))) == [
        "judgekit",
        "labels",
        "check",
        name,
    ]


def test_a_long_list_is_counted():
    assert [listed("abcdefg"[:size], 3) for size in (0, 1, 3, 7)] == [
        "",
        "a",
        "a, b and c",
        "a, b and 5 more",
    ]


def test_warnings_that_differ_only_in_figures_are_said_once_and_blockers_first():
    def split(criterion, items):
        finding = Finding.warning("split", f"Raters split on {items}.", figure=str(items))
        return finding.model_copy(update={"criterion": criterion})

    first, second = (Finding.warning("mind", f"Mind: {number}.") for number in (1, 2))
    findings = [split("a", 9), first, split("b", 9), split("c", 5), second]
    findings += [Finding.note("n", "A note."), Finding.blocker("b", "Fix it.")]
    assert warning_lines(HasFindings(findings=findings)) == (
        "Blocks a pass. Fix it.",
        "a and b: Raters split on 9. Likewise c: 5.",
        "Mind: 1.",
        "Mind: 2.",
    )


def test_a_judge_that_costs_nothing_is_not_said_to_cost_little():
    assert [likely_price(each) for each in (0.0, 0.001)] == ["no cost", "under $0.01"]
