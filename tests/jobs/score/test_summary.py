"""What a score of several systems leads with."""

import pandas as pd
import pytest

from tests.support.scoring import judged, score, table


def system(name, by_judge, by_raters, size=100):
    """Of so many labelled outputs, the judge passes some and the raters pass some."""
    words = [["pass"] * passes + ["fail"] * (size - passes) for passes in (by_judge, by_raters)]
    return judged(*((1, *pair) for pair in zip(*words, strict=True)), model=name)


def shown(result, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = str(result).splitlines()
    assert len(lines) <= 24
    return " ".join(lines)


@pytest.mark.parametrize(
    ("rival", "winner", "headline"),
    [
        (40, "terse", "terse is best of 3 systems, at 73.0%"),
        (70, None, "no system is shown to be best: it could be terse or mid."),
    ],
)
def test_the_headline_goes_by_the_raters_and_says_when_they_overturn_the_judge(
    rival, winner, headline, monkeypatch
):
    items = table(*system("chatty", 95, 34), *system("mid", 60, rival), *system("terse", 70, 73))
    text = shown(result := score(items), monkeypatch)
    assert f"By the raters' measure, {headline}" in text
    assert result.model_dump()["leads"][0]["winner"] == winner
    assert "The labels overturn the judge, which puts chatty first." in text
    rows = text[text.index("By system") :]
    assert rows.index("terse") < rows.index("mid") < rows.index("chatty")


def test_an_exact_tie_has_no_winner_and_shares_its_rank(monkeypatch):
    def games(a, b, wins):
        return judged((wins, "a", None), (20 - wins, "b", None), model_a=a, model_b=b)

    pairs = table(*games("x", "y", 10), *games("x", "z", 17), *games("y", "z", 17))
    for items in (table(*system("x", 50, 50), *system("y", 50, 50)), pairs):
        result = score(items.drop(columns="human"))
        assert [(one.winner, one.by_judge) for one in result.leads] == [(None, None)]
        for text in (shown(result, monkeypatch), result.markdown()):
            assert "it could be x or y" in text and "is best" not in text
    assert [one.rank for one in result.rankings[0].standings] == [1, 1, 3]


def test_the_judges_favourite_does_not_win_against_the_only_labels(monkeypatch):
    unlabelled = judged((50, "pass", None), (50, "fail", None), model="terse")
    result = score(table(*system("chatty", 95, 48), *unlabelled))
    text = shown(result, monkeypatch)
    assert "best: terse has no labels. The raters put chatty at 48.0%" in text
    assert "established" not in text and result.leads[0].winner is None
    assert f"has terse too. FILE is a file of these items. {result.next_command}" in text.replace(
        "   ", " "
    )


def test_the_labels_that_it_asks_for_settle_a_gap_that_is_as_it_looks():
    def labelled(size):
        cells = (
            judged((n * size // 20, "pass", label), model=name)
            for name, passes in (("x", 15), ("y", 12))
            for n, label in ((passes, "pass"), (20 - passes, "fail"), (8000 // size - 20, None))
        )
        return score(table(*(cell for each in cells for cell in each)))

    (lead,) = labelled(40).leads
    # Two shares of 75% and 60% need 73 labels each to be 1.96 standard errors apart.
    assert (lead.winner, 73 <= 40 + lead.labels_needed <= 100) == (None, True)
    assert labelled(100).leads[0].winner == "x"


def test_a_gap_between_pairs_says_that_it_is_head_to_head():
    def games(a):
        return judged((36, "a", "a"), (14, "b", "b"), model_a=a, model_b="base")

    result = score(table(*games("x"), *games("y")))
    for said in ("against all its opponents", "Head to head", "No pair sets x against y"):
        assert said in result.markdown()
    assert (result.leads[0].winner, result.next_command) == (None, None)


def test_pairs_lead_with_the_raters_winner_and_not_with_output_a(monkeypatch):
    def games(a, b, verdict, label):
        return judged((30, verdict, label), model_a=a, model_b=b)

    items = table(
        *games("chatty", "terse", "a", "b"),
        *games("chatty", "mid", "a", "b"),
        *games("mid", "terse", "a", "b"),
    )
    result = score(items)
    text = shown(result, monkeypatch)
    assert "terse is best of 3 systems" in text
    assert "puts chatty first" in text
    assert "output a" not in result.markdown()
    assert "By raw scores, chatty is best" in str(score(items.drop(columns="human")))


def test_many_systems_on_several_criteria_fit_one_screen(monkeypatch):
    rows = [
        {"id": f"{model}-{n}", "model": f"system-{model}", "criterion": name, "judge": "j"}
        | {"label": "pass" if n <= model else "fail", "cost": 0.01}
        for model in range(6)
        for name in ("true", "kind", "short", "safe")
        for n in range(8)
    ]
    assert "best on any criterion" in shown(score(pd.DataFrame(rows)), monkeypatch)


def test_many_close_systems_are_not_called_a_tie_while_items_lack_labels():
    rest = [judged((40, "pass", None), model=name) for name in "xyz"]
    cells = (
        cell
        for name, more in zip("xyz", rest, strict=True)
        for cell in (*system(name, 6, 6, 10), *more)
    )
    result = score(table(*cells))
    assert "may rule out some of the 3 systems" in result.markdown()
    assert result.next_action == "label a sample"
