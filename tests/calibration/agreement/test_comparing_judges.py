import pytest

from judgekit.calibration.agreement.comparing_judges import compare_judges
from tests.support.comparisons import (
    BINARY,
    ORDINAL,
    calls_table,
    compare,
    from_tables,
    labels_table,
)

HUMAN = ["pass", "fail"] * 100


def wrong_on(places, name, **options):
    flip = {"pass": "fail", "fail": "pass"}
    verdicts = [flip[label] if i in places else label for i, label in enumerate(HUMAN)]
    return compare(HUMAN, verdicts, name=name, **options)


def test_pairing_establishes_what_separate_intervals_would_not():
    agreement, kappa = compare_judges([wrong_on(range(40), "x"), wrong_on(range(52), "y")])
    assert (agreement.first, agreement.second, agreement.estimate.n) == ("x", "y", 200)
    assert (agreement.estimate.value, kappa.estimate.value) == pytest.approx((0.06, 0.12))
    assert agreement.established and kappa.established


def test_more_pairs_ask_for_more_evidence():
    judges = [wrong_on(range(40), "x"), wrong_on(range(50), "y")]
    others = [wrong_on(range(45), str(number)) for number in range(6)]
    alone, among_many = compare_judges(judges)[0], compare_judges(judges + others)[0]
    assert alone.estimate == among_many.estimate
    assert (alone.established, among_many.established) == (True, False)


def test_a_difference_within_one_group_is_not_established():
    columns = {"group": [str(i // 20) for i in range(200)]}
    judges = [wrong_on(range(40), "x", columns=columns), wrong_on(range(60), "y", columns=columns)]
    assert not any(each.established for each in compare_judges(judges))


def test_judges_that_agree_throughout_still_get_an_interval():
    for difference in compare_judges([wrong_on(range(40), "x"), wrong_on(range(40), "y")]):
        assert difference.estimate.low < difference.estimate.value == 0 < difference.estimate.high


def test_a_judge_that_stopped_early_is_compared_on_the_items_it_saw():
    whole = wrong_on(range(150, 160), "x")
    some = whole.items.iloc[:99:-1].reset_index(drop=True)
    part = from_tables(some, labels_table(HUMAN), calls_table(HUMAN), BINARY, "y")
    estimate = compare_judges([whole, part])[0].estimate
    assert (estimate.n, estimate.value) == (100, pytest.approx(-0.1))


def test_what_cannot_be_compared_says_why():
    silent = compare(HUMAN, ["invalid"] * 200, name="y")
    assert compare_judges([wrong_on((), "x"), silent])[1].reason == "one of the judges has no kappa"
    other_scale = compare_judges([silent, compare("1 2", "1 2", ORDINAL)])
    assert {each.reason for each in other_scale} == {"the judges use different scales"}


def test_slips_spread_over_many_groups_are_established():
    columns = {"group": [str(i % 20) for i in range(200)]}
    judges = [wrong_on(range(40), "x", columns=columns), wrong_on(range(60), "y", columns=columns)]
    agreement, kappa = compare_judges(judges)
    assert agreement.established and kappa.established
    assert kappa.estimate.value == pytest.approx(0.2) and kappa.estimate.low > 0.1


def test_copies_add_nothing_to_a_difference():
    def judges(times):
        columns = {"output": [str(i) for i in range(20)] * times}
        human, slips = HUMAN[:20] * times, (["fail"] * 6 + HUMAN[6:20]) * times
        return [compare(human, each, columns=columns) for each in (human, slips)]

    once, copied = (compare_judges(judges(times))[1].estimate for times in (1, 10))
    assert copied.low == pytest.approx(once.low, abs=0.04) and copied.low < 0


def test_of_many_judges_each_meets_the_best_alone():
    judges = [wrong_on(range(2 + 4 * abs(number - 3)), str(number)) for number in range(8)]
    pairs = {frozenset((each.first, each.second)) for each in compare_judges(judges)}
    assert pairs == {frozenset(("3", other)) for other in "0124567"}
    assert len(compare_judges(judges, best="0")) == 2 * (7 + 6)


def test_an_interval_that_excludes_zero_says_why_it_is_not_established():
    judges = [wrong_on(range(40), "x"), wrong_on(range(48), "y")]
    gap = compare_judges(judges + [wrong_on(range(45), name) for name in "uvw"])[0]
    assert gap.estimate.low > 0 and not gap.established
    assert gap.reason == "could be luck among 20 comparisons"
