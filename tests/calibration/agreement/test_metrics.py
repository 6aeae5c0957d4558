import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgekit.calibration.agreement.metrics import METRICS, PROBE_METRICS, measure
from judgekit.calibration.agreement.raters import measure_raters
from judgekit.calibration.gate.assessment import assess
from judgekit.schema.errors import InputError
from judgekit.schema.gate import Gate
from tests.support.comparisons import (
    BINARY,
    ORDINAL,
    PAIRWISE,
    calls_table,
    compare,
    from_counts,
    from_tables,
    items_table,
    labels_table,
)

GATE = Gate(min={"kappa": 0.6})


def values(comparison, *keys):
    measured = measure(comparison)
    return [measured[key].value for key in keys]


def test_a_binary_table_by_hand():
    found = values(from_counts(tp=20, fn=5, fp=10, tn=15), "agreement", "kappa", "tpr", "tnr")
    assert found == pytest.approx([0.7, 0.4, 0.8, 0.6])


def test_an_unanswered_item_counts_against_the_judge_unless_the_raters_could_not_tell_either():
    comparison = compare(
        "pass pass pass fail insufficient insufficient insufficient na   -",
        "pass invalid - fail insufficient pass         error        pass insufficient",
    )
    keys = "agreement", "kappa", "tpr", "unanswered_rate", "overreach_rate"
    assert values(comparison, *keys) == pytest.approx([3 / 7, 1, 1 / 3, 2 / 4, 1 / 3])
    rates = values(comparison, "insufficient_rate", "invalid_rate", "error_rate")
    assert rates == pytest.approx([2 / 9, 2 / 9, 1 / 9])
    result = assess(comparison, GATE, 0.025, ())
    assert (result.n, result.set_aside) == (7, 1)
    assert result.counts.model_dump() == {"ok": 3, "insufficient": 1, "invalid": 2, "error": 1}
    assert result.confusion.counts == ((1, 0, 0, 0, 0), (0, 1, 0, 2, 0), (0, 1, 1, 0, 1))


def test_a_metric_of_another_scale_is_absent_and_one_without_data_is_null_with_a_reason():
    result = assess(compare("pass pass", "pass pass"), GATE, 0.025, ())
    assert not {"weighted_kappa", "flip_rate"} & set(result.metrics)
    assert {key for key, found in result.metrics.items() if found is None} == set(
        result.unavailable
    )
    assert result.unavailable["tnr"] == "no reference is fail"
    assert "same label" in result.unavailable["kappa"]


def test_every_named_metric_is_measured_on_some_scale():
    scales = {"pass": BINARY, "1": ORDINAL, "a": PAIRWISE}
    found = {key for word in scales for key in measure(compare(word, word, scales[word]))}
    assert found == set(METRICS) - set(PROBE_METRICS)


def test_the_judge_meets_the_raters_like_for_like():
    raters = {"x": "pass pass fail", "y": "pass pass -", "z": "pass fail -"}
    comparison = compare(raters, "pass fail fail")
    found = values(comparison, "human_agreement", "rater_agreement", "ceiling_gap")
    assert found == pytest.approx([2 / 3, 2 / 3, 0])
    alone = measure_raters(comparison.references, BINARY, comparison.design, comparison.counted)
    assert alone["human_agreement"].estimate() == measure(comparison)["human_agreement"].estimate()


def test_position_metrics_by_hand():
    runs = {("ab", 0): "a a tie a", ("ba", 0): "b a b invalid"}
    found = values(compare("a a a a", runs, PAIRWISE), "flip_rate", "first_position_rate")
    assert found == pytest.approx([2 / 3, 5 / 6])
    unordered = measure(compare("a b", "a b", PAIRWISE))
    assert unordered["first_position_rate"] == "the order shown was not recorded"


def test_hard_cases_enter_no_other_figure():
    columns = {"hard_case": [False, False, True, True]}
    comparison = compare("pass fail pass pass", "pass fail invalid pass", columns=columns)
    result = assess(comparison, GATE, 0.025, ())
    assert (result.n, result.metrics["invalid_rate"].value, result.hard_cases.value) == (2, 0, 0.5)


def test_labels_drawn_by_verdict_are_weighted_by_the_verdict_counts():
    human = "pass " * 9 + "fail " + "- " * 80 + "pass " * 2 + "fail " * 8
    comparison = compare(human, "pass " * 90 + "fail " * 10, sampling="by-verdict")
    assert values(comparison, "agreement", "tpr", "tnr") == pytest.approx([0.89, 81 / 83, 8 / 17])


def test_labels_drawn_by_verdict_need_the_unlabelled_verdicts():
    with pytest.raises(InputError, match="no verdict on an unlabelled item"):
        measure(from_counts(5, 1, 1, 5, sampling="by-verdict"))


def test_a_verdict_without_labels_is_pointed_out():
    comparison = compare("pass fail - -", "pass fail pass invalid", sampling="by-verdict")
    assert "has the verdict invalid" in assess(comparison, GATE, 0.025, ()).warnings[0]


rating = st.sampled_from(["a", "b", "tie", "a", "b", "insufficient", "na", "-"])
verdict = st.sampled_from(["a", "b", "tie", "a", "b", "insufficient", "invalid", "error", "-"])
group = st.sampled_from(["g", "h", "i", "j", None])
studies = st.lists(
    st.tuples(rating, rating, verdict, verdict, group, st.sampled_from([1.0, 2.1])),
    min_size=1,
    max_size=25,
)
examples = settings(max_examples=12, deadline=None, database=None)


def tables(rows, grouped):
    x, y, ab, ba, groups, weights = zip(*rows, strict=True)
    items = items_table(len(rows), kind=groups, **({"group": groups} if grouped else {}))
    calls = calls_table({("ab", 0): ab, ("ba", 0): ba})
    return items, labels_table({"x": x, "y": y}), calls, np.array(weights)


def numbers(result):
    estimates = [*result.metrics.values(), *(each.agreement for each in result.slices)]
    return [number for e in estimates if e for number in (e.value, e.low, e.high, e.n)]


@examples
@given(studies, st.booleans(), st.booleans())
def test_the_order_of_rows_changes_no_number(rows, grouped, weighted):
    *originals, weights = tables(rows, grouped)
    items, labels, calls = (table.sample(frac=1, random_state=1) for table in originals)
    one = from_tables(*originals, PAIRWISE, weights=weights if weighted else None)
    weights = weights[items.index] if weighted else None
    other = from_tables(items.reset_index(drop=True), labels, calls, PAIRWISE, weights=weights)
    first, second = (assess(each, GATE, 0.025, ["kind"]) for each in (one, other))
    assert numbers(first) == pytest.approx(numbers(second))
    assert [each.p_value for each in first.slices] == [each.p_value for each in second.slices]
    assert all(e.low < e.high for e in first.metrics.values() if e)


@examples
@given(studies, st.booleans())
def test_swapping_a_and_b_changes_no_metric(rows, grouped):
    items, labels, calls, _ = tables(rows, grouped)
    swap = {"label": {"a": "b", "b": "a"}, "order": {"ab": "ba", "ba": "ab"}}
    first = measure(from_tables(items, labels, calls, PAIRWISE))
    second = measure(from_tables(items, labels.replace(swap), calls.replace(swap), PAIRWISE))
    for key, found in first.items():
        if isinstance(found, str):
            assert second[key] == found
        else:
            assert second[key].value == pytest.approx(found.value, abs=1e-12)
            # The draws fall on other cells, so bounds agree only up to their noise.
            assert second[key].bounds() == pytest.approx(found.bounds(), abs=0.1)


def test_rates_over_a_weighted_sample_alone_are_weighted():
    comparison = compare("pass pass", "pass invalid", weights=np.array([9.0, 1.0]))
    assert values(comparison, "invalid_rate") == pytest.approx([0.1])
