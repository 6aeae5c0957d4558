"""Several systems: their own scores, their differences, and their ranking."""

import re

import pandas as pd
import pytest

from tests.support.scoring import judged, score, table


def answers(model, passed, total=200, **columns):
    """A system that passes the first of the same questions."""
    verdicts = ["pass"] * passed + ["fail"] * (total - passed)
    inputs = [f"Question {number}" for number in range(total)]
    ids = [f"{model}-{number}" for number in range(total)]
    return pd.DataFrame({"id": ids, "input": inputs, "model": model, "judge": verdicts, **columns})


def gaps(result, metric="raw"):
    return {(gap.first, gap.second): gap for gap in result.differences if gap.metric == metric}


def test_pairing_by_input_establishes_a_gap_that_unpaired_noise_would_hide():
    items = pd.concat([answers("a", 112), answers("b", 100), answers("c", 99)])
    paired, unpaired = gaps(score(items)), gaps(score(items.assign(input=items["id"])))
    assert paired["a", "b"].estimate.value == pytest.approx(0.06)
    assert [gap.established for gap in paired.values()] == [True, True, False]
    assert not any(gap.established for gap in unpaired.values())
    assert "Not paired" in unpaired["a", "b"].reason


def test_a_system_gains_nothing_by_skipping_the_hard_inputs():
    result = score(pd.concat([answers("a", 100), answers("b", 100, total=120)]))
    assert [row.raw.value for row in result.results[1:]] == pytest.approx([0.5, 100 / 120])
    assert gaps(result)["a", "b"].estimate.value == 0


def test_a_gap_that_is_only_the_judges_taste_vanishes_when_corrected():
    human = ["pass"] * 100 + ["fail"] * 100
    result = score(pd.concat([answers("a", 160, human=human), answers("b", 100, human=human)]))
    raw, corrected = gaps(result)["a", "b"], gaps(result, "corrected")["a", "b"]
    assert (raw.estimate.value, raw.established) == (pytest.approx(0.3), True)
    assert (corrected.estimate.value, corrected.established) == (pytest.approx(0), False)


def test_cost_and_latency_come_from_the_items_own_columns():
    cheap, expensive = (
        answers("a", 100, cost=[1.0, 3.0] * 100),
        answers("b", 100, cost=5.0, latency=2.0),
    )
    result = score(pd.concat([cheap, expensive]))
    first, second = result.systems
    assert (first.cost.value, first.latency, second.latency.value) == (2.0, None, 2.0)
    cost = gaps(result, "cost")["a", "b"]
    assert (cost.estimate.value, cost.established) == (-3.0, True)
    assert gaps(result, "latency")["a", "b"].estimate is None


def test_the_gate_holds_for_each_system_or_for_the_one_named():
    items = pd.concat([answers("new", 195), answers("old", 150)])
    items = items.assign(human=items["judge"])
    assert score(items, min={"score": 0.82}).decision == "fail"
    assert score(items, min={"new:score": 0.82}).decision == "pass"
    assert score(items, min={"old:score": 0.6, "score": 0.82}).decision == "pass"


def test_a_system_without_labels_cannot_pass_on_the_labels_of_another():
    items = pd.concat([answers("a", 200, human="pass"), answers("b", 200)])
    result = score(items, min={"score": 0.5})
    assert (result.decision, result.results[2].corrected) == ("inconclusive", None)
    assert any("not a random sample" in warning for warning in result.warnings)


def meeting(a, b, wins, ties, losses):
    cells = (wins, "a", None), (ties, "tie", None), (losses, "b", None)
    return judged(*cells, model_a=a, model_b=b)


def test_win_rates_count_ties_as_half_from_either_side():
    result = score(table(*meeting("x", "y", 30, 10, 10), *meeting("y", "x", 5, 10, 35)))
    rates = {row.system: row.raw.value for row in result.results}
    assert rates == pytest.approx({None: 0.45, "x": 0.75, "y": 0.25})
    assert gaps(result)["x", "y"].estimate.value == pytest.approx(0.65 - 0.15)


def test_a_ranking_allows_for_whom_each_system_met():
    league = *meeting("top", "good", 80, 0, 20), *meeting("good", "fair", 80, 0, 20)
    result = score(table(*league, *meeting("fair", "poor", 290, 0, 10)))
    by_wins = max(result.results[1:], key=lambda row: (row.system != "top", row.raw.value))
    standings = result.rankings[0].standings
    assert by_wins.system == "fair"
    assert [standing.system for standing in standings] == ["top", "good", "fair", "poor"]
    # Along a chain the odds multiply: 4, 16 and 464 to 1.
    assert standings[0].strength.value == pytest.approx((4 / 5 + 16 / 17 + 464 / 465) / 3, abs=1e-3)
    assert [(s.best_rank, s.worst_rank) for s in standings] == [(1, 1), (2, 2), (3, 3), (4, 4)]


def test_systems_that_never_met_are_not_ranked():
    (ranking,) = score(table(*meeting("w", "x", 5, 1, 5), *meeting("y", "z", 5, 1, 5))).rankings
    assert not ranking.standings
    assert "never met" in ranking.reason


def test_a_sheet_from_labels_sample_is_weighted_without_being_told(cli):
    # The judge passes everything; the raters pass the large system and fail the small one.
    items = pd.concat([answers("large", 900, total=900), answers("small", 100, total=100)])
    items.assign(output=["good answer"] * 900 + ["bad answer"] * 100).to_csv(
        "items.csv", index=False
    )
    score("items.csv")
    assert cli("labels", "sample", "last", "--n", 80, "--out", "sheet.csv").code == 0
    sheet = pd.read_csv("sheet.csv", dtype=str)
    labels = sheet["Output"].str.startswith("good").map({True: "pass", False: "fail"})
    sheet.assign(label=labels).to_csv("sheet.csv", index=False)

    result = score("items.csv", human="sheet.csv")
    assert (labels == "pass").mean() < 0.8
    assert result.results[0].corrected.value == pytest.approx(0.9)
    assert not result.warnings


def test_the_terminal_shows_every_criterion_of_each_system_and_the_slices_asked_for(cli):
    rows = [
        {"id": f"{model}{n}", "model": model, "criterion": name, "judge": "j", "label": label}
        | {"output": "x" * (n + 1)}
        for model, passes in (("old", {"true": 2, "kind": 8}), ("new", {"true": 6, "kind": 4}))
        for name, count in passes.items()
        for n, label in enumerate(["pass"] * count + ["fail"] * (10 - count))
    ]
    pd.DataFrame(rows).to_csv("set.csv", index=False)
    shown = cli("score", "set.csv", "--uncalibrated", "--by", "input_length", "--verbose").out
    lines = [re.findall(r"^(?:new|old)|[\d.]+%", line) for line in shown.splitlines()]
    assert lines.index(["new", "60.0%", "40.0%"]) + 1 == lines.index(["old", "20.0%", "80.0%"])
    assert "By input_length" in shown
