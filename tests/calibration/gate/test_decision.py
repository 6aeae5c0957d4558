import pytest
from scipy.stats import beta

from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.decision import gate_checks
from judgekit.calibration.gate.thresholds import check_gate, look_alpha, resolve_gate
from judgekit.schema.errors import InputError
from judgekit.schema.findings import decide
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Rubric
from tests.support.comparisons import BINARY, ORDINAL, compare, from_counts

DEFAULT = resolve_gate(Gate(), BINARY, "random", Gate())


@pytest.mark.parametrize(
    ("written", "criterion", "sampling", "overrides", "least"),
    [
        (None, BINARY, "random", None, {"kappa": 0.6}),
        (None, ORDINAL, "random", None, {"weighted_kappa": 0.6}),
        (None, ORDINAL, "random", {"kappa": 0.4}, {"weighted_kappa": 0.4}),
        (None, BINARY, "random", {"tpr": 0.9}, {"kappa": 0.6, "tpr": 0.9}),
        ({"agreement": 0.8}, BINARY, "random", None, {"agreement": 0.8}),
        ({}, BINARY, "random", None, {}),
        (None, BINARY, "by-label", {"tnr": 0.7}, {"tpr": 0.8, "tnr": 0.7}),
        ({"kappa": 0.6, "tpr": 0.9}, BINARY, "by-label", None, {"tpr": 0.9, "tnr": 0.8}),
        ({"kappa": 0.6, "tpr": 0.5}, BINARY, "by-label", None, {"tpr": 0.8, "tnr": 0.8}),
        ({"kappa": 0.9}, BINARY, "by-label", None, {"kappa": 0.9}),
        (None, ORDINAL, "by-label", None, {"weighted_kappa": 0.6}),
        ({"kappa": 0.5, "tpr": 0.9}, ORDINAL, "random", None, {"weighted_kappa": 0.5}),
        ({"tpr": 0.9}, ORDINAL, "random", None, {"weighted_kappa": 0.6}),
    ],
)
def test_a_gate_is_resolved_for_its_criterion(written, criterion, sampling, overrides, least):
    gate = resolve_gate(Gate(min=written), criterion, sampling, Gate(min=overrides))
    assert (gate.min, gate.max) == (least, {"unanswered_rate": 0.1})


def test_a_threshold_that_fits_no_criterion_is_refused():
    mixed = Rubric(name="r", criteria=(BINARY, ORDINAL.model_copy(update={"name": "style"})))
    check_gate(Gate(min={"tpr": 0.8}), mixed)
    with pytest.raises(
        InputError, match="flip_rate, which is not measured on the binary or ordinal"
    ):
        check_gate(Gate(max={"flip_rate": 0.1}), mixed)


def test_all_looks_together_spend_five_percent():
    assert look_alpha(1, 1) == 0.025
    assert sum(12 * 3 * look_alpha(look, 12, 3) for look in range(1, 50)) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("counts", "decision"),
    [((95, 5, 5, 95), "pass"), ((17, 3, 3, 17), "inconclusive"), ((60, 40, 40, 60), "fail")],
)
def test_bounds_decide_and_the_cheap_path_agrees(counts, decision):
    comparison = from_counts(*counts)
    result = assess(comparison, DEFAULT, 0.025, ())
    assert result.decision == decision
    assert result.gate[0].bound == result.metrics["kappa"].low
    assert result.gate[1].bound == result.metrics["unanswered_rate"].high
    assert (result.labels_needed is not None) == (decision == "inconclusive")
    assert gate_checks(comparison, DEFAULT, 0.025) == result.gate


def test_a_smaller_share_of_the_error_makes_a_stricter_bound():
    comparison, gate = from_counts(45, 5, 5, 45), Gate(min={"agreement": 0.8})
    (loose,), (strict,) = (gate_checks(comparison, gate, alpha) for alpha in (0.025, 0.001))
    assert strict.bound == pytest.approx(beta.ppf(0.001, 90, 11))
    assert (loose.decision, strict.decision) == ("pass", "inconclusive")
    assert "number of judges" in strict.reason


def test_thresholds_and_criteria_share_the_chance_of_a_false_fail():
    comparison = from_counts(35, 15, 15, 35)
    threshold = beta.ppf(1 - 0.02, 71, 30)
    alone = Gate(min={"agreement": threshold})
    two = Gate(min={"agreement": threshold, "tpr": 0.1})
    assert decide(gate_checks(comparison, alone, 0.025)) == "fail"
    assert decide(gate_checks(comparison, two, 0.025)) == "fail"
    assert decide(gate_checks(comparison, two, 0.025, criteria=2)) == "inconclusive"
    assert decide(gate_checks(comparison, alone, 0.025, criteria=3)) == "inconclusive"


def test_a_judge_passes_only_on_all_criteria():
    passed, open_, failed = (
        assess(from_counts(tp, 5, 5, tp), DEFAULT, 0.025, ()) for tp in (95, 20, 5)
    )
    assert [decide(each) for each in ([passed], [passed, open_], [open_, failed], [])] == [
        "pass",
        "inconclusive",
        "fail",
        "inconclusive",
    ]


def test_what_cannot_be_measured_never_passes():
    all_pass = from_counts(500, 0, 0, 0)
    result = assess(all_pass, DEFAULT, 0.025, ())
    assert (result.decision, result.gate[0].bound) == ("inconclusive", None)
    assert assess(all_pass, Gate(min={}, max={}), 0.025, ()).decision == "inconclusive"
    probed = Gate(max={"padding_effect": 0.1})
    assert "--probe" in assess(all_pass, probed, 0.025, ()).gate[0].reason


def test_a_judge_that_never_answers_fails():
    assert (
        assess(compare("pass fail " * 10, "invalid " * 20), DEFAULT, 0.025, ()).decision == "fail"
    )


def test_a_named_slice_must_pass_on_its_own():
    columns = {"topic": ["law"] * 280 + ["tax"] * 40 + ["law"] * 280}
    comparison = from_counts(290, 10, 10, 290, columns=columns)
    gate = Gate(min={"kappa": 0.6}, slices={"topic": ("law", "tax", "art")})
    checks = gate_checks(comparison, gate, 0.025)
    assert [(check.slice, check.decision) for check in checks] == [
        (None, "pass"),
        ("topic=law", "pass"),
        ("topic=tax", "fail"),
        ("topic=art", "inconclusive"),
    ]
    assert checks[3].reason == 'no labelled item has topic "art"'


def test_raters_who_agree_by_chance_certify_nothing():
    raters = {
        "x": "pass fail " * 100,
        "y": "pass pass fail fail " * 50,
        "z": "pass fail fail pass " * 50,
    }
    majority = "pass fail fail fail " * 50
    result = assess(compare(raters, majority), DEFAULT, 0.025, ())
    assert result.metrics["kappa"].value == 1
    assert (result.decision, result.raters_too_noisy) == ("inconclusive", True)
    assert "agree too little" in result.gate[-1].reason
    assert result.labels_needed is None


def test_the_labels_needed_decide_the_next_look_if_the_rate_holds():
    gate = Gate(min={"agreement": 0.8})
    needed = assess(from_counts(22, 3, 3, 22), gate, 0.025, ()).labels_needed
    total = 50 + needed.likely
    assert needed.even_chance < needed.likely
    assert beta.ppf(0.0125, 0.88 * total, 0.12 * total + 1) > 0.8


def test_a_judge_on_the_threshold_is_too_close_to_call():
    result = assess(from_counts(2000, 500, 500, 2000), DEFAULT, 0.025, ())
    assert (result.labels_needed.even_chance, result.labels_needed.likely) == (None, None)


@pytest.mark.parametrize(
    ("counts", "levels"),
    [
        ((45, 5, 5, 45), ["warning"]),
        ((500, 0, 150, 350), ["blocks"]),
        ((50, 5, 5, 40), []),
        ((3, 0, 0, 3), []),
    ],
)
def test_a_set_that_looks_balanced_blocks_a_judge_that_would_not_pass_as_one(counts, levels):
    result = assess(from_counts(*counts, is_declared=False), DEFAULT, 0.025, ())
    assert [each.level for each in result.findings] == levels
    assert all("--sampling by-label" in each for each in result.warnings)
    assert not assess(from_counts(*counts), DEFAULT, 0.025, ()).findings


@pytest.mark.parametrize(("groups", "warned"), [(9, True), (10, False)])
def test_few_groups_are_pointed_out(groups, warned):
    columns = {"group": [str(i % groups) for i in range(100)]}
    result = assess(from_counts(45, 5, 5, 45, columns=columns), DEFAULT, 0.025, ())
    assert any("fewer than 10 groups" in warning for warning in result.warnings) == warned


def test_mistakes_that_bunch_in_groups_keep_the_same_counts_from_passing():
    def decision(group):
        columns = {"group": [str(group(i)) for i in range(400)]}
        return assess(from_counts(180, 20, 20, 180, columns=columns), DEFAULT, 0.025, ()).decision

    assert (decision(lambda i: i // 20), decision(lambda i: i % 20)) == ("inconclusive", "pass")
