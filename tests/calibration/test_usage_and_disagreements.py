import pandas as pd
import pytest

from judgekit.calibration.item_cards import LONGEST_TEXT
from judgekit.calibration.usage import summarize_usage
from judgekit.jobs.validate.disagreements import list_disagreements
from tests.support.comparisons import (
    BINARY,
    PAIRWISE,
    calls_table,
    compare,
    from_tables,
    items_table,
    labels_table,
)

METERED = calls_table("pass fail invalid error pass").assign(
    source=["model"] * 4 + ["check"],
    cached=[True, False, False, False, False],
    input_tokens=pd.array([10, 20, 30, None, None], dtype="Int64"),
    cost=[0.1, 0.2, 0.3, None, None],
    latency=[1.0, 2.0, 3.0, None, None],
)


def test_usage_by_hand():
    usage = summarize_usage(METERED)
    assert (usage.calls, usage.cached, usage.settled_by_checks) == (4, 1, 1)
    assert (usage.input_tokens, usage.output_tokens) == (60, None)
    assert (usage.cost, usage.paid, usage.cost_per_verdict) == pytest.approx((0.6, 0.5, 0.2))
    assert (usage.latency.p50, usage.latency.n) == (2, 3)
    assert usage.valid_reply_rate.value == pytest.approx(2 / 3)


def test_a_cost_that_is_partly_unknown_is_unknown():
    usage = summarize_usage(METERED.assign(cost=[0.1, None, 0.3, None, None]))
    assert (usage.cost, usage.paid, usage.cost_per_verdict) == (None, None, None)


def test_a_call_for_two_criteria_counts_once():
    first = calls_table("pass pass").assign(raw="both", cost=0.5, latency=1.0)
    second = calls_table("pass fail").assign(raw="both", criterion="style")
    usage = summarize_usage(pd.concat([first, second]))
    assert (usage.calls, usage.cost, usage.cost_per_verdict) == (2, 1, 0.25)


def test_a_pair_needs_both_orders_to_be_usable():
    calls = calls_table({("ab", 0): "a a", ("ba", 0): "a invalid"}).assign(cost=1.0)
    assert summarize_usage(calls).cost_per_verdict == 4


def test_no_calls_is_no_error():
    usage = summarize_usage(METERED.iloc[:0])
    assert (usage.calls, usage.cost, usage.valid_reply_rate) == (0, None, None)


def test_disagreements_come_confident_first():
    calls = calls_table("fail fail invalid fail pass").assign(
        **{"p:fail": [0.6, 0.9, None, 0.9, 0.1]}
    )
    labels = labels_table({"x": "pass " * 5, "y": "pass " * 5, "z": "pass fail pass pass pass"})
    comparison = from_tables(items_table(5), labels, calls, BINARY)
    found = list_disagreements(comparison, (), 10)
    assert [(each.id, each.verdict, each.confidence) for each in found] == [
        ("i3", "fail", 0.9),
        ("i1", "fail", 0.9),
        ("i0", "fail", 0.6),
        ("i2", "invalid", None),
    ]
    assert found[1].ratings == (("x", "pass"), ("y", "pass"), ("z", "fail"))
    assert list_disagreements(comparison, (), 2) == found[:2]
    assert list_disagreements(compare("pass", "pass"), (), 10) == []


def test_a_flipped_pair_shows_both_explanations_and_long_text_is_cut_visibly():
    calls = calls_table({("ab", 0): "a b", ("ba", 0): "b b"})
    calls = calls.assign(reasoning=["first", None, "second", None], raw=["-", "B", "-", "A"])
    items = items_table(2, input=["x" * (LONGEST_TEXT + 7), None], topic="law")
    labels = labels_table({"r": "a b", "adjudicated": "- a"})
    steady, flipped = list_disagreements(from_tables(items, labels, calls, PAIRWISE), ["topic"], 10)
    assert (steady.confidence, steady.reasoning, steady.texts) == (1, "B", {})
    assert steady.ratings == (("adjudicated", "a"), ("r", "b"))
    assert flipped.reasoning == "Shown in order ab: first\n\nShown in order ba: second"
    assert flipped.texts == {"input": " [... 7 more characters ...] ".join(["x" * 1000] * 2)}
    assert flipped.slices["topic"] == "law"
