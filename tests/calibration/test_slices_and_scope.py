import pytest

from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.scope import measure_scope, outside_scope
from judgekit.calibration.slices import check_slices, measure_slices, slice_columns
from judgekit.schema.errors import InputError
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Rubric
from tests.support.comparisons import BINARY, compare, items_table


def by_topic(topics, **columns):
    """`topics` gives each one's number of right and of wrong verdicts."""
    judge = "".join("pass " * right + "fail " * wrong for right, wrong in topics.values())
    topic = [name for name, counts in topics.items() for _ in range(sum(counts))]
    return compare("pass " * len(topic), judge, columns={"topic": topic, **columns})


def test_only_a_slice_clearly_below_the_rest_is_flagged():
    topics = {"art": (90, 10), "law": (25, 25), "tax": (38, 12), "zoo": (2, 1), None: (30, 0)}
    slices = measure_slices(by_topic(topics), ["topic"])
    assert [(each.value, each.n, each.flagged, each.too_small) for each in slices] == [
        ("(none)", 30, False, False),
        ("art", 100, False, False),
        ("law", 50, True, False),
        ("tax", 50, False, False),
        ("zoo", 3, False, True),
    ]
    assert slices[2].agreement.value == 0.5


def test_one_bad_group_is_no_evidence_against_its_slice():
    groups = [str(i // 20) for i in range(440)]
    comparison = by_topic({"art": (380, 20), "law": (20, 20)}, group=groups)
    law = measure_slices(comparison, ["topic"])[1]
    assert (law.flagged, law.too_small) == (False, True)


def test_unasked_slices_are_by_model_length_and_short_lists_of_values():
    numbers = range(60)
    items = items_table(
        60,
        input=["x" * (i + 1) for i in numbers],
        model=[f"m{i % 30}" for i in numbers],
        topic=[f"t{i % 3}" for i in numbers],
        user=[f"u{i % 21}" for i in numbers],
        group=[f"g{i % 3}" for i in numbers],
        system_prompt=["long " * 30 * (1 + i % 2) for i in numbers],
        language="en",
    )
    columns = slice_columns(items, ())
    assert list(columns) == ["model", "topic", "input_length"]
    assert columns["input_length"].value_counts(sort=False).to_dict() == {
        "0 to 15 characters": 15,
        "16 to 30 characters": 15,
        "31 to 45 characters": 15,
        "46 characters or more": 15,
    }
    assert list(slice_columns(items, ["user"])) == ["user", "input_length"]


@pytest.mark.parametrize(
    ("column", "message"),
    [("topik", 'Did you mean "topic"'), ("id", "it has 300 values"), ("input", "it is item text")],
)
def test_a_column_that_cannot_slice_is_refused(column, message):
    with pytest.raises(InputError, match=message):
        check_slices(items_table(300, topic="law", input="text"), [column])


def test_items_outside_what_was_measured_are_marked():
    rubric = Rubric(name="r", criteria=(BINARY,), show=("input",))
    texts = ["x" * (20 + i % 10) for i in range(150)]
    comparison = by_topic({"art": (95, 5), "law": (20, 30)}, input=texts)
    scope = measure_scope([comparison], [assess(comparison, Gate(), 0.025, ())], rubric)
    assert (scope.shortest, scope.longest, scope.pass_rate) == (20, 29, {"overall": 1.0})
    new = items_table(
        6,
        topic=["art", None, "law", "tax", "art", "art"],
        input=["x" * length for length in (58, 25, 25, 25, 59, 9)],
    )
    assert outside_scope(scope, new, rubric).fillna("").tolist() == [
        "",
        "",
        "its topic is a flagged slice",
        "its topic was not among those calibrated",
        "far longer than any calibrated item",
        "far shorter than any calibrated item",
    ]
    assert outside_scope(scope, items_table(2), rubric).isna().all()


def test_a_flagged_length_keeps_its_edges_on_new_items():
    rubric = Rubric(name="r", criteria=(BINARY,), show=("input",))
    texts = ["x" * (100 + i) for i in range(200)]
    comparison = compare("pass " * 200, "pass " * 160 + "fail " * 40, columns={"input": texts})
    scope = measure_scope([comparison], [assess(comparison, Gate(), 0.025, ())], rubric)
    new = items_table(2, input=["x" * 249, "x" * 250])
    assert outside_scope(scope, new, rubric).notna().tolist() == [False, True]
