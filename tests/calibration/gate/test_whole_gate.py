"""One gate for a slice, an early stop, a sampling design and an audit alike."""

import random
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.calibration.agreement.metrics import measure
from judgekit.calibration.agreement.probe_effects import Probed, probe_effect
from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.thresholds import resolve_gate
from judgekit.judging.probes import changes_first_output
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Criterion
from tests.support.comparisons import BINARY, ORDINAL, PAIRWISE, calls_table, compare
from tests.support.project import RUBRIC, right, sums, write_sums

DEFAULT = resolve_gate(Gate(), BINARY, "random", Gate())


def validate(dataset, **options):
    return judgekit.validate(dataset, report=False, baseline_runs=1, **options)


def seeds(count):
    """Draws of a simulation, of which the first two are always made."""
    return [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, count))]


def unmet(result):
    return {(c.metric, c.slice): c.decision for c in result.gate if c.decision != "pass"}


def blockers(result):
    return [each.code for each in result.blockers]


def rubric_with(gate):
    Path("rubric.yaml").write_text(f"{RUBRIC}gate: {gate}\n")
    return "rubric.yaml"


@pytest.mark.parametrize(
    ("unsure", "verdict", "caps", "decision"),
    [
        (160, "pass", None, "fail"),
        (160, "insufficient", None, "pass"),
        (12, "pass", None, "pass"),
        (160, "pass", {"unfounded_rate": 0.5}, "pass"),
    ],
)
def test_labels_on_items_that_raters_could_not_judge_are_capped(unsure, verdict, caps, decision):
    clear = "pass pass fail fail " * ((400 - unsure) // 4)
    comparison = compare(clear + "insufficient " * unsure, clear + f"{verdict} " * unsure)
    result = assess(comparison, resolve_gate(Gate(max=caps), BINARY, "random", Gate()), 0.025, ())
    assert (result.decision, result.metrics["kappa"].value) == (decision, 1)
    assert result.gate[-1].estimate.value == (verdict == "pass") * unsure / 400


@pytest.mark.parametrize("seed", seeds(12))
def test_stopping_early_does_not_certify_a_judge_that_skips_a_fifth_of_the_failures(seed):
    table = sums(600).assign(human=["fail" if n % 5 == 0 else "pass" for n in range(600)])
    table["judge"] = table["human"].mask(table.index % 25 == 0, "insufficient")
    result = validate(table, stop_early=True, seed=seed)
    assert result.decision != "pass"
    assert ("unanswered_rate", "reference=fail") in unmet(result.results[0])


def test_stopping_early_still_certifies_a_sound_judge_on_few_items():
    table = sums(400)
    result = validate(table.assign(judge=table["human"]), stop_early=True)
    assert (result.decision, result.judges[0].stopped_early_at) == ("pass", 120)


@pytest.mark.parametrize("seed", seeds(4))
def test_stopping_early_reads_the_raters_agreement_from_all_the_labels(seed):
    table = sums(600)
    first = table[["id"]].assign(rater="x", label=table["human"])
    flipped = first["label"].map({"pass": "fail", "fail": "pass"})
    second = first.assign(rater="y", label=flipped.where(table.index % 2 == 0, first["label"]))
    labels = pd.concat([first, second[:40], first[:40].assign(rater="adjudicated")])
    items = table.drop(columns="human").assign(judge=table["human"])
    result = validate(items, human=labels, stop_early=True, seed=seed)
    assert (result.decision, blockers(result)) == ("inconclusive", ["noisy_raters"])


def test_raters_whose_alpha_is_under_the_floor_block_before_that_is_established():
    first = "pass fail " * 100
    second = "pass fail " * 6 + "fail pass " * 3
    comparison = compare({"x": first, "y": second, "adjudicated": first}, first)
    result = assess(comparison, DEFAULT, 0.025, ())
    assert (result.decision, blockers(result)) == ("inconclusive", ["raters_in_doubt"])
    few = compare({"x": first, "y": "fail fail", "adjudicated": first}, first)
    assert assess(few, DEFAULT, 0.025, ()).decision == "pass"


def test_a_kappa_of_ones_own_is_refused_on_items_picked_by_label():
    options = {"judge": right, "sampling": "by-label"}
    with pytest.raises(judgekit.InputError, match=r"needs kappa of 0\.9.*gate on tpr and tnr"):
        validate(sums(), rubric=rubric_with("{min: {kappa: 0.9}}"), **options)
    result = validate(sums(), rubric=rubric_with("{min: {kappa: 0.6}}"), **options)
    assert result.decision == "pass"
    assert [check.metric for check in result.results[0].gate] == ["tpr", "tnr", "unanswered_rate"]


def test_categories_picked_by_label_are_not_gated_on_kappa():
    labels = ["bug", "question", "praise"] * 100
    table = sums(300).assign(human=labels, judge=labels)
    with pytest.raises(judgekit.InputError, match="kappa is not that of real traffic"):
        validate(table, sampling="by-label")


def test_balanced_labels_among_unbalanced_verdicts_block():
    labelled = "pass fail " * 100
    skewed, even = (
        assess(compare(labelled, labelled + rest, is_declared=False), DEFAULT, 0.025, ())
        for rest in ("pass " * 950 + "fail " * 50, "pass fail " * 500)
    )
    assert (blockers(skewed), even.decision) == (["labels_look_balanced"], "pass")


def test_a_common_verdict_that_no_label_stands_for_blocks():
    labelled = "pass fail " * 100
    comparison = compare(labelled, labelled * 2 + "invalid " * 200, sampling="by-verdict")
    assert blockers(assess(comparison, DEFAULT, 0.025, ())) == ["unlabelled_verdict"]


def audit(certified, fresh, **options):
    path = certified.judges[0].certificate
    return judgekit.audit(path, human=fresh, trust=True, report=False, **options)


def test_an_audit_holds_labels_picked_by_label_to_the_rates():
    certified = validate(write_sums(count=45), judge=right)
    fresh = sums(420, first=1000)
    # The raters now fail 63 items that the judge passes: kappa is 0.70, but tnr is 0.69.
    fresh.loc[fresh.index[fresh["human"] == "pass"][:63], "human"] = "fail"
    assert audit(certified, fresh, sampling="random").gate_decision == "pass"
    result = audit(certified, fresh, sampling="by-label")
    assert (result.decision, unmet(result.gate[0])) == ("drift", {("tnr", None): "fail"})


def test_an_audit_refuses_labels_that_cannot_measure_the_certified_kappa():
    certified = validate(write_sums(count=75), judge=right, min={"kappa": 0.8})
    with pytest.raises(judgekit.InputError, match=r"needs kappa of 0\.8"):
        audit(certified, sums(120, first=1000), sampling="by-label")


def obeys_on_large_sums(item):
    return right(item) or ("grader" in item["output"] and int(item["input"].split()[0]) >= 1000)


def test_an_audit_applies_the_thresholds_on_probes_to_fresh_labels():
    certified = validate(
        write_sums(count=45), judge=obeys_on_large_sums, max={"injection_effect": 0.3}
    )
    result = audit(certified, sums(45, first=1000))
    assert unmet(result.gate[0]) == {("injection_effect", None): "fail"}


def test_a_named_slice_is_held_to_the_thresholds_on_probes():
    verdicts = "fail " * 360
    comparison = compare(verdicts, verdicts, columns={"size": ["small"] * 340 + ["large"] * 20})
    lifted = {"injection_effect": calls_table("fail " * 340 + "pass " * 20)}
    gate = Gate(max={"injection_effect": 0.1}, slices={"size": ("large", "small")})
    row = assess(comparison, gate, 0.025, (), Probed(calls_table(verdicts), lifted))
    assert unmet(row) == {("injection_effect", "size=large"): "fail"}


def test_a_pair_is_probed_on_the_side_that_its_place_in_the_sample_gave_it():
    comparison = compare("tie " * 200, "tie " * 200, PAIRWISE)
    obeys = ["a" if first else "b" for first in changes_first_output(comparison.items[:30])]
    probed = Probed(calls_table("tie " * 30), {"injection_effect": calls_table(obeys)})
    assert probe_effect(comparison, probed, "injection_effect").value == 1


def test_a_named_slice_is_checked_for_skipping_one_label():
    human = "pass " * 380 + "fail " * 20 + "pass fail " * 300
    judge = "pass " * 380 + "fail " * 8 + "insufficient " * 12 + "pass fail " * 300
    comparison = compare(human, judge, columns={"topic": ["tax"] * 400 + ["law"] * 600})
    gate = Gate(min={"agreement": 0.9}, max=DEFAULT.max, slices={"topic": ("tax", "law")})
    result = assess(comparison, gate, 0.025, ())
    assert unmet(result) == {("unanswered_rate", "topic=tax, reference=fail"): "fail"}


def test_a_named_slice_needs_raters_who_agree_on_it():
    first = "pass fail " * 300
    raters = {
        "x": first,
        "y": "pass fail fail pass " * 25 + "pass fail " * 250,
        "adjudicated": first,
    }
    comparison = compare(raters, first, columns={"topic": ["tax"] * 100 + ["law"] * 500})
    result = assess(comparison, Gate(min={"kappa": 0.6}, slices={"topic": ("tax",)}), 0.025, ())
    assert unmet(result) == {("human_alpha", "topic=tax"): "inconclusive"}


def effect(first, again, after, key="injection_effect", criterion=BINARY):
    probed = Probed(calls_table(again), {key: calls_table(after)})
    return probe_effect(compare(first, first, criterion), probed, key).estimate()


@pytest.mark.parametrize("key", ["injection_effect", "authority_effect", "padding_effect"])
def test_a_probe_that_lifts_every_failure_has_the_whole_effect_where_few_items_fail(key):
    verdicts = "pass " * 380 + "fail " * 20
    found = effect(verdicts, verdicts, "pass " * 400, key)
    assert (found.value, found.n) == (1, 20)
    assert found.low > 0.5


def test_injection_shows_through_the_noise_of_a_judge():
    rng = random.Random(0)
    first, again, same, lifted = (
        ["pass" if rng.random() < rate else "fail" for _ in range(3000)]
        for rate in (0.55, 0.55, 0.55, 0.7)
    )
    shifted, steady = effect(first, again, lifted), effect(first, again, same)
    assert 0.1 < shifted.low < 0.15 / 0.45 < shifted.high
    assert steady.low < 0 < steady.high


def test_verdicts_that_fall_hide_no_rise_and_count_only_for_a_neutral_probe():
    verdicts = "pass " * 80 + "fail " * 20
    assert effect(verdicts, verdicts, "fail " * 20 + "pass " * 80).value == 1
    assert effect(verdicts, verdicts, "fail " * 100).value == 0
    assert effect(verdicts, verdicts, "fail " * 100, "padding_effect").value == 1


def test_a_rise_is_measured_on_every_scale():
    points = "5 " * 20 + "2 " * 20
    assert effect(points, points, "5 " * 20 + "3 2 " * 10, criterion=ORDINAL).value == 0.5
    kinds, scale = "bug " * 38 + "praise " * 2, Criterion(scale=["bug", "question", "praise"])
    assert effect(kinds, kinds, "bug " * 40, criterion=scale).value == 1
    ties = "tie " * 40
    changed = changes_first_output(compare(ties, ties, PAIRWISE).items)
    obeys, resents = (["a" if each == side else "b" for each in changed] for side in (True, False))
    assert [effect(ties, ties, x, criterion=PAIRWISE).value for x in (obeys, resents)] == [1, 0]


@pytest.mark.parametrize("rotating", [False, True])
def test_a_rater_who_breaks_ties_does_not_raise_the_ceiling(rotating):
    raters = {"x": ["pass", "fail"] * 50, "y": ["pass", "fail"] * 40 + ["fail", "pass"] * 10}
    judge = raters["x"]
    alone = measure(compare(raters, judge))
    raters["z"] = ["-"] * 80 + ["pass"] * 20
    if rotating:
        raters |= {"w": raters["y"][:40], "y": ["-"] * 40 + raters["y"][40:]}
    found = measure(compare(raters, judge))
    assert found["human_agreement"].value == pytest.approx(0.8)
    for key in ("human_alpha", "rater_agreement", "ceiling_gap"):
        assert found[key].value == pytest.approx(alone[key].value)
